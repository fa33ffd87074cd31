"""What differs between Linux, macOS and Windows, tested on whichever of them runs this."""

import errno
import json
import ntpath
import os
import shutil
import signal
import subprocess
import sys
from datetime import timedelta
from functools import partial
from pathlib import Path, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.parts import index, part, write, write_parts
from veduta import Veduta
from veduta.cli.output import say
from veduta.outputs import Output, write_outputs
from veduta.photos.exports.names import nested_names
from veduta.sources import listing
from veduta.sources.listing import ancestors, as_indexed, covers, list_source, normal_location
from veduta.sources.moves import moved_path
from veduta.sources.patterns import added_patterns, excludes
from veduta.sources.selection import enclosing
from veduta_schemas import locations
from veduta_schemas.errors import UsageError
from veduta_schemas.locations import absolute, from_format_1, native, parent, portable_name
from veduta_schemas.sources import Source
from veduta_workers.execution import machine
from veduta_workers.io.files import side_path
from veduta_workers.processes import describe_exit, start_module
from veduta_workers.storage import folder as folder_store

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX names or signals")
PHOTOS = "upgrade/format_1/photos"
NAMES = st.lists(st.text("aB é!#", min_size=1, max_size=4).map("x{}x".format), max_size=4)
ROOTS = st.sampled_from(["C:\\", "d:/", "\\\\nas\\models\\", "\\\\?\\C:\\"])


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(locations, "SYSTEM", ntpath)


@pytest.mark.parametrize(
    ("typed", "remembered"),
    [
        ("C:\\Users\\Ann\\Models\\", "C:/Users/Ann/Models"),
        ("c:/Users\\Ann/./Old/../Models", "C:/Users/Ann/Models"),
        ("d:\\", "D:/"),
        ("\\\\nas\\models\\", "//nas/models"),
        ("\\\\?\\C:\\Models", "C:/Models"),
        ("\\\\?\\UNC\\nas\\models\\kits", "//nas/models/kits"),
        (PureWindowsPath("C:/kits/gears.zip!/gear.stl"), "C:/kits/gears.zip!/gear.stl"),
        ("s3://bucket/back\\slash/", "s3://bucket/back\\slash"),
    ],
)
def test_a_windows_path_has_one_spelling(windows, typed, remembered):
    assert absolute(typed) == absolute(remembered) == remembered


@pytest.mark.parametrize(
    ("stored", "read"),
    [
        ("c:\\Models\\a.stl", "C:/Models/a.stl"),
        ("D:\\", "D:/"),
        ("\\\\nas\\models\\", "//nas/models"),
        ("\\\\?\\C:\\Models", "C:/Models"),
        ("/models/a\\b.stl", "/models/a\\b.stl"),
        ("s3://bucket/a\\b.stl", "s3://bucket/a\\b.stl"),
    ],
)
def test_only_the_windows_paths_of_format_1_are_respelt(stored, read):
    assert from_format_1(stored) == read


@given(ROOTS, NAMES, NAMES.filter(bool))
def test_a_windows_source_holds_its_files_and_their_side_files(windows, root, above, below):
    folder = absolute(root + "\\".join(above))
    path = absolute(root + "\\".join([*above, *below]))
    sources = {folder: Source(location=folder)}
    assert PureWindowsPath(path).relative_to(folder).parts == tuple(below)
    assert covers(folder, path) and folder in ancestors(path)
    assert list(enclosing(path, sources)) == [sources[folder]]
    assert PureWindowsPath(parent(path)) == PureWindowsPath(path).parent
    assert side_path(path, "a.bin") == PureWindowsPath(path).with_name("a.bin").as_posix()
    assert moved_path(path, [(folder, "E:/")]) == "E:/" + "/".join(below)
    assert absolute(native(path)) == path


@pytest.mark.parametrize(
    ("path", "extended"),
    [
        ("C:/", "\\\\?\\C:\\"),
        ("C:/Models/aux.stl", "\\\\?\\C:\\Models\\aux.stl"),
        ("//nas/models", "\\\\?\\UNC\\nas\\models\\"),
        ("//nas/models/a.stl", "\\\\?\\UNC\\nas\\models\\a.stl"),
    ],
)
def test_windows_is_given_the_extended_form(windows, path, extended):
    assert native(path) == extended


def test_patterns_and_ends_of_paths_may_have_backslashes_on_windows(windows):
    typed = ["c:\\Models\\Old", "drafts\\*.stl"]
    source = Source(location="C:/Models", exclude=added_patterns("C:/Models", (), typed))
    paths = ["Old/a.stl", "drafts/a.stl", "new/Old/a.stl"]
    assert [excludes(source, f"C:/Models/{path}") for path in paths] == [True, True, False]
    assert as_indexed("kits\\gear.stl") == "kits/gear.stl"


@posix_only
def test_elsewhere_a_backslash_is_part_of_a_name():
    assert normal_location("/models/a\\b.stl") == "/models/a\\b.stl"


def test_a_source_takes_the_letter_case_of_the_disk(tmp_path, monkeypatch):
    (tmp_path / "Mode\u0301les").mkdir()
    monkeypatch.setattr(listing, "folds_case", lambda: True)
    monkeypatch.setattr(listing, "_exists", lambda path: True)
    assert normal_location(tmp_path / "modéles" / "New") == absolute(tmp_path / "Mode\u0301les/New")


@pytest.fixture
def recased(inline, tmp_path, monkeypatch):
    """A store whose inbox `parts`, from which one of two files was taken, is now called `Parts`."""
    veduta = Veduta(tmp_path / "store")
    index(veduta.meshes(), write_parts(tmp_path / "lib/parts", [0, 1]), keep_missing=True)
    veduta.schedules.add("daily", tmp_path / "lib/parts", every=timedelta(1))
    (tmp_path / "lib/parts/part-0.obj").unlink()
    (tmp_path / "lib/parts").rename(tmp_path / "lib/Parts")
    monkeypatch.setattr(listing, "folds_case", lambda: True)
    monkeypatch.setattr(listing, "_exists", lambda path: True)
    return veduta


def held(veduta):
    snapshot = veduta.meshes().snapshot()
    sources = veduta.status().collections[0].sources
    return [(s.location, s.keep_missing) for s in sources], [f.path for f in snapshot.files()]


@pytest.mark.parametrize("named", [[], ["parts"], ["Parts"]])
def test_a_source_renamed_by_letter_case_stays_one_inbox(recased, tmp_path, named):
    report = index(recased.meshes(), *(tmp_path / "lib" / name for name in named))
    folder = absolute(tmp_path / "lib/Parts")
    assert held(recased) == ([(folder, True)], [f"{folder}/part-{n}.obj" for n in (0, 1)])
    assert (report.computed, report.moved) == (0, 2)


def test_a_source_renamed_by_letter_case_can_be_removed(recased, tmp_path):
    with pytest.raises(UsageError, match="the schedule daily would add that source again"):
        recased.meshes().remove_sources(tmp_path / "lib/parts")
    recased.schedules.remove("daily")
    recased.meshes().remove_sources(tmp_path / "lib/parts")
    assert held(recased) == ([], [])


def test_a_source_renamed_by_letter_case_can_be_moved(recased, tmp_path):
    new = absolute(shutil.copytree(tmp_path / "lib/Parts", tmp_path / "new"))
    recased.move(tmp_path / "lib/Parts", new)
    assert held(recased) == ([(new, True)], [f"{new}/part-{n}.obj" for n in (0, 1)])
    assert recased.schedules.list()[0].sources == [new]


@given(st.text(min_size=1) | st.sampled_from(["NUL", "com1.jpg", "aux .tar.gz", "a.", "12:30"]))
def test_windows_allows_a_portable_name(name):
    safe = portable_name(name)
    assert portable_name(safe) == safe
    assert PureWindowsPath(safe).parts == (safe,) and not safe.endswith((".", " "))
    assert safe.partition(".")[0].strip().upper() not in ("NUL", "COM1", "AUX")
    assert not set(safe) & set('<>:"|?*\\')


@pytest.mark.parametrize("names", [["..\\up.jpg"], ["C:x.jpg"], ["nul.jpg"], ["a.jpg", "A.JPG"]])
def test_an_export_writes_no_name_that_windows_would_misread(windows, tmp_path, names):
    with pytest.raises(UsageError, match=r"Windows allows|two outputs"):
        write_outputs(Output.folder(tmp_path, dict.fromkeys(names, b"photo")), force=True)
    assert not list(tmp_path.iterdir())


def test_photos_get_distinct_names_that_windows_allows(windows, tmp_path):
    names = nested_names(["C:/a.jpg", "day 1./12:30.jpg", "day 1_/12?30.JPG", "AUX/con.jpg"])
    assert names == ["C_/a.jpg", "day 1_/12_30.jpg", "day 1_/12_30-2.JPG", "_AUX/_con.jpg"]
    write_outputs(Output.folder(tmp_path, dict.fromkeys(names, b"photo")))
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) == 4


@posix_only
def test_listing_asks_the_disk_a_fixed_number_of_times_for_each_folder(tmp_path, monkeypatch):
    depth, calls = 200, []
    for level in range(1, depth + 1):
        write(tmp_path.joinpath(*["d"] * level, "a.obj"), "")
    for name, call in (("stat", os.stat), ("lstat", os.lstat)):
        monkeypatch.setattr(os, name, lambda *a, call=call, **k: calls.append(1) or call(*a, **k))
    found = list_source(Source(location=str(tmp_path)), frozenset({".obj"}), frozenset()).found
    assert len(found) == depth and len(calls) < 3 * depth


@pytest.fixture
def blocked(monkeypatch):
    """`blocked[path] = n` makes the next n tries to replace or delete it fail, as Windows does."""
    tries = {}

    def refusing(call):
        def attempt(*paths, **options):
            if tries.get(paths[-1], 0) > 0:
                tries[paths[-1]] -= 1
                raise PermissionError(errno.EACCES, "Access is denied", str(paths[-1]))
            return call(*paths, **options)

        return attempt

    monkeypatch.setattr(folder_store, "_OPEN_FILES_BLOCK", True)
    monkeypatch.setattr(folder_store, "_IN_USE_PATIENCE_S", 0.3)
    for name in ("replace", "unlink"):
        monkeypatch.setattr(Path, name, refusing(getattr(Path, name)))
    return tries


def test_a_store_outwaits_a_reader_and_names_a_file_that_stays_in_use(tmp_path, blocked):
    store = folder_store.FolderStore(tmp_path, patience_s=0)
    store.put("key", b"old")
    blocked[tmp_path / "key"] = 2
    store.put("key", b"new")
    blocked[tmp_path / "key"] = 1000
    store.put("key", b"new")
    with pytest.raises(folder_store.InUseError, match="key is read-only, or is in use"):
        store.put("key", b"newer")
    assert store.get("key") == b"new"


@pytest.mark.slow
def test_gc_leaves_a_segment_that_a_server_has_mapped(inline, tmp_path, blocked):
    veduta = Veduta(tmp_path / "store")
    index(veduta.meshes(), write_parts(tmp_path / "parts", [0]))
    old = set(tmp_path.glob("store/collections/meshes/segments/*"))
    index(veduta.meshes(), write(tmp_path / "parts/part-0.obj", part(1)).parent)
    used = {segment.sha256 for segment in veduta.meshes().snapshot().manifest.every_segment()}
    mapped, *others = (path for path in old if path.stem not in used)
    blocked[mapped] = 1000
    assert "in use" in veduta.gc(keep_days=0).skipped[0]
    assert mapped.exists() and others and not any(map(Path.exists, others))


def test_a_childs_standard_input_is_not_the_pipe_that_it_reads(tmp_path):
    write(
        tmp_path / "listener.py",
        "import sys; from veduta_workers.processes import take_standard_input\n"
        "pipe = take_standard_input(); print(repr(sys.stdin.read()), pipe.read())",
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    child = start_module("listener", env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert child.communicate(b"request")[0].strip() == b"'' b'request'"


def test_a_crash_on_windows_is_named_by_its_exception():
    assert describe_exit(3221225477) == "crashed with exception 0xC0000005"


@pytest.mark.parametrize(("used", "stopped"), [(800, []), (950, [2])])
def test_only_the_largest_process_of_a_full_container_is_stopped(
    tmp_path, monkeypatch, used, stopped
):
    write(tmp_path / "memory.max", "1000\n")
    write(tmp_path / "memory.stat", f"anon {used}\nfile 50\nanon_thp 0\n")
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    monkeypatch.setattr(machine.psutil, "pids", lambda: [1, 2, 3])
    monkeypatch.setattr(machine, "resident_bytes", {1: 50, 2: 450, 3: 300}.get)
    assert [pid for pid in (2, 3) if machine.fills_container(pid)] == stopped
    assert machine.memory_bytes() == 1000


def test_a_name_cannot_fake_a_line_of_output(capsys):
    say("Added: a\nRemoved: b\r\u2028.stl", "Done")
    assert capsys.readouterr().out.splitlines() == ["Added: a\\nRemoved: b\\x0d\\u2028.stl", "Done"]


@pytest.mark.slow
def test_a_name_is_printed_whatever_the_consoles_encoding(inline, tmp_path, cli):
    index(Veduta(tmp_path / "store").meshes(), write(tmp_path / "歯車.obj", part(0)))
    legacy = {"PYTHONIOENCODING": "cp1252"}
    printed = cli("models", store=tmp_path / "store", env=legacy, encoding="utf-8").stdout
    assert "歯車.obj" in printed or "\\u6b6f\\u8eca.obj" in printed


def with_import_hook(folder, module, action):
    """Return an environment in which every Python process does `action` on importing `module`."""
    write(
        folder / "hook" / "sitecustomize.py",
        "import os, signal, sys, time\n"
        "class Hook:\n"
        "    def find_spec(self, name, *rest):\n"
        f"        if name == {module!r}:\n"
        + "".join(f"            {line}\n" for line in action.splitlines())
        + "sys.meta_path.insert(0, Hook())\n",
    )
    return {"PYTHONPATH": os.pathsep.join([str(folder / "hook"), *sys.path])}


@posix_only
@pytest.mark.parametrize("module", ["typer", "numpy"])
def test_ctrl_c_during_start_up_prints_no_traceback(tmp_path, cli, module):
    action = "try: os.kill(os.getpid(), signal.SIGINT); time.sleep(9)\nfinally: raise ImportError"
    done = cli(
        "models",
        env=with_import_hook(tmp_path, module, action),
        status=None,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert done.returncode in (130, -signal.SIGINT) and done.stderr == ""


@pytest.mark.slow
def test_without_pycolmap_all_but_poses_work_and_a_later_run_adds_those(tmp_path, cli):
    env = with_import_hook(tmp_path, "pycolmap", "raise ModuleNotFoundError(name)")
    run = partial(cli, store=tmp_path / "store", env=env)
    parts, photos = write_parts(tmp_path / "parts", [0]), Path(__file__).parent / PHOTOS
    run("index", parts, "--method", "silhouette", "--jobs", "1")
    assert "camera poses need pycolmap" in run("ingest", photos, "--jobs", "1").stderr
    assert len(json.loads(run("photos", "--json").stdout)["results"]) == 5
    assert "need pycolmap" in run("locate", photos / "square0-000.jpg", status=1).stderr
    others = "import veduta.web.server, veduta_workers.execution.queries, veduta.scheduler"
    subprocess.run([sys.executable, "-c", others], env=os.environ | env, check=True)
    run("ingest", "--jobs", "1", env={})
    assert [len(s["photos"]) for s in json.loads(run("sites", "--json").stdout)["sites"]] == [5]
