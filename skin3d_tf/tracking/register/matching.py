"""Match on the template: geodesic offsets on the template, judged against what the neighbours predict."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.body.model import AREA_M2, body_model
from skin3d_tf.body.places import Places, locate, template_geodesics
from skin3d_tf.tracking.assignment import CAUTION, DUMMY, assign, marginals
from skin3d_tf.tracking.register.drift import Drift
from tf_meshcnn.mesh.core import unit

CANDIDATES = 16
REACH_M = 0.15
TURNOVER = 0.1  # the share of lesions that are expected to be new, and to be gone
TAIL = 8.0  # the degrees of freedom of the Student's t distribution of a residual
CROWD_M = 0.08
BLUR_M = (0.012, 0.008, 0.005, 0.003, 0.002, 0.001, 0, 0, 0, 0)  # early rounds are lenient, so no mistake sets hard
PINNED_ODDS = 1e12
USUAL_SPREAD_M = 0.012  # of a place that the templates alone carry; the median error on real bodies is 11 mm
STRANGER_M = 0.02  # how far off an offset is that leads to another lesion
UNKNOWN_M2 = 1.0  # the variance of an offset that says nothing

Likeness = Callable[[np.ndarray], np.ndarray]  # candidates (n, k) -> what speaks for each, in nats


@dataclass(frozen=True, eq=False)
class Match:
    """partners: (n,), `DUMMY` for none. `confidence` is each choice's probability.

    `expected` is where each earlier lesion should be in the later scan, give or take `spread_m` along each tangent.
    `gains` (n, k) are the log odds of each of its `candidates`, against having no partner.
    """

    partners: np.ndarray
    confidence: np.ndarray
    expected: Places
    spread_m: np.ndarray
    candidates: np.ndarray
    gains: np.ndarray

    def gains_of(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Of pairs of an earlier and a later lesion; NaN for a pair that was not considered."""
        considered = self.candidates[rows] == columns[..., None]
        return np.where(considered.any(-1), np.where(considered, self.gains[rows], 0).sum(-1), np.nan)


def _offsets(earlier: Places, later: Places, candidates: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """(n, k, 2): the direction of each candidate in the tangent plane, at its geodesic distance."""
    rest = body_model().skin.rest
    chords = later.rest[candidates] - earlier.rest[:, None]
    slack = [np.linalg.norm(places.rest - rest[places.vertices], axis=1) for places in (earlier, later)]
    around = template_geodesics().between(earlier.vertices, later.vertices[candidates], REACH_M)
    shortest = np.minimum(around, 1) - slack[0][:, None] - slack[1][candidates]
    lengths = np.maximum(np.linalg.norm(chords, axis=2), shortest)
    return unit(chords @ axes.transpose(0, 2, 1) + 1e-12) * lengths[..., None]


def _log_density(residuals: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    squares = (residuals @ np.linalg.inv(covariances) * residuals).sum(2)
    return -np.log(2 * np.pi * np.sqrt(np.linalg.det(covariances)))[:, None] - (TAIL / 2 + 1) * np.log1p(squares / TAIL)


def _newcomers_per_m2(later: Places) -> np.ndarray:
    """New lesions come half anywhere, and half where lesions already crowd."""
    around = cKDTree(later.rest).query_ball_point(later.rest, CROWD_M, return_length=True) - 1
    return TURNOVER * (len(later) / AREA_M2 + around / (np.pi * CROWD_M**2)) / 2


def _candidates(earlier: Places, later: Places, pins: Mapping[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The nearest later lesions (n, k), among which is any pinned one, and a mask of those."""
    candidates = cKDTree(later.rest).query(earlier.rest, np.arange(1, min(CANDIDATES, len(later)) + 1))[1]
    forced = np.zeros(candidates.shape, bool)
    for column, row in pins.items():
        if column not in candidates[row]:
            candidates[row, -1] = column
        forced[row] = candidates[row] == column
    return candidates, forced


def _observed(offsets: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each lesion's likely offset (n, 2) and its variance (n,). One that may have no partner says little."""
    found = chances.sum(1) + 1e-12
    seen = (chances[..., None] * offsets).sum(1) / found[:, None]
    scatter = (chances * ((offsets - seen[:, None]) ** 2).sum(2)).sum(1) / found
    odds_of_none = (1 / found - 1).clip(0)
    out_of_reach = np.linalg.norm(seen, axis=1) > REACH_M / 2
    return seen, scatter + odds_of_none * STRANGER_M**2 + out_of_reach * UNKNOWN_M2


def match(
    earlier: Places,
    later: Places,
    *,
    present: float = 1 - TURNOVER,
    looseness: np.ndarray | float = 1.0,
    likeness: Likeness | None = None,
    pins: Mapping[int, int] | None = None,
    way_back: Likeness | None = None,
) -> Match:
    """Match two sets of places on the template.

    Args:
        earlier: One visit's lesions.
        later: Another's.
        present: An earlier lesion's chance of being among the later.
        looseness: A factor on how far the two fits may disagree, once or for each earlier lesion.
        likeness: What else speaks for each candidate.
        pins: Pairs that are certain, as later -> earlier.
        way_back: The candidates' gains in a match the other way, or NaN. It errs differently, so both are averaged.
    """
    count = len(earlier)
    if not count or not len(later):
        nothing = np.empty((count, 0), int), np.empty((count, 0))
        return Match(np.full(count, DUMMY), np.ones(count), earlier, np.full(count, USUAL_SPREAD_M), *nothing)
    candidates, forced = _candidates(earlier, later, pins or {})
    drift = Drift(earlier, np.flatnonzero(~forced.any(1)), looseness)
    barred = np.isin(candidates, list(pins or {})) | forced.any(1, keepdims=True)
    offsets = _offsets(earlier, later, candidates, drift.axes)
    bonus = likeness(candidates) if likeness else 0
    prior = bonus + np.log(present / (1 - present)) - np.log(_newcomers_per_m2(later))[candidates]

    seen, variances = _observed(offsets, forced.astype(float))
    for blur in BLUR_M:
        means, covariances = drift.predict(seen, variances)
        gains = prior + _log_density(offsets - means[:, None], covariances + blur**2 * np.eye(2))
        gains = np.where(forced, np.log(PINNED_ODDS), np.where(barred, -np.inf, gains))
        chances = marginals(candidates, np.exp(gains), len(later))
        seen, variances = _observed(offsets, chances)
    if way_back:
        other = way_back(candidates) + bonus
        gains = np.where(np.isnan(other) | barred, gains, (gains + other) / 2)
        chances = marginals(candidates, np.exp(gains), len(later))

    partners = assign(candidates, gains - CAUTION, len(later))
    confidence = np.where(partners == DUMMY, 1 - chances.sum(1), (chances * (candidates == partners[:, None])).sum(1))
    expected = locate(body_model().template, earlier.rest + (means[:, None] @ drift.axes)[:, 0], earlier.normals)
    spread_m = np.sqrt(np.trace(covariances, axis1=1, axis2=2) / 2)
    return Match(partners, confidence.clip(0, 1), expected, spread_m, candidates, gains)
