"""The Peer Assessment Rating of Richmond and others (1992), with its British weights."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tf_meshcnn.mesh.core import lengths, unit
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.orthodontics.bite import EDGE_DEPTH_MM, GROOVE_SHARE, Bite
from tf_meshcnn.teeth.orthodontics.dentition import QUADRANTS, Dentition, attempt, sides_of, up_to
from tf_meshcnn.teeth.orthodontics.measure import SIDES, Measure, Unmeasurable, joined, listed
from tf_meshcnn.teeth.orthodontics.opposition import Opposition

UNCALIBRATED = "no calibrated examiner has checked it"
# The greatest value of each score, from 0. The index reads millimetres to a tenth.
DISPLACEMENTS_MM = (1, 2, 4, 8)
OVERJETS_MM = (3, 5, 7, 9)
OPEN_BITES_MM = (EDGE_DEPTH_MM, 1, 2, 3.9)  # edges that touch can read as far open as the first
COVERED_SHARES = (1 / 3, 2 / 3, 1)
CENTRELINE_SHARES = (1 / 4, 1 / 2)  # of a lower incisor's width
INTERDIGITATION = (0.4, 0.75)  # from a cusp in its embrasure (0) to cusp on cusp (1); the index gives no numbers
LATERAL_OPEN_MM = 2.0  # on two teeth or more
WEIGHTS = {"overjet": 6, "overbite": 2, "centreline": 4}
FEWEST_FRONT_TEETH = 4


def _score(value: float, limits: tuple[float, ...]) -> int:
    return int(np.searchsorted(limits, value))


def _score_mm(length_mm: float, limits_mm: tuple[float, ...]) -> int:
    return _score(round(float(length_mm), 1), limits_mm)


def _anterior(blank: Measure, mouth: Dentition) -> Measure:
    """The displacements between the permanent front teeth's contact points, with any space."""
    front = up_to(blank.jaw, fdi.CANINE)
    mouth.need_jaws(blank.jaw)
    row = mouth.whole(filter(mouth.has_sound, front))
    if len(row) < FEWEST_FRONT_TEETH:
        mouth.need(front, permanent=True)
    neighbours = [pair for pair in pairwise(row) if front.index(pair[1].number) - front.index(pair[0].number) == 1]
    gaps_mm = [float(lengths((sides_of(after)[0] - sides_of(before)[1])[:2])) for before, after in neighbours]
    scores = [_score_mm(gap_mm, DISPLACEMENTS_MM) for gap_mm in gaps_mm]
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


def _of_centrals(found: Mapping[str, Measure], key: str) -> dict[int, float]:
    """The values of a measure on each side, by the upper central incisor's place."""
    sides = {QUADRANTS["upper", side] + 1: found[f"{key}_{side}"] for side in SIDES}
    if not (values := {place: own.value for place, own in sides.items() if own.value is not None}):
        raise Unmeasurable(joined(own.note for own in sides.values()))
    return values


def _unscored(bite: Bite, scored: Iterable[int]) -> str:
    """Names the upper incisors that are there and could not be measured, since one of them may be the worst."""
    places = set(map(fdi.successor, scored))
    left_out = [own.number for own in bite.mouth.present(set(up_to("upper", 2)) - places)]
    return f"overjet and overbite leave out {listed(sorted(left_out))}" if left_out else ""


def _lateral_overjet_mm(bite: Bite, lateral: Opposition) -> float:
    """From its edge to the nearest lower tooth's surface at that level, as the arch curves away from the front."""
    edge = bite.edge(lateral.tooth)
    lower = bite.mouth.whole(up_to("lower", fdi.CANINE)) or [lateral.below]
    outlines = np.vstack([bite.section(tooth, edge[2]) for tooth in lower])
    return min(float(lengths((outlines - edge)[:, :2]).min()), lateral.outside_mm)


def _laterals(bite: Bite) -> list[Opposition]:
    return [own for own in bite.opposed if own.tooth.number % 10 == 2]


def _weighted(blank: Measure, score: int, note: str, bite: Bite, check: str = "") -> Measure:
    weight = WEIGHTS[blank.key.removeprefix("par_")]
    incisors = bite.mouth.present(up_to("upper", 2) + up_to("lower", 2))
    return replace(blank, value=weight * score, note=f"{note}, times {weight}").resting_on(incisors, check)


def _overjet(blank: Measure, bite: Bite, found: Mapping[str, Measure]) -> Measure:
    """That of the most prominent incisor, and the front teeth in crossbite."""
    overjets_mm = _of_centrals(found, "overjet")
    overjets_mm |= {own.tooth.number: _lateral_overjet_mm(bite, own) for own in _laterals(bite)}
    worst = max(overjets_mm, key=overjets_mm.__getitem__)
    front = [own for own in bite.opposed if own.is_front]
    crossed = sum(own.in_crossbite for own in front)
    crossbite = min(crossed + 1, 4) if crossed else int(any(own.tip_to_tip for own in front))
    overjet = _score_mm(overjets_mm[worst], OVERJETS_MM)
    note = f"overjet {overjet} ({overjets_mm[worst]:.1f} mm at {worst}) and crossbite {crossbite}"
    return _weighted(blank, overjet + crossbite, note, bite, _unscored(bite, overjets_mm))


def _overbite(blank: Measure, bite: Bite, found: Mapping[str, Measure]) -> Measure:
    """The worst of the four incisors, deep or open."""
    overlaps_mm = _of_centrals(found, "overbite") | {own.tooth.number: own.overlap_mm for own in _laterals(bite)}
    crown_mm = np.mean([tooth.crown_height_mm for tooth in bite.mouth.whole(up_to("lower", 2))])
    deep = _score(max(overlaps_mm.values()) / crown_mm, COVERED_SHARES)
    opened = _score_mm(-min(overlaps_mm.values()), OPEN_BITES_MM)
    note = f"open bite {opened}" if opened > deep else f"overbite {deep}"
    return _weighted(blank, max(deep, opened), note, bite, _unscored(bite, overlaps_mm))


def _centreline(blank: Measure, bite: Bite, found: Mapping[str, Measure]) -> Measure:
    if (shift_mm := found["midline_shift"].value) is None:
        raise Unmeasurable(found["midline_shift"].note)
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
