"""Geomview's OFF, with or without colours, normals and texture coordinates."""

import re

import numpy as np

from veduta_schemas.errors import InputError
from veduta_workers.io.meshes.polygons import Coloring, polygon_parts
from veduta_workers.io.meshes.rows import (
    Rows,
    as_integers,
    ascii_compatible,
    concatenated_ranges,
    read_rows,
)
from veduta_workers.io.meshes.scene import Scene
from veduta_workers.io.meshes.source import INCOMPLETE, Source, truncation_error
from veduta_workers.io.meshes.tokens import Ints

# The magic word is optional, and ModelNet joins the first count to it.
_HEADER = re.compile(
    rb"(?:\s|#[^\r\n]*+)*+(?:(?P<flags>(?:ST)?C?N?C?)OFF)?"
    rb"(?:\s|#[^\r\n]*+)*+(?P<vertices>\d{1,18})\s+(?P<faces>\d{1,18})(?![^\s#])[^\r\n]*",
    re.IGNORECASE,
)


def read(source: Source) -> Scene:
    text = ascii_compatible(source.data)
    header = _HEADER.match(text)
    if header is None:
        raise InputError(
            "does not start as a text OFF file does, with counts of vertices and faces"
        )
    vertex_count, face_count = int(header["vertices"]), int(header["faces"])
    if vertex_count + face_count > len(text):
        stated = f"{vertex_count:,} vertices and {face_count:,} faces"
        raise InputError(f"ends before the {stated} that its header states; {INCOMPLETE}")
    source.limits.check("max_faces", face_count)
    rows = read_rows(text, start=header.end())
    if len(rows) < vertex_count:
        raise truncation_error(len(rows), vertex_count, "vertices")
    if len(rows) < vertex_count + face_count:
        raise truncation_error(len(rows) - vertex_count, face_count, "faces")
    vertex_rows, face_rows = rows.take(0, vertex_count), rows.take(vertex_count, face_count)
    vertices = vertex_rows.columns(3)
    if not face_count:
        from veduta_workers.io.meshes.point_cloud import surface_of

        return Scene(surface_of(vertices, source))
    sizes = as_integers(rows.values[face_rows.starts[:-1]])
    face_rows.require((sizes >= 0) & (sizes < face_rows.widths), "ends before its face does")
    if face_count and len(face_rows.flat) == 4 * face_count and (sizes == 3).all():
        corners = as_integers(face_rows.flat.reshape(-1, 4)[:, 1:]).ravel()
    else:
        corners = as_integers(rows.values[concatenated_ranges(face_rows.starts[:-1] + 1, sizes)])
    vertex_rows.require_finite(vertices, corners)
    flags = (header["flags"] or b"").upper()
    coloring = (
        _coloring(flags, vertex_rows, face_rows, corners, sizes) if source.materials else None
    )
    return Scene(polygon_parts(vertices, corners, sizes, source.limits, coloring))


def _coloring(
    flags: bytes, vertices: Rows, faces: Rows, corners: Ints, sizes: Ints
) -> Coloring | None:
    if (faces.widths >= sizes + 4).all():
        colors = faces.values[(faces.starts[:-1] + 1 + sizes)[:, None] + np.arange(3)]
        return Coloring(np.repeat(colors, sizes, axis=0))
    first = 6 if b"N" in flags else 3
    if b"C" in flags and len(vertices) and (vertices.widths >= first + 3).all():
        return Coloring(vertices.columns(first + 3)[:, first:].take(corners, axis=0, mode="clip"))
    return None
