"""Join the tables of many results into one, a result at a time, so that memory does not grow with their number."""

import codecs
import csv
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tf_meshcnn.app.identity import BLOCK_BYTES
from tf_meshcnn.app.reading.tables import guarded_text
from tf_meshcnn.app.store.locks import held
from tf_meshcnn.app.store.record import Record

FILE_COLUMNS = ("crop", "mask", "filename")  # paths within a result, which a joined table gives from its own folder
FOR_EXCEL = ".excel.csv"

Row = Mapping[str, str]


@dataclass(frozen=True)
class Part:
    """A result's `folder`, its `name` within the batch, and the `leading` cells that tell its rows from the others'."""

    folder: Path
    name: str
    leading: Row


def _header(path: Path) -> list[str]:
    with suppress(OSError, ValueError, csv.Error), path.open(newline="", encoding="utf-8") as file:
        return next(csv.reader(file), [])
    return []


def _rows(part: Part, table: str) -> list[Row] | None:
    """None if the table is not as it was written, and so may not say what the result does."""
    with held(part.folder):
        record = Record.read(part.folder)
        if not record or not record.is_as_written(part.folder, table):
            return None
        with (part.folder / table).open(newline="", encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
    leading = {column: guarded_text(text) for column, text in part.leading.items()}
    return [
        row | {key: guarded_text(f"{part.name}/{row[key]}") for key in FILE_COLUMNS if row.get(key)} | leading
        for row in rows
    ]


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> list[str]:
    """Write cells that are guarded already. Returns the names of the files.

    Excel takes CSV for UTF-8 only after a byte order mark, which many programs take for a part of the first column's
    name. So a table with accents gets a second copy, with that mark.
    """
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    with path.open("rb") as plain:
        if all(block.isascii() for block in iter(lambda: plain.read(BLOCK_BYTES), b"")):
            return [path.name]
        plain.seek(0)
        with (copy := path.with_name(path.stem + FOR_EXCEL)).open("wb") as marked:
            marked.write(codecs.BOM_UTF8)
            shutil.copyfileobj(plain, marked)
    return [path.name, copy.name]


def join(path: Path, parts: Sequence[Part]) -> tuple[list[str], list[Part]]:
    """Write the parts' tables of `path`'s name as one. Returns the names of the files, and the parts left out."""
    columns = dict.fromkeys(column for part in parts for column in part.leading)
    left_out = []
    for part in parts:
        record = Record.read(part.folder)
        if record and record.is_as_written(part.folder, path.name):
            columns |= dict.fromkeys(_header(part.folder / path.name))

    def rows() -> Iterator[Row]:
        for part in parts:
            if (own := _rows(part, path.name)) is None:
                left_out.append(part)
            yield from own or ()

    return write_rows(path, list(columns), rows()), left_out
