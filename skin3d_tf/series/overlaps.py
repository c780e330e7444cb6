"""Which captures show the same skin. Most pairs of a mole map do not, and their spots' codes tell so at little cost."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache, lru_cache

import numpy as np

from skin3d_tf.series.record import Series
from skin3d_tf.skin.skins import PhotographedSkin
from skin3d_tf.tracking.register.features import Features, feature_seeds, features_of
from skin3d_tf.tracking.register.grain import Picture, grow_by_grain
from skin3d_tf.tracking.register.growth import register
from skin3d_tf.tracking.register.islands import islands
from skin3d_tf.tracking.register.pattern import Pattern
from skin3d_tf.tracking.register.warp import Warp
from skin3d_tf.visit import Visit
from tf_meshcnn.app.running.progress import progress

Pair = tuple[int, int]  # an earlier capture and a later one
Overlaps = dict[Pair, Warp]
Columns = dict[str, np.ndarray]


class _Finder:
    """It keeps each capture's spots and features, which are small, and opens a picture only when it must."""

    def __init__(self, series: Series, captures: Sequence[Visit]) -> None:
        self._series = series
        self._captures = captures
        self.keys = [(series.open(one.source).identity, one.units) for one in captures]
        self.pattern = cache(self._find_pattern)
        self._features = cache(self._find_features)
        self._picture = lru_cache(2)(self._read_picture)

    def _find_pattern(self, index: int) -> Pattern:
        spots, darkness = self._series.spots(self._captures[index])
        return Pattern(spots.points, spots.normals, np.log(darkness))

    def _read_picture(self, index: int) -> Picture:
        capture = self._captures[index]
        skin = capture.skin(self._series.open(capture.source))
        assert isinstance(skin, PhotographedSkin)
        return Picture.of(skin)

    def _find_features(self, index: int) -> Features:
        return features_of(self._picture(index))

    def _are_photographs(self, *indices: int) -> bool:
        return all(self._captures[index].source.is_photograph for index in indices)

    def _by_grain(self, earlier: int, later: int) -> Warp:
        seeds = self._are_photographs(earlier, later) and feature_seeds(self._features(earlier), self._features(later))
        return grow_by_grain(self._picture(earlier), self._picture(later), seeds) if seeds else Warp.empty()

    def by_islands(self, earlier: int, later: int) -> Warp:
        return islands(self.pattern(earlier), self.pattern(later))

    def as_a_pair(self, earlier: int, later: int) -> Warp:
        """As two visits of one capture each are registered."""
        return register(self.pattern(earlier), self.pattern(later)) or self._by_grain(earlier, later)

    def kept(self, way: Callable[[int, int], Warp], pairs: Sequence[Pair]) -> Overlaps:
        """The warps that are not empty."""
        inputs = [(way.__name__, self.keys[earlier], self.keys[later]) for earlier, later in pairs]

        def compute(rows: list[int]) -> list[Columns]:
            return [asdict(way(*pairs[row])) for row in progress(rows, "pairs of pictures")]

        warps = (Warp(**columns) for columns in self._series.memo.each("overlaps", inputs, compute))
        return {pair: warp for pair, warp in zip(pairs, warps) if warp}


def find_overlaps(series: Series, captures: Sequence[Visit]) -> Overlaps:
    """The warps of the pairs that share skin, but for pairs of whole bodies, which their templates relate.

    Among so many pairs a slight likeness is often chance. It is sought only where spots give nothing better.
    """
    finder = _Finder(series, captures)
    visit_of = series.album.visit_of
    overlaps: Overlaps = {}
    plain: Overlaps = {}
    for visit in range(series.album.count):
        pairs = [(earlier, later) for later in series.album.captures(visit) for earlier in range(later)]
        if not (pairs := [pair for pair in pairs if not all(captures[k].fit for k in pair)]):
            continue
        overlaps |= finder.kept(finder.by_islands, pairs)
        placed = {capture for pair in overlaps for capture in pair}
        reached = {visit_of[earlier] for earlier, later in overlaps if visit_of[later] == visit}
        left = [pair for pair in pairs if not placed.issuperset(pair) or visit_of[pair[0]] not in reached]
        plain |= finder.kept(finder.as_a_pair, left)
    return overlaps | plain
