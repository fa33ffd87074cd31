"""Runs, empty and failing pages, the theme and the API's reference, in Chromium."""

import re
from datetime import timedelta

from playwright.sync_api import expect

from benchmarks.browser import serving
from meshes.test_objects_in_files import write_library
from veduta import Veduta
from veduta.demo.models import write_models
from veduta.pipeline.leases import leased
from veduta_schemas.runs import Progress


def test_an_empty_store_says_what_to_do_and_runs_show_as_they_go(visit, tmp_path):
    veduta = Veduta(tmp_path / "store", "")
    veduta.init()
    with serving(tmp_path / "store") as server:
        page = visit(server.link)
        expect(page.get_by_text("veduta index FOLDER")).to_be_visible()
        page.get_by_role("link", name="Sites").click()
        expect(page.get_by_text("veduta ingest FOLDER")).to_be_visible()
        page.get_by_role("link", name="Runs", exact=True).click()
        expect(page.get_by_text("Nothing has run yet")).to_be_visible()

        write_models(tmp_path / "models", ["nut"])
        (tmp_path / "models" / "empty.stl").touch()
        veduta.meshes().index(tmp_path / "models", method="silhouette", jobs=1)
        veduta.schedules.add("nightly", every=timedelta(hours=24))
        expect(page.locator(".row", has_text="nightly")).to_contain_text("every 24 h")
        page.locator("summary", has_text="snapshot 1").click()
        expect(page.locator(".failures li").first).to_contain_text(re.compile("empty.stl.*empty"))
        with leased(veduta.store, "index", "meshes", "meshes") as claim:
            claim.progress = Progress(phase="Indexing", done=30, total=120)
            expect(page.get_by_text("Indexing · 30 of 120")).to_be_visible()
            expect(page.get_by_role("progressbar")).to_have_js_property("position", 0.25)
        expect(page.get_by_role("progressbar")).to_have_count(0)
        page.get_by_role("link", name="Search").click()
        expect(page.get_by_label("Describe it in words")).to_be_enabled()
        expect(page.locator(".model-card img.is-loaded")).to_have_count(1)


def test_a_models_page_says_what_it_contains_and_where_it_is_used(visit, tmp_path):
    meshes = Veduta(tmp_path / "store", "").meshes()
    meshes.index(write_library(tmp_path / "parts"), method="silhouette", jobs=1)
    with serving(tmp_path / "store") as server:
        page = visit(server.link)
        page.evaluate("id => location.hash = `#/models/meshes/${id}`", meshes.model("plate.stl").id)
        contains = page.locator(".page-section", has_text="Contains")
        expect(contains.locator(".model-card")).to_have_count(3)
        contains.get_by_text("Object 2").click()
        used_in = page.locator(".page-section", has_text="Is used in").locator("strong")
        expect(used_in).to_have_text(["pair.stl", "plate.stl", "project.3mf"])
        with page.expect_download() as download:
            page.get_by_role("link", name="Download its file").click()
        assert download.value.suggested_filename == "plate.stl"


def test_what_is_missing_or_unreachable_is_said(app):
    page = app(f"models/meshes/{'0' * 16}", refusals=[404, 502])
    expect(page.get_by_role("alert")).to_contain_text("has no model")
    page.route("**/api/v1/info", lambda route: route.fulfill(status=502), times=1)
    page.get_by_role("link", name="Sites").click()
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".site-card")).to_be_visible()


def test_the_theme_follows_the_system_until_it_is_switched(app):
    page = app("runs", color_scheme="dark")
    ground = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
    assert page.evaluate(ground) < 40
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    assert page.evaluate(ground) > 220


def test_the_reference_works_offline(visit, server):
    page = visit(f"{server.url}docs?token={server.token}")
    page.locator(".opblock-summary").first.click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_placeholder("collection").fill("meshes")
    page.locator("[data-property-name=text] input[type=text]").fill("a teapot")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("teapot.stl")
