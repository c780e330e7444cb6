"""Follow the ticks of a comb, and measure them. Lengths are in the comb's pitches."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from skin3d_tf.rulers.combs import HALF_WIDTH, PER_PITCH, Comb

HALF_LENGTH = 30  # the pitches that are read to each side of a comb's centre
FEWEST_TICKS = 6
MOST_MISSED = 2  # ticks in a row, under a hair or a glare
FAINTEST = 6.0  # a tick's contrast, in levels of 255
VOID = 20  # a darker level is the frame, or the black with which a turned picture was filled
INKED = 0.4  # of the usual tick's contrast
OFF_PITCH = 0.25  # how far from its place a tick is sought
UNEVEN = 0.07  # how far from its place the usual tick may lie
MOST_TAPER = 1.2  # of the pitch at one end against that at the other
PAST_THE_END = 0.4
MIDDLE = HALF_WIDTH * PER_PITCH


def line_through(along: np.ndarray, values: np.ndarray) -> np.ndarray:
    """At the same rising places, the straight line that most of the values follow."""
    half = len(along) // 2
    slope = np.median((values[half:] - values[:-half]) / (along[half:] - along[:-half]))
    return slope * along + np.median(values - slope * along)


@dataclass(frozen=True, eq=False)
class Ticks:
    """The k ticks that were followed along a comb.

    Attributes:
        comb: Where they were sought.
        numbers: (k,), counted from the first. One that is hidden is left out.
        along: (k,), each one's place on the comb's line.
        ends: (k, 2), how far each runs to either side of that line.
        cut: (k, 2), whether it leaves the picture there.
        inks: (k,), how much ink each has, so that a bolder one counts as a longer one does.
        width: The least that the usual one can have, whatever the blur.
        dark: Whether they are darker than their paper.
    """

    comb: Comb
    numbers: np.ndarray
    along: np.ndarray
    ends: np.ndarray
    cut: np.ndarray
    inks: np.ndarray
    width: float
    dark: bool

    @property
    def pitch_px(self) -> float:
        return float(np.polyfit(self.numbers, self.along, 1)[0] * self.comb.pitch_px)

    def lengths_towards(self, side: int) -> np.ndarray:
        """(k,), from their common foot, so that a hair or a pen line beyond that foot adds nothing."""
        foot = line_through(self.along, self.ends[:, 1 - side])
        return np.abs(self.ends[:, side] - foot).clip(1 / PER_PITCH)

    def pixels(self, across: np.ndarray | float, further: float = 0.0) -> np.ndarray:
        """(k, c, 2): the x and y of places that lie `across` (k, c) the line, and `further` along it than each tick."""
        places = np.stack(np.broadcast_arrays(self.along[:, None] + further, across), 2)
        return self.comb.centre + places @ self.comb.axes


def _ink(strip: np.ndarray) -> np.ndarray:
    """How much darker each sample is than the paper to both sides of it. Edges and long lines give nothing."""
    smooth = cv2.GaussianBlur(strip, (0, 0), 0.6, sigmaY=1.0)
    return cv2.morphologyEx(smooth, cv2.MORPH_BLACKHAT, np.ones((1, PER_PITCH + 1), np.uint8))


def _follow(line: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """From the middle of a line of ink outwards: the ticks' numbers, and their columns."""
    peaks = 1 + np.flatnonzero((line[1:-1] > np.maximum(line[:-2], least)) & (line[1:-1] >= line[2:]))
    if not len(peaks):
        return peaks, peaks
    before, own, after = line[peaks - 1], line[peaks], line[peaks + 1]
    places = peaks + (after - before) / (2 * (2 * own - before - after))  # a parabola's top
    near = np.argsort(np.abs(places - len(line) // 2))[:5]
    in_step = np.cos(2 * np.pi * (places[near, None] - places[near]) / PER_PITCH).sum(1)
    ticks = {0: places[near[in_step.argmax()]]}
    for way in (1, -1):
        last = 0
        for number in range(way, way * HALF_LENGTH, way):
            misses = np.abs(places - ticks[last] - (number - last) * PER_PITCH)
            if misses.min() < OFF_PITCH * PER_PITCH:
                ticks[last := number] = places[misses.argmin()]
            elif abs(number - last) > MOST_MISSED:
                break
    numbers = np.array(sorted(ticks))
    return numbers - numbers[0], np.array([ticks[number] for number in numbers])


def _is_even(numbers: np.ndarray, columns: np.ndarray, line: np.ndarray) -> bool:
    """Whether the ticks keep their pitch, as far as a slight tilt allows, with nothing between them."""
    curve = np.polynomial.Polynomial.fit(numbers, columns, 2)
    pitches = curve.deriv()(numbers[[0, -1]])
    on_ticks = line[np.rint(columns).astype(int)]
    between = ndimage.maximum_filter1d(line, 3)[np.rint(columns[:-1] + PER_PITCH / 2).astype(int)]
    return bool(
        np.median(np.abs(curve(numbers) - columns)) < UNEVEN * PER_PITCH
        and pitches.max() < MOST_TAPER * pitches.min()
        and np.median(between) < INKED * np.median(on_ticks)
        and len(numbers) > 0.8 * numbers[-1]
    )


def _ends(ink: np.ndarray, columns: np.ndarray, least: float) -> np.ndarray:
    """(k, 2): where each tick's ink ends to both sides of the middle row, in pitches from it."""
    bare = ndimage.maximum_filter1d(ink, 3, axis=1)[:, np.rint(columns).astype(int)] < least
    bare[[0, -1]] = True
    return np.c_[-bare[MIDDLE::-1].argmax(0), bare[MIDDLE:].argmax(0)] / PER_PITCH


def _ink_on(ink: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> np.ndarray:
    across = ndimage.uniform_filter1d(ink, PER_PITCH * 3 // 4, axis=1)[:, np.rint(columns).astype(int)]
    rows = (np.arange(len(ink))[:, None] - MIDDLE) / PER_PITCH
    return (across * ((rows >= ends[:, 0]) & (rows <= ends[:, 1]))).sum(0)


def _cut(paper: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> np.ndarray:
    rows = np.rint(MIDDLE + PER_PITCH * np.add(ends, [-PAST_THE_END, PAST_THE_END])).astype(int).clip(0, len(paper) - 1)
    beside = np.rint(columns).astype(int)[:, None]
    return ndimage.maximum_filter1d(paper, PER_PITCH // 2, axis=1)[rows, beside] < VOID


def _blur(shade: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> float:
    """The width that a line of none would seem to have: the length over which the ticks fade at their ends."""
    at = np.rint(columns).astype(int)
    before, own, after = (shade.take(at + way * (PER_PITCH // 2), 1, mode="clip") for way in (-1, 0, 1))
    depths = (before + after) / 2 - own
    rows = np.rint(MIDDLE + PER_PITCH * ends[..., None] + np.arange(-4, 5)).astype(int).clip(0, len(shade) - 1)
    fading = np.median(depths[rows, np.arange(len(at))[:, None, None]], 0)
    steepest = np.abs(np.diff(fading)).max(1).min()
    return float(fading.max() / max(steepest, 1e-3) / PER_PITCH)


def _width(shade: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> float:
    """The larger of two lower bounds: the light that a tick takes, and the width that is seen, less the blur."""
    row = round(MIDDLE + PER_PITCH * np.median(ends, 0).mean())
    offsets = np.arange(PER_PITCH) - PER_PITCH // 2
    levels = np.interp(columns[:, None] + offsets, np.arange(shade.shape[1]), shade[row - 1 : row + 2].mean(0))
    profile = np.median(levels, 0)
    paper = max(profile[[0, 1, -1]].mean(), 1)
    taken = paper - profile.mean()
    seen = max(taken, 0) / max(paper - profile.min(), 1)
    return float(max(taken / paper, np.sqrt(max(seen**2 - _blur(shade, columns, ends) ** 2, 0))))


def follow_ticks(comb: Comb, strip: np.ndarray, *, dark: bool) -> Ticks | None:
    """The even row of ticks along the middle of a comb's strip, if there is one."""
    shade = strip if dark else 255 - strip
    line = _ink(shade[MIDDLE - 4 : MIDDLE + 5])[3:6].mean(0)
    middle = line[(HALF_LENGTH - 4) * PER_PITCH : (HALF_LENGTH + 4) * PER_PITCH]
    least = INKED * float(np.median(middle.reshape(-1, PER_PITCH).max(1)))
    numbers, columns = _follow(line, max(least, FAINTEST))
    if len(numbers) < FEWEST_TICKS or not _is_even(numbers, columns, line):
        return None
    ink = _ink(shade)
    ends = _ends(ink, columns, least)
    along = columns / PER_PITCH - HALF_LENGTH
    measures = _cut(shade, columns, ends), _ink_on(ink, columns, ends), _width(shade, columns, ends)
    return Ticks(comb, numbers, along, ends, *measures, dark)
