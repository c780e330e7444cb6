"""The preparation report, and the common axis of a bridge."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tf_meshcnn.dies.insertion import insertion_axis, undercut_mm2
from tf_meshcnn.dies.measuring.room import Clearance, Neighbours, room_of
from tf_meshcnn.dies.measuring.walls import Walls, edge_at, walls_of
from tf_meshcnn.dies.prepare import Cast
from tf_meshcnn.dies.result import FinishLine
from tf_meshcnn.mesh.core import lengths

NEGLIGIBLE_MM = 0.02  # a scanner cannot tell
TOP_MM = 0.2  # a hole this near the highest point may hide a higher one
PINHOLE_MM = 2.0  # of rim


@dataclass(frozen=True, eq=False)
class Seating:
    """What hinders a crown that goes on along `axis`.

    Attributes:
        tilt_deg: From the stump's own axis.
        undercut_mm2: The area of the stump that faces away.
        blocked_mm: How far a neighbour or the gum reaches into the path of the crown's edge. None if the scan
            has nothing beside the stump.
        blocked_rows: The points of the line above which that happens.
    """

    axis: np.ndarray
    tilt_deg: float
    undercut_mm2: float
    blocked_mm: float | None
    blocked_rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Report:
    """`height_mm` runs along the stump's own axis, from the mean level of its line to its highest point.

    It is NaN if the scan ends there.
    """

    line: FinishLine
    walls: Walls
    height_mm: float
    neighbours: Neighbours
    clearance: Clearance

    def along(self, axis: np.ndarray) -> Seating:
        depths_mm = self.neighbours.depths_mm(axis[None])[:, 0]
        return Seating(
            axis,
            tilt_deg=degrees_between(axis, self.line.axis),
            undercut_mm2=undercut_mm2(self.line.stump_mm, axis),
            blocked_mm=float(depths_mm.max(initial=0)) if len(depths_mm) else None,
            blocked_rows=np.unique(self.neighbours.rows[depths_mm > NEGLIGIBLE_MM]),
        )

    @cached_property
    def seating(self) -> Seating:
        """Along the best axis for this crown alone, with its neighbours considered."""
        own = self.along(self.line.axis)
        return self.along(common_axis([self])) if own.blocked_mm else own


def degrees_between(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.degrees(np.arccos(np.clip(first @ second, -1, 1))))


def common_axis(reports: Sequence[Report]) -> np.ndarray:
    """The one direction in which crowns on all these preparations go on best together."""
    return insertion_axis(
        *(report.line.stump_mm for report in reports),
        blocking=lambda axes: np.mean([report.neighbours.blocking_mm(axes) for report in reports], 0),
    )


def _height_mm(line: FinishLine, foot: np.ndarray) -> float:
    height_mm = float(((line.preparation_mm.vertices - foot) @ line.axis).max())
    rim = line.die.mesh.rim
    starts, ends = line.die.mesh.vertices[rim[line.heights_mm[rim[:, 0]] > 0].T]
    at_top = (starts - foot) @ line.axis > height_mm - TOP_MM
    return np.nan if lengths(ends - starts)[at_top].sum() > PINHOLE_MM else height_mm


def report_on(line: FinishLine, cast: Cast) -> Report:
    edge = edge_at(line.slicer, line.line_mm, line.axis)
    return Report(line, walls_of(line.slicer, edge, line.axis), _height_mm(line, edge.mean(0)), *room_of(line, cast))
