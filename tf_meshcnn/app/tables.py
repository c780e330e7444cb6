"""CSV as spreadsheets save it, and CSV that is safe to open in one."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tf_meshcnn.app.errors import InputError, parsing

MAX_TABLE_BYTES = 64 << 20
HEADER_WITHIN_ROWS = 30
FORMULA = re.compile(r"'*[=+\-@\t\r]")  # with any quotes before it, so that guarding can be undone exactly


@dataclass(frozen=True)
class Table:
    """Rows by lower-case column name, with the line of the file that each came from."""

    path: Path
    rows: list[dict[str, str]]
    lines: list[int]

    def error(self, index: int, cause: str) -> InputError:
        return InputError(f"row {self.lines[index]}: {cause}", self.path)

    def numbers(self, column: str, *, optional: bool = False) -> np.ndarray:
        """A column with decimal points or decimal commas. An optional column's empty cells are NaN."""
        cells = [row.get(column, "").replace("−", "-") for row in self.rows]
        values, points = np.full(len(cells), np.nan), any("." in cell for cell in cells)
        for index, cell in enumerate(cells):
            if optional and not cell:
                continue
            if "," in cell and points:
                raise self.error(index, f"{column} mixes commas and points, as in '{cell}'; use one decimal mark alone")
            if re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", cell):
                values[index] = float(cell.replace(",", "."))
            if not math.isfinite(values[index]):
                raise self.error(index, f"{column} is '{cell[:40]}', not a number")
        return values


def _names(cells: list[str]) -> list[str]:
    """Column names as the code spells them: "Diameter (mm)" is diameter_mm."""
    return [re.sub(r"\W+", "_", cell.lower()).strip("_") for cell in cells]


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def read_table(path: Path, required: Sequence[str]) -> Table:
    """The header is the first row that names every required column, under any usual separator."""
    with parsing(path, "CSV table in UTF-8"):
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"the table is over the limit of {MAX_TABLE_BYTES >> 20} MiB")
        text = path.read_text("utf-8-sig")
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            filled = (cells for cells in ([cell.strip() for cell in row] for row in reader) if any(cells))
            for _, cells in zip(range(HEADER_WITHIN_ROWS), filled):
                header = _names(cells)
                if set(required) <= set(header):
                    return _body(path, header, [(reader.line_num, cells) for cells in filled])
        raise InputError(f"no header row has the columns {', '.join(required)}")


def _body(path: Path, header: list[str], body: list[tuple[int, list[str]]]) -> Table:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"the column '{twice[0]}' appears twice")
    body = [(line, cells) for line, cells in body if _names(cells) != header]
    for line, cells in body:
        if any(cells[len(header) :]):
            raise InputError(f"row {line} has more cells than the header; decimal commas need another separator")
    rows = [dict.fromkeys(header, "") | dict(zip(header, map(_unguard, cells))) for _, cells in body]
    return Table(path, rows, [line for line, _ in body])


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return f"'{value}" if FORMULA.match(value) else value
    if isinstance(value, float | np.floating):
        return f"{value:.9g}" if math.isfinite(value) else ""
    return "" if value is None else str(int(value))


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading quote, which `read_table` takes off again."""
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
