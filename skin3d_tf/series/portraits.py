"""Each track's skin at each visit, aligned and at one scale, and what has changed between two such pictures."""

import base64
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from skin3d_tf.lesions.lesion import Crop
from skin3d_tf.series.record import Series
from skin3d_tf.skin.images import encode
from skin3d_tf.tracking.appearance.change import Change, Viewing, compare_patches, outline_of, unlit
from skin3d_tf.tracking.appearance.shading import Unlit
from skin3d_tf.tracking.assignment import DUMMY

SIDE_PX = 65
# widths come in steps, so that a further visit seldom needs new pictures
NARROWEST_MM = 20.0
WIDER = 2**0.5
DIAMETERS_ACROSS = 3.0
QUALITY = 95  # changes are measured on the stored JPEG


def _encoded(patch: np.ndarray) -> str:
    return base64.b64encode(encode(patch, "JPEG", QUALITY)).decode()


def _decoded(jpeg: str) -> Unlit:
    stored = cv2.imdecode(np.frombuffer(base64.b64decode(jpeg), np.uint8), cv2.IMREAD_COLOR)
    return unlit(cv2.cvtColor(stored, cv2.COLOR_BGR2RGB))


class Portraits:
    """`crops[visit][track]` is None where the visit has no colour, or has no known place for the track."""

    def __init__(self, series: Series) -> None:
        self._series = series
        self._diameters = np.zeros((len(series.visits), len(series.history)))  # in each track's own lengths
        self._true_mm = np.full(len(series.history), np.nan)  # in one of those lengths
        for diameters, visit, entries in reversed(list(zip(self._diameters, series.visits, series.history.visits))):
            seen = entries[entries.sighted]
            diameters[entries.sighted] = visit.diameters_mm[seen.members] / seen.scales
            if visit.scaled:
                self._true_mm[entries.sighted] = seen.scales
        steps = np.ceil(np.log(np.maximum(DIAMETERS_ACROSS * self._diameters.max(0) / NARROWEST_MM, 1)) / np.log(WIDER))
        self._widths = NARROWEST_MM * WIDER**steps
        self.crops = [self._crops(index) for index in range(len(series.visits))]

    def _crops(self, index: int) -> list[Crop | None]:
        series = self._series
        entries = series.history.visits[index]
        skin = series.skin(index)
        tracks = np.flatnonzero(np.isfinite(entries.spread) & skin.coloured)
        step_mm = self._widths[tracks] / SIDE_PX
        steps = entries.axes[tracks] * step_mm[:, None, None]
        diameters = self._diameters[index, tracks]

        def take(rows: list[int]) -> list[tuple[str, list[list[float]]] | None]:
            patches = skin.patches(entries.points[tracks[rows]], steps[rows], SIDE_PX)
            return [
                (_encoded(patch), outline_of(patch, Viewing(step, diameter)) if diameter else [])
                if patch.any()
                else None
                for patch, step, diameter in zip(patches, step_mm[rows], diameters[rows])
            ]

        places = np.c_[entries.points[tracks], steps.reshape(-1, 6), diameters].round(5).tolist()
        crops: list[Crop | None] = [None] * len(entries)
        for track, taken in zip(
            tracks, series.memo.each("crops", [(series.skin_key(index), own) for own in places], take)
        ):
            width_mm = float(self._widths[track] * self._true_mm[track])
            crops[track] = taken and Crop(taken[0], round(width_mm, 2) if np.isfinite(width_mm) else None, taken[1])
        return crops

    def _viewing(self, track: int, earlier: int, later: int) -> Viewing:
        before, after = self._series.history.visits[earlier], self._series.history.visits[later]
        between = self._series.history.visits[earlier : later + 1]
        return Viewing(
            step_mm=float(self._widths[track] / SIDE_PX),
            diameter_mm=float(self._diameters[[earlier, later], track].max()),
            blur=float(after.blur[track] - before.blur[track]),
            gain=float(after.gain[track] / before.gain[track]),
            spread_mm=float(max(entries.spread[track] for entries in between if entries.members[track] != DUMMY)),
        )

    def changes(self, pairs: Sequence[tuple[int, int, int]]) -> list[Change | None]:
        """For each (track, earlier visit, later visit). None where either has no picture."""
        jpegs = {pair: [crop.jpeg for visit in pair[1:] if (crop := self.crops[visit][pair[0]])] for pair in pairs}
        pictured = sorted(pair for pair in pairs if len(jpegs[pair]) == 2)
        viewings = [self._viewing(*pair) for pair in pictured]
        decoded = lru_cache(len(self.crops))(_decoded)  # the pairs of a track follow each other, and share pictures

        def compare(rows: list[int]) -> list[dict[str, object]]:
            ends = (jpegs[pictured[row]] for row in rows)
            return [vars(compare_patches(decoded(a), decoded(b), viewings[row])) for (a, b), row in zip(ends, rows)]

        inputs = [(jpegs[pair], vars(own)) for pair, own in zip(pictured, viewings)]
        found = dict(zip(pictured, self._series.memo.each("differences", inputs, compare)))
        return [
            Change(**found[pair] | {"kinds": tuple(found[pair]["kinds"]), "regions": ()}) if pair in found else None
            for pair in pairs
        ]
