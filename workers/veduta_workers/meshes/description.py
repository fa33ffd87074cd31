"""What is computed and stored for one mesh: its geometry, and then its view embeddings.

The functions return index columns, which have the same shapes for every mesh, and other arrays.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.meshes import MeshRecipe
from veduta_workers.arrays import Arrays
from veduta_workers.geometry.mesh import Mesh
from veduta_workers.geometry.normalise import normalise
from veduta_workers.geometry.surface import (
    gyration,
    pack_surface,
    shape_invariants,
    triangle_sketch,
)
from veduta_workers.geometry.viewpoints import STANDARD_VIEW
from veduta_workers.io.meshes.objects import MeshObject
from veduta_workers.meshes.appearance import views
from veduta_workers.meshes.index.results import LEFT_OUT, pack_name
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
        "triangle_sketch": triangle_sketch(shape),
        "standard_view": STANDARD_VIEW.astype(np.float32),
        **descriptors.describe(shape),
    }
    return columns, _thumbnail(Renderer(shape, mesh.parts), STANDARD_VIEW) | pack_surface(shape)


def describe_file(models: Sequence[MeshObject]) -> Iterator[tuple[Arrays, Arrays]]:
    """Yield the geometry of a file and then of each of its objects, with its place in the file."""
    for number, model in enumerate(models):
        subject = model.subject
        columns, others = describe_geometry(subject.mesh)
        uncleaned = shape_invariants(normalise(subject.everything)) if subject.left_out else [0] * 8
        columns |= {
            "object": np.array(number, np.int32),
            "object_count": np.array(0 if number else len(models) - 1, np.int32),
            "name": pack_name(model.name),
            "copies": np.array(model.copies, np.int32),
            "left_out": np.array([kind in subject.left_out for kind in LEFT_OUT], np.uint8),
            "uncleaned_invariants": np.array(uncleaned, np.float32),
        }
        yield columns, others


def describe_appearance(
    surface: Mesh, geometry: Arrays, recipe: MeshRecipe, coloured: Mesh | None = None
) -> tuple[Arrays, Arrays]:
    """Return the embeddings and the upright standard view; and a thumbnail from that view.

    `coloured` is the same model with its materials.
    """
    renderer = grey = Renderer(normalise(surface))
    if coloured and coloured.parts:
        renderer = Renderer(normalise(coloured), coloured.parts)
    columns = views.describe_by(recipe, grey, renderer, geometry["contour_points"])
    columns["zernike_summary"] = zernike_summary(geometry)
    return columns, _thumbnail(renderer, columns["standard_view"])


def _thumbnail(renderer: Renderer, cam_from_model: NDArray[np.floating]) -> Arrays:
    png = encode_png(renderer.rgba(cam_from_model[None], _THUMBNAIL_SIDE)[0])
    return {"thumbnail": np.frombuffer(png, np.uint8)}
