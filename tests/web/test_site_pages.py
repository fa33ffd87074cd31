"""A site's page, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.browser import PHONE, give, settle

_RED_PIXELS = """canvas => {
  const { width, height } = canvas;
  const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
  const red = [];
  for (let i = 0; i < data.length; i += 4)
    if (Math.hypot(data[i] - 189, data[i + 1] - 38, data[i + 2] - 38) < 6 && data[i + 3] > 250)
      red.push([(i / 4) % width / width, Math.floor(i / 4 / width) / height]);
  return red;
}"""


def layer_steps(page):
    return page.get_by_role("group", name="Layers").get_by_role("button")


def test_zooming_goes_from_the_site_through_its_layers_to_one_photo(app, world, device):
    page, site = app("sites", device, reduced_motion="reduce"), world.site
    page.locator(".site-card").click()
    layer_steps(page).first.click()
    expect(page.locator(".pin")).to_have_count(1)
    expect(page.locator(".pin .count")).to_have_text(str(len(site.photos)))
    for depth in range(1, len(site.layers)):
        while layer_steps(page).nth(depth).get_attribute("aria-pressed") != "true":
            page.locator(".pin").first.hover(force=True)
            page.mouse.wheel(0, -100)
            page.evaluate(
                "new Promise(requestAnimationFrame).then(() => new Promise(requestAnimationFrame))"
            )
        ids = {photo.path: photo.id for photo in site.photos}
        shown = page.locator(".pin img").evaluate_all(
            "all => all.map(i => i.src.match(/pictures.(\\w+)/)[1])"
        )
        assert shown and set(shown) <= {ids[one.representative] for one in site.layers[depth]}
    pin = page.locator(".pin").first
    name = pin.get_attribute("aria-label")
    pin.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(name)
    expect(page.get_by_role("dialog").locator("img")).to_have_js_property("naturalWidth", 640)
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("dialog")).not_to_contain_text(name)
    page.keyboard.press("Escape")
    expect(pin).to_be_focused()


def test_clicking_clusters_opens_them_and_the_address_remembers(app, world):
    page = app(f"sites/photos/{world.site.id}")
    layer_steps(page).nth(1).click()
    expect(page.locator(".pin")).to_have_count(len(world.site.layers[1]))
    page.locator(".pin:has(.count)").first.click()
    expect(page.locator(".crumbs button")).to_have_count(2)
    page.get_by_role("button", name="3D").click()
    page.reload()
    expect(page.locator(".crumbs button")).to_have_count(2)
    expect(page.get_by_role("group", name="The site in 3D")).to_be_visible()
    settle(page)


def test_two_fingers_zoom_the_plan(app, world):
    page = app(f"sites/photos/{world.site.id}", PHONE, reduced_motion="reduce")
    layer_steps(page).first.click()
    expect(layer_steps(page).first).to_have_attribute("aria-pressed", "true")
    touch = page.context.new_cdp_session(page)
    for kind, gap in (("touchStart", 8), ("touchMove", 40), ("touchMove", 170)):
        points = [{"x": 195 + side * gap, "y": 400} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(layer_steps(page).last).to_have_attribute("aria-pressed", "true")


def test_a_dropped_photo_is_shown_where_it_was_taken(app, world, device):
    page = app("sites", device)
    give(page, {"pot.jpg": world.teapot})
    expect(page.get_by_role("dialog")).to_contain_text("Not from any of these sites")
    page.keyboard.press("Escape")
    give(page, {"mine.jpg": world.visitor_jpeg})
    expect(page.get_by_role("button", name="Your photo", exact=True)).to_be_in_viewport()
    page.reload()
    expect(page.locator(".remark.is-found")).to_contain_text("45.4")
    page.get_by_role("link", name="Runs", exact=True).click()
    page.go_back()
    page.get_by_role("button", name="Forget your photo").click()
    expect(page.locator(".is-found")).to_have_count(0)
    settle(page)


def test_in_3d_a_located_camera_is_on_screen_however_far_away(app, world):
    page = app("sites", PHONE)

    def from_afar(route):
        answer = route.fetch().json()
        x, y, z = answer["on_plan"]["center"]
        answer["on_plan"]["center"] = [x + 150, y - 90, z]
        route.fulfill(json=answer)

    page.route("**/locate", from_afar)
    give(page, {"mine.jpg": world.visitor_jpeg})
    page.get_by_role("button", name="3D").click()
    settle(page)
    canvas = page.get_by_role("group", name="The site in 3D").locator("canvas")
    red = canvas.evaluate(_RED_PIXELS)
    assert red and all(0.01 < share < 0.99 for pixel in red for share in pixel)


def test_a_distant_photo_does_not_shrink_the_site_nor_a_folder_hide_a_name(app, world):
    page = app(f"sites/photos/{world.site.id}", reduced_motion="reduce")
    scale = page.locator(".ruler").inner_text()

    def changed(route):
        plan = route.fetch().json()
        plan["photos"][0]["center"][0] += 3000
        for photo in plan["photos"]:
            photo["name"] = f"{'a long folder/' * 5}{photo['name']}"
        route.fulfill(json=plan)

    page.route("**/plan", changed)
    page.reload()
    expect(page.locator(".ruler")).to_have_text(scale)
    names = page.locator(".tile:not(:has(.count)) strong")
    while not names.count():
        page.locator(".tile").first.click()
    assert all(name.endswith(".jpg") and "/" not in name for name in names.all_inner_texts())


def test_a_site_with_a_scale_and_no_geotags_has_a_scale_bar_and_no_north(app, world):
    page = app(f"sites/photos/{world.site.id}", reduced_motion="reduce")
    ruler = page.locator(".ruler")
    expect(ruler).to_contain_text(" m")
    metres, width = float(ruler.inner_text().split()[0]), ruler.bounding_box()["width"]
    scaled = {"in_metres": False, "origin": None, "metres_per_unit": 0.1}
    page.route("**/plan", lambda route: route.fulfill(json=route.fetch().json() | scaled))
    page.reload()
    expect(ruler).to_have_text(f"{metres / 10:g} m")
    assert ruler.bounding_box()["width"] == pytest.approx(width, abs=1)
    expect(page.get_by_title("North is up")).to_have_count(0)


def test_back_closes_a_large_photo_and_stays_in_the_site(app, world):
    page = app("sites", reduced_motion="reduce")
    page.locator(".site-card").click()
    layer_steps(page).last.click()
    page.locator(".pin").first.press("Enter")
    page.keyboard.press("ArrowRight")
    name = page.locator("dialog strong").inner_text()
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(layer_steps(page).last).to_have_attribute("aria-pressed", "true")
    page.go_forward()
    page.reload()
    expect(page.get_by_role("dialog")).to_contain_text(name)
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("photo="))
    page.go_back()
    expect(page.locator(".site-card")).to_be_visible()


def test_a_link_names_its_cluster_by_photos_and_says_when_it_has_changed(app, world):
    site = world.site
    cluster = max(site.layers[1], key=lambda one: len(one.photos))
    id, size = (
        next(p.id for p in site.photos if p.path == cluster.representative),
        len(cluster.photos),
    )
    page = app(f"sites/photos/{site.id}?cluster={id}-{size}")
    expect(page.locator(".crumbs [aria-current]")).to_have_text(f"{size} photos")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.evaluate("hash => location.hash = hash", f"#/sites/photos/{site.id}?cluster={id}-{size}.2")
    expect(page.get_by_role("alert")).to_contain_text("has changed since this link")
    expect(page.locator(".crumbs [aria-current]")).to_have_text(f"{size} photos")


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("{site}?cluster=2.3", "group of photos in this link is not in this site"),
        ("{site}?photo=0123", "photo in this link is not in this site"),
        ("nowhere", "There is no site nowhere"),
    ],
)
def test_a_link_to_nothing_says_so(app, world, rest, said):
    page = app(f"sites/photos/{rest.format(site=world.site.id)}", refusals=[404])
    expect(page.get_by_role("alert")).to_contain_text(said)


def test_on_a_phone_the_main_buttons_come_before_the_tiles(app, world):
    page = app(f"sites/photos/{world.site.id}", PHONE)
    for name in ("Locate a photo", "Find this object's model"):
        box = page.get_by_role("button", name=name).bounding_box()
        assert box["y"] + box["height"] < page.get_by_label("Sections").bounding_box()["y"]


def test_exports_are_downloads(app, world):
    page = app(f"sites/photos/{world.site.id}")
    page.get_by_role("button", name="export").click()
    page.get_by_role("button", name="Export", exact=True).last.click()
    page.get_by_label("Table of photos").check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.suggested_filename == f"{world.site.id}.csv"
    assert download.value.path().read_text().count(".jpg") >= len(world.site.photos)


def test_unplaced_photos_and_wrong_geotags_show_their_reasons(app):
    page = app("sites")
    page.get_by_role("button", name="Unplaced").click()
    page.get_by_placeholder("Find a photo").fill("zebra")
    expect(page.get_by_text("No photo matches")).to_be_visible()
    page.get_by_placeholder("Find a photo").fill("blank")
    page.get_by_text("It is blank").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("blank.jpg.*It is blank"))
    page.go_back()
    page.get_by_role("button", name="Wrong geotags").click()
    page.get_by_text("from where the other photos place it").click()
    expect(page.get_by_role("button", name="Map")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".remark.is-fault")).to_contain_text("square0-003.jpg")
