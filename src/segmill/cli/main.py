"""Parses the command line. Each command is a module beside this one, imported when it is run."""

import argparse
import ctypes
import gc
import os
import platform
import signal
import sys
from collections.abc import Callable, Sequence
from datetime import date
from importlib import import_module
from pathlib import Path
from typing import Any

from segmill.errors import SegmillError
from segmill.runtime import filesystem

EXIT_STATUS = (
    "Exit status: 0 done; 2 bad configuration or input; 3 held by a check; 1 anything else."
)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    if argv is None:
        _own_the_process()
    try:
        _run(arguments)
    except SegmillError as error:
        print(f"segmill: {error}", *filter(None, [error.private]), sep="\n", file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        print(f"segmill: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("segmill: stopped. Published nights are untouched.", file=sys.stderr)
        return 1
    finally:
        if argv is None:
            # Stops the garbage collector from scanning those objects again at exit.
            gc.freeze()
    return 0


def _run(arguments: argparse.Namespace) -> None:
    try:
        command = import_module(f"segmill.cli.{arguments.command}").main
        if hasattr(arguments, "group"):
            import_module("segmill.cli.groups").dispatch(command, arguments)
        else:
            command(arguments)
    except Exception as error:
        if explained := filesystem.explain(error):
            raise explained from None
        is_foreseen = isinstance(error, SegmillError) and "/runs/" not in error.private
        if not (is_foreseen or isinstance(error, BrokenPipeError)):
            import_module("segmill.cli.verify").blame_damage(arguments.config, error)
        raise


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="segmill",
        description="Nightly customer segmentation whose segments keep their meaning.",
        epilog=EXIT_STATUS,
    )
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    top.add_argument("-c", "--config", default=Path("segmill.toml"), action=_Config, **_CONFIG)
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *shared: str) -> Callable[..., object]:
        one = commands.add_parser(name, help=summary, description=summary, epilog=EXIT_STATUS)
        # It has no default, so that it does not override a -c given before the command.
        one.add_argument("-c", "--config", default=argparse.SUPPRESS, action=_Config, **_CONFIG)
        if name not in _FOR_WHOLE_JOBS:
            one.add_argument("--group", metavar="NAME", help="only this group, if the job has by")
        for option in shared:
            flags, settings = _SHARED[option]
            one.add_argument(*flags, **settings)
        return one.add_argument

    add = command("demo", "generate a shop's orders and run the real flow on them")
    add("folder", nargs="?", type=Path, default=Path("demo"), metavar="DIR")

    add = command("init", "read a file and write a job for it")
    add("source", metavar="SOURCE", help="a file, folder, s3:// URL or iceberg://CATALOG/NS.TABLE")

    add = command("run", "segment one night", "night", "prefect", "json")
    add("--refit", action="store_true", help="fit a new model even if the active one would do")
    add("--preview", action="store_true", help="show what would change, and publish nothing")

    add = command("backfill", "segment the missing nights of a range", "prefect", "json")
    add("--from", dest="start", type=_date, required=True, metavar="DATE")
    add("--to", dest="end", type=_date, required=True, metavar="DATE")
    add("--every", choices=["day", "week", "month"], default="day")
    add("--force", action="store_true", help="compute published nights again too")

    command("status", "show the latest night, its model and any held runs", "json")

    add = command("publish", "release a held run or a preview, or undo a rollback", "json")
    add("run", metavar="RUN", help="the run's id")

    add = command("rollback", "return tables and model to the run before", "json")
    add("--to", metavar="RUN", help="a run's id or a night's date to go back to")

    add = command("prune", "delete runs that are no longer needed", "json")
    add("--keep-days", type=_positive, metavar="N", help="also delete nights older than this")
    add("--dry-run", action="store_true", help="only say what would go")

    add = command("verify", "check the store's files against what was written", "json")
    add("--repair", action="store_true", help="restore or compute again all that can be")
    add("--recompute", action="store_true", help="also compare features with a full computation")

    add = command("forget", "erase customers from the store and the destination", "json")
    add("ids", nargs="*", metavar="ID")
    add("--file", type=Path, metavar="FILE", help="ids, one on a line or in the id's column")

    add = command("assign", "score new rows with a stored model", "output", "json")
    add("file", type=Path, metavar="FILE", help="features, or orders shaped like the source")
    add("--run", metavar="RUN", help="the run or night whose model to use (default: the latest)")
    add("--as-of", type=_date, metavar="DATE", help="the day to count ages and recency up to")

    add = command("report", "write a run's report as one HTML file", "run", "json")
    add("-o", "--output", type=Path, metavar="OUT", help="default: report-DATE.html")

    command("compare", "try the suitable algorithms, publishing nothing", "night", "json")

    add = command("explain", "say why a customer is in their segment", "run", "json")
    add("id", metavar="ID")

    add = command("export", "write customers and their segments to a file", "output", "run", "json")
    add(
        "--segment", dest="segments", action="append", metavar="ID|NAME", help="only these segments"
    )
    add("--moved-from", metavar="ID|NAME", help="only those who have left this segment")
    add("--moved-to", metavar="ID|NAME", help="only those who have come to this segment")
    add("--since", type=_date, metavar="DATE", help="count moves from here, not the night before")
    add("--any-cause", action="store_true", help="also list those whom only a new model moved")
    add("--control", type=float, metavar="SHARE", help="mark a control group, such as 0.1")
    add(
        "--columns",
        action="append",
        metavar="A,B",
        help="add features, forecasts or source columns",
    )
    add("--where", metavar="SQL", help="only those of whom this is true, such as 'spend > 100'")
    add("--top", type=_positive, metavar="N", help="only the N who are highest by --by")
    add(
        "--by",
        "--order-by",
        metavar="SQL",
        help="sort by this column or expression, the highest first",
    )
    add("--campaign", metavar="NAME", help="record the list, with a control group of its own")

    add = command("lift", "measure what a campaign did, against its control group", "json")
    add("name", metavar="NAME", help="as given to export --campaign")
    add(
        "--days", type=_positive, metavar="N", help="the days after the list to count (default: 30)"
    )

    add = command("sql", "print the model as one query over `features`", "run", "json")
    add("--dialect", choices=["duckdb", "postgres"], default="duckdb")

    add = command("deliver", "bring the destination database up to date with the store", "json")
    add("--replace", action="store_true", help="send every night again, over whatever is there")

    add = command("serve", "run jobs on their schedules, with Prefect's UI")
    add("jobs", nargs="*", type=Path, metavar="JOB", help="job files (default: segmill.toml)")
    add("--port", type=_port, default=4200)
    return top


def _own_the_process() -> None:
    # An ordinary exit also stops Prefect's temporary server and clears scratch files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tune_process()


def tune_process() -> None:
    """Call it before the numerical libraries are imported."""
    # Our threads already fill the cores, and BLAS's own would spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Looking for plugins opens every installed package, and one could log the job's settings.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # As quick as Arrow's default allocator, with 10% less peak memory. Not every build has it.
    if (sys.platform, platform.machine()) == ("linux", "x86_64"):
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "jemalloc")
    # glibc would hand every large array back to the system, and the next would fault it in again.
    if platform.libc_ver()[0] == "glibc":
        for option, size in (_M_MMAP_THRESHOLD, 2**25), (_M_TRIM_THRESHOLD, 2**27):
            ctypes.CDLL(None).mallopt(option, size)
    # Importing the libraries makes a million long-lived objects, which the collector would rescan.
    gc.set_threshold(200_000)


def _date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f'"{text}" is not a date such as 2026-03-31') from None


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f'"{text}" is not a whole number above 0')
    return int(text)


def _port(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 65_535:
        raise argparse.ArgumentTypeError(f'"{text}" is not a port from 1 to 65535')
    return int(text)


class _Config(argparse.Action):
    """The last -c is the job. `serve` takes them all."""

    def __call__(self, _: object, arguments: argparse.Namespace, file: Any, *__: Any) -> None:
        arguments.config, arguments.configs = file, [*getattr(arguments, "configs", []), file]


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"segmill {version('segmill')}")
        parser.exit()


_FOR_WHOLE_JOBS = ("demo", "init", "serve", "deliver", "forget")
_CONFIG: dict = {"type": Path, "metavar": "FILE", "help": "the job (default: segmill.toml)"}
_SHARED: dict[str, tuple[list[str], dict]] = {
    "json": (["--json"], {"action": "store_true", "help": "print JSON instead of text"}),
    "prefect": (["--prefect"], {"action": "store_true", "help": "track it as a Prefect flow run"}),
    "night": (
        ["--as-of"],
        {"type": _date, "metavar": "DATE", "help": "the night (default: the data's last day)"},
    ),
    "run": (
        ["--run", "--as-of"],
        {"metavar": "RUN", "help": "a run's id or a night's date (default: the latest night)"},
    ),
    "output": (
        ["-o", "--output"],
        {"type": Path, "required": True, "metavar": "OUT", "help": ".csv, .xlsx or .parquet"},
    ),
}
