"""How a stage's result holds a model's index columns beside its other arrays."""

from veduta_workers.meshes.arrays import Arrays
from veduta_workers.meshes.index.format1 import with_current_names
from veduta_workers.storage.bundle import Bundle

_COLUMN = "column."


def pack_result(columns: Arrays, others: Arrays) -> Bundle:
    return Bundle({_COLUMN + name: array for name, array in columns.items()} | others)


def columns_of(result: Bundle) -> Arrays:
    columns = {
        n.removeprefix(_COLUMN): a for n, a in result.arrays.items() if n.startswith(_COLUMN)
    }
    return dict(with_current_names(Bundle(columns)).arrays)
