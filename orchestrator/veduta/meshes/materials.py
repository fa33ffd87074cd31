"""A model's surface in its colours and textures, which only its file holds."""

from veduta.sources.originals import read_original_with_sides
from veduta_schemas.errors import prefix_errors
from veduta_schemas.limits import Limits
from veduta_schemas.record import shown
from veduta_workers.io.files import side_names
from veduta_workers.io.meshes.load import load_file
from veduta_workers.meshes.file_models import file_models
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.index.results import unpack_name
from veduta_workers.rendering.viewer_mesh import pack_for_viewer


def coloured_surface(index: MeshIndex, model: int, limits: Limits) -> bytes:
    """Read the file again, or return nothing if the model has no colours in this collection.

    It is read only after a worker has read these same materials, so they crash no reader.
    """
    described = index.describe(model)
    if not described.coloured:
        return b""
    file_id = described.part_of or described.id
    file, (data, *sides) = read_original_with_sides(index.snapshot, file_id, limits)
    with prefix_errors(shown(file.path)):
        side_files = dict(zip(side_names(file), sides, strict=True))
        loaded = load_file(data, file.path, limits, side_files, materials=True)
        subjects = {"": loaded.subject}
        if described.part_of:
            subjects = {one.name: one.subject for one in file_models(loaded)}
    subject = subjects.get(unpack_name(index.columns.row("name", model)))
    return pack_for_viewer(subject.mesh).encode() if subject and subject.mesh.parts else b""
