"""A photograph at the size at which it is aligned, with its grain: the skin's pores, fine creases and mottling."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.skin.lines import widened
from skin3d_tf.skin.skins import TOWARDS_CAMERA, WARMER, PhotographedSkin
from skin3d_tf.tracking.register.ties import MID_GREY, Ties
from skin3d_tf.tracking.register.warp import OWN_MM, Sites, Warp

WORKING_PX = 1200  # the long side, at which a portrait still shows pores
SURROUND_PX = 11  # the grain is what differs from the median over this, which leaves no halo beside an edge
FINEST_PX = 0.9  # the Gaussian that takes out the sensor's noise
WELL_LIT = 150  # the grey level of skin for which that is enough
MOST_FINEST_PX = 1.7
CONTRAST_PX = 3.5  # the one over which contrast is evened
BLACK_LEVELS = 8  # are added to a brightness, to quiet the noise of black
QUIETEST = 0.004  # in log brightness: one step of an 8-bit image at middle grey. Less is not raised to full contrast
CONTOUR_STEP = 0.05  # in log brightness, over five pixels
CONTOUR_PX = 60  # a step that runs on for longer is no lesion's edge
GRAIN_LEVELS = 40  # of a byte, for a standard deviation
MOST_OWN = 3  # ties within `OWN_MM` of a place, of the ten that a warp looks at
COLOUR_PX = 9  # over which a colour is taken


def on_the_plane(points: np.ndarray) -> Sites:
    """Points (k, 2) of a photograph, in its millimetres."""
    return Sites(np.c_[points, np.zeros(len(points))], np.tile(TOWARDS_CAMERA, (len(points), 1)))


def _without_steps(median: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """A median of bytes moves in whole levels. Where the mean is within about a level of it, the mean is taken."""
    excess = cv2.GaussianBlur(grey.astype("f4"), (0, 0), CONTRAST_PX) - median
    return median + excess * np.exp(-0.7 * excess**2)


def _contours(median: np.ndarray) -> np.ndarray:
    """Where one surface ends in front of another. That is other skin in each view, yet looks the same in all."""
    brightness = cv2.LUT(median, np.log(np.arange(256, dtype="f4") + BLACK_LEVELS))
    steps = cv2.morphologyEx(brightness, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) > CONTOUR_STEP
    _, pieces, extents, _ = cv2.connectedComponentsWithStats(steps.view(np.uint8))
    return widened(steps & (extents[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) > CONTOUR_PX)[pieces], 2)


@dataclass(frozen=True, eq=False)
class Picture:
    """`warm` is where it has the colour of skin, of any tone.

    One that is matched `from_any_side` has no grain on contours. Between like views, those of eyes and lips help.
    """

    grey: np.ndarray
    warm: np.ndarray
    pixel_mm: float
    from_any_side: bool = False
    finest_px: float = FINEST_PX

    @classmethod
    def of(cls, skin: PhotographedSkin) -> "Picture":
        """Rulers, gowns and walls are not warm, and so cannot join the pictures of two people."""
        image = skin.photograph.image
        zoom = min(WORKING_PX / max(image.shape), 1)
        size = np.rint(zoom * np.array(image.shape[1::-1])).clip(1).astype(int)
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        red, green, blue = cv2.split(cv2.blur(image, (COLOUR_PX, COLOUR_PX)))
        warm = (red > green) & (red >= np.float32(WARMER) * blue)
        return cls(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), warm, skin.mm_per_pixel / zoom)

    @property
    def size_px(self) -> np.ndarray:
        """Its width and height."""
        return np.array(self.grey.shape[::-1])

    def quieted(self) -> "Picture":
        """With its grain smoothed as far as its skin is dark. The noise is as strong there, and the grain is not."""
        level = np.median(self.grey[::4, ::4][self.warm[::4, ::4]]) if self.warm[::4, ::4].any() else WELL_LIT
        finest_px = FINEST_PX * WELL_LIT / (level + 1)
        return replace(self, finest_px=float(np.clip(finest_px, FINEST_PX, MOST_FINEST_PX)))

    def reduced(self, factor: float) -> "Picture":
        factor = min(factor, *self.grey.shape)
        grey, warm = (
            cv2.resize(layer, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
            for layer in (self.grey, self.warm.view(np.uint8))
        )
        finest_px = max(self.finest_px / factor, FINEST_PX)
        return replace(self, grey=grey, warm=warm > 0, pixel_mm=factor * self.pixel_mm, finest_px=finest_px)

    def around(self, point: np.ndarray, reach_px: int) -> tuple["Picture", np.ndarray]:
        """The part of it near a point, whose grain costs far less; and where the point lies in that."""
        left, top = corner = (point.astype(int) - reach_px).clip(0, self.size_px - 1)
        part = np.s_[top : top + 2 * reach_px, left : left + 2 * reach_px]
        return replace(self, grey=self.grey[part].copy(), warm=self.warm[part].copy()), point - corner

    @cached_property
    def halved(self) -> "Picture":
        """Its grain is the mottling, which outlasts blur, noise and a slant."""
        return self.reduced(2)

    @cached_property
    def _detail(self) -> np.ndarray:
        """How much lighter each pixel is than its surround, as a share of that."""
        median = cv2.medianBlur(self.grey, SURROUND_PX)
        surround = _without_steps(median, self.grey)
        detail = (self.grey - surround) / (surround + BLACK_LEVELS)
        if self.from_any_side:
            detail[_contours(median)] = 0
        return cv2.GaussianBlur(detail, (0, 0), self.finest_px).astype("f2")

    def darkest_specks(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The x and y (k, 2) of its darkest spots, however foreshortened they are, and their darkness (k,)."""
        darkness = -self._detail.astype("f4")
        peaks = (darkness >= cv2.dilate(darkness, np.ones((5, 5), np.uint8))) & (darkness > 2 * QUIETEST) & self.warm
        pixels = np.argwhere(peaks[1:-1, 1:-1]) + 1
        y, x = pixels[np.argsort(-darkness[tuple(pixels.T)])[:most]].T
        before, after = (np.c_[darkness[y, x + step], darkness[y + step, x]] for step in (-1, 1))
        offsets = (after - before) / (2 * (2 * darkness[y, x, None] - before - after) + 1e-9)  # a parabola's peak
        return np.c_[x, y] + 0.5 + offsets, darkness[y, x]

    @cached_property
    def grain(self) -> np.ndarray:
        """Bytes at one contrast everywhere, so that an edge or a highlight counts no more than the pores beside it."""
        detail = self._detail.astype("f4")
        levels = detail / np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), CONTRAST_PX) + QUIETEST**2)
        return (MID_GREY + 0.5 + GRAIN_LEVELS * levels).clip(0, 255).astype(np.uint8)


def _thinned(ties: Ties) -> Ties:
    """A warp foretells a place by the anchors beyond `OWN_MM`, and a close-up's may be too dense to leave any."""
    for side in ("here", "there"):
        points = getattr(ties, side)
        if len(ties) and np.median(cKDTree(points).query_ball_point(points, OWN_MM, return_length=True)) > MOST_OWN:
            ties = ties[np.sort(np.unique(points // OWN_MM, axis=0, return_index=True)[1])]
    return ties


def warp_of(ties: Ties, first_mm: float, second_mm: float) -> Warp:
    """Ties between pictures whose pixels have these sides, as anchors."""
    ties = _thinned(ties.zoomed(first_mm, second_mm))
    maps = np.zeros((len(ties), 3, 3))
    maps[:, :2, :2] = ties.maps
    maps[:, 2, 2] = np.sqrt(np.linalg.det(ties.maps))
    sites = on_the_plane(ties.here)
    return Warp(sites.points, sites.normals, on_the_plane(ties.there).points, maps)


def ties_of(warp: Warp, first_mm: float, second_mm: float) -> Ties:
    """The reverse of `warp_of`. How well they fit is not known."""
    ties = Ties(warp.points[:, :2], warp.reach[:, :2], warp.maps[:, :2, :2], np.zeros(len(warp)))
    return ties.zoomed(1 / first_mm, 1 / second_mm)
