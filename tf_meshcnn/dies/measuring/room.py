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
OVER_MM = (-2.0, 8.0)  # where an antagonist may be, from the top of the stump
FACING = 0.3  # a cosine
COVERED_SHARE = 0.1  # of the stump's outline, which an antagonist covers at least
TOUCHING_MM = 0.5  # a scanned bite has contacts that are closer than this
BITE_POINTS = 2000
SAME_SURFACE_MM = 0.25  # a cast may hold a second scan of its die
LOWEST_MM = 0.1  # over the line
BESIDE_MM = 2.0  # what stands farther out than this hinders no axis that the stump allows
OUTLINE_EVERY = 5  # points of the line
MOST_OBSTACLES = 1500


class Bite(Enum):
    """Whether a clearance can be trusted."""

    NO_ANTAGONIST = "no antagonist"
    CLOSED = "closed"
    UNPROVEN = "unproven"  # no tooth near the preparation touches the antagonist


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


def _lies_over(part: Mesh, result: FinishLine) -> bool:
    """Whether a surface looks down on the stump."""
    radius_mm = np.median(lengths(_level(result.line_mm - result.line_mm.mean(0), result.axis)))
    offsets = part.centres - result.top_mm
    heights = offsets @ result.axis
    over = (lengths(_level(offsets, result.axis)) < radius_mm) & (heights > OVER_MM[0]) & (heights < OVER_MM[1])
    looking_down = part.face_normals @ result.axis < -FACING
    return bool(-part.area_vectors[over & looking_down].sum(0) @ result.axis > COVERED_SHARE * np.pi * radius_mm**2)


def _signed_gaps(surface: Surface, points: np.ndarray) -> np.ndarray:
    hits = surface.closest(points)
    normals = surface.mesh.interpolate(surface.mesh.vertex_normals, hits.faces, hits.weights)
    return np.copysign(hits.distances, dots(points - hits.points, normals))


def _clearance(result: FinishLine, parts: list[Mesh], opposing: tuple[int, ...]) -> Clearance:
    if not opposing:
        return Clearance(Bite.NO_ANTAGONIST)
    antagonist = join([parts[shell] for shell in opposing])
    surface = Surface(antagonist)
    stump = result.preparation_mm
    gaps_mm = _signed_gaps(surface, stump.vertices)

    # On a coarse scan a cusp's tip comes closer than any vertex of the stump shows.
    least = gaps_mm.argmin()
    tips = antagonist.vertices[lengths(antagonist.vertices - stump.vertices[least]) < abs(gaps_mm[least]) + BESIDE_MM]
    least_mm = min(gaps_mm[least], Surface(stump).closest(tips).distances.min(initial=np.inf))

    jaw = join([part for shell, part in enumerate(parts) if shell not in opposing])
    biting = jaw.vertices[
        (jaw.vertex_normals @ result.axis > FACING) & ((jaw.vertices - result.top_mm) @ result.axis > 0)
    ]
    hits = surface.closest(biting[:: 1 + len(biting) // BITE_POINTS])
    touches = (hits.distances < TOUCHING_MM) & (antagonist.face_normals[hits.faces] @ result.axis < 0)
    return Clearance(
        Bite.CLOSED if touches.any() else Bite.UNPROVEN, opposing, gaps_mm, float(least_mm), stump.vertices[least]
    )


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
    """An antagonist is any other shell of the cast that looks down on the stump."""
    parts = [around(shell, result.top_mm, NEARBY_MM) for shell in cast.shells]
    others = [shell for shell, part in enumerate(parts) if shell != result.die.shell and len(part.faces)]
    opposing = tuple(shell for shell in others if _lies_over(parts[shell], result))
    beside = [result.die.mesh.vertices[result.heights_mm < -SAME_SURFACE_MM]]
    beside += [parts[shell].vertices for shell in others if shell not in opposing]
    return _neighbours(result, np.vstack(beside)), _clearance(result, parts, opposing)
