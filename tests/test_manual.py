"""The demo works, and the manual's commands, examples and links work on what it made."""

import contextlib
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

from veduta import Veduta
from veduta.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
ONLY_PARSED = re.compile(
    r"veduta (demo|serve|worker|scheduler|fetch)|--queue|--no-wait|/srv/|s3://photos"
)
"""These never end, need services, or are the fixture `demo`. Other tests run them."""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    found = (re.search(r"(?:^|bin/|\$\(|scheduler )(veduta .*?)\)?$", line) for line in lines)
    return [one[1] for one in found if one]


@pytest.fixture(scope="module")
def demo(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("demo")
    return folder, cli("demo", folder).stdout


@pytest.fixture
def home(demo, tmp_path, monkeypatch):
    """A folder with the files that the manual names."""
    folder, _ = demo
    (tmp_path / "Pictures").mkdir()
    for target, names in {
        "models": ["models"],
        "photos": ["photos", "trip", "Pictures/trip"],
        "query.jpg": ["photo.jpg"],
        "models/bolt.stl": ["bracket.stl"],
        "photos/square0-001.jpg": ["new.jpg", "street.jpg"],
    }.items():
        for name in names:
            (tmp_path / name).symlink_to(folder / target)
    (tmp_path / "queries.csv").write_text("file,relevant\nphoto.jpg,pots\n")
    (tmp_path / "classes.csv").write_text("file,class\nteapot.stl,pots\nmug.stl,pots\n")
    (tmp_path / "test.cla").write_text("PSB 1\n1 2\n\npots 0 2\nteapot\nmug\n")
    monkeypatch.setenv("VEDUTA_CACHE", str(Veduta().settings.cache))
    monkeypatch.setenv("VEDUTA_STORE", str(shutil.copytree(folder / "store", tmp_path / "store")))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("VEDUTA_TOKEN", "0123456789abcdef")
    monkeypatch.chdir(tmp_path)


def test_the_demo_finds_its_teapot_and_places_every_photo(demo, cli, tmp_path):
    folder, printed = demo
    assert re.search(r"^1 .*teapot\.stl$", printed, re.M)
    assert "Placed 36 in one site" in printed
    for name in ("search.png", "sites.png"):
        assert np.array(Image.open(folder / name).convert("L")).std() > 20
    (tmp_path / "mine.txt").touch()
    assert "holds other files" in cli("demo", tmp_path, status=2).stderr


@pytest.mark.parametrize("page", [*filter(commands, PAGES)], ids=lambda page: page.name)
def test_a_pages_commands_work(page, home):
    site = Veduta().photos().site().id
    names = {"SITE": site, "fcff5a00": site, "north-1.jpg": "square0-002.jpg"}
    names |= {"south-4.jpg": "square0-003.jpg", "mirror.jpg": "square0-004.jpg"}
    for line in commands(page):
        words = [names.get(word, word) for word in shlex.split(line, comments=True)[1:]]
        if ONLY_PARSED.search(line):
            command = typer.main.get_command(app)
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            command.make_context(line, words)
        else:
            words = [word for word in words if not word.startswith("s3://")]
            done = CliRunner().invoke(app, words, catch_exceptions=False)
            assert done.exit_code == 0, line + done.output


@pytest.mark.parametrize(
    "name", ["README", "python-api", "duplicates", "photo-sites", "photo-search", "web", "http-api"]
)
def test_a_pages_python_runs(name, home):
    (page,) = (page for page in PAGES if page.stem == name and page.parent.name != "benchmarks")
    site = Veduta().photos().site().id
    assert blocks(page, "python")
    for example in blocks(page, "python"):
        exec(example.replace("fcff5a00", site), {"veduta": Veduta()})


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target, headings = page.parent / path if path else page, []
            with contextlib.suppress(OSError, ValueError):
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            anchors = {"", *(re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings)}
            if not target.exists() or anchor not in anchors:
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
