import shutil

import pytest

from pipeline.parts import index, part, write
from veduta import Veduta

NAMES = (
    "desk/phone_stand.obj",
    "desk/phone_stand_clip.obj",
    "desk/CableHolder.obj",
    "robot/STL files/Servo_Sg90_Support.obj",
    "robot/STL files/Servo_MG996_Support.obj",
    "robot/bearing-608.obj",
    "robot/bearing-609.obj",
    "drawers/drawer_1x2.obj",
    "drawers/drawer_2x1.obj",
    "drawers/lid.obj",
    "boxes/lid.obj",
    "Crème brûlée mould.obj",
    "lampshade.obj",
    "Шестерня.obj",
)


def write_library(folder):
    for seed, name in enumerate(NAMES):
        write(folder / name, part(seed))
    write(folder / "spares" / "doorstop.obj", part(0))  # A copy of the phone stand.
    return folder


@pytest.fixture(scope="module")
def warm_store(inline, tmp_path_factory):
    """A store that holds the library's results, but no collection."""
    folder = tmp_path_factory.mktemp("warm")
    index(Veduta(folder / "store").meshes(), write_library(folder / "models"))
    shutil.rmtree(folder / "store" / "collections")
    return folder / "store"


@pytest.fixture
def veduta(warm_store, tmp_path):
    return Veduta(shutil.copytree(warm_store, tmp_path / "store"))


@pytest.fixture
def library(tmp_path):
    return write_library(tmp_path / "dragon" / "models")


@pytest.fixture
def meshes(veduta, library):
    index(veduta.meshes(), library)
    return veduta.meshes()


@pytest.fixture
def names(library):
    """Turns hits or models into their paths within the library."""
    return lambda models: [model.path.removeprefix(f"{library}/") for model in models]
