"""Stanford PLY: text, and binary in either byte order."""

import re
from dataclasses import dataclass, field

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_workers.geometry.mesh import Material
from veduta_workers.io.meshes.polygons import (
    Coloring,
    check_indices,
    polygon_parts,
    strip_triangles,
    triangle_parts,
)
from veduta_workers.io.meshes.rows import (
    as_integers,
    ascii_compatible,
    concatenated_ranges,
    read_rows,
)
from veduta_workers.io.meshes.scene import Scene
from veduta_workers.io.meshes.source import (
    INCOMPLETE,
    Source,
    candidate_paths,
    decoded_name,
    truncation_error,
)
from veduta_workers.io.meshes.tokens import Ints

_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    name: code
    for code, names in {
        "i1": "char int8", "u1": "uchar uint8", "i2": "short int16", "u2": "ushort uint16",
        "i4": "int int32", "u4": "uint uint32", "i8": "int64", "u8": "uint64",
        "f2": "float16", "f4": "float float32", "f8": "double float64",
    }.items()
    for name in names.split()
}  # fmt: skip
_NO_LINES = np.empty(0, np.int64)
_COLORS = ("red green blue", "diffuse_red diffuse_green diffuse_blue", "r g b")
_UVS = ("s t", "u v", "texture_u texture_v")
_TEXTURE = re.compile(rb"comment TextureFile ([^\r\n]+)", re.IGNORECASE)


@dataclass(frozen=True)
class _Element:
    name: str
    count: int
    properties: list[tuple[str, str, str]] = field(default_factory=list)
    """Each has a name, a type, and the type of its length or "" if it is no list."""


@dataclass(frozen=True)
class _Table:
    """An element's properties, each read when asked for."""

    cells: NDArray
    """The file's body: its bytes, or the numbers of a text."""
    dtypes: dict[str, np.dtype]
    starts: dict[str, Ints | slice]
    lengths: dict[str, Ints]

    def __contains__(self, name: str) -> bool:
        return name in self.dtypes

    def __getitem__(self, name: str) -> NDArray:
        dtype, cells, starts = self.dtypes[name], self.cells, self.starts[name]
        step = dtype.itemsize // cells.itemsize
        unaligned_view = np.ndarray(max(len(cells) - step + 1, 0), dtype, cells, 0, cells.strides)
        if name in self.lengths and not isinstance(starts, slice):
            starts = concatenated_ranges(starts, self.lengths[name], step)
        return unaligned_view[starts].astype(dtype.newbyteorder("="))

    def first_of(self, *spellings: str) -> NDArray | None:
        """Return (rows, names) for the first group of scalar names that is all there."""
        for names in map(str.split, spellings):
            if all(name in self and name not in self.lengths for name in names):
                return np.column_stack([self[name] for name in names])
        return None


def read(source: Source) -> Scene:
    tables = _read_tables(source)
    points, faces = tables.get("vertex"), tables.get("face", tables.get("tristrips"))
    if points is None:
        return Scene([])
    vertices = points.first_of("x y z")
    if faces is None:
        from veduta_workers.io.meshes.point_cloud import surface_of

        colors = points.first_of(*_COLORS)
        return Scene([] if vertices is None else surface_of(vertices, source, colors))
    name = next((name for name in ("vertex_indices", "vertex_index") if name in faces.lengths), "")
    if vertices is None or not name:
        raise InputError("has a header that lacks x, y and z, or the faces' vertex_indices")
    corners, sizes = as_integers(faces[name]), faces.lengths[name]
    if "face" not in tables:
        # A strip ends with its row, or at -1.
        triangles = strip_triangles(np.insert(corners, sizes.cumsum(), -1))
        return Scene(triangle_parts(vertices, triangles[(triangles != -1).all(1)], source.limits))
    coloring = _coloring(source, points, faces, corners, sizes) if source.materials else None
    return Scene(polygon_parts(vertices, corners, sizes, source.limits, coloring))


def side_names(data: bytes, materials: bool) -> list[str]:
    return [name for texture in _textures(data) if materials for name in candidate_paths(texture)]


def _textures(data: bytes) -> list[str]:
    return [decoded_name(name) for name in _TEXTURE.findall(data, 0, data.find(b"end_header"))]


def _read_header(data: bytes) -> tuple[str, list[_Element], int]:
    """Return the byte order ("" for text), the elements, and where the body starts."""
    if not data[:100].lstrip().lower().startswith(b"ply"):
        raise InputError('is not a PLY file: it does not start with "ply"')
    # A binary body may itself start with a line feed, so the header's own line ends decide.
    line_end = rb"\r\n?|\n" if b"\r\n" in data[:6] else rb"\r\n|\n" if b"\n" in data[:6] else rb"\s"
    end = re.compile(rb"(?i)[\r\n][ \t]*end_header[ \t]*(?:%b|\Z)" % line_end).search(
        data, 0, 1 << 20
    )
    if end is None:
        raise InputError(f"ends inside its header; {INCOMPLETE}")
    order, elements = "", []
    for line in data[: end.start()].lower().splitlines():
        match line.decode("latin-1").split():
            case ["format", kind, *_] if kind in _BYTE_ORDERS:
                order = _BYTE_ORDERS[kind]
            case ["element", name, count] if count.isdecimal() and len(count) < 19:
                elements.append(_Element(name, int(count)))
            case ["property", "list", length, kind, name] if elements and {length, kind} <= {
                *_TYPES
            }:
                elements[-1].properties.append((name, _TYPES[kind], _TYPES[length]))
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1].properties.append((name, _TYPES[kind], ""))
            case ["format" | "element" | "property", *_] as words:
                raise InputError(f"has an invalid header line: {' '.join(words)[:60]!r}")
    return order, elements, end.end()


def _read_tables(source: Source) -> dict[str, _Table]:
    data = ascii_compatible(source.data)
    order, elements, start = _read_header(data)
    elements = [element for element in elements if element.count and element.properties]
    for element in elements:
        if element.name == "face" and element.count <= len(data):
            source.limits.check("max_faces", element.count)
    cells: np.ndarray
    if order:
        cells, lines = np.frombuffer(data, np.uint8)[start:], _NO_LINES
    else:
        rows = read_rows(data, start=start)
        cells, lines = rows.flat, rows.starts
        # Read one entry a line if possible: MeshLab writes more values than it declares.
        wrapped = elements and len(rows) and rows.widths[0] < len(elements[0].properties)
        lines = _NO_LINES if wrapped else lines
    tables, at = {}, 0
    for element in elements:
        tables[element.name], at = _read_element(cells, at, lines, element, order)
        lines = lines[element.count :]
    return tables


def _read_element(
    cells: NDArray, at: int, lines: Ints, element: _Element, order: str
) -> tuple[_Table, int]:
    """`lines` is empty, or says at which cell each entry starts and where the last one ends."""
    names, kinds, length_kinds = zip(*element.properties, strict=True)
    if len(set(names)) < len(names):
        raise InputError("has a header that names a property twice")
    dtypes = [np.dtype(order + kind if order else "f8") for kind in kinds]
    sizes = np.array([dtype.itemsize // cells.itemsize for dtype in dtypes])
    prefixes = np.array([(int(kind[1]) if order else 1) if kind else 0 for kind in length_kinds])
    min_entry_size = int(np.where(prefixes, prefixes, sizes).sum())
    found = min(element.count, (len(cells) - at) // min_entry_size)
    if len(lines):
        found = min(found, len(lines) - 1)
    starts: list[Ints | slice]
    if prefixes.any() or (np.diff(lines[: found + 1]) != min_entry_size).any():
        offsets, counts = np.empty((2, len(names), found), np.int64)
        found, end = _walk(cells, at, lines, sizes, prefixes, order == ">", offsets, counts)
        starts = list(offsets)
        lengths = {name: counts[index] for index, name in enumerate(names) if prefixes[index]}
    else:
        end, lengths = at + found * min_entry_size, {}
        starts = [slice(at + first, end, min_entry_size) for first in sizes.cumsum() - sizes]
    if found < element.count:
        if found + 2 < len(lines):
            raise InputError(f"has less than its header describes for {element.name} {found:,}")
        things = {"vertex": "vertices", "face": "faces"}.get(element.name, "entries")
        raise truncation_error(found, element.count, things)
    by_name = dict(zip(names, dtypes, strict=True)), dict(zip(names, starts, strict=True))
    return _Table(cells, *by_name, lengths), end


@njit(cache=True)
def _walk(
    cells: NDArray,
    at: int,
    lines: Ints,
    sizes: Ints,
    prefixes: Ints,
    big_endian: bool,
    offsets: Ints,
    counts: Ints,
) -> tuple[int, int]:
    """Fill (properties, entries) `offsets` and `counts`. Return the entries found and their end.

    A list's length takes `prefixes` cells, and each of a property's values takes `sizes`.
    """
    for entry in range(offsets.shape[1]):
        end = lines[entry + 1] if len(lines) else len(cells)
        for index in range(len(sizes)):
            prefix = prefixes[index]
            if at + prefix > end:
                return entry, at
            count = 0.0 if prefix else 1.0
            for place in range(prefix):
                digit = cells[at + (place if big_endian else prefix - 1 - place)]
                count = 256 * count + float(digit)
            at += prefix
            if not 0 <= count * sizes[index] <= end - at:
                return entry, at
            offsets[index, entry], counts[index, entry] = at, int(count)
            at += int(count) * sizes[index]
        at = end if len(lines) else at
    return offsets.shape[1], at


def _coloring(
    source: Source, points: _Table, faces: _Table, corners: Ints, sizes: Ints
) -> Coloring:
    colors, uv = points.first_of(*_COLORS), points.first_of(*_UVS)
    check_indices(corners, len(points["x"]))
    if colors is not None:
        colors = colors[corners]
    elif (colors := faces.first_of(*_COLORS)) is not None:
        colors = np.repeat(colors, sizes, axis=0)
    if np.array_equal(faces.lengths.get("texcoord", -1), 2 * sizes):
        uv = faces["texcoord"].reshape(-1, 2)
    elif uv is not None:
        uv = uv[corners]
    textures = [source.texture_file(name) for name in _textures(source.data)]
    if uv is None or all(texture is None for texture in textures):
        return Coloring(colors)
    numbers = faces.first_of("texnumber")
    choices = None if numbers is None else numbers[:, 0].astype(int).clip(0, len(textures) - 1)
    return Coloring(None, uv, [Material(texture=texture) for texture in textures], choices)
