"""Everything that is computed and stored for one mesh."""

import numpy as np

from veduta_schemas.meshes import MeshRecipe
from veduta_workers.encoders.registry import encoder_of, projection_of
from veduta_workers.geometry.mesh import Mesh
from veduta_workers.geometry.normalise import normalise
from veduta_workers.geometry.surface import gyration, pack_surface, shape_invariants
from veduta_workers.geometry.viewpoints import STANDARD_VIEW
from veduta_workers.meshes.appearance import views
from veduta_workers.meshes.arrays import Arrays
from veduta_workers.meshes.index.sizes import UNITS
from veduta_workers.meshes.silhouette import descriptors
from veduta_workers.meshes.silhouette.zernike_summary import zernike_summary
from veduta_workers.rendering.renderer import Renderer, encode_png

_THUMBNAIL_SIDE = 160


def describe_mesh(mesh: Mesh, recipe: MeshRecipe) -> tuple[Arrays, Arrays]:
    """Return the index columns, which have fixed shapes, and then the thumbnail and surface."""
    shape = normalise(mesh)
    renderer = Renderer(shape, mesh.parts)
    columns: Arrays = {
        "dimensions": shape.extents,
        "unit": np.array(UNITS.index(mesh.unit), np.uint8),
        "faces": np.array(len(mesh.faces), np.int64),
        "gyration": np.array(gyration(shape)),
        "radius": np.array(shape.radius),
        "shape_invariants": shape_invariants(shape),
        "standard_view": STANDARD_VIEW.astype(np.float32),
        **descriptors.describe(shape),
    }
    if recipe.method == "appearance":
        columns |= views.describe(
            encoder_of(recipe), projection_of(recipe), renderer, columns["contour_points"]
        ) | {"zernike_summary": zernike_summary(columns)}
    thumbnail = encode_png(renderer.rgba(columns["standard_view"][None], _THUMBNAIL_SIDE)[0])
    return columns, {"thumbnail": np.frombuffer(thumbnail, np.uint8), **pack_surface(shape)}
