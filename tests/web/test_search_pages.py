"""Searching and looking at models, in Chromium."""

import io
import re
import time

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.browser import PHONE, draw_mug, give, settle
from veduta.demo.models import MODELS


def first_hit(page):
    return page.locator(".is-hits .model-card strong").first


def pixels(locator):
    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("L"), float)


def test_a_photo_finds_its_model_turned_as_it_matched(app, world, device):
    page = app("search", device)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Camera" if "is_mobile" in device else "Picture").click()
    chooser.value.set_files({"name": "pot.jpg", "mimeType": "image/jpeg", "buffer": world.teapot})
    expect(first_hit(page)).to_have_text("teapot.stl")
    settle(page)
    picture = page.locator(".is-hits img").first
    assert picture.evaluate("image => image.naturalWidth") > 100
    shown = re.search("rotation=([^&]+)", picture.get_attribute("src"))[1].split("%2C")
    matched = world.veduta.meshes().search(world.teapot, k=20).results[0].viewpoint.rotation
    assert np.allclose(np.array(shown, float), np.ravel(matched), atol=1e-3)

    first_hit(page).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("teapot.stl")
    page.go_back()
    expect(first_hit(page)).to_have_text("teapot.stl")
    expect(page.locator(".part")).to_contain_text("pot.jpg")
    settle(page)


def test_a_sketch_finds_its_model(app, device):
    page = app("search", device)
    page.get_by_role("button", name="Sketch", exact=True).click()
    draw_mug(page)
    expect(first_hit(page)).to_have_text("mug.stl")
    settle(page)


def test_a_box_picks_one_object_of_a_dropped_photo(app, car_beside_teapot):
    page = app("models")
    give(page, {"both.jpg": car_beside_teapot})
    for left, name in ((0.02, "car.stl"), (0.52, "teapot.stl")):
        box = page.locator(".crop-area").bounding_box()
        page.mouse.move(box["x"] + left * box["width"], box["y"] + box["height"] - 2)
        page.mouse.down()
        page.mouse.move(box["x"] + (left + 0.46) * box["width"], box["y"] + 2)
        page.mouse.up()
        expect(first_hit(page)).to_have_text(name)


def test_a_pasted_heic_and_a_dropped_mesh_are_searched_with(app, world):
    import pillow_heif

    pillow_heif.from_pillow(Image.open(io.BytesIO(world.car)).reduce(2)).save(heic := io.BytesIO())
    page = app("search")
    give(page, {"car.heic": heic.getvalue()}, by="paste")
    expect(first_hit(page)).to_have_text("car.stl")
    expect(page.locator(".crop-area img")).to_have_js_property("naturalWidth", 360)
    page.get_by_role("button", name="Clear", exact=True).click()
    give(page, {"mine.STL": (world.root / "models" / "chair.stl").read_bytes()})
    expect(first_hit(page)).to_have_text("chair.stl")


def test_words_are_searched_by_keyboard_alone_and_kept_in_the_address(app):
    page = app("search")
    page.keyboard.press("Tab")
    page.keyboard.type("/an airplane\n")
    expect(first_hit(page)).to_have_text("airplane.stl")
    page.reload()
    expect(first_hit(page)).to_have_text("airplane.stl")
    while not page.evaluate("document.activeElement.matches('.model-card')"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("airplane.stl")


def is_above_the_tab_bar(locator):
    box, bar = locator.bounding_box(), locator.page.locator("nav.sections").bounding_box()
    bottom = bar["y"] if bar["y"] > 100 else locator.page.viewport_size["height"]
    return box["y"] >= 0 and box["y"] + box["height"] <= bottom


def test_a_refused_file_is_explained_and_leaves_the_query(app, world, device):
    page = app("search", device, refusals=[422])
    give(page, {'my "notes".pdf': b"%PDF-1.4"})
    expect(page.get_by_role("alert")).to_contain_text('my "notes".pdf: is not a JPEG')
    assert is_above_the_tab_bar(page.get_by_role("alert"))
    expect(page.locator(".part")).to_have_count(0)
    page.get_by_label("Describe it in words").fill("an airplane")
    expect(first_hit(page)).to_have_text("airplane.stl")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_role("button", name="Clear", exact=True).click()
    give(page, {"pot.jpg": world.teapot, "empty.stl": b"solid"})
    expect(first_hit(page)).to_have_text("teapot.stl")
    expect(page.get_by_role("alert")).to_contain_text("empty.stl: ")


def test_one_tap_draws_a_dot_and_strokes_in_a_row_make_few_searches(app):
    page, searches = app("search"), []
    page.on("request", lambda request: request.method == "POST" and searches.append(request))
    page.get_by_role("button", name="Sketch", exact=True).click()
    page.clock.install()
    page.clock.pause_at(time.time() + 60)
    page.locator(".sketch-pad").click(position={"x": 20, "y": 20})
    page.clock.run_for(1000)
    dot = "pad => pad.getContext('2d').getImageData(0, 0, 99, 99).data.some((level) => level < 99)"
    assert page.locator(".sketch-pad").evaluate(dot)
    page.get_by_role("button", name="Undo").click()
    draw_mug(page)
    page.clock.resume()
    expect(first_hit(page)).to_have_text("mug.stl")
    assert len(searches) == 1


def test_a_photo_a_sketch_and_filters_outlast_a_reload_and_another_tab(app, world):
    page = app("search/meshes?size=1..")
    give(page, {"pot.jpg": world.teapot})
    page.locator(".crop-area").press("Enter")
    page.get_by_role("button", name="Sketch", exact=True).click()
    draw_mug(page)
    page.get_by_label("Describe it in words").fill("teapot")
    expect(page).to_have_url(re.compile("text=teapot"))
    page.wait_for_timeout(400)
    settle(page)
    hits, drawn = (
        page.locator(".is-hits strong").all_text_contents(),
        pixels(page.locator("canvas")),
    )

    def by_tabs():
        page.get_by_role("link", name="Models", exact=True).click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Models")
        page.get_by_role("link", name="Search", exact=True).click()

    def by_back_arrow():
        first_hit(page).click()
        page.locator("a.back").click()

    for leave_and_return in (page.reload, by_tabs, by_back_arrow):
        leave_and_return()
        expect(page.locator(".is-hits strong")).to_have_text(hits)
        expect(page.locator(".crop-box")).to_be_visible()
        expect(page.get_by_label("Describe it in words")).to_have_value("teapot")
        expect(page.get_by_label("Size in mm")).to_have_value("1..")
        assert np.abs(pixels(page.locator("canvas")) - drawn).mean() < 1


def test_on_a_phone_hits_stay_in_view_and_a_picture_is_cropped_at_full_width(app, world):
    page = app("search", PHONE | {"viewport": {"width": 390, "height": 664}})
    Image.open(io.BytesIO(world.teapot)).crop((160, 0, 560, 540)).save(tall := io.BytesIO(), "PNG")
    give(page, {f"{number}.png": tall.getvalue() for number in range(4)})
    expect(first_hit(page)).to_have_text("teapot.stl")
    assert is_above_the_tab_bar(first_hit(page))
    page.get_by_role("button", name="Enlarge 0.png").tap()
    area = page.locator("dialog .crop-area")
    page.wait_for_function("() => document.querySelector('dialog .crop-area').clientWidth > 280")
    area.press("Enter")
    page.get_by_role("button", name="Close").tap()
    expect(page.locator(".part.is-picked")).to_have_count(1)
    page.get_by_role("button", name="Clear", exact=True).tap()
    page.get_by_role("button", name="Sketch", exact=True).tap()
    draw_mug(page)
    expect(first_hit(page)).to_have_text("mug.stl")
    assert is_above_the_tab_bar(first_hit(page))


def test_a_sites_photos_stay_in_the_query_through_a_reload(app, world):
    page = app(f"sites/photos/{world.site.id}", PHONE)
    page.get_by_role("button", name="Find this object's model").click()
    expect(page.locator(".is-hits strong").first).to_be_visible()
    settle(page)
    hits = page.locator(".is-hits strong").all_text_contents()
    count = page.locator(".part").count()
    assert count > 1 and is_above_the_tab_bar(first_hit(page))
    page.reload()
    expect(page.locator(".is-hits strong")).to_have_text(hits)
    expect(page.locator(".part")).to_have_count(count)


@pytest.mark.slow
def test_identify_draws_what_it_found_takes_a_tap_and_admits_a_miss(app, car_beside_teapot):
    page = app("search")
    give(page, {"both.jpg": car_beside_teapot})
    page.get_by_role("button", name="Exact model").click()
    expect(page.locator(".grid.is-found strong")).to_have_count(2)
    box = page.locator(".crop-area").bounding_box()
    page.mouse.click(box["x"] + 0.75 * box["width"], box["y"] + 0.55 * box["height"])
    expect(page.locator(".grid.is-found strong")).to_have_text(["teapot.stl"])
    page.reload()
    expect(page.locator(".tap-mark")).to_be_visible()
    drawn = page.request.get(page.get_by_alt_text("teapot.stl, as").evaluate("image => image.src"))
    overlay = Image.open(io.BytesIO(drawn.body()))
    left, _, right, _ = overlay.getchannel("A").getbbox()
    assert 0.5 < left / overlay.width < 0.7 < 0.8 < right / overlay.width

    page.get_by_role("button", name="Clear", exact=True).click()
    give(page, {"gear.stl": MODELS["gear"]().export(file_type="stl")})
    page.get_by_role("button", name="Exact model").click()
    expect(page.get_by_role("heading", name="Not in this collection")).to_be_visible()
    page.get_by_role("button", name="Show similar models").click()
    expect(first_hit(page)).to_be_visible()


def test_a_search_says_how_much_of_a_collection_appearance_covers(app):
    page = app("search")
    page.route(
        "**/meshes/meshes/search",
        lambda route: route.fulfill(json={"results": [], "coverage": 0.426}),
    )
    page.get_by_label("Describe it in words").fill("a chair")
    expect(page.locator(".coverage")).to_contain_text("42% of the models")


def test_a_models_page_turns_it_and_shows_its_kin(app, world):
    page = app(f"models/meshes/{world.veduta.meshes().model('table.stl').id}")
    sections = page.locator(".page-section")
    expect(sections.filter(has_text="Duplicates")).to_contain_text(
        re.compile(r"moved table.*Scaled . 0.5")
    )
    expect(sections.filter(has_text="Similar").locator("strong").first).to_contain_text("table")
    stage = page.get_by_role("group", name="3D view")
    before = pixels(stage)
    assert (before < 200).mean() > 0.03
    stage.press("ArrowDown")
    assert (np.abs(pixels(stage) - before) > 20).mean() > 0.02
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename == "table.stl"


def test_browsing_filters_by_name_and_shows_names_as_text(app, world, device):
    page = app("models", device)
    expect(page.get_by_role("status")).to_have_text("10 models")
    page.get_by_label("Filter by name").fill("nothing-like-it")
    expect(page.get_by_text("No model matches")).to_be_visible()
    page.get_by_label("Filter by name").fill("ONERROR")
    expect(page.locator(".model-card strong")).to_have_text(f"{world.markup}.stl")
    page.locator(".model-card").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{world.markup}.stl")
    settle(page)
