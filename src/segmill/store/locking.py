"""One writer at a time, by locks that the system releases when a process dies."""

import os
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout

from segmill.errors import TransientError
from segmill.runtime.progress import log


@contextmanager
def writer_lock(folder: Path, purpose: str, wait_seconds: float) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    holder, lock = folder / "holder", FileLock(folder / "writer")
    deadline = time.monotonic() + wait_seconds
    try:
        # Whoever waits holds the queue, so a backfill cannot take the lock back night after night.
        with FileLock(folder / "queue", timeout=wait_seconds):
            try:
                lock.acquire(timeout=0)
            except Timeout:
                log.info("Waiting for %s", _describe(holder))
                lock.acquire(timeout=max(deadline - time.monotonic(), 0))
    except Timeout:
        raise TransientError(
            f"The store is being written by {_describe(holder)}. Gave up after {wait_seconds:g} s; "
            "try again, or raise lock_wait_seconds under [compute]."
        ) from None
    try:
        who = f"process {os.getpid()} on {socket.gethostname()}"
        holder.write_text(f"{purpose} ({who}, since {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC)")
        yield
    finally:
        holder.unlink(missing_ok=True)
        lock.release()


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A folder that lasts as long as this process needs it. Those of dead processes are cleared."""
    parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        with FileLock(parent / "sweeper"):
            for left in parent.glob(f"scratch-{'?' * 8}"):
                with suppress(Timeout, OSError):
                    # Windows deletes no open file, so a lock is always released first.
                    with FileLock(left / "alive", timeout=0):
                        pass
                    shutil.rmtree(left, ignore_errors=True)
            folder = Path(mkdtemp(prefix="scratch-", dir=parent))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            stack.enter_context(FileLock(folder / "alive"))
        yield folder


def _describe(holder: Path) -> str:
    try:
        return holder.read_text() or "another writer"
    except FileNotFoundError:
        return "another writer"
