"""Whether the picture around some ticks makes sense if they are millimetres."""

import cv2
import numpy as np

from skin3d_tf.rulers.ticks import Ticks

SAMPLED_PX = 96  # the short side at which the picture as a whole is judged
MIDDLE = 0.6  # of the width and the height, where the lesion of a close-up is
SKIN_WARMER = 1.08  # red over blue
PALER = 1.25  # a ruler's paper over the skin beside it, in blue
INK_SHARE = 0.65  # of that paper's brightness, at most. A crease between two glints keeps more
BESIDE = np.array([0.7, 1.2, 1.7])  # pitches from a ruler's edge
# Read as millimetres, halves would make a close-up of 16 mm this wide, and few cameras come so near.
TIGHT_VIEW_MM = 32
# A dermoscope shows 6 to 35 mm and a lesion from 1 mm. Its scale may be in tenths, and is etched on its glass.
VIEWS_IN_TENTHS = (60, 350)
LESION_IN_TENTHS = 10
LARGEST_LESION_MM = 50
PAPER_BLUER = 1.2  # white paper is bluer than the skin by this, or brighter, and a black ruler far darker
BLACK_SHARE = 0.4
USUAL_LESION_MM = 3
FAINTEST_LESION = 0.07  # of its skin's green
PLAIN_LESION = 0.2


def _colour_at(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    x, y = pixels.reshape(-1, 2).clip(0, np.array(image.shape[1::-1]) - 1).astype(int).T
    return np.median(image[y, x], 0) + 1


def _paper(image: np.ndarray, ticks: Ticks) -> np.ndarray:
    return _colour_at(image, ticks.pixels(ticks.ends.mean(1, keepdims=True), further=0.5))


def _middle(layer: np.ndarray) -> np.ndarray:
    rows, columns = (np.array(layer.shape[:2]) * (1 - MIDDLE) / 2).astype(int)
    return layer[rows : len(layer) - rows, columns : layer.shape[1] - columns]


def _has_spot(green: np.ndarray, least_px: float, darker_by: float) -> bool:
    """Whether something at least so wide, near the middle, is darker than what lies to all sides of it."""
    around = np.exp(2j * np.pi * np.arange(8) / 8)
    for width_px in least_px * 1.3 ** np.arange(np.log(0.8 * min(green.shape) / least_px) / np.log(1.3)):
        smooth = cv2.GaussianBlur(green, (0, 0), width_px / 10)
        inside = cv2.dilate(smooth, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(0.7 * width_px) | 1,) * 2))
        shifts = np.rint(0.8 * width_px * np.c_[around.real, around.imag]).astype(int)
        outside = np.sort([np.roll(smooth, shift, (0, 1)) for shift in shifts], 0)[1]  # a pen line may cross one
        if _middle(inside < (1 - darker_by) * outside).any():
            return True
    return False


def _is_opaque(over_skin: np.ndarray) -> bool:
    """From the colour between the ticks, divided by the skin's."""
    red, green, blue = over_skin
    return bool(blue > PAPER_BLUER * min(red, 1) or green < BLACK_SHARE)


def may_be_tenths(image: np.ndarray, ticks: Ticks, mm_per_pixel: float) -> bool:
    """Whether it could be a dermoscope's picture, in which a scale in tenths makes a small lesion look huge.

    A scale on glass is believed only beside a plain lesion that is then of a usual size.
    """
    view_mm = min(image.shape[:2]) * mm_per_pixel
    if not VIEWS_IN_TENTHS[0] <= view_mm <= VIEWS_IN_TENTHS[1]:
        return False
    step = max(min(image.shape[:2]) // (2 * SAMPLED_PX), 1)
    small = cv2.resize(image[::step, ::step], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).astype("f4") + 1
    skin = np.percentile(_middle(small).reshape(-1, 3), 75, 0)
    paper, green, px_per_mm = _paper(image, ticks), small[..., 1], min(small.shape[:2]) / view_mm
    if _is_opaque(paper / skin):
        return _has_spot(green, LARGEST_LESION_MM * px_per_mm, PLAIN_LESION)
    large = _has_spot(green, LESION_IN_TENTHS * px_per_mm, FAINTEST_LESION)
    return large or not _has_spot(green, max(USUAL_LESION_MM * px_per_mm, 3), PLAIN_LESION)


def lie_by_skin(image: np.ndarray, ticks: Ticks, side: int) -> bool:
    """Whether ticks that point to `side` stand on the edge of a pale strip, on the skin of a tight close-up."""
    foot = np.median(ticks.ends[:, 1 - side])
    red, green, blue = _colour_at(image, ticks.pixels(foot + (-BESIDE if side else BESIDE)))
    tight = min(image.shape[:2]) <= TIGHT_VIEW_MM * ticks.pitch_px
    paper, ink = _paper(image, ticks), _colour_at(image, ticks.pixels(ticks.ends.mean(1, keepdims=True)))
    printed = paper[2] >= PALER * blue and ink[1] <= INK_SHARE * paper[1]
    return bool(tight and printed and red > green and red >= SKIN_WARMER * blue)
