"""The Prefect server that `segmill serve` starts. Run as a module, this is the server's process."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

from filelock import FileLock, Timeout

from segmill.cli import tracking
from segmill.errors import InputError, SegmillError

STARTUP_SECONDS = 180
SHUTDOWN_SECONDS = 20
_ORIGINS = "PREFECT_SERVER_CORS_ALLOWED_ORIGINS"

App = Callable[[Any, Any, Any], Awaitable[None]]


class Server:
    """Make it before importing Prefect, which reads its settings once."""

    def __init__(self, folder: Path, port: int) -> None:
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.home = Path(os.environ.setdefault("PREFECT_HOME", str(folder))).expanduser()
        self.home.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.home / "serve.lock")
        self._process: subprocess.Popen[bytes] | None = None
        os.environ.setdefault(_ORIGINS, self.url)
        os.environ.setdefault("PREFECT_UI_API_URL", "/api")
        origins = {_ORIGINS: os.environ[_ORIGINS]}
        os.environ.update(tracking.OWN_SERVER | origins, PREFECT_API_URL=f"{self.url}/api")
        # By default leases are in memory, so a restart would lose them and never free their slots.
        os.environ["PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE"] = (
            "prefect.server.concurrency.lease_storage.filesystem"
        )

    def __enter__(self) -> Self:
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"Another `segmill serve` is using {self.home}. Stop it, and give one "
                "`segmill serve` all the job files."
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.communicate()  # closes its input, which tells it to stop
        self._lock.release()

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        # The server of a `serve` that was just killed may still be stopping.
        with _process_lock(self.home):
            _check_port(self.port)
        if self._process:
            self._process.communicate()
        # In a session of its own, so that Ctrl-C stops the runs first and the server after them.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(self.port), str(self.home)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        deadline = time.monotonic() + STARTUP_SECONDS
        while self.is_running and time.monotonic() < deadline:
            try:
                build_opener(ProxyHandler({})).open(f"{self.url}/api/health", timeout=5).close()
                return
            except OSError:
                time.sleep(0.25)
        raise SegmillError("Prefect's server did not start. Its own messages are above.")


def own_origin_only(app: App, also_allowed: list[str]) -> App:
    """Refuses requests from other sites' pages.

    CORS only keeps such a page from reading an answer. It could still post a form, open a
    WebSocket, or point its own host name at this machine.
    """
    hosts = {"127.0.0.1", "localhost", *(urlsplit(origin).hostname for origin in also_allowed)}

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        from starlette.responses import PlainTextResponse
        from starlette.websockets import WebSocketClose

        headers = dict(scope.get("headers", ()))
        host, origin = (headers.get(name, b"").decode("latin-1") for name in (b"host", b"origin"))
        origins = "", f"http://{host}", *also_allowed
        is_ours = host.partition(":")[0] in hosts and origin in origins
        if is_ours or scope["type"] == "lifespan":
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse("This server answers only its own pages.", 403)(
                scope, receive, send
            )

    return guarded


def _process_lock(home: Path) -> FileLock:
    return FileLock(home / "server.lock", timeout=2 * SHUTDOWN_SECONDS)


def _check_port(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except PermissionError:
        raise InputError(f"Port {port} needs privileges. Choose another with --port.") from None
    except OSError:
        raise InputError(f"Port {port} is in use. Choose another with --port.") from None


def _stop_with_parent() -> None:
    """The pipe on standard input closes however the parent ends, even if it is killed."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(SHUTDOWN_SECONDS)
    os._exit(1)


def _main(port: int, home: Path) -> None:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    with _process_lock(home):
        import uvicorn
        from prefect.server.api.server import create_app

        app = own_origin_only(create_app(final=True), os.environ[_ORIGINS].split(","))
        uvicorn.run(
            app, host="127.0.0.1", port=port, log_level="warning", timeout_graceful_shutdown=3
        )


if __name__ == "__main__":
    _main(int(sys.argv[1]), Path(sys.argv[2]))
