"""Tell the crowns apart from the network's votes, and put them in a row."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import logsumexp

from tf_meshcnn.mesh.core import Mesh, sum_by
from tf_meshcnn.teeth.fdi import SLOT_CENTRES_MM

# Chosen on the validation arches.
VOTE_RADIUS_MM = 1.5
CLOSEST_TEETH_MM = 3.2  # crowded lower incisors are about 4 mm apart
SMALLEST_MM2 = 7.0
NATS_PER_MM = 0.6  # between a vote and a crown's centre
ARCH_CENTRE_MM = np.array([0.0, -12.0])  # every tooth of the typical arch is in sight of this point
STRAIGHT_MM = 38.0  # a shorter row never turns back, so it can be ordered whatever the frame


@dataclass(frozen=True, eq=False)
class Instances:
    """Crowns in order along the row. centres: (k, 3); votes: (k, SLOTS), the shares of the votes for each slot."""

    centres: np.ndarray
    votes: np.ndarray

    def subset(self, keep: np.ndarray) -> "Instances":
        return Instances(self.centres[keep], self.votes[keep])


def _peaks(votes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The places on which enough votes agree, strongest first."""
    tree = cKDTree(votes)
    peaks: list[np.ndarray] = []
    left = weights.copy()
    seeds = votes[::5]
    near = cKDTree(seeds).sparse_distance_matrix(tree, VOTE_RADIUS_MM, output_type="coo_matrix").tocsr()
    near.data[:] = 1
    waiting = np.argsort(-(near @ weights))
    while len(waiting := waiting[(near @ left)[waiting] >= SMALLEST_MM2]):
        members = near.indices[near.indptr[waiting[0]] : near.indptr[waiting[0] + 1]]
        waiting = waiting[1:]
        peak = np.average(votes[members], 0, weights[members])
        if all(np.linalg.norm(peak - other) > CLOSEST_TEETH_MM for other in peaks):
            peaks.append(peak)
            left[tree.query_ball_point(peak, CLOSEST_TEETH_MM - VOTE_RADIUS_MM / 2)] = 0
    return np.reshape(peaks, (-1, 3))


def _angles(points: np.ndarray) -> np.ndarray:
    return np.arctan2(*(points[:, :2] - ARCH_CENTRE_MM).T)


def row_order(crowns: Instances) -> np.ndarray:
    """The indices that put crowns in order, towards the higher slots if the frame is right."""
    # A tooth outside the arch can pass its neighbour, so the slot that it looks like has a say in the order.
    angles = _angles(crowns.centres) + 0.5 * crowns.votes @ _angles(SLOT_CENTRES_MM)
    if len(angles) > 2:
        flat = crowns.centres[:, :2] - crowns.centres[:, :2].mean(0)
        along = flat @ np.linalg.eigh(flat.T @ flat)[1][:, -1]
        if np.ptp(along) < STRAIGHT_MM and len(angles) < 8:
            return np.argsort(along if along @ angles > 0 else -along)
    return np.argsort(angles)


def slot_votes(owner: np.ndarray, slot_chances: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """(count, SLOTS): the mean of the chances (n, SLOTS) of the vertices that each crown owns."""
    sums = sum_by(owner, slot_chances * weights[:, None], count) + 1e-9
    return sums / sums.sum(1, keepdims=True)


def find_instances(coarse: Mesh, outputs: dict[str, np.ndarray]) -> tuple[Instances, float]:
    """The crowns for which the network's `outputs` vote, and the share of the votes, by area, that lie close to one.

    On a real arch nearly every vertex of a crown points at the same centre. On anything else the votes scatter.
    """
    on_tooth = outputs["tooth"] > 0.5
    votes = outputs["centre"][on_tooth]
    areas = coarse.vertex_areas[on_tooth]
    centres = _peaks(votes, areas) if on_tooth.any() else votes
    if not len(centres):
        return Instances(centres, outputs["slot"][:0]), 0.0
    gaps, owner = cKDTree(centres).query(votes)
    shares = slot_votes(owner, outputs["slot"][on_tooth], areas * (gaps < CLOSEST_TEETH_MM), len(centres))
    crowns = Instances(centres, shares)
    return crowns.subset(row_order(crowns)), float(np.average(gaps < VOTE_RADIUS_MM, None, areas))


def memberships(crowns: Instances, outputs: dict[str, np.ndarray]) -> np.ndarray:
    """(n, k) log-probabilities of which crown a vertex belongs to, if it belongs to one."""
    gaps = np.linalg.norm(outputs["centre"][:, None] - crowns.centres, axis=2)
    scores = np.log(outputs["slot"] @ crowns.votes.T + 1e-4) - NATS_PER_MM * gaps
    return scores - logsumexp(scores, 1, keepdims=True)


def coarse_labels(coarse: Mesh, crowns: Instances, outputs: dict[str, np.ndarray]) -> np.ndarray:
    """Each face's crown, from 1 with 0 for gum."""
    on_tooth = outputs["tooth"][coarse.faces].mean(1) > 0.5
    return np.where(on_tooth, memberships(crowns, outputs)[coarse.faces].sum(1).argmax(1) + 1, 0)
