"""`--study` for the dental commands."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from pathlib import Path

from tf_meshcnn.app.batch import Outcome
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.places import records_in
from tf_meshcnn.app.store.record import ScanFile
from tf_meshcnn.app.stored import read_manifest
from tf_meshcnn.app.study import Made, Patient, read_study, run_study
from tf_meshcnn.shipped import TEETH_KIND, TEETH_MODEL
from tf_meshcnn.teeth.jobs.analyse import analyse_files
from tf_meshcnn.teeth.jobs.compare import compare_files
from tf_meshcnn.teeth.jobs.segment import gather_scans


def _checked(outcomes: Sequence[Outcome]) -> Sequence[Outcome]:
    """Raises the first failure."""
    for outcome in outcomes:
        if outcome.error:
            raise outcome.error
    return outcomes


def _files(patient: Patient, day: date) -> list[Path]:
    files, failures = gather_scans(entry.path for entry in patient.visits[day])
    _checked(failures)
    return files


def _visit_folders(patient: Patient, files: Mapping[date, Sequence[Path]]) -> dict[date, Path]:
    """Each goes on in the folder that has most of its scans' results. Otherwise several each get one, named by date."""
    results = [
        (path.parent, record.digests[0])
        for path, record in records_in(patient.folder)
        if record.kind == names.TEETH and record.scans
    ]
    scans = {day: {ScanFile.of(path).digest for path in own} for day, own in files.items()} if results else {}
    shared = Counter((day, folder) for day in scans for folder, scan in results if scan in scans[day])
    folders: dict[date, Path] = {}
    for (day, folder), _ in shared.most_common():
        if folder not in folders.values():
            folders.setdefault(day, folder)
    return {
        day: folders.get(day, patient.folder / day.isoformat() if len(files) > 1 else patient.folder) for day in files
    }


def _analyse(model: Path, units: str | None, patient: Patient) -> list[Made]:
    made = []
    files = {day: _files(patient, day) for day in patient.visits}
    for day, folder in _visit_folders(patient, files).items():
        analysis = _checked(analyse_files(files[day], folder, model=model, units=units))[-1]
        assert analysis.folder
        made.append(Made(analysis.folder, analysis.summary, day))
    return made


def analyse_study(table: Path, out: Path, *, model: Path = TEETH_MODEL, units: str | None = None) -> list[Outcome]:
    """Analyse each visit of each patient, as `analyse_files` does.

    Args:
        table: Has the columns patient, date and file. The rows of one patient and date are that visit's jaws.
        out: Gets a folder for each patient, and analysis.csv for all of them.
        model: A teeth model's folder.
        units: "mm", "cm", "m" or "in", to override what is inferred.

    Returns:
        What became of each patient.

    Raises:
        InputError: The table or the model cannot be used.
    """
    read_manifest(Path(model), TEETH_KIND)
    rows, patients = read_study(Path(table), Path(out))
    return run_study(rows, patients, Path(out), partial(_analyse, Path(model), units), ["analysis.csv"])


def _compare(model: Path, units: str | None, reference: Sequence[int] | None, patient: Patient) -> list[Made]:
    visits = [[entry.path for entry in entries] for entries in patient.visits.values()]
    if len(visits) < 2:
        raise InputError("there is only one visit, and so nothing to compare")
    outcomes = compare_files(
        visits, patient.folder, model=model, units=units, reference=reference, dates=list(patient.visits)
    )
    return [Made(patient.folder, _checked(outcomes)[-1].summary)]


def compare_study(
    table: Path,
    out: Path,
    *,
    model: Path = TEETH_MODEL,
    units: str | None = None,
    reference: Sequence[int] | None = None,
) -> list[Outcome]:
    """As `analyse_study`, but compare each patient's visits as `compare_files` does, and join their changes.csv."""
    read_manifest(Path(model), TEETH_KIND)
    rows, patients = read_study(Path(table), Path(out))
    return run_study(rows, patients, Path(out), partial(_compare, Path(model), units, reference), ["changes.csv"])
