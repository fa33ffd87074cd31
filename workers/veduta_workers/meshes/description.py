"""What is computed and stored for one mesh: its geometry, and then its view embeddings.

Both functions return index columns, which have the same shapes for every mesh, and other arrays.
"""

import numpy as np
from numpy.typing import NDArray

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


def describe_geometry(mesh: Mesh) -> tuple[Arrays, Arrays]:
    """Return the size, invariants and silhouette descriptors; and a thumbnail and the surface."""
    shape = normalise(mesh)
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
    return columns, _thumbnail(Renderer(shape, mesh.parts), STANDARD_VIEW) | pack_surface(shape)


def describe_appearance(mesh: Mesh, geometry: Arrays, recipe: MeshRecipe) -> tuple[Arrays, Arrays]:
    """Return the embeddings and the upright standard view; and a thumbnail from that view."""
    renderer = Renderer(normalise(mesh), mesh.parts)
    points = geometry["contour_points"]
    columns = views.describe(encoder_of(recipe), projection_of(recipe), renderer, points)
    columns["zernike_summary"] = zernike_summary(geometry)
    return columns, _thumbnail(renderer, columns["standard_view"])


def _thumbnail(renderer: Renderer, cam_from_model: NDArray[np.floating]) -> Arrays:
    png = encode_png(renderer.rgba(cam_from_model[None], _THUMBNAIL_SIDE)[0])
    return {"thumbnail": np.frombuffer(png, np.uint8)}
