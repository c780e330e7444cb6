"""`meshcnn analyse` as a function on files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tf_meshcnn.app.batch import Outcome, attempt_all, conclude
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.places import folders_for, records_in
from tf_meshcnn.app.store.record import Record
from tf_meshcnn.app.store.writing import current, rewrite
from tf_meshcnn.shipped import TEETH_MODEL
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.analysis import teeth_of
from tf_meshcnn.teeth.jobs.segment import Segmenter, gather_scans
from tf_meshcnn.teeth.results import analysis_report
from tf_meshcnn.teeth.results.derived import MAKERS
from tf_meshcnn.teeth.results.segmented import Segmented


def _current(out: Path, folders: Sequence[Path]) -> Outcome | None:
    """The analysis of these results, if making it again would change nothing."""
    recipe = analysis_report.recipe((folder, record) for folder in folders if (record := Record.read(folder)))
    for folder, record in records_in(out):
        if record.recipe == recipe and current(folder, names.ANALYSIS, record.scans, recipe):
            return Outcome(folder, folder, record.summary)
    return None


def _analyse(out: Path, jaws: Sequence[Segmented]) -> Outcome:
    """It takes the place of any earlier analysis of the same upper jaw, which may have had the wrong lower one."""
    teeth_of(jaw.result for jaw in jaws)  # so that a refusal names the scan, and not the folder
    first = min(jaws, key=lambda jaw: jaw.result.jaw == "lower")
    own = first.record.digests[0]
    earlier = (folder for folder, record in records_in(out) if record.kind == names.ANALYSIS and own in record.digests)
    folder = next(earlier, first.folder.with_name(f"{first.folder.name}-analysis"))
    scans = [scan for jaw in jaws for scan in jaw.record.scans]
    _, record = rewrite(folder, names.ANALYSIS, lambda new: analysis_report.stage(new, folder, jaws), scans)
    return Outcome(folder, folder, record.summary)


def analyse_files(
    scans: Iterable[Path],
    out: Path,
    *,
    model: Path = TEETH_MODEL,
    units: str | None = None,
    jaw: str | None = None,
    renumber: Mapping[int, int] | None = None,
) -> list[Outcome]:
    """Segment one patient's scans as `segment_files` does, with their stored corrections, and analyse them.

    Args:
        scans: The two jaws in either order, one file with both, or one jaw. A folder stands for the scans in it.
        out: Each scan's result goes in `out/<stem>/`, and the analysis in `out/<the upper's stem>-analysis/`.
        model: A teeth model's folder.
        units: "mm", "cm", "m" or "in", to override what is inferred.
        jaw: "upper" or "lower": that of the first scan, which makes a second the other one.
        renumber: As for `segment_files`. Each number goes to the scan of its jaw.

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
    segmenter = Segmenter(Path(model), files, jaw, units, renumber or {}, kept, shares_renumber=len(files) > 1)
    if jaw and len(files) > 1:
        other = Segmenter(Path(model), files, fdi.other_jaw(jaw), units, renumber or {}, kept, shares_renumber=True)
        outcomes = attempt_all(segmenter, files[:1], folders[:1]) + attempt_all(other, files[1:], folders[1:])
    else:
        outcomes = attempt_all(segmenter, files, folders)
    outcomes += failures
    if files and not any(outcome.error for outcome in outcomes):
        jaws = (kept.get(folder) or Segmented.read(folder) for folder in folders)
        try:
            with about(files[-1]):
                outcomes.append(_current(out, folders) or _analyse(out, list(jaws)))
        except InputError as error:
            outcomes.append(Outcome(files[-1], error=error))
    return conclude(out, outcomes, MAKERS)
