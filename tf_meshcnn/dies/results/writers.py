"""The files of one finish line."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tf_meshcnn.dies.result import FinishLine
from tf_meshcnn.dies.results import report
from tf_meshcnn.dies.results.stored_line import DIE, LINE, write_line
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.markups import Markup, write_markups
from tf_meshcnn.mesh.scan import Scan

CONTROL_POINT_EVERY = 5  # Slicer's spline passes through points 0.2 mm apart, few enough to drag


def facts(result: FinishLine) -> dict[str, Any]:
    """The content of finish_line.json. `first` and `last` are rows of finish_line.xyz, from 0."""
    near_mm = result.die.near_mm
    spacing_mm = result.length_mm / len(result.line_mm)
    return {
        "confidence": round(result.confidence, 3),
        "length_mm": round(result.length_mm, 3),
        "insertion_axis": result.axis.round(6).tolist(),
        "area_mm2": round(float(result.preparation_mm.areas.sum()), 2),
        "undercut_mm2": round(result.undercut_mm2, 2),
        "doubtful": [
            {
                "first": int(rows[0]),
                "last": int(rows[-1]),
                "length_mm": round(len(rows) * spacing_mm, 2),
                "risk": round(float(result.risks[rows].max()), 3),
            }
            for rows in result.doubtful
        ],
        "corrected": result.corrected,
        "units": result.die.units,
        "near": None if near_mm is None else (near_mm / result.die.mm_per_unit).tolist(),
    }


def write_result(result: FinishLine, folder: Path, name: str, space: str | None = None) -> None:
    """Write every file into an existing, empty `folder`. `space` is the scan's, for 3D Slicer."""
    mm_per_unit = result.die.mm_per_unit
    content = facts(result)
    np.savetxt(folder / LINE, result.points, "%.9g")
    (folder / "finish_line.json").write_text(json.dumps(content, indent=1), "utf-8")
    curve = Markup("ClosedCurve", "finish line", result.points[::CONTROL_POINT_EVERY])
    write_markups(folder / "finish_line.mrk.json", [curve], space=space, mm_per_unit=mm_per_unit)
    preparation = result.preparation_mm.moved(result.preparation_mm.vertices / mm_per_unit)
    write_scan(folder / "preparation.stl", Scan(preparation, space=space))
    write_scan(folder / DIE, Scan(result.die.mesh.moved(result.die.mesh.vertices / mm_per_unit), space=space))
    write_line(result, folder)
    (folder / "report.html").write_bytes(report.page(result, name, content).html())
