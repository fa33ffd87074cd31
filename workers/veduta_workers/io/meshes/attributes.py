"""What a mesh file holds or refers to besides its geometry: colours, textures, slicer settings.

People delete files on the strength of these answers. Each check therefore lists what is known to
be plain geometry, and anything else counts as an attribute, whether or not a reader understands it.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Callable

import numpy as np

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.io.meshes.gltf_document import file_name, split_chunks
from veduta_workers.io.meshes.load import side_file_names
from veduta_workers.io.meshes.source import candidate_paths, decoded_name

_IMAGE_SUFFIX = re.compile(
    rb"\.(png|jpe?g|tga|bmp|tiff?|gif|webp|avif|dds|ktx2?|basis|exr|hdr|psd|p[gp]m)\b", re.I
)
_NAME_START = re.compile(rb"[\0-\x20\"'<>]")
_MAX_NAME_BYTES = 260

_STL_FACET = np.dtype([("geometry", "<f4", 12), ("attributes", "<u2")])
_STL_LINE = rb"(end ?)?(solid|facet|loop)|outer|vertex"
_OBJ_LINE = rb"v(\s+\S+){3}\s*$|(vn|f|o|g|s)(\s|$)|#(?!MRGB)"
_PLY_LINE = (
    rb"ply|format|(comment|obj_info)(?!\s*texture)|element\s+(vertex|face)\s"
    rb"|property\s.*\s(n?[xyz]|vertex_ind(ex|ices))\s*$"
)
_GLTF_KEYS = {"asset", "scene", "scenes", "nodes", "meshes", "accessors", "bufferViews", "buffers"}
_GLTF_EXTENSIONS = {"KHR_draco_mesh_compression", "KHR_mesh_quantization"}
_3MF_MEMBER = re.compile(r"\[content_types\]\.xml|.*\.rels|.*\.model|.*/|metadata/thumbnail\.png")
_3MF_OTHER_TAG = re.compile(
    rb"<(?![/?!]|(model|resources|object|mesh|vertices|vertex|triangles|components?|build|item)\b"
    rb"|triangle(\s+v[123]=\S+?){3}\s*/?>"
    rb"|metadata\s+name=.\w+[\"'])"  # A slicer's own entries have a prefix, as in `cura:infill`.
)
_3MF_OTHER_FACT = re.compile(
    rb"name=.(keywords|tags|description|designer|copyright|licenseterms)[\"'][^<>]*+(?<!/)>"
    rb"\s*+(?!</)|<model\b[^<>]*\sunit=.(?!millimeter)",
    re.I,
)
"""Tags, credits, or a unit that a file which states none would lose."""


def is_geometry_only(data: bytes, name: str, limits: Limits) -> bool:
    """Return True only if the file is known to hold nothing but surfaces, normals and names."""
    check = _CHECKS.get(posixpath.splitext(name)[1].lower())
    try:
        return bool(check and check(data, limits))
    except (InputError, LookupError, TypeError, ValueError, zipfile.BadZipFile):
        return False


def referenced_files(data: bytes, name: str) -> list[str]:
    """Return every file that this one may refer to, relative to its folder. Some will not exist.

    The readers name only the textures that they draw. This adds any text that ends like an
    image's name, which covers normal maps and the like in every format.
    """
    names = side_file_names(data, name, materials=True)
    for suffix in _IMAGE_SUFFIX.finditer(data):
        first = max(suffix.start() - _MAX_NAME_BYTES, 0)
        for start in _NAME_START.finditer(data, first, suffix.start()):
            reference = decoded_name(data[start.end() : suffix.end()])
            if reference.isprintable():
                names += candidate_paths(reference) + candidate_paths(file_name(reference))
    return list(dict.fromkeys(names))


def _has_only(lines: bytes, text: bytes) -> bool:
    """Check that every line that is not blank starts as the pattern `lines` says."""
    other = re.compile(rb"^[ \t]*+(?!%b)\S" % lines, re.I | re.M)
    return not other.search(text.replace(b"\r", b"\n"))


def _stl(data: bytes, limits: Limits) -> bool:
    """Binary STL keeps colours in the header or in each facet's two spare bytes."""
    if len(data) != 84 + _STL_FACET.itemsize * int.from_bytes(data[80:84], "little"):
        return _has_only(_STL_LINE, data)
    coloured = np.frombuffer(data, _STL_FACET, offset=84)["attributes"].any()
    return not (coloured or re.search(rb"COLOR=|MATERIAL=", data[:80]))


def _obj(data: bytes, limits: Limits) -> bool:
    return _has_only(_OBJ_LINE, data)


def _ply(data: bytes, limits: Limits) -> bool:
    return _has_only(_PLY_LINE, data[: data.index(b"end_header")])


def _off(data: bytes, limits: Limits) -> bool:
    """A colour is any further number on a vertex's or a face's line."""
    lines = (line.partition(b"#")[0].split() for line in data.removeprefix(b"OFF").splitlines())
    rows = filter(None, lines)
    vertices = int(next(rows)[0])
    return all(len(row) == (3 if i < vertices else int(row[0]) + 1) for i, row in enumerate(rows))


def _gltf(data: bytes, limits: Limits) -> bool:
    tree = split_chunks(data)[0]
    primitives = [primitive for mesh in tree["meshes"] for primitive in mesh["primitives"]]
    return (
        {key for key in tree if tree[key]} <= _GLTF_KEYS | {"extensionsUsed", "extensionsRequired"}
        and set(tree.get("extensionsUsed", ())) <= _GLTF_EXTENSIONS
        and all(p["attributes"].keys() <= {"POSITION", "NORMAL"} for p in primitives)
        and not any("targets" in primitive for primitive in primitives)
    )


def _3mf(data: bytes, limits: Limits) -> bool:
    """Slicers add members to the package, metadata to the model and attributes to triangles."""
    package = zipfile.ZipFile(io.BytesIO(data))
    if not all(_3MF_MEMBER.fullmatch(name.lower()) for name in package.namelist()):
        return False
    models = [member for member in package.infolist() if member.filename.lower().endswith(".model")]
    limits.check("max_unpacked_bytes", sum(member.file_size for member in models))
    texts = map(package.read, models)
    return not any(_3MF_OTHER_TAG.search(xml) or _3MF_OTHER_FACT.search(xml) for xml in texts)


_CHECKS: dict[str, Callable[[bytes, Limits], bool]] = {
    ".stl": _stl,
    ".obj": _obj,
    ".ply": _ply,
    ".off": _off,
    ".gltf": _gltf,
    ".glb": _gltf,
    ".3mf": _3mf,
}
