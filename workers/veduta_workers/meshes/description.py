"""All that is kept of one mesh."""

import numpy as np

from veduta_schemas.meshes import MeshRecipe
from veduta_workers.geometry.mesh import Mesh
from veduta_workers.geometry.normalise import normalise
from veduta_workers.geometry.surface import gyration, pack_surface, signature
from veduta_workers.meshes.appearance import views
from veduta_workers.meshes.index.columns import Arrays
from veduta_workers.meshes.index.sizes import UNITS
from veduta_workers.meshes.silhouette import silhouettes
from veduta_workers.meshes.silhouette.zernike_summary import form_of
from veduta_workers.rendering.renderer import Renderer, encode_png
from veduta_workers.rendering.shaded import look_from

_THUMBNAIL_SIDE = 160


def describe_mesh(mesh: Mesh, recipe: MeshRecipe) -> tuple[Arrays, Arrays]:
    """Return the columns, whose shapes are the same for every mesh, and then its pictures."""
    shape = normalise(mesh)
    renderer = Renderer(shape, mesh.parts)
    columns: Arrays = {
        "dimensions": shape.extents,
        "unit": np.array(UNITS.index(mesh.unit), np.uint8),
        "faces": np.array(len(mesh.faces), np.int64),
        "gyration": np.array(gyration(shape)),
        "radius": np.array(shape.radius),
        "signature": signature(shape),
        "standard_view": look_from([0.6, 0.45, 1], [0, 1, 0]).astype(np.float32),
        **silhouettes.describe(shape),
    }
    if recipe.method == "appearance":
        columns |= views.describe(renderer) | {"form": form_of(columns)}
    thumbnail = encode_png(renderer.rgba(columns["standard_view"][None], _THUMBNAIL_SIDE)[0])
    return columns, {"thumbnail": np.frombuffer(thumbnail, np.uint8), **pack_surface(shape)}
