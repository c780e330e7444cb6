"""The default matcher: geodesic offsets on the template, judged against what the neighbours predict."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.body.model import AREA_M2, body_model
from skin3d_tf.body.places import Places, locate, template_geodesics
from skin3d_tf.tracking.assignment import DUMMY, assign, marginals
from skin3d_tf.tracking.drift import Drift
from tf_meshcnn.mesh.core import unit

CANDIDATES, REACH_M = 16, 0.15
TURNOVER = 0.1  # the share of lesions that are expected to be new, and to be gone
TAIL = 8.0  # the degrees of freedom of the Student's t distribution of a residual
CROWD_M = 0.08
BLUR_M = (0.012, 0.008, 0.005, 0.003, 0.002, 0.001, 0, 0, 0, 0)  # early rounds are lenient, so no mistake sets hard
CAUTION = 1.6  # nats: a wrong match hides a new lesion, so a match must be five times as likely as none
PINNED_ODDS = 1e12

Likeness = Callable[[np.ndarray], np.ndarray]  # candidates (n, k) -> a bonus (n, k) of zero or more, in nats


@dataclass(frozen=True, eq=False)
class Match:
    """partners: (n,), `DUMMY` for none. `confidence` is each choice's probability, and `alone` (m,) that of a later
    lesion having no partner. `expected` is where each earlier lesion should be in the later scan.
    """

    partners: np.ndarray
    confidence: np.ndarray
    alone: np.ndarray
    expected: Places


def _offsets(earlier: Places, later: Places, candidates: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """(n, k, 2): the direction of each candidate in the tangent plane, at its geodesic distance."""
    rest, chords = body_model().skin.rest, later.rest[candidates] - earlier.rest[:, None]
    slack = [np.linalg.norm(places.rest - rest[places.vertices], axis=1) for places in (earlier, later)]
    around = template_geodesics().between(earlier.vertices, later.vertices[candidates], REACH_M)
    lengths = np.maximum(
        np.linalg.norm(chords, axis=2), np.minimum(around, 1) - slack[0][:, None] - slack[1][candidates]
    )
    return unit(chords @ axes.transpose(0, 2, 1) + 1e-12) * lengths[..., None]


def _log_density(residuals: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    squares = (residuals @ np.linalg.inv(covariances) * residuals).sum(2)
    return -np.log(2 * np.pi * np.sqrt(np.linalg.det(covariances)))[:, None] - (TAIL / 2 + 1) * np.log1p(squares / TAIL)


def _newcomers_per_m2(later: Places) -> np.ndarray:
    """New lesions come half anywhere, and half where lesions already crowd."""
    around = cKDTree(later.rest).query_ball_point(later.rest, CROWD_M, return_length=True) - 1
    return TURNOVER * (len(later) / AREA_M2 + around / (np.pi * CROWD_M**2)) / 2


def match(
    earlier: Places,
    later: Places,
    *,
    present: np.ndarray | float = 1 - TURNOVER,
    looseness: np.ndarray | float = 1.0,
    likeness: Likeness | None = None,
    pins: Mapping[int, int] | None = None,
) -> Match:
    """`present` is each earlier lesion's chance of being among the later. `pins` fixes later -> earlier or `DUMMY`."""
    count, others, pins = len(earlier), len(later), pins or {}
    if not count or not others:
        return Match(np.full(count, DUMMY), np.ones(count), np.ones(others), earlier)
    drift = Drift(earlier, looseness)
    candidates = cKDTree(later.rest).query(earlier.rest, np.arange(1, min(CANDIDATES, others) + 1))[1]
    forced = np.zeros(candidates.shape, bool)
    for column, row in pins.items():
        if row != DUMMY:
            if column not in candidates[row]:
                candidates[row, -1] = column
            forced[row] = candidates[row] == column
    barred = np.isin(candidates, list(pins)) | forced.any(1, keepdims=True)
    offsets = _offsets(earlier, later, candidates, drift.axes)
    prior = np.reshape(np.log(present / (1 - present)), (-1, 1)) - np.log(_newcomers_per_m2(later))[candidates]
    prior += likeness(candidates) if likeness else 0

    seen, variances = np.zeros((count, 2)), np.ones(count)
    for blur in BLUR_M:
        means, covariances = drift.predict(seen, variances)
        gains = prior + _log_density(offsets - means[:, None], covariances + blur**2 * np.eye(2))
        gains = np.where(forced, np.log(PINNED_ODDS), np.where(barred, -np.inf, gains))
        chances = marginals(candidates, np.exp(gains), others)
        found = chances.sum(1) + 1e-12
        seen = (chances[..., None] * offsets).sum(1) / found[:, None]
        scatter = (chances * ((offsets - seen[:, None]) ** 2).sum(2)).sum(1) / found
        variances = scatter + (1 / found - 1).clip(0) * 0.02**2 + (np.linalg.norm(seen, axis=1) > REACH_M / 2)

    partners = assign(candidates, gains - CAUTION, others)
    confidence = np.where(partners == DUMMY, 1 - found, (chances * (candidates == partners[:, None])).sum(1))
    expected = locate(body_model().template, earlier.rest + (means[:, None] @ drift.axes)[:, 0], earlier.normals)
    alone = 1 - np.bincount(candidates.ravel(), chances.ravel(), others)
    return Match(partners, confidence.clip(0, 1), alone.clip(0, 1), expected)
