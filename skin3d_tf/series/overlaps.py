"""Which captures show the same skin. Most pairs of a mole map do not, and their triangles of spots tell so cheaply."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np

from skin3d_tf.series.record import Series
from skin3d_tf.series.subjects import place_close_ups
from skin3d_tf.skin.skins import PhotographedSkin
from skin3d_tf.tracking.close_ups import off_lesions
from skin3d_tf.tracking.register.features import Features, feature_seeds, features_of
from skin3d_tf.tracking.register.grain import grow_by_grain
from skin3d_tf.tracking.register.growth import FEWEST_ANCHORS, register
from skin3d_tf.tracking.register.pattern import Pattern
from skin3d_tf.tracking.register.picture import Picture, warp_of
from skin3d_tf.tracking.register.survey import Pair, Survey
from skin3d_tf.tracking.register.ties import Ties
from skin3d_tf.tracking.register.warp import Warp
from skin3d_tf.visit import Visit
from tf_meshcnn.app.running.progress import progress

FEWEST_MIRRORED = 30  # spots, to believe that one picture of a folder was taken in a mirror. Nine agreed by chance

Overlaps = dict[Pair, Warp]


class _Finder:
    """It keeps what it has worked out of each capture, which is far smaller than that."""

    def __init__(self, series: Series, captures: Sequence[Visit]) -> None:
        self._series = series
        self._captures = captures
        self._identities = [series.open(one.source).identity for one in captures]
        self._pattern = cache(self._find_pattern)
        self._picture = cache(self._read_picture)
        self._survey = Survey(self._picture, series.visit_of)
        self._features = cache(self._find_features)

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

    def are_photographs(self, pair: Pair) -> bool:
        return all(self._captures[index].source.is_photograph for index in pair)

    def _tie(self, pairs: Sequence[Pair]) -> list[tuple[Pair, dict[str, np.ndarray]]]:
        """The ties in the files' own pixels, which outlast a change of scale."""
        found = []
        for pair, ties in self._survey.ties(pairs).items():
            zoomed = ties.zoomed(*(self._picture(k).pixel_mm / self._captures[k].mm_per_unit for k in pair))
            found.append((pair, {name: column.astype("f4") for name, column in asdict(zoomed).items()}))
        return found

    def by_survey(self, pairs: Sequence[Pair]) -> Overlaps:
        """Of those pairs of photographs that are likely to share skin."""
        inputs = [[(index, self._identities[index]) for index in pair] for pair in pairs]
        overlaps = {}
        for (earlier, later), columns in self._series.memo.get("ties", inputs, lambda: self._tie(pairs)):
            ties = Ties(**{name: column.astype(float) for name, column in columns.items()})
            overlaps[earlier, later] = warp_of(ties, *(self._captures[k].mm_per_unit for k in (earlier, later)))
        return overlaps

    def _register(self, pair: Pair) -> Warp:
        earlier, later = pair
        warp = register(self._pattern(earlier), self._pattern(later))
        if not self.are_photographs(pair) or len(warp) >= (FEWEST_MIRRORED if warp.mirrors_the_plane else 1):
            return warp
        seeds = feature_seeds(self._features(earlier), self._features(later))
        return grow_by_grain(self._picture(earlier), self._picture(later), seeds)

    def one_by_one(self, pairs: Sequence[Pair]) -> Overlaps:
        """As two visits of one capture each are registered."""
        inputs = [[(self._identities[index], self._captures[index].units) for index in pair] for pair in pairs]

        def compute(rows: list[int]) -> list[dict[str, Any]]:
            return [asdict(self._register(pairs[row])) for row in progress(rows, "pairs of pictures")]

        warps = (Warp(**columns) for columns in self._series.memo.each("overlaps", inputs, compute))
        fewest = FEWEST_ANCHORS + np.log2(max(len(pairs), 1))  # each doubling of the tries gives chance one more
        return {pair: warp for pair, warp in zip(pairs, warps) if len(warp) >= fewest}


def _left_open(pairs: Sequence[Pair], overlaps: Overlaps, visit_of: Sequence[int]) -> list[Pair]:
    """Those with a capture that overlaps nothing, and those of two that overlap nothing of each other's visits."""
    placed = {index for pair in overlaps for index in pair}
    reached = {(own, visit_of[other]) for pair in overlaps for own, other in (pair, pair[::-1])}
    return [
        (one, other)
        for one, other in pairs
        if not placed >= {one, other} or not reached & {(one, visit_of[other]), (other, visit_of[one])}
    ]


def find_overlaps(series: Series, captures: Sequence[Visit]) -> Overlaps:
    """The warps of the pairs that share skin, but for pairs of whole bodies, which their templates relate.

    Among so many pairs a slight likeness is often chance. It is sought only where the survey gives nothing better.
    """
    finder = _Finder(series, captures)
    overlaps: Overlaps = {}
    slight: Overlaps = {}
    for visit in range(series.album.count):
        pairs = [(earlier, later) for later in series.album.captures(visit) for earlier in range(later)]
        pictured = [pair for pair in pairs if finder.are_photographs(pair)]
        scanned = [
            pair for pair in pairs if not finder.are_photographs(pair) and not all(captures[k].fit for k in pair)
        ]
        overlaps |= finder.by_survey(pictured)
        slight |= finder.one_by_one(scanned + _left_open(pictured, overlaps, series.visit_of))
    slight |= place_close_ups(series, captures, overlaps | slight)
    lesions = [(capture.sites.points, capture.diameters_mm) for capture in captures]
    on_skin = {pair: off_lesions(warp, *(lesions[k] for k in pair)) for pair, warp in (overlaps | slight).items()}
    return {pair: warp for pair, warp in on_skin.items() if warp}
