"""The Library and Runs pages, with real runs: in a local pool, and on workers with an S3 store."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from benchmarks.browser import PHONE, give, serving
from veduta import Veduta
from veduta.demo.models import MODELS
from veduta.pipeline.leases import leased
from veduta.uploads import FOLDER
from veduta_schemas.runs import Progress
from veduta_schemas.schedules import Schedule

_BROKEN_WORDS = """() => [...document.querySelectorAll(".row :is(strong, .badge)")]
.flatMap((element) =>
  [...element.firstChild.data.matchAll(/\\w+/g)].filter((word) => {
    const range = new Range();
    range.setStart(element.firstChild, word.index);
    range.setEnd(element.firstChild, word.index + word[0].length);
    return range.getClientRects().length > 1;
  }).map(String))"""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def test_runs_keep_their_rows_open_and_an_overdue_schedule_says_so(visit, tmp_path):
    veduta, created = Veduta(tmp_path / "store", ""), datetime.now(UTC) - timedelta(days=2)
    (tmp_path / "empty.stl").touch()
    veduta.meshes().index(tmp_path / "empty.stl", method="silhouette", jobs=1)
    timing = {
        "cron": "30 2 * * *",
        "timezone": "America/Argentina/Buenos_Aires",
        "created": created,
    }
    where = {"collection": "meshes", "kind": "meshes", "sources": [str(tmp_path / "unplugged")]}
    veduta.schedules.store(Schedule(name="nightly", **timing, **where))
    with serving(tmp_path / "store") as server:
        page = visit(f"{server.link}#/runs", PHONE)
        expect(page.locator(".row", has_text="nightly")).to_contain_text("Overdue since")
        assert page.evaluate(_BROKEN_WORDS) == []
        page.locator("summary", has_text="1 failed").click()
        with leased(veduta.store, "index", "other", "meshes") as lease:
            lease.progress = Progress(phase="Indexing", done=30, total=120)
            expect(page.get_by_role("progressbar")).to_have_js_property("position", 0.25)
            expect(page.get_by_role("button", name="Cancel")).to_be_hidden()
        expect(page.locator(".badge", has_text="done")).to_have_count(2)
        expect(page.locator(".failures li")).to_be_visible()

        press(page, "Remove the schedule nightly")
        expect(page.get_by_role("heading", name="Schedules")).to_be_hidden()
        page.get_by_role("link", name="Library").click()
        press(page, "More for meshes")
        press(page, "Add a schedule")
        page.get_by_label("Repeat").select_option("Every week")
        page.get_by_label("Time").fill("23:05")
        press(page, "Schedule")
        expect(page.locator(".row", has_text="Every Sunday at 23:05")).to_contain_text("Next")
    assert [schedule.cron for schedule in veduta.schedules.list()] == ["5 23 * * 0"]


def test_pages_say_that_a_first_run_is_under_way(visit, tmp_path):
    veduta = Veduta(tmp_path / "store", "")
    veduta.init()
    with serving(tmp_path / "store") as server, leased(veduta.store, "index", "meshes", "meshes"):
        page = visit(f"{server.link}#/models")
        expect(page.get_by_role("heading")).to_have_text("Your files are being read")
        page.get_by_role("link", name="Photos", exact=True).click()
        expect(page.get_by_role("heading")).to_have_text("No photos yet")


def test_a_first_run_that_finds_nothing_says_so_and_a_viewer_cannot_add(visit, tmp_path):
    Veduta(tmp_path / "store", "").init()
    (tmp_path / "empty").mkdir()
    tokens = {"VEDUTA_TOKEN": "v" * 16, "VEDUTA_EDIT_TOKEN": "e" * 16}
    with serving(tmp_path / "store", "--root", str(tmp_path / "empty"), **tokens) as server:
        page = visit(f"{server.link}#/models", refusals=[403])
        page.get_by_role("link", name="Go to the Library").click()
        expect(page.get_by_text("adding files needs the edit token")).to_be_visible()
        press(page, "Sign in to make changes")
        page.get_by_label("Edit token").fill("e" * 16)
        press(page, "Sign in")
        page.get_by_role("button", name="Add a folder").click()
        expect(page.get_by_text("It has no further folders")).to_be_visible()
        for folder, said in ((tmp_path, "out of bounds"), (tmp_path / "empty", "no meshes in")):
            page.get_by_label("Folder", exact=True).fill(str(folder))
            press(page, "Add this folder")
            expect(page.get_by_role("alert").filter(has_text=said)).to_be_visible()


def test_an_upload_goes_through_s3_and_real_workers(visit, cluster, s3_store):
    veduta = Veduta()
    veduta.init()
    files = {"nut.stl": MODELS["nut"]().export(file_type="stl"), "bad.stl": b"no mesh"}
    with serving(s3_store) as server:
        page = visit(server.link)
        expect(page.get_by_role("heading", name="Welcome")).to_be_visible()
        give(page, files)
        page.get_by_label("Keep them in a folder").fill("Kit #1")
        page.get_by_label("By outlines only").check()
        press(page, "Upload")
        expect(page.get_by_role("progressbar", name=re.compile("^(?!Upload)"))).to_be_visible()

        page.get_by_role("link", name="Runs", exact=True).click()
        expect(page.get_by_text("No worker is running")).to_be_visible()
        press(page, "Cancel")
        expect(page.locator(".badge", has_text="stopped")).to_be_visible()
        cluster.start_worker()
        expect(page.locator(".row", has_text="bulk, mapping")).to_contain_text("idle")

        page.get_by_role("link", name="Library").click()
        press(page, "Scan again")
        page.get_by_label("By outlines only").check()
        press(page, "Start")
        page.get_by_text("1 file could not be read").click()
        expect(page.locator(".failures li")).to_contain_text("Kit #1/bad.stl")
        assert veduta.meshes().snapshot().manifest.recipe["method"] == "silhouette"
        page.locator("summary", has_text="Kit #1").click()
        press(page, "Delete bad.stl")
        press(page, "Delete")
        expect(page.get_by_text("could not be read")).to_be_hidden()
        expect(page.locator(".picture-strip img.is-loaded")).to_have_count(1)
    assert [entry.key for entry in veduta.store.list(FOLDER)] == [f"{FOLDER}meshes/Kit #1/nut.stl"]
