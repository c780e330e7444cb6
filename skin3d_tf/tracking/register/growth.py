"""Grow a warp from a few seeds across all the skin that two visits share, a spot at a time."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.tracking.register.constellations import BRIGHT_SHARE, find_seeds
from skin3d_tf.tracking.register.pattern import FOUND_AGAIN, Pattern, evidence
from skin3d_tf.tracking.register.warp import OWN_MM, Guess, Sites, Warp, scales_of

MOST_ROUNDS = 60
# how far from a new anchor spots are tried: in each round, and when growth has stopped
STEP_MM = 30.0
LEAP_MM = 120.0
SURE = 0.9
SHADE_SAMPLES = 100
# an anchor is taken only where the spots around it agree by this much
WITNESSES = 12
LOCAL_NATS = 2.0
STRAY_SPREADS = 3.5
LEAST_COMPANY = 3  # of anchors, among the spots around an anchor
FEWEST_ANCHORS = 8
MOST_STARTS = 5
# Within this distance of a warp, shared skin gave shares of 0.74 to 0.95, and a pattern that recurs 0.3 to 0.44.
AROUND_MM = 60.0
LEAST_BORNE_OUT = 0.55
COVERED_MM = 10.0  # a spot this near an anchor has had its chance
# An island may be turned this far about a joint near the last anchors, and lie this much further off.
ISLAND_MAPS = 1.3
SWING_MM = 60.0
ISLAND_MM = 150.0  # the usual distance that this comes to
ISLAND_SPOTS = 2500  # among which islands are sought. Where more are left over, most are the grain of plain skin
# how far two seeds of one warp may disagree: in place by distance, and in map
AGREEING_SHARE = 0.2
AGREEING_MAPS = 0.45


def _turned(seeds: Warp, guess: Guess) -> np.ndarray:
    """How far the maps differ: about the angle between them, in radians."""
    return np.linalg.norm(seeds.maps - guess.maps, axis=(1, 2)) / np.sqrt(2) / scales_of(guess.maps)


def agreeing(seeds: Warp, guess: Guess) -> np.ndarray:
    """Which seeds lie where a guess for their sites puts them, turned as it turns them."""
    apart = np.linalg.norm(seeds.reach - guess.points, axis=1)
    return (apart < STRAY_SPREADS * guess.spread) & (_turned(seeds, guess) < AGREEING_MAPS)


def darker_by(first: Pattern, second: Pattern, warp: Warp) -> float:
    """By how much the second visit's shades exceed the first's, on the spots that a warp anchors."""
    if not len(first) or not len(second):
        return 0.0
    some = warp[:: 1 + len(warp) // SHADE_SAMPLES]
    here = first.tree.query(some.keys)[1]
    there = second.tree.query(some.reversed().keys)[1]
    return float(np.median(second.shades[there] - first.shades[here]))


class _Growth:
    """Each spot of the first visit has a partner among the second's, or `DUMMY`, and the evidence found at it."""

    def __init__(self, first: Pattern, second: Pattern) -> None:
        self.first = first
        self.second = second
        self.partners = np.full(len(first), DUMMY)
        self.maps = np.zeros((len(first), 3, 3))
        self.nats = np.zeros(len(first))

    @property
    def anchored(self) -> np.ndarray:
        return np.flatnonzero(self.partners != DUMMY)

    @property
    def warp(self) -> Warp:
        own = self.anchored
        return Warp(
            self.first.points[own], self.first.normals[own], self.second.points[self.partners[own]], self.maps[own]
        )

    def attach(self, warp: Warp, spots: np.ndarray) -> np.ndarray:
        """Give partners to those of `spots` that `warp` leaves in no doubt. Returns them."""
        guess = warp.carry(self.first[spots])
        near, ratios = self.second.rivals(guess, self.first.shades[spots] + darker_by(self.first, self.second, warp))
        self.nats[spots] = evidence(ratios)
        best = near[np.arange(len(spots)), ratios.argmax(1)]
        chance = FOUND_AGAIN * ratios.max(1) / np.exp(self.nats[spots])
        witnessed = self.nats[self.first.around[1][spots, :WITNESSES]].sum(1) > LOCAL_NATS
        taken = np.flatnonzero((chance > SURE) & witnessed & ~np.isin(best, self.partners))
        taken = taken[np.argsort(-chance[taken])]
        taken = taken[np.unique(best[taken], return_index=True)[1]]
        self.partners[spots[taken]] = best[taken]
        self.maps[spots[taken]] = guess.maps[taken]
        return spots[taken]

    def prune(self) -> None:
        """Drop the anchors that their neighbours do not bear out."""
        own, warp = self.anchored, self.warp
        guess = warp.carry(warp)
        self.maps[own] = guess.maps
        strays = guess.misses(warp.reach[:, None])[:, 0] > STRAY_SPREADS * guess.spread
        lonely = (self.partners[self.first.around[1][own, 1:]] != DUMMY).sum(1) < LEAST_COMPANY
        self.partners[own[strays | lonely]] = DUMMY

    def free_near(self, keys: np.ndarray, reach_mm: float) -> np.ndarray:
        free = np.flatnonzero(self.partners == DUMMY)
        return free[np.isfinite(cKDTree(keys).query(self.first.keys[free], distance_upper_bound=reach_mm)[0])]


def grow(first: Pattern, second: Pattern, seeds: Warp) -> Warp:
    """The anchors that follow from `seeds`. A wrong seed finds no support, and leaves nothing."""
    if not len(seeds) or not len(first) or not len(second):
        return Warp.empty()
    growth = _Growth(first, second)
    fresh = growth.attach(seeds, growth.free_near(seeds.keys, LEAP_MM))
    since_leap = [fresh]
    for _ in range(MOST_ROUNDS):
        if len(fresh):
            fresh = growth.attach(growth.warp, growth.free_near(first.keys[fresh], STEP_MM))
        elif len(recent := np.concatenate(since_leap)):
            growth.prune()
            if not len(growth.anchored):
                break
            fresh = growth.attach(growth.warp, growth.free_near(first.keys[recent], LEAP_MM))
            since_leap = []
        else:
            break
        since_leap.append(fresh)
    growth.prune()
    return growth.warp


def kin_of(seeds: Warp) -> np.ndarray:
    """(s, s): whether each seed's own linear map roughly foretells each other seed."""
    offsets = seeds.points - seeds.points[:, None]
    misses = np.linalg.norm(seeds.reach[:, None] + offsets @ seeds.maps - seeds.reach, axis=2)
    turned = np.linalg.norm(seeds.maps - seeds.maps[:, None], axis=(2, 3)) / np.sqrt(2)
    scales = scales_of(seeds.maps)[:, None]
    return (misses <= AGREEING_SHARE * scales * np.linalg.norm(offsets, axis=2)) & (turned < AGREEING_MAPS * scales)


def _largest(first: Pattern, second: Pattern, seeds: Warp, nats: np.ndarray) -> Warp:
    """Grow from each family of seeds that could beat the best so far, since a pattern of spots can recur."""
    kin = kin_of(seeds)
    best = Warp.empty()
    untried = np.ones(len(seeds), bool)
    best_nats = 0.0
    for _ in range(MOST_STARTS):
        support = untried * (kin @ (nats * untried))
        if support.max(initial=0) <= best_nats / 3:
            break
        family = kin[support.argmax()] & untried
        warp = grow(first, second, seeds[family])
        joined = agreeing(seeds, warp.carry(seeds)) & (len(warp) >= FEWEST_ANCHORS)
        untried &= ~family & ~joined
        if len(warp) > len(best):
            best = warp
            best_nats = nats[joined].sum()
    return best


def _borne_out(first: Pattern, second: Pattern, warp: Warp) -> float:
    """The share that are anchors, of the darker spots that both visits have in and around a warp.

    Shared skin goes on until one visit's ends. A likeness that stops in the middle of both is a coincidence.
    """
    shares = []
    for own, other, way in ((first, second, warp), (second, first, warp.reversed())):
        from_anchors = way.tree.query(own.keys)[0]
        anchored = from_anchors < OWN_MM
        asked = (from_anchors < AROUND_MM) & (
            own.shades >= np.median(own.shades[anchored] if anchored.any() else own.shades)
        )
        in_view = other.tree.query(way.carry(own[asked]).keys)[0] < np.median(other.around[0][:, 2])
        shares.append(anchored[asked][in_view].sum() / max(in_view.sum(), 1))
    return float(np.mean(shares))


def _uncovered(pattern: Pattern, warp: Warp) -> Pattern:
    return pattern[warp.tree.query(pattern.keys)[0] > COVERED_MM]


def _darkest(pattern: Pattern) -> Pattern:
    return pattern[np.sort(np.argsort(-pattern.shades)[:ISLAND_SPOTS])]


def with_islands(first: Pattern, second: Pattern, warp: Warp, roughly: Callable[[Sites], Guess]) -> Warp:
    """With skin that growth could not reach, such as an arm that has moved, if it lies `roughly` where it should."""
    for share in (BRIGHT_SHARE, 1.0):
        left = _uncovered(first, warp), _uncovered(second, warp.reversed())
        first_few, second_few = map(_darkest, left)
        places = roughly(first_few).points, second_few.points
        seeds = find_seeds(first_few, second_few, places, place_error_mm=ISLAND_MM, bright_share=share)[0]
        guess = roughly(seeds)
        swing_mm = SWING_MM + ISLAND_MAPS * warp.tree.query(seeds.keys)[0]
        near = np.linalg.norm(seeds.reach - guess.points, axis=1) < swing_mm * scales_of(guess.maps)
        found = grow(*left, seeds[near & (_turned(seeds, guess) < ISLAND_MAPS)])
        if len(found) >= FEWEST_ANCHORS:
            warp += found
    return warp


def register(first: Pattern, second: Pattern) -> Warp:
    """The warp between two visits of which nothing else is known. Empty if they share no skin."""
    if len(first) > len(second):
        return register(second, first).reversed()
    for mirrored in (False, True):
        warp = _largest(first, second, *find_seeds(first, second, mirrored=mirrored))
        if len(warp) >= FEWEST_ANCHORS and _borne_out(first, second, warp) >= LEAST_BORNE_OUT:
            return with_islands(first, second, warp, warp.carry)
    return Warp.empty()
