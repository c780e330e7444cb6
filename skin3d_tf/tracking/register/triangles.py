"""Seeds between views from any side: three spots give a frame in which the grain around them always looks alike."""

from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.tracking.register.picture import Picture
from skin3d_tf.tracking.register.ties import Ties, sampled, standardised, stretch_of
from skin3d_tf.tracking.register.warp import Columns

MOST_SPOTS = 1500
NEAREST = (3, 7)  # a slant changes which spots are nearest, and loses the faint ones
DARKEST_NEAR = 3
CORNERS = np.array([[np.cos(turn), np.sin(turn), 1] for turn in 2 * np.pi * np.arange(3) / 3])
RADIUS_PX = (3, 18)  # from a triangle's middle to its corners. Skin is not flat across a larger one
MOST_STRETCH = 5.0
MOST_TRIANGLES = 2800
CODE_RADII = 2.8
CODE_PX = 12
CODE_BLUR_PX = 1.5
LEAST_ALIKE = 0.55  # the correlation of two codes
MOST_SEEDS = 300
AT_ONCE = 350  # triangles, whose likenesses to all others stay in the processor's cache

_TICKS = np.linspace(-CODE_RADII, CODE_RADII, CODE_PX)
_DISC = np.array([(x, y, 1) for x in _TICKS for y in _TICKS if np.hypot(x, y) < 1.05 * CODE_RADII], "f4").T


@dataclass(frozen=True, eq=False)
class Triangles(Columns):
    """`frames` (k, 3, 2) take `CORNERS` to each one's spots, from the darkest on. `codes` (k, c) have a length of 1."""

    frames: np.ndarray
    codes: np.ndarray

    def beyond(self, points: np.ndarray, distance_px: float) -> "Triangles":
        """Those that lie so far from all these points (n, 2)."""
        return self[np.isinf(cKDTree(points).query(self.frames[:, 2], distance_upper_bound=distance_px)[0])]


def _corners(points: np.ndarray) -> np.ndarray:
    """(k, 3): of spots that come darkest first, each with two of the darkest near it. The darkest corner is first."""
    tree = cKDTree(points)
    pairs = np.array(list(combinations(range(DARKEST_NEAR), 2)))
    found = []
    for count in NEAREST:
        near = np.sort(tree.query(points, min(count + 1, len(points)))[1][:, 1:], 1)
        found.append(np.c_[np.repeat(np.arange(len(points)), len(pairs)), near[:, pairs].reshape(-1, 2)])
    spots = np.unique(np.sort(np.vstack(found), 1), axis=0)
    clockwise = np.linalg.det(points[spots[:, 1:]] - points[spots[:, :1]]) < 0
    return np.where(clockwise[:, None], spots[:, [0, 2, 1]], spots)


def triangles_of(picture: Picture) -> Triangles:
    """Those with the darkest spots for their size come first."""
    points, darkness = picture.darkest_specks(MOST_SPOTS)
    spots = _corners(points) if len(points) > DARKEST_NEAR else np.empty((0, 3), int)
    frames = np.linalg.inv(CORNERS) @ points[spots]
    radii = np.sqrt(np.abs(np.linalg.det(frames[:, :2])))
    usable = (stretch_of(frames[:, :2]) < MOST_STRETCH) & (radii > RADIUS_PX[0]) & (radii < RADIUS_PX[1])
    if not usable.any():
        return Triangles(frames[usable], np.empty((0, _DISC.shape[1]), "f4"))
    frames = frames[usable][np.argsort(radii[usable] / darkness[spots[usable]].min(1))[:MOST_TRIANGLES]]
    looks = sampled(cv2.GaussianBlur(picture.grain, (0, 0), CODE_BLUR_PX), frames, _DISC)
    return Triangles(frames, standardised(looks - looks.mean(0))[0])  # all have three spots in the same places


def triangle_seeds(first: Triangles, second: Triangles) -> Ties:
    """Each triangle's twin, if it has one. Most are wrong, in pictures that share little skin."""
    if not len(first) or not len(second):
        return Ties.empty()
    blocks = np.split(first.codes, range(AT_ONCE, len(first), AT_ONCE))
    twins = np.concatenate([(codes @ second.codes.T).argmax(1) for codes in blocks])
    best = np.einsum("kc,kc->k", first.codes, second.codes[twins])
    own = np.argsort(-best)[: min((best > LEAST_ALIKE).sum(), MOST_SEEDS)]
    here, there = first.frames[own], second.frames[twins[own]]
    seeds = Ties(here[:, 2], there[:, 2], np.linalg.solve(here[:, :2], there[:, :2]), best[own])
    return seeds[stretch_of(seeds.maps) < MOST_STRETCH]
