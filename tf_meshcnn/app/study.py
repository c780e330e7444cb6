"""A study: a table of patients, each of whom is one job, with one index and one table for all."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

from tf_meshcnn.app.batch import Outcome, guarded, outcome_of, run_all
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.identity import digest, digest_of
from tf_meshcnn.app.reading.dates import parse_dates
from tf_meshcnn.app.reading.tables import Table, read_table
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.app.store.derived import only_within
from tf_meshcnn.app.store.index import WORKLIST, study_tables, write_index
from tf_meshcnn.app.store.places import DESKTOP_LITTER, INDEX_NAMES, records_in
from tf_meshcnn.app.workers.task import Lost

COLUMNS = ("patient", "date", "file")
UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[.$]|[. ]$')  # in a folder's name, on some system
DEVICES = re.compile(
    r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.(csv|html|json)", re.IGNORECASE
)  # Windows', and our files
LONGEST_NAME = 60  # characters, of up to four bytes each
SUFFIX_DIGITS = 6


@dataclass(frozen=True)
class Entry:
    """One row: a file or a folder, its `day`, and the row's `index` in its table."""

    path: Path
    day: date
    index: int


@dataclass(frozen=True)
class Patient:
    """`visits` has the entries of each day, oldest first. The patient's results go in `folder`."""

    name: str
    folder: Path
    visits: dict[date, list[Entry]]

    @property
    def paths(self) -> list[Path]:
        return [entry.path for visit in self.visits.values() for entry in visit]


@dataclass(frozen=True)
class Made:
    """A result whose tables go into the study's. It has a `day` if it is of one visit."""

    folder: Path
    summary: str
    day: date | None = None


PatientJob = Callable[[Patient], list[Made]]


def folder_name(patient: str) -> str:
    """The name itself where every system allows it, and otherwise a safe one that no other patient gets."""
    safe = UNSAFE.sub("_", patient[:LONGEST_NAME])
    if safe == patient and not DEVICES.fullmatch(safe) and safe not in (*INDEX_NAMES, *DESKTOP_LITTER):
        return safe
    return f"{safe.replace('.', '_')}-{digest_of(patient)[:SUFFIX_DIGITS]}"


def path_in(table: Table, cell: str) -> Path:
    """A cell's path, which may have Windows' separators, and starts at the table's folder."""
    return table.path.parent / Path(cell.strip('"').replace("\\", "/")).expanduser()


def _days(table: Table) -> list[date]:
    """All rows are read together, since one 31/03/2025 settles the order of the others."""
    cells = [row["date"] for row in table.rows]
    for index, cell in enumerate(cells):
        try:
            parse_dates([cell])
        except InputError as error:
            if "could be" not in error.cause:
                raise table.error(index, error.cause) from error
    with about(table.path):
        return parse_dates(cells)


def read_study(path: Path, out: Path) -> tuple[Table, list[Patient]]:
    """The table, and its patients in the order of their names.

    Raises:
        InputError: A row lacks a patient, a date or a file; or a file is listed twice; or two names differ by case.
    """
    table = read_table(path, COLUMNS)
    if not table.rows:
        raise InputError("the table has no rows; give a row for each file", path)
    for index, row in enumerate(table.rows):
        if empty := [column for column in COLUMNS if not row[column]]:
            raise table.error(index, f"{empty[0]} is empty; fill it in or delete the row")
    entries: dict[str, list[Entry]] = {}
    spellings: dict[str, str] = {}
    rows: dict[Path, int] = {}
    for index, (row, day) in enumerate(zip(table.rows, _days(table))):
        name = unicodedata.normalize("NFC", row["patient"])
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise table.error(index, f"'{name}' and '{other}' differ only by case; spell one patient one way")
        entry = Entry(path_in(table, row["file"]), day, index)
        if (first := rows.setdefault(entry.path.resolve(), index)) != index:
            raise table.error(index, f"row {table.lines[first]} has the same file; list each file once")
        entries.setdefault(name, []).append(entry)
    patients = []
    for name, own in sorted(entries.items()):
        visits = {day: [entry for entry in own if entry.day == day] for day in sorted({entry.day for entry in own})}
        patients.append(Patient(name, out / folder_name(name), visits))
    return table, patients


def _check_folder(out: Path, table: Path, tables: Sequence[str]) -> None:
    if (earlier := study_tables(out)) and earlier[0] != tables[0]:
        raise InputError("holds a study of another command, whose tables would be lost; give another --out", out)
    if table.resolve() in [(out / name).resolve() for name in (*tables, WORKLIST)]:
        raise InputError("the study's own output would replace this table; rename it, or give another --out", table)


def _former_names(patients: Sequence[Patient], out: Path) -> dict[Path, InputError]:
    """A refusal for each new patient whose scans have results under a name that has left the table.

    A spreadsheet turns 007 into 7, and starting afresh would leave that patient's corrections behind.
    """
    new = [patient for patient in patients if not patient.folder.exists()]
    own = {patient.folder.name for patient in patients}
    found = ((folder.relative_to(out).parts[0], record) for folder, record in (records_in(out) if new else ()))
    former = {scan: name for name, record in found if name not in own for scan in record.digests}
    refusals = {}
    for patient in new if former else ():
        files = (file for path in patient.paths for file in (path, *path.rglob("*")) if file.is_file())
        with suppress(OSError):  # the job meets the same fault, and reports it
            if name := next(filter(None, (former.get(digest(file)) for file in files)), None):
                way_out = f"rename that folder to '{patient.folder.name}' if it is this patient's, or else move it away"
                refusals[patient.folder] = InputError(
                    f"a scan has its result in {out / name}; {way_out}", patient.folder
                )
    return refusals


def _attempt(job: PatientJob, patient: Patient) -> list[Made] | InputError:
    with only_within(patient.folder):
        return guarded(partial(job, patient), patient.folder)


def _outcome(patient: Patient, value: list[Made] | InputError | Lost) -> Outcome:
    line = "; ".join(made.summary for made in value) if isinstance(value, list) else value
    outcome = outcome_of(Path(patient.folder.name), patient.folder, line)
    if outcome.error:
        cause = outcome.error.cause if outcome.error.path in (outcome.path, patient.folder) else str(outcome.error)
        return Outcome(outcome.path, error=InputError(cause, f"patient {patient.name}"))
    return outcome


def run_study(
    table: Table, patients: Sequence[Patient], out: Path, job: PatientJob, tables: Sequence[str]
) -> list[Outcome]:
    """Do each patient's job, and write the index. One that fails, or whose worker dies, does not stop the others.

    Args:
        table: From `read_study`, as are the `patients`.
        out: The study's folder.
        job: Writes a patient's results, leaving those that are current as they are.
        tables: The names of the results' tables that are joined, each with a `patient` column.

    Returns:
        What became of each patient, whose folder's name is the outcome's `path`.
    """
    _check_folder(out, table.path, tables)
    refused = _former_names(patients, out)
    study = {"tables": list(tables), "patients": {patient.folder.name: patient.name for patient in patients}}
    write_index(out, study=study | {"unfinished": True})
    outcomes = [_outcome(patient, refused[patient.folder]) for patient in patients if patient.folder in refused]
    patients = [patient for patient in patients if patient.folder not in refused]
    files = [path for patient in patients for path in patient.paths]
    results = {}
    with closing(run_all(partial(_attempt, job), patients, files, apart=len(patients) > 1)) as values:
        for patient, value in zip(patients, progress(values, "patients", total=len(patients))):
            outcomes.append(_outcome(patient, value))
            for made in value if isinstance(value, list) and not outcomes[-1].error else ():
                day = {"date": made.day.isoformat()} if made.day else {}
                results[made.folder.relative_to(out).as_posix()] = {"patient": patient.name} | day
    attempts = {out / outcome.path: outcome.error.cause if outcome.error else None for outcome in outcomes}
    write_index(out, attempts, study | {"results": results})
    return outcomes


def say_study(outcomes: Sequence[Outcome], out: Path) -> list[InputError]:
    """Print a line about the study, and return the errors."""
    errors = [outcome.error for outcome in outcomes if outcome.error]
    print(f"{len(outcomes) - len(errors)} of {len(outcomes)} patients done -> {out / 'index.html'}")
    return errors
