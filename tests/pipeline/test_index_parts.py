"""However a collection grew and shrank, its index is that of the files it now has."""

import os

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pipeline.parts import index, write_parts
from veduta import Veduta
from veduta.meshes import parts
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.paths import Paths, pack_paths


def test_parts_are_shared_between_snapshots_and_change_no_ranking(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_MODELS", 4)
    folder, veduta = write_parts(tmp_path / "parts", range(12)), Veduta(tmp_path / "store", "")
    grown, fresh = veduta.meshes("grown"), veduta.meshes("fresh")

    def held():
        return {s for name, s in grown.snapshot().manifest.segments.items() if "part" in name}

    index(grown, folder)
    first = held()
    os.remove(grown.snapshot().opened(MeshIndex).paths.of(5)[0])  # noqa: PTH107
    index(grown, write_parts(folder, [12]))
    assert len(first) == 3 and first < held()
    index(fresh, folder)
    a, b = (one.snapshot().opened(MeshIndex).columns for one in (grown, fresh))
    np.testing.assert_array_equal(a.take("key"), b.take("key"))
    picture = grown.thumbnail("part-12.obj")
    assert grown.search(picture, k=20).results == fresh.search(picture, k=20).results
    assert len(grown.search(picture, k=20).results) == 12

    assert grown.remove_sources(folder).items == 0
    assert grown.search(picture).results == grown.models().models == []


_PATHS = st.lists(st.text("ab-.0\udcff", min_size=1, max_size=2), min_size=1, max_size=3)


@given(st.lists(_PATHS.map(lambda names: "/" + "/".join(names)), min_size=1, unique=True))
def test_paths_are_found_by_their_folder_and_by_their_end(paths):
    packed = Paths(Bundle(pack_paths([[path] for path in paths])))
    for model, path in enumerate(paths):
        folder, _, name = path.rpartition("/")
        assert packed.of(model) == [path]
        inside = {m for m, p in enumerate(paths) if f"{p}/".startswith(f"{folder}/")}
        assert set(packed.under(folder)) == inside
        assert set(packed.ending_with(name)) == {
            m for m, p in enumerate(paths) if p.endswith(f"/{name}")
        }
