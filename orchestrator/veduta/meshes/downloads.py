"""Handing out a model's file, alone or in a zip with the files that it names.

A file is copied to a temporary one while it is hashed. So memory does not grow with its size, and
what is sent is exactly what was checked. It lies in the cache, since the system's temporary folder
may be in memory.
"""

import posixpath
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from veduta.meshes.stale_filter import outermost_folder
from veduta.sources.digests import Digester
from veduta.sources.listing import suffix_of
from veduta.sources.originals import copies_of, unavailable_original
from veduta_schemas.archive_paths import archives_of
from veduta_schemas.errors import NotFoundError, prefix_errors
from veduta_schemas.record import shown
from veduta_schemas.settings import Settings
from veduta_schemas.sources import SourceFile
from veduta_workers.io import files
from veduta_workers.io.meshes.attributes import referenced_files
from veduta_workers.io.suffixes import IMAGE_SUFFIXES, NAMES_SIDE_FILES
from veduta_workers.meshes.index.mesh_index import MeshIndex

_CHUNK_BYTES = 2**20
_SEARCHED_BYTES = 2**24
"""How much of a file is searched for the names of side files that indexing did not need."""
_SIDE_SUFFIXES = IMAGE_SUFFIXES | {".bin", ".glbin", ".glbuf", ".mtl", ".tga", ".dds", ".ktx2"}
"""A mesh can name any file of its source, and a private one must not travel with it."""


@dataclass(frozen=True)
class Download:
    name: str
    size: int
    content: IO[bytes]
    """A temporary file, which the caller closes."""


def prepare_download(
    index: MeshIndex, model: int, path: str | None, with_sides: bool, settings: Settings
) -> Download:
    """Name it after the copy at `path`. If that one has changed, another supplies the content."""
    paths = list(map(shown, index.paths.of(model)))
    if path is not None and path not in paths:
        raise NotFoundError(f"{path} is not one of this model's paths")
    whole = index.file_of(model)
    named = index.paths.of(whole)[paths.index(path) if path else 0]
    copies = sorted(copies_of(index.snapshot, index.id_of(whole)), key=lambda f: f.path != named)
    name = posixpath.basename(shown(named))
    settings.cache.mkdir(parents=True, exist_ok=True)
    with files.SourceReader(settings.limits) as reader:
        for file in copies:
            with ExitStack() as stack:
                if not (held := _verified(file, reader, stack, settings.cache)):
                    continue
                main, *indexed = held
                sides: dict[str, IO[bytes] | bytes] = {}
                if with_sides:
                    sides |= _further_sides(index, file, main, reader)
                    sides |= zip(files.side_names(file), indexed, strict=True)
                sides = {at: side for at, side in sides.items() if suffix_of(at) in _SIDE_SUFFIXES}
                if sides:
                    folder = posixpath.dirname(file.path)
                    zipped = _zipped(folder, {name: main} | sides, settings.cache)
                    return _rewound(f"{posixpath.splitext(name)[0]}.zip", zipped)
                stack.pop_all()
                for side in indexed:
                    side.close()
                return _rewound(name, main)
    raise unavailable_original(copies[0])


def _verified(
    file: SourceFile, reader: files.SourceReader, stack: ExitStack, cache: Path
) -> list[IO[bytes]] | None:
    """Copy a file and its indexed side files, or return None unless they have its digest."""
    names, held, sizes = files.side_names(file), list[IO[bytes]](), list[int]()
    paths = [file.path, *(files.side_path(file.path, name) for name in names)]
    for path in paths:
        if (seen := reader.stat(path)) is None:
            return None
        sizes.append(seen.size)
    if sum(sizes) > file.size:
        return None

    def copied(path: str) -> Iterator[bytes]:
        held.append(stack.enter_context(tempfile.TemporaryFile(dir=cache)))  # noqa: SIM115
        with reader.open(path) as source:
            for chunk in iter(partial(source.read, _CHUNK_BYTES), b""):
                held[-1].write(chunk)
                yield chunk

    contents = zip(sizes, map(copied, paths), strict=True)
    try:
        digest = files.streamed_digest(files.digest_salt("meshes", file.path), names, contents)
    except files.UnreadError:
        return None
    return held if digest == file.digest else None


def _further_sides(
    index: MeshIndex, file: SourceFile, main: IO[bytes], reader: files.SourceReader
) -> dict[str, bytes]:
    """Read the side files that are not indexed: normal maps, or a grey collection's materials."""
    sources = {source.location: source for source in index.snapshot.manifest.sources}
    archives = archives_of(file.path)
    root = f"{archives[-1]}!" if archives else outermost_folder(file.path, sources)
    held = {name for name in files.side_names(file) if suffix_of(name) not in NAMES_SIDE_FILES}

    def names_in(data: bytes, name: str) -> list[str]:
        named = referenced_files(data, name)
        return [at for at in named if at not in held and suffix_of(at) in _SIDE_SUFFIXES]

    main.seek(0)
    digester = Digester("meshes", root, reader, names_in)
    with prefix_errors(shown(file.path)):
        try:
            return digester.side_files(file.path, main.read(_SEARCHED_BYTES))[1]
        except files.UnreadError as error:
            raise NotFoundError(f"a file that {shown(file.path)} names {error}") from None


def _zipped(folder: str, contents: dict[str, IO[bytes] | bytes], cache: Path) -> IO[bytes]:
    """Names are relative to `folder`. One that starts with `../` keeps its place in the zip."""
    placed = {posixpath.normpath(f"/{folder}/{name}"): one for name, one in contents.items()}
    top = posixpath.commonpath(list(placed))
    target = tempfile.TemporaryFile(dir=cache)  # noqa: SIM115
    with zipfile.ZipFile(target, "w") as archive:
        for path, content in placed.items():
            name = shown(posixpath.relpath(path, top))
            if isinstance(content, bytes):
                archive.writestr(name, content)
                continue
            content.seek(0)
            with archive.open(name, "w", force_zip64=True) as member:
                shutil.copyfileobj(content, member)
    return target


def _rewound(name: str, content: IO[bytes]) -> Download:
    size = content.seek(0, 2)
    content.seek(0)
    return Download(name, size, content)
