"""One patient's teeth, by their places in the mouth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from tf_meshcnn.mesh.core import Mesh, unit
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.simplify import simplify
from tf_meshcnn.mesh.winding import wound_outwards
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.orthodontics.measure import Measure, Unmeasurable, joined, listed
from tf_meshcnn.teeth.tooth import Landmarks, Tooth

QUADRANTS = {("upper", "right"): 10, ("upper", "left"): 20, ("lower", "left"): 30, ("lower", "right"): 40}
UNEQUAL_TWINS_MM = 1.2  # left and right seldom differ by half of this
PLANE_TEETH = 6  # fewer tips, or those of one side alone, do not settle a plane
LIGHT_VERTICES = 900  # on each crown, for drawings and for the clearance
# Callipers and a tooth's borders give contacts up to 3 mm below an incisor's corners, and teeth touch between the two.
TOUCHING_HEIGHT = 0.5


def places(jaw: str, digits: Iterable[int]) -> list[int]:
    """The permanent numbers of those kinds on both sides, along the arch."""
    wanted = set(digits)
    return [number for number in fdi.NUMBERS[jaw].tolist() if number % 10 in wanted]


def up_to(jaw: str, last_digit: int) -> list[int]:
    return places(jaw, range(1, last_digit + 1))


def twin_of(place: int) -> int:
    """The same place on the other side."""
    return place + (10 if place // 10 % 2 else -10)


def points_of(tooth: Tooth) -> Landmarks:
    """In its arch's frame."""
    return tooth.landmarks.moved(tooth.arch_frame.apply)


def sides_of(tooth: Tooth, height: float = TOUCHING_HEIGHT, frame: Frame | None = None) -> np.ndarray:
    """(2, 3): a point on each calliper jaw, in the order in which the arch passes them.

    `height` runs from 0 at the contacts to 1 at the corners or marginal ridges. `frame` is the arch's unless given.
    """
    points = tooth.landmarks
    rise = np.array([points.mesial, points.distal]) - points.contacts
    rise -= np.outer(rise @ tooth.axes[0], tooth.axes[0])
    line = (frame or tooth.arch_frame).apply(points.contacts + height * rise)
    return line[::-1] if tooth.number // 10 % 2 else line


def attempt(blank: Measure, fill: Callable[..., Measure], *arguments: object) -> Measure:
    """`fill(blank, *arguments)`, or the blank with the reason why not."""
    try:
        return fill(blank, *arguments)
    except Unmeasurable as reason:
        return replace(blank, note=str(reason))


class Dentition:
    """A place is named by its permanent number, and may hold a milk tooth."""

    def __init__(self, teeth: Iterable[Tooth]) -> None:
        self.at = {fdi.successor(tooth.number): tooth for tooth in teeth}
        self.jaws = [jaw for jaw in fdi.JAWS if any(fdi.jaw_of(place) == jaw for place in self.at)]
        self._occlusal_frames: dict[str, Frame] = {}

    def present(self, wanted: Iterable[int]) -> list[Tooth]:
        return [self.at[place] for place in wanted if place in self.at]

    def whole(self, wanted: Iterable[int]) -> list[Tooth]:
        return [tooth for tooth in self.present(wanted) if not tooth.partial]

    def has_sound(self, place: int) -> bool:
        """Whether a whole, permanent tooth stands there."""
        return any(tooth.number == place for tooth in self.whole([place]))

    def milk_teeth(self, jaw: str) -> list[int]:
        return [tooth.number for tooth in self.present(up_to(jaw, 5)) if fdi.is_milk(tooth.number)]

    def is_grown(self, jaw: str) -> bool:
        """Whether a second molar has erupted. The teeth before it have then usually changed."""
        return bool(self.whole(places(jaw, [fdi.FIRST_MOLAR + 1])))

    def is_mixed(self, jaw: str) -> bool:
        """Whether teeth are yet to come in this jaw. A milk tooth that an adult has kept says nothing of the other."""
        return bool(self.milk_teeth(jaw) or (self.milk_teeth(fdi.other_jaw(jaw)) and not self.is_grown(jaw)))

    def need_jaws(self, *jaws: str) -> None:
        if lacking := [jaw for jaw in jaws if jaw not in self.jaws]:
            raise Unmeasurable(f"no {' or '.join(lacking)} jaw was given")

    def need(self, wanted: Sequence[int], *, permanent: bool = False) -> list[Tooth]:
        """The teeth in those places. Raises `Unmeasurable` unless all are there, whole, and if asked `permanent`."""
        self.need_jaws(*sorted({fdi.jaw_of(place) for place in wanted}))
        causes: dict[str, list[int]] = {}
        for place in sorted(wanted):
            if (tooth := self.at.get(place)) is None:
                causes.setdefault("absent", []).append(place)
            elif permanent and fdi.is_milk(tooth.number):
                causes.setdefault("milk tooth", []).append(tooth.number)
            elif tooth.partial:
                causes.setdefault("not whole", []).append(tooth.number)
        if causes:
            raise Unmeasurable(joined(f"{cause}: {listed(numbers)}" for cause, numbers in causes.items()))
        return self.present(wanted)

    def widths(self, wanted: Sequence[int], *, twin_for_any: bool = False) -> tuple[list[Tooth], str]:
        """For each place the permanent tooth that gives its width, and what to check about them.

        A crown that is not whole takes the width of its twin; with `twin_for_any`, so does one that has yet to erupt.
        """
        lacking = [place for place in wanted if not self.has_sound(place) and self.has_sound(twin_of(place))]
        borrowed = [place for place in lacking if twin_for_any or (place in self.at and self.at[place].number == place)]
        teeth = self.need([twin_of(place) if place in borrowed else place for place in wanted], permanent=True)
        width = {tooth.number: tooth.mesiodistal_mm for tooth in teeth}
        unequal = [own for own in width if width[own] - width.get(twin_of(own), np.inf) > UNEQUAL_TWINS_MM]
        checks = [f"{place} is not whole, and has the width of {twin_of(place)}" for place in borrowed]
        checks += [f"{twin_of(own)} is much narrower than {own}" for own in unequal]
        return teeth, joined(checks)

    @cached_property
    def light_crowns(self) -> dict[int, Mesh]:
        """By tooth number, a crown with few vertices in the scan's frame, wound outwards."""
        crowns = {}
        for tooth in self.at.values():
            light = simplify(tooth.crown.moved(tooth.arch_frame.apply(tooth.crown.vertices)), LIGHT_VERTICES)
            crowns[tooth.number] = wound_outwards(light.moved(tooth.arch_frame.undo(light.vertices)))
        return crowns

    def occlusal_frame(self, jaw: str) -> Frame:
        """As the arch's frame, but level with its teeth's tips from first molar to first molar, and facing forwards."""
        if jaw not in self._occlusal_frames:
            self._occlusal_frames[jaw] = self._levelled(jaw)
        return self._occlusal_frames[jaw]

    def _levelled(self, jaw: str) -> Frame:
        self.need_jaws(jaw)
        teeth = self.whole(up_to(jaw, fdi.FIRST_MOLAR))
        pairs = [pair for digit in range(1, fdi.FIRST_MOLAR + 1) if len(pair := self.whole(places(jaw, [digit]))) == 2]
        if len(teeth) < PLANE_TEETH or not pairs or pairs[-1][0].number % 10 <= fdi.CANINE:
            raise Unmeasurable(f"too little of the {jaw} arch shows to give an occlusal plane")
        frame = teeth[0].arch_frame
        crowns = [frame.apply(tooth.crown.vertices) for tooth in teeth]
        tips = np.array([crown[crown[:, 2].argmax()] for crown in crowns])
        up = np.linalg.eigh(np.cov(tips.T))[1][:, 0]
        up *= np.sign(up[2])
        front, back = (frame.apply(np.mean([tooth.centre for tooth in pair], 0)) for pair in (pairs[0], pairs[-1]))
        forwards = front - back if pairs[0][0].number % 10 <= fdi.CANINE else np.array([0.0, 1, 0])
        across = unit(np.cross(forwards, up))
        return frame.then(Frame(np.c_[across, np.cross(up, across), up], tips.mean(0)))
