"""`--study` for the dental commands."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from pathlib import Path

from tf_meshcnn.app.batch import Outcome
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.places import folders_for
from tf_meshcnn.app.store.record import Record, ScanFile
from tf_meshcnn.app.stored import read_manifest
from tf_meshcnn.app.study import Made, Patient, read_study, run_study
from tf_meshcnn.shipped import TEETH_KIND, TEETH_MODEL
from tf_meshcnn.teeth.jobs.analyse import analyse_files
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


def _visit_folder(patient: Patient, day: date, files: Sequence[Path]) -> Path:
    """Where one of its scans has a result already. Otherwise several visits each get a folder, named by its date."""
    for path, folder in zip(files, folders_for(files, patient.folder, names.TEETH)):
        if (record := Record.read(folder)) and record.digests == [ScanFile.of(path).digest]:
            return folder.parent
    return patient.folder / day.isoformat() if len(patient.visits) > 1 else patient.folder


def _analyse(model: Path, units: str | None, patient: Patient) -> list[Made]:
    made = []
    for day in patient.visits:
        files = _files(patient, day)
        analysis = _checked(analyse_files(files, _visit_folder(patient, day, files), model=model, units=units))[-1]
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
    _, patients = read_study(Path(table), Path(out))
    return run_study(patients, Path(out), partial(_analyse, Path(model), units), ["analysis.csv"])
