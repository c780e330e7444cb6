"""Find the preparations of a whole scan: a thin look at all of it, then a close one wherever that saw something."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.dies.finding.outline import RECOGNISED, RoughLine, outlines, views_of
from tf_meshcnn.dies.finding.tracing import follow_ridge
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.prepare import LARGEST_DIE_MM, NEAR_ENOUGH_MM, Cast, Die, coarse_mesh, size_of
from tf_meshcnn.dies.sections import Slicer
from tf_meshcnn.mesh.core import Mesh, components, lengths
from tf_meshcnn.mesh.surface import Surface

VERTICES_A_MM2 = 1.1  # within the range that the network was trained on
MOST_VERTICES = 7000  # a cast's base adds area, but needs few of them
SUSPECT_LOGIT = -1.0  # a close look costs little, and a miss costs a click
SUSPECT_MM2 = 12.0  # a fifth of the smallest preparation
SMALLEST_DIE_MM2 = 60.0
CLEAR_RISK = 0.05  # the mean along a line; round whole crowns it was 0.14 or more
LIFTS = (3.0, 4.3, 5.5, 6.0, 6.5)  # of the logits, up to those of the most doubted stump
TOOTH_RADIUS_MM = 6.5
CLOSE_REACH_MM = 12.0
CUT_OFF_MM = 1.5  # an outline this near the edge of a close look may go on beyond it


@dataclass(frozen=True, eq=False)
class Sighting:
    """A preparation's rough line, and the surface on which it was seen."""

    die: Die
    outline: RoughLine

    def gap_mm(self, point: np.ndarray) -> float:
        return float(Surface(self.outline.surface).closest(point[None]).distances[0])


def _suspects(shell: Mesh, model: FinishLineModel) -> Iterator[np.ndarray]:
    """The middles of the places that look prepared, the largest first."""
    coarse = coarse_mesh(shell, min(MOST_VERTICES, int(VERTICES_A_MM2 * shell.areas.sum())))
    suspect = model.regions(coarse).max(0) > SUSPECT_LOGIT
    piece = components(coarse.edges[suspect[coarse.edges].all(1)], len(suspect))
    areas = coarse.vertex_areas * suspect
    while (held := np.bincount(piece, areas)).max() > SUSPECT_MM2:
        own = np.flatnonzero((piece == held.argmax()) & (areas > 0))
        points = coarse.vertices[own]
        middle = points[lengths(points - points.mean(0)).argmax()]  # from one end, if several teeth have run together
        for _ in range(3):
            near = lengths(points - middle) < TOOTH_RADIUS_MM
            middle = np.average(points[near], 0, areas[own[near]])
        areas[own[near]] = 0
        yield middle


def _told_by_its_ridge(die: Die, coarse: Mesh, views: np.ndarray, model: FinishLineModel) -> list[RoughLine]:
    """A stump of a shape that the network does not know, but with a clear ridge all round. It is never a sure one."""
    slicer = Slicer(die.mesh)
    for lift in LIFTS:
        for one in outlines(coarse, views + lift):
            if follow_ridge(slicer, one.line, one.axis, model, one.prior).risks.mean() < CLEAR_RISK:
                return [replace(one, recognition=RECOGNISED)]
    return []


def _close_look(cast: Cast, shell: int, centre: np.ndarray, reach_mm: float, model: FinishLineModel) -> list[Sighting]:
    """The preparations that lie wholly within `reach_mm` of a point, or all those of a small shell."""
    die = cast.die(shell, centre, reach_mm)
    whole = die.mesh is cast.shells[shell]
    if die.mesh.areas.sum() <= SMALLEST_DIE_MM2:
        return []
    coarse, views = views_of(die, model)
    found = outlines(coarse, views)
    if whole and not any(one.recognition >= RECOGNISED for one in found):
        found = _told_by_its_ridge(die, coarse, views, model) or found
    return [Sighting(die, one) for one in found if whole or lengths(one.line - centre).max() < reach_mm - CUT_OFF_MM]


def on_shell(cast: Cast, shell: int, model: FinishLineModel) -> list[Sighting]:
    """Every preparation of one shell, some perhaps twice."""
    mesh = cast.shells[shell]
    if size_of(mesh) <= LARGEST_DIE_MM:
        return _close_look(cast, shell, mesh.vertices[0], CLOSE_REACH_MM, model)
    found: list[Sighting] = []
    for middle in _suspects(mesh, model):
        if not any(cKDTree(seen.outline.surface.vertices).query(middle)[0] < NEAR_ENOUGH_MM / 2 for seen in found):
            found += _close_look(cast, shell, middle, CLOSE_REACH_MM, model)
    return found


def at_point(cast: Cast, point: np.ndarray, model: FinishLineModel) -> Sighting | None:
    """The preparation at a point. Where a die has been set into its cast, the better seen of the two."""
    shells = np.flatnonzero(cast.gaps_mm(point[None]) < NEAR_ENOUGH_MM).tolist()
    found = [
        seen for shell in shells for seen in _close_look(cast, shell, point, CLOSE_REACH_MM + 2 * CUT_OFF_MM, model)
    ]
    near = [(gap_mm, seen) for seen in distinct(found) if (gap_mm := seen.gap_mm(point)) < NEAR_ENOUGH_MM]
    return min(near, key=lambda pair: pair[0])[1] if near else None


def same_tooth(line: np.ndarray, other: np.ndarray) -> bool:
    """Whether the middle of either closed line lies well within the other."""
    radius_mm = max(np.median(lengths(own - own.mean(0))) for own in (line, other))
    return bool(lengths(line.mean(0) - other.mean(0)) < 0.8 * radius_mm)


def distinct(found: list[Sighting]) -> list[Sighting]:
    """One for each tooth. A die's own scan goes before the coarser copy that its cast may have."""

    def merit(seen: Sighting) -> tuple[float, float]:
        surface = seen.die.mesh
        return round(seen.outline.recognition, 1), len(surface.faces) / surface.areas.sum()

    kept: list[Sighting] = []
    for seen in sorted(found, key=merit, reverse=True):
        if not any(same_tooth(seen.outline.line, other.outline.line) for other in kept):
            kept.append(seen)
    return kept
