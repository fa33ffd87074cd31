"""An output replaces only Veduta's own unedited earlier output, unless it is forced."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

from pipeline.parts import index, write_parts
from veduta import Veduta
from veduta.figures import save_figure
from veduta.outputs import Output, write_outputs
from veduta_schemas.errors import UsageError


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


NAMES = st.sampled_from(["a", "b", "sub/c"])
STEPS = st.lists(st.tuples(st.sampled_from(["user", "veduta"]), st.sets(NAMES, min_size=1)))


@given(STEPS)
def test_no_sequence_of_exports_and_edits_loses_a_users_bytes(tmp_path_factory, steps):
    folder, users, exported = tmp_path_factory.mktemp("out"), {}, {}
    (folder / "sub").mkdir()
    for number, (actor, names) in enumerate(steps):
        files = {name: f"{actor} {number}".encode() for name in names}
        if actor == "user":
            users |= files
            for name, data in files.items():
                (folder / name).write_bytes(data)
        elif names & users.keys():
            with pytest.raises(UsageError, match="--force"):
                write_outputs(Output.folder(folder, files))
        else:
            write_outputs(Output.folder(folder, files))
            exported = files
        assert contents(folder) == exported | users


def test_outputs_of_two_kinds_share_a_folder(tmp_path):
    for kind in ("colmap", "html", "colmap"):
        write_outputs(Output.folder(tmp_path, {kind: kind.encode()}, kind=kind))
    assert contents(tmp_path).keys() == {"colmap", "html"}


def test_force_replaces_a_file_and_keeps_its_mode_and_its_other_names(tmp_path):
    (path := tmp_path / "mine").write_bytes(b"mine")
    path.chmod(0o600)
    os.link(path, tmp_path / "hard link")
    write_outputs(Output.file(path, b"new"), force=True)
    write_outputs(Output.file(path, b"newer"))
    assert contents(tmp_path) == {"mine": b"newer", "hard link": b"mine"}
    assert path.stat().st_mode & 0o777 == 0o600


def test_one_refused_or_failing_output_leaves_the_others_unwritten(tmp_path):
    def fail():
        raise OSError("the disk is full")

    (tmp_path / "mine").write_bytes(b"mine")
    first = Output.folder(tmp_path / "new" / "folder", {"a": b"a"})
    for second in (
        Output.file(tmp_path / "mine", b"b"),
        Output.file(tmp_path / "other", fail),
        Output.file(tmp_path / "new" / "folder", b"b"),
        Output.folder(tmp_path / "other", {"../escaped": b"b"}),
    ):
        with pytest.raises((UsageError, OSError)):
            write_outputs(first, second)
        assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_nothing_is_written_through_a_link_even_with_force(tmp_path):
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "a").write_bytes(b"theirs")
    (out := tmp_path / "out").mkdir()
    for name, target in {"file": theirs / "a", "dangling": theirs / "b", "folder": theirs}.items():
        (out / name).symlink_to(target)
    for output in (
        Output.file(out / "file", b"x"),
        Output.file(out / "dangling", b"x"),
        Output.folder(out / "folder", {"a": b"x"}),
        Output.folder(out, {"folder/a": b"x"}),
        Output.folder(out, {}, obsolete=["folder/a"]),
    ):
        with pytest.raises(UsageError, match="symbolic link"):
            write_outputs(output, force=True)
    assert contents(theirs) == {"a": b"theirs"}


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("old.png", {"metadata": {"Title": "Drawn by Veduta"}}),
        ("old.jpg", {"pil_kwargs": {"comment": "Drawn by Veduta"}}),
    ],
)
def test_a_plot_by_the_first_release_is_replaced_unless_it_was_edited(tmp_path, name, mark):
    Figure((1, 1)).savefig(tmp_path / name, dpi=110, **mark)
    with Image.open(tmp_path / name) as image:
        image.rotate(10).save(edited := tmp_path / f"edited-{name}")
    save_figure(Figure((2, 2)), tmp_path / name)
    assert Image.open(tmp_path / name).size == (220, 220)
    with pytest.raises(UsageError, match="--force"):
        save_figure(Figure((2, 2)), edited)


def test_every_command_that_plots_meshes_spares_a_photo_unless_forced(cli, tmp_path):
    index(Veduta(tmp_path / "store", "").meshes(), write_parts(tmp_path / "parts", range(2)))
    (tmp_path / "classes.csv").write_text("file,class\npart-0.obj,a\npart-1.obj,a\n")
    options = {"store": tmp_path / "store", "cwd": tmp_path}
    for command in ("show part-0.obj", "search --like part-0.obj", "eval classes.csv"):
        Image.new("RGB", (8, 8)).save(photo := tmp_path / "photo.jpg")
        arguments = [*command.split(), "--plot", photo]
        assert "--force" in cli(*arguments, status=2, **options).stderr
        assert Image.open(photo).size == (8, 8)
        cli(*arguments, "--force", **options)
        assert Image.open(photo).width > 100
