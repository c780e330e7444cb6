"""A finish line, and what follows from it. It runs anticlockwise seen from above, with its preparation on its left."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tf_meshcnn.dies.insertion import insertion_axis, top_of, undercut_mm2
from tf_meshcnn.dies.prepare import Die
from tf_meshcnn.dies.regions import heights_above
from tf_meshcnn.dies.sections import Slicer
from tf_meshcnn.mesh.clipping import clipped
from tf_meshcnn.mesh.core import Mesh, lengths
from tf_meshcnn.mesh.curves import length

SURE = 0.8
INDEPENDENT_MM = 2.0  # the length of line that errs as one: errors correlate over about 1 mm each way
EDGE_MM = 0.15  # technicians draw within this of the edge itself
LEAK_MM = 3.0  # half of this from the line, the border is no mere roughness of the mesh
DOUBTFUL_RISK = 0.1  # over a few millimetres, this alone takes the confidence below `SURE`


def stretches(marked: np.ndarray) -> list[np.ndarray]:
    """Each run of marked points of a closed line, as its indices in order."""
    order = np.roll(np.arange(len(marked)), -marked.argmin())
    runs = np.split(order, np.flatnonzero(np.diff(marked[order])) + 1)
    return [run for run in runs if marked[run[0]]]


@dataclass(frozen=True, eq=False)
class FinishLine:
    """Everything is in the scan's frame. Names that end in `_mm` are in millimetres, and `points` in its own units.

    line_mm: (p, 3), closed, anticlockwise seen from above the preparation.
    risks: (p,), the probability that the line is over 0.2 mm off at each point.
    recognition: The probability that this is a preparation at all.
    corrected: Whether a person has redrawn or confirmed any of it.
    chosen: (p,), where they did. None if nowhere.
    """

    die: Die
    slicer: Slicer
    line_mm: np.ndarray
    risks: np.ndarray
    recognition: float
    corrected: bool = False
    chosen: np.ndarray | None = None

    @property
    def points(self) -> np.ndarray:
        return self.line_mm / self.die.mm_per_unit

    @property
    def length_mm(self) -> float:
        return length(self.line_mm)

    @property
    def confidence(self) -> float:
        """The probability that all of the line is within 0.2 mm."""
        return self.recognition * float(np.exp(-self.risks.mean() * self.length_mm / INDEPENDENT_MM))

    @property
    def theirs(self) -> np.ndarray:
        """(p,): the points that a person has drawn or confirmed."""
        return np.zeros(len(self.risks), bool) if self.chosen is None else self.chosen

    @cached_property
    def doubtful(self) -> list[np.ndarray]:
        """The stretches to look at, each as its indices in order. A line that is not sure has at least one."""
        threshold = DOUBTFUL_RISK if self.confidence >= SURE else min(DOUBTFUL_RISK, self.risks.max() / 2)
        return stretches(self.risks >= threshold)

    @cached_property
    def heights_mm(self) -> np.ndarray:
        """Of the die's vertices, along the surface: positive on the preparation."""
        return heights_above(self.slicer.surface, self.line_mm)

    @cached_property
    def preparation_mm(self) -> Mesh:
        """The surface above the line."""
        return clipped(self.die.mesh, self.heights_mm)

    @cached_property
    def stump_mm(self) -> Mesh:
        """The same without the strip along the line, which may lie under the edge and so face downwards."""
        stump = clipped(self.die.mesh, self.heights_mm - EDGE_MM)
        return stump if len(stump.faces) else self.preparation_mm

    @cached_property
    def axis(self) -> np.ndarray:
        """The unit vector along which a crown comes off with the least undercut, whatever stands beside it."""
        return insertion_axis(self.stump_mm)

    @property
    def undercut_mm2(self) -> float:
        """The area of the preparation that faces away from the axis."""
        return undercut_mm2(self.stump_mm, self.axis)

    @cached_property
    def top_mm(self) -> np.ndarray:
        """A point on top of the preparation."""
        return top_of(self.preparation_mm, self.axis)

    @cached_property
    def leaks(self) -> bool:
        """Whether the preparation's border leaves the line, as it does where the line crosses itself."""
        edges = self.die.mesh.edges
        first, second = self.heights_mm[edges.T]
        border = (first > 0) != (second > 0)
        spans = lengths(np.subtract(*self.die.mesh.vertices[edges[border].T]))
        return bool((np.abs(first - second)[border] > 2 * spans + LEAK_MM).any())
