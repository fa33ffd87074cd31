"""Packing a mesh with its materials for an interactive viewer, within a browser's means."""

from collections import defaultdict

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_workers.geometry.mesh import Material, Mesh, Part
from veduta_workers.geometry.normalise import normalise
from veduta_workers.rendering.materials import UNSTATED_TINT, texture_rgb
from veduta_workers.storage.bundle import Bundle

MAX_FACES = 300_000
_MAX_TEXTURE_SIDE, _MAX_TEXELS = 2048, 2**25


def pack_for_viewer(mesh: Mesh) -> Bundle:
    """Return `vertices`, `faces`, their corners' `colors` and `uv`, and a JPEG for each texture.

    Faces are ordered by texture: those from `starts[i]` to `starts[i + 1]` use `texture.i`.
    """
    by_texture = defaultdict[int, list[Part]](list)
    for part in mesh.parts:
        by_texture[id((part.material or Material()).texture)].append(part)
    groups = list(by_texture.values())
    parts = [part for group in groups for part in group]
    shape, offsets = normalise(mesh), np.cumsum([0, *(len(part.vertices) for part in parts)])
    vertices = (np.concatenate([part.vertices for part in parts]) - shape.centre) / shape.radius
    faces = np.concatenate([part.faces + at for part, at in zip(parts, offsets, strict=False)])
    vertices, faces, kept = _simplified(vertices, faces)
    starts = np.cumsum([0, *(sum(len(part.faces) for part in group) for group in groups)])
    side = min(_MAX_TEXTURE_SIDE, int((_MAX_TEXELS / len(groups)) ** 0.5))
    textures = {
        f"texture.{number}": _jpeg(texture_rgb(material.texture, side))
        for number, group in enumerate(groups)
        if (material := group[0].material) and material.texture is not None
    }
    return Bundle.of(
        vertices=vertices.astype(np.float32),
        faces=faces.astype(np.uint32),
        colors=np.concatenate(list(map(_corner_colours, parts)))[kept],
        uv=np.concatenate(list(map(_corner_uv, parts)))[kept],
        starts=np.searchsorted(kept, starts).astype(np.uint32),
        **textures,
    )


def _simplified(vertices: NDArray, faces: NDArray) -> tuple[NDArray, NDArray, NDArray[np.intp]]:
    """Cluster vertices, and also return which faces remain, so that they keep their materials."""
    merged, remaining, kept, cell = vertices, faces, np.arange(len(faces)), 0.0
    while len(kept) > MAX_FACES:
        cell = max(cell * 1.3, 2e-3)
        keys = np.rint(vertices / cell).astype(np.int64) @ [1, 2**20, 2**40]
        _, firsts, cluster_of = np.unique(keys, return_index=True, return_inverse=True)
        corners = cluster_of[faces]
        kept = np.flatnonzero((corners != np.roll(corners, 1, axis=1)).all(axis=1))
        merged, remaining = vertices[firsts], corners[kept]
    return merged, remaining, kept


def _corner_colours(part: Part) -> NDArray[np.uint8]:
    is_stated = part.material or part.colors is not None
    tint = (part.material or Material()).color if is_stated else (UNSTATED_TINT,) * 3
    colours = np.full((len(part.faces), 3, 3), 255) if part.colors is None else part.colors
    return np.rint(colours * np.array(tint, np.float32)).astype(np.uint8)


def _corner_uv(part: Part) -> NDArray[np.float32]:
    uv = np.zeros((len(part.faces), 3, 2)) if part.uv is None else part.uv
    return np.nan_to_num(uv.astype(np.float32), posinf=0, neginf=0)


def _jpeg(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1]
