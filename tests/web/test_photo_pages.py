"""The timeline, photo search and "shows this", in a browser."""

import re
import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from benchmarks.browser import give, serving, settle
from benchmarks.web_crowd import fill
from veduta import Veduta

pytestmark = pytest.mark.slow
_ON_SCREEN = """() => [...document.querySelectorAll(".photo")].filter((photo) => {
  const { top, bottom } = photo.getBoundingClientRect();
  return top > 60 && bottom < innerHeight - 60;
}).map((photo) => photo.dataset.id)"""


@pytest.fixture(scope="module")
def years(world, tmp_path_factory):
    store = shutil.copytree(world.store, tmp_path_factory.mktemp("years") / "store")
    photos = Veduta(store, "").photos()
    fill(photos, [20], unplaced=1500)
    with serving(store) as server:
        yield SimpleNamespace(link=server.link, listed=photos.photos().results)


def ids_of(page):
    return page.locator(".photo").evaluate_all("all => all.map(photo => photo.dataset.id)")


def draw_box(page, box):
    area = page.locator(".box-area").bounding_box()
    for step, (x, y) in enumerate((box[:2], box[2:])):
        page.mouse.move(area["x"] + x * area["width"], area["y"] + y * area["height"])
        page.mouse.up() if step else page.mouse.down()


def test_the_rail_jumps_through_the_years_and_a_reload_stays_there(visit, years, device):
    page = visit(f"{years.link}#/photos", device)
    newest = years.listed[0]
    expect(page.locator(".grid-heading").first).to_contain_text(f"{newest.taken:%B %Y}")
    rail = page.get_by_role("slider")
    rail.click(position={"x": 15, "y": 0.6 * rail.bounding_box()["height"]})
    expect(rail).not_to_have_attribute("aria-valuenow", "0")
    settle(page)
    shown, ids = page.evaluate(_ON_SCREEN), [photo.id for photo in years.listed]
    first = ids.index(shown[0])
    assert shown == ids[first : first + len(shown)] and abs(first - 0.6 * len(ids)) < 20
    expect(rail).to_have_attribute("aria-valuetext", re.compile(f"{years.listed[first].taken:%Y}"))

    page.locator(f"[data-id='{shown[1]}'] .photo-face").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"{first + 2} of 1,520")
    page.reload()
    expect(page.get_by_role("dialog")).to_contain_text(f"{first + 2} of 1,520")
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    settle(page)
    assert page.evaluate(_ON_SCREEN) == shown


def test_words_and_filters_narrow_the_list_and_outlast_a_change_of_tab(app, world):
    page, photos = app("photos"), world.veduta.photos()
    expect(page.locator(".photo")).to_have_count(15)
    camera = photos.timeline().cameras[0]
    page.get_by_role("button", name="Filters").click()
    page.get_by_label("Camera").select_option(camera.name)
    expect(page.locator(".photo")).to_have_count(camera.photos)
    page.get_by_role("button", name=f"Remove: {camera.name}").click()
    page.get_by_label("Search photos").fill("blank")
    expect(page.locator(".photo")).to_have_count(1)
    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_role("link", name="Photos", exact=True).click()
    expect(page.get_by_label("Search photos")).to_have_value("blank")
    expect(page.locator(".photo-face")).to_have_attribute("title", "blank.jpg")


def test_a_box_finds_the_photos_that_show_it(app, world, device):
    photo, box = world.site.photos[-1], (0.4, 0.35, 0.6, 0.6)
    page = app(f"photos/photos?photo={photo.id}", device)
    page.get_by_role("button", name="Shows this").click()
    settle(page)
    draw_box(page, box)
    page.get_by_role("button", name="Find photos").click()
    expect(page.get_by_role("status")).to_contain_text("the clearest view first")
    drawn = [float(v) for v in re.search(r"crop=([^&]+)", page.url)[1].split("%2C")]
    assert drawn == pytest.approx(box, abs=0.01)
    expected = world.veduta.photos().photos(showing=photo.id, crop=drawn).results
    shown = ids_of(page)
    assert len(shown) > 3 and shown == [one.id for one in expected[: len(shown)]]
    settle(page)
    whole, spot = (page.locator(f".photo {part}").first.bounding_box() for part in ("img", ".spot"))
    assert (spot["x"] - whole["x"]) / whole["width"] == pytest.approx(expected[0].box[0], abs=0.01)
    assert (spot["y"] - whole["y"]) / whole["height"] == pytest.approx(expected[0].box[1], abs=0.01)


def test_a_box_on_a_located_photo_does_too_and_outlasts_a_reload(app, world):
    page = app("sites")
    give(page, {"mine.jpg": world.visitor_jpeg})
    page.locator(".remark.is-found").click()
    page.get_by_role("button", name="Shows this").click()
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Find photos").click()
    expect(page.locator(".photo .spot").first).to_be_visible()
    shown = ids_of(page)
    page.reload()
    expect(page.locator(".query-chip img")).to_have_js_property("naturalWidth", 640)
    assert ids_of(page) == shown


def test_a_sites_best_photos(app, world):
    page = app(f"sites/photos/{world.site.id}")
    page.get_by_role("link", name="Best photos").click()
    page.get_by_label("How many").select_option("6")
    expect(page.locator(".photo")).to_have_count(6)
    assert ids_of(page) == [one.id for one in world.veduta.photos().photos(best=6).results]


def test_a_file_that_is_no_picture_does_not_stay_in_the_query(app):
    page = app("photos", refusals=[400, 422])
    give(page, {"paper.pdf": b"%PDF-1.4"})
    expect(page.locator(".toast")).to_contain_text("paper.pdf")
    page.get_by_label("Search photos").fill("blank")
    expect(page.locator(".photo")).to_have_count(1)
