"""Rendered views, embedded from a fixed budget of patches by the adapted encoder."""

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veduta.demo.models import write_models
from veduta_schemas.errors import RefusedError
from veduta_workers.encoders import runtime, siglip
from veduta_workers.encoders.patches import object_patches, to_patches
from veduta_workers.encoders.projection import load_projection
from veduta_workers.encoders.siglip import SIGLIP, VIEW_TOKENS
from veduta_workers.geometry.axes import find_axes
from veduta_workers.geometry.normalise import normalise
from veduta_workers.geometry.vectors import l2_normalise
from veduta_workers.io.meshes.load import load_mesh
from veduta_workers.meshes.appearance.orientation import FRONT_VIEW, candidate_orientations
from veduta_workers.rendering.renderer import Renderer

ADAPTER = SIGLIP.view_adapter


def blank():
    return np.full((224, 224, 3), 255, np.uint8)


def reassembled(patches, positions):
    grid = to_patches(blank())
    grid[positions] = patches
    return grid.reshape(14, 14, 16, 16, 3).swapaxes(1, 2).reshape(224, 224, 3)


def ink(rgb):
    return (255 - rgb[..., 0].astype(float)).sum()


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    """One view each of generated models, which took no part in fitting the adapter."""
    pictures = []
    for path in write_models(tmp_path_factory.mktemp("m"), ["mug", "chair", "airplane", "hammer"]):
        shape = normalise(load_mesh(path.read_bytes(), path.name))
        rotations = FRONT_VIEW @ candidate_orientations(find_axes(shape))
        pictures.extend(Renderer(shape).on_white(rotations[[0, 3]], SIGLIP.side))
    return np.stack(pictures)


def centred(embeddings):
    projection = load_projection(SIGLIP.projection)
    return l2_normalise(embeddings @ projection.basis - projection.mean_view)


@given(st.integers(10, 100), st.integers(10, 100), st.integers(0, 179))
def test_the_patches_hold_the_whole_object_in_its_proportions(across, down, angle):
    picture = cv2.ellipse(blank(), (112, 112), (across, down), angle, 0, 360, (90,) * 3, -1)
    patches, positions = object_patches(picture, VIEW_TOKENS)
    assert len(set(positions.tolist())) == len(patches) == VIEW_TOKENS
    before, after = (
        np.array(cv2.HuMoments(cv2.moments(np.uint8(rgb[..., 0] < 172)))[0])
        for rgb in (picture, reassembled(patches, positions))
    )
    assert after == pytest.approx(before, rel=0.03)


def test_a_thin_object_keeps_every_pixel_and_a_bulky_one_fills_the_budget():
    rod = cv2.line(blank(), (12, 100), (212, 120), (0,) * 3, 3)
    assert ink(reassembled(*object_patches(rod, 32))) == pytest.approx(ink(rod), rel=0.01)
    block = cv2.rectangle(blank(), (12, 12), (212, 212), (0,) * 3, -1)
    assert 20 < ink(reassembled(*object_patches(block, 32))) / (255 * 16 * 16) <= 32


def test_an_objects_colour_does_not_change_its_patches_places():
    grey, red = (cv2.circle(blank(), (100, 120), 80, c, -1) for c in ((70,) * 3, (255, 240, 240)))
    assert (object_patches(grey, 32)[1] == object_patches(red, 32)[1]).all()


@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_or_full_picture_gives_the_budget(level):
    patches, _ = object_patches(np.full((224, 224, 3), level, np.uint8), 32)
    assert patches.shape == (32, 768) and patches.min() == level


def test_an_adapted_view_is_nearest_its_own_whole_embedding(views):
    cosines = centred(SIGLIP.embed_views(views, ADAPTER)) @ centred(SIGLIP.embed_views(views)).T
    assert cosines.diagonal().mean() > 0.85
    assert (cosines.argmax(axis=1) // 2 == np.arange(len(views)) // 2).all()


def test_a_view_hardly_depends_on_its_batch(views):
    together, alone = SIGLIP.embed_views(views, ADAPTER), SIGLIP.embed_views(views[:1], ADAPTER)
    assert together[0] @ alone[0] > 0.99


def test_no_two_products_can_overflow_16_bits():
    """Without VNNI, x86 adds each pair of uint8 x int8 products in 16 bits, and clips the sum."""
    graph = onnx.load(SIGLIP.view_graph_file(ADAPTER, int8=True)).graph
    weights = [a for a in map(onnx.numpy_helper.to_array, graph.initializer) if a.dtype == np.int8]
    assert len(weights) == 4 * 12
    assert 2 * 255 * max(max(int(w.max()), -int(w.min())) for w in weights) < 2**15


def test_views_take_no_guard_where_products_saturate(monkeypatch):
    monkeypatch.setattr(runtime, "products_saturate", lambda: True)
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda graph, options, providers: options)
    guarded = siglip.load_tower.__wrapped__(SIGLIP, "image", 1)
    assert guarded.get_session_config_entry("session.x64quantprecision") == "1"
    unguarded = siglip.load_view_tower.__wrapped__(SIGLIP, ADAPTER, 1)
    with pytest.raises(RuntimeError, match="x64quantprecision"):
        unguarded.get_session_config_entry("session.x64quantprecision")


def test_an_adapter_of_a_later_release_is_refused():
    with pytest.raises(RefusedError, match=r"lacks later-views.*upgrade it"):
        SIGLIP.embed_views([blank()], "later-views")
