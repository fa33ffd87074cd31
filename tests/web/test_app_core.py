"""What every page gets from the app's core: kept state, a live store, retries and long grids."""

import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from benchmarks.browser import PHONE, serving, settle
from veduta import Veduta
from veduta.demo.models import write_models

pytestmark = pytest.mark.slow

_ADD_PAGE = """async () => {
  const [{ SECTIONS }, { pagedList, windowedGrid }, { h }] = await Promise.all(
    ["sections", "grid", "dom"].map((name) => import(`./static/js/${name}.js`)));
  window.state = await import("./static/js/state.js");
  const numbers = async ({ parameters, kept, signal }) => {
    const total = Number(parameters.total);
    const list = await pagedList(async (offset, limit) => {
      if (window.failing) throw new Error("it broke");
      const length = Math.min(limit, total - offset);
      return { total, items: Array.from({ length }, (_, i) => offset + i) };
    });
    const card = (item) => h("a.card", { href: "#/runs" }, h(".card-picture"), `${item}`);
    const note = h("h1", kept.file ? await kept.file.text() : "Nothing kept");
    return { title: "Numbers", content: h(".page", note, windowedGrid(list, card, { signal })) };
  };
  SECTIONS.numbers = { under: "models", pages: [numbers] };
  await state.refresh();
}"""
_ON_SCREEN = """() => [...document.querySelectorAll(".card")]
  .filter((card) => { const { top, bottom } = card.getBoundingClientRect();
                      return bottom > 0 && top < innerHeight; })
  .map((card) => Number(card.textContent))"""


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    root = tmp_path_factory.mktemp("core")
    meshes = Veduta(root / "store", "").meshes()
    write_models(root / "models", ["nut"])
    meshes.index(root / "models", method="silhouette", jobs=1)
    with serving(root / "store") as server:
        yield SimpleNamespace(link=server.link, meshes=meshes, folder=root / "models")


def numbers(visit, small, total, *device):
    page = visit(f"{small.link}#/numbers?total={total}", *device)
    page.evaluate(_ADD_PAGE)
    expect(page.locator(".card").first).to_have_text("0")
    return page


def scroll_to(page, share):
    page.evaluate("share => scrollTo(0, share * document.body.scrollHeight)", share)
    page.evaluate("new Promise(requestAnimationFrame)")
    settle(page)
    return page.evaluate(_ON_SCREEN)


@pytest.mark.parametrize("total", [100_000, 1_000_001])
def test_a_long_grid_holds_a_screenful_and_reaches_its_last_card(visit, small, total):
    page = numbers(visit, small, total, PHONE)
    middle = scroll_to(page, 0.5)
    assert middle == list(range(middle[0], middle[-1] + 1))
    assert abs(middle[0] - total / 2) < total / 1000
    assert scroll_to(page, 1)[-1] == total - 1
    assert page.locator(".card").count() < 40


def test_back_finds_the_same_cards_and_a_reload_the_same_files(visit, small):
    page = numbers(visit, small, 100_000)
    page.evaluate("state.keep('file', new File(['A kept file'], 'note.txt'))")
    before = scroll_to(page, 0.7)
    page.get_by_text(str(before[len(before) // 2]), exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Runs")
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("A kept file")
    settle(page)
    assert page.evaluate(_ON_SCREEN) == before

    page.reload()
    page.evaluate(_ADD_PAGE)
    expect(page.get_by_role("heading", level=1)).to_have_text("A kept file")


def test_a_page_of_a_grid_that_fails_can_be_tried_again(visit, small):
    page = numbers(visit, small, 5000)
    page.evaluate("window.failing = true; scrollTo(0, 1e9)")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    page.evaluate("window.failing = false")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_text("4999")).to_be_in_viewport()


def test_a_tab_opens_as_it_was_left_and_follows_the_store(visit, small):
    page = visit(f"{small.link}#/models/meshes?text=bolt")
    expect(page.get_by_text("No model matches")).to_be_visible()
    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_role("link", name="Models", exact=True).click()
    expect(page).to_have_url(re.compile("text=bolt"))
    write_models(small.folder, ["bolt"])
    small.meshes.index(jobs=1)
    expect(page.locator(".model-card")).to_contain_text("bolt")


@pytest.mark.parametrize(
    ("place", "said"),
    [
        ("nowhere", "no page at this address"),
        ("models/%E0", "no page at this address"),
        ("models/other", "no collection of meshes named other"),
        ("models/meshes/not-an-id", "incomplete or mistyped|has no model"),
    ],
)
def test_an_unknown_link_says_so(visit, small, place, said):
    page = visit(f"{small.link}#/{place}", refusals=[400, 404])
    expect(page.get_by_role("alert")).to_contain_text(re.compile(f"That is not here.*({said})"))


def test_a_lost_session_brings_up_the_form(visit, small):
    page = visit(f"{small.link}#/models", refusals=[401])
    expect(page.locator(".model-card").first).to_be_visible()
    page.context.clear_cookies()
    expect(page.get_by_label("Token")).to_be_visible()
