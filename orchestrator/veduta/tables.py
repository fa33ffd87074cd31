"""Reading CSV files as spreadsheets save them, and writing ones that are safe to open."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from veduta_schemas.errors import InputError, prefix_errors
from veduta_schemas.record import shown
from veduta_workers.io.text import read_text

_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 50
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_BLANK = r"[\s\u200b\ufeff\x1a]"
_PADDING = re.compile(rf"^{_BLANK}+|(?<!{_BLANK}){_BLANK}++$")
_END = "\x03"
"""Appended as a last line. If it turns up inside a cell, a quotation mark was left open."""
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+@-])')
"""Where a formula could start. In some locales a spreadsheet also splits cells at semicolons."""


@dataclass(frozen=True)
class Row:
    line: int
    cells: Mapping[str, str]
    """By column. A column that the table lacks is empty."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


@dataclass(frozen=True)
class Layout:
    """The columns that a kind of table has. Other columns are ignored."""

    headings: Mapping[str, Sequence[str]]
    """For each column, its other headings. Case, spaces and punctuation do not count."""
    required: Sequence[Sequence[str]]
    """The header has at least one column of each of these groups."""
    lists: Sequence[str] = ()
    """Columns that may be repeated, or numbered as `Tag 1`. Their cells are joined as lines."""

    def columns_of(self, cells: Sequence[str]) -> list[str | None]:
        """Name each heading's column. Of two headings for one column, the one listed first wins."""
        keys = [_key(cell) for cell in cells]
        columns: list[str | None] = [None] * len(cells)
        for column, others in self.headings.items():
            spellings = [_key(heading) for heading in (column, *others)]
            if column in self.lists:
                at = [i for i, key in enumerate(keys) if key.rstrip("0123456789") in spellings]
            else:
                best = next((spelling for spelling in spellings if spelling in keys), None)
                at = [i for i, key in enumerate(keys) if key == best]
            for i in at:
                columns[i] = column
        return columns

    def is_header(self, cells: Sequence[str]) -> bool:
        columns = set(self.columns_of(cells))
        return all(columns.intersection(group) for group in self.required)


def read_table(path: str | os.PathLike[str], layout: Layout) -> list[Row]:
    """Return the rows under the header, which may follow title rows or Excel's `sep=` line."""
    name = shown(os.fspath(path))
    if Path(path).suffix.lower() in _WORKBOOKS:
        raise InputError(f"{name}: is a workbook; save the sheet as CSV UTF-8")
    text = read_text(path)
    with prefix_errors(name):
        delimiter, header_line, header = _find_header(text, layout)
        records = (r for r in _records(text, delimiter) if r[0] > header_line and r[1] != header)
        columns = layout.columns_of(header)
        for column in set(filter(None, columns)).difference(layout.lists):
            if columns.count(column) > 1:
                raise InputError(f"line {header_line} has two columns named {column}")
        rows = [_row(line, cells, columns, delimiter) for line, cells in records]
        if not (rows := [row for row in rows if any(row.cells.values())]):
            raise InputError("has no rows under its header")
        return rows


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """Return a CSV file in which an apostrophe keeps any text from being run as a formula.

    It starts with a byte order mark, without which Excel does not read UTF-8.
    """
    text = io.StringIO()
    csv.writer(text).writerows(
        [_FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _find_header(text: str, layout: Layout) -> tuple[str, int, list[str]]:
    """The delimiter is the one that makes a row the header, so it is never guessed from data."""
    stated = re.match(r'\s*"?sep=(.)', text, re.I)
    first, fault = "", None
    for delimiter in stated[1] if stated else _DELIMITERS:
        try:
            for line, cells in islice(_records(text, delimiter), _MAX_TITLE_ROWS):
                first = first or delimiter.join(cells)
                if layout.is_header(cells):
                    return delimiter, line, cells
        except InputError as error:
            fault = fault or error
    if not (first or fault):
        raise InputError("has no rows")
    wanted = ", and ".join(" or ".join(f"`{c}`" for c in group) for group in layout.required)
    raise fault or InputError(
        f"has no header row with the columns {wanted}; it begins {first[:80]!r}"
    )


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line's number and the cells of each row that is not empty."""
    lines = io.StringIO(f"{text}\n{_END}")
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for raw in reader:
            if raw == [_END]:
                return
            if raw and raw[-1].endswith(_END):
                raise InputError(f"line {line} opens a quotation mark that is never closed")
            if any(cells := [_cell(cell) for cell in raw]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} is not CSV ({error})") from None


def _row(line: int, cells: list[str], columns: list[str | None], delimiter: str) -> Row:
    if any(cells[len(columns) :]):
        raise InputError(
            f"line {line} has more cells than the header; "
            f"put a cell that holds {delimiter!r} in quotation marks"
        )
    found: dict[str, str] = {}
    for column, cell in zip(columns, cells + [""] * len(columns), strict=False):
        if column:
            found[column] = f"{found.get(column, '')}\n{cell}".strip()
    return Row(line, found)


def _cell(raw: str) -> str:
    """Exporters write `="0012"` so that a spreadsheet keeps the zeros."""
    return re.sub(r'^="(.*)"$', r"\1", _PADDING.sub("", raw))


def _key(heading: str) -> str:
    """Drop any remark in brackets, as in `Tags (optional)`."""
    return re.sub(r"\(.*\)|[\W_]", "", heading.casefold())
