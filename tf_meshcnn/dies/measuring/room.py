"""What stands round a preparation: neighbours in the way of its crown, and the antagonist above it."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.dies.prepare import Cast, around
from tf_meshcnn.dies.result import FinishLine
from tf_meshcnn.mesh.core import Mesh, dots, join, lengths, unit
from tf_meshcnn.mesh.surface import Surface

NEARBY_MM = 16.0  # takes in a tooth on either side
ABOVE_LINE_MM = 1.0  # what looks down from lower than this is the ditch of a second scan of the die
FACING = 0.3  # a cosine
COVERED_SHARE = 0.1  # of the stump's outline, which an antagonist covers at least
TOUCHING_MM = 0.5  # a scanned bite has contacts that are closer than this
SUNK_MM = 1.0  # and none that pass this far through each other
SUNK_SHARE = 0.01  # of the biting surface
UNSCANNED_SHARE = 0.05  # of the stump's top
AT_RIM = 0.98  # of a closest point's weights
BITE_POINTS = 2000
SAME_SURFACE_MM = 0.25
SECOND_SCAN_MM = 0.8  # a cast may hold a second scan of its die, which is seldom placed better than this
LOWEST_MM = 0.1  # over the line
BESIDE_MM = 2.0  # what stands farther out than this hinders no axis that the stump allows
OUTLINE_EVERY = 5  # points of the line
MOST_OBSTACLES = 1500


class Bite(Enum):
    """Whether a clearance can be trusted."""

    NO_ANTAGONIST = "no antagonist"
    CLOSED = "closed"
    UNPROVEN = "unproven"  # no tooth near the preparation touches the antagonist
    SUNK = "sunk"  # the teeth near it pass through the antagonist
    INCOMPLETE = "incomplete"  # the antagonist has a hole or ends over it


@dataclass(frozen=True, eq=False)
class Clearance:
    """`gaps_mm` are those of the preparation's vertices, negative within the antagonist, and None without one."""

    bite: Bite
    shells: tuple[int, ...] = ()
    gaps_mm: np.ndarray | None = None
    least_mm: float | None = None
    least_at: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Points of the surface beside a preparation, each as its offset from the nearest point of the line.

    `rows` are those points, and `outwards` the way that the line faces there.
    """

    rows: np.ndarray
    offsets: np.ndarray
    outwards: np.ndarray

    def depths_mm(self, axes: np.ndarray) -> np.ndarray:
        """(k, a): how far each point reaches into the path of a crown that comes off along each of the axes (a, 3)."""
        return (self.offsets @ axes.T) * (self.outwards @ axes.T) - dots(self.offsets, self.outwards)[:, None]

    def blocking_mm(self, axes: np.ndarray) -> np.ndarray:
        return self.depths_mm(axes).max(0, initial=0)


def _level(points: np.ndarray, axis: np.ndarray) -> np.ndarray:
    return points - np.outer(points @ axis, axis)


def _covers(part: Mesh, result: FinishLine) -> bool:
    """Whether a surface looks down on the stump."""
    radius_mm = np.median(lengths(_level(result.line_mm - result.line_mm.mean(0), result.axis)))
    offsets = part.centres - result.top_mm
    above_line = (part.centres - result.line_mm.mean(0)) @ result.axis > ABOVE_LINE_MM
    over = (lengths(_level(offsets, result.axis)) < radius_mm) & above_line
    downwards_mm2 = -part.area_vectors @ result.axis
    covered_mm2 = downwards_mm2[over & (downwards_mm2 > FACING * part.areas)].sum()
    return bool(covered_mm2 > COVERED_SHARE * np.pi * radius_mm**2)


def _hangs(part: Mesh, result: FinishLine) -> bool:
    """Whether a surface as a whole hangs over the stump's jaw."""
    higher = part.areas @ (part.centres - result.top_mm) @ result.axis > 0
    return bool(higher and -part.area_vectors.sum(0) @ result.axis > FACING * part.areas.sum())


def _signed_gaps(surface: Surface, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Negative behind the surface; and whether each is from its rim, which has no behind."""
    mesh = surface.mesh
    hits = surface.closest(points)
    normals = mesh.interpolate(mesh.vertex_normals, hits.faces, hits.weights)
    on_rim = np.isin(np.arange(len(mesh.vertices)), mesh.rim).astype(float)
    from_rim = mesh.interpolate(on_rim, hits.faces, hits.weights) > AT_RIM
    return np.where(from_rim | (dots(points - hits.points, normals) > 0), hits.distances, -hits.distances), from_rim


def _bite(result: FinishLine, jaw: Mesh, antagonist: Surface) -> Bite:
    """As the other teeth show it."""
    biting = jaw.vertices[
        (jaw.vertex_normals @ result.axis > FACING) & ((jaw.vertices - result.top_mm) @ result.axis > 0)
    ]
    biting = biting[:: 1 + len(biting) // BITE_POINTS]
    biting = biting[Surface(result.preparation_mm).closest(biting).distances > SECOND_SCAN_MM]
    gaps_mm = _signed_gaps(antagonist, biting)[0]
    if (gaps_mm < -SUNK_MM).sum() > SUNK_SHARE * len(biting):
        return Bite.SUNK
    from_above = antagonist.mesh.face_normals[antagonist.closest(biting).faces] @ result.axis < 0
    return Bite.CLOSED if (from_above & (np.abs(gaps_mm) < TOUCHING_MM)).any() else Bite.UNPROVEN


def _clearance(result: FinishLine, parts: list[Mesh], opposing: tuple[int, ...]) -> Clearance:
    if not opposing:
        return Clearance(Bite.NO_ANTAGONIST)
    antagonist = join([parts[shell] for shell in opposing])
    surface = Surface(antagonist)
    stump = result.preparation_mm
    gaps_mm, from_rim = _signed_gaps(surface, stump.vertices)

    # On a coarse scan a cusp's tip comes closer than any vertex of the stump shows.
    least = gaps_mm.argmin()
    tips = antagonist.vertices[lengths(antagonist.vertices - stump.vertices[least]) < abs(gaps_mm[least]) + BESIDE_MM]
    least_mm = min(gaps_mm[least], Surface(stump).closest(tips).distances.min(initial=np.inf))

    bite = _bite(result, join([part for shell, part in enumerate(parts) if shell not in opposing]), surface)
    top_mm2 = stump.vertex_areas * ((stump.vertices - result.top_mm) @ result.axis > -ABOVE_LINE_MM)
    if bite is not Bite.SUNK and top_mm2 @ from_rim > UNSCANNED_SHARE * top_mm2.sum():
        bite = Bite.INCOMPLETE
    if bite in (Bite.CLOSED, Bite.UNPROVEN) and not _covers(antagonist, result):
        return Clearance(Bite.NO_ANTAGONIST)  # the distance to teeth elsewhere is no room for a crown
    return Clearance(bite, opposing, gaps_mm, float(least_mm), stump.vertices[least])


def _without_second_scan(part: Mesh, result: FinishLine) -> np.ndarray:
    """A shell's vertices, but not those on the stump if it has the stump too."""
    stump = result.preparation_mm
    samples = stump.vertices[:: 1 + len(stump.vertices) // BITE_POINTS]
    if np.median(cKDTree(part.centres).query(samples, distance_upper_bound=SECOND_SCAN_MM)[0]) > SECOND_SCAN_MM:
        return part.vertices
    return part.vertices[Surface(stump).closest(part.vertices).distances > SECOND_SCAN_MM]


def _neighbours(result: FinishLine, points: np.ndarray) -> Neighbours:
    """Of `points`, those that stand beside the stump and higher than its line."""
    axis = result.axis
    outline = result.line_mm[::OUTLINE_EVERY]
    level = _level(outline, axis)
    gaps, nearest = cKDTree(level).query(_level(points, axis), distance_upper_bound=BESIDE_MM)
    beside = np.flatnonzero(gaps < BESIDE_MM)
    beside = beside[(points[beside] - outline[nearest[beside]]) @ axis > LOWEST_MM]
    own = Surface(result.preparation_mm).closest(points[beside]).distances
    beside = beside[own > SAME_SURFACE_MM]
    beside = beside[np.argsort(gaps[beside])[:MOST_OBSTACLES]]
    rows = nearest[beside]
    along = unit(np.roll(level, -3, 0) - np.roll(level, 3, 0))
    return Neighbours(rows * OUTLINE_EVERY, points[beside] - outline[rows], np.cross(along, axis)[rows])


def room_of(result: FinishLine, cast: Cast) -> tuple[Neighbours, Clearance]:
    """Each other shell of the cast is an antagonist, or else a neighbour."""
    parts = [around(shell, result.top_mm, NEARBY_MM) for shell in cast.shells]
    others = [shell for shell, part in enumerate(parts) if shell != result.die.shell and len(part.faces)]
    opposing = tuple(shell for shell in others if _covers(parts[shell], result) or _hangs(parts[shell], result))
    beside = [result.die.mesh.vertices[result.heights_mm < -SAME_SURFACE_MM]]
    beside += [_without_second_scan(parts[shell], result) for shell in others if shell not in opposing]
    return _neighbours(result, np.vstack(beside)), _clearance(result, parts, opposing)
