"""All that is kept of one mesh."""

import numpy as np

from veduta_schemas.meshes import MeshRecipe
from veduta_workers.search import silhouettes, views
from veduta_workers.search.columns import Arrays
from veduta_workers.search.forms import form_of
from veduta_workers.search.pictures import Studio, encode_png
from veduta_workers.search.sizes import UNITS
from veduta_workers.shapes.clay import look_from
from veduta_workers.shapes.mesh import Mesh
from veduta_workers.shapes.normalise import normalise
from veduta_workers.shapes.surface import gyration, pack_surface, signature

_THUMBNAIL_SIDE = 160


def describe_mesh(mesh: Mesh, recipe: MeshRecipe) -> tuple[Arrays, Arrays]:
    """Return the columns, whose shapes are the same for every mesh, and then its pictures."""
    shape = normalise(mesh)
    studio = Studio(shape, mesh.parts)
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
        columns |= views.describe(studio) | {"form": form_of(columns)}
    thumbnail = encode_png(studio.rgba(columns["standard_view"][None], _THUMBNAIL_SIDE)[0])
    return columns, {"thumbnail": np.frombuffer(thumbnail, np.uint8), **pack_surface(shape)}
