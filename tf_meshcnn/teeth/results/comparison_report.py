"""The page that plays a comparison. Everything on it is in the frame of each jaw's first arch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.app import pages
from tf_meshcnn.app.pages import Json, Page
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.registration import Samples
from tf_meshcnn.mesh.rigid import IDENTITY, Frame
from tf_meshcnn.mesh.simplify import cluster
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.comparing.compare import Change, Series, Visit
from tf_meshcnn.teeth.comparing.enamel import CLEAR_OF_MARGIN_MM, DEEPEST_MM, Enamel, from_margins_mm
from tf_meshcnn.teeth.comparing.jaw import GUM, Jaw
from tf_meshcnn.teeth.comparing.movement import Movement
from tf_meshcnn.teeth.comparing.reading import Reading
from tf_meshcnn.teeth.comparing.recession import Recession
from tf_meshcnn.teeth.results import comparison_tables as tables
from tf_meshcnn.teeth.results.comparison_tables import Scan

DRAWN_VERTICES = 50_000  # a finer mesh is thinned
CELL_MM = 0.35
FOLLOWS_MM = 4.0  # between two visits, the gum is drawn as following a tooth up to this far from it
STEP_MM = 0.01  # of the depths that are sent, as a byte about `LEVEL`
LEVEL = 128


@dataclass(frozen=True, eq=False)
class _Drawn:
    """A jaw's `mesh` as it is drawn, and each vertex's tooth."""

    mesh: Mesh
    numbers: np.ndarray

    @classmethod
    def of(cls, jaw: Jaw) -> "_Drawn":
        mesh = cluster(jaw.mesh, CELL_MM) if len(jaw.mesh.vertices) > DRAWN_VERTICES else jaw.mesh
        on_own_face = mesh.vertices.copy()  # a vertex on a margin is there twice, once for each side
        on_own_face[mesh.faces] = mesh.centres[:, None]
        return cls(mesh, jaw.numbers[jaw.surface.tree.query(on_own_face)[1]])

    def packed(self, to_first: Frame) -> Json:
        return {
            "points": pages.packed_points(to_first.apply(self.mesh.vertices)),
            "faces": pages.packed_faces(self.mesh.faces),
            "numbers": pages.packed(self.numbers, "u1"),
        }


def _motions(visit: Visit | None) -> dict[int, Frame]:
    changes = visit.changes if visit else ()
    return {change.number: change.movement.motion for change in changes if isinstance(change.movement, Movement)}


def _steps_back(drawn: _Drawn, visit: Visit, previous: Visit | None) -> np.ndarray:
    """(n, 3): from each vertex to where it was at the previous visit."""
    points = visit.superimposition.motion.undo(drawn.mesh.vertices)
    steps = np.zeros_like(points)
    now = _motions(visit)
    before = _motions(previous) if previous else dict.fromkeys(now, IDENTITY)
    for change in visit.changes:
        if change.first_number in now.keys() & before.keys() and change.later_number:
            own = drawn.numbers == change.later_number
            steps[own] = before[change.number].apply(now[change.number].undo(points[own])) - points[own]
    gum = drawn.numbers == GUM
    teeth = np.flatnonzero(~gum)
    distances, nearest = cKDTree(points[teeth]).query(points[gum], eps=0.3, distance_upper_bound=FOLLOWS_MM)
    following = (1 - distances / FOLLOWS_MM).clip(0) ** 2
    steps[gum] = following[:, None] * steps[teeth[nearest.clip(max=len(teeth) - 1)]]
    return steps


def _depths_mm(drawn: _Drawn, first: Jaw, visit: Visit) -> np.ndarray:
    """(n,): how far each vertex lies above the first crown, on the teeth that have lost or gained beyond the noise."""
    depths = np.zeros(len(drawn.numbers))
    for change in visit.changes:
        if not (isinstance(change.enamel, Enamel) and isinstance(change.movement, Movement)):
            continue
        wear, gain = change.enamel.wear_mm, change.enamel.gain_mm
        if change.later_number and (wear.beyond_noise or gain.beyond_noise):
            own = np.flatnonzero(drawn.numbers == change.later_number)
            back = change.movement.motion.then(visit.superimposition.motion).inverse()
            twins = visit.jaw.crowns[change.later_number], first.crowns[change.number]
            own = own[from_margins_mm(drawn.mesh.vertices[own], *twins, back) > CLEAR_OF_MARGIN_MM]
            vertices = Samples(drawn.mesh.vertices[own], drawn.mesh.vertex_normals[own], np.ones(len(own)))
            gaps = first.surface.gaps(vertices.moved(back), DEEPEST_MM)
            shown = gaps.over & (first.numbers[gaps.nearest] == change.number) & (np.abs(gaps.heights) > wear.noise)
            depths[own] = shown * gaps.heights.clip(-wear.value * wear.beyond_noise, gain.value * gain.beyond_noise)
    return depths


def _rounded(points: np.ndarray) -> list:
    return np.nan_to_num(points).round(2).tolist()


def _receded(change: Change) -> list[Json]:
    """Each stretch of margin that has drawn back beyond the noise: where it was on the crown, and where it is."""
    recession = change.recession
    if not (isinstance(recession, Recession) and isinstance(change.movement, Movement)):
        return []
    return [
        {
            "before": _rounded(change.movement.motion.apply(recession.before[stations])),
            "after": _rounded(change.movement.motion.apply(recession.after[stations])),
        }
        for stations in recession.stretches
    ]


def _tooth(change: Change) -> Json:
    found = tables.readings(change)
    moved = change.movement.motion if isinstance(change.movement, Movement) else IDENTITY
    return {
        "key": change.first_number or -change.number,
        "later": change.later_number,
        "status": change.fate.value,
        "findings": tables.findings(change),
        "note": tables.note(change),
        "centre": _rounded(moved.apply(change.centre)),
        "figures": {
            column: [round(own.value, 3), round(own.noise, 3)]
            for column, own in found.items()
            if isinstance(own, Reading)
        },
        "receded": _receded(change),
    }


def _heading(scan: Scan) -> Json:
    return {"name": scan.name, "date": scan.day and scan.day.isoformat()}


def _visit(first: Jaw, visit: Visit, previous: Visit | None, scan: Scan) -> Json:
    drawn = _Drawn.of(visit.jaw)
    depths = np.rint(_depths_mm(drawn, first, visit) / STEP_MM + LEVEL).clip(0, 255)
    return (
        _heading(scan)
        | drawn.packed(visit.superimposition.motion.inverse())
        | {
            "back": pages.packed_points(_steps_back(drawn, visit, previous)),
            "depths": pages.packed(depths, "u1"),
            "basis": tables.basis_in_words(visit.superimposition),
            "doubt": visit.superimposition.doubt,
            "noise_mm": round(visit.noise_mm, 3),
            "teeth": list(map(_tooth, visit.changes)),
        }
    )


def _chart(series: Series) -> list[Json]:
    """Every tooth, from the patient's right. One that the first scan lacks has its later number, negated, as key."""
    teeth = {change.first_number or -change.number: change for visit in series.visits for change in visit.changes}
    leftwards = 1 if series.first.name == "upper" else -1
    order = sorted(teeth, key=lambda key: leftwards * int(fdi.slots_of(np.array(abs(key)))))
    return [
        {"key": key, "number": abs(key), "name": fdi.name(abs(key)), "centre": _rounded(teeth[key].centre)}
        for key in order
    ]


def _jaw(series: Series, scans: Sequence[Scan]) -> Json:
    earlier = (None, *series.visits)
    later = [_visit(series.first, own, previous, scans[own.scan]) for own, previous in zip(series.visits, earlier)]
    first: Json = _heading(scans[series.scan]) | _Drawn.of(series.first).packed(IDENTITY) | {"teeth": []}
    return {"name": series.first.name, "chart": _chart(series), "visits": [first, *later]}


def page(comparison: Sequence[Series], scans: Sequence[Scan]) -> Page:
    """`scans` are those that the series' indices name."""
    scene = {"jaws": [_jaw(series, scans) for series in comparison], "level": LEVEL, "step_mm": STEP_MM}
    return Page("compare.html", f"{scans[0].name} to {scans[-1].name}", scene, {"summary": tables.summary(comparison)})
