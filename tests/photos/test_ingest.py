"""One unsorted folder, from the command."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from benchmarks.processes import timed
from photos.album import SIZE, by_name, errors_deg, picture, scene, shot
from veduta.photos import plots
from veduta_schemas.errors import InputError, NotFoundError, UsageError
from veduta_workers.photos.geodesy import metres_between, moved


def test_each_place_becomes_one_site(album):
    first, second = (set(by_name(site.photos)) for site in album.photos.sites().sites)
    assert first >= {name for name in album.truth if name.startswith("square0")}
    assert second == {name for name in album.truth if name.startswith("square1")}
    assert "in 2 sites" in album.output


def test_cameras_are_recovered_within_half_a_degree_with_or_without_tags(album):
    for site in album.photos.sites().sites:
        for name, error in errors_deg(site, album.truth).items():
            if name.startswith(("square", "sideways", "<b>")):
                assert error < 0.5, name
                found = by_name(site.photos)[name]
                assert found.focal_px == pytest.approx(album.truth[name].focal_px, rel=0.02)
                assert (found.width, found.height) == SIZE


def test_photos_of_one_camera_share_its_calibration(album):
    photos = by_name(album.site.photos)
    assert len({photos[f"square0-{number:03}.jpg"].focal_px for number in (0, 3, 6, 9)}) == 1


def test_a_tagged_site_stands_upright_in_metres_and_faces_north(album):
    photos = by_name(album.site.photos)
    a, b = "square0-000.jpg", "square0-004.jpg"
    step = np.subtract(photos[a].center, photos[b].center)
    assert step == pytest.approx(album.truth[a].center - album.truth[b].center, abs=1.5)
    assert np.array(photos[a].rotation)[:, 2] == pytest.approx(
        album.truth[a].rotation[:, 2], abs=0.04
    )
    assert album.site.zooms == sorted(set(album.site.zooms))


def test_untagged_photos_get_coordinates_and_a_wrong_tag_is_flagged(album):
    photos = by_name(album.site.photos)
    assert [name for name, photo in photos.items() if photo.wrong_geotag] == ["astray.jpg"]
    assert photos["square0-005.jpg"].geotag is None
    for name in ("square0-005.jpg", "astray.jpg"):
        true = moved(scene(0).origin, *album.truth[name].center)
        assert np.hypot(*metres_between(true, photos[name].position)) < 2


def test_copies_and_crops_are_posed_through_their_originals(album):
    photos = by_name(album.site.photos)
    for name, number, scale in (("z-copy.jpg", 1, 1), ("half.jpg", 2, 0.5), ("crop.jpg", 3, 1)):
        copy, original = photos[name], photos[f"square0-{number:03}.jpg"]
        assert (copy.copy_of, copy.center) == (original.path, original.center)
        assert copy.focal_px == pytest.approx(scale * original.focal_px, rel=0.005)
        assert any({copy.path, original.path} <= set(c.photos) for c in album.site.layers[-2])
    shift = np.subtract(original.principal_point_px, copy.principal_point_px)
    assert shift == pytest.approx((100, 60), abs=1)


def test_a_360_photo_is_posed_among_ordinary_ones(album):
    found = by_name(album.site.photos)["sphere.jpg"]
    assert (found.camera_model, found.doubtful) == ("EQUIRECTANGULAR", False)
    assert errors_deg(album.site, album.truth)["sphere.jpg"] < 0.5


def test_a_short_panorama_belongs_to_its_site_without_a_pose_and_locate_agrees(album, command):
    unplaced = by_name(album.photos.sites().unplaced)
    wide = unplaced["short-panorama.jpg"]
    assert (wide.site, unplaced["elsewhere.jpg"].site) == (album.site.id, None)
    assert wide.path in album.site.unposed
    assert wide.nearest in {photo.path for photo in album.site.photos}
    located = album.photos.locate(wide.path)
    assert (located.found, located.camera, located.site) == (False, None, album.site.id)
    assert f"This shows site {album.site.id}" in command("locate", wide.path).stdout


@pytest.mark.parametrize("name", ["squashed.jpg", "cylinder.jpg"])
def test_what_no_camera_model_fits_is_unposed_doubtful_or_right(album, name):
    photo = by_name(album.site.photos).get(name)
    assert not photo or photo.doubtful or errors_deg(album.site, album.truth)[name] < 2


def test_errors_are_within_the_stated_uncertainty(album):
    errors = errors_deg(album.site, album.truth)
    photos = [p for name, p in by_name(album.site.photos).items() if name.startswith("square")]
    assert all(errors[Path(p.path).name] < p.uncertainty_deg < 2 for p in photos)
    assert not album.site.doubtful
    assert album.site.up_uncertainty_deg < 5


def test_a_burst_is_placed_on_one_spot(album):
    photos = by_name(album.site.photos)
    gap = np.subtract(photos["burst.jpg"].center, photos["square0-004.jpg"].center)
    assert np.linalg.norm(gap) < 0.3


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("blank.jpg", "blank"),
        ("thumbnail.jpg", "too small"),
        ("strip.jpg", "panorama"),
        ("short-panorama.jpg", "too few points agree"),
        ("elsewhere.jpg", "matches"),
    ],
)
def test_what_has_no_pose_is_unplaced_with_the_reason(album, name, reason):
    assert reason in by_name(album.photos.sites().unplaced)[name].reason


def test_a_screenshot_is_posed_as_the_photo_inside_it(album):
    screenshot = by_name(album.site.photos)["screenshot.png"]
    assert errors_deg(album.site, album.truth)["screenshot.png"] < 1
    photo_centre = np.add((20, 56), np.divide(SIZE, 2))
    assert screenshot.principal_point_px == pytest.approx(photo_centre, abs=5)
    assert screenshot.focal_px == pytest.approx(album.truth["screenshot.png"].focal_px, rel=0.03)


def test_json_lists_every_file_once_and_layers_partition_each_site(album, command):
    found = json.loads(command("sites", "--json").stdout)
    paths = [photo["path"] for site in found["sites"] for photo in site["photos"]]
    paths += [photo["path"] for photo in found["unplaced"]]
    assert sorted(paths) == sorted(str(p) for p in album.folder.rglob("*") if p.is_file())
    for site in found["sites"]:
        assert (len(site["layers"][0]), len(site["layers"][-1])) == (1, len(site["photos"]))
        for layer in site["layers"]:
            members = [path for cluster in layer for path in cluster["photos"]]
            assert sorted(members) == sorted(photo["path"] for photo in site["photos"])
            assert all(cluster["representative"] in cluster["photos"] for cluster in layer)


def test_the_tree_of_a_site_shows_each_photo_and_the_wrong_tag(album, command):
    text = command("sites", album.site.id).stdout
    assert all(name in text for name in by_name(album.site.photos))
    assert "Wrong geotag: astray.jpg" in text


def test_a_plan_draws_each_camera_in_its_place_in_its_clusters_colour(album, monkeypatch):
    figures = []
    monkeypatch.setattr(plots, "save_figure", lambda figure, *_, **__: figures.append(figure))
    plots.plot_sites(album.photos, [album.site], "plan.png")
    (canvas := FigureCanvasAgg(figures[0])).draw()
    pixels, plan = np.asarray(canvas.buffer_rgba())[::-1], figures[0].axes[0]
    centers = {photo.path: photo.center[:2] for photo in album.site.photos}

    def colour_at(path):
        x, y = plan.transData.transform(centers[path]).astype(int)
        return tuple(pixels[y, x])

    colours = [set(map(colour_at, cluster.photos)) for cluster in album.site.layers[1]]
    assert {len(found) for found in colours} == {1}
    assert len(set().union(*colours) - {(255, 255, 255, 255)}) == len(colours) > 1


def test_the_comparison_asks_each_baseline_for_as_many_clusters(album, command, tmp_path):
    command("sites", album.site.id, "--plot", tmp_path / "plan.svg", "--compare")
    titles = re.findall(
        r"(Constrained|Unconstrained|k-means)[^:]*: (\d+) clusters",
        (tmp_path / "plan.svg").read_text(),
    )
    (count,) = {int(count) for _, count in titles}
    assert len(titles) == 3 and count in map(len, album.site.layers[1:-1])


def test_a_thumbnail_is_upright_and_carries_no_tags(album):
    photos = by_name(album.site.photos)
    for name in ("sideways.jpg", "astray.jpg"):
        thumbnail = Image.open(io.BytesIO(album.photos.thumbnail(photos[name].id)))
        assert (thumbnail.size, dict(thumbnail.getexif())) == ((480, 360), {})


def test_a_new_photo_is_located_where_it_was_taken(album, command, tmp_path):
    new = shot(40)
    picture(new).save(tmp_path / "new.jpg")
    found = json.loads(command("locate", tmp_path / "new.jpg", "--json").stdout)
    known, true = by_name(album.site.photos)["square0-000.jpg"], shot(0)
    turn = np.array(found["camera"]["rotation"]) @ np.array(known.rotation).T
    assert found["site"] == album.site.id
    assert turn == pytest.approx(new.rotation @ true.rotation.T, abs=0.01)
    assert found["nearest"] in found["cluster"]["photos"]
    assert album.site.id in command("locate", tmp_path / "new.jpg").stdout


@pytest.mark.parametrize("number", range(1, 5))
def test_a_photo_of_a_similar_place_is_not_here(album, number):
    located = album.photos.locate(scene(2).jpeg(shot(number, seed=2)))
    assert (located.found, located.camera, located.site) == (False, None, None)


def test_mistakes_are_named(album, command, tmp_path):
    (tmp_path / "notes.jpg").write_text("no picture")
    with pytest.raises(InputError, match=r"notes\.jpg"):
        album.photos.locate(tmp_path / "notes.jpg")
    with pytest.raises(UsageError, match="2 sites"):
        album.photos.site()
    with pytest.raises(NotFoundError, match="no photo"):
        album.photos.exclude("absent.jpg")
    assert "b_min must not" in command("ingest", "--b-min", 2, "--w-max", 1, status=2).stderr


def test_a_100_megapixel_jpeg_is_ingested_within_a_gigabyte(tmp_path):
    picture(shot(0)).resize((11_600, 8_700), Image.Resampling.NEAREST).save(tmp_path / "huge.jpg")
    run = timed("-m", "veduta", "ingest", tmp_path / "huge.jpg", "--store", tmp_path / "store")
    assert "1 added" in run.output
    assert run.peak_bytes < 2**29
