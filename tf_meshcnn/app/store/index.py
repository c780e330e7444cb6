"""The page and the table that list every result in a folder, whichever batch made it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tf_meshcnn.app import pages
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.locks import held
from tf_meshcnn.app.store.places import results_in
from tf_meshcnn.app.store.record import Origin, Record
from tf_meshcnn.app.store.writing import staging
from tf_meshcnn.app.tables import read_table, write_table

TABLES = {"teeth.csv": "number", "lesions.csv": "id"}  # those that are joined, and a column that each must have

Row = dict[str, str | float]


@dataclass(frozen=True)
class Entry:
    """One result, by its `name` within the batch. A table that is not as it was written is named in `left_out`."""

    name: str
    record: Record
    tables: dict[str, list[Row]]
    left_out: list[str]


def _cell(column: str, text: str, name: str) -> str | float:
    if column == "crop" and text:
        return f"{name}/{text}"
    if text.startswith("-") and column != "id":  # as text, a negative number would be guarded like a formula
        with suppress(ValueError):
            return float(text)
    return text


def _entry(out: Path, folder: Path) -> Entry:
    name = folder.relative_to(out).as_posix()
    tables = {}
    left_out = []
    with held(folder):
        record = Record.read(folder) or Record(None)
        for table in TABLES:
            if record.is_as_written(folder, table) or (not record.lists_all and (folder / table).is_file()):
                rows = read_table(folder / table, [TABLES[table]]).rows
                tables[table] = [
                    {"scan": name} | {key: _cell(key, text, name) for key, text in row.items()} for row in rows
                ]
            elif table in record.files:
                left_out.append(table)
    return Entry(name, record, tables, left_out)


def has_index(out: Path) -> bool:
    with suppress(OSError, InputError):
        return Record.read(out, names.INDEX) is not None
    return False


def write_index(out: Path, attempts: Mapping[Path, str | None] | None = None) -> Record:
    """Write the page, and one table of all teeth or lesions.

    Args:
        out: The folder that holds the results.
        attempts: The inputs of a run, each with the cause of its failure, if it failed. An input stays listed as
            failed until a run has done it, or finds that it is gone.
    """
    with about(out), held(out), staging(out, names.INDEX) as new:
        failures = dict(new.earlier.settings.get("failures", {})) if new.earlier else {}
        if attempts:
            failures = {path: cause for path, cause in failures.items() if os.path.lexists(path)}
            failures |= {os.path.abspath(path): cause for path, cause in attempts.items()}
            failures = {path: cause for path, cause in failures.items() if cause}
        entries = [_entry(out, folder) for folder in results_in(out)]
        tables = [table for table in TABLES if any(table in entry.tables for entry in entries)]
        for table in tables:
            rows = [row for entry in entries for row in entry.tables.get(table, [])]
            write_table(new.folder / table, list(dict.fromkeys(["scan", *(key for row in rows for key in row)])), rows)
        failed = [(Path(path).name, cause) for path, cause in failures.items()]
        page = pages.render(names.INDEX_PAGE, title="Results", results=entries, failures=failed, tables=tables)
        (new.folder / names.INDEX_PAGE).write_bytes(page)
        new.settings = {"failures": failures}
        new.sources = [Origin(one.name, "".join(one.record.digests[:1]), one.record.revision) for one in entries]
    assert new.written
    return new.written
