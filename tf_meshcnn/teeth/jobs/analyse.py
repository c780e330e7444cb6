"""`meshcnn analyse` as a function on files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tf_meshcnn.app.batch import Outcome, attempt_all, conclude
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.derived import withdraw
from tf_meshcnn.app.store.places import folders_for, latest_first, records_in
from tf_meshcnn.app.store.record import Record
from tf_meshcnn.app.store.writing import current, rewrite
from tf_meshcnn.shipped import TEETH_MODEL
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.analysis import teeth_of
from tf_meshcnn.teeth.jobs.segment import Segmenter, gather_scans
from tf_meshcnn.teeth.results import analysis_report
from tf_meshcnn.teeth.results.derived import MAKERS
from tf_meshcnn.teeth.results.segmented import Segmented


def _of_exactly(out: Path, digests: set[str]) -> list[tuple[Path, Record]]:
    """The analyses of just these scans, anywhere in `out`, with the one in use first."""
    analyses = ((folder, record) for folder, record in records_in(out) if record.kind == names.ANALYSIS)
    return latest_first((folder, record) for folder, record in analyses if set(record.digests) == digests)


def _current(out: Path, folders: Sequence[Path]) -> Outcome | None:
    """The analysis of these results, if making it again would change nothing."""
    sources = [(folder, record) for folder in folders if (record := Record.read(folder))]
    for folder, record in _of_exactly(out, {record.digests[0] for _, record in sources})[:1]:
        if current(folder, names.ANALYSIS, record.scans, analysis_report.recipe(sources)):
            return Outcome(folder, folder, record.summary)
    return None


def _analyse(out: Path, jaws: Sequence[Segmented]) -> Outcome:
    """An earlier analysis may have paired one of these jaws with the wrong scan. It is replaced, or else withdrawn."""
    teeth_of(jaw.result for jaw in jaws)  # so that a refusal names the scan, and not the folder
    jaws = sorted(jaws, key=lambda jaw: jaw.result.jaw == "lower")
    scans = [scan for jaw in jaws for scan in jaw.record.scans]
    digests = {scan.digest for scan in scans}
    beside = [entry for entry in records_in(jaws[0].folder.parent, depth=1) if entry[1].kind == names.ANALYSIS]
    of_first_jaw = latest_first(entry for entry in beside if entry[1].digests[:1] == [scans[0].digest])
    usual = jaws[0].folder.with_name(f"{jaws[0].folder.name}-analysis")
    folder = next((own for own, _ in _of_exactly(out, digests) + of_first_jaw), usual)
    _, record = rewrite(folder, names.ANALYSIS, lambda new: analysis_report.stage(new, folder, jaws), scans)

    cause = f"one of its jaws has since been analysed with another scan, in {folder.name}"
    for other, earlier in beside if len(jaws) > 1 else ():
        if other != folder and len(earlier.sources) > 1 and len(digests & set(earlier.digests)) == 1:
            rewrite(other, names.ANALYSIS, lambda new: withdraw(new, cause), earlier.scans[:1])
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
