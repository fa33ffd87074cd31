"""Searching by outlines alone, from photos and sketches of every kind."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks import perspective
from meshes.drawing import dark_on_white, encoded, opengl, photographed, strokes
from veduta import Veduta
from veduta.demo.models import MODELS, model, write_models
from veduta_schemas.errors import InputError
from veduta_workers.geometry.viewpoints import look_from

SIDE_ON = look_from([0.25, 0.3, 1], [0, 1, 0])


def names(result):
    return [Path(hit.path).stem for hit in result.results]


@pytest.fixture(scope="module")
def outlines():
    with opengl() as renderer:
        return {
            name: list(map(encoded, perspective.random_outlines(renderer, model(name), 3, seed)))
            for seed, name in enumerate(MODELS)
        }


def test_the_very_model_comes_first_from_one_random_outline_and_always_from_three(demo, outlines):
    ones = [names(demo.search(views[0]))[0] == name for name, views in outlines.items()]
    assert np.mean(ones) >= 0.9
    assert [names(demo.search(*views))[0] for views in outlines.values()] == list(outlines)


def test_a_stray_picture_among_three_does_not_bury_the_model(demo, outlines):
    for name, stray in zip(list(outlines)[::4], list(outlines)[2::4], strict=False):
        assert name in names(demo.search(outlines[stray][0], *outlines[name][:2], k=2))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["teapot", "desk_lamp", "bicycle"])
def test_the_viewpoint_is_recovered_within_five_degrees(demo, name, seed):
    rotation = Rotation.from_rotvec([0, 0, seed]).as_matrix() @ look_from(
        [0.5 - 0.4 * seed, 0.5, 1], [0, 1, 0]
    )
    hit = demo.search(dark_on_white(photographed(name, rotation))).results[0]
    assert Path(hit.path).stem == name
    error = Rotation.from_matrix(np.array(hit.viewpoint.rotation) @ rotation.T).magnitude()
    assert np.degrees(error) < 5


def test_scores_are_a_posterior_and_every_hit_has_a_viewpoint(demo, outlines):
    hits = demo.search(outlines["dog"][0], k=100).results
    scores = [hit.score for hit in hits]
    assert len(hits) == len(MODELS)
    assert scores == sorted(scores, reverse=True)
    assert sum(scores) == pytest.approx(1)
    assert np.allclose(np.linalg.det([hit.viewpoint.rotation for hit in hits]), 1, atol=1e-3)


def test_a_turned_mesh_finds_its_model(demo, tmp_path):
    turn = np.eye(4)
    turn[:3, :3] = 3 * Rotation.random(rng=0).as_matrix()
    MODELS["chair"]().apply_transform(turn).export(tmp_path / "turned.ply")
    assert names(demo.search(mesh=tmp_path / "turned.ply"))[0] == "chair"


def test_a_collection_of_one_mesh_answers(tmp_path, outlines):
    meshes = Veduta(str(tmp_path / "store")).meshes()
    meshes.index(*write_models(tmp_path / "one", ["mug"]), method="silhouette", jobs=1)
    assert [hit.score for hit in meshes.search(*outlines["dog"]).results] == [1]


def noisy(pixels, spread=3):
    return encoded(pixels + np.random.default_rng(0).normal(0, spread, pixels.shape), "JPEG")


def lit(side):
    y, x = np.mgrid[0 : 1 : side * 1j, 0 : 1 : side * 1j]
    return (1 - 0.3 * x - 0.15 * y * y)[..., None]


def on_paper(ink):
    return lit(len(ink)) * [240, 232, 215] * (1 - 0.65 * ink[..., None])


def on_a_desk(ink):
    sheet = on_paper(np.pad(ink, 40)).astype(np.float32)
    corners = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]]) * len(sheet)
    seen = np.float32([[110, 50], [590, 70], [620, 560], [70, 540]])
    warp = cv2.getPerspectiveTransform(corners, seen)
    return cv2.warpPerspective(sheet, warp, (700, 620), borderValue=(95, 62, 40))


def ruled(ink):
    paper = on_paper(ink)
    paper[8::24] *= [0.75, 0.85, 1]
    return paper


def with_gaps(ink):
    y, x = np.indices(ink.shape)
    return ink * ((x + 2 * y) % 150 > 12)


def transparent(alpha, grey):
    return encoded(np.dstack([np.full((*alpha.shape, 3), grey), 255 * alpha]))


def with_a_shadow(mask):
    shadow = cv2.GaussianBlur(np.roll(mask, (10, 14), (0, 1)).astype(float), (0, 0), 9)
    ground = lit(len(mask)) * (1 - 0.25 * shadow[..., None]) * 235
    return np.where(mask[..., None], lit(len(mask))[::-1] * [200, 60, 40], ground)


PICTURES = {
    "pen": lambda mask: dark_on_white(strokes(mask)),
    "hairline": lambda mask: dark_on_white(strokes(np.kron(mask, np.ones((5, 5))), 1)),
    "marker": lambda mask: dark_on_white(strokes(mask, 7)),
    "faint": lambda mask: encoded(255 - 22 * strokes(mask, 2)),
    "faint on grainy paper": lambda mask: noisy(on_paper(0.3 * strokes(mask, 2))),
    "light on dark": lambda mask: encoded(20 + 220 * strokes(mask)),
    "dark on transparent": lambda mask: transparent(strokes(mask), 0),
    "light on transparent": lambda mask: transparent(strokes(mask), 255),
    "photographed paper": lambda mask: noisy(on_paper(strokes(mask))),
    "ruled paper": lambda mask: noisy(ruled(strokes(mask))),
    "a sheet on a desk": lambda mask: noisy(on_a_desk(strokes(mask))),
    "broken strokes": lambda mask: dark_on_white(with_gaps(strokes(mask))),
    "small in a corner": lambda mask: dark_on_white(np.pad(strokes(mask), ((30, 700), (900, 20)))),
    "cut out": lambda mask: transparent(mask, 128),
    "photo with a shadow": lambda mask: noisy(with_a_shadow(mask)),
    "cropped tight": lambda mask: dark_on_white(mask[mask.any(axis=1)][:, mask.any(axis=0)]),
}


@pytest.fixture(scope="module")
def masks():
    return {name: photographed(name, SIDE_ON) for name in ("teapot", "guitar", "dog", "house")}


@pytest.mark.parametrize("kind", PICTURES)
def test_every_kind_of_picture_finds_its_model(demo, masks, kind):
    found = [names(demo.search(PICTURES[kind](mask)))[0] for mask in masks.values()]
    assert found == list(masks)


@pytest.mark.parametrize(
    "picture",
    [
        encoded(np.full((90, 120), 255)),
        noisy(on_paper(np.zeros((300, 300)))),
        transparent(np.zeros((64, 64)), 0),
        encoded(np.eye(3) * 255),
    ],
    ids=["white", "blank paper", "transparent", "tiny"],
)
def test_a_picture_with_no_object_is_refused_by_name(demo, picture):
    with pytest.raises(InputError, match=r"picture 1: .*(no object|too small)"):
        demo.search(picture)
