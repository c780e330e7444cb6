"""The Peer Assessment Rating of Richmond and others (1992), with its British weights."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tf_meshcnn.mesh.core import lengths, unit
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.orthodontics.bite import GROOVE_SHARE, Bite
from tf_meshcnn.teeth.orthodontics.dentition import QUADRANTS, Dentition, attempt, sides_of, up_to
from tf_meshcnn.teeth.orthodontics.measure import SIDES, Measure, Unmeasurable, joined, listed
from tf_meshcnn.teeth.orthodontics.opposition import OPEN_FRONT_MM, TIP_TO_TIP_MM, Opposition

UNCALIBRATED = "no calibrated examiner has checked it"
# The greatest value of each score, from 0.
DISPLACEMENTS_MM = (1, 2, 4, 8)
OVERJETS_MM = (3, 5, 7, 9)
OPEN_BITES_MM = (OPEN_FRONT_MM, 1, 2, 3)
COVERED_SHARES = (1 / 3, 2 / 3, 1)
CENTRELINE_SHARES = (1 / 4, 1 / 2)  # of a lower incisor's width
INTERDIGITATION = (0.4, 0.75)  # from a cusp in its embrasure (0) to cusp on cusp (1); the index gives no numbers
LATERAL_OPEN_MM = 2.0  # on two teeth or more
WEIGHTS = {"overjet": 6, "overbite": 2, "centreline": 4}
FEWEST_FRONT_TEETH = 4


def _score(value: float, limits: tuple[float, ...]) -> int:
    return int(np.searchsorted(limits, value))


def _anterior(blank: Measure, mouth: Dentition) -> Measure:
    """The displacements between the permanent front teeth's contact points, with any space."""
    front = up_to(blank.jaw, fdi.CANINE)
    mouth.need_jaws(blank.jaw)
    row = mouth.whole(filter(mouth.has_sound, front))
    if len(row) < FEWEST_FRONT_TEETH:
        mouth.need(front, permanent=True)
    neighbours = [pair for pair in pairwise(row) if front.index(pair[1].number) - front.index(pair[0].number) == 1]
    gaps_mm = [float(lengths((sides_of(after)[0] - sides_of(before)[1])[:2])) for before, after in neighbours]
    scores = [_score(gap_mm, DISPLACEMENTS_MM) for gap_mm in gaps_mm]
    unscored = [place for place in front if not mouth.has_sound(place)]
    check = f"not scored: {listed(unscored)} (an impacted tooth adds 5)" if unscored else ""
    return replace(blank, value=sum(scores), note=" + ".join(map(str, scores))).resting_on(row, check)


def _interdigitation(bite: Bite, side: str, teeth: list[Opposition]) -> int:
    """How far the upper cusps lie from the nearest lower embrasure or groove, as a share of the way to a cusp."""
    row = bite.mouth.whole(range(QUADRANTS["lower", side] + 2, QUADRANTS["lower", side] + 8))
    hollows = []
    for tooth in row:
        mesial, distal = bite.placed(tooth.landmarks.contacts)
        is_molar = "mesiobuccal" in tooth.landmarks.cusps
        hollows += [mesial, mesial + GROOVE_SHARE * (distal - mesial), distal] if is_molar else [mesial, distal]
    shares = []
    for own in teeth:
        mesial, distal = bite.placed(own.below.landmarks.contacts)[:, :2]
        offsets = np.array(hollows)[:, :2] - own.tip[:2]
        nearest_mm = abs(offsets[lengths(offsets).argmin()] @ unit(mesial - distal))
        cusps = 2 if "mesiobuccal" in own.below.landmarks.cusps else 1
        shares.append(nearest_mm / (own.below.mesiodistal_mm / cusps / 2))
    return _score(float(np.median(shares)), INTERDIGITATION)


def _transverse(teeth: list[Opposition]) -> int:
    if sum(own.in_scissor_bite for own in teeth) > 1:
        return 4
    crossed = sum(own.in_crossbite or own.in_scissor_bite for own in teeth)
    return min(crossed + 1, 3) if crossed else int(any(own.tip_to_tip for own in teeth))


def _buccal(blank: Measure, bite: Bite, side: str) -> Measure:
    """From the canine to the last molar. A canine's crossbite counts with the overjet."""
    quadrant = QUADRANTS["upper", side]
    teeth = [own for own in bite.opposed if fdi.CANINE <= fdi.successor(own.tooth.number) - quadrant < 9]
    if len(back := [own for own in teeth if not own.is_front]) < 2:
        raise Unmeasurable(f"too few back teeth meet on the {side}")
    scores = {
        "front to back": _interdigitation(bite, side, teeth),
        "vertical": int(sum(own.clearance_mm > LATERAL_OPEN_MM for own in back) > 1),
        "transverse": _transverse(back),
    }
    note = ", ".join(f"{name} {score}" for name, score in scores.items())
    return replace(blank, value=sum(scores.values()), note=note).resting_on(
        tooth for own in teeth for tooth in (own.tooth, own.below)
    )


def _values(found: Mapping[str, Measure], *keys: str) -> list[float]:
    if not (values := [value for key in keys if (value := found[key].value) is not None]):
        raise Unmeasurable(found[keys[0]].note)
    return values


def _laterals(bite: Bite) -> list[Opposition]:
    return [own for own in bite.opposed if own.tooth.number % 10 == 2]


def _weighted(blank: Measure, score: int, note: str, bite: Bite) -> Measure:
    weight = WEIGHTS[blank.key.removeprefix("par_")]
    incisors = bite.mouth.present(up_to("upper", 2) + up_to("lower", 2))
    return replace(blank, value=weight * score, note=f"{note}, times {weight}").resting_on(incisors)


def _overjet(blank: Measure, bite: Bite, found: Mapping[str, Measure]) -> Measure:
    """That of the most prominent incisor, and the front teeth in crossbite."""
    overjets_mm = _values(found, "overjet_right", "overjet_left")
    overjets_mm += [own.outside_mm - TIP_TO_TIP_MM for own in _laterals(bite)]
    front = [own for own in bite.opposed if own.is_front]
    crossed = sum(own.in_crossbite for own in front)
    crossbite = min(crossed + 1, 4) if crossed else int(any(own.tip_to_tip for own in front))
    overjet = _score(max(overjets_mm), OVERJETS_MM)
    return _weighted(blank, overjet + crossbite, f"overjet {overjet} and crossbite {crossbite}", bite)


def _overbite(blank: Measure, bite: Bite, found: Mapping[str, Measure]) -> Measure:
    """The worst of the four incisors, deep or open."""
    overlaps_mm = _values(found, "overbite_right", "overbite_left") + [own.overlap_mm for own in _laterals(bite)]
    crown_mm = np.mean([tooth.crown_height_mm for tooth in bite.mouth.whole(up_to("lower", 2))])
    deep = _score(max(overlaps_mm) / crown_mm, COVERED_SHARES)
    opened = _score(-min(overlaps_mm), OPEN_BITES_MM)
    return _weighted(blank, max(deep, opened), f"open bite {opened}" if opened > deep else f"overbite {deep}", bite)


def _centreline(blank: Measure, bite: Bite, found: Mapping[str, Measure]) -> Measure:
    (shift_mm,) = _values(found, "midline_shift")
    width_mm = np.mean([tooth.mesiodistal_mm for tooth in bite.mouth.need([31, 41])])
    score = _score(abs(shift_mm) / width_mm, CENTRELINE_SHARES)
    return _weighted(blank, score, str(score), bite)


def par_index(mouth: Dentition, bite: Bite | str, found: Mapping[str, Measure]) -> list[Measure]:
    """Its seven weighted components and their sum. `bite` may be the reason for none; `found` has its measures."""
    parts = [
        attempt(Measure("par_anterior", jaw, f"{jaw.title()} front teeth", "points"), _anterior, mouth)
        for jaw in fdi.JAWS
    ]
    of_bite: tuple[tuple[str, str, Callable[..., Measure], object], ...] = (
        *((f"buccal_{side}", f"{side.title()} buccal occlusion", _buccal, side) for side in SIDES),
        ("overjet", "Overjet", _overjet, found),
        ("overbite", "Overbite", _overbite, found),
        ("centreline", "Centreline", _centreline, found),
    )
    for key, name, fill, argument in of_bite:
        blank = Measure(f"par_{key}", "both", name, "points")
        parts.append(replace(blank, note=bite) if isinstance(bite, str) else attempt(blank, fill, bite, argument))
    total = Measure("par_index", "both", "PAR index", "points")
    if lacking := [part.note for part in parts if part.value is None]:
        return [*parts, replace(total, note=joined(lacking))]
    return [*parts, replace(total, value=sum(part.value or 0 for part in parts), note=UNCALIBRATED).made_from(*parts)]
