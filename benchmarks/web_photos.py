"""The photo pages in Chromium, with 50,000 synthetic photos: opening lists, and scrolling."""

from pathlib import Path

from benchmarks.browser import DESKTOP, PHONE, chromium, serving
from benchmarks.table import Row, main
from benchmarks.web_crowd import fill
from benchmarks.web_lists import await_idle, opening, scrolling
from veduta import Veduta
from veduta.demo.scene import render_scene

_SITES, _SITE_SIZE, _UNPLACED = 400, 100, 10_000
_LISTS = {
    "50,000 photos: opening the timeline": ("photos", ".photo"),
    "… their 400 sites": ("sites", ".site-card"),
    "… the 10,000 unplaced": ("sites/photos?tab=unplaced", ".photo"),
    "… the map": ("sites/photos?tab=map", ".site-marker"),
}
_OPENINGS = 5


def measure(data: Path, work: Path) -> list[Row]:
    with serving(shoebox(work / "shoebox")) as server, chromium() as browser:
        await_idle(server)  # It opens its collections as it starts, which is not timed.
        rows = [
            opening(browser, server, title, [place] * _OPENINGS, card)
            for title, (place, card) in _LISTS.items()
        ]
        for name, device in (("on a desktop", DESKTOP), ("on a phone", PHONE)):
            rows += scrolling(browser, f"{server.link}#/photos", ".photo", name, device)
        return rows


def shoebox(folder: Path) -> Path:
    if not (folder / "done").exists():
        render_scene(folder / "photos", 12)
        photos = Veduta(folder / "store", "").photos()
        photos.ingest(folder / "photos", embed=False)
        fill(photos, [_SITE_SIZE] * _SITES, _UNPLACED)
        (folder / "done").touch()
    return folder / "store"


if __name__ == "__main__":
    main(measure, __doc__)
