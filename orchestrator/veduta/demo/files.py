"""The demo's meshes and photos, as the contents of files."""

import tempfile
from pathlib import Path

from veduta.demo.models import write_models
from veduta.demo.scene import render_scene
from veduta_schemas.sources import Kind

_PHOTOS = 36


def demo_files(kind: Kind) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        paths = write_models(root) if kind == "meshes" else render_scene(root, _PHOTOS)
        return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}
