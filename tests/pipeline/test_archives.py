"""Archives are folders."""

import contextlib
import io
import shutil
import struct
import sys
import tarfile
import tracemalloc
import zipfile
import zlib
from collections import Counter

import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from ownership.library import ids_by_path, photo
from pipeline.archives import SUFFIXES, encrypted, pack, packed
from pipeline.parts import index, part, write, write_parts
from veduta import Veduta
from veduta_schemas.errors import InputError, UsageError
from veduta_schemas.limits import Limits
from veduta_workers.io.archives.archive import Archive
from veduta_workers.io.files import SourceReader, UnreadError
from veduta_workers.storage import open_store

pytestmark = pytest.mark.usefixtures("inline")
PARTS = {f"files/part-{seed}.obj": part(seed) for seed in range(3)}


@pytest.fixture
def meshes(tmp_path):
    return Veduta(tmp_path / "store").meshes()


@pytest.fixture
def kits(tmp_path):
    (tmp_path / "kits").mkdir()
    return tmp_path / "kits"


@pytest.fixture
def opened(monkeypatch):
    """Counts how often each archive is opened, by its name."""
    counts, original = Counter(), Archive.__init__

    def counting(self, path, *rest):
        counts[path.rpartition("/")[2]] += 1
        original(self, path, *rest)

    monkeypatch.setattr(Archive, "__init__", counting)
    return counts


def paths(meshes, below):
    return sorted(path.removeprefix(f"{below}/") for path in ids_by_path(meshes))


def gltf_files():
    return trimesh.exchange.gltf.export_gltf(trimesh.creation.box((1, 2, 3)))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_members_are_the_same_models_as_loose_files(meshes, kits, suffix):
    members = PARTS | {f"scene/{name}": data for name, data in gltf_files().items()}
    archive = pack(kits / f"kit.{suffix}", members | {"print.gcode": "G1", "empty.txt": ""})
    report = index(meshes, archive)
    assert (report.items, report.failed) == (4, [])
    assert report.unread == {".gcode": [f"{archive}!/print.gcode"]}
    assert meshes.source("part-1.obj") == part(1).encode()
    assert meshes.models(under=archive).total == 4

    for name, data in members.items():
        write(kits / "loose" / name, "").write_bytes(data.encode() if name in PARTS else data)
    assert index(meshes, kits / "loose").computed == 0
    assert {len(model.paths) for model in meshes.models().models} == {2}


def test_archives_in_a_bucket(meshes, s3_store, opened):
    bucket = open_store(s3_store, 10)
    for seed, suffix in enumerate(SUFFIXES):
        bucket.put(f"kits/kit.{suffix}", packed(suffix, {"a/part.obj": part(seed)}))
    assert index(meshes, f"{s3_store}/kits").items == len(SUFFIXES)
    assert meshes.source(f"{s3_store}/kits/kit.7z!/a/part.obj") == part(1).encode()
    opened.clear()
    assert not index(meshes).published and not opened


def test_photos_in_an_archive_are_posed(tmp_path):
    photos = Veduta(tmp_path / "store").photos()
    archive = pack(tmp_path / "trip.zip", {f"day/{n}.jpg": photo(n) for n in range(4)})
    photos.ingest(archive, jobs=1)
    assert {one.path for one in photos.site().photos} == {
        f"{archive}!/day/{n}.jpg" for n in range(4)
    }


def test_a_batch_opens_a_zip_once_and_a_run_unpacks_a_solid_archive_once(
    meshes, kits, opened, monkeypatch
):
    monkeypatch.setattr("veduta.pipeline.planner.Planner._batch_size", lambda self: 4)
    for start, name in enumerate(("a.zip", "b.zip", "c.7z")):
        pack(kits / name, {f"{n}.obj": part(8 * start + n) for n in range(8)})
    assert index(meshes, kits).computed == 24
    assert opened == {"a.zip": 1 + 2, "b.zip": 1 + 2, "c.7z": 1 + 1}  # The scan opens each too.


def test_copies_in_two_archives_do_not_unpack_them_for_each_data_package(meshes, kits, opened):
    members = {f"{n}/part.obj": part(n) for n in range(4)}
    members |= {f"{n}/datapackage.json": f'{{"keywords": ["kit {n}"]}}' for n in range(4)}
    for name in ("library.tar", "backup.tar"):
        pack(kits / name, members)
    index(meshes, kits)
    assert [model.tags for model in meshes.models().models] == [[f"kit {n}"] for n in range(4)]
    assert max(opened.values()) <= 3


def test_a_source_may_begin_with_a_tilde(meshes, kits, monkeypatch):
    pack(kits / "~old kit.zip", PARTS)
    monkeypatch.chdir(kits)
    assert index(meshes, "~old kit.zip").items == len(PARTS)


def test_a_rescan_opens_only_the_archives_that_changed(meshes, kits, opened):
    pack(kits / "a.zip", {"inner.7z": packed("7z", PARTS), "job.gcode": "G1"})
    pack(kits / "b.zip", {"one.obj": part(5), "two.obj": part(6)})
    pack(kits / "papers.tar", {"notes.txt": "no model"})
    (kits / "locked.zip").write_bytes(encrypted("zip", "a.obj", b"v"))
    first = index(meshes, kits)
    opened.clear()
    again = index(meshes)
    assert not opened and not again.published
    assert (again.items, again.failed, again.unread) == (5, first.failed, first.unread)

    pack(kits / "b.zip", {"one.obj": part(5), "three.obj": part(7)})
    report = index(meshes)
    assert (report.added, report.removed, report.computed, set(opened)) == (1, 1, 1, {"b.zip"})
    meshes.retry_failed()
    assert opened["locked.zip"] == 1


def test_members_that_an_earlier_run_did_not_finish_are_taken_up(meshes, kits, monkeypatch):
    pack(kits / "kit.zip", PARTS)
    write_parts(kits, [9])
    original = SourceReader.read_with_sides

    def failing(self, file):
        if file.path.endswith("part-1.obj"):
            raise UnreadError("could not be read: Input/output error")
        return original(self, file)

    with monkeypatch.context() as patch:
        patch.setattr(SourceReader, "read_with_sides", failing)
        assert index(meshes, kits).items == 3
    assert index(meshes).items == 4


BROKEN = {
    **{f"cut.{s}": (packed(s, PARTS), "cut short|damaged") for s in SUFFIXES},
    **{f"locked.{s}": (encrypted(s, "a.obj", b"v"), "is encrypted") for s in ("zip", "7z", "rar")},
    "login.zip": (b"<!DOCTYPE html><p>Sign in", "web page"),
    "nothing.7z": (b"", "is empty"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_an_unreadable_archive_is_reported_and_removes_nothing(meshes, kits, tmp_path, name):
    data, cause = BROKEN[name]
    if name.startswith("cut"):  # The plain tar file ends just where its second member would begin.
        data = data[: 1024 if name == "cut.tar" else len(data) * 2 // 3]
    archive = pack(kits / name, PARTS)
    index(meshes, kits)
    archive.write_bytes(data)
    for _ in range(2):
        report = index(meshes)
        assert (report.items, report.removed) == (3, 0)
        assert [failure.path for failure in report.failed] == [str(archive)]

    alone = Veduta(tmp_path / "store").meshes("alone")
    with pytest.raises(InputError, match=f"{name}: .*({cause})"):
        index(alone, archive)
    assert alone.snapshots() == []


def test_a_damaged_member_fails_alone(meshes, kits):
    data = bytearray(packed("zip", PARTS))
    data[data.index(b"part-1.obj") + 30] ^= 0xFF
    (kits / "kit.zip").write_bytes(data)
    report = index(meshes, kits)
    assert report.items == 2
    assert [(f.path[-10:], f.reason[:10]) for f in report.failed] == [("part-1.obj", "is damaged")]


@given(st.sampled_from(SUFFIXES), st.integers(0, 10**6), st.integers(1, 255))
def test_a_changed_byte_gives_the_right_content_or_a_clear_error(tmp_path, suffix, place, change):
    data = bytearray(packed(suffix, PARTS))
    data[place % len(data)] ^= change
    (path := tmp_path / f"kit.{suffix}").write_bytes(data)
    with SourceReader(Limits()) as reader, contextlib.suppress(UnreadError):
        contents = {reader.read(member) for member in reader.archive(str(path)).paths()}
        # A plain tar file has no checksum of its members' content.
        assert suffix == "tar" or contents <= {text.encode() for text in PARTS.values()}


def test_rar_says_what_it_needs_and_is_read_once_that_is_there(meshes, kits, monkeypatch):
    class NoLibrary:
        def find_spec(self, name, *rest):
            if name == "libarchive":
                raise AttributeError("undefined symbol: archive_version_number")

    pack(kits / "kit.rar", PARTS)
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "libarchive", raising=False)
        patch.setattr(sys, "meta_path", [NoLibrary(), *sys.meta_path])
        assert "libarchive" in index(meshes, write_parts(kits, [9])).failed[0].reason
    assert index(meshes).items == 4


@pytest.mark.parametrize("suffix", ["zip", "7z", "rar", "tar.gz"])
@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("ARCHIVE_MEMBERS", 4),
        ("ARCHIVE_BYTES", 1500),
        ("ARCHIVE_DEPTH", 1),
        ("UNPACKED_BYTES", 900),
    ],
)
def test_limits_count_nested_archives_too(tmp_path, kits, monkeypatch, suffix, setting, value):
    inner = packed(suffix, PARTS | {"files/part-0.obj": part(0) + "\n" * 1000})
    pack(kits / "kit.zip", {"top.obj": part(7), f"inner.{suffix}": inner})
    with monkeypatch.context() as patch:
        patch.setenv(f"VEDUTA_MAX_{setting}", str(value))
        (failure,) = index(Veduta(tmp_path / "store").meshes(), write_parts(kits, [9])).failed
    assert f"raise VEDUTA_MAX_{setting}" in failure.reason
    assert index(Veduta(tmp_path / "store").meshes()).items == 5


def traced_refusal(path, limits, cause):
    """Return the most memory that was in use while the archive was refused."""
    tracemalloc.start()
    try:
        with SourceReader(limits) as reader, pytest.raises(UnreadError, match=cause):
            reader.archive(str(path))
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_table_of_contents_past_a_limit_is_refused_before_it_is_built(tmp_path):
    many = pack(tmp_path / "many.zip", {str(n): "" for n in range(10_000)})
    assert traced_refusal(many, Limits(max_archive_members=10), "ARCHIVE_MEMBERS") < 10**6
    long = pack(tmp_path / "long.tar.gz", {"a/" * 10**6 + "x.obj": part(0)})
    assert traced_refusal(long, Limits(max_unpacked_bytes=10**4), "UNPACKED_BYTES") < 10**6
    traced_refusal(long, Limits(), "a name of over 4,096 characters")


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_member_unpacks_no_more_than_it_says(tmp_path, method):
    with zipfile.ZipFile(path := tmp_path / "kit.zip", "w", method) as archive:
        archive.writestr("honest.obj", part(0) * 50)
        archive.writestr("false.obj", bytes(10**6))
        archive.getinfo("false.obj").file_size = 10
    with SourceReader(Limits()) as reader:
        assert reader.read(f"{path}!/honest.obj") == part(0).encode() * 50
        with pytest.raises(UnreadError, match="is damaged"):
            reader.read(f"{path}!/false.obj")


@pytest.mark.parametrize("suffix", ["zip", "7z", "rar", "tar"])
def test_names_are_made_plain_and_stay_inside(meshes, kits, suffix):
    names = ["dos\\a.obj", "../../a.obj", "/a.obj", "./Gehäuse.obj", "__MACOSX/x.obj", "b/._a.obj"]
    archive = pack(kits / f"kit.{suffix}", {name: part(n) for n, name in enumerate(names)})
    index(meshes, kits)
    assert paths(meshes, f"{archive}!") == ["Gehäuse.obj", "a (2).obj", "a.obj", "dos/a.obj"]
    assert meshes.source("a (2).obj") == part(2).encode()


def test_zip_names_without_the_utf8_flag(meshes, kits):
    names = {b"#######": "Träger.".encode("cp437"), b"%%%%%%%": "Größ.".encode()}
    names[b"&&&&&&&"] = russian = "деталь.".encode("cp866")
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for seed, placeholder in enumerate(names):
            info = zipfile.ZipInfo(f"{placeholder.decode()}obj")
            body = struct.pack("<BI", 1, zlib.crc32(russian + b"obj")) + "деталь.obj".encode()
            info.extra = struct.pack("<HH", 0x7075, len(body)) + body
            archive.writestr(info, part(seed))
    data = file.getvalue()
    for placeholder, name in names.items():
        data = data.replace(placeholder, name)
    (kits / "kit.zip").write_bytes(data)
    index(meshes, kits)
    assert paths(meshes, kits / "kit.zip!") == ["Größ.obj", "Träger.obj", "деталь.obj"]


def test_a_tar_files_hard_links_are_read_and_its_symbolic_links_are_not(meshes, kits):
    secret = write(kits.parent / "secret.obj", part(1))
    with tarfile.open(pack(kits / "kit.tar", {"a.obj": part(0)}), "a") as archive:
        for name, kind, target in [("b", tarfile.LNKTYPE, "a.obj"), ("c", tarfile.SYMTYPE, secret)]:
            info = tarfile.TarInfo(f"{name}.obj")
            info.type, info.linkname = kind, str(target)
            archive.addfile(info)
    assert not index(meshes, kits).failed
    assert paths(meshes, kits / "kit.tar!") == ["a.obj", "b.obj"]


def test_a_member_reads_no_side_file_outside_its_archive(meshes, kits):
    files = gltf_files()
    scene = files.pop("model.gltf").replace(b'"gltf_buffer', b'"../gltf_buffer')
    for name, data in files.items():
        (kits / name).write_bytes(data)
    (kits / "loose").mkdir()
    (kits / "loose" / "model.gltf").write_bytes(scene)
    pack(kits / "kit.zip", {"model.gltf": scene})
    report = index(meshes, kits)
    assert (report.items, [f.path for f in report.failed]) == (1, [f"{kits}/kit.zip!/model.gltf"])


def test_folders_named_like_archives_are_folders(meshes, kits):
    for seed, name in enumerate(("a.zip", "b.zip!", "Wow!")):
        write_parts(kits / name, [seed])
    assert index(meshes, kits).items == 3
    assert meshes.source("part-1.obj") == part(1).encode()


def test_a_path_inside_an_archive_is_no_source(meshes, kits):
    with pytest.raises(UsageError, match="--exclude"):
        index(meshes, f"{pack(kits / 'kit.zip', PARTS)}!/files")


@pytest.mark.parametrize("as_source", [False, True])
def test_zipping_and_unzipping_a_folder_keeps_ids_and_tags(meshes, kits, as_source):
    folder, archive = write_parts(kits / "gears", range(25)), kits / "gears.zip"
    index(meshes, folder if as_source else kits)
    write(folder / "part-0.obj", part(99))  # Its id now differs from its digest.
    index(meshes)
    meshes.tag("part-0.obj", add="printed")
    before = sorted(ids_by_path(meshes).values())

    def check(old, new, path):
        (report,) = meshes.workspace.move(old, new) if as_source else [index(meshes)]
        assert (report.items, report.computed, report.warnings) == (25, 0, [])
        assert sorted(ids_by_path(meshes).values()) == before
        assert meshes.model(path).tags == ["printed"]

    shutil.make_archive(folder, "zip", folder)
    shutil.rmtree(folder)
    check(folder, archive, f"{archive}!/part-0.obj")
    shutil.unpack_archive(archive, folder)
    archive.unlink()
    check(archive, folder, folder / "part-0.obj")
