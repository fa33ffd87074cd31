"""Parsing the numbers of a text mesh into ragged rows."""

import codecs
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.io.meshes import tokens
from veduta_workers.io.meshes.tokens import Floats, Ints


@dataclass(frozen=True)
class Rows:
    """Row i is `values[starts[i]:starts[i + 1]]`, and begins at byte `offsets[i]` of `text`."""

    text: bytes
    values: Floats
    starts: Ints
    offsets: Ints

    def __len__(self) -> int:
        return len(self.offsets)

    def take(self, first: int, count: int) -> "Rows":
        """Return `count` rows from row `first`, or as many as there are."""
        stop = first + count
        return replace(self, starts=self.starts[first : stop + 1], offsets=self.offsets[first:stop])

    @property
    def widths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @property
    def flat(self) -> Floats:
        return self.values[self.starts[0] : self.starts[-1]]

    def columns(self, count: int) -> Floats:
        """Return the first `count` numbers of each row, shape (rows, count)."""
        widths = self.widths
        self.require(widths >= count, f"has fewer than {count} numbers")
        if len(self) and (widths == widths[0]).all():
            return self.flat.reshape(len(self), -1)[:, :count]
        return self.values[self.starts[:-1, None] + np.arange(count)]

    def require(self, valid: NDArray[np.bool_], fault: str) -> None:
        """Raise `InputError`, quoting the first row that is not `valid`."""
        if valid.all():
            return
        offset = int(self.offsets[valid.argmin()])
        line = 1 + max(self.text.count(end, 0, offset) for end in (b"\n", b"\r"))
        words = self.text[offset : offset + 60].splitlines()[0].decode("utf-8", "replace")
        raise InputError(f"line {line} {fault}: {words.strip()!r}")

    def require_finite(self, vertices: Floats, corners: NDArray[np.integer]) -> None:
        """Check the (rows, 3) `vertices` read from these rows, apart from those in no face."""
        if not np.isfinite(vertices).all():
            unused = ~np.isin(np.arange(len(self)), corners)
            fault = "has a coordinate that is NaN, infinite or no number"
            self.require(np.isfinite(vertices).all(axis=1) | unused, fault)


def ascii_compatible(data: bytes) -> bytes:
    """Return text without a byte-order mark, in which digits and keywords are ASCII."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace").encode()
    return data.removeprefix(codecs.BOM_UTF8)


def read_rows(text: bytes, keyword: bytes = b"", *, start: int = 0, field: int = -1) -> Rows:
    """Return the lines that begin with `keyword`. `field` picks from words such as `1/2/3`."""
    characters = np.frombuffer(text, np.uint8)
    words, lines = tokens.count_words_and_lines(characters[start:])
    values, starts, offsets = np.empty(words), np.empty(lines + 1, np.int64), np.empty(lines, int)
    count, marks = tokens.scan_lines(
        characters, start, np.frombuffer(keyword, np.uint8), field, values, starts, offsets
    )
    if marks == tokens.POINT | tokens.COMMA:
        raise InputError("has both points and commas inside its numbers; export it with points")
    return Rows(text, values, starts[: count + 1], offsets[:count])


def check_face_lines(text: bytes, keyword: bytes, limits: Limits) -> None:
    """Refuse a text with too many faces before any memory is spent on them."""
    if len(text) > limits.max_faces:
        characters, word = np.frombuffer(text, np.uint8), np.frombuffer(keyword, np.uint8)
        limits.check("max_faces", tokens.count_keyword(characters, word, limits.max_faces + 1))


def as_integers(numbers: NDArray) -> Ints:
    """Return counts or indices as integers."""
    integers = numbers.astype(np.int64)
    if numbers.dtype.kind == "f" and not (integers == numbers).all():
        raise InputError("has a count or an index that is not a whole number")
    return integers


def concatenated_ranges(starts: Ints, sizes: Ints, step: int = 1) -> Ints:
    """Return `sizes[i]` integers from each `starts[i]`, all in one array."""
    if len(sizes) and (sizes == sizes[0]).all():
        return (starts[:, None] + step * np.arange(sizes[0])).ravel()
    return np.repeat(starts - step * (sizes.cumsum() - sizes), sizes) + step * np.arange(
        sizes.sum()
    )
