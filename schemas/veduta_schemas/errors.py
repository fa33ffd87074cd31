"""The errors that Veduta raises. A message names the thing, the cause and the way out."""

import contextlib
from collections.abc import Iterator
from typing import ClassVar


class VedutaError(Exception):
    """The base class. `code` names the kind of error in JSON replies."""

    code: ClassVar[str] = "error"


class UsageError(VedutaError):
    """The request is invalid as given."""

    code = "usage"


class ArgumentError(UsageError, TypeError, ValueError):
    """A call from Python has a wrong argument. Python's own classes for that catch it too."""


class NotFoundError(VedutaError):
    """There is no such collection, snapshot, model, site or stored object."""

    code = "not_found"


class InputError(VedutaError):
    """A file or query is at fault. The message gives the cause; the caller adds the file's name."""

    code = "bad_input"


class LimitError(InputError):
    """An input is past a limit. Each run tries it again, since the limit may have been raised."""

    code = "too_large"


class MissingExtraError(InputError):
    """An input needs an extra that is not installed. Each run tries it again."""

    code = "missing_extra"


class SlicedFileError(InputError):
    """A file holds a print job and no mesh. A run counts it as not read, and not as a failure."""

    code = "sliced_file"


class UnavailableError(VedutaError):
    """The store, broker, disk, a source or a model download failed. No input is to blame."""

    code = "unavailable"


class RefusedError(VedutaError):
    """This worker cannot do the job as asked: its recipe or format differs, or it lacks OpenGL."""

    code = "refused"


class BusyError(VedutaError):
    """Another run holds the collection."""

    code = "busy"


class DamagedError(VedutaError):
    """A stored object is missing or fails its checksum."""

    code = "damaged"

    def __init__(self, key: str) -> None:
        super().__init__(
            f"the stored object {key} is damaged or missing; "
            "`veduta index --verify` or `veduta ingest --verify` repairs what it can"
        )
        self.key = key


@contextlib.contextmanager
def prefix_errors(name: str) -> Iterator[None]:
    """Put an input's name before the message of any `InputError` that the block raises."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from error


def error_with_code(code: str, message: str) -> VedutaError:
    """Return an error that came as JSON, as the class that raised it."""
    kinds: list[type[VedutaError]] = [*VedutaError.__subclasses__(), *InputError.__subclasses__()]
    kind = next((kind for kind in kinds if kind.code == code), VedutaError)
    return kind.__new__(kind, message)
