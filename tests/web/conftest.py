"""One small store of models and photos, a real server on it, and a real browser."""

import io
import os
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.browser import DESKTOP, PHONE, chromium, firefox, serving, settle
from veduta import Veduta
from veduta.demo.model_photo import photo_of
from veduta.demo.models import MODELS, model, write_models
from veduta.demo.scene import Scene
from veduta_workers.photos.geodesy import moved

MARKUP = "<img src=x onerror=alert(1)> \"é'"
_POLLED = re.compile(r"/api/v1/(info|status|runs|schedules|collections)(\?|$)")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    root = tmp_path_factory.mktemp("web")
    models, photos = root / "models", root / "secret-holiday"
    write_models(models, ["airplane", "bottle", "car", "chair", "mug", "table", "teapot"])
    MODELS["bolt"]().export(models / f"{MARKUP}.stl")
    MODELS["table"]().apply_translation([5, 0, 0]).export(models / "moved table.ply")
    MODELS["table"]().apply_scale(0.5).export(models / "half table.stl")
    (models / "broken.stl").write_text("not a mesh")

    scene = Scene(0)
    shots = [scene.shot(number, 130, (640, 480)) for number in range(14)]
    shots[3] = replace(shots[3], geotag=moved(shots[3].geotag, 400, 0, 0))
    truth = scene.write(photos, shots)
    with Image.open(photos / "square0-001.jpg") as photo:
        tags = photo.getexif()
        tags[315] = "</script><b>Ada</b>"
        photo.save(photos / f"{MARKUP}.jpg", exif=tags, quality=92)
    (photos / "square0-001.jpg").unlink()
    Image.new("RGB", (640, 480), "grey").save(photos / "blank.jpg")

    veduta = Veduta(root / "store", "")
    veduta.meshes().index(models, jobs=1)
    veduta.photos().ingest(photos, jobs=1)
    visitor = scene.shot(100, 90, (640, 480))
    return SimpleNamespace(
        root=root,
        store=root / "store",
        veduta=veduta,
        site=veduta.photos().site(),
        truth=truth,
        markup=MARKUP,
        visitor=visitor,
        visitor_jpeg=scene.jpeg(visitor, exif=False),
        teapot=photo_of(model("teapot")),
        car=photo_of(model("car")),
    )


@pytest.fixture(scope="session")
def car_beside_teapot(world):
    both = Image.new("RGB", (1440, 540))
    both.paste(Image.open(io.BytesIO(world.car)))
    both.paste(Image.open(io.BytesIO(world.teapot)), (720, 0))
    both.save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


@pytest.fixture(scope="session")
def server(world):
    with serving(world.store) as running:
        yield running


@pytest.fixture(scope="session")
def api(server):
    with httpx.Client(
        base_url=f"{server.url}api/v1", headers=server.headers, timeout=120, trust_env=False
    ) as client:
        yield client


@pytest.fixture(scope="module")
def browser(request):
    """Chromium, unless a test parametrises this fixture indirectly, with "firefox" too."""
    with (firefox if getattr(request, "param", None) == "firefox" else chromium)() as running:
        yield running


@pytest.fixture
def visit(browser, request):
    """`visit(url, device)` opens a page. A console error, or a request elsewhere, fails the test.

    With SCREENSHOTS set to a folder, each page is pictured there as the test left it.
    """
    pages, faults = [], []

    def open_page(url, device=DESKTOP, *, refusals=(), also=None, **options):
        options = device | options
        if browser.browser_type.name == "firefox":  # It has no emulation of a phone.
            options.pop("is_mobile", None)
        page = browser.new_context(**options).new_page()
        own = (
            re.match(r"https?://[^/]+/|file://", url)[0],
            "data:",
            "blob:",
            *filter(None, [also]),
        )

        def hear(message):
            is_expected = any(
                re.search(f"(status of |net::){one}", message.text) for one in refusals
            )
            is_poll = _POLLED.search(message.location["url"])  # A server may stop first.
            if message.type == "error" and not (is_expected or is_poll):
                faults.append(message.text)

        def stop(route):
            faults.append(f"asked for {route.request.url}")
            route.abort()

        page.set_default_timeout(60_000)
        page.on("console", hear)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append("a name ran as code"), dialog.dismiss()))
        page.route(re.compile(f"^(?!{'|'.join(map(re.escape, own))})"), stop)
        page.goto(url)
        pages.append(page)
        return page

    yield open_page
    for number, page in enumerate(pages):
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{request.node.name}-{number}.png")
        if page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]:
            faults.append("the page is wider than the screen")
        page.context.close()
    assert not faults


@pytest.fixture
def app(visit, server):
    """`app("search", device)` opens a page of the app, and waits for it."""

    def open_app(place="", device=DESKTOP, **options):
        page = visit(f"{server.link}#/{place}", device, **options)
        settle(page)
        return page

    return open_app


@pytest.fixture(params=[DESKTOP, PHONE | {"color_scheme": "dark"}], ids=["desktop", "dark-phone"])
def device(request):
    return request.param
