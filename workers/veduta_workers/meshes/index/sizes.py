"""Models' units, and choosing models by their size."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import UsageError

_MILLIMETRES = {None: 1, "um": 1e-3, "mm": 1, "cm": 10, "m": 1000, "in": 25.4, "ft": 304.8}
UNITS = tuple(_MILLIMETRES)
"""A model's unit is stored as its index in this tuple."""
_TOLERANCE = 0.1
_NUMBER = r"\d+(?:\.\d+)?|\.\d+"


def in_millimetres(dimensions: NDArray[np.float64], units: NDArray[np.uint8]) -> NDArray:
    """Convert lengths (models, n). Those of a file that states no unit are taken as they are."""
    return dimensions * np.array(list(_MILLIMETRES.values()))[units][:, None]


def has_size(dimensions_mm: NDArray[np.float64], size: str) -> NDArray[np.bool_]:
    """Tell which of the boxes (models, 3) fit `40`, `40x20x10`, `30..50`, `30..` or `..50`."""
    text = "".join(size.lower().split()).replace("\N{MULTIPLICATION SIGN}", "x").removesuffix("mm")
    if bounds := re.fullmatch(rf"(?!\.\.$)({_NUMBER})?\.\.({_NUMBER})?", text):
        longest = dimensions_mm.max(axis=1) * np.array([[1 + 1e-6], [1 - 1e-6]])
        return (longest[0] >= float(bounds[1] or 0)) & (longest[1] <= float(bounds[2] or math.inf))
    if re.fullmatch(rf"(?:{_NUMBER})(?:x(?:{_NUMBER})){{0,2}}", text):
        wanted = np.sort([float(side) for side in text.split("x")])
        sides = np.sort(dimensions_mm, axis=1)[:, -len(wanted) :]
        return (np.abs(sides - wanted) <= _TOLERANCE * wanted).all(axis=1)
    raise UsageError(f"the size {size} is not of the form 40, 40x20x10, 30..50, 30.. or ..50")
