"""The photo pages in Chromium, with 50,000 synthetic photos: opening lists, and scrolling."""

from pathlib import Path

import numpy as np
from playwright.sync_api import Browser

from benchmarks.browser import DESKTOP, PHONE, chromium, serving, settle
from benchmarks.table import Row, main
from benchmarks.web_crowd import fill
from veduta import Veduta
from veduta.demo.scene import render_scene

_SITES, _SITE_SIZE, _UNPLACED = 400, 100, 10_000
_LISTS = {
    "The timeline": ("photos", ".photo"),
    "The sites": ("sites", ".site-card"),
    "The unplaced photos": ("sites/photos?tab=unplaced", ".photo"),
    "The map of sites": ("sites/photos?tab=map", ".site-marker"),
}
_OPENINGS = 5
_AWAIT = """async (selector) => {
  const frame = () => new Promise(requestAnimationFrame);
  const pictures = () => [...document.querySelectorAll(`${selector} img`)]
    .filter((image) => image.getBoundingClientRect().top < innerHeight);
  while (!pictures().length) await frame();
  await frame();
  const listed = performance.now();
  while (!pictures().every((image) => image.complete)) await frame();
  return [listed, performance.now()];
}"""
_SCROLL = """async () => {
  const times = [];
  for (let frame = 0; frame < 300; frame++) {
    scrollBy(0, 40);
    times.push(await new Promise(requestAnimationFrame));
  }
  return times;
}"""


def measure(data: Path, work: Path) -> list[Row]:
    store = shoebox(work / "shoebox")
    with serving(store) as server, chromium() as browser:
        rows = [row for name in _LISTS for row in _opening(browser, server.link, name)]
        for size, device in (("1280", DESKTOP), ("390", PHONE)):
            rows.append(
                Row(
                    f"Scrolling the timeline at {size} pixels",
                    _scroll(browser, server.link, device),
                )
            )
        return rows


def shoebox(folder: Path) -> Path:
    if not (folder / "done").exists():
        render_scene(folder / "photos", 12)
        photos = Veduta(folder / "store", "").photos()
        photos.ingest(folder / "photos", embed=False)
        fill(photos, [_SITE_SIZE] * _SITES, _UNPLACED)
        (folder / "done").touch()
    return folder / "store"


def _opening(browser: Browser, link: str, name: str) -> list[Row]:
    """Each is in a new browser context, so nothing is cached. The first warms the service."""
    (place, selector), times = _LISTS[name], []
    for _ in range(1 + _OPENINGS):
        page = browser.new_page(**DESKTOP)
        page.goto(f"{link}#/{place}", wait_until="commit")
        times.append(page.evaluate(_AWAIT, selector))
        page.close()
    listed, drawn = np.median(times[1:], axis=0)
    first = f"the service's first: {times[0][0]:.0f} ms"
    return [Row(f"{name}: opening", f"{listed:.0f} ms, with its pictures {drawn:.0f} ms; {first}")]


def _scroll(browser: Browser, link: str, device: dict) -> str:
    page = browser.new_page(**device)
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy_ms() -> float:
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return 1000 * next(one["value"] for one in metrics if one["name"] == "TaskDuration")

    page.goto(f"{link}#/photos")
    settle(page)
    page.evaluate("scrollTo(0, document.body.scrollHeight / 2)")
    settle(page)
    before = busy_ms()
    frames = np.diff(page.evaluate(_SCROLL))
    cpu = f"{(busy_ms() - before) / len(frames):.1f} ms of the page's CPU a frame"
    page.close()
    return f"{1000 / frames.mean():.0f} frames a second; {cpu}"


if __name__ == "__main__":
    main(measure, __doc__)
