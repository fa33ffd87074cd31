"""Find 3D models from pictures, and where photos were taken from.

Names are imported on first use, so that the command starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

import veduta_workers  # noqa: F401 - turns off the libraries' telemetry

if TYPE_CHECKING:
    from veduta.client import Veduta
    from veduta.meshes import MeshCollection
    from veduta.photos import PhotoCollection
    from veduta_schemas.errors import VedutaError
    from veduta_schemas.meshes import Prior
    from veduta_schemas.photos import Constraints
    from veduta_schemas.settings import Settings

    __version__: str

__all__ = [
    "Constraints",
    "MeshCollection",
    "PhotoCollection",
    "Prior",
    "Settings",
    "Veduta",
    "VedutaError",
    "__version__",
]

_MODULES = {
    "Constraints": "veduta_schemas.photos",
    "MeshCollection": "veduta.meshes",
    "PhotoCollection": "veduta.photos",
    "Prior": "veduta_schemas.meshes",
    "Settings": "veduta_schemas.settings",
    "Veduta": "veduta.client",
    "VedutaError": "veduta_schemas.errors",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("veduta")
    if name not in _MODULES:
        raise AttributeError(f"module 'veduta' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
