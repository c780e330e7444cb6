"""Read a die with the finish line in the `.xyz` file beside it."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError, about, parsing
from tf_meshcnn.dies import prepare
from tf_meshcnn.dies.regions import FAR_MM, heights_above
from tf_meshcnn.dies.results.stored_line import DIE, LINE
from tf_meshcnn.learning.labelled import find_labelled
from tf_meshcnn.mesh.clean import surface_of
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.curves import length
from tf_meshcnn.mesh.files import read_scan
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.mesh.units import MM_PER_UNIT

FEWEST_POINTS = 8
OFF_SURFACE_MM = 0.3  # a line farther than this from the mesh belongs to another scan or frame
LENGTHS_MM = (8.0, 80.0)  # the public dies' lines are 18 to 41 mm long
RIM_WEIGHT_MM = 10.0  # a rim counts as a strip of this width: it stands for the base that the scan lacks


@dataclass(frozen=True, eq=False)
class LabelledDie:
    """A clean mesh in millimetres. `line` has the preparation on its left, and is None if there is no preparation."""

    mesh: Mesh
    line: np.ndarray | None


def _line_file(path: Path) -> Path | None:
    files = [path.with_suffix(".xyz"), path.with_suffix(".XYZ")] + [path.with_name(LINE)] * (path.name == DIE)
    return next((file for file in files if file.is_file()), None)


def holds_dies(folder: Path) -> bool:
    """Whether most of the meshes under `folder` have a finish line beside them."""
    paths = find_labelled(folder)
    return 2 * sum(_line_file(path) is not None for path in paths) > len(paths)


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


def oriented(surface: Surface, line: np.ndarray) -> np.ndarray:
    """The line, reversed if need be, so that the preparation, which is the smaller side, is on its left.

    Raises:
        InputError: if the line is not a loop of a tooth's size on the surface.
    """
    if not LENGTHS_MM[0] < length(line) < LENGTHS_MM[1]:
        raise InputError(f"its line is {length(line):.3g} mm long; give the points in order, in the mesh's units")
    if (gap_mm := surface.closest(line).distances.max()) > OFF_SURFACE_MM:
        raise InputError(f"its line is up to {gap_mm:.2g} mm off the surface; give both in one frame")
    mesh = surface.mesh
    rim_lengths = np.linalg.norm(np.subtract(*mesh.vertices[mesh.rim.T]), axis=1)
    sizes = mesh.vertex_areas + RIM_WEIGHT_MM * np.bincount(mesh.rim[:, 0], rim_lengths, len(mesh.vertices))
    heights = heights_above(surface, line)
    joined = heights > -FAR_MM
    return line[::-1] if sizes[joined] @ np.sign(heights[joined]) > 0 else line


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
        if not (line_file := _line_file(path)):
            raise InputError(f"it has no finish line beside it, in {path.stem}.xyz")
        line = read_line(line_file)
        mesh = surface_of(read_scan(path).mesh)[0]
        mm_per_unit = MM_PER_UNIT[prepare.units_of(mesh)]
        mesh = mesh.moved(mesh.vertices * mm_per_unit)
        if line is None:
            return LabelledDie(prepare.outwards(mesh), None)
        line = line * mm_per_unit
        at_line = mesh.vertices[mesh.faces[np.linalg.norm(mesh.centres - line.mean(0), axis=1).argmin(), 0]]
        mesh = prepare.outwards(mesh, at_line if prepare.size_of(mesh) > prepare.LARGEST_DIE_MM else None)
        line = oriented(Surface(mesh), line)
    return LabelledDie(mesh, line)


def checked_patient(path: Path) -> str:
    """As `patient_of`, but raises `InputError` for a file that cannot be used, so that it takes no place in a split."""
    read_labelled(path)
    return patient_of(path)
