"""The rasteriser, held to pyrender."""

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from benchmarks import perspective
from meshes.drawing import opengl
from veduta.demo import solids
from veduta.demo.models import model
from veduta_schemas.errors import InputError
from veduta_workers.geometry.mesh import Mesh
from veduta_workers.geometry.normalise import normalise
from veduta_workers.geometry.viewpoints import view_rotations
from veduta_workers.meshes.segmentation import morphology
from veduta_workers.rendering.rasterise import MARGIN, SIZE, silhouettes


def soup():
    """Triangles that are open, crossing and wound at random."""
    random = np.random.default_rng(0)
    return Mesh(random.uniform(-1, 1, (30, 3)), random.permutation(30).reshape(10, 3))


def by_pyrender(mesh, rotations):
    import pyrender

    scene, camera = perspective.scene_of(mesh)
    points = next(iter(scene.meshes)).primitives[0].positions
    with opengl(SIZE) as renderer:
        for rotation in rotations:
            seen = points @ rotation[:2].T
            half = np.ptp(seen, axis=0).max() / 2 * SIZE / (SIZE - 2 * MARGIN)
            camera.camera = pyrender.OrthographicCamera(half, half, znear=0.5, zfar=7)
            middle = (seen.min(axis=0) + seen.max(axis=0)) / 2 @ rotation[:2]
            yield perspective.silhouette(
                renderer, scene, camera, rotation.T * [1, -1, -1], 3, middle
            )


@pytest.mark.parametrize("name", ["teapot", "chair", "gear", "dog", "soup"])
def test_silhouettes_differ_from_pyrenders_only_along_their_rims(name):
    mesh, rotations = soup() if name == "soup" else model(name), view_rotations()[::13]
    ours = silhouettes(normalise(mesh), rotations).masks
    for mask, theirs in zip(ours, by_pyrender(mesh, rotations), strict=True):
        # pyrender samples depth a third of a pixel off centre, which tells on a chair's legs.
        assert (mask & theirs).sum() > 0.92 * (mask | theirs).sum()
        assert not (theirs & ~morphology.dilate(mask, 1)).any()
        assert not (morphology.erode(mask, 1) & ~morphology.dilate(theirs, 1)).any()


def test_a_spoke_far_thinner_than_a_pixel_is_drawn_unbroken():
    ends = [solids.box((1, 1, 1), (x, 0, 0)) for x in (-5, 5)]
    made = solids.join(*ends, solids.box((10, 0.001, 0.001)))
    for mask in silhouettes(normalise(Mesh(made.vertices, made.faces)), view_rotations()).masks:
        assert cv2.connectedComponents(mask.view(np.uint8))[0] == 2


def test_specks_far_apart_are_refused_and_not_drawn_as_a_blank():
    specks = solids.join(*(solids.box((1, 1, 1), (x, x, x)) for x in (0, 1e4)))
    with pytest.raises(InputError, match="only specks"):
        silhouettes(normalise(Mesh(specks.vertices, specks.faces)), view_rotations())


def test_the_views_and_their_opposites_are_320_evenly_spread_directions():
    rotations = view_rotations()
    assert np.allclose(rotations @ rotations.transpose(0, 2, 1), np.eye(3), atol=1e-6)
    assert np.allclose(np.linalg.det(rotations), 1)
    eyes = np.vstack([rotations[:, 2], -rotations[:, 2]])
    degrees = np.degrees(KDTree(eyes).query(eyes, 2)[0][:, 1])
    assert len(eyes) == 320
    assert 8 < degrees.min() < degrees.max() < 11


def test_the_view_from_the_opposite_side_is_the_mirror_image():
    shape, rotations = normalise(model("teapot")), view_rotations()[::16]
    near = silhouettes(shape, rotations).masks
    far = silhouettes(shape, rotations * np.float32([[-1], [1], [-1]])).masks
    assert (near ^ far[:, :, ::-1]).sum() < 0.01 * near.sum()
