"""The base of every record, and the string type for file names."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar
from urllib.parse import quote, unquote

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    ValidationInfo,
)

from veduta_schemas import DESCRIBE_FIELDS
from veduta_schemas.errors import ArgumentError, UsageError
from veduta_schemas.locations import from_format_1

FORMAT = 2
"""The version of everything stored or sent between orchestrator and workers."""

ID_LENGTH = 16
"""The number of hexadecimal digits in the id of a model or photo."""
ID_PATTERN = f"^[0-9a-f]{{{ID_LENGTH}}}$"
SITE_ID_LENGTH = 12

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
"""A name that is safe in a store key: a collection's or a schedule's."""


class Record(BaseModel):
    """Immutable, and built on first use so that commands start quickly."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, use_attribute_docstrings=DESCRIBE_FIELDS
    )


class Argument(Record):
    """A record that callers make themselves. A wrong or unknown field raises `ArgumentError`."""

    def __init__(self, /, **fields: Any) -> None:
        title = type(self).__name__
        if unknown := fields.keys() - type(self).model_fields.keys():
            raise ArgumentError(f"{title} has no field {min(unknown)}")
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise ArgumentError(f"{title}: {first_fault(error)}") from None

    # Without this mark, pydantic would call it for stored records too.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]


class Recipe(Record):
    """The settings that a stage's results depend on.

    A field's default must be the behaviour from before the field existed. A stored recipe that
    lacks the field then means what it always did, and its results keep their keys.
    """

    def identity(self) -> dict[str, Any]:
        """Return the values that go into result keys."""
        in_format_1 = self.model_dump(mode="json", include={"method", "materials"})
        return in_format_1 | self.model_dump(mode="json", exclude_defaults=True)


class Fault(Record):
    """An error, as JSON replies carry it."""

    code: str
    """One of those in `veduta_schemas.errors`."""
    message: str


def first_fault(error: ValidationError) -> str:
    """Name the first field at fault, and the cause."""
    fault = error.errors()[0]
    return ": ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")])


_M = TypeVar("_M", bound=BaseModel)


def checked(kind: type[_M], given: Mapping[str, object]) -> _M:
    """Make a record from a caller's values, or raise `UsageError` that names the wrong one."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise UsageError(first_fault(error)) from None


def shown(path: str) -> str:
    """Return a path as valid Unicode, with each undecodable byte written as `\\xNN`."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def escaped(path: str) -> str:
    """Return a path in a form that JSON can hold and that `unescaped` restores exactly."""
    return quote(path, safe="/: ", errors="surrogateescape")


def unescaped(text: str) -> str:
    """Return the path that `escaped` was given."""
    return unquote(text, errors="surrogateescape")


def _read_path(value: str, info: ValidationInfo) -> str:
    return unescaped(value) if info.mode == "json" else value


OsPath = Annotated[
    str,
    PlainValidator(_read_path, json_schema_input_type=str),
    PlainSerializer(escaped, return_type=str, when_used="json"),
]
"""A path that can be opened. It need not be UTF-8, so JSON holds it percent-encoded."""

AbsolutePath = Annotated[OsPath, AfterValidator(from_format_1)]
"""The path of a source or of a file in it, spelt with `/` even if it was stored otherwise."""
