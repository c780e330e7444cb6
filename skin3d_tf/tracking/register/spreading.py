"""Spread ties from a few seeds over all the skin that two pictures share (after Kannala and Brandt 2007)."""

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.tracking.register.picture import Picture
from skin3d_tf.tracking.register.ties import Ties, fitted
from tf_meshcnn.mesh.core import components

CELL_PX = 16  # each cell of a picture gets one tie
MOST_TRIES = 3
AROUND = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)])
AGREEING_PX = 2.5  # how far from a tie a neighbour may put it
LEAST_AGREEING = 2


def skin_cells(picture: Picture) -> np.ndarray:
    return picture.warm[CELL_PX // 2 :: CELL_PX, CELL_PX // 2 :: CELL_PX]


def _cells_of(points: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """Each point's place among the cells of a mask. Beyond the picture, it is the one after the last."""
    x, y = (points // CELL_PX).astype(int).T
    height, width = skin.shape
    return np.where((x >= 0) & (x < width) & (y >= 0) & (y < height), y * width + x, skin.size)


def _neighbours(ties: Ties) -> np.ndarray:
    """(k, 2): the ties that lie side by side, and where each other's maps put them."""
    pairs = cKDTree(ties.here).query_pairs(1.6 * CELL_PX, output_type="ndarray")
    one, other = ties[pairs[:, 0]], ties[pairs[:, 1]]
    step = (other.here - one.here)[:, None] @ (one.maps + other.maps) / 2
    return pairs[np.linalg.norm(one.there + step[:, 0] - other.there, axis=1) < AGREEING_PX]


def _agreed(ties: Ties, known: Ties) -> Ties:
    """Those that their neighbours bear out. One spot fits any other, but the skin around them then does not."""
    return ties[np.bincount(_neighbours(ties + known).ravel(), minlength=len(ties))[: len(ties)] >= LEAST_AGREEING]


def connected(ties: Ties) -> list[Ties]:
    """Each unbroken stretch of them."""
    labels = components(_neighbours(ties), len(ties)) if len(ties) else np.empty(0, int)
    return [ties[labels == label] for label in np.unique(labels)]


def spread(first: Picture, second: Picture, seeds: Ties, known: Ties) -> Ties:
    """The ties that follow from `seeds`, each from the best one beside it, in the cells that have none `known`."""
    skin = skin_cells(first)
    tries = np.r_[np.where(skin.ravel(), 0, MOST_TRIES), MOST_TRIES]
    tries[_cells_of(known.here, skin)] = MOST_TRIES
    found = Ties.empty()
    fresh = seeds
    while len(fresh):
        fresh = fresh[np.argsort(-fresh.correlation)]
        points = ((fresh.here[:, None] // CELL_PX + AROUND + 0.5) * CELL_PX).reshape(-1, 2)
        cells, best = np.unique(_cells_of(points, skin), return_index=True)
        cells, best = (own[tries[cells] < MOST_TRIES] for own in (cells, best))
        ties, holds = fitted(first.grain, second.grain, fresh[best // len(AROUND)].moved_to(points[best]))
        tries[cells] += np.where(holds, MOST_TRIES, 1)
        fresh = ties[holds]
        found += fresh
    return _agreed(found, known) if len(found) else found


def spread_both_ways(first: Picture, second: Picture, seeds: Ties, known: Ties) -> Ties:
    """As `spread`, and on over the skin that is too foreshortened in the first picture for its cells."""
    ties = spread(first, second, seeds, known)
    return ties + spread(second, first, ties.reversed(), (ties + known).reversed()).reversed()


def spread_further(first: Picture, second: Picture, ties: Ties) -> Ties:
    """With the skin whose grain is too faint, but whose mottling goes on."""
    coarse = ties.zoomed(0.5, 0.5)
    leaps = spread(first.halved, second.halved, coarse, coarse).zoomed(2, 2)
    ties += spread(first, second, leaps, ties)
    return ties + leaps[cKDTree(ties.here).query(leaps.here)[0] > CELL_PX]
