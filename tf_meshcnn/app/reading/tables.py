"""Tables as spreadsheets save them, and CSV that is safe to open in one."""

import csv
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.app.reading import sheets

SUFFIXES = (".csv", ".tsv", ".xlsx")
HEADER_WITHIN_ROWS = 30
FORMULA = re.compile(r"'*[=+\-@\t\r]")  # with any quotes before it, so that guarding can be undone exactly
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# Digits in groups of three that can only be thousands: parted by spaces or apostrophes, or before the other mark.
GROUPED = re.compile(r"[-+]?\d{1,3}(?:([ '’])\d{3}(?:\1\d{3})*(?:[.,]\d*)?|([.,])\d{3}(?:\2\d{3})*(?!\2)[.,]\d*)")
THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
TOTALS = ("total", "totals", "grand_total", "sum", "summe", "gesamt", "ergebnis", "totale", "totaal")  # of a last row
NO_VALUE = ("", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none")


def _plain(cell: str) -> str:
    """A number without typographic signs, spaces and digits, and without a sure thousands separator."""
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
    grouped = GROUPED.fullmatch(cell)
    return cell.replace(grouped[1] or grouped[2], "") if grouped else cell


@dataclass(frozen=True)
class Table:
    """Rows by lower-case column name, with the line of the file that each came from.

    `usual_mark` is the decimal mark of the spreadsheets that save with the file's separator.
    """

    path: Path
    rows: list[dict[str, str]]
    lines: list[int]
    usual_mark: str = "."

    def error(self, index: int, cause: str) -> InputError:
        """An error about one of `rows`, to be raised."""
        return InputError(f"row {self.lines[index]}: {cause}", self.path)

    def _sure_marks(self) -> set[str]:
        """The decimal marks of the table's numbers, leaving out those such as 1,234."""
        cells = (_plain(cell) for row in self.rows for cell in row.values())
        sure = "".join(cell for cell in cells if NUMBER.fullmatch(cell) and not THOUSANDS_OR_DECIMAL.fullmatch(cell))
        return set(".,") & set(sure)

    def _check_marks(self, column: str, cells: list[str]) -> None:
        """1,234 and 1.234 are a thousand to some people and one to others."""
        marked = [(index, cell) for index, cell in enumerate(cells) if NUMBER.fullmatch(cell) and not cell.isdigit()]
        firsts = {mark: (index, cell) for index, cell in marked[::-1] for mark in ".," if mark in cell}
        if len(firsts) == 2:
            index, cell = firsts[","]
            raise self.error(index, f"{column} mixes commas and points, as in '{cell}'; use one decimal mark alone")
        for mark, (index, cell) in firsts.items():
            doubtful = all(THOUSANDS_OR_DECIMAL.fullmatch(other) for _, other in marked if mark in other)
            if doubtful and mark not in (self._sure_marks() or {self.usual_mark}):
                choices = (
                    f"{cell.replace(mark, '')} if the '{mark}' parts thousands, or {cell}0 if it is a decimal mark"
                )
                raise self.error(index, f"{column} is '{cell}'; write {choices}")

    def numbers(self, column: str, *, optional: bool = False) -> np.ndarray:
        """Read a column of numbers with decimal points or decimal commas.

        Args:
            column: Its lower-case name.
            optional: The column may be missing, and its cells may be empty or say "n/a".

        Returns:
            One float for each row; NaN where an optional value is not given.

        Raises:
            InputError: A cell is not a number, or could mean two.
        """
        cells = [_plain(row.get(column, "")) for row in self.rows]
        self._check_marks(column, cells)
        values = np.full(len(cells), np.nan)
        for index, cell in enumerate(cells):
            if optional and cell.lower() in NO_VALUE:
                continue
            if NUMBER.fullmatch(cell):
                values[index] = float(cell.replace(",", "."))
            if not math.isfinite(values[index]):
                way_out = "write the number alone" if cell else "fill it in or delete the row"
                raise self.error(index, f"{column} is '{cell[:40]}', not a number; {way_out}")
        return values


def _names(cells: list[str]) -> list[str]:
    """Column names as the code spells them: "Diameter (mm)" is diameter_mm."""
    return [re.sub(r"\W+", "_", cell.lower()).strip("_") for cell in cells]


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def _header(rows: Iterator[sheets.Row], required: Sequence[str]) -> list[str]:
    """The names in the first row that has all those required, or none. `rows` is left just after it."""
    headers = (_names(cells) for _, cells in islice(rows, HEADER_WITHIN_ROWS))
    return next((header for header in headers if set(required) <= set(header)), [])


def _find(path: Path, required: Sequence[str]) -> tuple[str, list[str], Iterator[sheets.Row]] | None:
    """The sheet or separator under which there is such a header, the header, and the rows after it."""
    sheets.check_size(path.stat().st_size)
    data = path.read_bytes()
    readings = sheets.readings(data)
    found = ((name, header, rows) for name, rows in readings.items() if (header := _header(rows, required)))
    first = next(found, None)
    if first and sheets.is_workbook(data) and (second := next(found, None)):
        raise InputError(f"the sheets '{first[0]}' and '{second[0]}' both hold such a table; keep or save just one")
    return first


def _body(header: list[str], rows: Iterator[sheets.Row]) -> list[sheets.Row]:
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"the column '{twice[0]}' appears twice; rename or delete one")
    body = [(line, cells) for line, cells in rows if _names(cells) != header]
    if body and next(filter(None, _names(body[-1][1])), "") in TOTALS:
        body.pop()
    if len(header) * len(body) > sheets.MAX_CELLS:
        raise InputError(f"the table is over the limit of {sheets.MAX_CELLS:,} cells; keep only the columns needed")
    return body


def has_columns(path: Path, columns: Sequence[str]) -> bool:
    """Whether `read_table` would find a header with these columns."""
    with parsing(path, "table"):
        return _find(path, columns) is not None


def read_table(path: Path, required: Sequence[str]) -> Table:
    """Read a CSV file under any usual separator and encoding, or an .xlsx workbook.

    Args:
        path: The file.
        required: Lower-case column names. The header is the first row that has them all.

    Returns:
        The rows below the header, without blank ones and without a last row of totals.

    Raises:
        InputError: There is no such header, a row does not fit it, or the file is over a limit.
    """
    with parsing(path, "table"):
        found = _find(path, required)
        if not found:
            raise InputError(f"no header row has the columns {', '.join(required)}; name them in the first row")
        separator, header, rest = found
        body = _body(header, rest)
        for line, cells in body:
            if separator in sheets.SEPARATORS and any(cells[len(header) :]):
                hint = f"name every column, and put quotes around a cell that has a {separator!r} in it"
                raise InputError(f"row {line} has more cells than the header; {hint}")
    rows = [dict.fromkeys(header, "") | dict(zip(header, map(_unguard, cells))) for _, cells in body]
    return Table(path, rows, [line for line, _ in body], "," if separator == ";" else ".")


def guarded_text(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading quote."""
    return f"'{text}" if FORMULA.match(text) else text


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return guarded_text(value)
    if isinstance(value, float | np.floating):
        return f"{value:.9g}" if math.isfinite(value) else ""
    return "" if value is None else str(int(value))


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write CSV in UTF-8.

    Args:
        path: The file.
        columns: The header.
        rows: Values by column. None, NaN and missing ones are left empty. Text that a spreadsheet would run as a
            formula gets a leading quote, which `read_table` takes off again.
    """
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
