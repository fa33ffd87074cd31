"""Seeded textures for the demo's town square. No two stones are alike, so photos of them match."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Texture = NDArray[np.float32]
"""Shape (rows, columns, 3), from 0 to 255, with the first row at the top."""
Colour = tuple[float, float, float]

TEXELS_PER_METRE = 28
STONE = (222, 205, 172)
TILE = (190, 104, 72)
_SHUTTERS = ((62, 112, 96), (70, 104, 140), (120, 72, 52), (150, 62, 56), (88, 96, 104))
_TRIM = (244, 238, 224)


def masonry(
    rng: Generator, size_m: NDArray, colour: Colour, block_m: tuple[float, float], contrast: float
) -> Texture:
    """Return courses of blocks of uneven length and tone: a wall, a roof or paving."""
    width, height = np.maximum(size_m * TEXELS_PER_METRE, 2).astype(int)
    length, depth = (max(round(side * TEXELS_PER_METRE), 2) for side in block_m)
    courses = height // depth + 1
    joints = rng.random((courses, width)) < 1 / length
    joints[:, 1:] &= cv2.blur(joints.astype(np.float32), (length // 2 + 1, 1))[:, 1:] < 3 / length
    tones = 1 + contrast * rng.standard_normal((joints.sum() + 1, 1)) * [0.9, 1, 1.1]
    tones += contrast / 8 * rng.standard_normal(tones.shape)
    blocks = (tones * colour).astype(np.float32)[joints.cumsum().reshape(joints.shape)]
    blocks[joints] *= 1 - 2 * contrast
    texture = blocks.repeat(depth, axis=0)[:height]
    texture[::depth] *= 1 - 2 * contrast
    return _weathered(rng, texture)


def house_front(rng: Generator, size_m: NDArray, colour: Colour) -> Texture:
    """Return plaster over a stone ground floor, with a door, shop signs and shuttered windows."""
    wall = masonry(rng, size_m, colour, (0.7, 0.3), 0.03)
    base = masonry(rng, np.array([size_m[0], 3.0]), STONE, (0.8, 0.36), 0.11)
    wall[-len(base) :] = base
    _box(wall, 0, 3, size_m[0], 0.18, _TRIM)
    _box(wall, 0, size_m[1] - 0.35, size_m[0], 0.35, _TRIM)
    shutter, bays = _SHUTTERS[rng.integers(len(_SHUTTERS))], max(int(size_m[0] / 2.5), 1)
    door, tall = rng.integers(bays), rng.uniform(1.3, 1.8)
    for bay, middle in enumerate((np.arange(bays) + 0.5) * size_m[0] / bays):
        _arch(wall, middle, 0 if bay == door else 0.7, 1.3, 1.7 if bay == door else 1, shutter)
        if bay != door:
            _patchwork(rng, wall, middle - 0.5, 0.8, 1, 0.8)
        for sill in np.arange(3.9, size_m[1] - tall - 0.6, 2.8):
            _window(rng, wall, middle, sill, tall, shutter)
    return wall


def tower_front(rng: Generator, size_m: NDArray) -> Texture:
    """Return dressed stone with arches and mosaics, and a clock if the wall is tall."""
    wall, (width, height) = masonry(rng, size_m, STONE, (0.75, 0.36), 0.12), size_m
    bays = max(int(width / 3), 1)
    for middle in (np.arange(bays) + 0.5) * width / bays + rng.uniform(-0.3, 0.3, bays):
        _arch(wall, middle, 0, 1.5, rng.uniform(1.8, 2.6), _SHUTTERS[2])
        _patchwork(rng, wall, middle - 0.8, 4, 1.6, 1.0)
    _box(wall, 0, height - 0.4, width, 0.4, _TRIM)
    if height > 10:
        _arch(wall, width / 2, height - 6.4, 1.0, 1.2, (52, 48, 52))
        centre, radius = _texel(wall, width / 2, height - 2.5), round(1.3 * TEXELS_PER_METRE)
        cv2.circle(wall, centre, radius, (46, 70, 112), -1)
        cv2.circle(wall, centre, radius, (226, 184, 88), 4)
        for reach, angle in zip((0.55, 0.85), rng.uniform(0, 2 * np.pi, 2), strict=True):
            tip = np.add(centre, reach * radius * np.array([np.cos(angle), np.sin(angle)]))
            cv2.line(wall, centre, tip.astype(int).tolist(), (240, 210, 120), 3)
    return wall


def _window(
    rng: Generator, wall: Texture, middle: float, sill: float, tall: float, shutter: Colour
) -> None:
    _box(wall, middle - 0.55, sill - 0.12, 1.1, tall + 0.26, _TRIM)
    for left in (middle - 0.45, middle + 0.03):
        _box(wall, left, sill, 0.42, tall, tuple(rng.uniform(0.6, 1.3) * np.array([62, 78, 98])))
        drawn = rng.uniform(0, tall)
        _box(wall, left, sill + tall - drawn, rng.uniform(0, 0.42), drawn, (214, 208, 196))
    for opened, closed in ((middle - 1, middle - 0.45), (middle + 0.55, middle)):
        _box(wall, opened if rng.random() < 0.75 else closed, sill, 0.45, tall, shutter)
    if rng.random() < 0.5:
        for x, y in rng.uniform((middle - 0.55, sill - 0.3), (middle + 0.55, sill + 0.15), (22, 2)):
            colour = (206, 58, 70) if rng.random() < 0.35 else (66, 120, 60)
            cv2.circle(wall, _texel(wall, x, y), 2, colour, -1)


def _arch(
    wall: Texture, middle: float, foot: float, width: float, height: float, colour: Colour
) -> None:
    for half, fill in ((width / 2 + 0.14, _TRIM), (width / 2, colour)):
        _box(wall, middle - half, foot, 2 * half, height, fill)
        radius = round(half * TEXELS_PER_METRE)
        cv2.ellipse(
            wall, _texel(wall, middle, foot + height), (radius, radius), 0, 180, 360, fill, -1
        )


def _patchwork(
    rng: Generator, wall: Texture, left: float, foot: float, width: float, height: float
) -> None:
    colours = (*_SHUTTERS, _TRIM, _TRIM, (226, 184, 88))
    for x in np.arange(left, left + width - 0.01, 0.2):
        for y in np.arange(foot, foot + height - 0.01, 0.2):
            _box(wall, x, y, 0.2, 0.2, colours[rng.integers(len(colours))])


def _box(
    wall: Texture, left: float, foot: float, width: float, height: float, colour: Colour
) -> None:
    corners = _texel(wall, left, foot), _texel(wall, left + width, foot + height)
    cv2.rectangle(wall, *corners, colour, -1)


def _texel(wall: Texture, x_m: float, y_m: float) -> tuple[int, int]:
    return round(x_m * TEXELS_PER_METRE), len(wall) - round(y_m * TEXELS_PER_METRE)


def _weathered(rng: Generator, texture: Texture) -> Texture:
    rows, columns, _ = texture.shape
    stains = np.ones((rows, columns), np.float32)
    for grain, strength in ((48, 0.035), (9, 0.025)):
        noise = rng.standard_normal((rows // grain + 2, columns // grain + 2), np.float32)
        stains += strength * cv2.resize(noise, (columns, rows), interpolation=cv2.INTER_CUBIC)
    return texture * stains[..., None]
