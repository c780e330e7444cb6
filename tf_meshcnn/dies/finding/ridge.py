"""The best closed path through scored sections."""

import numpy as np

from tf_meshcnn.dies.sections import SAMPLE_MM

WANDER_MM = 0.05  # the usual sideways step between stations; the tails are exponential
RUN_IN = 20  # stations by which both passes start early, so that the chain forgets that it was cut open
PEAK_MM = 0.15  # the path is the mean of the probability this close to the best column


def nearness(columns: np.ndarray, width: int, distance_mm: float) -> np.ndarray:
    """(s, w): how much of each sample lies within `distance_mm` of its row's column."""
    return np.clip(distance_mm / SAMPLE_MM + 0.5 - np.abs(np.arange(width) - columns[:, None]), 0, 1)


def best_path(scores: np.ndarray, wander_mm: float = WANDER_MM) -> np.ndarray:
    """The column (s,) at which the line crosses each row. scores: (s, w) log-likelihoods; the last row joins the first.

    The rows form a hidden Markov chain. Viterbi's path picks the ridge, and the posterior around it gives the place
    between samples.
    """
    count, width = scores.shape
    columns = np.arange(width)
    steps = -np.abs(columns[:, None] - columns) * SAMPLE_MM / wander_mm
    unrolled = scores[np.arange(-RUN_IN, count + RUN_IN) % count]
    kept = slice(RUN_IN, RUN_IN + count)

    likelihoods = np.exp(unrolled - unrolled.max(1, keepdims=True)) + 1e-30
    before = _messages(likelihoods, np.exp(steps))
    after = _messages(likelihoods[::-1], np.exp(steps))[::-1]
    posterior = (before * likelihoods * after)[kept]

    peaks = posterior * nearness(_viterbi(unrolled, steps)[kept], width, PEAK_MM)
    return peaks @ columns / peaks.sum(1)


def _messages(likelihoods: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """What all the earlier rows say of each row."""
    messages = np.ones_like(likelihoods)
    for row in range(1, len(likelihoods)):
        message = (messages[row - 1] * likelihoods[row - 1]) @ transitions
        messages[row] = message / message.sum()
    return messages


def _viterbi(scores: np.ndarray, steps: np.ndarray) -> np.ndarray:
    totals = scores.copy()
    for row in range(1, len(scores)):
        totals[row] += (totals[row - 1] + steps).max(1)
    path = [totals[-1].argmax()]
    for earlier in totals[-2::-1]:
        path.append((earlier + steps[path[-1]]).argmax())
    return np.array(path[::-1])
