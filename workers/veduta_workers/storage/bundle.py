"""Named arrays with one record, as safetensors: the form of every result and segment."""

import json
import mmap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from veduta_schemas.record import FORMAT, Record
from veduta_workers.storage.documents import require_format

R = TypeVar("R", bound=Record)
_DTYPES = {"BOOL": "?"} | {
    f"{kind.upper()}{8 * size}": f"<{kind}{size}" for kind in "uif" for size in (1, 2, 4, 8)
}


@dataclass(frozen=True)
class Bundle:
    """Arrays of booleans, integers or floats. Decoded ones are read-only views, never copies."""

    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    format: int = FORMAT
    """The format that it was stored in. `encode` always writes the current one."""

    @classmethod
    def of(cls, record: Record | None = None, /, **arrays: NDArray[Any] | bytes) -> "Bundle":
        """Bundle arrays, byte strings (kept as uint8) and at most one record."""
        if record is not None:
            arrays["record"] = record.model_dump_json().encode()
        return cls(
            {
                k: np.frombuffer(v, np.uint8) if isinstance(v, bytes) else v
                for k, v in arrays.items()
            }
        )

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.arrays[name]

    def __contains__(self, name: str) -> bool:
        return name in self.arrays

    def record(self, kind: type[R]) -> R:
        return kind.model_validate_json(self["record"].tobytes())

    def encode(self) -> bytes:
        """Equal bundles give equal bytes."""
        arrays = {name: np.asarray(array, order="C") for name, array in self.arrays.items()}
        return safetensors.numpy.save(arrays, {"format": str(FORMAT)})

    @classmethod
    def decode(cls, data: bytes | memoryview | mmap.mmap) -> "Bundle":
        # The library's own reader copies every array, which would defeat memory-mapping.
        start = 8 + int.from_bytes(data[:8], "little")
        header = json.loads(bytes(data[8:start]))
        format = int(header.pop("__metadata__")["format"])
        require_format(format, "a stored array")
        return cls(
            {
                name: np.ndarray(
                    spec["shape"], _DTYPES[spec["dtype"]], data, start + spec["data_offsets"][0]
                )
                for name, spec in header.items()
            },
            format,
        )
