"""Tell millimetres from all else that repeats, by the ticks alone. Lengths are in their pitches.

Every fifth or tenth millimetre stands out. On most inch rulers every second, fourth and eighth tick is longer, and on
cloth none is. Tenths of an inch have the pattern of millimetres, but their ticks are short and thin for their pitch.
"""

import statistics

import numpy as np
from scipy import ndimage

from skin3d_tf.rulers.ticks import FEWEST_TICKS, Ticks, line_through

SHORTEST_MM = 10
FEWEST_SHOWN = 10  # ticks whose length can be seen
RAGGED = 0.12  # how far a usual tick's ends, and the logarithm of its ink, lie from those of the others
LARGER_BY = 0.1  # the least share by which a marked tick exceeds the others
PLAINLY_LONGER = 1.2
# A ruler's shortest ticks are printed up to about 3.9 mm long and 0.33 mm wide. Set 2.54 mm apart, they stay under:
TENTHS_LENGTH = 1.55
TENTHS_WIDTH = 0.13
LENGTHS = (0.5, 7.0)
# Without the pattern, the width alone must tell: sixteenths of an inch are thinner, and stripes are half of a pitch.
GLIMPSED_WIDTHS = (0.2, 0.42)
GLIMPSED_LENGTH = 3.0


def _every(period: int, numbers: np.ndarray, sizes: np.ndarray, fewest: int = 2) -> np.ndarray | None:
    """The mask of every `period`-th tick, if those are larger than their neighbours and the others are not."""
    excess = sizes / ndimage.percentile_filter(sizes, 35, 7, mode="mirror") - 1
    for phase in range(period):
        marked = numbers % period == phase
        if marked.sum() < fewest or marked.all():
            continue
        # The fewer are marked, the likelier they are to stand out by chance.
        noise = np.percentile(np.abs(excess[~marked]), 75)
        larger = excess > max(LARGER_BY, (1 + 3 / marked.sum()) * noise, statistics.median_low(excess[marked]) / 2.5)
        strays = 0.13 * (~marked).sum() if larger[marked].sum() > 2 else 0  # two hairs can pass for two long ticks
        if larger[marked].sum() >= max(fewest, 0.7 * marked.sum()) and larger[~marked].sum() <= strays:
            return marked
    return None


def _lengths_shown(ticks: Ticks, side: int) -> np.ndarray:
    """NaN for a tick of which the frame leaves too little to say whether it is a longer one."""
    lengths, cut = ticks.lengths_towards(side), ticks.cut[:, side]
    longer = lengths > (np.inf if cut.all() else PLAINLY_LONGER * np.median(lengths[~cut]))
    return np.where(cut & ~longer, np.nan, lengths)


def _is_printed(along: np.ndarray, *measures: np.ndarray) -> bool:
    """Whether most ticks keep to a straight line in each measure, which the ribs of a collar and creases do not."""
    return all(np.median(np.abs(own - line_through(along, own))) <= RAGGED for own in measures)


def _is_metric(counted: np.ndarray, lengths: np.ndarray, inks: np.ndarray, *, tens: bool) -> bool:
    patterns = [(5, lengths, 2), (5, inks, 3), *[(10, lengths, 2)] * tens]
    return any(_every(period, counted, sizes, fewest) is not None for period, sizes, fewest in patterns)


def _has_the_build(length_mm: float, width_mm: float) -> bool:
    return LENGTHS[0] <= length_mm <= LENGTHS[1] and (length_mm > TENTHS_LENGTH or width_mm > TENTHS_WIDTH)


def _places_mm(ticks: Ticks, side: int) -> np.ndarray | None:
    lengths = _lengths_shown(ticks, side)
    shown = np.isfinite(lengths)
    if shown.sum() < FEWEST_SHOWN:
        return None
    numbers, lengths, inks = ticks.numbers[shown], lengths[shown], ticks.inks[shown]
    halves = _every(2, numbers, lengths)  # of millimetres, or of some part of an inch
    pitch_mm, whole = (1.0, np.ones(len(numbers), bool)) if halves is None else (0.5, halves)
    if pitch_mm * np.ptp(ticks.numbers) < SHORTEST_MM or whole.sum() < FEWEST_SHOWN:
        return None
    if not _is_printed(numbers[whole], ticks.ends[shown, 1 - side][whole], lengths[whole], np.log1p(inks[whole])):
        return None
    even, odd = (np.median(ticks.inks[ticks.numbers % 2 == phase]) for phase in (0, 1))
    alike = abs(even - odd) < odd * LARGER_BY / 2  # or these could be blurred half millimetres, with every tenth long
    metric = _is_metric((pitch_mm * numbers[whole]).astype(int), lengths[whole], inks[whole], tens=bool(alike))
    if metric and _has_the_build(pitch_mm * np.percentile(lengths[whole], 35), pitch_mm * ticks.width):
        return pitch_mm * (ticks.numbers - numbers[whole][0])
    return None


def millimetres(ticks: Ticks) -> np.ndarray | None:
    """Each tick's place in millimetres, if they have the pattern and the build of a metric ruler."""
    return next((places for side in (0, 1) if (places := _places_mm(ticks, side)) is not None), None)


def alternate(ticks: Ticks) -> bool:
    """Whether every second one is longer, as for halves of a millimetre or parts of an inch."""
    for side in (0, 1):
        lengths = _lengths_shown(ticks, side)
        numbers, lengths = ticks.numbers[np.isfinite(lengths)], lengths[np.isfinite(lengths)]
        longer = _every(2, numbers, lengths, 3) if len(numbers) >= FEWEST_TICKS else None
        if longer is not None and (~longer).sum() > 2 and _is_printed(numbers[~longer], lengths[~longer]):
            return True
    return False


def could_be_millimetres(ticks: Ticks, side: int) -> bool:
    """Whether the frame hides the pattern of bold ticks, which point to `side`, and what it shows fits millimetres."""
    if not (ticks.dark and GLIMPSED_WIDTHS[0] <= ticks.width <= GLIMPSED_WIDTHS[1]):
        return False
    lengths, cut = _lengths_shown(ticks, side), ticks.cut[:, side]
    if not LENGTHS[0] <= np.median(ticks.lengths_towards(side)) <= GLIMPSED_LENGTH:
        return False
    if not _is_printed(ticks.along, ticks.ends[:, 1 - side]):
        return False
    if cut.all():
        return True
    longer = lengths > PLAINLY_LONGER * np.median(lengths[~cut])
    fifths = ticks.numbers % 5 == np.arange(5)[:, None]
    return bool((cut | longer).any() and ((longer == fifths) | np.isnan(lengths)).all(1).any())
