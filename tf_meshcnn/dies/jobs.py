"""`meshcnn finish-line` as a function on files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tf_meshcnn.app.batch import Outcome, attempt_all, conclude, gather
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.places import folders_for
from tf_meshcnn.app.store.record import ScanFile
from tf_meshcnn.app.store.writing import Staging, rewrite
from tf_meshcnn.dies.find import find_finish_line
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.prepare import as_point
from tf_meshcnn.dies.result import SURE
from tf_meshcnn.dies.results import report
from tf_meshcnn.dies.results.stored_line import StoredLine
from tf_meshcnn.dies.results.writers import write_result
from tf_meshcnn.dies.shipped import FINISH_LINE_MODEL
from tf_meshcnn.mesh.files import READERS, UNREADABLE, is_scan, read_scan


def finish_line_files(
    scans: Iterable[Path],
    out: Path,
    *,
    model: Path = FINISH_LINE_MODEL,
    near: Sequence[float] | None = None,
    units: str | None = None,
) -> list[Outcome]:
    """Draw the finish lines of files and folders into `out/<stem>/`. A die that fails does not stop the others.

    A line that a person has corrected there is kept as it is.

    Args:
        scans: Mesh files, or folders of them.
        out: Where the results go.
        model: A folder that `train` made from dies.
        near: For one larger scan, a point on the preparation in that file's coordinates.
        units: Overrides the units that are inferred.

    Returns:
        What became of each input.

    Raises:
        InputError: if the model or `near` cannot be used.
    """
    files, failures = gather(scans, [*READERS, *UNREADABLE], is_scan)
    point = None if near is None else as_point(near)
    if point is not None and len(files) > 1:
        raise InputError("applies to one scan at a time", "--near")
    network = FinishLineModel(model)

    def job(path: Path, folder: Path) -> str:
        scan = read_scan(path)

        def work(new: Staging) -> None:
            if (earlier := StoredLine.read(folder)) and earlier.corrected:
                result = earlier.on_scan(scan.mesh, point, units)
            else:
                result = find_finish_line(scan.mesh, network, near=point, units=units)
            write_result(result, new.folder, folder.name, scan.space)
            new.summary, new.doubts = report.summary(result), int(result.confidence < SURE)

        return rewrite(folder, names.FINISH_LINE, work, [ScanFile.of(path)], files)[1].summary

    return conclude(Path(out), attempt_all(job, files, folders_for(files, Path(out), names.FINISH_LINE)) + failures)
