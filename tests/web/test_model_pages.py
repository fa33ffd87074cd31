"""Browsing, annotating, downloading and tidying models in a browser."""

import io
import re
import shutil
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.browser import give, serving, settle
from pipeline.parts import index, part, write, write_parts
from veduta import Veduta
from web.model_library import write_library

EDIT_TOKEN, READ_TOKEN = "0123456789abcdef", "fedcba9876543210"
TAG = "<b>to print</b>"


@pytest.fixture(scope="module")
def service(inline, tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    veduta = Veduta(root / "store", "")
    veduta.init()
    tokens = {"VEDUTA_TOKEN": READ_TOKEN, "VEDUTA_EDIT_TOKEN": EDIT_TOKEN}
    with serving(root / "store", **tokens) as server:
        yield SimpleNamespace(veduta=veduta, url=server.url)


@pytest.fixture
def library(service, visit, tmp_path):
    """A collection of this test's own. `open("models")` opens one of its pages."""
    meshes, folder = service.veduta.meshes(tmp_path.name), write_library(tmp_path / "models")
    index(meshes, folder, materials=True)

    def open_page(section, *device, model=None, query="", token=EDIT_TOKEN, **options):
        place = f"{section}/{meshes.name}" + (f"/{meshes.model(model).id}" if model else "")
        page = visit(f"{service.url}?token={token}#/{place}{query}", *device, **options)
        settle(page)
        return page

    return SimpleNamespace(meshes=meshes, folder=folder, open=open_page, veduta=service.veduta)


def names(page):
    return page.locator(".model-card strong")


def enter(field, text):
    field.fill(text)
    field.press("Enter")


def downloaded(link):
    with link.page.expect_download() as download:
        link.click()
    return download.value


def test_tags_a_note_and_an_id_are_edited_and_found_again(library, device):
    page = library.open("models", device, model="handle.obj")
    enter(page.get_by_label("Add a tag"), f"{TAG}, spare")
    page.get_by_role("button", name="Remove the tag spare").click()
    page.get_by_role("button", name="Add a note or id").click()
    note = "For the <i>garden</i> gate.\n\nPrint it in PETG."
    page.get_by_role("textbox", name="Note", exact=True).fill(note)
    page.get_by_label("Your own ids").fill("SKU-1")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".model-note")).to_have_text(note)
    stored = library.meshes.model("SKU-1")
    assert (stored.tags, stored.note) == ([TAG], note)
    page.get_by_role("link", name=TAG).click()
    expect(names(page)).to_have_text(["handle.obj"])

    reader = library.open("search", device, query="?text=garden", token=READ_TOKEN)
    names(reader).click()
    expect(reader.get_by_role("link", name=TAG)).to_be_visible()
    expect(reader.get_by_role("button", name=re.compile("tag|note"))).to_have_count(0)
    settle(reader)


def test_a_kit_is_opened_from_a_model_and_tagged_at_once(library):
    page = library.open("models", model="handle.obj")
    expect(page.locator(".page-section", has_text="Its kit: door")).to_contain_text("hinge.obj")
    page.get_by_role("link", name="See all 2").click()
    page.get_by_role("button", name="More").click()
    page.get_by_role("button", name="Tag all of these").click()
    enter(page.get_by_label("Tags to add"), "brass")
    expect(page.locator(".card-tags")).to_have_text(["brass", "brass"])
    assert library.meshes.models(tag="brass").total == 2


def test_filters_take_a_folders_own_name_and_the_size_on_a_card(library, device):
    page = library.open("models", device, refusals=[404])
    size = page.locator(".model-card", has_text="crate.obj").get_by_text("mm").text_content()
    page.get_by_role("button", name="Filters", exact=True).click()
    folder = page.get_by_role("combobox", name="Folder")
    folder.fill("cra")
    expect(page.locator("datalist option")).to_have_attribute("value", "props/crate")
    enter(folder, "crates")
    expect(page.get_by_role("alert")).to_contain_text("did you mean props/crate")
    enter(folder, "crate")
    expect(names(page)).to_have_text(["crate.obj"])
    page.get_by_role("button", name="Clear filters").click()
    expect(names(page)).to_have_count(4)
    enter(page.get_by_label("Size in mm"), size)
    expect(names(page)).to_have_text(["crate.obj"])


def test_the_viewer_shows_the_texture_or_says_why_it_cannot(library):
    def red_share(page):
        shot = page.get_by_role("group", name="3D view").screenshot()
        red, green, _ = np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), int).T
        return np.mean(red > green + 60)

    page = library.open("models", model="crate.obj", refusals=[404])
    page.wait_for_load_state("networkidle")
    assert red_share(page) > 0.02
    (library.folder / "props" / "maps" / "red.png").unlink()
    page.reload()
    expect(page.get_by_text(re.compile("In grey: .*has changed"))).to_be_visible()
    assert red_share(page) == 0


def test_downloads_have_the_copys_name_and_side_files_or_a_reason(library):
    page = library.open("search", query="?under=spares&text=hinge", refusals=[404])
    names(page).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("hinge (1).obj")
    link = page.get_by_role("link", name="Download")
    assert downloaded(link).suggested_filename == "hinge (1).obj"
    other = downloaded(page.get_by_role("link", name="Save as hinge.obj"))
    assert (other.suggested_filename, other.path().read_text()) == ("hinge.obj", part(0))

    page.evaluate(
        "id => location.hash = location.hash.replace(/\\w{16}\\?.*/, id)",
        library.meshes.model("cone.gltf").id,
    )
    expect(page.get_by_role("heading", level=1)).to_have_text("cone.gltf")
    assert zipfile.ZipFile(downloaded(link).path()).namelist() == ["cone.gltf", "gltf_buffer.bin"]
    (library.folder / "props" / "cone.gltf").write_text("{}")
    link.click()
    expect(page.get_by_role("alert")).to_contain_text("has changed since it was indexed")


def test_an_objs_texture_is_not_taken_for_a_photo(library):
    page, props = library.open("search"), library.folder / "props"
    files = [props / "maps" / "red.png", *(props / "crate").iterdir()]
    give(page, {file.name: file.read_bytes() for file in files})
    expect(page.locator(".is-hits strong").first).to_have_text("crate.obj")
    expect(page.locator(".part")).to_have_text(re.compile("crate.obj.*With red.png, crate.mtl"))


def test_duplicates_follow_the_rule_and_are_accepted_without_deleting(library, device):
    page = library.open("duplicates", device)
    spare = page.locator(".copy-group li", has=page.locator(".badge", has_text="Spare"))
    expect(spare).to_contain_text("hinge (1).obj")
    enter(page.get_by_role("combobox", name="Prefer the folder"), "spares")
    expect(spare).to_contain_text("hinge.obj")
    page.reload()
    expect(spare).to_contain_text("hinge.obj")
    page.get_by_role("button", name="Keep them all").click()
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert library.meshes.duplicates().accepted == 1
    page.get_by_role("combobox", name="Show").select_option("Accepted")
    page.get_by_role("button", name="Review again").click()
    expect(page.get_by_text("None accepted")).to_be_visible()
    assert len(list(library.folder.rglob("hinge*"))) == 2


def test_the_list_follows_the_store_keeps_its_place_and_can_retry(library):
    page = library.open("models", refusals=[503])
    index(library.meshes, write_parts(library.folder / "many", range(10, 140)))
    expect(page.get_by_role("status").first).to_have_text("134 models")
    page.keyboard.press("End")
    last = names(page).filter(has_text="crate.obj")
    page.wait_for_function(
        "() => scrollY + innerHeight >= document.documentElement.scrollHeight - 1"
    )
    place = last.bounding_box()
    last.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("crate.obj")
    page.locator("a.back").click()
    expect(last).to_be_in_viewport()
    assert last.bounding_box()["y"] == pytest.approx(place["y"], abs=3)

    page.route("**/models?*", lambda route: route.fulfill(status=503), times=1)
    page.get_by_label("Filter by name").fill("handle")
    page.get_by_role("button", name="Try again").click()
    expect(names(page)).to_have_text(["handle.obj"])


@pytest.mark.parametrize("section", ["search", "models"])
def test_a_collection_whose_files_all_failed_says_so(library, section):
    shutil.rmtree(library.folder)
    write(library.folder / "broken.stl", "not a mesh")
    index(library.meshes, allow_removals=True)
    page = library.open(section)
    expect(page.get_by_role("heading", name="No file could be read")).to_be_visible()
    expect(page.get_by_role("link", name="See why")).to_be_visible()


def test_annotations_are_downloaded_and_uploaded(library):
    library.meshes.tag("handle.obj", add="brass")
    page = library.open("models")
    page.get_by_role("button", name="More").click()
    backup = downloaded(page.get_by_role("button", name="Export annotations"))
    assert re.fullmatch(r"veduta-annotations-[\d-]+\.json", backup.suggested_filename)
    library.meshes.tag("handle.obj", remove="brass")
    page.reload()
    page.get_by_role("button", name="More").click()
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Import annotations").click()
    chooser.value.set_files(backup.path())
    expect(page.get_by_role("dialog", name="Imported")).to_contain_text("Found")
    page.get_by_role("button", name="Close").click()
    expect(page.locator(".card-tags")).to_have_text("brass")
