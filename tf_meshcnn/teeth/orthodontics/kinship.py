"""Whether two jaws fit one person. A person's upper and lower teeth are alike in width, thickness and height."""

from typing import NamedTuple

import numpy as np

from tf_meshcnn.mesh.core import lengths
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.measuring.shapes import kind_of, mean_crowns
from tf_meshcnn.teeth.orthodontics.dentition import Dentition, places, points_of, up_to
from tf_meshcnn.teeth.tooth import Tooth


class Trait(NamedTuple):
    """The `mean` and `deviation` of the log of the lower jaw's value over the upper's, in 52 training pairs."""

    name: str
    mean: float
    deviation: float
    less: str
    more: str


WIDTH = Trait("teeth are", -0.007, 0.024, "small", "large")
THICKNESS = Trait("teeth are", 0.003, 0.027, "thin", "thick")
HEIGHT = Trait("crowns are", -0.083, 0.069, "short", "tall")
SPAN = Trait("arch is", -0.143, 0.046, "narrow", "wide")
ALONE_FROM = {WIDTH: 3.5, SPAN: 5.0}  # deviations; a crossbite on both sides is 4
MOST_COUNTED = 3.0  # deviations of one trait, so that a narrow palate or worn teeth are not enough
TOGETHER_FROM = 21.0  # the sum of their squares; just over the greatest among those pairs
NAMED_FROM = 1.5
FEWEST_COMPARED = 4  # teeth in each jaw
MANY_MILK_TEETH = 4


def _log_sizes(teeth: list[Tooth]) -> np.ndarray:
    """Their width, thickness and height, against those of the mean crowns."""
    kinds = [kind_of(tooth.number) for tooth in teeth]
    usual_mm = np.ptp(mean_crowns().points[kinds], axis=1)
    usual_mm[:, 0] = np.ptp(mean_crowns().contacts[kinds, :, 0], axis=1)
    sizes_mm = np.array([[tooth.mesiodistal_mm, tooth.buccolingual_mm, tooth.crown_height_mm] for tooth in teeth])
    return np.log(sizes_mm.sum(0) / usual_mm.sum(0))


def log_ratios(mouth: Dentition) -> dict[Trait, float]:
    """The lower jaw over the upper, in each trait that both show on teeth that are sound and sure."""
    found: dict[Trait, float] = {}
    sound = (mouth.whole(filter(mouth.has_sound, up_to(jaw, fdi.FIRST_MOLAR))) for jaw in fdi.JAWS)
    upper, lower = ([tooth for tooth in row if not tooth.doubtful] for row in sound)
    if min(len(upper), len(lower)) >= FEWEST_COMPARED:
        found |= zip((WIDTH, THICKNESS, HEIGHT), (_log_sizes(lower) - _log_sizes(upper)).tolist())
    molars = [[points_of(own).tip for own in mouth.whole(places(jaw, [fdi.FIRST_MOLAR]))] for jaw in fdi.JAWS]
    if all(len(tips) == 2 for tips in molars):
        above_mm, below_mm = (lengths(np.subtract(*tips)) for tips in molars)
        found[SPAN] = float(np.log(below_mm / above_mm))
    return found


def _in_words(trait: Trait, excess: float) -> str:
    return f"the lower {trait.name} {abs(np.expm1(excess)):.0%} too {trait.more if excess > 0 else trait.less}"


def misfits(mouth: Dentition) -> list[str]:
    """Each sign that the two jaws are not one person's."""
    excesses = {trait: ratio - trait.mean for trait, ratio in log_ratios(mouth).items()}
    deviations = {trait: abs(excess) / trait.deviation for trait, excess in excesses.items()}
    alone = any(deviations.get(trait, 0) > limit for trait, limit in ALONE_FROM.items())
    together = sum(min(own, MOST_COUNTED) ** 2 for own in deviations.values()) > TOGETHER_FROM
    named = [trait for trait, own in deviations.items() if (alone or together) and own > NAMED_FROM]
    found = [_in_words(trait, excesses[trait]) for trait in named]
    for young, old in (fdi.JAWS, fdi.JAWS[::-1]):
        if len(mouth.milk_teeth(young)) >= MANY_MILK_TEETH and all(map(mouth.has_sound, places(old, (3, 5, 7)))):
            found.append(f"the {young} jaw is a child's and the {old} an adult's")
    return found
