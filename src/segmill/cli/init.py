"""`segmill init`"""

from argparse import Namespace
from pathlib import Path

from segmill.cli.terminal import say
from segmill.sources.init.propose import write_job


def main(arguments: Namespace) -> None:
    say(*write_job(arguments.source, arguments.config))
    option = "" if arguments.config == Path("segmill.toml") else f" -c {arguments.config}"
    say("", f"Wrote {arguments.config}. Look it over, then: segmill run{option}")
