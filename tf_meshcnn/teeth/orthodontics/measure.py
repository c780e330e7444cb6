"""One line of an analysis."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tf_meshcnn.teeth.tooth import Tooth

SIDES = ("right", "left")


class Unmeasurable(Exception):
    """Why a measure has no value, in words for its note."""


@dataclass(frozen=True, eq=False)
class Measure:
    """A value with its meaning, or the reason why there is none.

    Attributes:
        key: Its name in `analysis.csv`, which with `jaw` tells it from the others.
        jaw: "upper", "lower" or "both".
        name: For people.
        unit: "mm", "%", "deg", "teeth", "points", or "class" for Angle's 1, 2 and 3.
        norm: What it is compared with, if there is an accepted one.
        usual: The least and the greatest value within that norm.
        value: None if it cannot be measured.
        note: What the value means, or why there is none.
        doubtful: The numbers of the doubtful teeth that the value rests on.
        cautions: What else a person should look at before relying on it.
        lines: The lines (p, 3) along which it is measured: by jaw in that arch's frame, or under "bite" in the bite's.
        sums_mm: By jaw, the widths that a ratio compares.
    """

    key: str
    jaw: str
    name: str
    unit: str = "mm"
    norm: str = ""
    usual: tuple[float, float] | None = None
    value: float | None = None
    note: str = ""
    doubtful: tuple[int, ...] = ()
    cautions: str = ""
    lines: Mapping[str, Sequence[np.ndarray]] = field(default_factory=dict)
    sums_mm: Mapping[str, float] = field(default_factory=dict)

    @property
    def check(self) -> str:
        """All that a person should look at, or nothing."""
        return joined([f"doubtful: {listed(self.doubtful)}" if self.doubtful else "", self.cautions])

    @property
    def outside_norm(self) -> bool | None:
        """None if it has no value or no norm. The value counts as it is printed."""
        if self.value is None or self.usual is None:
            return None
        return not self.usual[0] <= round(self.value, 1) <= self.usual[1]

    def within(self, least: float, most: float) -> "Measure":
        """With that range as its norm."""
        return replace(self, usual=(least, most), norm=f"{least:g}" if least == most else f"{least:g} to {most:g}")

    def resting_on(self, teeth: Iterable[Tooth], *cautions: str) -> "Measure":
        """With the doubts about those teeth, and any other `cautions`."""
        return self._doubting((tooth.number for tooth in teeth if tooth.doubtful), cautions)

    def made_from(self, *parts: "Measure") -> "Measure":
        """With all that there is to check about those measures."""
        return self._doubting((number for part in parts for number in part.doubtful), (part.cautions for part in parts))

    def _doubting(self, numbers: Iterable[int], cautions: Iterable[str]) -> "Measure":
        doubtful = tuple(sorted({*self.doubtful, *numbers}))
        return replace(self, doubtful=doubtful, cautions=joined([self.cautions, *cautions]))


def listed(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, numbers))


def joined(clauses: Iterable[str]) -> str:
    """Each clause once, without the empty ones."""
    return "; ".join(dict.fromkeys(filter(None, "; ".join(clauses).split("; "))))
