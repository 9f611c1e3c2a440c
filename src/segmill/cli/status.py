"""`segmill status`"""

from argparse import Namespace

from segmill.cli.summary import as_json, show_run
from segmill.cli.terminal import say, show_json
from segmill.job import load_job
from segmill.store.store import Store


def main(arguments: Namespace) -> None:
    store = Store.of(load_job(arguments.config))
    manifest = store.manifest()
    nights = [night.as_of for night in manifest.nights]
    current = store.run(manifest.current) if manifest.current else None
    held = [store.run(entry) for entry in manifest.awaiting]
    if arguments.json:
        show_json(
            {
                "store": store.root,
                "format_version": manifest.format_version,
                "nights": nights,
                "current": current and as_json(current, "published"),
                "held": [as_json(run, "held") for run in held],
            }
        )
        return
    if current:
        show_run(current, in_full=False)
        say(f"Run {current.run_id}, scored with model v{current.model_version}.")
        span = (
            f"{len(nights):,} nights from {nights[0]} to " if len(nights) > 1 else "the night of "
        )
        say(f"{store.root} holds {span}{nights[-1]}.")
    else:
        say(f"{store.root} has no published night yet. Make one with `segmill run`.")
    for run in held:
        say("", f"Held: {run.as_of}. {run.held_because}", style="yellow")
        say(f"  Release it with `segmill publish {run.run_id}`.")
