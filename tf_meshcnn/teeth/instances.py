"""Tell the teeth apart from the network's votes, and give each a slot."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import logsumexp

from tf_meshcnn.mesh.core import sum_by
from tf_meshcnn.teeth.fdi import SLOT_CENTRES_MM, SLOTS

VOTE_RADIUS_MM = 1.5
CLOSEST_TEETH_MM = 3.2  # crowded lower incisors are about 4 mm apart
SMALLEST_MM2 = 7.0
MM2_PER_NAT = 10.0  # leaving a group of votes without a slot costs its area over this
ARCH_CENTRE_MM = np.array([0.0, -12.0])


@dataclass(frozen=True, eq=False)
class Instances:
    """In order along the arch. centres: (k, 3); slots: (k,); certainty: (k,) of the slot; votes: (k, SLOTS)."""

    centres: np.ndarray
    slots: np.ndarray
    certainty: np.ndarray
    votes: np.ndarray


def _peaks(votes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The places on which enough votes agree, strongest first."""
    tree, peaks, left = cKDTree(votes), list[np.ndarray](), weights.copy()
    seeds = np.arange(0, len(votes), 3)
    near = tree.query_ball_point(votes[seeds], VOTE_RADIUS_MM)
    for index in np.argsort([-weights[members].sum() for members in near]):
        members = near[index]
        if left[members].sum() < SMALLEST_MM2:
            continue
        peak = np.average(votes[members], 0, weights[members])
        if all(np.linalg.norm(peak - other) > CLOSEST_TEETH_MM for other in peaks):
            peaks.append(peak)
            left[tree.query_ball_point(peak, CLOSEST_TEETH_MM - VOTE_RADIUS_MM / 2)] = 0
    return np.reshape(peaks, (-1, 3))


def assign_slots(scores: np.ndarray, skip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best strictly increasing slots for teeth in order, -1 for those left out; and each choice's probability.

    scores: (k, slots) log-probabilities; skip: (k,) the same for leaving a tooth out.
    """
    count, slots = scores.shape

    def sweep(scores: np.ndarray, skip: np.ndarray, combine: np.ufunc) -> np.ndarray:
        """[i, s]: the first i teeth placed in the first s slots."""
        table = np.zeros((count + 1, slots + 1))
        for i in range(count):
            table[i + 1] = combine(table[i] + skip[i], np.r_[-np.inf, combine.accumulate(table[i, :-1] + scores[i])])
        return table

    best, before = sweep(scores, skip, np.maximum), sweep(scores, skip, np.logaddexp)
    after = sweep(scores[::-1, ::-1], skip[::-1], np.logaddexp)[::-1, ::-1]
    chosen, free = np.full(count, -1), slots
    for i in reversed(range(count)):
        if best[i + 1, free] > best[i, free] + skip[i]:
            chosen[i] = free = int(np.argmax(best[i, :free] + scores[i, :free]))
    # The teeth before i must lie below its slot, and those after it above.
    chances = np.exp(before[:-1, :-1] + scores + after[1:, 1:] - before[-1, -1])
    return chosen, chances[np.arange(count), chosen]


def _angles(points: np.ndarray) -> np.ndarray:
    return np.arctan2(*(points[:, :2] - ARCH_CENTRE_MM).T)


def find_instances(votes: np.ndarray, slot_chances: np.ndarray, weights: np.ndarray) -> Instances:
    """Per tooth vertex: votes (n, 3) for its tooth's centre in the arch's frame, slot_chances (n, SLOTS), area."""
    centres = _peaks(votes, weights)
    if not len(centres):
        return Instances(centres, np.empty(0, int), np.empty(0), np.empty((0, SLOTS)))
    gaps, owner = cKDTree(centres).query(votes)
    sums = sum_by(owner, slot_chances * (weights * (gaps < CLOSEST_TEETH_MM))[:, None], len(centres))
    areas = sums.sum(1)
    shares = sums / areas[:, None]
    # A tooth outside the arch can pass its neighbour, so the slot that it looks like has a say in the order.
    order = np.argsort(_angles(centres) + 0.5 * shares @ _angles(SLOT_CENTRES_MM))
    centres, areas, shares = centres[order], areas[order], shares[order]
    slots, certainty = assign_slots(np.log(shares + 1e-3), -1 - areas / MM2_PER_NAT)
    kept = slots >= 0
    return Instances(centres[kept], slots[kept], certainty[kept], shares[kept])


def memberships(found: Instances, votes: np.ndarray, slot_chances: np.ndarray) -> np.ndarray:
    """(n, k) log-probabilities of which tooth a vertex belongs to, if it belongs to one."""
    scores = np.log(slot_chances @ found.votes.T + 1e-4) - 0.6 * np.linalg.norm(votes[:, None] - found.centres, axis=2)
    return scores - logsumexp(scores, 1, keepdims=True)
