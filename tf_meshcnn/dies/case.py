"""A scan with all its preparations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.dies.finding.survey import same_tooth
from tf_meshcnn.dies.measuring.report import Report, common_axis, report_on
from tf_meshcnn.dies.measuring.room import Bite
from tf_meshcnn.dies.prepare import Cast
from tf_meshcnn.dies.result import SURE, FinishLine
from tf_meshcnn.mesh.core import lengths

SAME_PLACE_MM = 4.0


@dataclass(frozen=True, eq=False)
class Preparation:
    """One prepared tooth of a cast.

    Attributes:
        serial: From 1, and never given twice in a case.
        line: Its finish line.
        found: The line as the model drew it. None if the model never did, or that was not kept.
        near_mm: Where a person pointed to have it taken, if they did.
        number: Its FDI number, if that is known.
        number_chosen: Whether a person gave that.
    """

    cast: Cast
    serial: int
    line: FinishLine
    found: FinishLine | None = None
    near_mm: np.ndarray | None = None
    number: int | None = None
    number_chosen: bool = False

    @property
    def name(self) -> str:
        """Of its folder."""
        return str(self.number) if self.number else f"preparation-{self.serial}"

    @property
    def label(self) -> str:
        return f"tooth {self.number}" if self.number else f"preparation {self.serial}"

    @property
    def decided(self) -> bool:
        """Whether it holds anything of a person's."""
        return self.line.corrected or self.number_chosen or self.near_mm is not None

    @cached_property
    def report(self) -> Report:
        return report_on(self.line, self.cast)


@dataclass(frozen=True, eq=False)
class Bridge:
    """The preparations of one jaw, and the `axis` along which they best go on together."""

    preparations: tuple[Preparation, ...]
    axis: np.ndarray


@dataclass(frozen=True, eq=False)
class Case:
    """`possible` are points on what may be more preparations, and `removed` on what a person said is none."""

    cast: Cast
    preparations: tuple[Preparation, ...] = ()
    possible: tuple[np.ndarray, ...] = ()
    removed: tuple[np.ndarray, ...] = ()
    last_serial: int = 0

    @property
    def collides(self) -> bool:
        """Whether a stump, or a tooth beside one, passes through the antagonist."""
        clearances = (one.report.clearance for one in self.preparations)
        return any(own.bite is Bite.SUNK or (own.least_mm or 0) < 0 for own in clearances)

    @property
    def doubts(self) -> int:
        """How many things need a look."""
        return len(self.possible) + self.collides + sum(one.line.confidence < SURE for one in self.preparations)

    @property
    def corrected(self) -> bool:
        return bool(self.removed) or any(one.line.corrected or one.number_chosen for one in self.preparations)

    @cached_property
    def bridges(self) -> list[Bridge]:
        """One for each jaw that has several preparations. The stumps of the two jaws point opposite ways."""
        ups = [one.line.axis @ self.preparations[0].line.axis > 0 for one in self.preparations]
        jaws = [tuple(one for one, up in zip(self.preparations, ups) if up == side) for side in (True, False)]
        return [Bridge(jaw, common_axis([one.report for one in jaw])) for jaw in jaws if len(jaw) > 1]

    def on(self, cast: Cast) -> "Case":
        """The same preparations in a cast that has more shells after these."""
        return replace(self, cast=cast, preparations=tuple(replace(one, cast=cast) for one in self.preparations))

    def by_serial(self, serial: int | None) -> Preparation:
        """With None, the only one. Raises `InputError` if there is no such preparation."""
        found = [one for one in self.preparations if serial in (None, one.serial)]
        if len(found) != 1:
            raise InputError("choose one of the preparations first")
        return found[0]

    def without(self, gone: Preparation) -> "Case":
        """A person says that it is no preparation. Raises `InputError` if it is the last."""
        if len(self.preparations) == 1:
            raise InputError("this is the scan's only line; add the right one first, or delete the result's folder")
        rest = tuple(one for one in self.preparations if one.serial != gone.serial)
        last_serial = max(self.last_serial, gone.serial)
        return replace(self, preparations=rest, removed=(*self.removed, gone.line.top_mm), last_serial=last_serial)

    def on_tooth_of(self, line: FinishLine) -> Preparation | None:
        return next((one for one in self.preparations if same_tooth(one.line.line_mm, line.line_mm)), None)

    def with_line(self, line: FinishLine, near_mm: np.ndarray | None = None) -> "Case":
        """With one more preparation. If it has that tooth already, the new line replaces one that nobody corrected."""
        if known := self.on_tooth_of(line):
            return self if known.line.corrected else self.with_changed(replace(known, line=line, found=line))
        serial = max([self.last_serial, *(one.serial for one in self.preparations)]) + 1
        new = Preparation(self.cast, serial, line, None if line.corrected else line, near_mm)
        possible, removed = (away_from(line.top_mm, points) for points in (self.possible, self.removed))
        return Case(self.cast, (*self.preparations, new), possible, removed, serial)

    def with_changed(self, changed: Preparation) -> "Case":
        return replace(
            self, preparations=tuple(changed if one.serial == changed.serial else one for one in self.preparations)
        )

    def renewed(self, fresh: "Case") -> "Case":
        """What a new search has found, with all that a person had decided here."""
        kept = tuple(one for one in self.preparations if one.decided or fresh.on_tooth_of(one.line))
        case = replace(self, preparations=kept)
        for one in fresh.preparations:
            if len(away_from(one.line.top_mm, self.removed)) == len(self.removed):
                case = case.with_line(one.line)
        possible = fresh.possible
        for point in (*self.removed, *(one.line.top_mm for one in kept)):
            possible = away_from(point, possible)
        return replace(case, possible=possible)

    def numbered(self, numbering: "Numbering") -> "Case":
        """With a number for each preparation that lacks one, where the arch shows it and no other has it."""
        if all(one.number or one.number_chosen for one in self.preparations):
            return self
        numbers = list(numbering(self.cast, [one.line for one in self.preparations]))
        taken = [one.number or number for one, number in zip(self.preparations, numbers)]
        case = self
        for one, number in zip(self.preparations, numbers):
            if number and not (one.number or one.number_chosen) and taken.count(number) == 1:
                case = case.with_changed(replace(one, number=number))
        return case


# Gives the FDI number of each line's tooth, or None where the cast does not show it.
Numbering = Callable[[Cast, Sequence[FinishLine]], Sequence[int | None]]


def away_from(point: np.ndarray, places: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Those `places` that are on another tooth than `point`."""
    return tuple(place for place in places if lengths(place - point) > SAME_PLACE_MM)
