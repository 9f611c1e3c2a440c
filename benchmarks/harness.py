"""Times whole processes, and keeps the inputs that they share."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# Without bytecode every process compiles its libraries anew, which no installed program does.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

HERE = Path(__file__).parent
SEGMILL = [sys.executable, "-m", "segmill"]
PEERS = [sys.executable, HERE / "peers.py"]
TEN_FEATURES = [
    *("orders_last_90d", "avg_order_value", "total_spend_90d", "n_categories", "app_sessions_30d"),
    *("cart_abandon_rate", "days_since_last_order", "return_rate", "coupon_usage_rate"),
    "rating_avg",
]
FIVE_FEATURES = ["recency_days", "orders", "spend", "avg_order_value", "tenure_days"]


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    gigabytes: float
    printed: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def measure(command: Sequence[object], folder: Path, **environment: str) -> Cost:
    """Wall time and peak memory, start-up included."""
    began = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=os.environ | environment,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, status
        output.seek(0)
        printed = output.read()
    if status:
        raise SystemExit(f"{command} failed:\n{printed}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e9, printed)


def best(work: Callable[[], Cost], repeats: int = 3) -> Cost:
    """The fastest of some runs. One is enough when it takes so long that noise is small."""
    costs = [work()]
    while len(costs) < repeats and costs[0].seconds < 25:
        costs.append(work())
    return min(costs)


def from_empty(folder: Path, *arguments: object, **environment: str) -> Cost:
    shutil.rmtree(folder / "segments", ignore_errors=True)
    return measure([*SEGMILL, *(arguments or ["run"])], folder, **environment)


@contextmanager
def workbench() -> Iterator[Path]:
    """A temporary folder; or the one in BENCH_FOLDER, where inputs are kept for the next run."""
    if kept := os.environ.get("BENCH_FOLDER"):
        yield Path(kept)
    else:
        with tempfile.TemporaryDirectory(prefix="segmill-bench-") as folder:
            yield Path(folder)


def in_duckdb(statements: str, folder: Path) -> Cost:
    """In a process of its own, since a child's peak memory counts its parent's."""
    code = "import duckdb, sys; duckdb.execute(sys.argv[1])"
    return measure([sys.executable, "-c", code, statements], folder)


def generated(folder: Path, kind: str, customers: int) -> Path:
    if not (file := folder / f"{kind}-{customers}.parquet").exists():
        measure([sys.executable, HERE / "make_inputs.py", kind, customers, file], folder)
    return file


def customers_job(folder: Path, file: Path, **sections: dict) -> None:
    source = {"kind": "customers", "path": str(file), "id": "customer_id"}
    _write_job(folder, {"source": source, "features": {"use": TEN_FEATURES}}, sections)


def orders_job(folder: Path, file: Path, **sections: dict) -> None:
    source = {"kind": "orders", "path": str(file), "id": "customer_id", "time": "ordered_at"}
    source |= {"order": "order_id", "amount": "amount"}
    features = {"use": FIVE_FEATURES, "window_days": 1000}
    _write_job(folder, {"source": source, "features": features}, sections)


def heading(*columns: str) -> None:
    print()
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _write_job(folder: Path, job: dict[str, dict], changes: dict[str, dict]) -> None:
    job |= {"model": {"k": [2, 10]}}
    lines = []
    for section in job | changes:
        settings = job.get(section, {}) | changes.get(section, {})
        lines += [f"[{section}]"]
        lines += [f"{k} = {json.dumps(v)}" for k, v in settings.items() if v is not None]
    (folder / "segmill.toml").write_text("\n".join(lines))
