"""Sites, in Chromium."""

import io
import math
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.browser import PHONE, give, serving, settle


def layer_steps(page):
    return page.get_by_role("group", name="Layers").get_by_role("button")


def test_zooming_goes_from_the_site_through_its_layers_to_one_photo(app, world, device):
    page, site = app("sites", device, reduced_motion="reduce"), world.site
    page.locator(".site-card").click()
    layer_steps(page).first.click()
    expect(page.locator(".pin")).to_have_count(1)
    expect(page.locator(".pin .count")).to_have_text(str(len(site.photos)))
    for depth in range(1, len(site.layers)):
        while layer_steps(page).nth(depth).get_attribute("aria-pressed") != "true":
            page.locator(".pin").first.hover(force=True)
            page.mouse.wheel(0, -100)
            page.evaluate(
                "new Promise(requestAnimationFrame).then(() => new Promise(requestAnimationFrame))"
            )
        ids = {photo.path: photo.id for photo in site.photos}
        shown = page.locator(".pin img").evaluate_all(
            "all => all.map(i => i.src.match(/pictures.(\\w+)/)[1])"
        )
        assert shown and set(shown) <= {ids[one.representative] for one in site.layers[depth]}
    pin = page.locator(".pin").first
    name = pin.get_attribute("aria-label")
    pin.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(name)
    expect(page.get_by_role("dialog").locator("img")).to_have_js_property("naturalWidth", 640)
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("dialog")).not_to_contain_text(name)
    page.keyboard.press("Escape")
    expect(pin).to_be_focused()


def test_clicking_clusters_opens_them_and_the_address_remembers(app, world):
    page = app(f"sites/photos/{world.site.id}")
    layer_steps(page).nth(1).click()
    expect(page.locator(".pin")).to_have_count(len(world.site.layers[1]))
    page.locator(".pin:has(.count)").first.click()
    expect(page.locator(".crumbs button")).to_have_count(2)
    page.get_by_role("button", name="3D").click()
    page.reload()
    expect(page.locator(".crumbs button")).to_have_count(2)
    expect(page.get_by_role("group", name="The site in 3D")).to_be_visible()
    settle(page)


def test_two_fingers_zoom_the_plan(app, world):
    page = app(f"sites/photos/{world.site.id}", PHONE, reduced_motion="reduce")
    layer_steps(page).first.click()
    expect(layer_steps(page).first).to_have_attribute("aria-pressed", "true")
    touch = page.context.new_cdp_session(page)
    for kind, gap in (("touchStart", 8), ("touchMove", 40), ("touchMove", 170)):
        points = [{"x": 195 + side * gap, "y": 400} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(layer_steps(page).last).to_have_attribute("aria-pressed", "true")


def test_a_dropped_photo_is_shown_where_it_was_taken(app, world, device):
    page = app("sites", device)
    give(page, {"pot.jpg": world.teapot})
    expect(page.get_by_role("dialog")).to_contain_text("Not from any of these sites")
    page.keyboard.press("Escape")
    give(page, {"mine.jpg": world.visitor_jpeg})
    expect(page.get_by_role("button", name="Your photo", exact=True)).to_be_in_viewport()
    expect(page.locator(".remark.is-found")).to_contain_text("45.4")
    settle(page)


def test_unplaced_photos_and_wrong_geotags_show_their_reasons(app):
    page = app("sites")
    page.get_by_role("button", name="Unplaced").click()
    expect(page.locator(".photo-card")).to_contain_text("It is blank")
    page.get_by_role("button", name="Wrong geotags").click()
    page.get_by_text("from where the other photos place it").click()
    expect(page.get_by_role("dialog")).to_contain_text("square0-003.jpg")
    page.keyboard.press("Escape")
    expect(page.get_by_text("--tiles")).to_be_visible()


@pytest.fixture
def tile_server():
    Image.new("RGB", (256, 256), "#a0d0a0").save(tile := io.BytesIO(), "PNG")
    asked = []

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(tuple(map(int, Path(self.path).with_suffix("").parts[1:])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(tile.getvalue())

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as tiles:
        threading.Thread(target=tiles.serve_forever).start()
        yield f"http://127.0.0.1:{tiles.server_port}/", asked
        tiles.shutdown()


def test_behind_a_token_a_map_takes_its_tiles_from_the_server_given(visit, world, tile_server):
    (tiles, asked), token, at = tile_server, "0123456789abcdef", world.site.position
    options = ["--tiles", tiles + "{z}/{x}/{y}.png", "--tiles-credit", "<b>Ours</b>"]
    with serving(world.store, *options, VEDUTA_TOKEN=token) as server:
        page = visit(f"{server.url}#/sites/photos/{world.site.id}", refusals=[401], also=tiles)
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That is not the token")
        page.keyboard.type(token + "\n")
        expect(page.locator(".pin img").first).to_have_js_property("naturalWidth", 160)
        assert not asked
        x = (at.longitude + 180) / 360 * 2**19
        y = (1 - math.asinh(math.tan(math.radians(at.latitude))) / math.pi) / 2 * 2**19
        with page.expect_response(f"{tiles}19/{int(x)}/{int(y)}.png"):
            page.get_by_role("button", name="Map").click()
        expect(page.locator(".stage-credit")).to_have_text("<b>Ours</b>")
        settle(page)
