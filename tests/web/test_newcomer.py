"""From no store at all to a search hit and a site, with nothing but `veduta serve --open`."""

import shutil

import pytest
from playwright.sync_api import expect

from benchmarks.browser import DESKTOP, PHONE, serving, settle
from pipeline.parts import wait_until
from veduta.demo.model_photo import photo_of
from veduta.demo.models import model, write_models
from veduta.demo.scene import render_scene


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    root = tmp_path_factory.mktemp("home")
    write_models(root / "Prints" / "Kitchen", ["mug", "teapot", "chair"])
    render_scene(root / "Pictures" / "Square", 6, size=(560, 420))
    shutil.make_archive(root / "Square", "zip", root / "Pictures")
    (root / "pot.jpg").write_bytes(photo_of(model("teapot")))
    return root


def choose(page, button, files):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(files)


def add_folder(page, *names):
    page.get_by_role("button", name="Add a folder").click()
    for name in names:
        page.locator(".folder-list").get_by_role("button", name=name).click()
    expect(page.get_by_role("dialog")).to_contain_text("here.")


def upload(page, *files):
    page.get_by_role("button", name="Upload files").click()
    choose(page, "Choose files", files)


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["1280", "390"])
@pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)
def test_a_newcomer_gets_a_hit_and_a_site(visit, device, home, tmp_path):
    """Each width adds one kind of file as a folder, and uploads the other."""
    opener, opened = tmp_path / "opener", tmp_path / "opened"
    opener.write_text(f'#!/bin/sh\nprintf %s "$1" > {opened}.new && mv {opened}.new {opened}\n')
    opener.chmod(0o700)
    with serving(tmp_path / "new", "--open", "--root", str(home), BROWSER=str(opener)) as server:
        wait_until(opened.exists)
        page = visit(opened.read_text(), device, also=server.url)
        expect(page.get_by_role("heading", name="Welcome to Veduta")).to_be_visible()
        confirm = page.get_by_role("dialog").locator(".button.primary")

        if device is DESKTOP:
            add_folder(page, "Prints", "Kitchen")
        else:
            upload(page, *(home / "Prints" / "Kitchen").iterdir())
        page.get_by_label("By outlines only").check()
        confirm.click()
        expect(page.get_by_role("region", name="meshes")).to_be_visible()

        if device is DESKTOP:
            upload(page, home / "Square.zip")
            page.get_by_role("button", name="Photos", exact=True).click()
        else:
            add_folder(page, "Pictures", "Square")
        page.get_by_label("By place only").check()
        confirm.click()

        page.get_by_role("link", name="Search it").click()
        choose(page, "Picture", home / "pot.jpg")
        expect(page.locator(".is-hits .model-card").first).to_contain_text("teapot")

        page.get_by_role("link", name="Library", exact=True).click()
        page.get_by_role("link", name="See its sites").click()
        page.locator(".site-card").click()
        expect(page.locator(".explorer")).to_contain_text("6 photos")
        settle(page)
