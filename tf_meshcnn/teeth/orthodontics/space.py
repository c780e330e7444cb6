"""One arch by itself: its size, the room in it, and how its front teeth line up."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tf_meshcnn.mesh.core import dots, lengths
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.orthodontics.arch_form import ArchForm
from tf_meshcnn.teeth.orthodontics.dentition import QUADRANTS, Dentition, attempt, places, points_of, sides_of, up_to
from tf_meshcnn.teeth.orthodontics.measure import SIDES, Measure, Unmeasurable, joined, listed
from tf_meshcnn.teeth.tooth import Tooth

# Little's scale is in whole millimetres: the least of each grade.
LITTLE_GRADES = {0: "perfect", 1: "minimal", 4: "moderate", 7: "severe", 10: "very severe"}
# Tanaka and Johnston: a canine and two premolars need this much more than half of the four lower incisors.
UNERUPTED_MM = {"upper": 11.0, "lower": 10.5}
MINIMAL_IRREGULARITY_MM = 3.4  # the most that rounds to his "minimal"
MOST_ABSENT = 2  # front teeth, with which there is still an index
USUAL_CROWDING_MM = 2.0  # either way; about what the measure can tell from none
GAP_MM = 3.0  # the perimeter crosses a wider space in a step of its own
SPACED_SHARE = 0.35  # of a step between two contacts; a tooth that is only displaced opens less along a curved arch
FEWEST_IN_ARCH = 6  # whole teeth, to which an arch form is fitted


def _milk(teeth: Sequence[Tooth]) -> str:
    numbers = sorted(tooth.number for tooth in teeth if fdi.is_milk(tooth.number))
    return f"on the milk teeth {listed(numbers)}" if numbers else ""


def _between_tips(blank: Measure, mouth: Dentition, digit: int) -> Measure:
    pair = mouth.need(places(blank.jaw, [digit]))
    tips = np.array([points_of(tooth).tip for tooth in pair])
    width_mm = float(lengths(tips[1] - tips[0]))
    return replace(blank, value=width_mm, note=_milk(pair), lines={blank.jaw: [tips]}).resting_on(pair)


def _arch_length(blank: Measure, mouth: Dentition) -> Measure:
    """From between the central incisors' edges, at right angles to the line through the first molars' cusps."""
    row = mouth.need(places(blank.jaw, [1, fdi.FIRST_MOLAR]))
    first, *incisors, last = map(points_of, row)
    front = np.mean([points.incisal_edge["mesial"] for points in incisors], 0)
    across = (last.tip - first.tip)[:2]
    foot = first.tip + (last.tip - first.tip) * ((front - first.tip)[:2] @ across) / (across @ across)
    lines = {blank.jaw: [np.array([front, foot])]}
    return replace(blank, value=float(lengths((front - foot)[:2])), note=_milk(row), lines=lines).resting_on(row)


def _end_of_arch(mouth: Dentition, quadrant: int) -> np.ndarray:
    """The first molar's mesial side; or, without a whole one, the distal side of the tooth before it."""
    mesial = quadrant // 10 % 2
    if molar := mouth.whole([quadrant + fdi.FIRST_MOLAR]):
        return sides_of(molar[0])[mesial]
    if premolar := mouth.whole([quadrant + fdi.SECOND_PREMOLAR]):
        return sides_of(premolar[0])[1 - mesial]
    raise Unmeasurable(f"the arch has no end: neither {quadrant + 5} nor {quadrant + 6} is there and whole")


def _form(mouth: Dentition, jaw: str) -> ArchForm:
    mouth.need_jaws(jaw)
    if len(row := mouth.whole(up_to(jaw, fdi.FIRST_MOLAR))) < FEWEST_IN_ARCH:
        raise Unmeasurable(f"too little of the {jaw} arch shows")
    return ArchForm(np.vstack([sides_of(tooth) for tooth in row]))


def _space_available(blank: Measure, mouth: Dentition) -> Measure:
    """From molar to molar in a step for each tooth or gap, through the contacts as moved onto the arch form."""
    form = _form(mouth, blank.jaw)
    first, last = (_end_of_arch(mouth, molar - fdi.FIRST_MOLAR) for molar in places(blank.jaw, [fdi.FIRST_MOLAR]))
    row = mouth.whole(up_to(blank.jaw, fdi.SECOND_PREMOLAR))
    junctions = np.vstack([first, *map(sides_of, row), last]).reshape(-1, 2, 3)
    stops = [first, last]
    spaces_mm = dots((junctions[:, 1] - junctions[:, 0])[:, :2], form.tangents(junctions.mean(1)))
    for place, junction in enumerate(junctions):
        if spaces_mm[place] > GAP_MM:
            stops += list(junction)
        elif 0 < place < len(row):
            stops.append(junction.mean(0))
    line = form.onto(np.array(stops))
    lacking = [place for place in places(blank.jaw, [fdi.FIRST_MOLAR]) if not mouth.whole([place])]
    return replace(
        blank,
        value=float(lengths(np.diff(line, axis=0)).sum()),
        note=f"without {listed(lacking)}, it ends behind the premolar" if lacking else "",
        lines={blank.jaw: [line]},
    ).resting_on(mouth.present(up_to(blank.jaw, fdi.FIRST_MOLAR)))


def _predicted_mm(mouth: Dentition, jaw: str) -> tuple[float, list[Tooth], str]:
    """The width of one side's canine and premolars, with the teeth that give it and what to check about them."""
    try:
        incisors, check = mouth.widths(up_to("lower", 2), twin_for_any=True)
    except Unmeasurable as reason:
        raise Unmeasurable(f"unerupted teeth are predicted from the lower incisors; {reason}") from None
    return sum(tooth.mesiodistal_mm for tooth in incisors) / 2 + UNERUPTED_MM[jaw], incisors, check


def _may_erupt(mouth: Dentition, jaw: str, absent: list[int]) -> str:
    """A scan cannot tell an extracted tooth from a buried one. An absent canine is seldom extracted."""
    coming = [place for place in absent if place % 10 == fdi.CANINE or not mouth.is_grown(jaw)]
    return f"no room is counted for {listed(sorted(coming))}, which may be yet to erupt" if coming else ""


def _space_required(blank: Measure, mouth: Dentition) -> Measure:
    """Of the teeth that are present; and, while there are milk teeth, of those that are yet to come."""
    jaw = blank.jaw
    _space_available(blank, mouth)  # a scan that ends early would seem to lack teeth
    segments = {side: [QUADRANTS[jaw, side] + digit for digit in (3, 4, 5)] for side in SIDES}
    is_mixed = mouth.is_mixed(jaw)
    changing = [side for side in SIDES if is_mixed and not all(map(mouth.has_sound, segments[side]))]
    wanted = [place for place in up_to(jaw, 5) if not any(place in segments[side] for side in changing)]
    absent = [] if is_mixed else [place for place in wanted if place not in mouth.at]
    teeth, check = mouth.widths([place for place in wanted if place not in absent], twin_for_any=is_mixed)
    total_mm = sum(tooth.mesiodistal_mm for tooth in teeth)
    measure = replace(blank, value=total_mm, lines={jaw: [sides_of(tooth) for tooth in teeth]}, cautions=check)
    if changing:
        predicted_mm, incisors, check = _predicted_mm(mouth, jaw)
        note = f"with the {' and '.join(changing)} canine and premolars by Tanaka and Johnston"
        kept = f"no tooth may come for {listed(mouth.milk_teeth(jaw))}" if mouth.is_grown(jaw) else ""
        measure = replace(measure, value=total_mm + len(changing) * predicted_mm, note=note)
        return measure.resting_on(teeth + incisors, check, kept)
    measure = replace(measure, note=f"without {listed(sorted(absent))}" if absent else "")
    return measure.resting_on(teeth, _may_erupt(mouth, jaw, absent))


def _crowding(blank: Measure, available: Measure, required: Measure) -> Measure:
    if available.value is None or required.value is None:
        raise Unmeasurable(required.note)
    lacking = required.value - available.value
    note = joined(["space is lacking" if lacking > 0 else "space is spare", required.note])
    return replace(blank, value=lacking, note=note).made_from(available, required)


def _irregularity(blank: Measure, mouth: Dentition) -> Measure:
    """Little's index, at the incisal corners. Space along the arch does not count, and overlap does."""
    front = up_to(blank.jaw, fdi.CANINE)
    form = _form(mouth, blank.jaw)
    absent = [place for place in front if place not in mouth.at]
    row = mouth.need(front if len(absent) > MOST_ABSENT else [place for place in front if place not in absent])
    junctions = np.array([[sides_of(before, 1)[1], sides_of(after, 1)[0]] for before, after in pairwise(row)])
    steps = (junctions[:, 1] - junctions[:, 0])[:, :2]
    along = form.tangents(junctions.mean(1))
    spaces_mm = dots(steps, along)
    is_spaced = spaces_mm > SPACED_SHARE * lengths(steps)
    displacements = steps - along * (spaces_mm * is_spaced)[:, None]
    total = float(lengths(displacements).sum())
    grade = LITTLE_GRADES[max(least for least in LITTLE_GRADES if least <= total + 0.5)]
    notes = [grade if blank.jaw == "lower" else "", f"without {listed(absent)}" if absent else "", _milk(row)]
    return replace(blank, value=total, note=joined(notes), lines={blank.jaw: list(junctions)}).resting_on(row)


def arch_measures(mouth: Dentition, jaw: str) -> list[Measure]:
    """Its widths and length, its space analysis and Little's index."""
    available = attempt(Measure("space_available", jaw, "Space available"), _space_available, mouth)
    required = attempt(Measure("space_required", jaw, "Space required"), _space_required, mouth)
    crowding = Measure("crowding", jaw, "Crowding").within(-USUAL_CROWDING_MM, USUAL_CROWDING_MM)
    little = Measure("irregularity_index", jaw, "Little's irregularity index")
    return [
        attempt(Measure("intercanine_width", jaw, "Intercanine width"), _between_tips, mouth, fdi.CANINE),
        attempt(Measure("intermolar_width", jaw, "Intermolar width"), _between_tips, mouth, fdi.FIRST_MOLAR),
        attempt(Measure("arch_length", jaw, "Arch length"), _arch_length, mouth),
        available,
        required,
        attempt(crowding, _crowding, available, required),
        attempt(little.within(0, MINIMAL_IRREGULARITY_MM) if jaw == "lower" else little, _irregularity, mouth),
    ]
