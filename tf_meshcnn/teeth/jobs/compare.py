"""`meshcnn compare` as a function on files."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from tf_meshcnn.app.batch import Outcome, attempt_all, conclude
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.places import folders_for
from tf_meshcnn.app.store.record import Record, ScanFile
from tf_meshcnn.app.store.writing import Staging, current, rewrite
from tf_meshcnn.shipped import TEETH_MODEL
from tf_meshcnn.teeth.jobs.segment import Segmenter, gather_scans
from tf_meshcnn.teeth.results import comparison
from tf_meshcnn.teeth.results.comparison import Choices
from tf_meshcnn.teeth.results.derived import MAKERS
from tf_meshcnn.teeth.results.segmented import Segmented


def _as_counted(path: Path) -> list[str | int]:
    """An order in which stage 2 comes before stage 10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", str(path)))]


def _days(dates: Sequence[date], groups: Sequence[Sequence[Path]]) -> dict[Path, date]:
    """A date is given for each group of files, or else for each file."""
    files = [path for group in groups for path in group]
    if len(dates) not in (len(groups), len(files)):
        raise InputError(f"there are {len(dates)} dates for {len(files)} scans; give one for each", "--dates")
    if list(dates) != sorted(dates):
        raise InputError("they are not in order; give the scans and their dates oldest first", "--dates")
    if len(dates) == len(files):
        return dict(zip(files, dates))
    return {path: day for group, day in zip(groups, dates) for path in group}


def _folders(files: Sequence[Path], out: Path) -> list[Path]:
    """Scanners give every visit's file one name, so a folder of that name may hold another visit."""
    folders = folders_for(files, out, names.TEETH)
    for place, (path, folder) in enumerate(zip(files, folders)):
        with suppress(InputError):  # the job meets the same fault, and reports it
            if (
                (record := Record.read(folder))
                and record.scans
                and (own := ScanFile.of(path).digest) != record.digests[0]
            ):
                folders[place] = folder.with_name(f"{folder.name}-{own[:6]}")
    return folders


def _choices(
    earlier: Record | None, scans: Sequence[ScanFile], reference: Iterable[int] | None, days: Sequence[date] | None
) -> Choices:
    """What is not given stays as it was."""
    known = Choices.of(earlier.settings if earlier else {})
    known_days = list(zip(earlier.digests if earlier else (), known.days))
    kept_days = [next((day for digest, day in known_days if digest == scan.digest), None) for scan in scans]
    return Choices(
        known.reference if reference is None else tuple(sorted({int(number) for number in reference})),
        tuple(days or (known.days if earlier and earlier.scans == list(scans) and known.days else kept_days)),
    )


def compare_files(
    scans: Iterable[Path | Iterable[Path]],
    out: Path,
    *,
    model: Path = TEETH_MODEL,
    units: str | None = None,
    reference: Iterable[int] | None = None,
    dates: Sequence[date] | None = None,
) -> list[Outcome]:
    """Segment one patient's scans as `segment_files` does, with their stored corrections, and compare them.

    Args:
        scans: Oldest first, each of one jaw or both. An entry may be a folder or a list, such as a visit's two files.
            Each jaw is compared with the first scan that has it.
        out: Gets the comparison, and each scan's result in `out/<stem>/`.
        model: A teeth model's folder.
        units: "mm", "cm", "m" or "in", to override what is inferred.
        reference: The teeth to superimpose on, by their numbers in the first scan. Later runs keep them, as they do
            the dates. With an empty list, the teeth that did not move are found.
        dates: One for each entry of `scans`, or for each file.

    Returns:
        What became of each scan and then, if none failed, of the comparison.

    Raises:
        InputError: There is only one scan, the dates do not suit the scans, or `out` or `model` cannot be used.
    """
    gathered = [gather_scans([entry] if isinstance(entry, str | Path) else entry) for entry in scans]
    if failures := [failure for _, own in gathered for failure in own]:
        return failures
    groups = [sorted(found, key=_as_counted) for found, _ in gathered]
    files = [path for group in groups for path in group]
    if len({path.resolve() for path in files}) < max(len(files), 2):
        raise InputError("give two or more scans, oldest first, and each only once", files[-1] if files else "compare")
    days = list(_days(dates, groups).values()) if dates else None
    out = Path(out)
    if (record := Record.read(out)) and record.kind not in (None, names.COMPARISON):
        raise InputError(f"holds another kind of result ({record.kind}); give the folder above it, or a new one", out)

    kept: dict[Path, Segmented] = {}
    folders = _folders(files, out)
    outcomes = attempt_all(Segmenter(Path(model), files, units=units, kept=kept), files, folders)
    if not any(outcome.error for outcome in outcomes):
        try:
            with about(out):
                outcomes.append(Outcome(out, out, _compare(out, files, folders, kept, reference, days).summary))
        except InputError as error:
            blamed = next((path for path in files if str(path) == error.path), out)
            outcomes.append(Outcome(blamed, error=error))
    return conclude(out, outcomes, MAKERS)


def _compare(
    out: Path,
    files: Sequence[Path],
    folders: Sequence[Path],
    kept: dict[Path, Segmented],
    reference: Iterable[int] | None,
    days: Sequence[date] | None,
) -> Record:
    """A comparison that is current is left as it is."""
    sources = [(folder, Record.read(folder) or Record(None)) for folder in folders]
    scans = [scan for _, record in sources for scan in record.scans]
    choices = _choices(Record.read(out), scans, reference, days)
    if record := current(out, names.COMPARISON, scans, choices.recipe(sources)):
        return record

    def work(new: Staging) -> None:
        visits = [kept.get(folder) or Segmented.read(folder) for folder in folders]
        comparison.stage(new, out, visits, choices, files)

    return rewrite(out, names.COMPARISON, work, scans, files)[1]
