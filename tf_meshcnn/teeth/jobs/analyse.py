"""`meshcnn analyse` as a function on files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tf_meshcnn.app.batch import Outcome, attempt_all, conclude
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.places import folders_for, records_in
from tf_meshcnn.app.store.writing import rewrite
from tf_meshcnn.shipped import TEETH_MODEL
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.jobs.segment import Segmenter, gather_scans
from tf_meshcnn.teeth.results import analysis_report
from tf_meshcnn.teeth.results.derived import MAKERS
from tf_meshcnn.teeth.results.segmented import Segmented


def _analyse(out: Path, jaws: Sequence[Segmented]) -> Outcome:
    """It takes the place of any earlier analysis of the same upper jaw, which may have had the wrong lower one."""
    first = min(jaws, key=lambda jaw: jaw.result.jaw == "lower")
    own = first.record.digests[0]
    earlier = (folder for folder, record in records_in(out) if record.kind == names.ANALYSIS and own in record.digests)
    folder = next(earlier, first.folder.with_name(f"{first.folder.name}-analysis"))
    scans = [scan for jaw in jaws for scan in jaw.record.scans]
    _, record = rewrite(folder, names.ANALYSIS, lambda new: analysis_report.stage(new, folder, jaws), scans)
    return Outcome(folder, folder, record.summary)


def analyse_files(
    scans: Iterable[Path], out: Path, *, model: Path = TEETH_MODEL, units: str | None = None
) -> list[Outcome]:
    """Segment one patient's scans as `segment_files` does, with their stored corrections, and analyse them.

    Args:
        scans: The two jaws in either order, one file with both, or one jaw. A folder stands for the scans in it.
        out: Each scan's result goes in `out/<stem>/`, and the analysis in `out/<the upper's stem>-analysis/`.
        model: A teeth model's folder.
        units: "mm", "cm", "m" or "in", to override what is inferred.

    Returns:
        What became of each scan and then, if none failed, of the analysis.

    Raises:
        InputError: There are more than two scans, or `model` is not a teeth model.
    """
    files, failures = gather_scans(scans)
    if len(files) > len(fdi.JAWS):
        raise InputError(f"is one of {len(files)} scans; give one patient's upper and lower jaw", files[-1])
    out = Path(out)
    kept: dict[Path, Segmented] = {}
    folders = folders_for(files, out, names.TEETH)
    outcomes = attempt_all(Segmenter(Path(model), files, units=units, kept=kept), files, folders) + failures
    if files and not any(outcome.error for outcome in outcomes):
        try:
            with about(files[-1]):
                outcomes.append(_analyse(out, [kept.get(folder) or Segmented.read(folder) for folder in folders]))
        except InputError as error:
            outcomes.append(Outcome(files[-1], error=error))
    return conclude(out, outcomes, MAKERS)
