"""Tie small patches of two pictures together, however slanted one is against the other. Lengths are in pixels.

Each patch is fitted with a linear map of its own, by inverse compositional steps (Baker and Matthews 2004).
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.tracking.register.warp import Columns

PATCH_PX = 21
STEP_PX = 1.25  # between a patch's samples, which the grain is smooth enough for
FITTING_ROUNDS = 4
STIFFNESS = 0.5  # holds a map to its guess where the grain says little. A patch of full grain counts for about ten
LEAST_CORRELATION = 0.5  # patches of different skin are fitted to about 0.25
MOST_SHIFT_PX = 5.0
MOST_STRETCH = 6.0  # of one direction against the other: skin seen at 80 degrees
LEAST_LENGTHWISE = 0.25  # the same, of their slopes along an edge or a hair, which could slide along itself
LEAST_ROUNDNESS = 0.02  # where those slopes have less than this share of the others' energy, they are none
MID_GREY = 128

_TICKS = STEP_PX * (np.arange(PATCH_PX, dtype="f4") - PATCH_PX // 2)
_X, _Y = (own.ravel() for own in np.meshgrid(_TICKS, _TICKS))
_INSIDE = np.flatnonzero(np.hypot(_X, _Y) < _TICKS[-1] - STEP_PX / 4)
_SQUARE = np.stack([_X, _Y, np.ones_like(_X)])
_DISC = np.ascontiguousarray(_SQUARE[:, _INSIDE])
_PRIOR = np.diag([STIFFNESS, STIFFNESS, 1e-4] * 2).astype("f4")
_SEARCHED = 4.0 * np.array([(x, y) for x in range(-2, 3) for y in range(-2, 3)])  # a fit finds its way over 2 pixels


@dataclass(frozen=True, eq=False)
class Ties(Columns):
    """Points (k, 2) `here` and `there`, with a pixel's centre at a half. A small step `d` becomes `d @ maps[k]`."""

    here: np.ndarray
    there: np.ndarray
    maps: np.ndarray
    correlation: np.ndarray

    @classmethod
    def empty(cls) -> "Ties":
        return cls(np.empty((0, 2)), np.empty((0, 2)), np.empty((0, 2, 2)), np.empty(0))

    def reversed(self) -> "Ties":
        return Ties(self.there, self.here, np.linalg.inv(self.maps), self.correlation)

    def zoomed(self, first: float, second: float) -> "Ties":
        """In pictures that are enlarged by these factors."""
        return Ties(self.here * first, self.there * second, self.maps * (second / first), self.correlation)

    def moved_to(self, points: np.ndarray) -> "Ties":
        """What each foretells of a point near it."""
        return Ties(points, self.there + ((points - self.here)[:, None] @ self.maps)[:, 0], self.maps, self.correlation)

    def at(self, points: np.ndarray, within: float) -> tuple["Ties", np.ndarray]:
        """What they foretell of those points that lie `within` a distance of one, and which points those are."""
        distances, nearest = cKDTree(self.here).query(points, distance_upper_bound=within)
        rows = np.flatnonzero(distances < within)
        return self[nearest[rows]].moved_to(points[rows]), rows

    def then(self, onward: "Ties", within: float) -> "Ties":
        """Through their second picture to a third, where the `onward` ties begin `within` a distance of their ends."""
        ends, rows = onward.at(self.there, within)
        return Ties(self.here[rows], ends.there, self.maps[rows] @ ends.maps, self.correlation[rows] * ends.correlation)


def stretch_of(maps: np.ndarray) -> np.ndarray:
    """How much more each of `maps` (k, 2, 2) enlarges one direction than the other. Infinite if it mirrors."""
    (a, b), (c, d) = maps.transpose(1, 2, 0)
    turning, mirroring = np.hypot(a + d, b - c), np.hypot(a - d, b + c)
    return np.divide(
        turning + mirroring, turning - mirroring, out=np.full(len(maps), np.inf), where=turning > mirroring
    )


def turn_of(maps: np.ndarray) -> np.ndarray:
    """Each map's turn, as a complex number of length 1."""
    return np.exp(1j * np.arctan2(maps[:, 0, 1] - maps[:, 1, 0], maps[:, 0, 0] + maps[:, 1, 1]))


def sampled(grain: np.ndarray, frames: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """(k, n): a uint8 grain on a `grid` (3, n) of x, y and 1. `frames` (k, 3, 2) are two steps and a centre."""
    frames = (frames - [[0], [0], [0.5]]).astype("f4")
    x, y = (np.ascontiguousarray(frames[..., axis]) @ grid for axis in (0, 1))
    return cv2.remap(grain, x, y, cv2.INTER_LINEAR, borderValue=MID_GREY).astype("f4")


def standardised(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows with a mean of 0 and a length of 1, and the factor (k, 1) that gave them that length."""
    centred = patches - patches.mean(1, keepdims=True)
    factors = 1 / np.sqrt(np.einsum("kn,kn->k", centred, centred) + 1)[:, None]
    return centred * factors, factors


def _steps(maps: np.ndarray) -> np.ndarray:
    """Of patches that are about round on the skin: narrow in whichever picture shows it foreshortened."""
    return np.linalg.inv(np.linalg.cholesky((np.eye(2) + maps @ maps.transpose(0, 2, 1)) / 2))


def _template(grain: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Patches (k, n), and how they change (k, 6, n) with each entry of their frames."""
    square = sampled(grain, frames, _SQUARE)
    patches, factors = standardised(square.take(_INSIDE, 1))
    changes = np.empty((len(frames), 2, 3, len(_INSIDE)), "f4")
    for axis, apart in enumerate((1, PATCH_PX)):
        slopes = (square.take(_INSIDE + apart, 1) - square.take(_INSIDE - apart, 1)) * (factors / (2 * STEP_PX))
        np.multiply(slopes[:, None], _DISC, out=changes[:, axis])
    return patches, changes.reshape(len(frames), 6, -1)


def _lengthwise(second: np.ndarray, frames: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The correlation of patches' `slopes` (k, 2, n) with the second picture's, in the direction that has least."""
    strengths, directions = np.linalg.eigh(slopes @ slopes.transpose(0, 2, 1))
    along = directions[:, None, :, 0]
    step = np.zeros_like(frames)
    step[:, 2:] = STEP_PX * along @ frames[:, :2]
    own = standardised(MID_GREY**2 * (along @ slopes)[:, 0])[0]
    seen = standardised(sampled(second, frames + step, _DISC) - sampled(second, frames - step, _DISC))[0]
    return np.einsum("kn,kn->k", own, seen) * (strengths[:, 0] > LEAST_ROUNDNESS * strengths[:, 1])


def fitted(first: np.ndarray, second: np.ndarray, guesses: Ties) -> tuple[Ties, np.ndarray]:
    """The `guesses`, each moved and stretched to fit the two pictures' grain; and which of them then hold."""
    if not len(guesses):
        return guesses, np.empty(0, bool)
    steps = _steps(guesses.maps)
    patches, changes = _template(first, np.concatenate([steps, guesses.here[:, None]], 1))
    inverse = np.linalg.inv(changes @ changes.transpose(0, 2, 1) + _PRIOR)
    start = np.concatenate([steps @ guesses.maps, guesses.there[:, None]], 1)
    frames = start
    moves = np.zeros((len(guesses), 6, 1), "f4")
    for _ in range(FITTING_ROUNDS):
        seen = standardised(sampled(second, frames, _DISC))[0]
        correlation = np.einsum("kn,kn->k", patches, seen)
        misfit = patches - seen / correlation.clip(LEAST_CORRELATION)[:, None]
        moves += inverse @ (changes @ misfit[..., None] - _PRIOR @ moves)
        frames = start + moves.reshape(-1, 2, 3).transpose(0, 2, 1) @ start[:, :2]
    ties = Ties(guesses.here, frames[:, 2], np.linalg.solve(steps, frames[:, :2]), correlation)
    near = np.hypot(moves[:, 2, 0], moves[:, 5, 0]) < MOST_SHIFT_PX
    holds = (correlation > LEAST_CORRELATION) & near & (stretch_of(ties.maps) < MOST_STRETCH)
    if holds.any():
        holds[holds] = _lengthwise(second, frames[holds], changes[holds, 2::3]) > LEAST_LENGTHWISE
    return ties, holds


def searched(first: np.ndarray, second: np.ndarray, guesses: Ties) -> Ties:
    """As `fitted`, for guesses that may be further off: the best tie around each, where any holds."""
    own = np.repeat(np.arange(len(guesses)), len(_SEARCHED))
    starts = guesses[own]
    ties, holds = fitted(first, second, replace(starts, there=starts.there + np.tile(_SEARCHED, (len(guesses), 1))))
    best = np.flatnonzero(holds)[np.argsort(-ties.correlation[holds])]
    return ties[best[np.unique(own[best], return_index=True)[1]]]
