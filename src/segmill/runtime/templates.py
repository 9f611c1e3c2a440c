"""Folders of Jinja templates, for the queries and the report."""

from contextlib import suppress
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket


def templates_in(folder: Path, autoescape: bool) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        bytecode_cache=_Compiled(str(folder / "__pycache__"), f"%s.{jinja2.__version__}"),
        autoescape=autoescape,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Compiling the templates takes longer than filling them, so it is kept as Python's is."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(exist_ok=True)
            super().dump_bytecode(bucket)

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError):
            super().load_bytecode(bucket)
