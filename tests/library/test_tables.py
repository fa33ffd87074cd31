"""Tags and labels from tables, and what goes with them through an export."""

import csv
import io
import zipfile
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.parts import index, part, write
from veduta import VedutaError
from veduta.annotations import naming
from veduta.tables import Layout, read_table
from veduta_schemas.errors import UsageError

CLEAN = 'file,tags,note,sku\nboxes/lid.obj,"red, flat",Fits,007\nCrème brûlée mould.obj,food,,\n'
SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "title rows": f'"My tags; 2027",,,\n,,,\n{CLEAN},,,\n'.encode(),
    "sep line": "sep=;\nFile name ;Tags (optional);NOTES;SKU;\nboxes\\LID.obj;red, flat;Fits;"
    '="007";\nCre\u0300me brûlée\u00a0mould\u00a0;food\n'.encode(),
    "Unicode text": "Name\tPath\tTag 1\tTag 2\tNote\tSku\nLid\tboxes/lid.obj\tred\tflat\tFits"
    "\t007\nMould\tCrème brûlée mould.obj\tfood\t\t\t\n".encode("utf-16"),
    "a row for each tag": "model,tag,note,sku\nboxes/lid.obj,red,Fits,007\nmodel,tag,note,sku\n"
    "boxes/lid.obj,flat,,\nCrème brûlée mould.obj,food,,\n".encode(),
}


def said(collection):
    models = collection.models().models
    return {m.path.rpartition("/")[2]: (m.tags, m.note, m.external_ids) for m in models if m.tags}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_spreadsheets_save_it_gives_the_same_tags(meshes, tmp_path, form):
    (tmp_path / "tags.csv").write_bytes(SAVED[form])
    assert meshes.tag_from(tmp_path / "tags.csv").skipped == []
    assert said(meshes) == {
        "lid.obj": (["flat", "red"], "Fits", ["007"]),
        "Crème brûlée mould.obj": (["food"], None, []),
    }


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.encode("cp1252"), "line 3 is not UTF-8"),
        (b"file,tags\nlampshade.obj,red,tall\n", "line 2 has more cells than the header"),
        (b'file,tags\nlampshade.obj,"red\nboxes/lid.obj,flat\n', "line 2 opens a quotation mark"),
        (b"lampshade.obj,red\n", "has no header row with the columns `file`"),
        (b"file,file,tags\na,b,c\n", "two columns named file"),
        (b"file,tags\n", "has no rows"),
        (b"file,sku\nlampshade.obj,1\nboxes/lid.obj,1\n", "the id 1 would name both"),
    ],
)
def test_a_table_at_fault_changes_nothing_and_names_the_cause(meshes, tmp_path, data, cause):
    (tmp_path / "tags.csv").write_bytes(data)
    with pytest.raises(VedutaError, match=cause):
        meshes.tag_from(tmp_path / "tags.csv")
    assert meshes.snapshot().annotations.items == {}


def test_rows_that_name_no_one_model_are_reported_and_the_rest_applied(meshes, tmp_path):
    table = write(tmp_path / "t.csv", "file,tags\nlid.obj,a\ngone.obj,b\nlampshade,c\n")
    ambiguous, unknown = meshes.tag_from(table).skipped
    assert "line 2: lid.obj names 2 files" in ambiguous and "line 3" in unknown
    assert said(meshes) == {"lampshade.obj": (["c"], None, [])}


@given(
    st.lists(st.lists(st.text('ab,;\t|"\n', max_size=5), min_size=2, max_size=2), max_size=4),
    st.sampled_from(",;\t|"),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path, rows, delimiter):
    rows, text = [["x", "y"], *rows], io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["A title"], ["one", "two"], *rows])
    (tmp_path / "t.csv").write_bytes(text.getvalue().encode())
    read = read_table(tmp_path / "t.csv", Layout({"one": (), "two": ()}, [["one"], ["two"]]))
    trimmed = ([cell.strip() for cell in row] for row in rows)
    assert [[row["one"], row["two"]] for row in read] == list(filter(any, trimmed))


def test_eval_takes_title_rows_and_either_case_of_a_class(meshes, tmp_path):
    rows = "boxes/lid.obj,{}\ndrawers/lid.obj,lid\nbearing-608.obj,{}\nbearing-609.obj,ring\n"
    clean = write(tmp_path / "clean.csv", "file,class\n" + rows.format("lid", "ring"))
    saved = "sep=;\nLabels\n\nFile;Class\n" + rows.format("\uff2cid.", "RING ").replace(",", ";")
    assert meshes.evaluate(write(tmp_path / "saved.csv", saved)) == meshes.evaluate(clean)
    assert meshes.evaluate(clean).groups[0].queries == 4
    (words,) = meshes.evaluate(write(tmp_path / "q.csv", "text,relevant\nlid,LID\n"), clean).groups
    assert words.mean_average_precision == 1


def test_an_external_id_follows_its_model_and_not_an_edited_copy(meshes, library, names):
    meshes.tag("doorstop.obj", add_ids="SKU-1", add="red")
    write(library / "spares" / "doorstop.obj", part(1) + "# edited\n")
    index(meshes)
    assert names([meshes.model("SKU-1")]) == ["desk/phone_stand.obj"]
    assert names(meshes.models(external_id="SKU-1").models) == ["desk/phone_stand.obj"]
    assert meshes.model("doorstop.obj").tags == ["red"]


def test_an_import_brings_notes_and_ids_and_overwrites_no_note(meshes, veduta, library, tmp_path):
    meshes.tag("lampshade.obj", add="tall", note="Print slowly", add_ids="L1")
    export = veduta.export_annotations(tmp_path / "export.json")
    meshes.tag("lampshade.obj", remove="tall", note="Use PETG", remove_ids="L1")
    for _ in range(2):
        veduta.import_annotations(export)
        assert said(meshes) == {"lampshade.obj": (["tall"], "Use PETG\n\nPrint slowly", ["L1"])}


def test_eval_says_which_labelled_files_the_collection_lacks(meshes, tmp_path, caplog):
    rows = "file,class\nbearing-608.obj,ring\nbearing-609.obj,ring\ngone.obj,ring\n"
    meshes.evaluate(write(tmp_path / "classes.csv", rows))
    assert "1 of its files, such as gone.obj, are not in the collection" in caplog.text


def test_a_row_is_not_compared_with_every_file_of_its_name(meshes, tmp_path, monkeypatch):
    for n in range(30):
        write(tmp_path / "set" / f"item-{n}" / "model.obj", f"# {n}\n{part(0)}")
    index(meshes, tmp_path / "set")
    rows = "".join(f"ITEM-{n}/Model,tag {n}\n" for n in range(30))
    folded = Mock(wraps=naming.tag_key)
    monkeypatch.setattr(naming, "tag_key", folded)
    report = meshes.tag_from(write(tmp_path / "tags.csv", f"file,tags\n{rows}"))
    assert [(one.path.split("/")[-2], one.tags) for one in report.results] == [
        (f"item-{n}", [f"tag {n}"]) for n in range(30)
    ]
    assert folded.call_count < 30 * 30


def test_a_whole_kit_is_tagged_by_its_folder_or_archive(meshes, library, tmp_path):
    with zipfile.ZipFile(library / "Wire Holder.zip", "w") as archive:
        for number in (31, 32):
            archive.writestr(f"files/{number}.obj", part(number))
    index(meshes)
    meshes.tag_from(write(tmp_path / "tags.csv", "file;tags\nwire holder.zip;cables\nrobot/;toy\n"))
    assert (meshes.models(tag="cables").total, meshes.models(tag="toy").total) == (2, 4)
    for name in ("Wire Holder.zip", library / "Wire Holder.zip", "Wire*.zip!/files/*"):
        assert len(meshes.tag(name, add="desk").results) == 2
    with pytest.raises(UsageError, match="names 2 models"):
        meshes.tag(library / "Wire Holder.zip", note="replaces every note")
