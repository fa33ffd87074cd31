"""A real `veduta serve` on loopback and real browsers, for benchmarks, tests and pictures."""

import base64
import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

DESKTOP = {"viewport": {"width": 1280, "height": 850}}
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}
_ROUTINE = re.compile(r'^Serving |^To look |"level": "info"')
_CHROMIUM_FLAGS = [
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
_FIREFOX_PREFERENCES: dict[str, str | float | bool] = {
    "network.dns.disabled": True,  # Addresses still work, so it reaches loopback and nothing else.
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
}
_GIVE = """([type, files]) => {
  const transfer = new DataTransfer();
  for (const [name, data] of Object.entries(files)) {
    transfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
  }
  const options = { dataTransfer: transfer, clipboardData: transfer, cancelable: true };
  window.givenAt = performance.now();
  dispatchEvent(new (type === "drop" ? DragEvent : ClipboardEvent)(type, options));
}"""


@dataclass(frozen=True)
class Server:
    url: str
    token: str
    pid: int

    @property
    def link(self) -> str:
        """The address that signs a browser in."""
        return f"{self.url}?token={self.token}"

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}


@contextlib.contextmanager
def serving(store: Path | str, *options: str, **variables: str) -> Iterator[Server]:
    command = [sys.executable, "-m", "veduta", "serve", "--port", "0", "--store", str(store)]
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("w") as log:
        process = subprocess.Popen([*command, *options], stderr=log, env=os.environ | variables)
        try:
            while not (found := re.search(r"Serving (\S+)", Path(log.name).read_text())):
                if process.poll() is not None:
                    raise RuntimeError(Path(log.name).read_text())
                time.sleep(0.05)
            url, _, token = found[1].partition("?token=")
            yield Server(url, token or (os.environ | variables)["VEDUTA_TOKEN"], process.pid)
        finally:
            process.terminate()
            process.wait()
            lines = Path(log.name).read_text().splitlines(keepends=True)
            sys.stderr.writelines(filterfalse(_ROUTINE.search, lines))


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    path = _installed("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=_CHROMIUM_FLAGS)


@contextlib.contextmanager
def firefox() -> Iterator[Browser]:
    """The system's own Firefox, which Playwright drives by WebDriver BiDi."""
    relay = Path(__file__).with_name("firefox_relay.py")
    command = shlex.join([sys.executable, "-P", str(relay), _installed("firefox-esr", "firefox")])
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        (path := Path(folder) / "firefox").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        path.chmod(0o700)
        yield driver.firefox.launch(
            channel="moz-firefox", executable_path=path, firefox_user_prefs=_FIREFOX_PREFERENCES
        )


def _installed(*names: str) -> str:
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    raise RuntimeError(f"{names[0]} is not installed; `make system` installs it")


def give(page: Page, files: Mapping[str, bytes], by: str = "drop") -> None:
    """Drop or paste files into the window."""
    page.evaluate(_GIVE, [by, {n: base64.b64encode(data).decode() for n, data in files.items()}])


def settle(page: Page) -> None:
    """Wait until nothing on screen is loading or moving."""
    page.wait_for_function(
        """() => document.querySelector("main *")
          && !document.querySelector(".is-loading, [aria-busy=true], .skeleton, .spinner")
          && !document.getAnimations().length
          && [...document.images].every((image) => image.complete
            || image.getBoundingClientRect().top > innerHeight || !image.checkVisibility())"""
    )


def draw_mug(page: Page) -> None:
    """Draw a mug's outline on the sketch pad."""
    box = page.locator(".sketch-pad").bounding_box()
    assert box
    body = [(18, 26), (19, 50), (20, 74), (25, 79), (42, 81), (59, 79), (64, 74), (66, 26)]
    rim = [(18, 26), (27, 21), (42, 20), (57, 21), (66, 26), (57, 31), (42, 32), (27, 31), (18, 26)]
    outer = [(66, 35), (77, 34), (85, 40), (87, 51), (84, 62), (75, 69), (65, 70)]
    inner = [(66, 42), (75, 41), (80, 46), (80, 55), (74, 62), (65, 63)]
    for stroke in (body, rim, outer, inner):
        for step, (x, y) in enumerate(stroke):
            page.mouse.move(box["x"] + x * box["width"] / 100, box["y"] + y * box["height"] / 100)
            if not step:
                page.mouse.down()
        page.mouse.up()
