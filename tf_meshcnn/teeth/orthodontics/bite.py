"""How the jaws meet. Points are in the bite's frame: x to the patient's right, y forwards and z up."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tf_meshcnn.mesh.core import lengths, unit
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.measuring.axes import sampled
from tf_meshcnn.teeth.measuring.callipers import sections
from tf_meshcnn.teeth.orthodontics.dentition import QUADRANTS, Dentition, places
from tf_meshcnn.teeth.orthodontics.measure import SIDES, Measure, Unmeasurable, joined, listed
from tf_meshcnn.teeth.orthodontics.occlusion import Occlusion
from tf_meshcnn.teeth.orthodontics.opposition import Opposition, oppositions
from tf_meshcnn.teeth.tooth import Tooth

X, Y, Z = range(3)
# Ranges that are commonly taken to need no treatment.
USUAL_OVERJET_MM = (0.0, 3.5)
USUAL_OVERBITE_MM = (0.0, 3.5)
USUAL_MIDLINE_MM = 2.0
CLASS_ONE_MM = 2.0  # either way; a quarter of a premolar
FULL_UNIT_FROM = 0.75  # of the way to the next embrasure; cusp on cusp is a half
GROOVE_SHARE = 0.43  # of a lower first molar's width from its mesial side; midway between annotated buccal cusps
EDGE_SAMPLES = 4000
EDGE_HALF_WIDTH_MM = 1.0
EDGE_DEPTH_MM = 0.3
CUSP_MM = 2.0
ROUNDED_EDGE_MM = 0.5  # above this, and in the neck below the next, a crown has no labial surface to measure to
NECK_MM = 2.0


@dataclass(frozen=True, eq=False)
class Bite:
    """A mouth whose jaws are in occlusion."""

    mouth: Dentition
    occlusion: Occlusion

    @cached_property
    def opposed(self) -> list[Opposition]:
        return oppositions(self.mouth, self.occlusion)

    def placed(self, points: np.ndarray) -> np.ndarray:
        return self.occlusion.frame.apply(points)

    def edge(self, incisor: Tooth) -> np.ndarray:
        """The middle of an incisor's edge: its part that reaches farthest towards the other jaw."""
        points = self.placed(sampled([incisor.crown], EDGE_SAMPLES)[0][0])
        aside = np.abs(points[:, X] - self.placed(incisor.landmarks.contacts).mean(0)[X])
        strip = points[aside <= aside.min() + EDGE_HALF_WIDTH_MM]
        reach = strip[:, Z] * (1 if fdi.jaw_of(incisor.number) == "lower" else -1)
        return strip[reach > reach.max() - EDGE_DEPTH_MM].mean(0)

    def cusp(self, upper: Tooth) -> np.ndarray:
        """The part of an upper tooth's main cusp that reaches lowest."""
        points = self.placed(sampled([upper.crown], EDGE_SAMPLES)[0][0])
        gaps = lengths(points - self.placed(upper.landmarks.tip))
        near = points[gaps <= gaps.min() + CUSP_MM]
        return near[near[:, Z] < near[:, Z].min() + EDGE_DEPTH_MM].mean(0)

    def section(self, lower: Tooth, level_mm: float) -> np.ndarray:
        """A lower front tooth's outline at a level, or as near to that as its crown reaches."""
        lowest_mm = self.placed(lower.landmarks.outer)[Z] + NECK_MM
        level_mm = min(max(level_mm, lowest_mm), self.edge(lower)[Z] - ROUNDED_EDGE_MM)
        return sections(lower.crown.moved(self.placed(lower.crown.vertices)), Z, np.array([level_mm]))[0]

    def labial(self, incisor: Tooth, level_mm: float) -> np.ndarray:
        """The front of a lower incisor's middle at a level."""
        edge = self.edge(incisor)
        section = self.section(incisor, level_mm)
        aside = np.abs(section[:, X] - edge[X])
        front = section[section[:, Y] >= section[:, Y].mean()]
        near = section[aside <= max(np.abs(front[:, X] - edge[X]).min(), EDGE_HALF_WIDTH_MM)]
        return near[near[:, Y].argmax()]

    def pair(self, side: str, digit: int) -> list[Tooth]:
        """The upper and the lower tooth of one kind."""
        return self.mouth.need([QUADRANTS[jaw, side] + digit for jaw in fdi.JAWS])


def _along(blank: Measure, start: np.ndarray, end: np.ndarray, direction: np.ndarray) -> Measure:
    """With the distance from `start` to `end` in a direction, and its line from `end`."""
    distance_mm = float((end - start) @ direction)
    return replace(blank, value=distance_mm, lines={"bite": [np.array([end, end - distance_mm * direction, start])]})


def _overjet(blank: Measure, bite: Bite, side: str) -> Measure:
    upper, lower = bite.pair(side, 1)
    edge = bite.edge(upper)
    measure = _along(blank, bite.labial(lower, edge[Z]), edge, np.eye(3)[Y])
    return replace(measure, note="reverse" if (measure.value or 0) < 0 else "").resting_on([upper, lower])


def _overbite(blank: Measure, bite: Bite, side: str) -> Measure:
    upper, lower = bite.pair(side, 1)
    measure = _along(blank, bite.edge(upper), bite.edge(lower), np.eye(3)[Z])
    share = (measure.value or 0) / max(lower.crown_height_mm, 1)
    return replace(measure, note="open" if share < 0 else f"{share:.0%} of the crown").resting_on([upper, lower])


def _midline(blank: Measure, bite: Bite) -> Measure:
    centrals = [bite.mouth.need(places(jaw, [1])) for jaw in fdi.JAWS]
    upper, lower = (np.mean([bite.edge(tooth) for tooth in pair], 0) for pair in centrals)
    measure = _along(blank, lower, upper, np.eye(3)[X])
    note = f"the upper lies to the {'right' if upper[X] > lower[X] else 'left'}"
    return replace(measure, note=note).resting_on(centrals[0] + centrals[1])


def _forwards(bite: Bite, behind: list[int], ahead: list[int]) -> np.ndarray:
    """Along the lower arch and level, from the first tooth that is present of some places to that of others."""
    ends = [bite.mouth.present(wanted) for wanted in (behind, ahead)]
    if not all(ends):
        raise Unmeasurable("too few lower teeth show the direction of the arch")
    return unit((bite.placed(ends[1][0].centre) - bite.placed(ends[0][0].centre)) * [1, 1, 0])


def _molar_offset(blank: Measure, bite: Bite, side: str) -> Measure:
    upper, lower = bite.pair(side, fdi.FIRST_MOLAR)
    mesial, distal = bite.placed(lower.landmarks.contacts)
    groove = mesial + GROOVE_SHARE * (distal - mesial)
    forwards = _forwards(bite, [lower.number], [lower.number - step for step in (1, 2, 3)])
    return _along(blank, groove, bite.cusp(upper), forwards).resting_on([upper, lower])


def _canine_offset(blank: Measure, bite: Bite, side: str) -> Measure:
    upper, lower = bite.pair(side, fdi.CANINE)
    place = fdi.successor(lower.number)
    forwards = _forwards(bite, [place + step for step in (1, 2, 3)], [place])
    embrasure = bite.placed(lower.landmarks.contacts[1])
    return _along(blank, embrasure, bite.cusp(upper), forwards).resting_on([upper, lower])


def _unit_mm(lower: Tooth, offset_mm: float) -> float:
    """From a Class I cusp's place to the next embrasure. The premolar behind a canine is about as wide as it."""
    if lower.number % 10 == fdi.CANINE:
        return lower.mesiodistal_mm
    return lower.mesiodistal_mm * (GROOVE_SHARE if offset_mm > 0 else 1 - GROOVE_SHARE)


def _angle_class(blank: Measure, bite: Bite, side: str, digit: int) -> Measure:
    measure = (_canine_offset if digit == fdi.CANINE else _molar_offset)(blank, bite, side)
    offset_mm = round(measure.value or 0, 1)
    if abs(offset_mm) <= CLASS_ONE_MM:
        return replace(measure, value=1, note="", lines={})
    units = abs(offset_mm) / _unit_mm(bite.pair(side, digit)[1], offset_mm)
    note = "full unit" if units >= FULL_UNIT_FROM else "half a unit"
    return replace(measure, value=2 if offset_mm > 0 else 3, note=note, lines={})


def _by_tooth(
    blank: Measure, bite: Bite, kinds: dict[str, Callable[[Opposition], bool]], uncounted: str = ""
) -> Measure:
    """The count of the upper teeth that are of some kinds, which the note names."""
    if not bite.opposed:
        raise Unmeasurable("no whole upper tooth stands over a lower one")
    found = {kind: [own for own in bite.opposed if holds(own)] for kind, holds in kinds.items()}
    counted = {own for kind, teeth in found.items() if kind != uncounted for own in teeth}
    notes = [f"{kind}: {listed(own.tooth.number for own in teeth)}" for kind, teeth in found.items() if teeth]
    upper = {tooth.number for tooth in bite.mouth.present(places("upper", range(1, 8)))}
    if unjudged := sorted(upper - {own.tooth.number for own in bite.opposed}):
        notes.append(f"not judged: {listed(unjudged)}")
    lines = {"bite": [own.tip[None] for own in bite.opposed if own in counted]}
    return replace(blank, value=len(counted), note=joined(notes), lines=lines).resting_on(own.tooth for own in counted)


CROSSBITES: dict[str, Callable[[Opposition], bool]] = {
    "crossbite": lambda own: own.in_crossbite,
    "scissor bite": lambda own: own.in_scissor_bite,
    "tip to tip": lambda own: own.tip_to_tip,
}
Recipe = tuple[Measure, Callable[..., Measure], tuple[object, ...]]  # a blank, what fills it, and that one's arguments


def _on_each_side(
    key: str, name: str, usual: tuple[float, float], fill: Callable[..., Measure], *more: object
) -> list[Recipe]:
    unit_name = "class" if fill is _angle_class else "mm"
    return [(Measure(f"{key}_{side}", "both", name, unit_name).within(*usual), fill, (side, *more)) for side in SIDES]


RECIPES: list[Recipe] = [
    *_on_each_side("overjet", "Overjet", USUAL_OVERJET_MM, _overjet),
    *_on_each_side("overbite", "Overbite", USUAL_OVERBITE_MM, _overbite),
    *_on_each_side("molar_offset", "Molar offset", (-CLASS_ONE_MM, CLASS_ONE_MM), _molar_offset),
    *_on_each_side("molar_class", "Angle's class, molars", (1, 1), _angle_class, fdi.FIRST_MOLAR),
    *_on_each_side("canine_offset", "Canine offset", (-CLASS_ONE_MM, CLASS_ONE_MM), _canine_offset),
    *_on_each_side("canine_class", "Angle's class, canines", (1, 1), _angle_class, fdi.CANINE),
    (Measure("midline_shift", "both", "Midline shift").within(-USUAL_MIDLINE_MM, USUAL_MIDLINE_MM), _midline, ()),
    (Measure("crossbite", "both", "Crossbites", "teeth").within(0, 0), _by_tooth, (CROSSBITES, "tip to tip")),
    (Measure("open_bite", "both", "Open bites", "teeth").within(0, 0), _by_tooth, ({"open": lambda own: own.is_open},)),
]
