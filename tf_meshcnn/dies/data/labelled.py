"""Read a die with the finish line in the `.xyz` file beside it."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError, about, parsing
from tf_meshcnn.dies import prepare
from tf_meshcnn.dies.regions import FAR_MM, heights_above, oriented
from tf_meshcnn.dies.results.stored_case import CASE, DIE, LINE, StoredCase
from tf_meshcnn.learning.labelled import find_labelled
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.files import read_scan
from tf_meshcnn.mesh.surface import Surface

FEWEST_POINTS = 8


@dataclass(frozen=True, eq=False)
class LabelledDie:
    """A clean mesh in millimetres. `line` has the preparation on its left, and is None if there is no preparation.

    `others` are the lines of any more preparations in the scan.
    """

    mesh: Mesh
    line: np.ndarray | None
    others: tuple[np.ndarray, ...] = ()

    def heights_of(self, surface: Surface) -> np.ndarray:
        """As `heights_above`, over the nearest line, on a surface that is this mesh's or stands for it."""
        lines = [] if self.line is None else [self.line, *self.others]
        return np.max(
            [np.full(len(surface.mesh.vertices), -FAR_MM), *(heights_above(surface, own) for own in lines)], 0
        )


def _line_file(path: Path) -> Path | None:
    files = [path.with_suffix(".xyz"), path.with_suffix(".XYZ")] + [path.with_name(LINE)] * (path.name == DIE)
    return next((file for file in files if file.is_file()), None)


def _is_case(path: Path) -> bool:
    return path.name == DIE and path.with_name(CASE).is_file()


def _read_case(path: Path) -> LabelledDie:
    """The result of a scan with several preparations. A line that a person has corrected comes first."""
    stored = StoredCase.read(path.parent)
    assert stored
    case = stored.on_die(read_scan(path).mesh)
    first, *others = sorted((one.line for one in case.preparations), key=lambda line: not line.corrected)
    return LabelledDie(case.cast.mesh, first.line_mm, tuple(line.line_mm for line in others))


def holds_dies(folder: Path) -> bool:
    """Whether most of the meshes under `folder` have a finish line beside them."""
    paths = find_labelled(folder)
    return 2 * sum(bool(_line_file(path)) or _is_case(path) for path in paths) > len(paths)


def read_line(path: Path) -> np.ndarray | None:
    """(p, 3) from the first three columns of a text file, or None if the file is empty."""
    with parsing(path, "line of x y z rows"):
        rows = path.read_text("utf-8-sig").replace(",", " ").strip().splitlines()
        if not rows:
            return None
        points = np.loadtxt(rows, ndmin=2, usecols=(0, 1, 2))
        if len(points) < FEWEST_POINTS or not np.isfinite(points).all():
            raise InputError(f"a finish line needs at least {FEWEST_POINTS} points, all finite")
    return points


def patient_of(path: Path) -> str:
    """The file's name up to a tooth's number, as in 6027-42.ply; otherwise all of it. A result has its folder's."""
    name = path.absolute().parent.name if path.name == DIE else path.stem
    return re.sub(r"(?<=.)[-_ ][1-8][1-8]([-_ ].*)?$", "", name)


def read_labelled(path: Path) -> LabelledDie:
    """A die or a larger scan, with its line. An empty `.xyz` file says that it has no preparation.

    Raises:
        InputError: if either file is missing or unsound, or they do not belong together.
    """
    with about(path):
        if _is_case(path):
            return _read_case(path)
        if not (line_file := _line_file(path)):
            raise InputError(f"it has no finish line beside it, in {path.stem}.xyz")
        line = read_line(line_file)
        cast = prepare.prepare(read_scan(path).mesh)
        mesh = cast.mesh
        line = None if line is None else oriented(Surface(mesh), line * cast.mm_per_unit)
    return LabelledDie(mesh, line)


def checked_patient(path: Path) -> str:
    """As `patient_of`, but raises `InputError` for a file that cannot be used, so that it takes no place in a split."""
    read_labelled(path)
    return patient_of(path)
