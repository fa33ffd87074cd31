"""A store that release 0.1.0 wrote on Windows opens whole.

It is `format_1/` with its paths spelt as Windows would. As a share, `//proc/self/cwd` opens on
Linux too, so runs can scan it.
"""

import hashlib
import json
import re
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from veduta import Veduta
from veduta_schemas.record import escaped
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.paths import Paths, pack_paths

STORED = Path(__file__).parent / "format_1"
HERE = "/proc/self/cwd"
SHARE = "/" + HERE


def as_on_windows(root, monkeypatch, tmp_path):
    """Return the store with its paths below `root`, and what 0.1.0 answered from it."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    for inbox in ("inbox", "photo-inbox"):
        Path(inbox).mkdir(exist_ok=True)

    def backslashed(path):
        return path.replace(HERE, root).replace("/", "\\")

    def in_json(text, encode):
        return re.sub(f'"({HERE}[^"]*)"', lambda at: json.dumps(encode(backslashed(at[1]))), text)

    def rewrite(folder, segment, encode):
        bundle = Bundle.decode((folder / segment["sha256"]).read_bytes())
        arrays = dict(bundle.arrays)
        if "path_bytes" in bundle:
            paths = map(Paths(bundle).of, range(len(bundle["ids"])))
            arrays |= pack_paths([map(backslashed, of_item) for of_item in paths])
        if "record" in bundle:
            record = in_json(bundle["record"].tobytes().decode(), encode)
            arrays["record"] = np.frombuffer(record.encode(), np.uint8)
        data = safetensors.numpy.save(arrays, {"format": "1"})
        segment.update(sha256=hashlib.sha256(data).hexdigest(), size=len(data))
        (folder / segment["sha256"]).write_bytes(data)

    for file in [*Path("store").glob("*/*/snapshots/*"), *Path("store").glob("schedules/*")]:
        document = json.loads(in_json(file.read_text().splitlines()[0], escaped))
        if "catalog" in document:
            rewrite(file.parent.with_name("segments"), document["catalog"], escaped)
            for segment in document["segments"].values():
                rewrite(file.parent.with_name("segments"), segment, str)
        body = json.dumps(document, separators=(",", ":")).encode()
        file.write_bytes(b"%s\n%d\n" % (body, zlib.crc32(body)))
    return Veduta("store"), json.loads(Path("expected.json").read_text().replace(HERE, root))


@pytest.mark.parametrize("root", ["C:/My Files", SHARE])
def test_meshes_keep_their_ids_and_sources(inline, monkeypatch, tmp_path, root):
    veduta, expected = as_on_windows(root, monkeypatch, tmp_path)
    meshes = veduta.meshes("silhouette")
    paths = {hit["id"]: hit["path"] for hit in expected["silhouette"]["results"]}

    def check():
        assert {hit.id: hit.path for hit in meshes.search(mesh="ring.stl").results} == paths
        assert {file.id: file.path for file in meshes.snapshot().files()} == paths
        assert paths[meshes.tag("box.stl", add="box").results[0].id].endswith("/box.stl")
        sources = veduta.status("silhouette").collections[0].sources
        assert [(s.location, s.keep_missing) for s in sources] == [
            (f"{root}/inbox", True),
            (f"{root}/models", False),
        ]
        assert veduta.schedules.list()[0].sources == [f"{root}/models"]

    check()
    meshes.restore(meshes.snapshots()[0].number)
    check()
    if root == SHARE:
        report = meshes.index(f"{root}/models")
        assert (report.added, report.removed, report.failed) == (0, 0, [])
        check()
        Path("models/cone.stl").unlink()
        assert meshes.index().removed_files == [f"{root}/models/cone.stl"]


def test_photos_keep_their_ids_names_and_exclusions(inline, monkeypatch, tmp_path):
    veduta, expected = as_on_windows(SHARE, monkeypatch, tmp_path)
    photos, (old,) = veduta.photos(), expected["photos"]["sites"]

    def check():
        site, found = photos.site("The square"), photos.sites()
        paths = {photo.id: photo.path for photo in site.photos}
        assert (site.id, paths) == (old["id"], {p["id"]: p["path"] for p in old["photos"]})
        assert {path for cluster in site.layers[0] for path in cluster.photos} == {*paths.values()}
        assert [p.path for p in found.unplaced] == [f"{SHARE}/photos/square0-004.jpg"]
        assert [(len(one.ids), one.applied) for one in found.exclusions] == [(1, True), (2, True)]
        assert {p.path for p in photos.photos().results} >= {*paths.values()}

    check()
    report = photos.ingest()
    assert (report.items, report.added, report.removed, report.failed) == (6, 0, 0, [])
    check()
