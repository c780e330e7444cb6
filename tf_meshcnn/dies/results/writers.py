"""The files of a case, and of each of its preparations."""

import json
from pathlib import Path

import numpy as np

from tf_meshcnn.app.reading.tables import write_table
from tf_meshcnn.app.store.names import REPORT
from tf_meshcnn.app.store.writing import Staging
from tf_meshcnn.dies.case import Case, Preparation
from tf_meshcnn.dies.results import facts, page
from tf_meshcnn.dies.results.stored_case import CASE, DIE, LINE, write_case
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.markups import Markup, write_markups
from tf_meshcnn.mesh.scan import Scan

ANTAGONIST = "antagonist.ply"  # a copy of one that came in a file of its own, for later runs
CONTROL_POINT_EVERY = 5  # Slicer's spline passes through points 0.2 mm apart, few enough to drag


def _write_mesh(path: Path, mesh_mm: Mesh, mm_per_unit: float, space: str | None) -> None:
    write_scan(path, Scan(mesh_mm if mm_per_unit == 1 else mesh_mm.moved(mesh_mm.vertices / mm_per_unit), space=space))


def _write_line(one: Preparation, folder: Path, space: str | None) -> None:
    points = one.line.points
    rows = [f"{x:.9g} {y:.9g} {z:.9g}\n" for x, y, z in points.tolist()]
    (folder / LINE).write_text("".join(rows), "utf-8")
    (folder / "finish_line.pts").write_text("".join(rows), "utf-8")
    loop = " ".join(map(str, [*range(1, len(rows) + 1), 1]))
    (folder / "finish_line.obj").write_text(
        "o finish_line\n" + "".join(f"v {row}" for row in rows) + f"l {loop}\n", "utf-8"
    )
    curve = Markup("ClosedCurve", "finish line", points[::CONTROL_POINT_EVERY])
    write_markups(folder / "finish_line.mrk.json", [curve], space=space, mm_per_unit=one.cast.mm_per_unit)


def _write_walls(one: Preparation, path: Path) -> None:
    walls = one.report.walls
    columns = {
        "taper_deg": walls.tapers_deg,
        "convergence_deg": walls.convergences_deg,
        "shoulder_mm": walls.shoulders_mm,
        "height_mm": walls.heights_mm,
    }
    rows = [
        {"row": int(row)}
        | {name: "" if np.isnan(values[at]) else round(float(values[at]), 3) for name, values in columns.items()}
        for at, row in enumerate(walls.rows)
    ]
    write_table(path, ["row", *columns], rows)


def _write_preparation(one: Preparation, folder: Path, space: str | None) -> None:
    folder.mkdir(exist_ok=True)
    _write_line(one, folder, space)
    _write_walls(one, folder / "walls.csv")
    (folder / "finish_line.json").write_text(json.dumps(facts.of_preparation(one), indent=1), "utf-8")
    _write_mesh(folder / "preparation.stl", one.line.preparation_mm, one.cast.mm_per_unit, space)


def write_result(case: Case, new: Staging, name: str, space: str | None = None) -> None:
    """Write every file of a revision. `name` is the scan's, and so is `space`, for 3D Slicer."""
    if len(case.preparations) == 1:
        _write_preparation(case.preparations[0], new.folder, space)
    else:
        (new.folder / CASE).write_text(json.dumps(facts.of_case(case), indent=1), "utf-8")
        for one in case.preparations:
            folder = new.folder / one.name
            _write_preparation(one, folder, space)
            _write_mesh(folder / DIE, one.line.die.mesh, case.cast.mm_per_unit, space)
            (folder / REPORT).write_bytes(page.of_preparation(one, name).html())
    _write_mesh(new.folder / DIE, case.cast.mesh, case.cast.mm_per_unit, space)
    write_case(case, new.folder)
    (new.folder / REPORT).write_bytes(page.of_case(case, name).html())
    new.summary, new.doubts = facts.summary(case), case.doubts
