"""A result's lines with all that it takes to open them again. What a person decided is kept by later runs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.app.store.names import CORRECTIONS, FINISH_LINE
from tf_meshcnn.app.store.record import Record
from tf_meshcnn.app.store.writing import ELSEWHERE
from tf_meshcnn.app.stored import check_format
from tf_meshcnn.dies.case import Case, Preparation
from tf_meshcnn.dies.prepare import Cast
from tf_meshcnn.dies.result import FinishLine
from tf_meshcnn.dies.sections import Slicer
from tf_meshcnn.learning.labelled import RESULT_STEM
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.units import MM_PER_UNIT

LINE = "finish_line.xyz"
CASE = "case.json"  # stands in place of the line where there are several
AS_FOUND = "trace.json"
DIE = f"{RESULT_STEM}.ply"  # the surface that was searched, in the scan's frame and units
FORMAT = 2
OFF_SCAN_MM = 0.05  # a stored line lies on its scan, which tells that scan where the result's record was lost

Json = dict[str, Any]


def _is_ours(folder: Path) -> bool:
    """Whether the folder holds corrections of finish lines, whichever other files were deleted."""
    record = Record.read(folder)
    return bool(record and record.kind == FINISH_LINE and (folder / CORRECTIONS).is_file())


def _from_format_1(content: Json, corrected: bool) -> Json:
    """It held one line, on which a person's stretches were those without any risk."""
    chosen = np.flatnonzero(np.equal(content["risks"], 0)).tolist() if corrected else []
    line = {name: content[name] for name in ("points", "risks", "recognition")} | {
        "corrected": corrected,
        "chosen": chosen,
    }
    only = {"serial": 1, "line": line, "found": None, "near": content["near"], "number": None, "number_chosen": False}
    return {"units": content["units"], "preparations": [only], "possible": [], "removed": [], "last_serial": 1}


@dataclass(frozen=True, eq=False)
class StoredCase:
    """The `content` of the file at `path`. Its points are in the scan's own `units`."""

    path: Path
    content: Json
    units: str

    @classmethod
    def read(cls, folder: Path) -> "StoredCase | None":
        """None if the folder holds no finish line. Raises `InputError` if its file is damaged or too new."""
        if not any((folder / name).is_file() for name in (LINE, CASE, AS_FOUND)) and not _is_ours(folder):
            return None
        path = folder / (CORRECTIONS if (folder / CORRECTIONS).is_file() else AS_FOUND)
        if not path.is_file() and (folder.parent / CASE).is_file():
            raise InputError("this is one preparation of a case; open the folder above it", folder)
        with parsing(path, "finish line"):
            content = json.loads(path.read_bytes())
            check_format(content["format"], FORMAT)
            if content["format"] == 1:
                content = _from_format_1(content, path.name == CORRECTIONS)
            return cls(path, content, content["units"])

    @property
    def corrected(self) -> bool:
        return self.path.name == CORRECTIONS

    def on(self, cast: Cast) -> Case:
        """Raises `InputError` if the lines do not lie on this cast."""
        with parsing(self.path, "finish line"):
            preparations = tuple(_preparation(entry, cast) for entry in self.content["preparations"])
            possible, removed = (tuple(_in_mm(self.content[name], cast)) for name in ("possible", "removed"))
            return Case(cast, preparations, possible, removed, int(self.content["last_serial"]))

    def on_die(self, mesh: Mesh) -> Case:
        """The case on the mesh of its result's `DIE`."""
        return self.on(Cast.of(mesh.moved(mesh.vertices * MM_PER_UNIT[self.units]), self.units))


def _in_mm(points: Any, cast: Cast) -> np.ndarray:
    return np.array(points, float).reshape(-1, 3) * cast.mm_per_unit


def _preparation(entry: Json, cast: Cast) -> Preparation:
    points_mm = _in_mm(entry["line"]["points"], cast)
    gaps_mm = cast.gaps_mm(points_mm)
    if gaps_mm.min() > OFF_SCAN_MM:
        raise InputError(f"the line in its folder is of another scan, and would be lost; {ELSEWHERE}")
    die = cast.die(int(gaps_mm.argmin()), points_mm.mean(0))
    slicer = Slicer(die.mesh)

    def line_of(own: Json) -> FinishLine:
        risks = np.array(own["risks"], float)
        chosen = np.isin(np.arange(len(risks)), own["chosen"])
        return FinishLine(
            die, slicer, _in_mm(own["points"], cast), risks, float(own["recognition"]), own["corrected"], chosen
        )

    line = line_of(entry["line"])
    found = (entry["found"] and line_of(entry["found"])) if line.corrected else line
    near_mm = entry["near"] and _in_mm(entry["near"], cast)[0]
    number = entry["number"] and int(entry["number"])
    return Preparation(cast, int(entry["serial"]), line, found, near_mm, number, entry["number_chosen"])


def _line_entry(line: FinishLine) -> Json:
    return {
        "recognition": float(line.recognition),
        "corrected": line.corrected,
        "chosen": np.flatnonzero(line.theirs).tolist(),
        "points": line.points.tolist(),
        "risks": line.risks.astype(float).round(6).tolist(),
    }


def write_case(case: Case, folder: Path) -> None:
    """Store what `StoredCase.read` gives back."""
    mm_per_unit = case.cast.mm_per_unit
    preparations = [
        {
            "serial": one.serial,
            "number": one.number,
            "number_chosen": one.number_chosen,
            "near": None if one.near_mm is None else (one.near_mm / mm_per_unit).tolist(),
            "line": _line_entry(one.line),
            "found": _line_entry(one.found) if one.found and one.line.corrected else None,
        }
        for one in case.preparations
    ]
    content = {
        "format": FORMAT,
        "units": case.cast.units,
        "last_serial": max([case.last_serial, *(one.serial for one in case.preparations)]),
        "possible": [(point / mm_per_unit).tolist() for point in case.possible],
        "removed": [(point / mm_per_unit).tolist() for point in case.removed],
        "preparations": preparations,
    }
    (folder / (CORRECTIONS if case.corrected else AS_FOUND)).write_text(json.dumps(content), "utf-8")
