"""Divide the light out of a patch of skin, so that what is left is pigment."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from scipy.special import ndtri

from skin3d_tf.skin.lines import filled

GREY = np.full(3, 1 / 3)
FAINTEST_HUE = 0.03  # a lesion that differs less from its skin is taken to be dark
MEDIAN_ROUNDS = 3  # a shadow's edge has run straight through a gap after so many


def blurred(image: np.ndarray, variance_px: float) -> np.ndarray:
    """By a Gaussian of that variance, unless it is negligible or negative."""
    return cv2.GaussianBlur(image, (0, 0), float(np.sqrt(variance_px))) if variance_px > 0.05 else image


@cache
def radii(side: int) -> np.ndarray:
    """Each pixel's distance from the middle of a patch."""
    ticks = np.arange(side, dtype="f4") - (side - 1) / 2
    return np.hypot(ticks, ticks[:, None])


def robust_spread(values: np.ndarray) -> float:
    """The standard deviation of normal values, from the third that lie nearest their median. The rest may be spots."""
    if not values.size:
        return np.inf
    deviations = np.abs(values - np.partition(values, len(values) // 2)[len(values) // 2])
    return float(np.partition(deviations, len(values) // 3)[len(values) // 3] / ndtri(2 / 3))


def hue_of(darkening: np.ndarray, core: np.ndarray) -> np.ndarray:
    """The weights (3,) on the channels that bring out what lies in the `core`, be it brown, pink or pale."""
    mean = darkening[core].mean(0) + GREY * FAINTEST_HUE
    return mean / (np.sqrt(3) * np.linalg.norm(mean) + 1e-9)


def along(darkening: np.ndarray, hue: np.ndarray) -> np.ndarray:
    """(side, side): how much of that hue each pixel has. It is called darkness, as most lesions are dark."""
    return cv2.transform(darkening, hue[None].astype("f4"))


def _medians(cells: np.ndarray, half: int) -> np.ndarray:
    extended = cv2.copyMakeBorder(cells, half, half, half, half, cv2.BORDER_REFLECT)
    return cv2.medianBlur(extended, 2 * half + 1)[half:-half, half:-half]


def skin_under(patch: np.ndarray, gaps: np.ndarray, window_px: float) -> np.ndarray:
    """(side, side, 3): the colour that bare skin would have, from the pixels outside the `gaps`.

    It is a running median, which spots do not move, and which keeps the edge of a shadow sharp.
    """
    size = (len(patch) + 1) // 2, (len(patch) + 1) // 2
    cells = cv2.resize(filled(patch.astype("f4"), gaps), size, interpolation=cv2.INTER_AREA)
    unknown = cv2.resize(gaps.astype("f4"), size, interpolation=cv2.INTER_AREA) > 0.5
    levels = 250 / (cells.max((0, 1)) + 1)  # OpenCV's median takes bytes, of which dark skin would use few
    skin = known = np.rint(cells * levels).astype(np.uint8)
    for _ in range(MEDIAN_ROUNDS if unknown.any() else 1):
        skin = _medians(np.where(unknown[..., None], skin, known), max(round(window_px / 4), 1))
    return cv2.resize(blurred(skin / levels, 0.5), patch.shape[:2])


@dataclass(frozen=True, eq=False)
class Unlit:
    """A patch with its light divided out.

    Attributes:
        darkening: (side, side, 3), the share of the skin's brightness that each pixel lacks.
        skin: (side, side, 3), the colour that the skin would have there, from 0 to 255.
    """

    darkening: np.ndarray
    skin: np.ndarray

    @classmethod
    def of(cls, patch: np.ndarray, not_skin: np.ndarray, window_px: float) -> "Unlit":
        """The light is that of the skin within `window_px`, apart from what is known to be `not_skin`."""
        skin = skin_under(patch, not_skin, window_px) + 1
        return cls(1 - (patch + np.float32(1)) / skin, skin)
