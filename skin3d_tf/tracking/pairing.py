"""Pair the lesions of two visits where a warp says where each should lie."""

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.tracking.appearance.presence import CENTRE_ERROR, UNCHANGED_ODDS
from skin3d_tf.tracking.assignment import CAUTION, DUMMY, assign, marginals
from skin3d_tf.tracking.register.pattern import alike, density_of_miss
from skin3d_tf.tracking.register.warp import Guess
from skin3d_tf.tracking.stages import Side

CANDIDATES = 6
CHANGED_SHARE = 0.15  # how likely a lesion of quite another shade is, against one of the same
CLICK_ERROR_MM = 1.0  # of a point that a person gave


def errors_mm(side: Side, lesions: np.ndarray, guess: Guess) -> np.ndarray:
    """The standard deviation of where each lesion's partner is listed."""
    by_hand = np.array([side.lesions[k].found_by == "table" for k in lesions], bool)
    return np.sqrt(guess.spread**2 + (CENTRE_ERROR * side.diameters[lesions]) ** 2 + by_hand * CLICK_ERROR_MM**2)


def _unlisted_odds(second: Side, guess: Guess, shades: np.ndarray) -> np.ndarray:
    """The odds that each lesion is a spot of the second visit that its detector passed over."""
    near, ratios = second.pattern.rivals(guess, shades)
    return UNCHANGED_ODDS * (ratios * (near >= len(second.lesions))).sum(1)


def pair_lesions(
    first: Side, second: Side, lesions: tuple[np.ndarray, np.ndarray], guess: Guess, darker: float
) -> tuple[np.ndarray, np.ndarray]:
    """Match some `lesions` of each visit, given a `guess` for those of the first, and how much `darker` the second is.

    Returns:
        For each of the first, its partner's place among the second's or `DUMMY`, and the probability of that partner.
    """
    own, others = lesions
    if not len(own) or not len(others):
        return np.full(len(own), DUMMY), np.zeros(len(own))
    sites = second.sites[others]
    candidates = cKDTree(sites.keys).query(guess.keys, np.arange(1, min(CANDIDATES, len(others)) + 1))[1]
    errors = errors_mm(first, own, guess)
    density = density_of_miss(guess.misses(sites.points[candidates]), errors[:, None])

    spots = others[candidates]
    shades = first.pattern.shades[own] + darker
    likeness = np.maximum(alike(second.pattern.shades[spots], shades[:, None]), CHANGED_SHARE)
    odds = UNCHANGED_ODDS * density * likeness / second.pattern.crowding[spots]
    odds /= 1 + _unlisted_odds(second, Guess(guess.points, guess.normals, guess.maps, errors), shades)[:, None]

    partners = assign(candidates, np.log(odds + 1e-300) - CAUTION, len(others))
    return partners, (marginals(candidates, odds, len(others)) * (candidates == partners[:, None])).sum(1)
