"""How a stage's result holds a file's models: the file itself, then the objects within it.

Each model has index columns, whose shapes are the same for every model, and other arrays.
"""

from collections.abc import Iterable
from typing import get_args

import numpy as np

from veduta_schemas.meshes import LeftOut
from veduta_workers.arrays import Arrays
from veduta_workers.meshes.index.format1 import MAX_NAME_BYTES, with_current_names
from veduta_workers.storage.bundle import Bundle

LEFT_OUT: tuple[LeftOut, ...] = get_args(LeftOut)
"""What the flags of the column `left_out` stand for."""

APPEARANCE_COLUMNS = ("view_embeddings", "pooled_embedding", "zernike_summary")

_COLUMN, _OBJECT = "column.", "object."


def pack_result(models: Iterable[tuple[Arrays, Arrays]]) -> Bundle:
    """Pack each model's columns and other arrays."""
    arrays: Arrays = {}
    for number, (columns, others) in enumerate(models):
        own = {_COLUMN + name: array for name, array in columns.items()} | others
        arrays |= {_prefix(number) + name: array for name, array in own.items()}
    return Bundle(arrays)


def split_result(result: Bundle) -> list[Bundle]:
    """Return each model's share of a result."""
    models: dict[int, Arrays] = {}
    for name, array in result.arrays.items():
        number, _, own = f"0.{name}".removeprefix(f"0.{_OBJECT}").partition(".")
        models.setdefault(int(number), {})[own] = array
    return [Bundle(models[number]) for number in sorted(models)]


def columns_of(model: Bundle) -> Arrays:
    columns = {n.removeprefix(_COLUMN): a for n, a in model.arrays.items() if n.startswith(_COLUMN)}
    return dict(with_current_names(Bundle(columns)).arrays)


def pack_name(name: str) -> np.ndarray:
    return np.frombuffer(name.encode().ljust(MAX_NAME_BYTES, b"\0"), np.uint8)


def unpack_name(packed: np.ndarray) -> str:
    return packed.tobytes().rstrip(b"\0").decode()


def _prefix(number: int) -> str:
    return f"{_OBJECT}{number}." if number else ""
