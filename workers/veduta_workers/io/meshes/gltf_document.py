"""A glTF file's JSON, and the arrays in its buffers."""

import base64
import json
import struct
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_workers.io.meshes.source import INCOMPLETE, Source, relative_name, truncation_error

Json = dict[str, Any]

_DTYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def split_chunks(data: bytes) -> tuple[Json, memoryview]:
    """Return the JSON and the binary chunk, which only a GLB has."""
    if not data.startswith(b"glTF"):
        try:
            return json.loads(data), memoryview(b"")
        except ValueError as error:
            raise InputError(f"is not a glTF file, or is cut short ({error})") from None
    if len(data) < 20:
        raise InputError(f"ends inside its header; {INCOMPLETE}")
    length, json_length = struct.unpack_from("<II", data, 8)
    if length > len(data):
        raise truncation_error(len(data), length, "bytes")
    return json.loads(data[20 : 20 + json_length].rstrip(b"\0")), memoryview(data)[
        28 + json_length :
    ]


def file_name(uri: str) -> str:
    return unquote(uri, errors="surrogateescape")


def embedded(uri: str) -> bytes | None:
    return base64.b64decode(uri.partition(",")[2]) if uri.startswith("data:") else None


def dequantise(values: NDArray, accessor: Json) -> NDArray:
    """Convert a normalised integer accessor to floats."""
    if accessor.get("normalized") and values.dtype.kind != "f":
        return np.maximum(values / np.iinfo(values.dtype).max, -1)
    return values


class Document:
    """Reads buffers when they are first needed, and checks each size against what is there."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.json, self._chunk = split_chunks(source.data)
        self._buffers: dict[int, memoryview] = {}
        self._decompressed: dict[int, memoryview] = {}
        if str(self.json.get("asset", {}).get("version", "2")).startswith("1"):
            raise InputError("is glTF 1.0, which is not read; export it as glTF 2.0")

    def item(self, kind: str, index: int) -> Json:
        items = self.json.get(kind, [])
        if not 0 <= index < len(items):
            raise InputError(f"refers to {kind}[{index}], which does not exist")
        return items[index]

    def view(self, index: int) -> memoryview:
        view = self.item("bufferViews", index)
        extensions = view.get("extensions", {})
        if packed := next((extensions[name] for name in _MESHOPT if name in extensions), None):
            if index not in self._decompressed:
                self._decompressed[index] = self._decompress(packed)
            return self._decompressed[index]
        return self._slice(view)

    def _decompress(self, packed: Json) -> memoryview:
        import meshopt

        count, stride = int(packed["count"]), int(packed["byteStride"])
        held = sum(map(len, self._decompressed.values()))
        self.source.limits.check("max_unpacked_bytes", held + count * stride)
        data = bytes(self._slice(packed))
        try:
            rows = meshopt.decode_gltf_buffer(
                data, count, stride, packed["mode"], packed.get("filter")
            )
        except (RuntimeError, ValueError) as error:
            raise InputError(f"has damaged meshopt data ({error})") from None
        return memoryview(rows.tobytes())

    def _slice(self, view: Json) -> memoryview:
        buffer, start = self._buffer(view["buffer"]), view.get("byteOffset", 0)
        if not 0 <= start <= start + view["byteLength"] <= len(buffer):
            raise InputError(f"has a buffer that ends before its contents do; {INCOMPLETE}")
        return buffer[start : start + view["byteLength"]]

    def array(self, index: int) -> NDArray:
        """Return an accessor's values, shape (count, components)."""
        accessor = self.item("accessors", index)
        shape = accessor["count"], _WIDTHS[accessor["type"]]
        kind = accessor["componentType"]
        if "bufferView" in accessor:
            values = self._stored(accessor, shape, kind)
        elif shape[0] > len(self.source.data):
            raise InputError(f"states {shape[0]:,} values that it does not hold")
        else:
            values = np.zeros(shape, _DTYPES[kind])
        if sparse := accessor.get("sparse"):
            count, rows = sparse["count"], sparse["indices"]
            changed = self._stored(rows, (count, 1), rows["componentType"])[:, 0]
            values = values.copy()
            values[changed] = self._stored(sparse["values"], (count, shape[1]), kind)
        return dequantise(values, accessor)

    def _stored(self, reference: Json, shape: tuple[int, int], kind: int) -> NDArray:
        dtype, view = np.dtype(_DTYPES[kind]), self.view(reference["bufferView"])
        row, start = shape[1] * dtype.itemsize, reference.get("byteOffset", 0)
        stride = max(self.item("bufferViews", reference["bufferView"]).get("byteStride", 0), row)
        if not 0 <= start <= len(view) or start + (shape[0] - 1) * stride + row > len(view):
            raise InputError(f"states {shape[0]:,} values that it does not hold")
        return np.ndarray(shape, dtype, view, start, (stride, dtype.itemsize))

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            uri = self.item("buffers", index).get("uri")
            self._buffers[index] = self._chunk if uri is None else memoryview(self._fetch(uri))
        return self._buffers[index]

    def _fetch(self, uri: str) -> bytes:
        data = embedded(uri)
        if data is None and (name := relative_name(file_name(uri))):
            data = self.source.side_files.get(name)
        if data is None:
            raise InputError(
                f"needs the file {uri[:200]!r}, which is missing or outside the source"
            )
        return data
