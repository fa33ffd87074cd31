"""Turning what a caller gives as a query into a file's bytes, as workers take it."""

import io
import os
import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from veduta.sources.listing import normal_location
from veduta.sources.request import PathLike
from veduta_schemas.archive_paths import archives_of, is_member
from veduta_schemas.errors import ArgumentError, InputError, prefix_errors
from veduta_schemas.limits import Limits
from veduta_schemas.locations import parent, with_slashes
from veduta_schemas.record import shown
from veduta_workers.io.files import SourceReader, UnreadError


@runtime_checkable
class BinaryFile(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...


@runtime_checkable
class PillowImage(Protocol):
    def getbands(self) -> tuple[str, ...]: ...


@runtime_checkable
class TrimeshGeometry(Protocol):
    """A `trimesh.Trimesh`, `Scene` or `PointCloud`, without the slow import of trimesh."""

    def apply_transform(self, matrix: Any, /) -> Any: ...


FileLike = PathLike | bytes | bytearray | memoryview | BinaryFile
PictureLike = FileLike | PillowImage | np.ndarray
MeshLike = FileLike | TrimeshGeometry

_PNG_MODES = {"1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B"}
_MESH_SIGNATURES = {
    rb"glTF": "glb",
    rb"PK\x03": "3mf",
    rb"ply\s": "ply",
    rb"\w*OFF\s": "off",
    rb"\s*\{": "gltf",
    rb"([^\0\n]*\n)*?v\s": "obj",
    rb"": "stl",
}


class MeshFile(NamedTuple):
    data: bytes
    name: str
    """Its suffix says the format."""
    side_files: dict[str, bytes]


def name_of(given: object, otherwise: str) -> str:
    """Return what messages call an input."""
    name = given if isinstance(given, str | os.PathLike) else getattr(given, "name", None)
    return shown(os.fspath(name)) if isinstance(name, str | os.PathLike) else otherwise


def read_file(file: FileLike, limits: Limits, name: str = "the file") -> bytes:
    """Return the file's bytes, or raise `InputError` with its name and the cause."""
    with prefix_errors(name_of(file, name)):
        try:
            if isinstance(file, str | os.PathLike):
                return _read_path(file, limits)
            is_content = isinstance(file, bytes | bytearray | memoryview)
            data = bytes(file) if is_content else _read_stream(file, limits)  # type: ignore[arg-type]
        except (OSError, UnreadError, ValueError) as error:
            raise InputError(getattr(error, "strerror", None) or str(error)) from None
        limits.check("max_file_bytes", len(data))
        return data


def picture_bytes(picture: PictureLike, limits: Limits, name: str) -> bytes:
    """Pictures in memory become PNG files, with any EXIF tags and colour profile."""
    if not isinstance(picture, np.ndarray | PillowImage):
        return read_file(picture, limits, name)
    image: Any = picture
    with prefix_errors(name):
        if isinstance(picture, np.ndarray):
            image = _image_of(picture)
        limits.check("max_pixels", image.width * image.height)
        try:
            exif = image.getexif()
            if image.mode in ("I", "F"):
                image = _image_of(np.asarray(image))
            elif image.mode not in _PNG_MODES:
                image = image.convert("RGBA" if image.has_transparency_data else "RGB")
                image.info.pop("icc_profile", None)
            image.save(file := io.BytesIO(), "PNG", compress_level=0, exif=exif)
        except (OSError, ValueError, SystemError) as error:
            raise InputError(f"could not be read: {error}") from None
    return file.getvalue()


def mesh_file(mesh: MeshLike, limits: Limits) -> MeshFile:
    """Only a mesh that is given by its path has side files."""
    from veduta.sources.digests import Digester
    from veduta_workers.io.meshes.load import side_file_names

    if isinstance(mesh, TrimeshGeometry):
        return MeshFile(_as_ply(mesh), "mesh.ply", {})
    data, name = read_file(mesh, limits, "the mesh"), name_of(mesh, "mesh")
    if not isinstance(mesh, str | os.PathLike):
        suffix = next(s for start, s in _MESH_SIGNATURES.items() if re.match(start, data[: 2**16]))
        return MeshFile(data, name if Path(name).suffix else f"{name}.{suffix}", {})
    location = normal_location(mesh)
    root = f"{archives_of(location)[-1]}!" if is_member(location) else parent(location)
    with prefix_errors(name), SourceReader(limits) as reader:
        digester = Digester("meshes", root, reader, partial(side_file_names, materials=True))
        try:
            return MeshFile(data, name, digester.side_files(location, data)[1])
        except UnreadError as error:
            raise InputError(f"a file that it names {error}") from None


def _read_path(path: PathLike, limits: Limits) -> bytes:
    if is_member(with_slashes(path)):
        with SourceReader(limits) as reader:
            return reader.read(normal_location(path))
    limits.check("max_file_bytes", Path(path).stat().st_size)
    return Path(path).read_bytes()


def _read_stream(file: Any, limits: Limits) -> bytes:
    """Read from the start, as Pillow does, so that a buffer that was just written can be given."""
    if isinstance(file, io.TextIOBase):
        raise InputError("is open as text; open it with the mode 'rb'")
    if getattr(file, "seekable", bool)():
        file.seek(0)
    data = bytearray()
    while len(data) <= limits.max_file_bytes and (chunk := file.read(2**20)):
        data += chunk
    return bytes(data)


def _image_of(pixels: np.ndarray) -> Any:
    from PIL import Image

    pixels = pixels[..., 0] if pixels.ndim == 3 and pixels.shape[2] == 1 else pixels
    if pixels.shape[2:] not in ((), (3,), (4,)) or pixels.ndim < 2 or not pixels.size:
        raise ArgumentError(
            f"a picture's array has the shape (height, width), or 3 or 4 channels last, "
            f"not {pixels.shape}"
        )
    white = 65535 if pixels.dtype == np.uint16 else 255 if pixels.dtype.kind in "iu" else 1
    if pixels.dtype.kind not in "biuf" or not (pixels.min() >= 0 and pixels.max() <= white):
        raise ArgumentError("a picture's array holds uint8, uint16, or floats from 0 to 1")
    levels = pixels if pixels.dtype == np.uint8 else np.rint(pixels * np.float32(255 / white))
    return Image.fromarray(levels.astype(np.uint8, copy=False))


def _as_ply(geometry: Any) -> bytes:
    """PLY files here hold millimetres in single precision, so the copy is centred and scaled."""
    import trimesh

    if geometry.is_empty:
        raise InputError("the mesh is empty")
    mesh = geometry.to_mesh() if isinstance(geometry, trimesh.Scene) else geometry.copy()
    if not isinstance(mesh, trimesh.Trimesh | trimesh.PointCloud) or mesh.bounds is None:
        raise InputError("the mesh has no faces")
    mesh.apply_translation(-mesh.bounds.mean(axis=0))
    if geometry.units:
        mesh.apply_scale(trimesh.units.unit_conversion(geometry.units, "millimeters"))
    return trimesh.exchange.ply.export_ply(mesh)
