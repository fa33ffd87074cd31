"""Textures and colours: drawing them, and their part in a ranking."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from veduta import Veduta
from veduta.demo.models import MODELS, model, write_models
from veduta.meshes.job import MeshJob
from veduta.pipeline.job import Remembered
from veduta_workers.geometry.mesh import Material, Mesh, Part
from veduta_workers.geometry.normalise import normalise
from veduta_workers.geometry.viewpoints import look_from
from veduta_workers.rendering.renderer import Renderer, encode_png
from veduta_workers.rendering.shaded import frame_view

CARD = np.array([(0, 0, 0), (2, 0, 0), (2, 2, 0), (0, 2, 0)], float) + 1e6
FACES = np.array([(0, 1, 2), (3, 2, 0)], np.int32)
UV = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)])
QUARTERS = np.uint8([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 0)]])
TEXTURE = np.dstack([QUARTERS, np.full((2, 2), 255, np.uint8)]).repeat(8, 0).repeat(8, 1)
FRONT, BACK = (look_from([0, 0, side], [0, 1, 0]) for side in (1, -1))


def renderer_of(*parts):
    return Renderer(normalise(Mesh(parts[0].vertices, parts[0].faces)), parts)


def test_a_texture_is_upright_and_seen_from_both_sides_whatever_the_winding():
    renderer = renderer_of(Part(CARD, FACES, Material(texture=TEXTURE), uv=UV[FACES]))
    front, back = renderer.on_white(np.stack([FRONT, BACK]), 64)[:, 16::32, 16::32]
    assert np.array_equal(front > 100, QUARTERS > 0)
    assert np.array_equal(back > 100, QUARTERS[:, ::-1] > 0)


def test_corner_colours_are_multiplied_by_the_materials_on_any_thread():
    colors = np.broadcast_to(np.uint8([255, 255, 0]), (2, 3, 3))
    renderer = renderer_of(Part(CARD, FACES, Material((0.0, 1.0, 1.0)), colors))
    with ThreadPoolExecutor(2) as pool:
        for view in pool.map(renderer.rgba, [FRONT[None]] * 2, (32, 48)):
            assert (view[0, 20, 20] > 100).tolist() == [False, True, False, True]


def test_the_colours_lie_exactly_on_the_grey_view():
    mesh = model("chair")
    renderer = renderer_of(Part(mesh.vertices, mesh.faces, Material((1.0, 0.0, 0.0))))
    view = renderer.rgba(look_from([1, 0.7, 0.4], [0, 1, 0])[None], 160)[0]
    assert view[view[..., 3] > 200][:, 1:3].max() == 0


def test_thumbnails_have_the_files_colours_only_when_asked(inline, tmp_path):
    (folder := tmp_path / "models").mkdir()
    mug, ball = MODELS["mug"](), trimesh.creation.icosphere(2)
    mug.visual.vertex_colors = [30, 60, 220, 255]
    red = Image.new("RGB", (4, 4), (220, 30, 30))
    ball.visual = trimesh.visual.TextureVisuals(uv=ball.vertices[:, :2], image=red)
    ball.visual.material.diffuse = [255] * 4
    mug.export(folder / "mug.ply")
    ball.export(folder / "ball.obj")
    write_models(folder, ["nut"])
    meshes = Veduta(str(tmp_path / "store")).meshes()

    def hue(name):
        pixels = np.array(Image.open(io.BytesIO(meshes.thumbnail(name))))
        colour = pixels[pixels[..., 3] == 255][:, :3].mean(axis=0)
        return "grey" if np.ptp(colour) < 1 else "rgb"[colour.argmax()]

    for materials, expected in ((False, ["grey"] * 3), (True, ["b", "r", "grey"])):
        meshes.index(folder, method="silhouette", materials=materials, reindex=True, jobs=1)
        assert list(map(hue, ["mug.ply", "ball.obj", "nut.stl"])) == expected


def test_a_slanted_texture_is_in_perspective():
    """The card's centre, where the four colours meet, is where its diagonals cross."""
    renderer = renderer_of(Part(CARD, FACES, Material(texture=TEXTURE), uv=UV[FACES]))
    rotation = look_from([2, 0, 1], [0, 1, 0])
    framing = frame_view(renderer.shape.vertices, rotation)
    x, _ = 200 * (
        framing.focal * framing.translation[:2] / framing.translation[2] + framing.principal
    )
    row = renderer.on_white(rotation[None], 200)[0, 80]
    assert row[round(x) - 2].argmax() == 0 and row[round(x) + 2].argmax() == 1


def test_colour_decides_among_coloured_files_and_leaves_grey_ones_alone(inline, tmp_path):
    folder = tmp_path / "models"
    write_models(folder, ["mug", "teapot"])
    colours = {"a": (210, 30, 30), "b": (30, 60, 220)}
    for name, colour in colours.items():
        chair = MODELS["chair"]()
        chair.visual.vertex_colors = [*colour, 255]
        chair.export(folder / f"{name}.ply")
    veduta = Veduta(tmp_path / "store")
    default, grey = veduta.meshes(), veduta.meshes("grey")
    default.index(folder)
    grey.index(folder, materials=False)

    assert [model.coloured for model in default.models().models] == [True, True, False, False]

    def scores(collection, *pictures, **query):
        return {Path(h.path).stem: h.score for h in collection.search(*pictures, **query).results}

    for name, word in (("a", "red"), ("b", "blue")):
        assert next(iter(scores(default, default.thumbnail(f"{name}.ply")))) == name
        assert next(iter(scores(default, text=f"{word} chair"))) == name
        assert next(iter(scores(default, mesh=folder / f"{name}.ply"))) == name
    mug = model("mug")
    red = renderer_of(Part(mug.vertices, mug.faces, Material((0.8, 0.1, 0.1))))
    photo = encode_png(red.rgba(look_from([1, 0.6, 1], [0, 1, 0])[None], 300)[0])
    with_colour, without = scores(default, photo), scores(grey, photo)
    assert next(iter(with_colour)) == "mug"
    odds = (found["mug"] / found["teapot"] for found in (with_colour, without))
    assert next(odds) == pytest.approx(next(odds))


def test_a_collection_keeps_its_colour_settings():
    def settings(stored, **options):
        job = MeshJob(None, None, None, **options)
        recipe, _ = job.settings(stored and Remembered(stored, {}))
        return recipe.materials, recipe.colour_apart

    assert settings(None) == (True, True)
    assert settings({"materials": False}) == settings({"materials": False}, reindex=True)
    assert settings({"materials": False}) == (False, False)
    assert settings({"materials": True}) == (True, False)
    assert settings({"materials": True}, reindex=True) == (True, True)
