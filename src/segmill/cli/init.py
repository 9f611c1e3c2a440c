"""`segmill init`"""

from argparse import Namespace

from segmill.cli.terminal import say
from segmill.starter.propose import write_starter


def main(arguments: Namespace) -> None:
    say(*write_starter(arguments.source, arguments.config))
