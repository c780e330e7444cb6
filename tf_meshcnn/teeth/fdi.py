"""FDI tooth numbers, and the arch's own frame.

In that frame the crowns point along +z and the incisors along +y. The sixteen slots run from the third molar at -x
to the one at +x, so odd quadrants (upper right, lower left) lie at -x in either jaw. A milk tooth stands in the slot
of the tooth that replaces it.
"""

import numpy as np

from tf_meshcnn.mesh.core import Mesh, sum_by, unit
from tf_meshcnn.mesh.rigid import Frame, best_rotation
from tf_meshcnn.shipped import SLOTS

JAWS = ("upper", "lower")
MILK_OFFSET = 40  # ISO 3950 numbers the milk teeth's quadrants 5 to 8
MILK_KINDS = ("milk central incisor", "milk lateral incisor", "milk canine", "first milk molar", "second milk molar")
KINDS = (
    "central incisor",
    "lateral incisor",
    "canine",
    "first premolar",
    "second premolar",
    "first molar",
    "second molar",
    "third molar",
)
CANINE = 3  # the second digits of their numbers
SECOND_PREMOLAR = 5
FIRST_MOLAR = 6
QUADRANTS = ("upper right", "upper left", "lower left", "lower right")

NUMBERS = {  # the permanent teeth, by slot
    "upper": np.array([*range(18, 10, -1), *range(21, 29)]),
    "lower": np.array([*range(38, 30, -1), *range(41, 49)]),
}
MILK_NUMBERS = {jaw: row[row % 10 <= len(MILK_KINDS)] + MILK_OFFSET for jaw, row in NUMBERS.items()}
ALL_NUMBERS = {jaw: np.r_[NUMBERS[jaw], MILK_NUMBERS[jaw]] for jaw in JAWS}
NUMBER_LIMIT = 86  # every number is below this

# A typical arch, from the central incisor backwards. It defines the frame and need not fit anyone.
_HALF_MM = np.array([[3.5, 10, 15.5, 19, 22, 25, 28, 30], [20, 18, 13.5, 7, 0.5, -8, -18, -27], np.zeros(8)]).T
SLOT_CENTRES_MM = np.vstack([_HALF_MM[::-1] * [-1, 1, 1], _HALF_MM])
WHOLE_CROWN_MM2 = 50.0  # about the smallest crown; the centre of less than that is not the tooth's
UP_MM = 15.0  # the crowns' direction weighs in the frame as much as one tooth this far from the middle


def is_milk(number: int) -> bool:
    """Whether `number` is one of 51 to 85."""
    return bool(number > 50)


def successor(number: int) -> int:
    """The permanent tooth in the same slot: 15 for 55, and 15 for 15."""
    return int(number - MILK_OFFSET * is_milk(number))


def name(number: int) -> str:
    """Such as "upper right first molar"."""
    kinds = MILK_KINDS if is_milk(number) else KINDS
    return f"{QUADRANTS[successor(number) // 10 - 1]} {kinds[number % 10 - 1]}"


def from_right(jaw: str) -> np.ndarray:
    """A jaw's permanent numbers from the patient's right to their left, as on a chart."""
    return NUMBERS[jaw] if jaw == "upper" else NUMBERS[jaw][::-1]


def jaw_of(number: int) -> str:
    """The jaw, "upper" or "lower", of a permanent or a milk tooth."""
    return "upper" if successor(number) < 30 else "lower"


def other_jaw(jaw: str) -> str:
    return "lower" if jaw == "upper" else "upper"


def in_other_jaw(number: int) -> int:
    """The number of the same slot in the other jaw: what a tooth becomes if its scan's jaw was mistaken."""
    return number + (20 if jaw_of(number) == "upper" else -20)


def jaws_in(jaw: str) -> tuple[str, ...]:
    """The jaws of a result whose `jaw` is "upper", "lower" or "both"."""
    return JAWS if jaw == "both" else (jaw,)


def slots_of(numbers: np.ndarray) -> np.ndarray:
    """Slots of FDI numbers, permanent or milk; gum (0) gives -1."""
    quadrant, digit = np.divmod(numbers, 10)
    return np.where(numbers == 0, -1, np.where(quadrant % 2, 8 - digit, 7 + digit))


def by_majority(faces: np.ndarray, vertex_labels: np.ndarray) -> np.ndarray:
    """Face labels from vertex labels."""
    a, b, c = vertex_labels[faces].T
    return np.where(b == c, b, a)


def arch_frame(mesh: Mesh, slots: np.ndarray) -> Frame:
    """The frame that lays the teeth on the typical arch. slots: per face. The mesh must be wound outwards."""
    on_tooth = slots >= 0
    present = np.unique(slots[on_tooth])
    sums = sum_by(slots[on_tooth], np.c_[mesh.centres * mesh.areas[:, None], mesh.areas][on_tooth], SLOTS)[present]
    centres = sums[:, :3] / np.maximum(sums[:, 3:], 1e-12)
    targets = SLOT_CENTRES_MM[present]
    weights = np.minimum(sums[:, 3] / WHOLE_CROWN_MM2, 1) ** 2 + 1e-9
    middle = np.average(centres, 0, weights)
    target = np.average(targets, 0, weights)
    # A few teeth in a row leave the roll open; the way that their crowns face settles it.
    up_mm = UP_MM * unit(mesh.area_vectors[on_tooth].sum(0))
    rotation = best_rotation(
        np.vstack([(centres - middle) * weights[:, None], up_mm]), np.vstack([targets - target, [0, 0, UP_MM]])
    )
    return Frame(rotation, middle - target @ rotation.T)
