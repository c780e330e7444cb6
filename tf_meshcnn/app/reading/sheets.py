"""The rows of a CSV file or an Excel workbook, as text."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.reading.text import decode_text

Row = tuple[int, list[str]]  # its number as an editor or a spreadsheet shows it, and its cells

MAX_TABLE_BYTES = 64 << 20
MAX_CELLS = 5_000_000  # a workbook stores no empty cells, so its size does not bound them
SEPARATORS = (",", ";", "\t", "|")
CODE_FENCE = "```"  # around a table that was copied from a message
ZIP_MAGIC = b"PK\x03\x04"
OLE_MAGIC = b"\xd0\xcf\x11\xe0"  # .xls, and any workbook with a password
SAVE_AGAIN = "save it as .xlsx without a password, or as CSV"
warnings.filterwarnings("ignore", module="openpyxl")  # it reports each feature that it would not write back


def check_size(size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise InputError(f"the table is over the limit of {MAX_TABLE_BYTES >> 20} MiB; keep only the rows needed")


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    for number, cells in rows:
        cells = [unicodedata.normalize("NFC", cell.strip()) for cell in cells]  # macOS stores accents apart
        if any(cells) and not cells[0].startswith(CODE_FENCE):
            yield number, cells


def _csv_rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, cells


def _as_text(cell: Any) -> str:
    """A value in full, with the zeros that its format puts before an id such as 007."""
    value = cell.value
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) is int and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # the declared ones are often wrong
    cells = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells += len(row) + 1
        if cells > MAX_CELLS:
            raise InputError(f"the sheet '{sheet.title}' spans over {MAX_CELLS:,} cells; copy the table to a new one")
        yield number, [_as_text(cell) for cell in row]


def _workbook(data: bytes) -> dict[str, Iterator[Row]]:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"this kind of spreadsheet cannot be read; {SAVE_AGAIN}")
        check_size(sum(member.file_size for member in archive.infolist()))
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    return {sheet.title: _filled(_sheet_rows(sheet)) for sheet in book.worksheets if sheet.sheet_state == "visible"}


def is_workbook(data: bytes) -> bool:
    return data.startswith(ZIP_MAGIC)


def readings(data: bytes) -> dict[str, Iterator[Row]]:
    """The rows that are not blank: of each sheet of a workbook by its name, or of a text under each separator."""
    if data.startswith(OLE_MAGIC):
        raise InputError(f"an old or protected Excel workbook cannot be read; {SAVE_AGAIN}")
    if is_workbook(data):
        return _workbook(data)
    text = decode_text(data)
    return {separator: _filled(_csv_rows(text, separator)) for separator in SEPARATORS}
