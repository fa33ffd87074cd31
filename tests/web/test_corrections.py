"""Correcting sites over HTTP and in a browser. Each test leaves the sites as it found them."""

import io
import shutil
import zipfile
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from benchmarks.browser import PHONE, serving
from veduta import Veduta
from veduta.pipeline.leases import leased

pytestmark = pytest.mark.slow
_VIEW, _EDIT = "0123456789abcdef", "fedcba9876543210"
_AWAIT_KEPT_STATE = """async () => {
  const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request)));
  const [{ name }] = await indexedDB.databases();
  const { result } = await done(indexedDB.open(name));
  await done(result.transaction("kept").objectStore("kept").count());
  result.close();
}"""
"""A read waits for earlier writes to IndexedDB, which a reload in the same instant would abort."""


@pytest.fixture(scope="module")
def own(world, tmp_path_factory):
    store = shutil.copytree(world.store, tmp_path_factory.mktemp("edits") / "store")
    with (
        serving(store, VEDUTA_TOKEN=_VIEW, VEDUTA_EDIT_TOKEN=_EDIT) as server,
        httpx.Client(
            base_url=f"{server.url}api/v1/photos/photos",
            headers={"Authorization": f"Bearer {_EDIT}"},
            timeout=120,
            trust_env=False,
        ) as api,
    ):
        photos, link = Veduta(store, "").photos(), f"{server.url}?token={_EDIT}"
        yield SimpleNamespace(server=server, api=api, photos=photos, link=link, id=world.site.id)


def choose(page, menu, item):
    page.get_by_role("button", name=menu, exact=True).click()
    page.locator(".menu:popover-open").get_by_role("button", name=item).click()


def test_a_viewer_can_change_nothing(visit, own):
    for method, route, body in [
        ("PATCH", f"/sites/{own.id}", {"name": "Mine"}),
        ("POST", "/corrections", {"kind": "merge", "site": "a", "other": "b"}),
        ("POST", "/corrections/a/undo", {}),
        ("POST", "/exclusions", {"photos": [own.photos.site().cover]}),
    ]:
        assert (
            own.api.request(method, route, json=body, headers=own.server.headers).status_code == 403
        )
    page = visit(f"{own.server.link}#/sites/photos/{own.id}")
    page.get_by_role("button", name="Export").click()
    expect(page.locator(".menu button")).to_have_text(["Export"])


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"kind": "split", "photos": ["*.jpg"]}, "photos"),
        ({"kind": "split", "photos": ["0" * 16]}, "0" * 16),
        ({"kind": "pin", "latitude": 95, "longitude": 0}, "within 90°"),
        ({"kind": "merge", "site": "secret", "other": "holiday"}, "both names are of site"),
    ],
)
def test_a_bad_correction_is_refused_and_not_recorded(own, body, said):
    reply = own.api.post("/corrections", json=body)
    assert reply.is_client_error and said in reply.json()["error"]["message"]
    assert not own.photos.corrections().results


def test_an_edit_is_recorded_at_once_while_another_run_holds_the_collection(own):
    ids = sorted(photo.id for photo in own.photos.site().photos)[:2]
    with leased(own.photos.workspace.store, "ingest", "photos", "photos"):
        reply = own.api.post("/exclusions", json={"photos": ids})
        assert reply.status_code == 202 and not reply.json()["applied"]
        listed = own.api.get("/corrections").json()["exclusions"]
        assert [(one["ids"], one["applied"]) for one in listed] == [([id], False) for id in ids]
        assert own.api.get(f"/photos/{ids[0]}").json()["excluded"]
        own.api.post("/exclusions", json={"photos": ids[:1], "undo": True})
    undone = own.api.post("/exclusions", json={"photos": ids[1:], "undo": True, "wait_s": 60})
    assert undone.json()["applied"] and not own.photos.sites().exclusions
    assert {photo.id for photo in own.photos.site().photos} >= set(ids)


def test_a_name_and_a_cover_can_be_undone(visit, own, world):
    page = visit(f"{own.link}#/sites/photos/{own.id}", PHONE)
    choose(page, "Edit or export", "Rename")
    page.get_by_label("Name", exact=True).fill(world.markup)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(world.markup)
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("secret-holiday")

    site = own.photos.site()
    other = next(photo for photo in site.photos if photo.id != site.cover)
    page.evaluate("hash => location.hash = hash", f"#/photos/photos?photo={other.id}")
    choose(page, "Edit", "Make it the site's cover")
    expect(page.get_by_text("Cover changed")).to_be_visible()
    assert own.api.get("/sites").json()["items"][0]["covers"][0] == other.id
    with page.expect_response(lambda reply: reply.request.method == "PUT"):
        page.get_by_role("button", name="Undo").click()
    assert not own.photos.site().cover_chosen


def test_a_photos_tags_are_edited_where_it_is_shown(visit, own):
    id = own.photos.site().cover
    page = visit(f"{own.link}#/photos/photos?photo={id}")
    choose(page, "Edit", "Tags and note")
    page.get_by_label("Tags, with commas").fill("tower, dusk")
    page.keyboard.press("Enter")
    expect(page.locator("dialog[open] figcaption")).to_contain_text("dusk · tower")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("dialog[open] figcaption")).not_to_contain_text("dusk")
    assert not own.photos.photo(id).tags


def test_a_pin_far_from_the_geotags_warns_and_can_be_undone(visit, own):
    page = visit(f"{own.link}#/sites/photos/{own.id}")
    choose(page, "Edit or export", "Pin on the map")
    page.get_by_label("Latitude and longitude").fill("33.85° S, 151.2° E")
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text("from where its geotags put it")
    expect(page.locator(".panel header")).to_contain_text("33.85000° S, 151.20000° E · pinned")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".panel header")).to_contain_text("45.4")


def test_photos_are_split_off_and_merged_back(visit, own):
    page, before = visit(f"{own.link}#/photos/photos?placed=true"), own.photos.site()
    page.locator(".photo-check").nth(0).click()
    page.locator(".photo-check").nth(5).click(modifiers=["Shift"])
    page.evaluate(_AWAIT_KEPT_STATE)
    page.reload()
    expect(page.get_by_role("toolbar")).to_contain_text("6 selected")
    choose(page, "More", "Split off")
    expect(page.locator(".toast")).to_contain_text("Split off 6 photos")
    page.get_by_role("link", name="Sites", exact=True).click()
    expect(page.locator(".site-card")).to_have_count(2)
    page.locator(".site-card").first.click()
    choose(page, "Edit or export", "Merge")
    page.locator(".option").click()
    page.get_by_role("dialog").get_by_role("button", name="Merge").click()
    expect(page.locator(".toast")).to_contain_text("Merged")
    assert len(own.photos.sites().sites) == 1

    page.evaluate("location.hash = '#/sites/photos?tab=changes'")
    for title in ("Split off 6 photos", "Merged two sites"):
        page.locator(".change", has_text=title).get_by_role("button", name="Undo").click()
        expect(page.locator(".change", has_text=title)).to_have_count(0)
    expect(page.locator(".toast")).to_contain_text("Undone")
    assert {p.id for p in own.photos.site().photos} == {p.id for p in before.photos}


def test_exports_come_as_files_with_names(api, world):
    at = f"/photos/photos/sites/{world.site.id}/export"
    reply = api.get(f"{at}/colmap")
    assert reply.headers["content-disposition"].endswith(f'"{world.site.id}-colmap.zip"')
    assert any("cameras" in name for name in zipfile.ZipFile(io.BytesIO(reply.content)).namelist())
    page = api.get(f"{at}/html").text
    assert "js/shared.js" in page and "secret-holiday" not in page and "latitude" not in page
    assert api.get(f"{at}/exe").status_code == 400
