"""Nightly customer segmentation whose segments keep their meaning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from segmill.api.campaigns import export, lift
    from segmill.api.frame import Segmentation, segment
    from segmill.api.jobs import forget, load_model, open_store, publish, run, verify
    from segmill.errors import HeldError, InputError, SegmillError
    from segmill.model.algorithms.kmeans.estimator import KMeans

__all__ = [
    "HeldError",
    "InputError",
    "KMeans",
    "Segmentation",
    "SegmillError",
    "export",
    "forget",
    "lift",
    "load_model",
    "open_store",
    "publish",
    "run",
    "segment",
    "verify",
]

# Each is imported on first use, so that the command line loads only what a command needs.
_MODULES = {
    "model.algorithms.kmeans.estimator": ("KMeans",),
    "api.campaigns": ("export", "lift"),
    "api.frame": ("Segmentation", "segment"),
    "api.jobs": ("forget", "load_model", "open_store", "publish", "run", "verify"),
    "errors": ("HeldError", "InputError", "SegmillError"),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("segmill")
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"segmill.{module}"), name)
    raise AttributeError(f"module 'segmill' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
