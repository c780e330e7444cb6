"""One tooth of a scan, and what is measured on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.rigid import Frame

DOUBTFUL_BELOW = 0.8
GUESS = 0.5  # the confidence in what neither a model nor a person has vouched for

# Who gave a number or an outline. An "edit" of another tooth can move a number. Corrections of formats 1 and 2 leave
# it "unrecorded" who numbered a crown that was redrawn.
Author = Literal["model", "person", "edit", "unrecorded"]


@dataclass(frozen=True)
class Verdict:
    """The probabilities that a tooth's `number` is right and that its `outline` is sound, and who gave each."""

    number: float = 1.0
    outline: float = 1.0
    number_by: Author = "model"
    outline_by: Author = "model"

    def number_chosen(self) -> "Verdict":
        return replace(self, number=1.0, number_by="person")

    def number_guessed(self) -> "Verdict":
        return replace(self, number=min(self.number, GUESS), number_by="edit")

    def outline_chosen(self) -> "Verdict":
        return replace(self, outline=1.0, outline_by="person")

    def outline_doubted(self) -> "Verdict":
        """Unless a person has vouched for it."""
        return self if self.outline_by == "person" else replace(self, outline=min(self.outline, GUESS))

    @property
    def doubts(self) -> tuple[str, ...]:
        """Which of "number" and "outline" a person should check."""
        if self.number * self.outline >= DOUBTFUL_BELOW:
            return ()
        chances = {"number": self.number, "outline": self.outline}
        return tuple(part for part, chance in chances.items() if chance**2 < DOUBTFUL_BELOW)

    @property
    def chosen(self) -> tuple[str, ...]:
        """Which of "number" and "outline" a person has set or confirmed."""
        authors = {"number": self.number_by, "outline": self.outline_by}
        return tuple(part for part, author in authors.items() if author == "person")


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Points of one crown, each of shape (3,).

    Attributes:
        mesial, distal: The corners of a front tooth's edge, and the middles of a back tooth's marginal ridges.
        facial: The facial-axis point, half way up the middle of the side towards the lip or cheek.
        outer, inner: The lowest point of the gum line near that middle, on the facial and on the lingual side.
        cusps: The cusp tips by name, the main one first. An incisor has none.
        incisal_edge: An incisor's edge at its "mesial" end, its "middle" and its "distal" end. Other teeth have none.
        contacts: (2, 3), where callipers close on the mesial and on the distal side. They give the width.
        off_facial: One millimetre from `facial`, at right angles to the enamel about it.
    """

    mesial: np.ndarray
    distal: np.ndarray
    facial: np.ndarray
    outer: np.ndarray
    inner: np.ndarray
    cusps: dict[str, np.ndarray]
    incisal_edge: dict[str, np.ndarray]
    contacts: np.ndarray
    off_facial: np.ndarray

    @property
    def tip(self) -> np.ndarray:
        """The middle of the incisal edge, or the main cusp: a premolar's buccal one, a molar's mesiobuccal one."""
        return self.incisal_edge["middle"] if self.incisal_edge else next(iter(self.cusps.values()))

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "Landmarks":
        """The same landmarks in another frame."""
        return Landmarks(
            mesial=move(self.mesial),
            distal=move(self.distal),
            facial=move(self.facial),
            outer=move(self.outer),
            inner=move(self.inner),
            cusps={name: move(point) for name, point in self.cusps.items()},
            incisal_edge={name: move(point) for name, point in self.incisal_edge.items()},
            contacts=move(self.contacts),
            off_facial=move(self.off_facial),
        )


@dataclass(frozen=True, eq=False)
class Tooth:
    """Points, directions and meshes are in the scan's own frame and units.

    Attributes:
        number: The FDI number.
        verdict: How sure its number and its outline are.
        centre: The centroid of the crown's surface.
        crown: The scanned surface. `solids.closed_crowns` completes it.
        curve: (p, 3), the closed line between the crown and its gum or neighbours.
        mesiodistal_mm: From contact point to contact point.
        buccolingual_mm: The crown's extent along its facial axis.
        crown_height_mm: From the facial gum line to the tip, along the long axis.
        area_mm2: Of `crown`.
        margin_length_mm: Of `curve`.
        axes: (3, 3), whose rows point to the mesial, to the facial, and along the tooth to its cusps. They are
            left-handed in the upper left and the lower right quadrant.
        landmarks: Its points.
        partial: Too little of the crown shows, or it is too unlike its kind, to rely on axes, landmarks and sizes.
        arch_frame: From the scan to the frame of this tooth's arch, in millimetres.
    """

    number: int
    verdict: Verdict
    centre: np.ndarray
    crown: Mesh
    curve: np.ndarray
    mesiodistal_mm: float
    buccolingual_mm: float
    crown_height_mm: float
    area_mm2: float
    margin_length_mm: float
    axes: np.ndarray
    landmarks: Landmarks
    partial: bool
    arch_frame: Frame

    @property
    def confidence(self) -> float:
        """The probability that the number is right and the outline sound."""
        return self.verdict.number * self.verdict.outline

    @property
    def corrected(self) -> bool:
        """Whether a person has set or confirmed its number or its outline."""
        return bool(self.verdict.chosen)

    @property
    def doubtful(self) -> bool:
        """Whether a person should check its number or its outline."""
        return bool(self.verdict.doubts)
