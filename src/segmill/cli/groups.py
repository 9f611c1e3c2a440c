"""Runs a command on one group of a job with `by`, or on all of them."""

import io
import json
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from segmill.cli import tracking
from segmill.cli.preview import show_preview
from segmill.cli.summary import as_json
from segmill.cli.terminal import paragraph, say, show_json, show_table
from segmill.errors import HeldError, InputError, NotFoundError, SegmillError, suggestion
from segmill.job import Job, chosen_group, load_job
from segmill.runtime import records
from segmill.store.outcomes import Outcome, Outcomes
from segmill.store.run import Run
from segmill.store.store import Store

Command = Callable[[Namespace], None]

_READING_THE_SOURCE = ("run", "backfill", "compare")
_WRITING = ("publish", "rollback", "prune", "lift")


def dispatch(command: Command, arguments: Namespace) -> None:
    job = None
    # The command itself reports a job that cannot be loaded.
    with suppress(InputError):
        job = load_job(arguments.config)
    if job is None or (job.by is None and arguments.group is None):
        command(arguments)
    elif (name := _chosen(job, arguments)) is not None:
        with _only(name):
            command(arguments)
    else:
        _FOR_ALL.get(arguments.command, _one_by_one)(job, command, arguments)


def _chosen(job: Job, arguments: Namespace) -> str | None:
    """The group that `--group` names, or that has the run which an option names."""
    store, name = Store.of(job), job.for_group(arguments.group).group
    if arguments.command in _READING_THE_SOURCE or (arguments.command, name) == ("verify", None):
        return name
    if name is not None:
        if name not in (known := store.groups()):
            raise InputError(f'The store has no group "{name}". {suggestion(name, known)}')
        return name
    run_id = getattr(arguments, "run", None) or getattr(arguments, "to", None)
    return store.group_of(run_id) if run_id else None


@contextmanager
def _only(name: str | None) -> Iterator[None]:
    token = chosen_group.set(name)
    try:
        yield
    finally:
        chosen_group.reset(token)


def _run(job: Job, _: Command, arguments: Namespace) -> None:
    from segmill.flows.groups import run_groups

    night = arguments.as_of, arguments.refit, arguments.preview
    status = "preview" if arguments.preview else "published"
    with _showing(lambda outcomes: _show_runs(job, outcomes, status, arguments.json)) as show:
        show(tracking.compute(arguments, "segment", lambda: run_groups(job, *night)))


def _backfill(job: Job, _: Command, arguments: Namespace) -> None:
    from segmill.flows.groups import backfill_groups

    nights = arguments.start, arguments.end, arguments.every, arguments.force

    def show_nights(outcomes: Outcomes[Any]) -> None:
        if arguments.json:
            _show_json(outcomes, records.plain)
            return
        rows = [
            [name, *map(len, (each.result.computed, each.result.already_done))]
            for name, each in outcomes.items()
            if each.result
        ]
        show_table(["Group", "Nights published", "Already done"], rows, "lrr")

    with _showing(show_nights) as show:
        show(tracking.compute(arguments, "backfill", lambda: backfill_groups(job, *nights)))


@contextmanager
def _showing(show: Callable[[Outcomes[Any]], None]) -> Iterator[Callable[[Outcomes[Any]], None]]:
    """Shows how the groups ended, also when some of them ended badly."""
    try:
        yield show
    except SegmillError as error:
        if error.groups:
            show(error.groups)
        raise


def _show_runs(job: Job, outcomes: Outcomes[Run], status: str, in_json: bool) -> None:
    if in_json:
        _show_json(outcomes, lambda run: as_json(run, status))
        return
    rows = []
    for name, outcome in outcomes.items():
        run = outcome.result or _held_run(outcome)
        ending = status if outcome.result else outcome.status.replace("_", " ")
        figures = [run.as_of, f"{run.customers:,}", len(run.segments)] if run else [""] * 3
        rows.append([name, ending, *figures, run.run_id if run else ""])
    for name, outcome in outcomes.items():
        if (run := outcome.result) and run.preview:
            say(f"Group: {name}", style="bold")
            show_preview(run, f"{Store.of(job).group(name).root}/runs/{run.run_id}/report.html")
            say("")
    say(f"{job.name}, by {job.by}", "", style="bold")
    show_table(["Group", "Outcome", "Night", "Customers", "Segments", "Run"], rows, "lllrrl")
    say("")
    paragraph(
        f"All groups are in {job.store}/catalog.duckdb, by group_name. "
        "`segmill status` lists their segments."
    )


def _show_json(outcomes: Outcomes[Any], plain: Callable[[Any], dict[str, Any]]) -> None:
    def of_group(outcome: Outcome[Any]) -> dict[str, Any]:
        if outcome.status == "done":
            return plain(outcome.result)
        if run := _held_run(outcome):
            return as_json(run, "held")
        return {"status": outcome.status, "reason": outcome.reason}

    show_json({"groups": {name: of_group(outcome) for name, outcome in outcomes.items()}})


def _held_run(outcome: Outcome[Any]) -> Run | None:
    return outcome.error.run if isinstance(outcome.error, HeldError) else None


def _one_by_one(
    job: Job, command: Command, arguments: Namespace, names: list[str] | None = None
) -> None:
    from segmill.store.changing import one_catalog
    from segmill.tasks.deliver import delivering

    is_writing = arguments.command in _WRITING and not getattr(arguments, "dry_run", False)
    names = Store.of(job).groups() if arguments.command == "status" else names
    with delivering(job) if is_writing else nullcontext(), one_catalog(job):
        outcomes = _printed(job, command, lambda _: arguments, names)
    _show_printed(outcomes, arguments)
    outcomes.raise_if_bad()


def _compare(job: Job, command: Command, arguments: Namespace) -> None:
    from segmill.flows.groups import divided

    with divided(job, arguments.as_of) as (present, _):
        outcomes = _printed(job, command, lambda _: arguments, list(present))
    _show_printed(outcomes, arguments)
    outcomes.raise_if_bad()


def _explain(job: Job, command: Command, arguments: Namespace) -> None:
    outcomes = _printed(job, command, lambda _: arguments)
    _show_printed(outcomes := _without_absent(outcomes), arguments)
    outcomes.raise_if_bad()


def _lift(job: Job, command: Command, arguments: Namespace) -> None:
    """A campaign is the whole job's, unless its lists were exported with `--group`."""
    store = Store.of(job)

    def has_it(own: Store) -> bool:
        return any(campaign.name == arguments.name for campaign in own.manifest().campaigns)

    if has_it(store) or not (names := [n for n in store.groups() if has_it(store.group(n))]):
        command(arguments)
    else:
        _one_by_one(job, command, arguments, names)


def _as_it_is(_: Job, command: Command, arguments: Namespace) -> None:
    command(arguments)


def _assign(job: Job, command: Command, arguments: Namespace) -> None:
    from segmill.delivery.groups import divide_file, write_together
    from segmill.delivery.output import output_to

    with output_to(arguments.output, job, arguments.file) as output:
        files, inputs = (
            _files_in(output.scratch, job),
            divide_file(job, arguments.file, output.scratch),
        )
        notes = [
            f'Left out the group "{name}", which has no model.'
            for name in inputs
            if name not in files
        ]

        def for_group(name: str) -> Namespace:
            return _writing_to(files[name], arguments, file=inputs[name])

        outcomes = _printed(job, command, for_group, [name for name in inputs if name in files])
        outcomes.raise_if_bad()
        rows = write_together({name: files[name] for name in outcomes}, output)
    _show_written(outcomes, rows, [*notes, *output.notes], arguments)


def _report(job: Job, command: Command, arguments: Namespace) -> None:
    from segmill.report.groups import overview_of

    overview = arguments.output or Path("report.html")

    def file_of(name: str) -> Path:
        return overview.with_stem(f"{overview.stem}-{Store.of(job).group(name).root.name}")

    def for_group(name: str) -> Namespace:
        return Namespace(**vars(arguments) | {"output": file_of(name)})

    _show_printed(outcomes := _printed(job, command, for_group), arguments)
    outcomes.raise_if_bad()
    overview.write_bytes(overview_of(job, lambda name: file_of(name).name))
    if not arguments.json:
        say(f"Wrote the overview of all groups to {overview}.")


def _printed(
    job: Job,
    command: Command,
    arguments_for: Callable[[str], Namespace],
    names: list[str] | None = None,
) -> Outcomes[str]:
    """What the command prints for each of these groups, or for each that has runs."""
    from segmill.flows.groups import each_group, groups_with_runs

    def capture(part: Job) -> str:
        with _only(part.group), redirect_stdout(io.StringIO()) as text:
            command(arguments_for(part.group or ""))
        return text.getvalue()

    if not (names := groups_with_runs(job) if names is None else names):
        raise InputError(f"{Store.of(job).root} has no such group yet. Use `segmill run`.")
    return each_group(job, names, capture)


def _without_absent(outcomes: Outcomes[str]) -> Outcomes[str]:
    """A customer is in some groups only, and it is a fault only if they are in none."""
    found = {n: each for n, each in outcomes.items() if not isinstance(each.error, NotFoundError)}
    return Outcomes(found) if found else outcomes


def _show_printed(outcomes: Outcomes[str], arguments: Namespace) -> None:
    if arguments.json:
        _show_json(outcomes, json.loads)
        return
    for name, outcome in outcomes.items():
        # As a comment, so that the queries of `sql` can still be run.
        say(f"-- {name!r}" if arguments.command == "sql" else f"Group: {name}", style="bold")
        print(outcome.result if outcome.status == "done" else f"{outcome.reason}\n")


def _files_in(scratch: Path, job: Job) -> dict[str, Path]:
    from segmill.flows.groups import groups_with_runs

    return {name: scratch / f"{n}.parquet" for n, name in enumerate(groups_with_runs(job))}


def _writing_to(output: Path, arguments: Namespace, **changed: Path) -> Namespace:
    return Namespace(**vars(arguments) | {"output": output, "json": True} | changed)


def _show_written(
    outcomes: Outcomes[str], rows: int, notes: list[str], arguments: Namespace
) -> None:
    groups = {name: json.loads(each.result or "") for name, each in outcomes.items()}
    for name, done in groups.items():
        del done["output"]
        notes = [*notes, *(f"{name}: {note}" for note in done["notes"])]
    if arguments.json:
        show_json({"output": arguments.output, "rows": rows, "notes": notes, "groups": groups})
        return
    show_table(["Group", "Rows"], [[n, f"{done['rows']:,}"] for n, done in groups.items()], "lr")
    say("", *notes, f"Wrote {rows:,} rows to {arguments.output}.")


_FOR_ALL: dict[str, Callable[[Job, Command, Namespace], None]] = {
    "run": _run,
    "backfill": _backfill,
    "compare": _compare,
    "explain": _explain,
    "export": _as_it_is,
    "lift": _lift,
    "assign": _assign,
    "report": _report,
    "verify": _as_it_is,
}
