"""The report: one offline HTML file per run, drawn from what the run's folder holds."""
