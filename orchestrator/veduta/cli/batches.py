"""Answering a file of queries, for the commands that take `--batch`."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from typer import Exit

from veduta.cli.output import note, say_json
from veduta_schemas.errors import InputError, NotFoundError, UsageError

if TYPE_CHECKING:
    from veduta.meshes import MeshCollection
    from veduta_schemas.record import Record

_MAX_IN_FLIGHT = 32
"""How many of a batch's queries wait in the queue at once."""
_QUERY_ERRORS = (InputError, NotFoundError, UsageError)


def answer_batch(
    meshes: "MeshCollection",
    lines: Iterable[tuple[int, tuple | InputError]],
    submit: Callable[..., Callable[[], "Record"]],
    *,
    queued: bool,
) -> None:
    """Print one result per line. A line that fails gets an error record, which keeps the order."""
    from veduta_schemas.meshes import FailedQuery
    from veduta_schemas.record import Fault

    waiting: deque[tuple[int, Callable[[], Record] | Exception]] = deque()
    failed = False

    def answer_one() -> None:
        nonlocal failed
        number, pending = waiting.popleft()
        try:
            if isinstance(pending, Exception):
                raise pending
            say_json(pending())
        except _QUERY_ERRORS as error:
            failed = True
            note(f"failed: line {number}: {error}")
            say_json(FailedQuery(error=Fault(code=error.code, message=str(error))))

    if not queued:
        meshes.snapshot()
    for number, line in lines:
        try:
            waiting.append((number, line if isinstance(line, Exception) else submit(*line)))
        except _QUERY_ERRORS as error:
            waiting.append((number, error))
        if len(waiting) > (_MAX_IN_FLIGHT if queued else 0):
            answer_one()
    while waiting:
        answer_one()
    if failed:
        raise Exit(3)
