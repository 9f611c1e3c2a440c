"""Whether a command runs under Prefect, and the settings of any server that we start."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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


@contextmanager
def calling_prefect(job_file: Path) -> Iterator[None]:
    """A flow reports its own errors, but cannot begin while the server is down."""
    import httpx

    try:
        yield
    except (RuntimeError, httpx.HTTPError) as error:
        problem = (
            f"Prefect could not track the run ({type(error.__cause__ or error).__name__}). "
            "Start its server, or unset PREFECT_API_URL to run without it."
        )
        Alerter.of_file(job_file).send("failed", problem)
        raise TransientError(problem, private=str(error)) from None
