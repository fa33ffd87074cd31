"""The models that one file gives: the file itself, then each distinct object within it."""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from veduta_workers.geometry.normalise import normalise
from veduta_workers.geometry.surface import gyration, pack_surface, shape_invariants, unpack_surface
from veduta_workers.io.meshes.load import MeshFile
from veduta_workers.io.meshes.objects import MAX_ASSEMBLY_OBJECTS, MeshObject
from veduta_workers.meshes.duplicates.sampled_surface import SampledSurface
from veduta_workers.meshes.duplicates.shape_equality import ROUNDING, compare
from veduta_workers.meshes.index.format1 import MAX_NAME_BYTES


def file_models(file: MeshFile) -> list[MeshObject]:
    """Return the whole file with no name, then its objects under distinct names.

    Objects of one shape, size and hand count once, however the file repeats them.
    """
    distinct: list[_Candidate] = []
    for candidate in map(_Candidate, file.objects()):
        if twin := next((other for other in distinct if other.is_copy(candidate)), None):
            twin.object = replace(twin.object, copies=twin.object.copies + candidate.object.copies)
        else:
            distinct.append(candidate)
    objects = [one.object for one in distinct] if len(distinct) <= MAX_ASSEMBLY_OBJECTS else []
    names = _distinct_names([one.name for one in objects])
    named = (replace(one, name=name) for one, name in zip(objects, names, strict=True))
    return [MeshObject("", file.subject), *named]


class _Candidate:
    def __init__(self, found: MeshObject) -> None:
        self.object, self.shape = found, normalise(found.subject.mesh)
        self.traits = np.append(shape_invariants(self.shape), np.log(gyration(self.shape)))

    @cached_property
    def surface(self) -> tuple[SampledSurface, float]:
        packed = pack_surface(self.shape)
        return SampledSurface(*unpack_surface(packed)), packed["surface_cell"].item()

    def is_copy(self, other: "_Candidate") -> bool:
        if np.abs(self.traits - other.traits).max() > ROUNDING:
            return False
        (fixed, error), (moved, other_error) = self.surface, other.surface
        match = compare(fixed, moved, error + other_error)
        return match is not None and match.explained and not match.mirrored


def _distinct_names(stated: list[str]) -> list[str]:
    """Make names that can end a path: short, printable, with no slash, and each used once."""
    names, counts = [], Counter[str]()
    for text in stated:
        printable = "".join(c if c.isprintable() else " " for c in re.sub(r"[/\\#]", "-", text))
        stem = " ".join(printable.split()).encode()[: MAX_NAME_BYTES - 4].decode(errors="ignore")
        name = stem
        while not name or name in names:
            counts[stem] += 1
            name = f"{stem} {counts[stem] + 1}" if stem else f"Object {counts[stem]}"
        names.append(name)
    return names
