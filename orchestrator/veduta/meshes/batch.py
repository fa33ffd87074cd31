"""Files of queries, one JSON object a line."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from pydantic import ConfigDict, ValidationError

from veduta.meshes.queries import SearchOptions
from veduta.pipeline.request import PathLike
from veduta_schemas.errors import InputError
from veduta_schemas.meshes import Box, Method
from veduta_schemas.record import Record, first_fault, shown
from veduta_workers.io.text import read_text


class BatchLine(Record):
    """What a line leaves out is taken from the command."""

    model_config = ConfigDict(extra="forbid")

    images: list[str] | None = None
    text: str | None = None
    mesh: str | None = None
    like: str | None = None
    crop: Box | None = None
    k: int | None = None
    method: Method | None = None
    under: str | None = None
    size: str | float | None = None


def read_batch(
    path: PathLike, defaults: SearchOptions
) -> Iterator[tuple[int, tuple[list[Path], SearchOptions] | InputError]]:
    """Yield each line's number and its arguments for `search`, or what is wrong with it.

    A relative path is looked for from the current folder, and then beside the batch file.
    """

    def located(name: str) -> Path:
        here, beside = Path(name).expanduser(), Path(path).parent / name
        return beside if not here.exists() and beside.exists() else here

    for number, text in enumerate(io.StringIO(read_text(path)), 1):
        if not text.strip():
            continue
        try:
            line = BatchLine.model_validate_json(text)
        except ValidationError as error:
            yield number, InputError(f"{shown(str(path))}: {first_fault(error)}")
            continue
        given = line.model_dump(exclude_none=True, exclude={"images", "mesh"})
        given |= {"mesh": located(line.mesh)} if line.mesh else {}
        options = cast(SearchOptions, {**defaults, **given})
        yield number, (list(map(located, line.images or ())), options)
