"""A folder with a job in it, driven as a user would drive it."""

import contextlib
import io
import json
import subprocess
import sys
from dataclasses import dataclass

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from segmill.cli.main import main

ORDERS = {"kind": "orders", "id": "customer_id", "time": "ordered_at", "amount": "amount"}


@dataclass
class Outcome:
    status: int
    out: str
    err: str


class Project:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.settings = folder, {"source": {"path": "data.parquet"}}
        self.job, self.store = folder / "segmill.toml", folder / "segments"
        self.set()

    def set(self, **settings):
        """Change the job. A dict updates a section, in which None removes a key."""
        for key, value in settings.items():
            is_section = isinstance(value, dict)
            self.settings[key] = {**self.settings.get(key, {}), **value} if is_section else value
        self.job.write_text("".join(f"{k} = {_toml(v)}\n" for k, v in self.settings.items()))
        return self

    def write(self, rows, name="data.parquet", **options):
        if isinstance(rows, pd.DataFrame):
            rows = pa.Table.from_pandas(rows, preserve_index=False)
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(rows, self.folder / name, **options)
        return self

    def customers(self, rows, **settings):
        return self.write(rows).set(source={"id": "id"}).set(**settings)

    def orders(self, rows, **settings):
        order = "order_id" if "order_id" in pa.table(rows).column_names else None
        return self.write(rows).set(source={**ORDERS, "order": order}).set(**settings)

    def cli(self, *arguments):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = main([*map(str, arguments), "-c", str(self.job)])
        return Outcome(status, out.getvalue(), err.getvalue())

    def ok(self, *arguments):
        outcome = self.cli(*arguments, "--json")
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out)

    def run(self, as_of=None, *arguments):
        return self.ok("run", *(["--as-of", as_of] if as_of else []), *arguments)

    def refusal(self, *arguments):
        """The message of a command that must exit with 2 and leave the store as it was."""
        before = self.files()
        outcome = self.cli(*arguments or ["run"])
        assert outcome.status == 2, outcome
        assert "Traceback" not in outcome.err
        assert self.files() == before
        return outcome.err

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "segmill", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, **pipes | options)

    def files(self):
        found = self.store.rglob("*")
        return self.store.exists() and {file: file.read_bytes() for file in found if file.is_file()}

    def query(self, sql):
        with duckdb.connect(self.store / "catalog.duckdb", read_only=True) as catalog:
            return catalog.sql(sql).fetchall()

    def table(self, name):
        return pd.read_parquet(self.store / "current" / f"{name}.parquet")

    def segment_of(self, column="segment_id"):
        return dict(self.query(f"select entity_id, {column} from current_assignments"))


def blobs(centres, size=300, seed=0, spread=0.5):
    """Round groups with known members. Customer `id` is in group `id // size`."""
    points = np.repeat(np.array(centres, float), size, axis=0)
    points += spread * np.random.default_rng(seed).standard_normal(points.shape)
    return pd.DataFrame(points, columns=list("xyz")[: points.shape[1]]).assign(
        id=range(len(points))
    )


def _toml(value):
    if isinstance(value, dict):
        pairs = [f"{json.dumps(k)} = {_toml(v)}" for k, v in value.items() if v is not None]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
