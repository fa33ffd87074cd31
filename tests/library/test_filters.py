"""The filters by folder and by name, which the command, Python and HTTP share."""

import zipfile

import pytest

from pipeline.parts import index, part, write
from veduta_schemas.errors import NotFoundError, UsageError

SERVOS = ["robot/STL files/Servo_MG996_Support.obj", "robot/STL files/Servo_Sg90_Support.obj"]


@pytest.mark.parametrize("folder", ["robot/STL files", "STL files", "stl FILES/"])
def test_a_folder_is_found_by_the_end_of_its_path(meshes, names, folder):
    assert names(meshes.models(under=folder).models) == SERVOS
    assert sorted(names(meshes.search(text="servo", under=folder).results)) == SERVOS


def test_a_path_from_the_source_wins_and_a_shared_name_means_every_such_folder(
    meshes, library, names
):
    write(library / "old" / "boxes" / "a.obj", part(20))
    write(library / "old" / "Pièces" / "b.obj", part(21))
    with zipfile.ZipFile(library / "kit.zip", "w") as archive:
        archive.writestr("pieces/c.obj", part(22))
    index(meshes)
    assert names(meshes.models(under="boxes").models) == ["boxes/lid.obj"]
    assert names(meshes.models(under="pieces").models) == [
        "kit.zip!/pieces/c.obj",
        "old/Pièces/b.obj",
    ]
    with pytest.raises(UsageError, match="2 folders are named pieces"):
        meshes.duplicates(prefer="pieces")
    filters = meshes._index().path_filters
    assert {"kit.zip", "kit.zip!/pieces", "old"} < set(map(filters.label, filters.folders("")))
    for folder in filters.folders(""):
        assert filters.locations(filters.label(folder)) == [folder]


def test_an_unknown_folder_is_refused_with_near_ones(meshes):
    with pytest.raises(NotFoundError, match="under drawres; did you mean drawers"):
        meshes.models(under="drawres")
    for above_or_partial in ("dragon", "files"):
        with pytest.raises(NotFoundError):
            meshes.models(under=above_or_partial)


def test_a_name_matches_below_the_source_whatever_its_accents(meshes, names):
    for typed in ("creme", "CRÈME brulee", "cre\N{COMBINING GRAVE ACCENT}me"):
        assert names(meshes.models(named=typed).models) == ["Crème brûlée mould.obj"]
    assert names(meshes.models(named="шестер").models) == ["Шестерня.obj"]
    assert meshes.models(named="dragon").total == 0
