"""From a rendered walk round a known mesh, through its site, back to the mesh."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.browser import serving, settle
from veduta import Veduta
from veduta.demo.models import model
from veduta.demo.scene_paint import masonry
from veduta.demo.scene_render import Renderer
from veduta.demo.scene_town import Face
from veduta.site_search import identify_site, representative_photos, search_site, site_scene
from veduta_schemas.errors import NotFoundError
from veduta_workers.geometry.viewpoints import look_from

PHOTOS = 12


def painted_faces(name):
    """The model stands on the ground, about eight metres across, with z up."""
    mesh = model(name)
    points = mesh.vertices[:, [0, 2, 1]] * [1, -1, 1]
    points = (
        (points - [*points.mean(axis=0)[:2], points[:, 2].min()]) * 8 / np.ptp(points, axis=0).max()
    )
    for a, b, c in points[mesh.faces]:
        normal = np.cross(b - a, c - a)
        light = 0.7 + 0.3 * normal @ [0.3, -0.5, 0.8] / max(np.linalg.norm(normal), 1e-12)
        yield Face(a, b - a, c - (a + b) / 2, np.full((32, 32, 3), [190, 60, 40]) * light, taper=1)


@pytest.fixture(scope="module")
def walk(world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk")
    paving = masonry(np.random.default_rng(0), np.array([44, 44]), (196, 186, 170), (0.9, 0.6), 0.1)
    ground = Face(np.array([-22.0, -22, 0]), np.array([44.0, 0, 0]), np.array([0, 44.0, 0]), paving)
    renderer = Renderer([ground, *painted_faces("car")])
    (folder / "photos").mkdir()
    for step in range(PHOTOS):
        bearing = np.radians(15 * step)
        eye = np.array([10 * np.cos(bearing), 10 * np.sin(bearing), 7.5 + step % 2])
        pixels = renderer.render(look_from(eye - [0, 0, 1], [0, 0, 1]), eye, 720, (640, 480))
        Image.fromarray(pixels).save(folder / "photos" / f"{step:02}.jpg", quality=92)
    veduta = Veduta(shutil.copytree(world.store, folder / "store"), "")
    veduta.photos("walk").ingest(folder / "photos", jobs=1)
    shutil.rmtree(folder / "photos")
    return veduta


def test_the_site_and_each_of_its_clusters_find_the_mesh(walk):
    photos = walk.photos("walk")
    assert len(photos.site().photos) == PHOTOS
    for cluster in [(0, 0), *((1, place) for place in range(len(photos.site().layers[1])))]:
        found = search_site(walk.meshes(), photos, cluster=cluster, k=1)
        assert found.results[0].path.endswith("car.stl")


def test_the_command_does_so_too(cli, walk):
    options = ["--site", walk.photos("walk").site().id, "--photos", "walk", "--json"]
    found = json.loads(cli("search", *options, store=walk.settings.store).stdout)
    assert found["results"][0]["path"].endswith("car.stl")


def test_the_site_identifies_the_mesh_and_takes_its_scale(walk):
    photos, size = walk.photos("walk"), np.ptp(model("car").vertices, axis=0).max()
    best = identify_site(walk.meshes(), photos).results[0]
    assert best.found and best.path.endswith("car.stl")
    first, *_, last = sorted(photos.site().photos, key=lambda photo: photo.path)
    chord_m = np.hypot(20 * np.sin(np.radians(7.5 * (PHOTOS - 1))), 1)
    chord = np.linalg.norm(np.subtract(first.center, last.center)) * best.placement.scale
    assert chord == pytest.approx(chord_m * size / 8, rel=0.03)


@pytest.mark.parametrize("fault", [{"doubtful": True}, {"camera_model": "EQUIRECTANGULAR"}])
def test_a_model_is_placed_without_doubtful_and_spherical_photos(walk, monkeypatch, fault):
    photos = walk.photos("walk")
    site = photos.site()
    marked = [one.model_copy(update=fault) for one in site.photos[3:]]
    site = site.model_copy(update={"photos": site.photos[:3] + marked})
    monkeypatch.setattr(photos, "site", lambda _: site)
    pictures, scene = site_scene(photos, None)
    centers = {
        picture.name: one.center for picture, one in zip(pictures, scene.cameras, strict=True)
    }
    assert centers == {one.path: one.center for one in site.photos[:3]}


def test_and_the_app(visit, walk):
    with serving(walk.settings.store) as server:
        page = visit(f"{server.link}#/sites/walk/{walk.photos('walk').site().id}")
        page.get_by_role("button", name="Find this object's model").click()
        expect(page.locator(".is-hits strong").first).to_have_text("car.stl")
        page.reload()
        expect(page.locator(".is-hits strong").first).to_have_text("car.stl")
        expect(page.locator(".part img")).to_have_count(6)
        settle(page)


def test_a_clusters_photos_are_its_own_led_by_its_representative(world):
    site = world.site
    for depth, layer in enumerate(site.layers):
        for place, cluster in enumerate(layer):
            paths = [photo.path for photo in representative_photos(site, (depth, place))]
            assert paths[0] == cluster.representative and set(paths) <= set(cluster.photos)
            assert len(set(paths)) == min(len(cluster.photos), 6)
    with pytest.raises(NotFoundError, match="no cluster 1 in layer 0"):
        representative_photos(site, (0, 1))
