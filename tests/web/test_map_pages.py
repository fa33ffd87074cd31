"""Maps in a browser: of many sites, and over a tile server that works, fails or hangs."""

import io
import math
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.browser import serving, settle
from benchmarks.web_crowd import fill
from veduta import Veduta

pytestmark = pytest.mark.slow
SITES = 30


@pytest.fixture(scope="module")
def tiles():
    """`mode` is "work", "fail" or "hang". A request that hangs ends when `released` is set."""
    Image.new("RGB", (256, 256), "#a0d0a0").save(tile := io.BytesIO(), "PNG")
    state = SimpleNamespace(mode="work", asked=[], released=threading.Event())

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(tuple(map(int, Path(self.path).with_suffix("").parts[1:])))
            if state.mode == "hang":
                state.released.wait()
            self.send_response(503 if state.mode == "fail" else 200)
            self.end_headers()
            self.wfile.write(b"" if state.mode == "fail" else tile.getvalue())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        threading.Thread(target=server.serve_forever).start()
        state.url = f"http://127.0.0.1:{server.server_port}/"
        yield state
        state.released.set()
        server.shutdown()


@pytest.fixture(scope="module")
def atlas(world, tiles, tmp_path_factory):
    """The collection `photos` as it is, and `many`, with sites all over the world."""
    store = shutil.copytree(world.store, tmp_path_factory.mktemp("atlas") / "store")
    many = Veduta(store, "").photos("many")
    many.ingest(world.root / "secret-holiday", jobs=1)
    fill(many, [8] * SITES)
    options = ["--tiles", tiles.url + "{z}/{x}/{y}.png", "--tiles-credit", "<b>Ours</b>"]
    with serving(store, *options) as server:
        yield SimpleNamespace(link=server.link, sites=many.sites().sites)


@pytest.fixture
def open_map(visit, atlas, tiles):
    def open_page(place, mode, *device):
        tiles.mode, tiles.asked = mode, []
        return visit(f"{atlas.link}#/sites/{place}", *device, also=tiles.url, refusals=[503])

    return open_page


def tile_of(position, zoom):
    x = (position.longitude + 180) / 360
    y = (1 - math.asinh(math.tan(math.radians(position.latitude))) / math.pi) / 2
    return f"{zoom}/{int(x * 2**zoom)}/{int(y * 2**zoom)}.png"


def test_without_a_tile_server_a_map_asks_nobody(app):
    """`visit` fails on any request to another origin."""
    page = app("sites/photos?tab=map")
    expect(page.locator(".site-marker")).to_have_count(1)
    expect(page.get_by_text("need a tile server")).to_be_visible()


def test_every_site_is_on_the_map_and_a_crowd_comes_apart(open_map, atlas, device):
    page = open_map("many?tab=map", "work", device)
    markers = page.locator(".site-marker")
    expect(markers.first).to_be_visible()
    counts = markers.evaluate_all(
        "all => all.map(m => +(m.querySelector('.count')?.innerText ?? 1))"
    )
    assert sum(counts) == SITES and max(counts) > 1
    while not (alone := markers.filter(has_not=page.locator(".count"))).count():
        with page.expect_navigation():
            markers.first.press("Enter")
    title, view = alone.first.get_attribute("title"), page.url
    alone.first.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(title)
    assert next(site.id for site in atlas.sites if site.title == title) in page.url
    page.go_back()
    expect(page.get_by_title(title, exact=True)).to_be_visible()
    assert page.url.split("%2C")[-1] == view.split("%2C")[-1], "the zoom is as it was left"


def test_a_sites_plan_asks_for_tiles_only_as_a_map(open_map, world, tiles):
    page = open_map(f"photos/{world.site.id}", "work")
    settle(page)
    assert not tiles.asked
    with page.expect_response(tiles.url + tile_of(world.site.position, 19)):
        page.get_by_role("button", name="Map").click()
    expect(page.locator(".stage-credit")).to_have_text("<b>Ours</b>")
    settle(page)


def test_a_failing_tile_server_is_reported_and_can_be_tried_again(open_map, tiles):
    page = open_map("photos?tab=map", "fail")
    expect(page.locator(".stage-credit")).to_contain_text("tiles did not load")
    expect(page.locator(".site-marker")).to_be_visible()
    tiles.mode = "work"
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".stage-credit")).to_have_text("<b>Ours</b>")
    expect(page.locator(".map-tiles img").first).to_have_js_property("naturalWidth", 256)


def test_a_hanging_tile_server_holds_nothing_up(open_map, world, tiles):
    page = open_map("photos", "hang")
    page.clock.install()
    page.get_by_role("button", name="Map").click()
    expect(page.locator(".site-marker img")).to_have_js_property("naturalWidth", 160)
    page.clock.fast_forward(9000)
    expect(page.locator(".stage-credit")).to_contain_text("does not answer")
    page.locator(".site-marker").click()
    expect(page).to_have_url(re.compile(world.site.id))
    expect(page.locator(".pin img").first).to_have_js_property("naturalWidth", 160)
    assert tiles.asked and not tiles.released.is_set()
