import shutil

import pytest

from benchmarks import phone_pictures
from veduta import Veduta
from veduta.demo.models import MODELS, model, write_models

SEATS = ("bench", "chair", "office_chair", "sofa", "stool")


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """The demo's models, with the seats in a folder of their own."""
    folder = tmp_path_factory.mktemp("appearance")
    write_models(folder / "models" / "seats", SEATS)
    write_models(folder / "models" / "other", sorted(MODELS.keys() - SEATS))
    return folder


@pytest.fixture(scope="session")
def meshes(folder):
    meshes = Veduta(str(folder / "store")).meshes()
    meshes.index(folder / "models", jobs=1)
    return meshes


@pytest.fixture
def scratch(meshes, folder, tmp_path):
    """A copy of the store, in which the demo's models cost nothing to index again."""
    return Veduta(str(shutil.copytree(folder / "store", tmp_path / "store")))


@pytest.fixture(scope="session")
def photo():
    """`photo("mug", seed)` is a JPEG of a demo model on a desk, from another renderer than ours."""

    def take(name, seed=0):
        import pyrender

        mesh = model(name)
        z_up = type(mesh)(mesh.vertices[:, [2, 0, 1]], mesh.faces)
        renderer = pyrender.OffscreenRenderer(phone_pictures.WIDTH, phone_pictures.HEIGHT)
        try:
            return phone_pictures.phone_picture(renderer, z_up, seed)
        finally:
            renderer.delete()

    return take


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's models, indexed by their silhouettes."""
    folder = tmp_path_factory.mktemp("demo")
    write_models(folder / "models")
    meshes = Veduta(str(folder / "store")).meshes()
    meshes.index(folder / "models", method="silhouette", jobs=1)
    return meshes
