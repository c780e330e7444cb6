"""How the teeth stand to their own arch's occlusal plane: the curve of Spee, and each crown's tip and torque."""

from dataclasses import replace
from itertools import product

import numpy as np

from tf_meshcnn.mesh.core import unit
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.orthodontics.dentition import QUADRANTS, Dentition, attempt
from tf_meshcnn.teeth.orthodontics.measure import SIDES, Measure, Unmeasurable
from tf_meshcnn.teeth.tooth import Tooth

USUAL_SPEE_MM = (0.0, 1.5)  # the sixth of Andrews' keys
SHORTEST_FACE_MM = 3.5  # half way up a shorter facial side lies on the slope of a cusp
UP = np.array([0.0, 0, 1])


def _spee(blank: Measure, mouth: Dentition, quadrant: int) -> Measure:
    """The depth of the lowest buccal cusp under the line from the incisor's edge to the last molar's distal cusp."""
    frame = mouth.occlusal_frame("lower")
    row = mouth.whole(range(quadrant + 1, quadrant + 8))
    if not row or row[0].number % 10 >= fdi.CANINE or row[-1].number % 10 < fdi.FIRST_MOLAR:
        raise Unmeasurable("it needs a whole incisor and a whole molar")
    front = frame.apply(row[0].landmarks.tip)
    back = frame.apply(row[-1].landmarks.cusps["distobuccal"])
    tips = frame.apply(np.array([tooth.landmarks.tip for tooth in row if tooth.number % 10 > fdi.CANINE]))
    depths = np.interp(tips[:, 1], [back[1], front[1]], [back[2], front[2]]) - tips[:, 2]
    deepest = depths.argmax() if depths.max() > 0 else depths.argmin()
    foot = tips[deepest] + depths[deepest] * UP
    lines = {"bite": [np.array([front, back]), np.array([foot, tips[deepest]])]}
    return replace(blank, value=float(depths[deepest]), note=f"to {row[-1].number}", lines=lines).resting_on(row)


def spee_measures(mouth: Dentition) -> list[Measure]:
    """Of the lower arch, on each side."""
    blanks = {side: Measure(f"curve_of_spee_{side}", "lower", f"Curve of Spee, {side}") for side in SIDES}
    return [attempt(blanks[side].within(*USUAL_SPEE_MM), _spee, mouth, QUADRANTS["lower", side]) for side in SIDES]


def _angles_deg(tooth: Tooth, frame: Frame) -> dict[str, float]:
    """After Andrews' angulation and inclination: positive where the cusps lie mesial, or facial, of the neck."""
    mesial, _, occlusal = tooth.axes @ frame.rotation
    if "mesiobuccal" not in tooth.landmarks.cusps:  # the facial axis runs to the tip; a molar's follows its groove
        occlusal = unit(tooth.landmarks.tip - tooth.landmarks.outer) @ frame.rotation
    facing = unit(tooth.landmarks.off_facial - tooth.landmarks.facial) @ frame.rotation
    level_mesial = unit(mesial * [1, 1, 0])
    level_facial = np.cross(UP, level_mesial)
    tip = np.arctan2(occlusal @ level_mesial, np.hypot(occlusal @ UP, occlusal @ level_facial))
    torque = np.arctan2(-facing @ UP, abs(facing @ level_facial))
    return {"tip": float(np.degrees(tip)), "torque": float(np.degrees(torque))}


def _angle(blank: Measure, mouth: Dentition, tooth: Tooth, kind: str) -> Measure:
    mouth.need([fdi.successor(tooth.number)])
    if kind == "torque" and tooth.crown_height_mm < SHORTEST_FACE_MM:
        raise Unmeasurable(f"too little of the facial side of {tooth.number} shows")
    return replace(blank, value=_angles_deg(tooth, mouth.occlusal_frame(blank.jaw))[kind]).resting_on([tooth])


def crown_angles(mouth: Dentition) -> list[Measure]:
    """Such as `tip_11` and `torque_11`, for each tooth from the patient's right to their left."""
    measures = []
    for jaw in mouth.jaws:
        for tooth, kind in product(mouth.present(fdi.from_right(jaw).tolist()), ("tip", "torque")):
            blank = Measure(f"{kind}_{tooth.number}", jaw, f"{kind.title()} of {tooth.number}", "deg")
            measures.append(attempt(blank, _angle, mouth, tooth, kind))
    return measures
