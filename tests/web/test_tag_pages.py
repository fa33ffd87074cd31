"""Tags, notes and names in the web app, in a collection of silhouettes."""

from playwright.sync_api import expect

from benchmarks.browser import serving
from pipeline.parts import index, write_parts
from veduta import Veduta

TAG = "<b>to print</b>"


def test_a_tag_leads_to_its_models_and_words_find_a_note(inline, visit, tmp_path):
    meshes = Veduta(tmp_path / "store").meshes()
    index(meshes, write_parts(tmp_path / "models", range(3)))
    note = "For the <i>garden</i> gate.\n\nPrint it in PETG."
    (tagged,) = meshes.tag("part-1.obj", add=[TAG, "spare"], note=note, add_ids="SKU-1").results
    with serving(tmp_path / "store") as server:
        page = visit(f"{server.url}?token={server.token}#/search/meshes?text=garden")
        expect(page.locator(".model-card")).to_have_count(1)
        page.locator(".model-card").click()
        expect(page.locator(".model-note")).to_have_text(note)
        page.get_by_role("link", name=TAG).click()
        expect(page.get_by_role("status").first).to_have_text("1 model")
        page.locator(".model-card").click()
        expect(page.get_by_text(tagged.id)).to_be_visible()
        expect(page.locator(".model-card")).to_have_count(2)
        page.wait_for_load_state("networkidle")
