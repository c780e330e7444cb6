"""A result's line with all that it takes to open it again. One that a person has corrected is kept by later runs."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.app.store.names import CORRECTIONS
from tf_meshcnn.app.store.writing import ELSEWHERE
from tf_meshcnn.app.stored import check_format
from tf_meshcnn.dies.prepare import Die, prepare
from tf_meshcnn.dies.result import FinishLine
from tf_meshcnn.dies.sections import Slicer
from tf_meshcnn.learning.labelled import RESULT_STEM
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.mesh.units import MM_PER_UNIT

LINE = "finish_line.xyz"
AS_FOUND = "trace.json"
DIE = f"{RESULT_STEM}.ply"  # the surface that was searched, in the scan's frame and units
FORMAT = 1
OFF_SCAN_MM = 0.05  # a stored line lies on its scan, which tells that scan where the result's record was lost


@dataclass(frozen=True, eq=False)
class StoredLine:
    """As in `FinishLine`. `points` and `near` are in the scan's own units."""

    points: np.ndarray
    risks: np.ndarray
    recognition: float
    units: str
    near: np.ndarray | None
    corrected: bool

    @classmethod
    def read(cls, folder: Path) -> "StoredLine | None":
        """None if the folder holds no finish line. Raises `InputError` if its file is damaged or too new."""
        if not (folder / LINE).is_file():
            return None
        path = folder / (CORRECTIONS if (folder / CORRECTIONS).is_file() else AS_FOUND)
        with parsing(path, "finish line"):
            content = json.loads(path.read_bytes())
            check_format(content["format"], FORMAT)
            return cls(
                points=np.array(content["points"], float),
                risks=np.array(content["risks"], float),
                recognition=float(content["recognition"]),
                units=content["units"],
                near=content["near"] and np.array(content["near"], float),
                corrected=path.name == CORRECTIONS,
            )

    def _on(self, die: Die) -> FinishLine:
        line_mm = self.points * die.mm_per_unit
        return FinishLine(die, Slicer(die.mesh), line_mm, self.risks, self.recognition, self.corrected)

    def on_die(self, mesh: Mesh) -> FinishLine:
        """The line on the mesh of its result's `DIE`."""
        mm_per_unit = MM_PER_UNIT[self.units]
        near_mm = None if self.near is None else self.near * mm_per_unit
        return self._on(Die(mesh.moved(mesh.vertices * mm_per_unit), self.units, near_mm))

    def on_scan(self, mesh: Mesh, near: np.ndarray | None, units: str | None) -> FinishLine:
        """The line on the scan itself. Raises `InputError` if `near` or `units` now ask for something else."""
        elsewhere = near is not None and (self.near is None or not np.allclose(near, self.near))
        if elsewhere or units not in (None, self.units):
            raise InputError(f"its corrected line, made with another --near or --units, would be lost; {ELSEWHERE}")
        if Surface(mesh).closest(self.points).distances.max() * MM_PER_UNIT[self.units] > OFF_SCAN_MM:
            raise InputError(f"the corrected line in its folder is of another scan, and would be lost; {ELSEWHERE}")
        return self._on(prepare(mesh, near=self.near, units=self.units))


def write_line(result: FinishLine, folder: Path) -> None:
    """Store what `StoredLine.read` gives back."""
    near_mm = result.die.near_mm
    content = {
        "format": FORMAT,
        "units": result.die.units,
        "near": None if near_mm is None else (near_mm / result.die.mm_per_unit).tolist(),
        "recognition": float(result.recognition),
        "points": result.points.tolist(),
        "risks": result.risks.astype(float).round(6).tolist(),
    }
    (folder / (CORRECTIONS if result.corrected else AS_FOUND)).write_text(json.dumps(content), "utf-8")
