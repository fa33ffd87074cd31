"""Failing pages, the theme and the API's reference, in Chromium."""

from playwright.sync_api import expect

from benchmarks.browser import serving
from meshes.test_objects_in_files import write_library
from veduta import Veduta
from veduta.demo.model_photo import photo_of
from veduta.demo.models import model, write_models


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


def test_the_reference_presets_no_method_and_sends_two_crops(visit, tmp_path):
    folder = write_models(tmp_path / "models", ["mug", "nut"])[0].parent
    Veduta(tmp_path / "store", "").meshes().index(folder, method="silhouette", jobs=1)
    photo = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": photo_of(model("mug"))}
    with serving(tmp_path / "store") as server:
        page = visit(f"{server.url}docs?token={server.token}")
        page.locator(".opblock-summary").first.click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_placeholder("collection").fill("meshes")
        images, crops = (page.locator(f"[data-property-name={n}]") for n in ("images", "crops"))
        for number, crop in enumerate(["0,0,1,0.9", "all"]):
            images.get_by_role("button", name="Add").click()
            images.locator("input[type=file]").nth(number).set_input_files(photo)
            crops.get_by_role("button", name="Add").click()
            crops.locator("input[type=text]").nth(number).fill(crop)
        page.wait_for_timeout(500)  # Swagger UI takes up typed text after a delay.
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".curl-command")).to_contain_text("'crops=0,0,1,0.9'")
        expect(page.locator(".live-responses-table")).to_contain_text("mug.stl")


def test_the_reference_works_offline(visit, server):
    page = visit(f"{server.url}docs?token={server.token}")
    page.locator(".opblock-summary").first.click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_placeholder("collection").fill("meshes")
    page.locator("[data-property-name=text] input[type=text]").fill("a teapot")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("teapot.stl")
