"""A site as a static page."""

import base64
import re

import pytest
from playwright.sync_api import expect

from benchmarks.browser import settle
from veduta.web.share import export_html
from veduta_schemas.errors import UsageError


def test_a_shared_page_gives_away_no_path_place_or_time(cli, world, tmp_path):
    cli("export", "--html", tmp_path / "site", store=world.store)
    page = (tmp_path / "site" / "index.html").read_text()
    for secret in (
        str(world.root),
        "secret-holiday",
        "latitude",
        "geotag_at",
        "2024-05",
        "square0-0",
    ):
        assert secret not in page
    pictures = list((tmp_path / "site" / "photos").iterdir())
    assert len(pictures) == len(world.site.photos)
    assert not any(b"Exif" in picture.read_bytes() for picture in pictures)


@pytest.mark.parametrize(("name", "coordinates"), [("site", False), ("site.html", True)])
def test_it_works_from_a_disk_and_keeps_credits(visit, world, tmp_path, name, coordinates):
    path = export_html(
        world.veduta.photos(), None, tmp_path / name, coordinates=coordinates, file_names=True
    )
    page = visit(path.as_uri(), reduced_motion="reduce")
    page.get_by_role("button", name=re.compile(r"Layer \d: 14 photos")).click()
    expect(page.get_by_role("button", name="Map")).to_have_count(int(coordinates))
    settle(page)
    page.locator(".pin:not(:has(.count))").first.press("Enter")
    captions = {}
    for _ in world.site.photos:
        expect(page.locator("dialog img")).to_have_js_property("naturalWidth", 480)
        name, credit = page.locator("dialog :is(strong, .credit)").all_inner_texts()
        captions[name] = credit
        assert ("° N" in page.locator("dialog").inner_text()) == coordinates
        page.keyboard.press("ArrowRight")
    assert captions == {p.path.split("/")[-1]: f"Photo: {p.credit}" for p in world.site.photos}
    assert captions[f"{world.markup}.jpg"] == "Photo: </script><b>Ada</b>"
    page.keyboard.press("Escape")


def test_one_file_holds_its_pictures_without_tags(world, tmp_path):
    page = export_html(world.veduta.photos(), None, tmp_path / "site.html").read_text()
    pictures = re.findall(r'data:image/jpeg;base64,([^"]+)', page)
    assert len(pictures) == len(world.site.photos)
    assert not any(b"Exif" in base64.b64decode(picture) for picture in pictures)


def test_exporting_again_keeps_the_users_files_and_an_edited_page(world, tmp_path):
    photos = world.veduta.photos()
    page = export_html(photos, None, tmp_path)
    (mine := tmp_path / "photos" / f"{'0' * 16}.jpg").write_text("mine")
    export_html(photos, None, tmp_path, coordinates=True)
    page.write_text(edited := page.read_text().replace("<title>", "<title>My "))
    with pytest.raises(UsageError, match="has changed since"):
        export_html(photos, None, tmp_path)
    assert page.read_text() == edited and mine.read_text() == "mine"


def test_forcing_over_an_unrecorded_page_removes_the_photos_that_left_the_site(world, tmp_path):
    photos, former = world.veduta.photos(), "1" * 16
    page = export_html(photos, None, tmp_path / "old")
    first = world.site.photos[0].id
    page.write_text(page.read_text().replace(first, former))
    (page.parent / "photos" / f"{first}.jpg").rename(page.parent / "photos" / f"{former}.jpg")
    export_html(photos, None, moved := page.parent.rename(tmp_path / "moved"), force=True)
    assert {path.stem for path in (moved / "photos").iterdir()} == {p.id for p in world.site.photos}
