"""Sources as people really have them, and as they change between runs."""

import json
import os
import shutil
import threading

import pytest

from pipeline.parts import index, names, part, published, write, write_parts
from veduta import Settings, Veduta
from veduta.sources.listing import list_source
from veduta_schemas.errors import InputError, UnavailableError, UsageError
from veduta_schemas.sources import Source


@pytest.fixture(scope="module")
def warm_store(tmp_path_factory):
    """A store that holds the results of parts 0 to 39, so most runs here compute nothing."""
    folder = tmp_path_factory.mktemp("warm")
    index(Veduta(folder / "store").meshes("first"), write_parts(folder / "parts", range(40)))
    return folder / "store"


@pytest.fixture
def meshes(warm_store, tmp_path):
    return Veduta(shutil.copytree(warm_store, tmp_path / "store")).meshes()


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


def test_a_second_run_computes_and_publishes_nothing(meshes, source):
    write_parts(source, [100, 101])
    write(source / "broken.stl", "")
    first, second = index(meshes, source), index(meshes, source)
    assert (first.computed, first.items, first.published) == (3, 2, True)
    assert (second.computed, second.snapshot, second.published) == (0, first.snapshot, False)
    assert second.failed == first.failed
    assert first.failed[0].path.endswith("broken.stl")
    assert "empty" in first.failed[0].reason


def test_renames_and_copies_cost_nothing_and_every_path_is_kept(meshes, source):
    index(meshes, write_parts(source, range(3)))
    (source / "part-0.obj").rename(source / "renamed.obj")
    write(source / "a" / "part-1.obj", part(1))
    write(source / "b" / "part-1.obj", part(2))
    report = index(meshes)
    assert (report.computed, report.items, report.added, report.removed) == (0, 5, 3, 1)
    assert names(meshes) == ["part-1.obj"] * 3 + ["part-2.obj", "renamed.obj"]


def test_the_result_does_not_depend_on_history(meshes, source):
    index(meshes, write_parts(source, range(4)))
    write(source / "part-0.obj", part(9))
    (source / "part-1.obj").unlink()
    assert index(meshes, write_parts(source, [5])).changed == 1
    direct = meshes.workspace.meshes("direct")
    index(direct, source)
    ours, theirs = (one.search(mesh=source / "part-2.obj").results for one in (meshes, direct))
    assert [(h.path, h.score) for h in ours] == [(h.path, h.score) for h in theirs]


def test_a_source_named_before_stays_until_it_is_removed(meshes, source):
    index(meshes, write_parts(source / "a", [0]))
    index(meshes, write_parts(source / "b", [1]))
    assert names(meshes) == ["part-0.obj", "part-1.obj"]
    meshes.remove_sources(source / "a")
    assert names(meshes) == ["part-1.obj"]
    assert (source / "a" / "part-0.obj").exists()


def test_a_folder_takes_over_the_sources_inside_it(meshes, source):
    index(meshes, write_parts(source, range(3)) / "part-0.obj")
    index(meshes, source)
    (source / "part-0.obj").unlink()
    assert index(meshes).items == 2


def test_clutter_loops_and_odd_names(meshes, source, cli):
    odd = [os.fsdecode(b"caf\xe9 %41.OBJ"), "<b>\"q'\x1b[31m.obj", "é ü.obj"]
    for seed, name in enumerate(odd):
        write(source / name, part(seed))
    for clutter in ("._a.obj", ".git/a.obj", "__MACOSX/a.obj", "x/@eaDir/a.obj"):
        write(source / clutter, "junk")
    write(source / "parts.blend", "a scene")
    (source / "x" / "loop").symlink_to(source)
    os.mkfifo(source / "pipe.obj")
    report = index(meshes, source)
    assert (names(meshes), report.failed) == (sorted(odd), [])
    assert report.unread == {".blend": [str(source / "parts.blend")]}
    store = meshes.workspace.store.location
    found = cli("search", "--mesh", source / odd[0], "--json", store=store).stdout
    assert json.loads(found)["results"][0]["path"].endswith("caf\\xe9 %41.OBJ")
    assert "\x1b" not in cli("search", "--mesh", source / odd[0], store=store).stdout


@pytest.mark.parametrize("leave_mount_point", [False, True])
def test_an_unmounted_source_stops_the_run(meshes, source, leave_mount_point):
    index(meshes, write_parts(source, range(3)))
    before = published(meshes)
    shutil.rmtree(source)
    if leave_mount_point:
        source.mkdir()
    with pytest.raises(UnavailableError, match="nothing was changed"):
        index(meshes)
    assert published(meshes) == before


def test_an_unmounted_folder_behind_a_link_keeps_its_files(meshes, source, tmp_path):
    (write_parts(source, [0]) / "share").symlink_to(write_parts(tmp_path / "share", [1]))
    index(meshes, source)
    shutil.rmtree(tmp_path / "share")
    report = index(meshes, allow_removals=True)
    assert report.items == 2
    assert "nothing under it was removed" in report.warnings[0]


def test_a_former_mount_point_that_is_empty_counts_as_unseen(source):
    (write_parts(source, [0]) / "share").mkdir()
    known = Source(location=str(source), mounts=(str(source / "share"),))
    listing = list_source(known, frozenset({".obj"}), frozenset())
    assert listing.unseen == {str(source / "share"): "is no longer mounted"}
    assert listing.mounts == list(known.mounts)


def test_many_removals_need_permission(meshes, source):
    write_parts(source / "many", range(10, 35))
    index(meshes, write_parts(source, range(5)))
    shutil.rmtree(source / "many")
    held = index(meshes)
    assert (held.items, held.kept_missing) == (30, 25)
    assert "--allow-removals" in held.warnings[0]
    assert index(meshes, allow_removals=True).items == 5


def test_an_inbox_stays_an_inbox(meshes, source):
    index(meshes, write_parts(source, [0]), keep_missing=True)
    (source / "part-0.obj").unlink()
    index(meshes, source)
    index(meshes, write_parts(source / "sub", [1]))
    shutil.rmtree(source / "sub")
    assert index(meshes, source).items == 2


def test_a_file_being_copied_is_taken_up_once_whole(meshes, source):
    growing, done = write_parts(source, [0]) / "growing.obj", threading.Event()
    growing.write_text("#")

    def copy():
        while not done.wait(0.005):
            with growing.open("a") as file:
                file.write("#")

    writer = threading.Thread(target=copy)
    writer.start()
    try:
        during = index(meshes, source)
    finally:
        done.set()
        writer.join()
    assert during.items == 1
    assert "being" in during.failed[0].reason
    write(growing, part(1))
    assert (index(meshes).items, index(meshes).failed) == (2, [])


def test_a_file_past_a_limit_is_read_once_the_limit_is_raised(meshes, source):
    write_parts(source, [200])
    for limit in ({"max_file_bytes": 10}, {"max_faces": 3}):
        strict = Veduta(meshes.workspace.store.location, settings=Settings(**limit)).meshes()
        assert f"VEDUTA_{next(iter(limit)).upper()}" in index(strict, source).failed[0].reason
    assert index(meshes, source).items == 1


def test_side_files_are_part_of_a_mesh_but_only_inside_its_source(meshes, source, tmp_path):
    import trimesh

    files = trimesh.exchange.gltf.export_gltf(trimesh.creation.box().scene(), merge_buffers=True)
    (buffer,) = set(files) - {"model.gltf"}
    (tmp_path / buffer).write_bytes(files[buffer])
    scene = files["model.gltf"].decode()
    write(source / "inside.gltf", scene)
    write(source / "climbs.gltf", scene.replace(buffer, f"../{buffer}"))
    write(source / "absolute.gltf", scene.replace(buffer, str(tmp_path / buffer)))
    write(source / "linked" / "linked.gltf", scene)
    (source / "linked" / buffer).symlink_to(tmp_path / buffer)
    assert index(meshes, source).items == 0
    shutil.copy(tmp_path / buffer, source)
    failed = {failure.path.rpartition("/")[2] for failure in index(meshes).failed}
    assert failed == {"climbs.gltf", "absolute.gltf", "linked.gltf"}


def test_a_folder_without_meshes_is_an_error_that_names_what_it_has(meshes, source):
    write(source / "parts.blend", "a scene")
    with pytest.raises(InputError, match=r"no meshes in .* 1 \.blend"):
        index(meshes, source)


def test_another_recipe_takes_reindex(meshes, source):
    index(meshes, write_parts(source, [0]))
    with pytest.raises(UsageError, match="--reindex"):
        index(meshes, method="appearance")


def test_a_dry_run_counts_the_work_and_writes_nothing(meshes, source):
    write_parts(source, [0, 300, 301])
    before = list(meshes.workspace.store.list(""))
    report = index(meshes, source, dry_run=True)
    assert (report.added, report.computed, report.cpu_s > 0) == (3, 2, True)
    assert list(meshes.workspace.store.list("")) == before


def test_a_long_run_publishes_as_it_goes(meshes, source):
    eager = Veduta(
        meshes.workspace.store.location, settings=Settings(publish_every_s=0.001)
    ).meshes()
    index(eager, write_parts(source, range(400, 412)))
    sizes = [snapshot.items for snapshot in reversed(eager.snapshots())]
    assert len(sizes) > 1
    assert (sizes, sizes[-1]) == (sorted(set(sizes)), 12)


def test_exit_statuses_and_status_json(meshes, source, cli):
    store = meshes.workspace.store.location
    write(write_parts(source, [0]) / "broken.obj", "f 1 2 3\n")
    done = cli("index", source, "--method", "silhouette", store=store, status=3)
    assert "broken.obj" in done.stderr
    status = json.loads(cli("status", "-c", "meshes", "--json", store=store).stdout)
    assert (status["items"], status["failed"][0]["path"]) == (1, str(source / "broken.obj"))
    assert "absent" in cli("index", source / "absent", store=store, status=1).stderr
    assert "name" in cli("index", source, "-c", "../x", store=store, status=2).stderr
