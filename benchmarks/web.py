"""The web app in Chromium: from a drop to hits, a site of 5,000 cameras, and eight clients."""

import io
import itertools
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import Browser, Page, Route

from benchmarks.browser import DESKTOP, Server, chromium, give, serving, settle
from benchmarks.retrieval import psb
from benchmarks.table import Row, main
from benchmarks.web_crowd import CAMERAS, crowded_site
from benchmarks.web_lists import cpu_clock
from veduta.web.plans import MAX_POINTS

_CLIENTS, _LOAD_S = 8, 60
_AWAIT_HITS = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  const pictures = () => [...document.querySelectorAll(".is-hits img")]
    .filter((image) => image.getBoundingClientRect().top < innerHeight);
  while (!pictures().length) await frame();
  await frame();
  const listed = performance.now() - givenAt;
  while (!pictures().every((image) => image.complete)) await frame();
  await frame();
  return [listed, performance.now() - givenAt];
}"""
_MOVE = """async (zooms) => {
  const stage = [...document.querySelectorAll(".surface")].find((one) => one.checkVisibility());
  const { width, height, top } = stage.getBoundingClientRect();
  const [times, layers] = [[], new Set()];
  for (let frame = 0; frame < 300; frame++) {
    const sweep = Math.sin(frame / 40);
    const at = { clientX: width * (0.68 + 0.03 * sweep), clientY: top + height / 2, deltaY: 0 };
    if (zooms) at.deltaY = frame < 120 ? -14 : 14;
    else stage.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowLeft" }));
    stage.dispatchEvent(new WheelEvent("wheel", at));
    times.push(await new Promise(requestAnimationFrame));
    layers.add(document.querySelector(".layer-steps [aria-pressed=true]"));
  }
  const all = document.querySelectorAll(".layer-steps button");
  if (zooms && layers.size < all.length) throw new Error("the zoom missed a layer");
  return times;
}"""


def measure(data: Path, work: Path) -> list[Row]:
    with serving(Path(psb(data, work).workspace.settings.store)) as server:
        with chromium() as browser:
            rows = drops(browser, server, data)
        rows += load(server, data)
    with tempfile.TemporaryDirectory(dir=work) as folder:
        crowded = crowded_site(Path(folder))
        with serving(Path(folder) / "store") as server, chromium() as browser:
            return rows + crowd(browser, f"{server.link}#/sites/photos/{crowded.id}")


def drops(browser: Browser, server: Server, data: Path) -> list[Row]:
    page, queries = browser.new_page(**DESKTOP), _queries(data, 45)
    tools = page.context.new_cdp_session(page)
    tools.send("Network.enable")
    tools.send("Network.setCacheDisabled", {"cacheDisabled": True})
    httpx.post(
        f"{server.url}api/v1/meshes/meshes/search",
        data={"text": "a"},
        headers=server.headers,
        timeout=600,
    )
    rows, large = [], [_at_12_megapixels(picture) for picture in queries[:10]]
    for kind, pictures in (("a photo or sketch", queries), ("a 12-megapixel photo", large)):
        listed, drawn = np.transpose([_drop(page, server, picture) for picture in pictures])
        rows.append(Row(f"PSB: drop of {kind} to hits on screen", _spread(listed)))
        rows.append(Row("… to the last of their pictures in view", _spread(drawn)))
    return rows


def load(server: Server, data: Path) -> list[Row]:
    queries, process = _queries(data, 240), psutil.Process(server.pid)
    ends = time.monotonic() + _LOAD_S

    def client(number: int) -> list[tuple[float, bool]]:
        done = []
        with httpx.Client(
            base_url=f"{server.url}api/v1/meshes/meshes", headers=server.headers, timeout=60
        ) as api:
            for turn, picture in enumerate(itertools.cycle(queries[number::_CLIENTS])):
                if (started := time.monotonic()) > ends:
                    break
                words = {"text": f"chair number {number} {turn}"} if turn % 5 == 4 else None
                reply = api.post("/search", files={"images": picture}, data=words)
                took = time.monotonic() - started
                if reply.is_success:
                    reply = api.get(f"/models/{reply.json()['results'][0]['id']}/picture")
                done.append((1000 * took, reply.is_success))
        return done

    with ThreadPoolExecutor(_CLIENTS) as pool:
        clients, megabytes = pool.map(client, range(_CLIENTS)), []
        for _ in range(_LOAD_S):
            time.sleep(1)
            megabytes.append(process.memory_info().rss / 2**20)
        took, succeeded = np.transpose([one for done in clients for one in done])
    quarters = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(megabytes, 4))
    errors = int((1 - succeeded).sum())
    return [
        Row(f"{_CLIENTS} clients for {_LOAD_S} s", f"{len(took):,} searches, {errors} errors"),
        Row("… a search's time", _spread(took)),
        Row("… the service's memory in each quarter", f"{quarters} MB"),
    ]


def crowd(browser: Browser, url: str) -> list[Row]:
    page = browser.new_page(**DESKTOP)
    busy_ms = cpu_clock(page)
    page.route("**/points", _with_most_points, times=1)
    page.goto(url)
    page.locator(".pin").first.wait_for()
    opened_ms = page.evaluate("performance.now()")
    rows = [Row(f"A site of {CAMERAS:,} cameras: opening it", f"{opened_ms:.0f} ms")]
    for view, doing in (("Plan", "zooming through all its layers"), ("3D", "turning it in 3D")):
        page.get_by_role("button", name=view, exact=True).click()
        settle(page)
        before = busy_ms()
        frames = np.diff(page.evaluate(_MOVE, view == "Plan"))
        cpu = f"{(busy_ms() - before) / len(frames):.1f} ms of the page's CPU a frame"
        rows.append(Row(f"… {doing}", f"{1000 / frames.mean():.0f} frames a second; {cpu}"))
    return rows


def _drop(page: Page, server: Server, picture: bytes) -> list[float]:
    page.goto("about:blank")
    page.goto(f"{server.link}#/search/meshes")
    settle(page)
    give(page, {"photo.jpg": picture})
    return page.evaluate(_AWAIT_HITS)


def _with_most_points(route: Route) -> None:
    """Repeat the square's points, a little apart, until they are as many as are ever sent."""
    body = route.fetch().body()
    xyz = np.frombuffer(body, "<f4", len(body) // 5).reshape(-1, 3)
    rgb = np.frombuffer(body, np.uint8, offset=xyz.nbytes)
    blur = np.random.default_rng(0).normal(0, xyz.std() / 300, (MAX_POINTS, 3))
    more = (np.resize(xyz, blur.shape) + blur).astype("<f4")
    route.fulfill(body=more.tobytes() + np.resize(rgb, blur.shape).tobytes())


def _queries(data: Path, count: int) -> list[bytes]:
    paths = sorted((data / "queries").glob("*/*/*"))
    chosen = np.random.default_rng(0).permutation(len(paths))[:count]
    return [paths[place].read_bytes() for place in chosen]


def _at_12_megapixels(picture: bytes) -> bytes:
    """With a sensor's grain, so that the file is as large as a phone's."""
    pixels = np.asarray(Image.open(io.BytesIO(picture)).convert("RGB").resize((4000, 3000)))
    grain = np.random.default_rng(0).integers(0, 12, (3000, 4000, 1), np.uint8)
    Image.fromarray(pixels.clip(0, 243) + grain).save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def _spread(milliseconds: np.ndarray) -> str:
    median, high = np.quantile(milliseconds, [0.5, 0.95])
    return f"median {median:.0f} ms, 95th percentile {high:.0f} ms"


if __name__ == "__main__":
    main(measure, __doc__)
