"""Files of queries, one JSON object per line."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar, cast

from pydantic import ValidationError, model_validator

from veduta.meshes.queries import IdentifyOptions, SearchOptions
from veduta.sources.request import PathLike
from veduta_schemas.errors import InputError
from veduta_schemas.meshes import Box, Point, SearchParameters
from veduta_schemas.record import first_fault, shown
from veduta_workers.io.text import read_text

Options = TypeVar("Options", SearchOptions, IdentifyOptions)


class BatchLine(SearchParameters):
    """A field that a line leaves out, or sets to null, is taken from the command's options."""

    images: list[str] = []
    mesh: str | None = None
    crop: Box | None = None

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, line: object) -> object:
        return {k: v for k, v in line.items() if v is not None} if isinstance(line, dict) else line


class IdentifyLine(BatchLine):
    tap: Point | None = None


def read_batch(
    path: PathLike, defaults: Options, kind: type[BatchLine] = BatchLine
) -> Iterator[tuple[int, tuple[list[Path], Options] | InputError]]:
    """Yield each line's number and its query's arguments, or what is wrong with it.

    A relative path is looked for from the current folder, and then beside the batch file.
    """

    def resolve(name: str) -> Path:
        here, beside = Path(os.path.expanduser(name)), Path(path).parent / name
        return beside if not here.exists() and beside.exists() else here

    for number, text in enumerate(io.StringIO(read_text(path)), 1):
        if not text.strip():
            continue
        try:
            line = kind.model_validate_json(text)
        except ValidationError as error:
            yield number, InputError(f"{shown(str(path))}: {first_fault(error)}")
            continue
        given = line.model_dump(exclude_unset=True, exclude={"images", "mesh"})
        given |= {"mesh": resolve(line.mesh)} if line.mesh else {}
        options = cast(Options, {**defaults, **given})
        yield number, (list(map(resolve, line.images)), options)
