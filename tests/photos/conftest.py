import secrets
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest
from PIL import Image
from PIL.ExifTags import Base

from photos.album import (
    SIZE,
    panorama,
    picture,
    scene,
    screenshot,
    shot,
    sphere,
    turned,
    write,
)
from veduta import Veduta
from veduta_workers.photos.geodesy import moved


@pytest.fixture(scope="session")
def veduta(tmp_path_factory):
    """One store for all: its collections share the features and matches of equal photos."""
    return Veduta(tmp_path_factory.mktemp("photo-store"), broker="")


@pytest.fixture
def photos(veduta):
    return veduta.photos(secrets.token_hex(4))


@pytest.fixture(scope="session")
def album(tmp_path_factory, veduta, cli):
    """Two places, one of them with tags, and every odd file, ingested by the command."""
    folder = tmp_path_factory.mktemp("album")
    truth = write(folder, range(12)) | write(folder / "other", range(9), seed=1, exif=False)

    def add(name, image, camera=None, **options):
        image.save(folder / name, **options)
        if camera:
            truth[name] = camera

    astray = replace(shot(12), geotag=moved(shot(12).geotag, 400, 0, 0))
    (folder / "astray.jpg").write_bytes(scene(0).jpeg(astray))
    truth["astray.jpg"] = astray
    sideways = Image.Exif()
    sideways[Base.Orientation] = 6
    add("sideways.jpg", picture(shot(13)).rotate(90, expand=True), shot(13), exif=sideways)
    add('<b>"é" $x$.png', picture(shot(14)), shot(14))
    shutil.copy(folder / "square0-001.jpg", folder / "z-copy.jpg")
    add("half.jpg", picture(shot(2)).resize((SIZE[0] // 2, SIZE[1] // 2)))
    add("crop.jpg", picture(shot(3)).crop((100, 60, 520, 400)))
    add("burst.jpg", picture(turned(shot(4), 3)))
    add("blank.jpg", Image.new("RGB", SIZE, "grey"))
    add("thumbnail.jpg", picture(shot(5)).resize((120, 90)))
    add("strip.jpg", panorama(shot(15), 180, 1350, 400))
    add("cylinder.jpg", panorama(shot(15), 360, 1440, 720), shot(15))
    add("sphere.jpg", sphere(shot(18)), shot(18))
    add("squashed.jpg", picture(shot(20)).resize((SIZE[0], 350)), shot(20))
    add("short-panorama.jpg", panorama(shot(16), 120, 900, 420), shot(16))
    add("screenshot.png", screenshot(picture(shot(17))), shot(17))
    add("elsewhere.jpg", picture(shot(0, seed=2), seed=2))
    done = cli("ingest", folder, "--jobs", 1, store=veduta.settings.store)
    photos = veduta.photos()
    return SimpleNamespace(
        folder=folder, truth=truth, output=done.stdout, photos=photos, site=photos.sites().sites[0]
    )


@pytest.fixture
def command(cli, veduta, album):
    return lambda *arguments, **options: cli(*arguments, store=veduta.settings.store, **options)
