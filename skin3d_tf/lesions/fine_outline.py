"""Follow a lesion's edge where a close-up shows it: into its tips, and around the paler parts of a many-coloured one.

The usual outline is made for a few blurred pixels. It is smooth, and lies where the lesion has half its depth.
"""

from dataclasses import replace

import cv2
import numpy as np

from skin3d_tf.lesions import outline as coarse
from skin3d_tf.lesions.outline import Outline
from skin3d_tf.skin.atlas import covered
from skin3d_tf.skin.lines import disc, widened

ZOOM = 2  # of its patch against the usual one
LEAST_PX = 30  # across a lesion in a close-up,
LEAST_SHARE = 0.06  # and of the picture's short side. On a face a mole of 10 mm takes half that
# These were set on the training patients of PAD-UFES-20. Lengths are in the lesion's radii.
BLUR = 0.035
NARROWEST_ARM = 0.15
EDGE_WIDTH = 0.3
EDGE_LEVEL = 0.45  # of the greatest depth within that width
PALEST = 0.25  # of the lesion's usual depth
DEEPEST = 0.65  # likewise, that is asked of a faint one on mottled skin
OVER_MOTTLE = 3.0
REACH = 1.12  # times the half sides of its box
MOST_CUT = 0.4  # of its edge. If the reach cuts more, the box held only a part,
FURTHER = 0.5  # and the reach is widened by this
RING_WIDTH = 0.6  # of the skin beyond the reach, which it is compared with


def is_close_up(diameter_px: float, image: np.ndarray) -> bool:
    return diameter_px >= max(LEAST_PX, LEAST_SHARE * min(image.shape[:2]))


def _in_box(side: int, half_sides: np.ndarray) -> np.ndarray:
    """A box about the middle, with its corners rounded off."""
    x, y = (np.abs(np.arange(side) - (side - 1) / 2) / half_sides[:, None]) ** 4
    return x + y[:, None] <= 1


def _standing_out(depth: np.ndarray, known: np.ndarray, ring: np.ndarray, radius: float) -> np.ndarray:
    """The pixels that are deeper than the skin's mottle, and are not the blur beside a deeper part."""
    usual = float(np.median(depth[known]))
    least = np.clip(OVER_MOTTLE * coarse.mottle(depth, ring), PALEST * usual, DEEPEST * usual)
    beside = disc(int(2 * EDGE_WIDTH * radius) | 1)
    sharp = (depth > np.maximum(least, EDGE_LEVEL * cv2.dilate(depth, beside))).view(np.uint8)
    arm = disc(int(NARROWEST_ARM * radius) | 1)
    joined = cv2.morphologyEx(cv2.morphologyEx(sharp, cv2.MORPH_OPEN, arm) | known, cv2.MORPH_CLOSE, beside)
    return cv2.morphologyEx(joined & (depth > least), cv2.MORPH_OPEN, arm).view(bool) | known


def _within(image: np.ndarray, known: Outline, reach: np.ndarray, radius: float) -> Outline:
    """A `known` part of a lesion, with all that belongs to it within `reach`."""
    outside = cv2.distanceTransform((~reach).view(np.uint8), cv2.DIST_L2, 3) / radius
    shown = image.any(2)
    ring = np.flatnonzero(shown & (outside > 0) & (outside < RING_WIDTH))
    if not len(ring):
        return known
    skin = coarse.skin_around(image, ring)
    gain = cv2.divide(image, skin)
    gain[~(shown | known.mask)] = 1
    depth = cv2.GaussianBlur(coarse.depth_towards(gain, known.mask), (0, 0), BLUR * radius)
    mask = coarse.middle_pieces(_standing_out(depth, known.mask, ring, radius) & reach, known.mask)
    return Outline.of(mask, depth, image, skin)


def _runs_on(mask: np.ndarray, reach: np.ndarray) -> bool:
    """Whether much of its edge is only that of the reach."""
    edge = widened(mask, 1) & ~mask
    return bool(np.count_nonzero(edge & ~reach) > MOST_CUT * np.count_nonzero(edge))


def finer(rough: Outline, patch: np.ndarray, half_sides: np.ndarray, step_mm: float | None) -> Outline:
    """An outline in a patch with `ZOOM` times the pixels, in which the lesion's box has these half sides."""
    mask = cv2.resize(rough.mask.astype("f4"), patch.shape[1::-1]) > 0.5
    known = replace(rough, mask=mask, area=float(np.count_nonzero(mask)))
    radius = max(known.radius, float(np.sqrt(half_sides.prod())))
    image = coarse.without_lines(patch, radius, step_mm) * np.float32(1 / 255)
    image[~covered(patch)] = 0
    reach = _in_box(len(patch), REACH * half_sides) | mask
    boxed = _within(image, known, reach, radius)
    if not _runs_on(boxed.mask, reach):
        return boxed
    reach = widened(reach, FURTHER * radius)
    whole = _within(image, known, reach, radius)
    return boxed if _runs_on(whole.mask, reach) else whole  # what has no edge further out either is shade or ink
