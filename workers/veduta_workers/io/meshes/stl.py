"""STL, binary and text. Only the content tells which: binary headers also start with "solid"."""

import re

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_workers.geometry.mesh import Part
from veduta_workers.io.meshes.polygons import polygon_parts
from veduta_workers.io.meshes.rows import ascii_compatible, check_face_lines, read_rows
from veduta_workers.io.meshes.scene import Scene
from veduta_workers.io.meshes.source import INCOMPLETE, Source, truncation_error

_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])
_TEXT_FACET = re.compile(rb"outer\s+loop\s+vertex", re.IGNORECASE)


def read(source: Source) -> Scene:
    data = source.data
    stated = int.from_bytes(data[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
    if len(data) != _HEADER_BYTES + stated * _FACET.itemsize:
        start = ascii_compatible(data[:4096])
        if b"\0" not in start or _TEXT_FACET.search(start):
            return _read_text(source)
    if len(data) < _HEADER_BYTES:
        raise InputError(f"ends inside its header; {INCOMPLETE}")
    held, leftover_bytes = divmod(len(data) - _HEADER_BYTES, _FACET.itemsize)
    if held < stated:
        raise truncation_error(held, stated, "faces")
    facets = np.frombuffer(data, _FACET, held, _HEADER_BYTES)
    # Exporters that stream leave the count at 0, or too low. Other bytes after the faces are junk.
    if leftover_bytes or not _are_facets(facets[stated : stated + 1000]):
        facets = facets[:stated]
    source.limits.check("max_faces", len(facets))
    vertices = facets["corners"].astype(np.float64).reshape(-1, 3)
    return Scene([Part(vertices, np.arange(len(vertices), dtype=np.int32).reshape(-1, 3))])


def _are_facets(facets: NDArray) -> bool:
    lengths = np.linalg.norm(facets["normal"], axis=1)
    return bool(((lengths == 0) | (np.abs(lengths - 1) < 0.01)).all())


def _read_text(source: Source) -> Scene:
    text = ascii_compatible(source.data)
    check_face_lines(text, b"outer", source.limits)
    loops = read_rows(text, b"outer").offsets
    if not len(loops) and not text[:4096].lstrip().lower().startswith(b"solid"):
        raise InputError("is not an STL file: it holds text, but no facets")
    rows = read_rows(text, b"vertex")
    ending = text[rows.offsets[-1] if len(rows) else 0 :].lower()
    if len(loops) and not re.search(rb"end ?(loop|facet)", ending):
        raise InputError(f"ends inside a facet; {INCOMPLETE}")
    vertices, corners = rows.columns(3), np.arange(len(rows), dtype=np.int32)
    rows.require_finite(vertices, corners)
    sizes = np.diff(np.searchsorted(rows.offsets, loops), append=len(rows))
    truncation_sign = (
        None if re.search(rb"end ?solid", ending) else "ends without its endsolid line"
    )
    return Scene(
        polygon_parts(vertices, corners, sizes, source.limits), truncation_sign=truncation_sign
    )
