"""A stump's walls all round: their taper and height, and the shoulder at their foot."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import cKDTree

from tf_meshcnn.dies.result import EDGE_MM
from tf_meshcnn.dies.sections import SAMPLE_MM, Slicer
from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.core import dots, lengths, unit

STATIONS = 72
PLANE_SMOOTHING = 1.5  # stations
FLAT_RADIANS = 1e-3  # keeps a line that lies on no edge where it is
REACH_MM = 14.0  # along the surface, up the longest canine
WALL_SHARES = (0.2, 0.8)  # of the height: above a chamfer's curve, and below the rounded or bevelled top
STEEPEST_DEG = 35.0  # from the axis. What is flatter, such as an incisor's hollow back, holds no crown
SHORTEST_WALL_MM = 0.4
OPPOSITE_DEG = 15.0  # two walls face each other if they miss that by less


@dataclass(frozen=True, eq=False)
class Walls:
    """One value for each station round the line. Taper and shoulder are NaN where there is no wall to measure.

    Attributes:
        rows: Each station's point of the line.
        outwards: (s, 3), the way that the wall faces, seen from above.
        tapers_deg: How far the wall leans in from the axis. Negative is an undercut.
        heights_mm: From the line to the top of that side.
        shoulders_mm: From the line inwards to the wall, prolonged to the line's level.
    """

    rows: np.ndarray
    outwards: np.ndarray
    tapers_deg: np.ndarray
    heights_mm: np.ndarray
    shoulders_mm: np.ndarray

    @property
    def convergences_deg(self) -> np.ndarray:
        """Total occlusal convergence: the angle between each wall and the one opposite. NaN if either is missing."""
        facing = self.outwards @ self.outwards.T
        opposed = facing.min(1) < -np.cos(np.radians(OPPOSITE_DEG))
        return np.where(opposed, self.tapers_deg + self.tapers_deg[facing.argmin(1)], np.nan)


def _medians(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Of each row's counted values, or NaN if these are too few to be a wall."""
    enough = counted.sum(1) * SAMPLE_MM >= SHORTEST_WALL_MM
    return np.array([np.median(row[own]) if sound else np.nan for row, own, sound in zip(values, counted, enough)])


def edge_at(slicer: Slicer, line: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """(p, 3): for each point of a line, the middle of the outward bend within `EDGE_MM` of it.

    Technicians draw about 0.05 mm outside the edge, which would make every stump that much higher.
    """
    sections = slicer.sections(line, axis, EDGE_MM)
    bends = np.maximum(-np.diff(sections.slopes, axis=1), 0) + FLAT_RADIANS
    columns = bends @ (np.arange(bends.shape[1]) + 0.5) / bends.sum(1)
    middles = sections.points[:, bends.shape[1] // 2]
    nearest = cKDTree(middles).query(line)[1]
    moves = sections.at(columns)[nearest] - line
    along = curves.tangents(middles)[nearest]
    return line + moves - dots(moves, along)[:, None] * along


def walls_of(slicer: Slicer, line: np.ndarray, axis: np.ndarray) -> Walls:
    """From upright sections of the stump within a closed `line`, whose points are evenly spaced."""
    rows = np.arange(STATIONS) * len(line) // STATIONS
    feet = line[rows]
    level = feet - np.outer(feet @ axis, axis)
    planes = curves.tangents(gaussian_filter1d(level, PLANE_SMOOTHING, axis=0, mode="wrap"))
    outwards = unit(np.cross(planes, axis))

    offsets = slicer.profiles(feet, planes, REACH_MM) - feet[:, None]
    inwards = -dots(offsets, outwards[:, None])
    rises = offsets @ axis
    to_middle = np.abs(dots(level - level.mean(0), outwards))
    own_side = np.logical_and.accumulate(inwards <= to_middle[:, None], 1)
    climbs = np.where(own_side, rises, 0)
    heights = climbs.max(1, keepdims=True)

    leans = np.arctan2(np.gradient(inwards, axis=1), np.gradient(rises, axis=1))
    below_top = np.arange(rises.shape[1]) < climbs.argmax(1)[:, None]
    midway = (rises > WALL_SHARES[0] * heights) & (rises < WALL_SHARES[1] * heights)
    moving = lengths(np.gradient(offsets, axis=1)) > SAMPLE_MM / 4  # a profile stops at a hole
    wall = below_top & midway & moving & (np.abs(leans) < np.radians(STEEPEST_DEG))
    tapers = _medians(leans, wall)
    shoulders = _medians(inwards - rises * np.tan(tapers)[:, None], wall).clip(min=0)
    return Walls(rows, outwards, np.degrees(tapers), heights[:, 0], shoulders)
