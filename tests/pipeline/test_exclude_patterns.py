"""Sources take exclude patterns, and remember them."""

import pytest

from ownership.library import ids_by_path
from pipeline.archives import pack
from pipeline.parts import index, part, write, write_parts
from veduta import Veduta

pytestmark = pytest.mark.usefixtures("inline")
ALL = {
    "a.obj",
    "old/b.obj",
    "sub/Old/c.obj",
    "sub/d_supported.obj",
    "k.zip!/old/e.obj",
    "k.zip!/f.obj",
}


@pytest.fixture
def meshes(tmp_path):
    return Veduta(tmp_path / "store").meshes()


@pytest.fixture
def library(tmp_path):
    folder = tmp_path / "library"
    for seed, name in enumerate(sorted(name for name in ALL if "!" not in name)):
        write(folder / name, part(seed))
    pack(folder / "k.zip", {"old/e.obj": part(7), "f.obj": part(8)})
    return folder


def left_out(meshes, library):
    held = {path.removeprefix(f"{library}/") for path in ids_by_path(meshes)}
    return "".join(sorted(name.rpartition("/")[2][0] for name in ALL - held))


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["old/"], "bce"),
        (["/old"], "b"),
        (["{library}/old/"], "b"),
        (["./old"], "b"),
        (["*_SUPPORTED.*"], "d"),
        (["*.zip"], "ef"),
        (["k.zip!/old"], "e"),
        (["*.obj", "!a.obj", "!f.obj"], "bcde"),
        (["library"], ""),
    ],
)
def test_patterns_apply_before_and_after_indexing(meshes, library, patterns, expected):
    patterns = [pattern.format(library=library) for pattern in patterns]
    index(meshes, library, exclude=patterns)
    assert left_out(meshes, library) == expected
    assert not index(meshes).published and not index(meshes, library / "sub").published
    index(meshes, exclude="")
    assert left_out(meshes, library) == ""
    index(meshes, exclude=patterns)
    assert left_out(meshes, library) == expected


def test_patterns_add_up(meshes, library):
    index(meshes, library, exclude="a.obj")
    index(meshes, library, exclude="b.obj")
    assert left_out(meshes, library) == "ab"
    assert meshes.workspace.status().collections[0].sources[0].exclude == ["a.obj", "b.obj"]


def test_a_source_in_an_excluded_folder_is_read(meshes, library):
    index(meshes, library, exclude="old")
    index(meshes, library / "old")
    for sources in ([], [library]):
        assert not index(meshes, *sources).published
    assert left_out(meshes, library) == "ce"


def test_excluding_many_files_needs_no_permission_and_keeps_their_tags(meshes, library):
    index(meshes, library, write_parts(library / "drafts", range(10, 40)))
    meshes.tag("part-10.obj", add="idea")
    assert index(meshes, exclude="drafts").removed == 30
    index(meshes, exclude="")
    assert meshes.model("part-10.obj").tags == ["idea"]


def test_what_was_taken_from_an_inbox_is_not_dropped(meshes, library):
    index(meshes, library, keep_missing=True)
    (library / "old" / "b.obj").unlink()
    index(meshes, exclude="old")
    assert left_out(meshes, library) == "ce"
