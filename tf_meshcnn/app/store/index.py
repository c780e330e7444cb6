"""The page and the tables that list every result in a folder, whichever run made it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tf_meshcnn.app import pages
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.reading.tables import guarded_text
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.joining import Part, join, write_rows
from tf_meshcnn.app.store.locks import held
from tf_meshcnn.app.store.places import latest_first, records_in
from tf_meshcnn.app.store.record import Origin, Record
from tf_meshcnn.app.store.writing import Staging, staging

WORKLIST = "worklist.csv"
UNFINISHED = "A run of this study is under way, or was interrupted. Its tables are written when a run ends."


@dataclass
class Entry:
    """One result, by its `name` within the folder. `tables` are those that it has, and `remarks` the index's own."""

    name: str
    summary: str
    doubts: int | None
    tables: set[str]
    remarks: list[str] = field(default_factory=list)

    @property
    def urgency(self) -> int:
        return (self.doubts or 0) + len(self.remarks)


def study_tables(out: Path) -> list[str] | None:
    """Those that the study in a folder joins, if there is one."""
    study = (Record.read(out, names.INDEX) or Record(None)).settings.get("study")
    return study and study["tables"]


def has_index(out: Path) -> bool:
    with suppress(OSError, InputError):
        return Record.read(out, names.INDEX) is not None
    return False


def _failures(earlier: Mapping[str, str], attempts: Mapping[Path, str | None]) -> dict[str, str]:
    """An input stays listed as failed until a run has done it, or finds that it is gone."""
    kept = {path: cause for path, cause in earlier.items() if not attempts or os.path.lexists(path)}
    tried = {os.path.abspath(path): cause for path, cause in attempts.items()}
    return {path: cause for path, cause in (kept | tried).items() if cause}


def _entries(out: Path, new: Staging, tables: list[str]) -> dict[str, Entry]:
    """By name, in order. A copy of a result, such as a backup, is listed but adds no rows to the tables."""
    entries = {}
    originals: dict[str, str] = {}
    first_of_scans: dict[tuple, str] = {}
    slim = (
        (folder, replace(record, files={name: "" for name in tables if name in record.files}))
        for folder, record in records_in(out)
    )
    for folder, record in latest_first(slim):
        name = folder.relative_to(out).as_posix()
        own = {table for table in tables if table in record.files or (folder / table).is_file()}
        entries[name] = entry = Entry(name, record.summary, record.doubts, own)
        new.sources.append(Origin(name, "".join(record.digests[:1]), record.revision))
        if (original := originals.setdefault(record.identity or record.revision + str(record.digests), name)) != name:
            entry.remarks.append(f"It is a copy of {original}, and is left out of the tables.")
            entry.tables = set()
        elif record.scans and (twin := first_of_scans.setdefault((record.kind, *record.digests), name)) != name:
            entry.remarks.append(f"Its scans have the same content as those of {twin}.")
        if not record.written and record.sources:
            entry.remarks.append("An earlier release made it, so it may lack later corrections; run its command again.")
    return dict(sorted(entries.items()))


def _join_all(out: Path, draft: Path, tables: list[str], entries: dict[str, Entry], cells: Mapping) -> list[str]:
    """`cells` has the leading cells of each result that belongs in the tables. Returns the files' names."""
    written = []
    for table in tables:
        if parts := [Part(out / name, name, own) for name, own in cells.items() if table in entries[name].tables]:
            files, left_out = join(draft / table, parts)
            written += files
            for part in left_out:
                entries[part.name].remarks.append(
                    f"Its {table} may have been edited or lost, and is left out; run it again."
                )
    return written


def _write_worklist(path: Path, entries: list[Entry], failed: list[tuple[str, str]], patients: Mapping) -> list[str]:
    rows = [{"patient": name, "state": "failed", "summary": cause} for name, cause in failed]
    for entry in entries:
        rows.append(
            {
                "patient": patients.get(entry.name.partition("/")[0], ""),
                "result": entry.name,
                "state": "check" if entry.urgency else "unknown" if entry.doubts is None else "done",
                "to_check": "" if entry.doubts is None else str(entry.doubts),
                "summary": " ".join([entry.summary, *entry.remarks]),
            }
        )
    guarded = ({column: guarded_text(text) for column, text in row.items()} for row in rows)
    return write_rows(path, ("patient", "result", "state", "to_check", "summary"), guarded)


def _write(out: Path, new: Staging) -> None:
    study = new.settings.get("study")
    tables = study["tables"] if study else list(names.BATCH_TABLES)
    entries = _entries(out, new, tables)
    failed = [(Path(path).name, cause) for path, cause in new.settings["failures"].items()]
    cells = {name: {"scan": name} for name in entries}
    if study:
        cells = {name: own for name, own in study["results"].items() if name in entries}
        failed = [(study["patients"].get(name, name), cause) for name, cause in failed]
        failed += [
            (own["patient"], f"{name} is gone; run the study again")
            for name, own in study["results"].items()
            if name not in entries
        ]
        for entry in entries.values():
            if entry.tables and entry.name not in cells:
                entry.remarks.append("It is from an earlier run, and is left out of the study's tables.")
    files = _join_all(out, new.folder, tables, entries, cells)
    listed = sorted(entries.values(), key=lambda entry: -entry.urgency)
    if study:
        files += _write_worklist(new.folder / WORKLIST, listed, failed, study["patients"])
    _write_page(new.folder, results=listed, failures=failed, tables=files, notice="")


def _write_page(folder: Path, **values: Any) -> None:
    (folder / names.INDEX_PAGE).write_bytes(pages.render(names.INDEX_PAGE, title="Results", **values))


def write_index(out: Path, attempts: Mapping[Path, str | None] | None = None, study: dict | None = None) -> None:
    """Write the page, with what needs a look first, and the tables that join those of all results.

    Args:
        out: The folder that holds the results.
        attempts: The inputs of a run, each with the cause of its failure, if it failed.
        study: Which `tables` to join, the `patients` by their folders' names, and the `results` that count, each with
            its leading cells. The index keeps it. While it is `unfinished`, the index says so and has no tables.
    """
    with about(out), held(out), staging(out, names.INDEX) as new:
        earlier = new.earlier.settings if new.earlier else {}
        new.settings["failures"] = _failures({} if study else earlier.get("failures", {}), attempts or {})
        new.settings["study"] = study = study or earlier.get("study")
        if study and study.get("unfinished"):
            _write_page(new.folder, results=[], failures=[], tables=[], notice=UNFINISHED)
        else:
            _write(out, new)
