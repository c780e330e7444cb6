"""Each track's skin at each visit, aligned and at one scale, and what has changed between two such pictures."""

import base64
from collections.abc import Sequence

import cv2
import numpy as np

from skin3d_tf.lesions.lesion import Crop
from skin3d_tf.series import drawn
from skin3d_tf.series.record import Series
from skin3d_tf.series.sharp_crops import sharpened
from skin3d_tf.skin.atlas import covered
from skin3d_tf.skin.images import encode
from skin3d_tf.tracking.appearance.change import Change
from skin3d_tf.tracking.appearance.difference import Difference, Viewing, difference_of
from skin3d_tf.tracking.appearance.obstacles import Portrait
from skin3d_tf.tracking.appearance.shapes import outline_of
from skin3d_tf.tracking.appearance.verdict import judge
from skin3d_tf.tracking.assignment import DUMMY

SIDE_PX = 65
# widths come in steps, so that a further visit seldom needs new pictures
NARROWEST_MM = 20.0
WIDER = 2**0.5
DIAMETERS_ACROSS = 3.0
QUALITY = 95  # changes are measured on the stored JPEG


def _encoded(patch: np.ndarray) -> tuple[str, str]:
    """A JPEG, and the bits of where there is no texture, if anywhere. A JPEG cannot tell that from black."""
    blank = ~covered(patch)
    bits = np.packbits(blank).tobytes() if blank.any() else b""
    return base64.b64encode(encode(patch, "JPEG", QUALITY)).decode(), base64.b64encode(bits).decode()


def _decoded(jpeg: str, blank: str) -> np.ndarray:
    stored = cv2.imdecode(np.frombuffer(base64.b64decode(jpeg), np.uint8), cv2.IMREAD_COLOR)
    patch = cv2.cvtColor(stored, cv2.COLOR_BGR2RGB).clip(1)
    if blank:
        patch.reshape(-1, 3)[np.unpackbits(np.frombuffer(base64.b64decode(blank), np.uint8), count=SIDE_PX**2) > 0] = 0
    return patch


class Portraits:
    """`crops[visit][track]` is None where the visit has no colour, or has no known place for the track.

    A lesion that a person has joined across skin that nothing aligns keeps the crop that it was measured on.
    """

    def __init__(self, series: Series) -> None:
        self._series = series
        self._diameters = np.zeros((len(series.visits), len(series.history)))  # in each track's own lengths
        self._true_mm = np.full(len(series.history), np.nan)  # in one of those lengths
        for diameters, visit, entries in reversed(list(zip(self._diameters, series.visits, series.history.visits))):
            placed = entries.sighted & np.isfinite(entries.spread)
            seen = entries[placed]
            diameters[placed] = visit.diameters_mm[seen.members] / seen.scales
            if visit.scaled:
                self._true_mm[placed] = seen.scales
        steps = np.ceil(np.log(np.maximum(DIAMETERS_ACROSS * self._diameters.max(0) / NARROWEST_MM, 1)) / np.log(WIDER))
        self._widths = NARROWEST_MM * WIDER**steps
        self._stored: dict[tuple[int, int], list[str]] = {}  # by visit and track, as `_encoded`
        self.crops = [self._crops(index) for index in range(len(series.visits))]

    def _crops(self, index: int) -> list[Crop | None]:
        series = self._series
        visit = series.visits[index]
        entries = series.history.visits[index]
        skin = series.skin(index)
        tracks = np.flatnonzero(np.isfinite(entries.spread) & skin.coloured)
        step_mm = self._widths[tracks] / SIDE_PX
        steps = entries.axes[tracks] * step_mm[:, None, None]
        lesions = [None if member == DUMMY else visit.lesions[member] for member in entries.members]
        outlined = np.array([bool(lesion and lesion.edge) for lesion in lesions], bool)
        diameters = np.where(outlined, 0, self._diameters[index])[tracks]  # of those that are yet to be outlined

        def take(rows: list[int]) -> list[tuple[list[str], list[list[float]]] | None]:
            patches = skin.patches(entries.points[tracks[rows]], steps[rows], SIDE_PX)
            return [
                (list(_encoded(patch)), outline_of(Portrait.of(patch, step, diameter)) if diameter else [])
                if patch.any()
                else None
                for patch, step, diameter in zip(patches, step_mm[rows], diameters[rows])
            ]

        places = np.c_[entries.points[tracks], steps.reshape(-1, 6), diameters].round(5).tolist()
        crops = [lesion.crop if lesion else None for lesion in lesions]
        for track, taken in zip(
            tracks.tolist(), series.memo.each("portraits", [(series.skin_key(index), own) for own in places], take)
        ):
            width_mm = float(self._widths[track] * self._true_mm[track])
            if taken:
                self._stored[index, track], outline = taken
                lesion = lesions[track]
                frame = entries.points[track], entries.axes[track] * self._widths[track]
                if lesion and lesion.edge:
                    outline = drawn.in_crop(lesion, visit.mm_per_unit, *frame)
                crop = Crop(taken[0][0], round(width_mm, 2) if np.isfinite(width_mm) else None, outline)
                crops[track] = sharpened(crop, skin, lesion, *frame) if lesion else crop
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

    def _differences(self, tracks: list[int], earlier: int, later: int) -> list[Difference]:
        pictures = [[self._stored[visit, track] for visit in (earlier, later)] for track in tracks]
        viewings = [self._viewing(track, earlier, later) for track in tracks]

        def measure(rows: list[int]) -> list[dict[str, object]]:
            patches = ([_decoded(*stored) for stored in pictures[row]] for row in rows)
            return [vars(difference_of(before, after, viewings[row])) for (before, after), row in zip(patches, rows)]

        inputs = [(own, vars(viewing)) for own, viewing in zip(pictures, viewings)]
        return [Difference(**kept) for kept in self._series.memo.each("pixel_differences", inputs, measure)]

    def changes(self, pairs: Sequence[tuple[int, int, int]]) -> list[Change | None]:
        """For each (track, earlier visit, later visit). None where either has no picture.

        The lesions of one pair of visits are judged together, since most show what noise that pair has.
        """
        found: dict[tuple[int, ...], Change] = {}
        for visits in {pair[1:] for pair in pairs}:
            asked = sorted(track for track, *own in pairs if tuple(own) == visits)
            tracks = [track for track in asked if all((visit, track) in self._stored for visit in visits)]
            verdicts = judge(self._differences(tracks, *visits))
            found |= {(track, *visits): change for track, change in zip(tracks, verdicts)}
        return [found.get(pair) for pair in pairs]
