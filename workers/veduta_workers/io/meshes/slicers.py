"""What slicers add to 3MF: objects' names, and volumes that are not printed as solids.

PrusaSlicer and its forks append such volumes to an object's own triangles, and list the ranges.
Bambu Studio and OrcaSlicer make each volume a component, and list their subtypes. Cura makes each
an object with a per-object setting. A type that a slicer does not know is a solid to it.
"""

from enum import Enum

from veduta_workers.io.meshes.threemf_package import Package
from veduta_workers.io.meshes.xml_parser import Element, parse_xml


class Role(Enum):
    SOLID = "solid"
    NEGATIVE = "negative"
    HELPER = "helper"
    """A modifier, a support, or a volume that blocks or enforces supports."""


_ROLES = {
    "NegativeVolume": Role.NEGATIVE,
    "negative_part": Role.NEGATIVE,
    **dict.fromkeys(("1", "ParameterModifier", "SupportEnforcer", "SupportBlocker"), Role.HELPER),
    **dict.fromkeys(("modifier_part", "support_enforcer", "support_blocker"), Role.HELPER),
}
_SUPPORT_TYPES = ("support", "solidsupport", "other")
_CURA_HELPERS = ("anti_overhang_mesh", "cutting_mesh", "infill_mesh", "support_mesh")


class SlicerProject:
    """The settings of the main model's objects. A plain 3MF has none."""

    def __init__(self, package: Package) -> None:
        files = package.matching(r"metadata/(\w+_model|model_settings)\.config")
        self._objects = {
            settings.get("id"): settings
            for file in files
            for settings in parse_xml(package.read(file)).iterfind("object")
        }

    def __contains__(self, object_id: str) -> bool:
        return object_id in self._objects

    def name(self, object_id: str) -> str:
        return _metadata(self._objects[object_id], "name")

    def triangle_ranges(self, object_id: str) -> list[tuple[slice, Role]]:
        """Return PrusaSlicer's volumes of an object. Old versions mark only modifiers."""
        return [
            (
                slice(int(volume.get("firstid")), int(volume.get("lastid")) + 1),
                _role(_metadata(volume, "volume_type") or _metadata(volume, "modifier")),
            )
            for volume in self._objects[object_id].iterfind("volume")
        ]

    def component_role(self, object_id: str, position: int, component_id: str) -> Role | None:
        """Match a component as Bambu Studio does: by position first, since ids may repeat."""
        parts = self._objects[object_id].findall("part")
        for part in parts[position : position + 1] + parts:
            if part.get("id") == component_id:
                return _role(part.get("subtype") or _metadata(part, "volume_type"))
        return None


def is_helper(element: Element) -> bool:
    """Return whether 3MF's own type, or a setting of Cura's, marks an object or item as no part."""
    settings = element.xpath("*[local-name() = 'metadatagroup' or local-name() = 'settings']/*")
    return element.get("type") in _SUPPORT_TYPES or any(
        setting.get("name", setting.get("key", "")).rpartition(":")[2] in _CURA_HELPERS
        and (setting.text or "").strip().lower() in ("true", "1")
        for setting in settings
    )


def is_sliced(package: Package) -> bool:
    return bool(package.matching(r".*\.b?gcode"))


def _role(word: str) -> Role:
    return _ROLES.get(word, Role.SOLID)


def _metadata(owner: Element, key: str) -> str:
    entry = owner.find(f"metadata[@key='{key}']")
    return "" if entry is None else entry.get("value", "")
