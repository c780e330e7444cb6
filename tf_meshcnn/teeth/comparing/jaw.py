"""One jaw at one visit, made ready to be compared. All of it is in that visit's arch frame, in millimetres."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.mesh.clean import weld
from tf_meshcnn.mesh.core import Mesh, components, join
from tf_meshcnn.mesh.registration import Samples, Target, samples_of
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.winding import is_inside_out
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.measuring.axes import is_closed
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.tooth import Tooth

GUM = 0
TALLEST_MM = 8.0  # of a closed shell, what lies farther below its tip is root
TOP_MM = 3.0  # this much of a crown shows in any scan of it
SMALLEST_CROWN_MM2 = 5.0  # less has no shape to go by
OUTLINE_POINTS = 24


@dataclass(frozen=True, eq=False)
class Crown:
    """A tooth's `samples`, and its `centre`, `axes` and `margin` as `Tooth` has them. A plan's crowns are `closed`."""

    tooth: Tooth
    samples: Samples
    centre: np.ndarray
    axes: np.ndarray
    margin: np.ndarray
    closed: bool

    @classmethod
    def of(cls, tooth: Tooth, samples: Samples, closed: bool) -> "Crown":
        """Of a closed shell, it keeps what a scanner might see."""
        frame = tooth.arch_frame
        axes = tooth.axes @ frame.rotation
        if closed:
            heights = samples.points @ axes[2]
            samples = samples[(heights > heights.max() - TALLEST_MM) & (samples.normals @ axes[2] > -0.5)]
        return cls(tooth, samples, frame.apply(tooth.centre), axes, frame.apply(tooth.curve), closed)

    @property
    def number(self) -> int:
        return self.tooth.number

    @cached_property
    def top(self) -> np.ndarray:
        """The centre of its biting end, which stays the same however much of the rest shows."""
        heights = self.samples.points @ self.axes[2]
        return self.samples[heights > heights.max() - TOP_MM].centre

    @cached_property
    def pose(self) -> Frame:
        """To the crown's own frame. It is right-handed, and so does not depend on the side that the number says."""
        _, facial, occlusal = self.axes
        return Frame.nearest(np.array([np.cross(facial, occlusal), facial, occlusal]).T, self.top)

    @cached_property
    def outline(self) -> np.ndarray:
        """(k, 3): a few points that stand for it, as many for every crown."""
        return np.resize(self.samples.thinned(OUTLINE_POINTS).points, (OUTLINE_POINTS, 3))


@dataclass(frozen=True, eq=False)
class Jaw:
    """A jaw's teeth and gum.

    Attributes:
        name: "upper" or "lower".
        frame: From the scan to the arch's frame.
        mesh: The gum and the crowns, wound outwards.
        surface: The same, to measure against.
        numbers: For each of the surface's samples, its tooth or `GUM`.
        crowns: By number, along the arch.
    """

    name: str
    frame: Frame
    mesh: Mesh
    surface: Target
    numbers: np.ndarray
    crowns: dict[int, Crown]

    @classmethod
    def of(cls, result: Segmentation, name: str) -> "Jaw":
        frame = result.frames[name]
        teeth = [tooth for tooth in result.teeth if fdi.jaw_of(tooth.number) == name]
        pieces = [_gum(result, name, teeth), *(tooth.crown for tooth in teeth)]
        whole = join(pieces)
        mesh = whole.moved(frame.apply(whole.vertices))
        samples, faces = samples_of(mesh)
        ends = np.searchsorted(faces, np.cumsum([len(piece.faces) for piece in pieces]))
        numbers = np.repeat([GUM, *(tooth.number for tooth in teeth)], np.diff(ends, prepend=0))
        closed = 2 * sum(is_closed(tooth.crown) for tooth in teeth) > len(teeth)  # one tall crown of a scan can seem so
        crowns = {
            tooth.number: Crown.of(tooth, samples[start:end], closed)
            for tooth, start, end in zip(teeth, ends, ends[1:])
            if tooth.area_mm2 >= SMALLEST_CROWN_MM2
        }
        return cls(name, frame, mesh, Target(samples), numbers, crowns)

    @property
    def is_plan(self) -> bool:
        return any(crown.closed for crown in self.crowns.values())

    @cached_property
    def gum(self) -> Samples:
        return self.surface.samples[: np.count_nonzero(self.numbers == GUM)]


def in_lower_jaw(result: Segmentation) -> np.ndarray:
    """The mask of the lower jaw's faces, in a scan of both. A piece goes with the teeth that it is nearest to."""
    mesh = weld(result.mesh)
    piece = components(mesh.sides, len(mesh.vertices))[mesh.faces[:, 0]]
    is_lower = np.array([fdi.jaw_of(tooth.number) == "lower" for tooth in result.teeth])
    nearest = cKDTree([tooth.centre for tooth in result.teeth]).query(mesh.vertices[mesh.faces[:, 0]])[1]
    return (np.bincount(piece, is_lower[nearest] - 0.5) > 0)[piece]


def _gum(result: Segmentation, name: str, teeth: list[Tooth]) -> Mesh:
    assert result.face_labels is not None
    own = result.face_labels == GUM
    if result.jaw == "both":
        own &= in_lower_jaw(result) == (name == "lower")
    gum = result.mesh.subset(own)
    largest = max(teeth, key=lambda tooth: tooth.area_mm2)
    return gum.flipped() if is_inside_out(result.mesh, result.face_labels == largest.number) else gum
