"""Grow a warp across two photographs by the skin's own grain: its pores, fine creases and mottling."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.tracking.register.picture import Picture, ties_of, warp_of
from skin3d_tf.tracking.register.spreading import CELL_PX, skin_cells, spread_both_ways, spread_further
from skin3d_tf.tracking.register.ties import Ties, searched
from skin3d_tf.tracking.register.warp import Warp, scales_of

MOST_SEARCHED = 100  # of the seeds
FEWEST_TIES = 60  # two portraits of one person give hundreds
LIKE_SIZE = 1.4  # two pictures within this zoom show one grain
MIDDLE_SHARE = 0.3  # of a picture's width and height, where the person is
LEAST_OF_THE_MIDDLE = 0.1


def _misses_the_middle(first: Picture, second: Picture, ties: Ties) -> bool:
    """Whether the skin in the middle of one picture should be in the other, and is not: they share only a backdrop."""
    cells = (np.argwhere(skin_cells(first))[:, ::-1] + 0.5) * CELL_PX
    middle = cells[(np.abs(cells / first.size_px - 0.5) < MIDDLE_SHARE / 2).all(1)]
    distances, nearest = cKDTree(ties.here).query(middle)
    shares = ties[nearest].moved_to(middle).there / second.size_px
    in_view = ((shares > 0) & (shares < 1)).all(1)
    return bool((distances[in_view] < CELL_PX).sum() < LEAST_OF_THE_MIDDLE * in_view.sum())


def _at_one_size(first: Picture, second: Picture, seeds: Warp) -> tuple[Picture, Picture]:
    """A close-up shows a finer grain than an overview does, until it is reduced to that."""
    zoom = float(np.median(scales_of(seeds.maps))) * first.pixel_mm / second.pixel_mm
    if zoom < 1 / LIKE_SIZE:
        return first.reduced(1 / zoom), second
    return first, second.reduced(zoom) if zoom > LIKE_SIZE else second


def grow_by_grain(first: Picture, second: Picture, seeds: Warp) -> Warp:
    """The anchors that follow from `seeds`, which are only hints. Empty if the two only look alike.

    The fine grain proves that it is the same skin. Contours do not: a lesion's own would fit it at any size, and so
    hide its growth. Where the grain is too smooth or too stretched, contours and mottling go on.
    """
    if not seeds:
        return seeds
    first, second = _at_one_size(first, second, seeds)
    hints = ties_of(seeds, first.pixel_mm, second.pixel_mm)
    hints += searched(first.grain, second.grain, hints[:: 1 + len(hints) // MOST_SEARCHED])
    bare = replace(first, from_any_side=True), replace(second, from_any_side=True)
    if len(spread_both_ways(*bare, hints, Ties.empty())) < FEWEST_TIES:
        return Warp.empty()
    ties = spread_both_ways(first, second, hints, Ties.empty())
    if not ties or (_misses_the_middle(first, second, ties) and _misses_the_middle(second, first, ties.reversed())):
        return Warp.empty()
    return warp_of(spread_further(first, second, ties), first.pixel_mm, second.pixel_mm)
