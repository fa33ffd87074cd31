"""Timing a long list of the web app. `card` is the selector of its cards."""

import contextlib
from collections.abc import Callable, Sequence

import numpy as np
import psutil
from playwright.sync_api import Browser, Page

from benchmarks.browser import DESKTOP, Server, settle
from benchmarks.table import Row

_AWAIT_CARDS = """async (card) => {
  const frame = () => new Promise(requestAnimationFrame);
  const pictures = () => [...document.querySelectorAll(`${card} img`)].filter((image) => {
    const { top, bottom } = image.getBoundingClientRect();
    return top < innerHeight && bottom > 0;
  });
  while (!pictures().length || document.querySelector("[aria-busy=true]")) await frame();
  const listed = await frame();
  while (!pictures().every((image) => image.complete)) await frame();
  return [listed, await frame()];
}"""
_GO = "(hash) => { location.hash = hash; return performance.now(); }"
_SCROLL = """async () => {
  const [times, blanks] = [[], []];
  for (let frame = 0; frame < 300; frame++) {
    scrollBy(0, 30);
    times.push(await new Promise(requestAnimationFrame));
    const isSeen = (blank) => blank.getBoundingClientRect().top < innerHeight;
    blanks.push([...document.querySelectorAll(".grid-blank")].some(isSeen));
  }
  return [times, blanks];
}"""


def cpu_clock(page: Page) -> Callable[[], float]:
    """Return a clock of the milliseconds of CPU that the page's main thread has used."""
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy_ms() -> float:
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return 1000 * next(one["value"] for one in metrics if one["name"] == "TaskDuration")

    return busy_ms


def _cpu_ms() -> dict[int, float]:
    """Of each process below this one: the service's, the browser's and its driver's."""
    used = {}
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            used[child.pid] = 1000 * sum(child.cpu_times()[:2])
    return used


def await_idle(server: Server) -> None:
    service = psutil.Process(server.pid)
    while any(one.cpu_percent(2) > 2 for one in (service, *service.children())):
        pass


def opening(browser: Browser, server: Server, title: str, places: Sequence[str], card: str) -> Row:
    """The app is open on another page. The clock runs from the change of address."""
    times = []
    for place in places:
        page = browser.new_page(**DESKTOP)
        page.goto(f"{server.link}#/runs")
        settle(page)
        before, started = _cpu_ms(), page.evaluate(_GO, f"#/{place}")
        listed, drawn = np.subtract(page.evaluate(_AWAIT_CARDS, card), started)
        cpu = sum(now - before.get(pid, 0) for pid, now in _cpu_ms().items())
        times.append((listed, drawn, cpu))
        page.close()
    (listed, drawn, cpu), most = np.median(times, axis=0), np.max(times, axis=0)[2]
    wall = f"{listed:.0f} ms; with pictures {drawn:.0f} ms"
    return Row(title, f"{wall}, for {cpu:.0f} ms of CPU (at most {most:.0f})")


def scrolling(browser: Browser, url: str, card: str, name: str, device: dict) -> list[Row]:
    page = browser.new_page(**device)
    busy_ms = cpu_clock(page)
    page.goto(url)
    page.evaluate(_AWAIT_CARDS, card)
    started = page.evaluate(
        "() => { scrollTo(0, document.body.scrollHeight / 2); return performance.now(); }"
    )
    listed, drawn = np.subtract(page.evaluate(_AWAIT_CARDS, card), started)
    before = busy_ms()
    times, blanks = page.evaluate(_SCROLL)
    cpu = f"{(busy_ms() - before) / len(times):.1f} ms of the page's CPU a frame"
    rate = f"{1000 / np.diff(times).mean():.0f} frames a second"
    page.close()
    return [
        Row(f"A jump to the middle, {name}", f"{listed:.0f} ms; with pictures {drawn:.0f} ms"),
        Row("… scrolling on", f"{rate}; {cpu}; cards missing in {np.mean(blanks):.0%} of frames"),
    ]
