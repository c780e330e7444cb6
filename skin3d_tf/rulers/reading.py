"""Tell a millimetre ruler from all else that repeats: its ticks are even, and every fifth or tenth stands out.

On an inch ruler every second, fourth and eighth is longer, and on cloth none is. A wrong scale is worse than none, so
whatever lacks the pattern is passed over.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from skin3d_tf.rulers.combs import HALF_WIDTH, PER_PITCH, Comb, find_combs, halved_again_and_again

HALF_LENGTH = 30  # the pitches that are read to each side of a comb's centre
SHORTEST_MM = 10
FEWEST_TICKS = 10
LARGER_BY = 0.1  # the least share by which a marked tick exceeds the others
MOST_MISSED = 2  # ticks in a row, under a hair or a glare
FAINTEST = 6.0  # a tick's contrast, in levels of 255
INKED = 0.4  # of the usual tick's contrast
# In pitches:
OFF_PITCH = 0.25  # how far from its place a tick is sought
UNEVEN = 0.07  # how far from its place the usual tick may lie
SHORTEST = 0.5
SAME_SCALE = 1.1  # the ratio within which two readings agree, and the two ends of one
MIDDLE = HALF_WIDTH * PER_PITCH


@dataclass(frozen=True, eq=False)
class Ruler:
    """What was read of a ruler.

    Attributes:
        mm_per_pixel: The scale.
        ticks: (k, 2, 2), the x, y of both ends of each tick, in the photograph's pixels.
        millimetres: (k,), each tick's distance from the first whole millimetre's.
    """

    mm_per_pixel: float
    ticks: np.ndarray
    millimetres: np.ndarray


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
        and pitches.max() < SAME_SCALE**2 * pitches.min()
        and np.median(between) < INKED * np.median(on_ticks)
        and len(numbers) > 0.8 * numbers[-1]
    )


def _ends(ink: np.ndarray, columns: np.ndarray, least: float) -> np.ndarray:
    """(k, 2): where each tick's ink ends to both sides of the middle row, in pitches from it."""
    bare = ndimage.maximum_filter1d(ink, 3, axis=1)[:, np.rint(columns).astype(int)] < least
    bare[[0, -1]] = True
    return np.c_[-bare[MIDDLE::-1].argmax(0), bare[MIDDLE:].argmax(0)] / PER_PITCH


def _every(period: int, numbers: np.ndarray, sizes: np.ndarray, fewest: int = 2) -> np.ndarray | None:
    """The mask of every `period`-th tick, if those are larger than their neighbours and the others are not."""
    excess = sizes / ndimage.percentile_filter(sizes, 35, 7, mode="mirror") - 1
    for phase in range(period):
        marked = numbers % period == phase
        if marked.sum() < fewest or marked.all():
            continue
        # The fewer are marked, the likelier they are to stand out by chance.
        noise = np.percentile(np.abs(excess[~marked]), 75)
        larger = excess > max(LARGER_BY, (1 + 3 / marked.sum()) * noise, np.median(excess[marked]) / 2.5)
        strays = 0.13 * (~marked).sum() if larger[marked].sum() > 2 else 0  # two hairs can pass for two long ticks
        if larger[marked].sum() >= max(fewest, 0.7 * marked.sum()) and larger[~marked].sum() <= strays:
            return marked
    return None


def _ink_on(ink: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """How much ink each tick has, so that a bolder one counts as a longer one does."""
    across = ndimage.uniform_filter1d(ink, PER_PITCH * 3 // 4, axis=1)[:, np.rint(columns).astype(int)]
    rows = (np.arange(len(ink))[:, None] - MIDDLE) / PER_PITCH
    return (across * ((rows >= ends[:, 0]) & (rows <= ends[:, 1]))).sum(0)


def _millimetres(numbers: np.ndarray, lengths: np.ndarray, inks: np.ndarray) -> np.ndarray | None:
    """Each tick's place in millimetres, if the ticks have a metric pattern."""
    halves = _every(2, numbers, lengths)  # of millimetres, or of some part of an inch
    whole = np.ones(len(numbers), bool) if halves is None else halves
    places = numbers / (1 if halves is None else 2)
    if np.ptp(places) < SHORTEST_MM:
        return None
    counted = places[whole].astype(int)
    patterns = [(5, lengths, 2), (5, inks, 3)]
    even, odd = (np.median(inks[numbers % 2 == phase]) for phase in (0, 1))
    if abs(even / odd - 1) < LARGER_BY / 2:  # or these could be blurred half millimetres, of which every tenth is long
        patterns.append((10, lengths, 2))
    metric = any(_every(period, counted, sizes[whole], fewest) is not None for period, sizes, fewest in patterns)
    return places - places[whole][0] if metric else None


def _read(comb: Comb, strip: np.ndarray) -> Ruler | None:
    """The ruler of dark ticks along the middle of a strip, if it is one."""
    ink = _ink(strip)
    line = ink[MIDDLE - 1 : MIDDLE + 2].mean(0)
    middle = line[(HALF_LENGTH - 4) * PER_PITCH : (HALF_LENGTH + 4) * PER_PITCH]
    contrast = float(np.median(middle.reshape(-1, PER_PITCH).max(1)))
    numbers, columns = _follow(line, max(INKED * contrast, FAINTEST))
    if len(numbers) < FEWEST_TICKS or not _is_even(numbers, columns, line):
        return None
    ends = _ends(ink, columns, INKED * contrast)
    lengths = np.ptp(ends, axis=1).clip(1 / PER_PITCH)
    places_mm = _millimetres(numbers, lengths, _ink_on(ink, columns, ends))
    if places_mm is None or np.median(lengths) < SHORTEST:
        return None
    along = columns / PER_PITCH - HALF_LENGTH
    ticks = comb.centre + np.stack(np.broadcast_arrays(along[:, None], ends), 2) @ comb.axes
    pixels_per_mm = np.polyfit(places_mm, along, 1)[0] * comb.pitch_px
    return Ruler(float(1 / pixels_per_mm), ticks, places_mm)


def read_ruler(image: np.ndarray) -> Ruler | None:
    """The millimetre ruler in a (height, width, 3) uint8 photograph. None if there is none, or two disagree."""
    halvings = halved_again_and_again(image)
    strips = ((comb, comb.strip(halvings, HALF_LENGTH)) for comb in find_combs(halvings))
    readings = [ruler for comb, strip in strips for shade in (strip, -strip) if (ruler := _read(comb, shade))]
    scales = [ruler.mm_per_pixel for ruler in readings]
    if not readings or max(scales) > SAME_SCALE * min(scales):
        return None
    return max(readings, key=lambda ruler: len(ruler.ticks))
