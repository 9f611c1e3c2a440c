"""Whether a command runs under Prefect, and the settings of any server that we start."""

import os
import tomllib
from argparse import Namespace
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from segmill.cli.terminal import progress
from segmill.delivery.alerts import Alerter
from segmill.errors import TransientError

OWN_SERVER = {
    # Telemetry is off only with both.
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    # By default a page of any site may call the API, which has no password.
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
}
_PARAMETERS = {
    "segment": ("as_of", "refit", "preview"),
    "backfill": ("start", "end", "every", "force"),
}


def api_url() -> str | None:
    """The API in Prefect's environment variable or active profile, without importing Prefect."""
    if url := os.environ.get("PREFECT_API_URL"):
        return url
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    file = Path(os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml"))
    if not file.is_file():
        return None
    profiles = tomllib.loads(file.read_text())
    active = os.environ.get("PREFECT_PROFILE", profiles.get("active"))
    return profiles.get("profiles", {}).get(active, {}).get("PREFECT_API_URL")


def is_wanted(asked: bool) -> bool:
    """Call it before importing Prefect, which reads its settings once."""
    if asked and not api_url():
        for name, value in OWN_SERVER.items():
            os.environ.setdefault(name, value)
    return asked or bool(api_url())


def compute[Result](arguments: Namespace, flow: str, in_process: Callable[[], Result]) -> Result:
    """Run `segment` or `backfill` as a flow if Prefect is wanted, and otherwise `in_process`."""
    if is_wanted(arguments.prefect):
        given = {name: getattr(arguments, name) for name in _PARAMETERS[flow]}
        return call_flow(flow, arguments.config, **given)
    with progress():
        return in_process()


def call_flow(name: str, job_file: Path, **parameters: object) -> Any:
    """A flow reports its own errors, but cannot begin while the server is down."""
    import httpx

    flow = getattr(import_module(f"segmill.flows.{name}"), name)
    try:
        return flow(job_file=job_file.absolute(), **parameters)
    except (RuntimeError, httpx.HTTPError) as error:
        problem = (
            f"Prefect could not track the run ({type(error.__cause__ or error).__name__}). "
            "Start its server, or unset PREFECT_API_URL to run without it."
        )
        Alerter.of_file(job_file).send("failed", problem)
        raise TransientError(problem, private=str(error)) from None
