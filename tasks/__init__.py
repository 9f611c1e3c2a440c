"""One thin task per step: its name, its retries and what it shows in Prefect."""
