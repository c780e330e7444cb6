"""Find the dark lines that lie on skin, which are hairs and ink, and paint the skin under them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

# Brightness is taken in logarithms, so that shade and skin tone do not matter. The offset quiets the noise of black.
LEVELS_PER_NAT = 90
LOG_LEVELS = np.rint(LEVELS_PER_NAT * np.log1p(np.arange(256) / 20)).astype(np.uint8)
DIRECTIONS = 12
BOLD = 0.7  # the depth of a line whose blur reaches a pixel further
COARSER_WEIGHT = 0.05  # in filling a gap, of skin that is twice as far away
PATCH_MM = 4.0  # lines that fill a disc this wide are cloth, scalp or a rough mole, with no skin between to paint from
CELL_PX = 32
WHOLE_PX = 256  # an image up to this size is not worth parting
OVER_GRAIN = 2.0  # a line is this many times as deep as the image's usual furrow


@dataclass(frozen=True)
class Stroke:
    """A kind of line.

    Attributes:
        width_mm: It is narrower than this.
        run_mm: It is nearly straight over this distance, which no spot beside it is.
        length_mm: Its ends are at least this far apart.
        depth: It is this much darker than both its sides, in log brightness.
    """

    width_mm: float
    run_mm: float
    length_mm: float
    depth: float


HAIR = Stroke(width_mm=1.6, run_mm=2.5, length_mm=6.0, depth=0.06)  # a lens makes it ten times its true width
INK = Stroke(width_mm=3.5, run_mm=5.0, length_mm=10.0, depth=0.15)


def _odd(length_px: float, least: int) -> int:
    return max(int(length_px) | 1, least)


@cache
def disc(diameter_px: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter_px, diameter_px))


def widened(mask: np.ndarray, radius_px: float) -> np.ndarray:
    """By at least a pixel."""
    return cv2.dilate(mask.view(np.uint8), disc(2 * max(round(radius_px), 1) + 1)).view(bool)


@cache
def _runs(length_px: int) -> list[np.ndarray]:
    """A straight line in each direction."""
    half = length_px // 2
    ends = np.exp(1j * np.pi * np.arange(DIRECTIONS) / DIRECTIONS)[:, None] * np.linspace(-half, half, 2 * length_px)
    runs = np.zeros((DIRECTIONS, length_px, length_px), np.uint8)
    runs[
        np.arange(DIRECTIONS)[:, None], half + np.rint(ends.imag).astype(int), half + np.rint(ends.real).astype(int)
    ] = 1
    return list(runs)


def _long_pieces(mask: np.ndarray, length_px: float, beyond: np.ndarray | None) -> np.ndarray:
    """OpenCV's own statistics of the pieces take five times as long as labelling them."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    pixels = np.flatnonzero(mask)
    pieces = labels.take(pixels)
    lows, highs = np.full((2, count), mask.size), np.zeros((2, count), int)
    for low, high, along in zip(lows, highs, np.divmod(pixels, mask.shape[1])):
        np.minimum.at(low, pieces, along)
        np.maximum.at(high, pieces, along)
    kept = np.hypot(*(highs - lows + 1)) > length_px
    if beyond is not None:
        kept &= np.bincount(pieces[beyond.take(pixels)], minlength=count) > length_px / 2
    long = np.zeros(mask.shape, bool)
    long.put(pixels[kept[pieces]], True)
    return long


def _parts(mask: np.ndarray, margin_px: float) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """Boxes that hold a mask with a margin, each with its own share of the mask. Most skin has no line to work on."""
    if max(mask.shape) <= WHOLE_PX:
        yield np.s_[:, :], mask
        return
    rows, columns = np.divmod(np.flatnonzero(mask), mask.shape[1])
    cells = np.zeros(np.array(mask.shape) // CELL_PX + 1, np.uint8)
    cells[rows // CELL_PX, columns // CELL_PX] = 1
    around = cv2.dilate(cells, None, iterations=int(np.ceil(margin_px / CELL_PX)))
    _, groups, stats, _ = cv2.connectedComponentsWithStats(around)
    owners = groups[rows // CELL_PX, columns // CELL_PX]
    for group, (left, top, width, height) in enumerate(CELL_PX * stats[1:, :4], 1):
        box = np.s_[top : top + height, left : left + width]
        own = np.zeros_like(mask[box])
        own[rows[owners == group] - top, columns[owners == group] - left] = True
        yield box, own


def _straight_lines(
    ridges: np.ndarray, within: np.ndarray, least: int, run_px: int, length_px: float, beyond: np.ndarray | None
) -> np.ndarray:
    """Those among the `ridges` that are at `least` so deep, and lie `within` a mask."""
    straight = np.zeros_like(ridges)
    for run in _runs(run_px):
        cv2.max(straight, cv2.morphologyEx(ridges, cv2.MORPH_OPEN, run, borderType=cv2.BORDER_REFLECT), straight)
    if not (lines := _long_pieces(within & (straight > least), length_px, beyond)).any():
        return lines
    # Ends, bends and crossings are not straight, but are as deep. What is far less deep is a spot beside the line.
    depths = straight * lines
    depths *= depths > cv2.dilate(depths, disc(11)) // 2
    for _ in range(3):
        depths = cv2.dilate(depths, disc(5))
        lines = (depths > 0) & (ridges > depths // 2)
        bold = depths > BOLD * LEVELS_PER_NAT
        depths *= lines
    return widened(lines, 1) | (widened(lines, 2) & (ridges > least) & bold)


def lines_in(image: np.ndarray, pixel_mm: float, stroke: Stroke, beyond: np.ndarray | None = None) -> np.ndarray:
    """Where a uint8 RGB image has lines of that kind, with their blurred sides.

    With `beyond`, a line must reach into that mask. So nothing that lies wholly on a lesion is taken for one.
    """
    brightness = cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), LOG_LEVELS)
    across = disc(_odd(stroke.width_mm / pixel_mm + 1, 3))
    lightest = cv2.dilate(brightness, across)
    ridges = cv2.erode(lightest, across) - brightness
    ridges *= ridges >= (lightest - brightness) // 3  # the bend of a black spot's edge is dark on one side alone
    least = int(max(stroke.depth * LEVELS_PER_NAT, OVER_GRAIN * float(np.median(ridges[::3, ::3]))))
    run_px = _odd(stroke.run_mm / pixel_mm, 7)
    length_px = stroke.length_mm / pixel_mm
    if not (long := _long_pieces(ridges > least, length_px, beyond)).any():
        return long
    lines = np.zeros_like(long)
    for box, own in _parts(long, run_px):
        lines[box] |= _straight_lines(
            ridges[box], own, least, run_px, length_px, None if beyond is None else beyond[box]
        )
    return lines


def _spread(layers: np.ndarray) -> np.ndarray:
    """Weighted colours and their weights, with a little of each coarser image added, so that none is left empty."""
    if min(layers.shape[:2]) < 3:
        return layers + layers.mean((0, 1)) * np.float32(1e-3)
    coarser = cv2.pyrUp(_spread(cv2.pyrDown(layers)), dstsize=layers.shape[1::-1])
    return cv2.scaleAdd(coarser, COARSER_WEIGHT, layers)


def filled(image: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """A uint8 or float32 image of three channels, with its `gaps` painted from what lies nearest around them."""
    if not gaps.any() or gaps.all():
        return image
    layers = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA).astype("f4", copy=False)
    layers[..., 3] = 1
    layers[gaps] = 0
    around = _spread(layers)[gaps]
    painted = image.copy()
    painted[gaps] = around[:, :3] / around[:, 3:] + 0.5 * (image.dtype == np.uint8)
    return painted


def shaven(image: np.ndarray, pixel_mm: float) -> np.ndarray:
    """A uint8 RGB image without its dark hairs. The paint comes from beyond their blur, or it would leave spots."""
    hair = lines_in(image, pixel_mm, HAIR)
    patch = disc(_odd(PATCH_MM / pixel_mm, 3))
    painted = image.copy()
    for box, own in _parts(hair, PATCH_MM / pixel_mm):
        patches = cv2.morphologyEx(own.view(np.uint8), cv2.MORPH_OPEN, patch).view(bool)
        own = own & ~widened(patches, HAIR.width_mm / pixel_mm)
        np.copyto(painted[box], filled(image[box], widened(own, 1)), where=own[..., None])
    return painted
