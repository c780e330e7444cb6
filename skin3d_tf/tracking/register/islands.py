"""The skin that two views from different sides share. An arm may lie across it, so it comes in islands."""

from collections.abc import Iterable

import numpy as np

from skin3d_tf.tracking.register.constellations import find_seeds
from skin3d_tf.tracking.register.growth import FEWEST_ANCHORS, MOST_STARTS, agreeing, grow, kin_of
from skin3d_tf.tracking.register.pattern import Pattern
from skin3d_tf.tracking.register.warp import OWN_MM, Warp

MOST_STRETCH = 2.8  # of one direction against the other: skin seen at 69 degrees
BEYOND_CHANCE = 36  # anchors. Among 276 pairs of generated views, a pattern that recurs gave up to 29


def joined(warps: Iterable[Warp]) -> Warp:
    """Their anchors, with each spot's from the first that has it."""
    whole = Warp.empty()
    for warp in warps:
        new_here = whole.tree.query(warp.keys)[0] > OWN_MM
        new_there = whole.reversed().tree.query(warp.reversed().keys)[0] > OWN_MM
        whole += warp[new_here & new_there]
    return whole


def islands(first: Pattern, second: Pattern) -> Warp:
    """Every stretch of shared skin that is too large to be a coincidence."""
    if len(first) > len(second):
        return islands(second, first).reversed()
    seeds, nats = find_seeds(first, second, most_stretch=MOST_STRETCH)
    kin = kin_of(seeds)
    untried = np.ones(len(seeds), bool)
    found = []
    for _ in range(MOST_STARTS):
        if not untried.any():
            break
        family = kin[(untried * (kin @ (nats * untried))).argmax()] & untried
        found.append(warp := grow(first, second, seeds[family]))
        untried &= ~family & ~(agreeing(seeds, warp.carry(seeds)) & (len(warp) >= FEWEST_ANCHORS))
    return joined(warp for warp in sorted(found, key=len, reverse=True) if len(warp) >= BEYOND_CHANCE)
