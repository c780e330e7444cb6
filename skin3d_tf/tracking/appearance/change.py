"""What has changed between two sightings of a lesion, or why that could not be told."""

from dataclasses import dataclass, replace

import numpy as np

# between two diameters that a table gives
LISTED_NOISE_SHARE = 0.11
LISTED_NOISE_MM = 0.4


@dataclass(frozen=True)
class Region:
    """Where one `kind` of change is. `outline` has x and y in shares of the side of the later aligned crop."""

    kind: str
    outline: list[list[float]]


@dataclass(frozen=True)
class Change:
    """What differs between two sightings of a lesion. A figure is None where it could not be taken.

    Attributes:
        diameter_mm: The later diameter less the earlier.
        colour: The CIELAB distance between the two mean colours.
        kinds: What changed beyond the noise, a word for each.
        ratio: The later diameter over the earlier, which needs no scale.
        reason: Why the two could not be compared, in words. Empty if they were.
        regions: Where the changes are.
    """

    diameter_mm: float | None = None
    colour: float | None = None
    kinds: tuple[str, ...] = ()
    ratio: float | None = None
    reason: str = ""
    regions: tuple[Region, ...] = ()

    @property
    def compared(self) -> bool:
        return not self.reason or bool(self.kinds)

    def also(self, *kinds: str) -> "Change":
        return replace(self, kinds=tuple(dict.fromkeys((*self.kinds, *kinds))))


NOTHING_TO_COMPARE = Change(reason="it was not seen at two visits")


def compare_diameters(before_mm: float, after_mm: float, scale: float) -> Change:
    """The change between two listed diameters, where there is no skin to compare.

    The later scan is `scale` times the earlier's size. A diameter that has changed by just that was measured on it.
    """
    if abs(np.log(after_mm / before_mm / scale)) < abs(np.log(scale)) / 2:
        after_mm /= scale
    growth = after_mm - before_mm
    beyond_noise = abs(growth) > LISTED_NOISE_SHARE * (before_mm + after_mm) / 2 + LISTED_NOISE_MM
    kinds = ("grew" if growth > 0 else "shrank",) if beyond_noise else ()
    return Change(round(growth, 3), None, kinds, round(after_mm / before_mm, 3))
