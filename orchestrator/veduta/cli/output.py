"""Printing. Results go to standard output and messages to standard error."""

import io
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import BaseModel

    from veduta_schemas.meshes import Model

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape control characters, with which a name could fake a line or command the terminal."""
    return _UNPRINTABLE.sub(_escaped, text)


def _escaped(found: re.Match[str]) -> str:
    """A surrogate stands for a byte of a name that is not UTF-8."""
    if found[0] in "\n\u2028\u2029":
        return ascii(found[0])[1:-1]
    return f"\\x{ord(found[0]) & 0xFF:02x}"


def prepare_streams() -> None:
    """Let any name be printed. Windows would write to a file or a pipe in a legacy code page."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = "utf-8" if sys.platform == "win32" else None
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def say(*lines: str) -> None:
    """Print each argument as exactly one line."""
    print("\n".join(map(printable, lines)))


def note(*lines: str) -> None:
    print("\n".join(map(printable, lines)), file=sys.stderr)


def say_json(record: "BaseModel") -> None:
    """Print a record as one line of ASCII JSON, which every console and pipe passes unchanged."""
    print(record.model_dump_json(ensure_ascii=True), flush=True)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. Nothing is wrapped or cut, so put the paths last."""
    lines = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.ljust, line, widths)).rstrip())


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def dimensions(model: "Model") -> str:
    sides = " x ".join(
        f"{side:,.0f}" if side >= 1000 else f"{side:.3g}" for side in model.dimensions_mm
    )
    return f"{sides} mm"


def paths_of(model: "Model") -> str:
    return model.path + (f" (and {len(model.paths) - 1} more)" if len(model.paths) > 1 else "")


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def size_in_bytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 100_000 else counted(size, "byte")


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"
