"""Read a photograph's scale from a ruler. A wrong scale is worse than none, so what may be another unit gives none."""

from dataclasses import dataclass

import numpy as np

from skin3d_tf.rulers import graduation, setting
from skin3d_tf.rulers.combs import find_combs, halved_again_and_again
from skin3d_tf.rulers.ticks import HALF_LENGTH, Ticks, follow_ticks

SAME_SCALE = 1.1  # the ratio within which two readings agree
TENTH_OF_AN_INCH_MM = 2.54


@dataclass(frozen=True, eq=False)
class Ruler:
    """What was read of a ruler.

    Attributes:
        mm_per_pixel: The scale.
        ticks: (k, 2, 2), the x, y of both ends of each tick, in the photograph's pixels.
        millimetres: (k,), each tick's distance from the first whole millimetre's.
        glimpsed: Whether the frame hides its longer ticks, so that only their width and setting tell millimetres.
    """

    mm_per_pixel: float
    ticks: np.ndarray
    millimetres: np.ndarray
    glimpsed: bool = False

    @classmethod
    def of(cls, ticks: Ticks, places_mm: np.ndarray, *, glimpsed: bool = False) -> "Ruler":
        pitch_mm = np.ptp(places_mm) / np.ptp(ticks.numbers)
        return cls(float(pitch_mm / ticks.pitch_px), ticks.pixels(ticks.ends), places_mm, glimpsed)

    def contradicts(self, mm_per_pixel: float) -> bool:
        """Whether another scale cannot be right with it, even if its ticks are a dermoscope's tenths."""
        return not self.glimpsed and not any(_agree(self.mm_per_pixel, parts * mm_per_pixel) for parts in (1, 10))


def _agree(one: float, other: float) -> bool:
    return max(one / other, other / one) <= SAME_SCALE


def _in_full(rows: list[Ticks]) -> dict[Ruler, Ticks]:
    """Those with a metric pattern, but for the tenths of an inch on a ruler that has both."""
    read = {Ruler.of(ticks, places): ticks for ticks in rows if (places := graduation.millimetres(ticks)) is not None}
    tenths = [ruler.mm_per_pixel / TENTH_OF_AN_INCH_MM for ruler in read]
    return {ruler: ticks for ruler, ticks in read.items() if not any(_agree(ruler.mm_per_pixel, own) for own in tenths)}


def _glimpsed(image: np.ndarray, rows: list[Ticks]) -> dict[Ruler, Ticks]:
    """Those at the frame's edge, unless another stretch of the same pitch shows that they are no millimetres."""
    fitting = [
        ticks
        for ticks in rows
        if any(
            graduation.could_be_millimetres(ticks, side) and setting.lie_by_skin(image, ticks, side) for side in (0, 1)
        )
    ]
    others = [ticks.pitch_px for ticks in rows if fitting and ticks.dark and graduation.alternate(ticks)]
    return {
        Ruler.of(ticks, ticks.numbers.astype(float), glimpsed=True): ticks
        for ticks in fitting
        if not any(_agree(ticks.pitch_px, other) for other in others)
    }


def read_ruler(image: np.ndarray) -> Ruler | None:
    """The millimetre ruler in a (height, width, 3) uint8 photograph. None if there is none, or two disagree."""
    halvings = halved_again_and_again(image)
    strips = ((comb, comb.strip(halvings, HALF_LENGTH)) for comb in find_combs(halvings))
    rows = [
        ticks for comb, strip in strips for dark in (True, False) if (ticks := follow_ticks(comb, strip, dark=dark))
    ]
    readings = _in_full(rows) or _glimpsed(image, rows)
    scales = [ruler.mm_per_pixel for ruler in readings]
    if not readings or not _agree(max(scales), min(scales)):
        return None
    longest = max(readings, key=lambda ruler: len(ruler.ticks))
    return None if setting.may_be_tenths(image, readings[longest], longest.mm_per_pixel) else longest
