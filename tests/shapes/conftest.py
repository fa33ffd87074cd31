import pytest

from veduta import Veduta
from veduta.demo.models import write_models


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's models, indexed by their silhouettes."""
    folder = tmp_path_factory.mktemp("demo")
    write_models(folder / "models")
    meshes = Veduta(str(folder / "store")).meshes()
    meshes.index(folder / "models", method="silhouette", jobs=1)
    return meshes
