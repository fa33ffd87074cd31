"""Opening a COLLADA file with pycollada, after rewriting the few things that it cannot parse."""

import io
from contextlib import suppress

import numpy as np
from collada import Collada
from collada.common import DaeError
from lxml import etree

from veduta_schemas.errors import InputError
from veduta_workers.io.meshes.rows import read_rows
from veduta_workers.io.meshes.source import Source
from veduta_workers.io.meshes.tokens import Floats
from veduta_workers.io.meshes.xml_parser import Element, local_name, parse_xml

MORPH_OF_SKIN = "morph"
"""The attribute that keeps a skin's morph controller, since pycollada skins only geometries."""

_UNUSED = (
    "library_animations library_cameras library_lights instance_camera instance_light "
    "lines linestrips lookat extra"
)
_MATERIALS = "library_images library_effects library_materials bind_material"
_DECIMALS = "float_array matrix translate rotate scale bind_shape_matrix color float"


class _Document(Collada):
    def handleError(self, error: DaeError) -> None:
        """Skip unknown elements in a node and unknown vertex attributes, and raise the rest."""
        if not error.msg.startswith(("Unknown scene node", "Unknown input semantic")):
            raise error


def open_document(source: Source) -> Collada:
    """Return the document, without its materials if those are unwanted or damaged."""
    root = parse_xml(source.data)
    if local_name(root) != "COLLADA":
        raise InputError("is XML, but not COLLADA")
    etree.strip_elements(root, etree.Entity, *_tags(_UNUSED))
    _rewrite(root)
    if source.materials:
        with suppress(DaeError):
            return _Document(io.BytesIO(etree.tostring(root)))
    etree.strip_elements(root, *_tags(_MATERIALS))
    try:
        return _Document(io.BytesIO(etree.tostring(root)))
    except DaeError as error:
        raise InputError(f"is a damaged DAE file ({error.msg[:200]})") from None


def numbers(element: Element) -> Floats:
    """Return an element's numbers in double precision. pycollada rounds them to float32."""
    return read_rows((element.text or "").encode()).flat


def metres_per_unit(element: Element) -> float:
    """Return the unit at an element. Any ancestor may state one, and the nearest applies."""
    for owner in (element, *element.iterancestors()):
        if (unit := owner.find("{*}asset/{*}unit[@meter]")) is not None:
            return float(unit.get("meter").replace(",", "."))
    return 1.0


def _tags(names: str) -> list[str]:
    return [f"{{*}}{name}" for name in names.split()]


def _rewrite(root: Element) -> None:
    for element in root.iter(*_tags(_DECIMALS)):
        element.text = (element.text or "").replace(",", ".")
    for surface in root.findall(".//{*}mesh/*[@count='0']"):
        surface.getparent().remove(surface)
    for rotate in root.iter("{*}rotate"):  # pycollada assumes that the axis has length 1.
        values = numbers(rotate)
        values[:3] /= np.linalg.norm(values[:3]) or 1
        rotate.text = " ".join(map(str, values))
    for skew in root.findall(".//{*}skew"):
        skew.text = " ".join(map(str, _shear(numbers(skew)).ravel()))
        skew.tag = skew.tag.replace("skew", "matrix")
    bases = {
        f"#{morph.getparent().get('id')}": morph.get("source") for morph in root.iter("{*}morph")
    }
    for skin in root.iter("{*}skin"):
        if (url := skin.get("source")) in bases:
            skin.attrib.update({"source": bases[url], MORPH_OF_SKIN: url[1:]})


def _shear(skew: Floats) -> Floats:
    """Return RenderMan's skew: slide along the second axis until the first turns by the angle."""
    turned, along = (axis / np.linalg.norm(axis) for axis in skew[1:].reshape(2, 3))
    across = turned - (turned @ along) * along
    before = np.arctan2(turned @ along, np.linalg.norm(across))
    slope = np.tan(before + np.radians(skew[0])) - np.tan(before)
    matrix = np.eye(4)
    matrix[:3, :3] += slope * np.outer(along, across / np.linalg.norm(across))
    return matrix
