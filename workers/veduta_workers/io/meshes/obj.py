"""Wavefront OBJ, and the diffuse colours and textures of its MTL files."""

import posixpath
import re
from collections.abc import Iterator

import numpy as np

from veduta_schemas.errors import InputError
from veduta_workers.geometry.mesh import Material
from veduta_workers.io.meshes.polygons import Coloring, polygon_parts
from veduta_workers.io.meshes.rows import (
    Rows,
    as_integers,
    ascii_compatible,
    check_face_lines,
    read_rows,
)
from veduta_workers.io.meshes.scene import Scene
from veduta_workers.io.meshes.source import INCOMPLETE, Source, candidate_paths, decoded_name
from veduta_workers.io.meshes.tokens import Floats, Ints

_MTL_LINE = re.compile(rb"(?:^|[\r\n])[ \t]*(newmtl|kd|map_kd)[ \t]+([^\r\n]*)", re.IGNORECASE)
_MAP_OPTIONS = re.compile(rb"^(?:-\w+(?:\s+(?:on|off|[-+.\d]+)(?=\s))*\s+)*")


def read(source: Source) -> Scene:
    text = ascii_compatible(source.data)
    check_face_lines(text, b"f", source.limits)
    vertex_rows, faces = read_rows(text, b"v"), read_rows(text, b"f", field=0)
    if not len(vertex_rows) and not len(faces):
        raise InputError("is not a Wavefront OBJ file: it has no vertices and no faces")
    if not len(faces):
        return _point_cloud(source, vertex_rows)
    sizes = faces.widths
    ends_in_face = not re.search(rb"[\r\n]", text[faces.offsets[-1] :])
    if ends_in_face and (sizes[-1] < 3 or text.endswith((b"/", b"-"))):
        raise InputError(f"ends inside a face; {INCOMPLETE}")
    corners = _resolve(as_integers(faces.flat), faces, vertex_rows)
    known = (corners >= 0) & (corners < len(vertex_rows))
    if not known.all():
        valid = ~np.isin(np.arange(len(faces)), np.repeat(np.arange(len(faces)), sizes)[~known])
        faces.require(valid, f"names a vertex that does not exist, of {len(vertex_rows):,}")
    vertices = vertex_rows.columns(3)
    vertex_rows.require_finite(vertices, corners)
    coloring = _coloring(source, vertex_rows, faces, corners) if source.materials else None
    truncation_sign = _truncation_sign(corners, len(vertices)) if ends_in_face else None
    return Scene(
        polygon_parts(vertices, corners, sizes, source.limits, coloring),
        truncation_sign=truncation_sign,
    )


def side_names(data: bytes, materials: bool) -> list[str]:
    """Return the material files. One line may hold several names, or one with spaces."""
    if not materials:
        return []
    lines = [line for _, line in _statements(ascii_compatible(data), b"mtllib")]
    words = [word for line in lines for word in line.split() if word.lower().endswith(b".mtl")]
    return [
        name for reference in lines + words for name in candidate_paths(decoded_name(reference))
    ]


def texture_names(data: bytes, materials: bool) -> list[str]:
    """Return the textures that an MTL file names."""
    textures = [entry[b"map_kd"] for entry in _mtl_entries(data).values() if b"map_kd" in entry]
    return [name for line in textures if materials for name in candidate_paths(_map_name(line))]


def _point_cloud(source: Source, rows: Rows) -> Scene:
    """A mesh that was cut short among its vertices must not pass for a point cloud."""
    from veduta_workers.io.meshes.point_cloud import surface_of

    ends_in_vertex = not re.search(rb"[\r\n]", rows.text[rows.offsets[-1] :])
    if ends_in_vertex or len(read_rows(rows.text, b"vt")):
        raise InputError(f"has no faces; {INCOMPLETE}")
    colors = rows.columns(6)[:, 3:] if (rows.widths >= 6).all() else None
    return Scene(surface_of(rows.columns(3), source, colors))


def _truncation_sign(corners: Ints, vertex_count: int) -> str | None:
    """OBJ states no counts, so many unused vertices are the only sign of truncation."""
    unused = vertex_count - np.count_nonzero(np.bincount(corners))
    if unused < max(8, vertex_count // 20):
        return None
    return f"ends inside a line, with {unused:,} of its vertices in no face"


def _resolve(indices: Ints, faces: Rows, listed: Rows) -> Ints:
    """Indices count from 1, or backwards from the last entry before their face."""
    if indices.min(initial=0) >= 0:
        return indices - 1
    before = np.repeat(np.searchsorted(listed.offsets, faces.offsets), faces.widths)
    return np.where(indices < 0, before + indices, indices - 1)


def _statements(text: bytes, keyword: bytes) -> Iterator[tuple[int, bytes]]:
    for match in re.finditer(keyword + rb"[ \t]+([^\r\n]*)", text):
        before = text[max(match.start() - 80, 0) : match.start()].rstrip(b" \t")
        if not before or before.endswith((b"\n", b"\r")):
            yield match.start(), match[1].strip()


def _coloring(source: Source, vertices: Rows, faces: Rows, corners: Ints) -> Coloring:
    colored = (vertices.widths >= 6).all()
    uses = list(_statements(faces.text, b"usemtl"))
    numbers = {
        name: number for number, name in enumerate(dict.fromkeys(name for _, name in uses), 1)
    }
    library = _library(source)
    choices = np.array([0, *(numbers[name] for _, name in uses)])
    return Coloring(
        vertices.columns(6)[corners, 3:] if colored else None,
        _uv(faces),
        [None, *(library.get(name) for name in numbers)],
        choices[np.searchsorted([offset for offset, _ in uses], faces.offsets)],
    )


def _uv(faces: Rows) -> Floats | None:
    listed = read_rows(faces.text, b"vt")
    stated = read_rows(faces.text, b"f", field=1).flat
    if not len(listed) or (listed.widths < 2).any() or len(stated) != len(faces.flat):
        return None
    indices = _resolve(np.nan_to_num(stated).astype(np.int64), faces, listed)
    return listed.columns(2).take(indices, axis=0, mode="clip")


def _mtl_entries(data: bytes) -> dict[bytes, dict[bytes, bytes]]:
    entries: dict[bytes, dict[bytes, bytes]] = {}
    entry: dict[bytes, bytes] = {}
    for keyword, value in _MTL_LINE.findall(ascii_compatible(data)):
        if keyword.lower() == b"newmtl":
            entry = entries[value.strip()] = {}
        entry[keyword.lower()] = value
    return entries


def _map_name(line: bytes) -> str:
    return decoded_name(_MAP_OPTIONS.sub(b"", line))


def _library(source: Source) -> dict[bytes, Material]:
    library = {}
    for file in dict.fromkeys(side_names(source.data, True)):
        for name, entry in _mtl_entries(source.side_files.get(file, b"")).items():
            reference = _map_name(entry.get(b"map_kd", b""))
            texture = source.texture_file(reference, posixpath.dirname(file))
            color = read_rows(entry.get(b"kd", b"").replace(b",", b".")).flat[:3].clip(0, 1)
            # Viewers show a texture in place of Kd, which exporters leave at grey or black.
            if texture is not None:
                library[name] = Material(texture=texture)
            elif len(color) == 3 and np.isfinite(color).all():
                library[name] = Material(tuple(color.tolist()))
    return library
