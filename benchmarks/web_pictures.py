"""Make the pictures in docs/images from what `veduta demo` generates."""

import argparse
import io
import subprocess
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page

from benchmarks.browser import PHONE, chromium, draw_mug, give, serving, settle
from veduta import Veduta

_WINDOW = {"viewport": {"width": 1280, "height": 760}}
_SHARP = {"device_scale_factor": 1.5, "reduced_motion": "reduce"}
_SHORTEN_PATHS = """(folder) => document.querySelectorAll(".paths code").forEach((path) => {
  path.textContent = path.textContent.replace(folder, "demo-output");
})"""
_GAP = 36


def make_pictures(demo: Path, target: Path) -> None:
    query = {"query.jpg": (demo / "query.jpg").read_bytes()}
    Veduta(demo / "store", "").photos().name_site(None, "Clock tower square")
    with serving(demo / "store") as server, chromium() as browser:
        page = browser.new_page(**_WINDOW, **_SHARP)
        _search(page, server.link, query)
        _save(_shot(page), target / "search.jpg")
        page.locator(".is-hits .model-card").first.click()
        page.locator(".paths").wait_for()
        page.evaluate(_SHORTEN_PATHS, str(demo.resolve()))
        _save(_shot(page), target / "model.jpg")
        _open_site(page, server.link)
        _save(_shot(page), target / "site.jpg")

        phone, shots = browser.new_page(**PHONE, **_SHARP, color_scheme="dark"), []
        _search(phone, server.link, query)
        shots.append(_shot(phone))
        phone.get_by_role("button", name="Clear").click()
        phone.get_by_role("button", name="Sketch").click()
        draw_mug(phone)
        phone.wait_for_timeout(500)
        shots.append(_shot(phone))
        _open_site(phone, server.link)
        shots.append(_shot(phone))
        width, height = shots[0].size
        row = Image.new("RGB", (3 * width + 4 * _GAP, height + 2 * _GAP), "#39424c")
        for place, shot in enumerate(shots):
            row.paste(shot, (_GAP + place * (width + _GAP), _GAP))
        _save(row, target / "phone.jpg")


def _search(page: Page, url: str, query: dict[str, bytes]) -> None:
    page.goto(url)
    settle(page)
    give(page, query)
    page.locator(".is-hits").wait_for()


def _open_site(page: Page, url: str) -> None:
    page.goto(f"{url}#/sites")
    page.locator(".site-card").first.click()
    page.locator(".pin").first.wait_for()


def _shot(page: Page) -> Image.Image:
    page.mouse.move(0, 0)
    page.evaluate("document.activeElement.blur()")
    settle(page)
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


def _save(picture: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, quality=82, subsampling=0, optimize=True, progressive=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", type=Path, nargs="?", default=Path("demo-output"))
    folder = parser.parse_args().demo
    subprocess.run([sys.executable, "-m", "veduta", "demo", folder], check=True)
    make_pictures(folder, Path(__file__).parents[1] / "docs" / "images")
