"""Searching and looking at models, in Chromium."""

import io
import re

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from benchmarks.browser import draw_mug, give, settle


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
    page.get_by_role("button", name="Clear").click()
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


def test_a_bad_file_gets_its_cause_and_the_search_goes_on(app, world):
    page = app("search", refusals=[422])
    give(page, {"notes.txt": b"some words", "pot.jpg": world.teapot})
    expect(page.get_by_role("alert")).to_contain_text("notes.txt: ")
    page.get_by_role("button", name="Remove notes.txt").click()
    expect(first_hit(page)).to_have_text("teapot.stl")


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
    expect(page.locator(".model-card")).to_have_count(10)
    page.get_by_label("Filter by name").fill("nothing-like-it")
    expect(page.get_by_text("No model matches")).to_be_visible()
    page.get_by_label("Filter by name").fill("ONERROR")
    expect(page.locator(".model-card strong")).to_have_text(f"{world.markup}.stl")
    page.locator(".model-card").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{world.markup}.stl")
    settle(page)
