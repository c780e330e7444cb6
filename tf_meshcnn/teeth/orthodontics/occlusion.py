"""Whether two scans lie as the jaws bite, and how near each point of a crown is to the other jaw."""

from dataclasses import dataclass

import numpy as np

from tf_meshcnn.mesh.core import Mesh, dots, join, lengths, unit
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.orthodontics.dentition import QUADRANTS, Dentition
from tf_meshcnn.teeth.orthodontics.measure import SIDES, Unmeasurable, joined

MOST_TILT_DEG = 20.0  # between the jaws' planes, or their directions; real pairs have up to 6, an open bite more
MOST_SHIFT_MM = 18.0  # between the arches' middles; more than any overjet
TOUCHING_MM = 0.6  # scanners close a bite to within a few tenths of a millimetre, either way
DEEPEST_MM = 1.3  # by which crowns may pass through each other
SUNK_VERTICES = 4  # fewer are a flaw of the scan
SIDE_OPEN_MM = 5.0  # between the nearest back teeth of one side
SEATED_MM = 1.0  # the median clearance of one side's back teeth; three real bites have up to 0.75
BEHIND = 0.7  # the cosine within which a point lies behind a surface, and not beside its rim


@dataclass(frozen=True, eq=False)
class Occlusion:
    """Two jaws that bite.

    Attributes:
        frame: From the scans to the bite's frame: x to the patient's right, y forwards, and z up from the lower
            teeth's occlusal plane, in millimetres.
        crowns: By tooth number, with few vertices and in that frame.
        clearance_mm: For each of those vertices, its distance from the other jaw's crowns; negative within them.
        check: What is unusual about the way they meet, if anything.
    """

    frame: Frame
    crowns: dict[int, Mesh]
    clearance_mm: dict[int, np.ndarray]
    check: str = ""


def _refusal(cause: str) -> Unmeasurable:
    return Unmeasurable(f"the scans are not in occlusion: {cause}")


def _check_pose(upper: Frame, lower: Frame) -> None:
    if upper.scale != lower.scale:
        raise _refusal("they are in different units")
    turn = upper.rotation.T @ lower.rotation
    if (degrees := np.degrees(np.arccos(np.clip(min(-turn[2, 2], turn[1, 1]), -1, 1)))) > MOST_TILT_DEG:
        raise _refusal(f"one jaw is turned by {degrees:.0f}° from facing the other")
    if (shift_mm := lengths(lower.apply(upper.origin))) > MOST_SHIFT_MM:
        raise _refusal(f"the arches lie {shift_mm:.0f} mm apart")


def _clearance_mm(points: np.ndarray, opposing: Surface) -> np.ndarray:
    hits = opposing.closest(points)
    normals = unit(opposing.mesh.interpolate(opposing.mesh.vertex_normals, hits.faces, hits.weights))
    return np.where(dots(points - hits.points, normals) < -BEHIND * hits.distances, -1, 1) * hits.distances


def _back_gaps_mm(clearance_mm: dict[int, np.ndarray], side: str) -> list[float]:
    """The clearance of each lower tooth behind the canine."""
    back = range(QUADRANTS["lower", side] + fdi.CANINE + 1, QUADRANTS["lower", side] + 9)
    return [own.min() for number, own in clearance_mm.items() if fdi.successor(number) in back]


def _check_contact(clearance_mm: dict[int, np.ndarray]) -> str:
    """Raises `Unmeasurable` unless the crowns meet. Returns what is unusual."""
    nearest = np.sort(np.concatenate(list(clearance_mm.values())))
    if nearest[0] > TOUCHING_MM:
        raise _refusal(f"the teeth are {nearest[0]:.1f} mm apart where they are nearest")
    overlap = f"the teeth pass {-nearest[SUNK_VERTICES]:.1f} mm into each other"
    if -nearest[SUNK_VERTICES] > DEEPEST_MM:
        raise _refusal(overlap)
    unseated = []
    for side in SIDES:
        gaps_mm = _back_gaps_mm(clearance_mm, side) or [0.0]
        if min(gaps_mm) > SIDE_OPEN_MM:
            raise _refusal(f"the {side} back teeth are {min(gaps_mm):.1f} mm apart")
        if np.median(gaps_mm) > SEATED_MM:
            unseated.append(f"the {side} back teeth are about {np.median(gaps_mm):.1f} mm apart")
    is_pressed = -nearest[SUNK_VERTICES] > TOUCHING_MM
    if is_pressed and len(unseated) == len(SIDES):
        raise _refusal(f"{overlap}, though most back teeth do not meet")
    return joined([overlap if is_pressed else "", *unseated])


def occlusion_of(mouth: Dentition) -> Occlusion:
    """Raises `Unmeasurable`, with the reason, unless the jaws face each other, touch, and do not overlap."""
    mouth.need_jaws(*fdi.JAWS)
    frame = mouth.occlusal_frame("lower")
    _check_pose(*(mouth.present(fdi.NUMBERS[jaw].tolist())[0].arch_frame for jaw in fdi.JAWS))
    crowns = {number: crown.moved(frame.apply(crown.vertices)) for number, crown in mouth.light_crowns.items()}
    opposing = {
        jaw: Surface(join([crown for number, crown in crowns.items() if fdi.jaw_of(number) != jaw])) for jaw in fdi.JAWS
    }
    clearance_mm = {
        number: _clearance_mm(crown.vertices, opposing[fdi.jaw_of(number)]) for number, crown in crowns.items()
    }
    return Occlusion(frame, crowns, clearance_mm, _check_contact(clearance_mm))
