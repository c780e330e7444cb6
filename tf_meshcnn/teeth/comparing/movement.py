"""A tooth's movement in the jaw, in clinical terms."""

from dataclasses import dataclass

import numpy as np

from tf_meshcnn.mesh.registration import Fit
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.teeth.comparing.jaw import Crown
from tf_meshcnn.teeth.comparing.reading import Reading
from tf_meshcnn.teeth.comparing.superimposing import Superimposition

NOISE_SIGMAS = 2.5  # an error in three dimensions passes this multiple of its root mean square less than once in 100
BEND_ARM_MM = 10.0  # an arch that a scanner bends turns its teeth as well, by the bend over about this length
LEAST_NOISE_MM = 0.01  # the last digits that are shown
LEAST_NOISE_DEG = 0.1


@dataclass(frozen=True, eq=False)
class Movement:
    """The `motion` of a crown within the first arch's frame, and its parts along the crown's axes at that visit.

    Attributes:
        moved_mm: How far its centre went: `mesial_mm` along the arch towards the midline, `buccal_mm` towards the lip
            or cheek, and `vertical_mm` out of the gum.
        turned_deg: How far it turned: `tip_deg` with its biting end to the mesial, `torque_deg` with that end to the
            lip or cheek, and `rotation_deg` about its long axis, with its mesial side to the lip or cheek.
    """

    motion: Frame
    moved_mm: Reading
    mesial_mm: Reading
    buccal_mm: Reading
    vertical_mm: Reading
    turned_deg: Reading
    tip_deg: Reading
    torque_deg: Reading
    rotation_deg: Reading


def measure_movement(crown: Crown, fit: Fit, jaw: Superimposition) -> Movement:
    """`fit` lays the crown on the later scan."""
    motion = fit.motion.then(jaw.motion.inverse())
    mesial, facial, occlusal = crown.axes
    shift = motion.apply(crown.centre) - crown.centre
    turn = np.degrees(motion.turn)
    leaning = np.cross(turn, occlusal)

    errors_mm = [fit.uncertainty.shift_mm(crown.centre), jaw.uncertainty.shift_mm(crown.centre), jaw.bend_mm]
    errors_deg = [fit.uncertainty.turn_deg, jaw.uncertainty.turn_deg, np.degrees(jaw.bend_mm / BEND_ARM_MM)]
    noise_mm = max(LEAST_NOISE_MM, NOISE_SIGMAS * float(np.linalg.norm(errors_mm)))
    noise_deg = max(LEAST_NOISE_DEG, NOISE_SIGMAS * float(np.linalg.norm(errors_deg)))
    return Movement(
        motion=motion,
        moved_mm=Reading(float(np.linalg.norm(shift)), noise_mm),
        mesial_mm=Reading(float(shift @ mesial), noise_mm),
        buccal_mm=Reading(float(shift @ facial), noise_mm),
        vertical_mm=Reading(float(shift @ occlusal), noise_mm),
        turned_deg=Reading(float(np.linalg.norm(turn)), noise_deg),
        tip_deg=Reading(float(leaning @ mesial), noise_deg),
        torque_deg=Reading(float(leaning @ facial), noise_deg),
        rotation_deg=Reading(float(np.cross(turn, mesial) @ facial), noise_deg),
    )
