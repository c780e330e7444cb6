"""Follow the ridge near a rough line, on the full-resolution surface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import cKDTree
from scipy.special import softmax

from tf_meshcnn.dies.finding import ridge
from tf_meshcnn.dies.finding.outline import RoughLine
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.sections import Sections, Slicer
from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.core import lengths
from tf_meshcnn.mesh.surface import Surface

TOLERANCE_MM = 0.2  # what a risk, and the confidence, refer to
STEP_MM = 0.04  # leaves room under the promised 0.05 mm for the move onto the surface
OFF_THE_MESH = -100.0  # the log-probability of a sample past a rim
# First guesses, which held up on training dies that were left out of training:
EVIDENCE = 0.5  # neighbouring sections see much the same surface, so each counts as this share of one
SMOOTHING_MM = 0.15
TEMPERATURE = 1.5  # the network is surer than it has reason to be on dies that it has not seen
RIM_MM = 0.15  # where the mesh ends this close to the line, the ridge may lie beyond it


class Pass(NamedTuple):
    """One search across the line that the last one found.

    Attributes:
        smoothing_mm: How much that line is smoothed into a guide.
        reach_mm: How far from the guide the ridge is sought.
        wander_mm: How freely the path leaves the guide's direction, as in `ridge.best_path`.
        trust: The weight of the prior.
    """

    smoothing_mm: float
    reach_mm: float
    wander_mm: float = ridge.WANDER_MM
    trust: float = 1.0


CLOSE = Pass(0.1, 1.4)  # with the window on which the network was trained
LOOSE = Pass(0.3, 1.4, 0.12, 0.3)
PASSES = (CLOSE, CLOSE)
# Where a doubt remains: one search that may climb far off the rough line, and one that cuts across its stray bends.
RETRIES = (
    (Pass(0.3, 2.4, 0.2, 0.3), Pass(0.3, 2.0, 0.2, 0.3), LOOSE, CLOSE),
    (Pass(1.0, 2.4, 0.12, 0.3), Pass(0.4, 2.0, 0.12, 0.3), LOOSE, CLOSE),
)
RETRY_LOGITS = (0.0, -4.3, 2.5)  # each starts from the usual outline, from all that could be prepared, and from less
RETRY_RISK = 0.15
CLEARLY_STRONGER = 0.15  # a freer path gains up to this much on the same ridge, by following its roughness
# Sections across a line that cuts a corner show the ridge poorly, so a doubtful stretch is also seen from either side.
NUDGE_MM = 0.6
NUDGED_MM = 1.2  # the deviation of the Gaussian that is moved
NUDGES = 3
NUDGE_PASSES = (Pass(0.1, 1.4, 0.15, 0.3), CLOSE)
NUDGE_GAIN = 0.05


@dataclass(frozen=True, eq=False)
class Trace:
    """line: (p, 3) on the surface. risks: (p,), the probability of being over `TOLERANCE_MM` off at each point.

    `strength` is the ridge network's mean logit along it, which compares lines on one die.
    """

    line: np.ndarray
    risks: np.ndarray
    strength: float


def onto_surface(surface: Surface, line: np.ndarray) -> np.ndarray:
    """A closed line on the surface with points about `STEP_MM` apart. Each round halves the gaps over hollows."""
    for _ in range(3):
        line = surface.closest(curves.resampled(line, STEP_MM)).points
    return line


def follow_ridge(
    slicer: Slicer,
    rough: np.ndarray,
    axis: np.ndarray,
    model: FinishLineModel,
    prior: Callable[[Sections], np.ndarray],
    passes: Sequence[Pass] = PASSES,
) -> Trace:
    """The finish line near a rough one.

    Args:
        slicer: The die, in millimetres.
        rough: (k, 3), closed, with the preparation on its left.
        axis: About the insertion axis.
        model: Scores the sections.
        prior: What else is known of where the line crosses each section, as log-probabilities (s, w).
        passes: Each cuts its sections across the line that the one before it found.
    """
    line = rough
    for smoothing_mm, reach_mm, wander_mm, trust in passes:
        sections = slicer.sections(_smoothed(line, smoothing_mm), axis, reach_mm)
        known = trust * prior(sections) + np.where(sections.known, 0, OFF_THE_MESH)
        members = model.ridges(sections.slopes)
        logits = members.mean(0)
        columns = ridge.best_path(EVIDENCE * (logits + known), wander_mm)
        line = sections.at(columns)

    stations = cKDTree(line)
    line = onto_surface(slicer.surface, _smoothed(line, SMOOTHING_MM))
    risks = _risks(sections, members / TEMPERATURE + known, columns)
    strength = logits[np.arange(len(columns)), np.rint(columns).astype(int)].mean()
    return Trace(line, risks[stations.query(line)[1]], float(strength))


def risks_along(slicer: Slicer, line: np.ndarray, axis: np.ndarray, model: FinishLineModel) -> np.ndarray:
    """(p,): as in `Trace`, of a given line, by the ridge networks alone."""
    sections = slicer.sections(line, axis, CLOSE.reach_mm)
    columns = sections.columns_of(line)[0]
    scores = model.ridges(sections.slopes) / TEMPERATURE + np.where(sections.known, 0, OFF_THE_MESH)
    return _risks(sections, scores, columns)[cKDTree(sections.at(columns)).query(line)[1]]


def trace_outline(slicer: Slicer, outline: RoughLine, model: FinishLineModel) -> Trace:
    """Follow the outline closely. If that leaves a doubt, search more widely, and keep the strongest ridge."""
    first = follow_ridge(slicer, outline.line, outline.axis, model, outline.prior)
    if first.risks.max() <= RETRY_RISK:
        return first
    starts = product(map(outline.line_at, RETRY_LOGITS), RETRIES)
    retries = (follow_ridge(slicer, rough, outline.axis, model, outline.prior, passes) for rough, passes in starts)
    best = max(retries, key=lambda trace: trace.strength)
    best = best if best.strength > first.strength + CLEARLY_STRONGER else first
    for _ in range(NUDGES):
        if best.risks.max() <= RETRY_RISK:
            break
        nudged = _nudged(slicer, best, outline.axis)
        tries = (follow_ridge(slicer, rough, outline.axis, model, outline.prior, NUDGE_PASSES) for rough in nudged)
        better = max(tries, key=lambda trace: trace.strength)
        if better.strength <= best.strength + NUDGE_GAIN:
            break
        best = better
    return best


def _nudged(slicer: Slicer, trace: Trace, axis: np.ndarray) -> list[np.ndarray]:
    """The line with its most doubtful stretch moved up the surface, and down."""
    worst = trace.line[gaussian_filter1d(trace.risks, NUDGED_MM / 2 / STEP_MM, mode="wrap").argmax()]
    sections = slicer.sections(trace.line, axis, NUDGE_MM)
    middle = sections.slopes.shape[1] // 2
    shares = np.exp(-0.5 * np.square(lengths(sections.points[:, middle] - worst) / NUDGED_MM))
    return [sections.at(middle * (1 + way * shares)) for way in (-1, 1)]


def _smoothed(line: np.ndarray, sigma_mm: float) -> np.ndarray:
    """Smoothing what a Gaussian took away, and adding that back, keeps the line from cutting its corners."""
    fine = curves.resampled(line, STEP_MM)
    smooth = gaussian_filter1d(fine, sigma_mm / STEP_MM, axis=0, mode="wrap")
    return smooth + gaussian_filter1d(fine - smooth, sigma_mm / STEP_MM, axis=0, mode="wrap")


def _risks(sections: Sections, scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(s,): each section's own probability that the line is not near the path. scores: (members, s, w).

    Each member has its own say, so that where they disagree there is a risk, however sure each is.
    """
    chances = softmax(scores, axis=2).mean(0)
    risks = 1 - np.sum(chances * ridge.nearness(columns, chances.shape[1], TOLERANCE_MM), 1)
    at_rim = (~sections.known * ridge.nearness(columns, chances.shape[1], RIM_MM)).any(1)
    return np.where(at_rim, np.maximum(risks, 0.5), risks).clip(0, 1)
