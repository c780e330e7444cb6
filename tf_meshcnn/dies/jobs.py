"""`meshcnn finish-line` as a function on files."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from tf_meshcnn.app.batch import Outcome, attempt_all, conclude, gather
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.identity import model_identity, recipe_of
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.places import folders_for
from tf_meshcnn.app.store.record import ScanFile
from tf_meshcnn.app.store.writing import ELSEWHERE, Staging, current, rewrite
from tf_meshcnn.dies.case import Case, Numbering
from tf_meshcnn.dies.find import NOT_AT_NEAR, case_of, line_at, search
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.prepare import Cast, as_point, prepare, readings
from tf_meshcnn.dies.results.stored_case import StoredCase
from tf_meshcnn.dies.results.writers import ANTAGONIST, write_result
from tf_meshcnn.dies.shipped import FINISH_LINE_MODEL
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.files import READERS, UNREADABLE, is_scan, read_scan, write_scan
from tf_meshcnn.mesh.scan import Scan

ASTRAY = "its --antagonist is over no preparation; export both jaws in their bite, in the same units"


def _against(case: Case, antagonist: Mesh) -> Case | None:
    """None if the antagonist is over none of the preparations."""
    cast = case.cast
    with suppress(InputError):
        opposed = case.on(Cast((*cast.shells, *prepare(antagonist, units=cast.units).shells), cast.units))
        if any(shell >= len(cast.shells) for one in opposed.preparations for shell in one.report.clearance.shells):
            return opposed
    return None


def _continued(earlier: Case, cast: Cast, model: FinishLineModel, near: np.ndarray | None) -> Case:
    """A point adds its preparation to the earlier ones. Without one, the scan is searched again."""
    if near is None:
        return earlier.renewed(search(cast, model))
    if not (line := line_at(cast, near * cast.mm_per_unit, model)):
        raise InputError(NOT_AT_NEAR)
    return earlier.with_line(line, near * cast.mm_per_unit)


def _case(mesh: Mesh, folder: Path, model: FinishLineModel, near: np.ndarray | None, units: str | None) -> Case:
    """The scan's preparations, with all that its result's `folder` holds of a person's."""
    earlier = StoredCase.read(folder)
    if earlier and units in (None, earlier.units):
        cast = prepare(mesh, units=earlier.units)
        if (case := _continued(earlier.on(cast), cast, model, near)).preparations:
            return case
    if earlier and earlier.corrected:
        raise InputError(f"its corrected lines, made with other --units, would be lost; {ELSEWHERE}")
    return case_of(readings(mesh, units), model, near)


def finish_line_files(
    scans: Iterable[Path],
    out: Path,
    *,
    model: Path = FINISH_LINE_MODEL,
    near: Sequence[float] | None = None,
    units: str | None = None,
    antagonist: Path | None = None,
    numbering: Numbering | None = None,
) -> list[Outcome]:
    """Draw the finish lines of files and folders into `out/<stem>/`. A scan that fails does not stop the others.

    What a person has corrected, added or removed there is kept as it is. A result that is current is passed over.

    Args:
        scans: Mesh files, or folders of them.
        out: Where the results go.
        model: A folder that `train` made from dies.
        near: For one scan, a point in its coordinates on a preparation, which is added to any in its result.
        units: Overrides the units that are inferred.
        antagonist: For one scan, the opposing jaw in the same coordinates. Later runs keep it.
        numbering: Gives FDI numbers, as `tf_meshcnn.prepared_teeth.numbers_of` does for the command.

    Returns:
        What became of each input.

    Raises:
        InputError: if the model, `near` or `antagonist` cannot be used.
    """
    files, failures = gather(scans, [*READERS, *UNREADABLE], is_scan)
    point = None if near is None else as_point(near)
    for flag, value in (("--near", near), ("--antagonist", antagonist)):
        if value is not None and len(files) > 1:
            raise InputError("applies to one scan at a time", flag)
    network = FinishLineModel(model)
    given = read_scan(Path(antagonist)).mesh if antagonist else None

    identity = model_identity(Path(model))

    def job(path: Path, folder: Path) -> str:
        scans = [ScanFile.of(path)]
        recipe = recipe_of(identity, folder.name, bool(numbering))
        if point is None and not (units or given) and (record := current(folder, names.FINISH_LINE, scans, recipe)):
            return record.summary
        scan = read_scan(path)

        def work(new: Staging) -> None:
            opposing = given or (read_scan(folder / ANTAGONIST).mesh if (folder / ANTAGONIST).is_file() else None)
            case = _case(scan.mesh, folder, network, point, units)
            case = case.numbered(numbering) if numbering else case
            opposed = _against(case, opposing) if opposing else None
            if given and not opposed:
                raise InputError(ASTRAY)
            write_result(opposed or case, new, folder.name, scan.space)
            if opposing:
                write_scan(new.folder / ANTAGONIST, Scan(opposing))
            new.recipe = recipe if point is None else ""  # with a point, the rest of the scan was not searched

        return rewrite(folder, names.FINISH_LINE, work, scans, files)[1].summary

    return conclude(Path(out), attempt_all(job, files, folders_for(files, Path(out), names.FINISH_LINE)) + failures)
