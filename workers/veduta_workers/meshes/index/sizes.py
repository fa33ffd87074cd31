"""Models' units, and choosing models by their size."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import UsageError
from veduta_schemas.meshes import MILLIMETRES

UNITS = tuple(MILLIMETRES)
"""A model's unit is stored as its index in this tuple."""

_TOLERANCE = 0.1
_SHOWN_ROUNDING = 0.005
"""Sizes are shown to three digits, and a range that ends at a shown size includes it."""
_SPELLINGS = {'"': "in", "inch": "in", "inches": "in", "\N{GREEK SMALL LETTER MU}m": "um"}
_LENGTH = re.compile(r"((?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]\d+)?)(\D*)")
_RANGE_MARK = re.compile(r"\.\.+|(?<!e)-|\N{EN DASH}|to")


def in_millimetres(dimensions: NDArray[np.float64], units: NDArray[np.uint8]) -> NDArray:
    """Convert lengths (models, n) from each model's unit."""
    return dimensions * np.array(list(MILLIMETRES.values()))[units][:, None]


def size_ratio(of_numbers: float, unit: str | None, other_unit: str | None) -> float:
    """Return one model's size over another's, given the ratio of their files' numbers.

    A file that states no unit is in millimetres, or was converted from the other as it stood,
    whichever brings the sizes closer.
    """
    stated = of_numbers * MILLIMETRES[unit] / MILLIMETRES[other_unit]
    readings = [stated, of_numbers] if None in (unit, other_unit) else [stated]
    return min(readings, key=lambda ratio: abs(math.log(ratio)))


def has_size(dimensions_mm: NDArray[np.float64], size: str) -> NDArray[np.bool_]:
    """Tell which of the boxes (models, 3) fit a size such as `4cm`, `40x20x10` or `800-1000`."""
    text = "".join(size.casefold().split())
    text = re.sub(r"(?<=\d)(?<!\b0),(?=\d{3}(?!\d))", "", text).replace(",", ".")
    if len(ends := _RANGE_MARK.split(text)) == 2 and any(ends):
        given = iter(_lengths_mm([end for end in ends if end], size))
        low, high = sorted([next(given) if ends[0] else 0, next(given, math.inf)])
        longest = dimensions_mm.max(axis=1)
        return (longest * (1 + _SHOWN_ROUNDING) >= low) & (longest * (1 - _SHOWN_ROUNDING) <= high)
    wanted = np.sort(_lengths_mm(re.split(r"[x*\N{MULTIPLICATION SIGN}]", text, maxsplit=2), size))
    sides = np.sort(dimensions_mm, axis=1)[:, -len(wanted) :]
    return (np.abs(sides - wanted) <= _TOLERANCE * wanted + 1e-6 * wanted[-1]).all(axis=1)


def _lengths_mm(words: list[str], size: str) -> list[float]:
    """A number without a unit takes the next one given, as in `4x2cm`, or else millimetres."""
    lengths, unit = [], "mm"
    for word in reversed(words):
        length = _LENGTH.fullmatch(word)
        if length is None or (unit := _SPELLINGS.get(length[2], length[2]) or unit) not in UNITS:
            raise UsageError(
                f"the size {size} is not of the form 40, 4cm, 40x20x10, 800-1000, 30.. or ..50"
            )
        lengths.append(float(length[1]) * MILLIMETRES[unit])
    return lengths[::-1]
