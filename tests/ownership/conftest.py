import shutil

import pytest

from ownership.library import write_photos
from pipeline.parts import index, write_parts
from veduta import Veduta


@pytest.fixture(scope="module")
def warm_store(inline, tmp_path_factory):
    """A store that holds the results of these tests' usual files, but no collection."""
    folder = tmp_path_factory.mktemp("warm")
    veduta = Veduta(folder / "store")
    index(veduta.meshes(), write_parts(folder / "parts", range(4)))
    veduta.photos().ingest(write_photos(folder / "photos", range(6)))
    shutil.rmtree(folder / "store" / "collections")
    return folder / "store"


@pytest.fixture
def veduta(warm_store, tmp_path):
    return Veduta(shutil.copytree(warm_store, tmp_path / "store"))


@pytest.fixture
def models(tmp_path):
    return write_parts(tmp_path / "project" / "models", range(4))


@pytest.fixture
def meshes(veduta, models):
    index(veduta.meshes(), models)
    return veduta.meshes()


@pytest.fixture
def trip(tmp_path):
    return write_photos(tmp_path / "project" / "trip", range(6))


@pytest.fixture
def photos(veduta, trip):
    """One site of six photos, named Square."""
    veduta.photos().ingest(trip)
    veduta.photos().name_site(None, "Square")
    return veduta.photos()
