"""Where each upper tooth stands to the line through the lower teeth's edges and buccal cusps."""

from dataclasses import dataclass

import numpy as np

from tf_meshcnn.mesh.core import dots, lengths, unit
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.orthodontics.dentition import Dentition, up_to
from tf_meshcnn.teeth.orthodontics.occlusion import Occlusion
from tf_meshcnn.teeth.tooth import Tooth

LAST_DIGIT = 7  # third molars are left out, as they often have nothing to meet
UNOPPOSED_MM = 5.0  # along the arch, from the nearest lower cusp; half a molar
TIP_TO_TIP_MM = 0.7  # across the arch; about half an edge's thickness
OPEN_FRONT_MM = 0.5  # of vertical gap between edges
OPEN_BACK_MM = 1.0  # of clearance over a whole back tooth


@dataclass(frozen=True, eq=False)
class Opposition:
    """One upper tooth, in the bite's frame.

    Attributes:
        tooth: The upper tooth, and `below` the lower one that is nearest.
        tip: (3,), its edge's middle or its main cusp.
        outside_mm: How far that lies outside the lower line. Negative is a crossbite.
        palatal_outside_mm: The same for its innermost cusp.
        overlap_mm: How far the tip reaches below the line. Negative is open.
        clearance_mm: Between its crown and the lower teeth.
    """

    tooth: Tooth
    below: Tooth
    tip: np.ndarray
    outside_mm: float
    palatal_outside_mm: float
    overlap_mm: float
    clearance_mm: float

    @property
    def is_front(self) -> bool:
        return self.tooth.number % 10 <= fdi.CANINE

    @property
    def in_crossbite(self) -> bool:
        return self.outside_mm < -TIP_TO_TIP_MM

    @property
    def tip_to_tip(self) -> bool:
        return abs(self.outside_mm) <= TIP_TO_TIP_MM

    @property
    def in_scissor_bite(self) -> bool:
        return not self.is_front and self.palatal_outside_mm > TIP_TO_TIP_MM

    @property
    def is_open(self) -> bool:
        if self.is_front:
            return self.overlap_mm < -OPEN_FRONT_MM and self.clearance_mm > OPEN_FRONT_MM
        return self.clearance_mm > OPEN_BACK_MM


def _crest(tooth: Tooth) -> list[np.ndarray]:
    """A lower tooth's edge or buccal cusps, in the order in which the arch passes them."""
    points = tooth.landmarks
    buccal = [point for name, point in points.cusps.items() if "lingual" not in name]
    from_mesial = list(points.incisal_edge.values()) or buccal
    return from_mesial[::-1] if tooth.number // 10 % 2 else from_mesial


def _against(line: np.ndarray, point: np.ndarray) -> tuple[float, float, float, int]:
    """How far a point lies outside a line (p, 3), below it, and along it from its nearest vertex; and that vertex."""
    steps = np.diff(line, axis=0)
    shares = (dots((point - line[:-1])[:, :2], steps[:, :2]) / (lengths(steps[:, :2]) ** 2 + 1e-12)).clip(0, 1)
    feet = line[:-1] + shares[:, None] * steps
    step = int(lengths((point - feet)[:, :2]).argmin())
    # Crowded teeth make the line double back, so its direction is taken over its neighbours too.
    along = unit((line[min(step + 2, len(steps))] - line[max(step - 1, 0)])[:2])
    offset = point - feet[step]
    vertex = step + int(shares[step] > 0.5)
    return offset[:2] @ [-along[1], along[0]], -offset[2], abs((point - line[vertex])[:2] @ along), vertex


def oppositions(mouth: Dentition, bite: Occlusion) -> list[Opposition]:
    """Of the whole upper teeth that have a lower one to meet."""
    crests = [(tooth, point) for tooth in mouth.whole(up_to("lower", LAST_DIGIT)) for point in _crest(tooth)]
    line = bite.frame.apply(np.array([point for _, point in crests]))
    found = []
    for tooth in mouth.whole(up_to("upper", LAST_DIGIT)):
        points = tooth.landmarks.moved(bite.frame.apply)
        outside_mm, overlap_mm, along_mm, vertex = _against(line, points.tip)
        palatal_mm = min(_against(line, cusp)[0] for cusp in (points.tip, *points.cusps.values()))
        clearance_mm = float(bite.clearance_mm[tooth.number].min())
        if along_mm < UNOPPOSED_MM:
            found.append(
                Opposition(tooth, crests[vertex][0], points.tip, outside_mm, palatal_mm, overlap_mm, clearance_mm)
            )
    return found
