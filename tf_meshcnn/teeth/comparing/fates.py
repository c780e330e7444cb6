"""What became of a tooth that is in one scan, and was not found in the other."""

from collections.abc import Collection, Mapping
from enum import Enum

import numpy as np

from tf_meshcnn.mesh.core import lengths
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.comparing.jaw import GUM, Crown, Jaw
from tf_meshcnn.teeth.comparing.pairing import FARTHEST_MM, Match, lies_on

SAME_PLACE_MM = 4.0  # between two crowns' centres, seen from above; neighbours are at least 5 mm apart
UNDER_MM = 1.5  # from a crown's long axis; a scan that covers its place has some surface this near,
DEEPEST_MM = 12.0  # and no farther down than a socket,
SUNKEN_MM = 20.0  # or than a shrunken ridge between two teeth
STANDING_MM = 2.0  # a surface this near to a crown's biting end is no gum


class Fate(Enum):
    """The value is the word for it."""

    COMPARED = "compared"
    EXTRACTED = "extracted"
    SHED = "shed"
    ERUPTED = "erupted"
    UNMATCHED = "unmatched"
    NOT_SCANNED = "not scanned"
    NOT_OUTLINED = "not outlined"


WHY = {
    Fate.EXTRACTED: "it is gone from the later scan",
    Fate.SHED: "this milk tooth is gone from the later scan",
    Fate.ERUPTED: "it is not in the first scan",
    Fate.UNMATCHED: "the tooth in its place has another shape: restored, replaced, or badly scanned or outlined",
    Fate.NOT_SCANNED: "one of the two scans does not reach it",
    Fate.NOT_OUTLINED: "it is in the first scan too, but has no outline of its own there",
}


def _covered(crown: Crown, own: Jaw, paired: set[int], other: Jaw, onto_other: Frame) -> bool:
    """Whether the other scan shows the crown's place: it has gum there, or is a plan with teeth on both sides."""
    row = list(own.crowns)
    place = row.index(crown.number)
    between = paired & set(row[:place]) and paired & set(row[place + 1 :])
    if between and other.is_plan:
        return True
    axis = crown.top - np.outer(np.arange(0, SUNKEN_MM if between else DEEPEST_MM), crown.axes[2])
    return bool(other.surface.tree.query(onto_other.apply(axis))[0].min() < UNDER_MM)


def _stands(crown: Crown, other: Jaw, onto_other: Frame) -> bool:
    """Whether the other scan has something as tall as the crown in its place, which it took for gum."""
    around = other.surface.tree.query_ball_point(onto_other.apply(crown.top), STANDING_MM)
    return bool(around) and bool((other.numbers[around] == GUM).mean() > 0.5)


def _heir(crown: Crown, newcomers: Collection[Crown], jaw: Frame) -> Crown | None:
    """The later tooth that may be this one in another shape: it is in its place, or near it and has its number."""
    place = jaw.apply(crown.centre)
    for other in newcomers:
        near_mm = FARTHEST_MM if other.number == crown.number else SAME_PLACE_MM
        succeeds = fdi.is_milk(crown.number) and not fdi.is_milk(other.number)
        if lengths((other.centre - place)[:2]) < near_mm and not succeeds:
            return other
    return None


def fates(first: Jaw, later: Jaw, matches: Mapping[int, Match], jaw: Frame) -> tuple[dict[int, Fate], dict[int, Fate]]:
    """Of the first scan's unmatched crowns, and of the later scan's, each by its own numbers. `jaw` is the motion."""
    taken = {match.number for match in matches.values()}
    newcomers = {number: crown for number, crown in later.crowns.items() if number not in taken}
    lost = {}
    for number, crown in first.crowns.items():
        if number in matches:
            continue
        if heir := _heir(crown, newcomers.values(), jaw):
            lost[number] = Fate.UNMATCHED
            del newcomers[heir.number]
        elif _stands(crown, later, jaw):
            lost[number] = Fate.UNMATCHED
        elif _covered(crown, first, set(matches), later, jaw):
            lost[number] = Fate.SHED if fdi.is_milk(number) else Fate.EXTRACTED
        else:
            lost[number] = Fate.NOT_SCANNED
    new = {}
    for number, crown in newcomers.items():
        if lies_on(crown, first, jaw.inverse()):
            new[number] = Fate.NOT_OUTLINED
        else:
            new[number] = Fate.ERUPTED if _covered(crown, later, taken, first, jaw.inverse()) else Fate.NOT_SCANNED
    return lost, new
