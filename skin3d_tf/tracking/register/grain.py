"""Grow a warp across two photographs by the skin's own grain: its pores, fine creases and mottling."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.skin.skins import TOWARDS_CAMERA, WARMER, PhotographedSkin
from skin3d_tf.tracking.register.growth import MOST_ROUNDS, STRAY_SPREADS
from skin3d_tf.tracking.register.warp import Guess, Sites, Warp, scales_of

WORKING_PX = 1500  # the long side, at which a portrait still shows pores
GRAIN_PX = (0.9, 3.5)  # the grain is the difference of these two Gaussians
QUIETEST = 0.004  # in log brightness: one step of an 8-bit image at middle grey. Less is not raised to full contrast
SITES_APART_PX = 16
PATCH_PX = 27
SEARCHED_PX = 9  # to each side
FRONT_PX = 2.5 * SITES_APART_PX  # how far from a new anchor sites are tried
MOST_TRIES = 3
# Patches of different skin reach a correlation of about 0.3 somewhere in a search.
LEAST_CORRELATION = 0.45
CLEAR_PEAK = 0.75  # the next peak has at most this share of the best; along an edge or a hair it has more
FEWEST_ANCHORS = 60  # two portraits of one person give hundreds
LIKE_SIZE = 1.4  # two pictures within this zoom show one grain
MIDDLE_SHARE = 0.3  # of a picture's width and height, where the person is
LEAST_OF_THE_MIDDLE = 0.1
LEAST_COMPANY = 3  # of other anchors within `FRONT_PX`


def on_the_plane(points: np.ndarray) -> Sites:
    """Points (k, 2) of a photograph, in its millimetres."""
    return Sites(np.c_[points, np.zeros(len(points))], np.tile(TOWARDS_CAMERA, (len(points), 1)))


@dataclass(frozen=True, eq=False)
class Picture:
    """A photograph at the working size. `warm` is where it has the colour of skin, of any tone."""

    grey: np.ndarray
    warm: np.ndarray
    pixel_mm: float

    @classmethod
    def of(cls, skin: PhotographedSkin) -> "Picture":
        """Rulers, gowns and walls are not warm, and so cannot join the pictures of two people."""
        image = skin.photograph.image
        zoom = min(WORKING_PX / max(image.shape), 1)
        image = cv2.resize(
            image, np.rint(zoom * np.array(image.shape[1::-1])).clip(1).astype(int), None, 0, 0, cv2.INTER_AREA
        )
        red, green, blue = cv2.split(cv2.blur(image, (PATCH_PX // 3,) * 2))
        warm = (red > green) & (red >= WARMER * blue)
        return cls(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), warm, skin.mm_per_pixel / zoom)

    @property
    def size_mm(self) -> np.ndarray:
        """Its width and height."""
        return np.array(self.grey.shape[::-1]) * self.pixel_mm

    def reduced(self, factor: float) -> "Picture":
        factor = min(factor, *self.grey.shape)
        grey, warm = (
            cv2.resize(layer, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
            for layer in (self.grey, self.warm.view(np.uint8))
        )
        return Picture(grey, warm > 0, factor * self.pixel_mm)

    @cached_property
    def grain(self) -> np.ndarray:
        """At one contrast everywhere, so that an edge or a highlight counts for no more than the pores beside it."""
        brightness = np.log(self.grey.astype("f4") + 8)
        fine, coarse = (cv2.GaussianBlur(brightness, (0, 0), sigma) for sigma in GRAIN_PX)
        detail = fine - coarse
        return detail / np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), GRAIN_PX[1]) + QUIETEST**2)

    @property
    def sites(self) -> Sites:
        """A grid over its skin."""
        cells = np.argwhere(self.warm[::SITES_APART_PX, ::SITES_APART_PX])[:, ::-1]
        return on_the_plane((cells * SITES_APART_PX + 0.5) * self.pixel_mm)

    def patch(self, point: np.ndarray, steps: np.ndarray, side: int) -> np.ndarray:
        """The grain around a point (3,). `steps` (2, 3) lead from one pixel of the patch to the next."""
        corner = point - steps.sum(0) * (side - 1) / 2
        into = np.c_[steps.T, corner][:2] / self.pixel_mm - [0, 0, 0.5]
        return cv2.warpAffine(self.grain, into, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def _peak(correlations: np.ndarray) -> np.ndarray:
    """(2,): the x and y of the one clear peak from the middle, to a part of a pixel. NaN if there is none."""
    _, best, _, (x, y) = cv2.minMaxLoc(correlations)
    if best < LEAST_CORRELATION or max(abs(x - SEARCHED_PX), abs(y - SEARCHED_PX)) == SEARCHED_PX:
        return np.full(2, np.nan)
    before, _, after = np.array([correlations[y, x - 1 : x + 2], correlations[y - 1 : y + 2, x]]).T
    correlations[max(y - 3, 0) : y + 4, max(x - 3, 0) : x + 4] = 0
    if correlations.max() > CLEAR_PEAK * best:
        return np.full(2, np.nan)
    return np.array([x, y]) - SEARCHED_PX + (after - before) / (2 * (2 * best - before - after) + 1e-9)


def _found(first: Picture, second: Picture, sites: Sites, guess: Guess) -> np.ndarray:
    """(k, 3): where the grain around each site is in the second picture, near its guess. NaN where it is not."""
    steps = first.pixel_mm * np.eye(3)[:2]
    reach = np.empty((len(sites), 3))
    for k, (here, there, other_steps) in enumerate(zip(sites.points, guess.points, steps @ guess.maps)):
        around = second.patch(there, other_steps, PATCH_PX + 2 * SEARCHED_PX)
        correlations = cv2.matchTemplate(around, first.patch(here, steps, PATCH_PX), cv2.TM_CCOEFF_NORMED)
        reach[k] = there + _peak(correlations) @ other_steps
    return reach


def _borne_out(warp: Warp, front_mm: float) -> Warp:
    """The anchors that have company, and lie where that puts them; with the maps that it gives them."""
    guess = warp.carry(warp)
    company = cKDTree(warp.points).query_ball_point(warp.points, front_mm, return_length=True) - 1
    in_place = guess.misses(warp.reach[:, None])[:, 0] < STRAY_SPREADS * guess.spread
    return Warp(warp.points, warp.normals, warp.reach, guess.maps)[in_place & (company >= LEAST_COMPANY)]


def _grown(first: Picture, second: Picture, sites: Sites, seeds: Warp) -> Warp:
    """Those of `sites` that are found, from `seeds` outwards."""
    front_mm = FRONT_PX * first.pixel_mm
    tries = np.zeros(len(sites), int)
    warp = Warp.empty()
    fresh = seeds
    for _ in range(MOST_ROUNDS):
        near = np.isfinite(cKDTree(fresh.points).query(sites.points, distance_upper_bound=front_mm)[0])
        asked = np.flatnonzero(near & (tries < MOST_TRIES))
        if not len(asked):
            break
        guess = (warp + seeds).carry(sites[asked])
        reach = _found(first, second, sites[asked], guess)
        found = np.isfinite(reach[:, 0])
        tries[asked] += np.where(found, MOST_TRIES, 1)
        fresh = Warp(sites.points[asked], sites.normals[asked], reach, guess.maps)[found]
        warp += fresh
    return warp


def _misses_the_middle(first: Picture, second: Picture, warp: Warp) -> bool:
    """Whether the skin in the middle of one picture should be in the other, and is not: they share only a backdrop."""
    sites = first.sites
    middle = sites[(np.abs(sites.points[:, :2] / first.size_mm - 0.5) < MIDDLE_SHARE / 2).all(1)]
    shares = warp.carry(middle).points[:, :2] / second.size_mm
    in_view = middle[((shares > 0) & (shares < 1)).all(1)]
    anchored = warp.tree.query(in_view.keys)[0] < SITES_APART_PX * first.pixel_mm
    return bool(anchored.sum() < LEAST_OF_THE_MIDDLE * len(in_view))


def _at_one_size(first: Picture, second: Picture, seeds: Warp) -> tuple[Picture, Picture]:
    """A close-up shows a finer grain than an overview does, until it is reduced to that."""
    zoom = float(np.median(scales_of(seeds.maps))) * first.pixel_mm / second.pixel_mm
    return first.reduced(1 / zoom) if zoom < 1 / LIKE_SIZE else first, second.reduced(
        zoom
    ) if zoom > LIKE_SIZE else second


def grow_by_grain(first: Picture, second: Picture, seeds: Warp) -> Warp:
    """The anchors that follow from `seeds`, which are only hints. Empty if the two only look alike.

    The fine grain proves that it is the same skin. Where that is too smooth or too stretched, its mottling goes on.
    """
    if not seeds:
        return seeds
    first, second = _at_one_size(first, second, seeds)
    front_mm = FRONT_PX * first.pixel_mm
    warp = _borne_out(_grown(first, second, first.sites, seeds), front_mm)
    if len(warp) < FEWEST_ANCHORS or (
        _misses_the_middle(first, second, warp) and _misses_the_middle(second, first, warp.reversed())
    ):
        return Warp.empty()
    left = first.sites[warp.tree.query(first.sites.keys)[0] > front_mm / 2]
    return _borne_out(warp + _grown(first.reduced(2), second.reduced(2), left, warp + seeds), front_mm)
