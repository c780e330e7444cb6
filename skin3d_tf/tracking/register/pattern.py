"""A visit's pattern of spots, and how well a guess puts another visit's spots on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.skin.spots import FAINTEST
from skin3d_tf.tracking.register.warp import OWN_MM, Guess, Sites

CROWD = 24  # the neighbours from which a spot's rarity is judged
RIVALS = 4
SHADE_BINS = 24
SHADE_ERROR = 0.35  # of a spot's log darkness, between two visits
FOUND_AGAIN = 0.6  # the share of one visit's spots that the other shows too
UNKNOWN_DARKNESS = 0.15  # of a lesion that could not be measured
TAIL = 6.0  # the degrees of freedom of a miss's Student's t distribution


def density_of_miss(misses: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Per square millimetre, for a point that lies `misses` from its guess."""
    return (1 + (misses / spread) ** 2 / TAIL) ** -(TAIL / 2 + 1) / (2 * np.pi * spread**2)


def alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """From 0 to 1: whether two `shades` could be one spot's."""
    return np.exp(-(((first - second) / SHADE_ERROR) ** 2) / 2)


def evidence(ratios: np.ndarray) -> np.ndarray:
    """In nats, for a guess against chance, from the likelihood ratios (..., rivals) of the spots near it."""
    return np.log(1 - FOUND_AGAIN + FOUND_AGAIN * ratios.sum(-1))


@dataclass(frozen=True, eq=False)
class Pattern(Sites):
    """Spots, with the logarithm of their darkness as `shades` (k,)."""

    shades: np.ndarray

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.keys, balanced_tree=False)

    @cached_property
    def around(self) -> tuple[np.ndarray, np.ndarray]:
        """The distances and indices (k, crowd) of each spot's nearest, starting with itself."""
        return self.tree.query(self.keys, np.arange(1, min(CROWD, len(self)) + 1))

    @cached_property
    def crowding(self) -> np.ndarray:
        """How many spots like each there are around it, per square millimetre. Few neighbours say little alone."""
        distances, near = self.around
        nearby = alike(self.shades[near[:, 1:]], self.shades[:, None]).sum(1) / near.shape[1]
        counts, edges = np.histogram(self.shades, SHADE_BINS)
        anywhere = alike((edges[1:] + edges[:-1]) / 2, self.shades[:, None]) @ counts / len(self)
        return (nearby + anywhere) / 2 * near.shape[1] / (np.pi * distances[:, -1] ** 2 + 1)

    def rivals(self, guess: Guess, shades: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The spots (k, rivals) nearest each guess, and the likelihood ratio of each being the one of that shade."""
        near = self.tree.query(guess.keys, np.arange(1, min(RIVALS, len(self)) + 1))[1]
        density = density_of_miss(guess.misses(self.points[near]), guess.spread[:, None])
        return near, density * alike(self.shades[near], shades[:, None]) / self.crowding[near]


def pattern_of(
    spots: Sites, darkness: np.ndarray, lesions: Sites, diameters_mm: np.ndarray, measured: np.ndarray
) -> Pattern:
    """The lesions, in their order, and then the spots that do not lie on any.

    A lesion is as dark as its darkest spot. One that is too long or too flat to be a spot has its `measured` darkness.
    """
    on_lesions = cKDTree(spots.points).query_ball_point(lesions.points, np.maximum(diameters_mm / 2, OWN_MM))
    fallback = np.nan_to_num(measured, nan=UNKNOWN_DARKNESS).clip(FAINTEST)
    own = [darkness[within].max() if within else other for within, other in zip(on_lesions, fallback)]
    rest = np.setdiff1d(np.arange(len(spots)), [spot for within in on_lesions for spot in within])
    both = lesions + spots[rest]
    return Pattern(both.points, both.normals, np.log(np.r_[own, darkness[rest]]))
