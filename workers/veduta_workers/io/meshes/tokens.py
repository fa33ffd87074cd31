"""Compiled scanners for the numbers in text meshes. They share a file because of numba's cache.

A word that is not a number becomes NaN, which is an error only if a reader needs its value.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.io.meshes.inlining import inlined

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

POINT, COMMA = 1, 2
"""Flags for the decimal marks that a scan met."""

_LF, _CR, _SPACE, _HASH, _SLASH, _BACKSLASH = b"\n\r #/\\"
_PLUS, _MINUS, _DOT, _COMMA, _ZERO, _E = b"+-.,0e"
_QUOTE, _APOSTROPHE, _OPEN, _CLOSE, _BANG = b"\"'<>!"
_LOWER_CASE = 0x20
_MAX_MANTISSA = 10**17
_POWERS = np.array([float(f"1e{power}") for power in range(310)])


@inlined
def _byte(text: Bytes, at: int) -> np.int64:
    """Return a line feed past the end, which stops every loop. An unsigned index is faster."""
    return np.int64(text[np.uint64(at)]) if at < len(text) else np.int64(_LF)


@inlined
def _ends_line(byte: np.int64) -> bool:
    return (byte == _LF) | (byte == _CR)


@inlined
def _skip_blanks(text: Bytes, at: int) -> int:
    while _byte(text, at) <= _SPACE and not _ends_line(_byte(text, at)):
        at += 1
    return at


@inlined
def _next_line(text: Bytes, at: int) -> int:
    while not _ends_line(_byte(text, at)):
        at += 1
    return at + (2 if _byte(text, at) == _CR and _byte(text, at + 1) == _LF else 1)


@inlined
def _digits(text: Bytes, at: int, value: int) -> tuple[int, int, int]:
    """Append digits to `value`. Return it, where they end, and how many did not fit."""
    dropped = 0
    while True:
        digit = _byte(text, at) - _ZERO
        if digit < 0 or digit > 9:
            return value, at, dropped
        if value < _MAX_MANTISSA:
            value = value * 10 + int(digit)
        else:
            dropped += 1
        at += 1


@inlined
def _sign(text: Bytes, at: int) -> tuple[int, int]:
    byte = _byte(text, at)
    return (-1 if byte == _MINUS else 1), at + (1 if (byte == _MINUS) | (byte == _PLUS) else 0)


@inlined
def _number(text: Bytes, start: int) -> tuple[float, int, int]:
    """Return a number's value, where it ends, and the flag of its decimal mark."""
    sign, first = _sign(text, start)
    mantissa, at, exponent = _digits(text, first, 0)
    digits, mark = at - first, 0
    byte = _byte(text, at)
    if (byte == _DOT) | (byte == _COMMA):
        first = at + 1
        mantissa, at, dropped = _digits(text, first, mantissa)
        digits += at - first
        exponent -= at - first - dropped
        if at > first:
            mark = POINT if byte == _DOT else COMMA
    if _byte(text, at) | _LOWER_CASE == _E:
        power_sign, first = _sign(text, at + 1)
        power, at, _ = _digits(text, first, 0)
        exponent += power_sign * power
        digits = digits if at > first else 0
    scale = _POWERS[min(abs(exponent), len(_POWERS) - 1)]
    value = sign * (mantissa * scale if exponent >= 0 else mantissa / scale)
    return (value if digits else np.nan), at, mark


@inlined
def _is_word(text: Bytes, at: int, word: Bytes) -> bool:
    """Say whether `word`, in any letter case, stands at `at`."""
    same = 0
    while same < len(word) and _byte(text, at + same) | _LOWER_CASE == word[same]:
        same += 1
    return same == len(word) and bool(_byte(text, at + same) <= _SPACE)


@inlined
def _field(text: Bytes, at: int, field: int) -> tuple[float, int, int]:
    """Read one word, or its `field` between slashes unless that is negative."""
    slashes = 0
    while slashes < field and _byte(text, at) > _SPACE:
        slashes += 1 if _byte(text, at) == _SLASH else 0
        at += 1
    value, at, mark = _number(text, at)
    if _byte(text, at) == _COMMA:
        at += 1
    byte = _byte(text, at)
    # Old Windows programs write NaN as 1.#QNAN, which must not be read as 1 and a comment.
    if byte <= _SPACE or byte == _BACKSLASH or (byte == _HASH and _byte(text, at - 1) != _DOT):
        return value, at, mark
    while _byte(text, at) > _SPACE and _byte(text, at) != _BACKSLASH:
        at += 1
    return (value if byte == _SLASH and field >= 0 else np.nan), at, mark


@njit(cache=True)
def count_words_and_lines(text: Bytes) -> tuple[int, int]:
    """Return upper bounds on both, in a loop simple enough to be vectorised."""
    words = lines = 1
    for at in range(len(text) - 1):
        words += int((text[at] <= _SPACE) & (text[at + 1] > _SPACE))
        lines += int((text[at] == _LF) | (text[at] == _CR))
    return words, lines


@njit(cache=True)
def count_keyword(text: Bytes, keyword: Bytes, stop: int) -> int:
    """Return how many lines start with `keyword`, counting no further than `stop`."""
    at = count = 0
    while at < len(text) and count < stop:
        at = _skip_blanks(text, at)
        count += 1 if _is_word(text, at, keyword) else 0
        at = _next_line(text, at)
    return count


@njit(cache=True, error_model="numpy")
def scan_lines(
    text: Bytes, at: int, keyword: Bytes, field: int, values: Floats, starts: Ints, offsets: Ints
) -> tuple[int, int]:
    """Read the lines that start with `keyword`, or all that hold a word if it is empty.

    Row i is `values[starts[i]:starts[i + 1]]`, from byte `offsets[i]`. The arrays must have the
    sizes that `count_words_and_lines` gives. Return the number of rows and the decimal marks met.
    """
    rows = count = marks = 0
    starts[0] = 0
    while at < len(text):
        at = offset = _skip_blanks(text, at)
        if len(keyword) == 0 or _is_word(text, at, keyword):
            at = _skip_blanks(text, at + len(keyword))
            while not _ends_line(_byte(text, at)) and _byte(text, at) != _HASH:
                if _byte(text, at) == _BACKSLASH:
                    at = _next_line(text, at)
                else:
                    values[count], at, mark = _field(text, at, field)
                    marks |= mark
                    count += 1
                at = _skip_blanks(text, at)
            if len(keyword) or count > starts[rows]:
                offsets[rows] = offset
                rows += 1
                starts[rows] = count
        at = _next_line(text, at)
    return rows, marks


@inlined
def _skip_comment(text: Bytes, at: int) -> int:
    while at < len(text) and not (
        _byte(text, at) == _CLOSE and _byte(text, at - 1) == _MINUS == _byte(text, at - 2)
    ):
        at += 1
    return at


@njit(cache=True, error_model="numpy")
def scan_attributes(text: Bytes, names: Ints, table: Floats) -> int:
    """Fill a row of `table` for each XML element that has any of `names`; return how many do.

    A name is its bytes as one big-endian integer. `table` has a row for each `<` in the text.
    """
    at = rows = name = 0
    found = False
    while at < len(text):
        byte = _byte(text, at)
        if byte == _OPEN:
            found = False
            if _byte(text, at + 1) == _BANG:
                at = _skip_comment(text, at + 2)
        elif (byte == _QUOTE) | (byte == _APOSTROPHE):
            value, at, _ = _number(text, _skip_blanks(text, at + 1))
            at = _skip_blanks(text, at)
            while at < len(text) and _byte(text, at) != byte:
                value = np.nan
                at += 1
            for column in range(len(names)):
                if names[column] == name and (found or rows < len(table)):
                    rows += 0 if found else 1
                    found = True
                    table[rows - 1, column] = value
        elif byte > _SPACE and byte != ord("="):
            continues = _byte(text, max(at - 1, 0)) > _APOSTROPHE
            name = ((name & 0xFFFFFFFF) << 8 if continues else 0) | int(byte)
        at += 1
    return rows
