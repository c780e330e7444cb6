"""The skin that two views from different sides share. An arm may lie across it, so it comes in islands."""

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.tracking.register.picture import Picture
from skin3d_tf.tracking.register.spreading import CELL_PX, connected, spread_both_ways, spread_further
from skin3d_tf.tracking.register.ties import Ties, turn_of

# How far two seeds of one stretch of skin may disagree: in place, as a share of their distance; and in turn.
AGREEING_SHARE = 0.35
AGREEING_RADIANS = 0.45
NEAR_PX = 60
APART_PX = 100  # seeds that are nearer than this may rest on one likeness
# An island is no coincidence if it is this long in both pictures. In generated skin, a recurring pattern reached 167.
LONG_PX = 180
# It must also fill so many cells: where nothing else is known, and where the turn between the pictures is.
PROVING_CELLS = 90
FURTHER_CELLS = 20
FEWEST_TIES = 8  # of one that goes on from another. Fewer may lie around one spot, which fits any other
FIRST_SEEDS = 3
FURTHER_SEEDS = 12
TURNED_RADIANS = 0.7  # how far a slant turns an island from its picture
BESIDE_PX = 100  # from tied skin, within which an island's place can be checked


def support_of(seeds: Ties) -> np.ndarray:
    """For each seed, about how many places far from it have seeds that agree with it."""
    turns = turn_of(seeds.maps).astype("c8")
    one, other = np.nonzero(np.abs(turns - turns[:, None]) < AGREEING_RADIANS)
    offsets, steps = (own.take(other, 0) - own.take(one, 0) for own in (seeds.here, seeds.there))
    maps = seeds.maps.take(one, 0)
    misses = offsets[:, :1] * maps[:, 0] + offsets[:, 1:] * maps[:, 1] - steps
    agree = np.hypot(*misses.T) <= AGREEING_SHARE * np.hypot(*steps.T)
    distances = np.full((len(seeds), len(seeds)), np.nan, "f4")  # between those that agree with each other
    distances[one[agree], other[agree]] = np.hypot(*offsets[agree].T)
    distances = np.maximum(distances, distances.T)
    return (distances > APART_PX) @ (distances < NEAR_PX).sum(1) ** -0.5


def _some(seeds: Ties, most: int) -> Ties:
    """The first few that lie apart."""
    return seeds[np.sort(np.unique(seeds.here // NEAR_PX, axis=0, return_index=True)[1])[:most]]


def _length_px(points: np.ndarray) -> float:
    """Of a strip that they fill evenly, whose variance is a twelfth of that squared."""
    return float(np.sqrt(12 * np.linalg.eigvalsh(np.cov(points.T))[-1]))


def _is_large(island: Ties, cells: int) -> bool:
    sides = island.here, island.there
    return all(len(np.unique(own // CELL_PX, axis=0)) >= cells and _length_px(own) > LONG_PX for own in sides)


def _goes_on_from(island: Ties, known: Ties) -> bool:
    """Whether it lies just beyond the tied skin, and where that leads."""
    distances, nearest = cKDTree(known.here).query(island.here)
    if distances.min() > BESIDE_PX:
        return False
    closest = distances.argmin(keepdims=True)
    own, beside = island[closest], known[nearest[closest]]
    miss = np.linalg.norm((beside.moved_to(own.here).there - own.there) @ np.linalg.inv(beside.maps[0]))
    return bool(miss < AGREEING_SHARE * distances.min())


def first_islands(first: Picture, second: Picture, seeds: Ties) -> Ties:
    """Those that prove by themselves that two pictures share skin. Empty if there are none. The best seed is first."""
    best = _some(seeds, FIRST_SEEDS)
    islands = connected(spread_both_ways(first, second, best, Ties.empty()))
    return sum((island for island in islands if _is_large(island, PROVING_CELLS)), Ties.empty())


def further_islands(first: Picture, second: Picture, seeds: Ties, known: Ties, turn: complex) -> Ties:
    """All ties of two pictures, of which some may be `known`, and whose `turn` against each other is."""
    seeds = seeds[np.abs(np.angle(turn_of(seeds.maps) / turn)) < TURNED_RADIANS]
    islands = connected(spread_both_ways(first, second, _some(seeds, FURTHER_SEEDS), known))
    for island in sorted(islands, key=len, reverse=True):
        if _is_large(island, FURTHER_CELLS) or (
            min(len(known), len(island)) >= FEWEST_TIES and _goes_on_from(island, known)
        ):
            known += island
    return spread_further(first, second, known) if len(known) else known
