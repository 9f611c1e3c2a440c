"""What publishing a run would change."""

from dataclasses import replace

from segmill.segments.migrations import compare_with
from segmill.store.baseline import Baseline
from segmill.store.run import Preview, PreviewFlow
from segmill.store.staging import CompleteRun


def preview(complete: CompleteRun, baseline: Baseline) -> CompleteRun:
    """Compare with what readers see for this night, or else for the night before."""
    run, shown = complete.run, baseline.manifest.night(complete.run.as_of) or baseline.previous
    if shown is None:
        return replace(complete, run=replace(run, preview=Preview(None, {}, (), ())))
    names = baseline.store.run(shown).names
    flows = tuple(
        PreviewFlow(row.from_segment_id, row.to_segment_id, row.customers)
        for row in compare_with(complete.staged, baseline.store, shown)
    )
    lost = tuple(name for each, name in sorted(names.items()) if run.names.get(each) != name)
    return replace(complete, run=replace(run, preview=Preview(shown.run_id, names, flows, lost)))
