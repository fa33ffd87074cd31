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
    from veduta_schemas.settings import Settings

__all__ = ["MeshCollection", "PhotoCollection", "Settings", "Veduta", "VedutaError"]

_HOMES = {
    "MeshCollection": "veduta.meshes",
    "PhotoCollection": "veduta.photos",
    "Settings": "veduta_schemas.settings",
    "Veduta": "veduta.client",
    "VedutaError": "veduta_schemas.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'veduta' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
