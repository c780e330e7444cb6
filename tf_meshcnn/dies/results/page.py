"""The page on which a technician checks a case."""

from collections.abc import Sequence

import numpy as np

from tf_meshcnn.app import pages
from tf_meshcnn.app.pages import Json, Page
from tf_meshcnn.dies.case import Case, Preparation
from tf_meshcnn.dies.insertion import undercut_degrees
from tf_meshcnn.dies.result import SURE
from tf_meshcnn.dies.results import facts
from tf_meshcnn.mesh.core import Mesh

FULL_COLOUR_DEGREES = 10.0
FULL_COLOUR_MM = (2.0, 0.5)  # of clearance, from where it shows to where it is darkest
# Blue, and the vermilion of a doubtful stretch, stay apart for colour-blind readers (Okabe and Ito).
COLOURS = {"base": (176, 180, 186), "preparation": (226, 204, 160), "slight": (150, 205, 240), "deep": (0, 90, 170)}


def _shades(shares: np.ndarray) -> Json:
    """0 for the preparation's own colour, and up to 255 for the deepest blue."""
    return pages.packed(np.ceil(255 * shares.clip(0, 1)), "u1")


def _values(values: np.ndarray) -> list[float | None]:
    return [facts.rounded(value, 2) for value in values]


def _shown(one: Preparation, bridge_axis: np.ndarray | None, on_cast: bool) -> Json:
    """In millimetres. `vertices` are the preparation's, within the cast's shell or else within the die."""
    line, report = one.line, one.report
    own = np.flatnonzero(line.heights_mm > 0)
    normals = line.die.mesh.vertex_normals[own]
    shades = {"undercut": _shades(undercut_degrees(normals, report.seating.axis) / FULL_COLOUR_DEGREES)}
    blocked = {"undercut": report.seating.blocked_rows.tolist()}
    if bridge_axis is not None:
        shades["bridge"] = _shades(undercut_degrees(normals, bridge_axis) / FULL_COLOUR_DEGREES)
        blocked["bridge"] = report.along(bridge_axis).blocked_rows.tolist()
    if (gaps_mm := report.clearance.gaps_mm) is not None:  # a clipped mesh starts with the vertices that it keeps
        shades["clearance"] = _shades(np.interp(-gaps_mm[: len(own)], np.negative(FULL_COLOUR_MM), [0, 1]))
    least_at = report.clearance.least_at
    return facts.of_preparation(one) | {
        "serial": one.serial,
        "name": one.name,
        "label": one.label,
        "sure": line.confidence >= SURE,
        "restorable": one.line.corrected or one.number_chosen,
        "line": line.line_mm.round(3).tolist(),
        "risks": line.risks.astype(float).round(3).tolist(),
        "top": line.top_mm.round(3).tolist(),
        "shell": line.die.shell if on_cast else 0,
        "opposing": list(report.clearance.shells) if on_cast else [],
        "vertices": pages.packed(line.die.source[own] if on_cast else own, "u4"),
        "shades": shades,
        "blocked": blocked,
        "bridge_axis": None if bridge_axis is None else bridge_axis.round(6).tolist(),
        "least_at": None if least_at is None else least_at.round(3).tolist(),
        "walls": {
            "rows": report.walls.rows.tolist(),
            "outwards": report.walls.outwards.round(3).tolist(),
            "taper": _values(report.walls.tapers_deg),
            "convergence": _values(report.walls.convergences_deg),
            "shoulder": _values(report.walls.shoulders_mm),
            "height": _values(report.walls.heights_mm),
        },
    }


def state(case: Case, on_cast: bool = True) -> Json:
    """What die.js shows of a case."""
    axes = {one.serial: bridge.axis for bridge in case.bridges for one in bridge.preparations}
    return {
        "summary": facts.summary(case),
        "units": case.cast.units,
        "preparations": [_shown(one, axes.get(one.serial), on_cast) for one in case.preparations],
        "bridges": facts.of_bridges(case),
        "possible": [point.round(3).tolist() for point in case.possible],
        "removed": len(case.removed),
    }


def _page(name: str, shells: Sequence[Mesh], shown: Json) -> Page:
    scene = {
        "shells": [
            {"points": pages.packed_points(one.vertices), "faces": pages.packed_faces(one.faces)} for one in shells
        ],
        "colours": COLOURS,
        "degrees": FULL_COLOUR_DEGREES,
        "clearances": FULL_COLOUR_MM,
    }
    return Page("die.html", name, scene, shown)


def of_case(case: Case, name: str) -> Page:
    """The whole scan called `name`, at full resolution."""
    return _page(name, case.cast.shells, state(case))


def of_preparation(one: Preparation, name: str) -> Page:
    """One preparation of the scan called `name`, on the surface round it."""
    return _page(f"{name}, {one.label}", [one.line.die.mesh], state(Case(one.cast, (one,)), on_cast=False))
