"""Join the lesions that a visit's photographs list twice, since no ties reach them: seen edge-on, or on an arm.

The ties elsewhere tell where the cameras stood, and so which two sightings may be one.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from skin3d_tf.series.record import Series
from skin3d_tf.series.sittings import Sitting, sittings_of
from skin3d_tf.skin.skins import PhotographedSkin
from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.tracking.register.picture import WORKING_PX, Picture, warp_of
from skin3d_tf.tracking.register.rays import Sheaves, best_tie, lines_of_sight, meetings
from skin3d_tf.tracking.register.ties import Ties
from skin3d_tf.tracking.register.warp import SPOT_ERROR_MM
from skin3d_tf.tracking.stages import THERE, Fates

CENTRE_ERROR = 1 / WORKING_PX  # of a picture's long side, by which two lines of sight to one lesion miss each other
SEARCHED_ERRORS = 8.0
MOST_CHANCE = 0.003  # a wrong join would hide a lesion
VIEWS_TRIED = 2  # of the pairs of two tracks' sightings, those from the likest sides


@dataclass(frozen=True, eq=False)
class _Double:
    """Two `tracks` are one, but for a `chance`, by a `tie` between their sightings in two `captures`."""

    chance: float
    tracks: np.ndarray
    captures: np.ndarray
    tie: Ties


def _may_be_one(series: Series, tracks: np.ndarray) -> np.ndarray:
    """(k, k): no capture lists both, and no visit has one of them where it shows the other to be new or gone."""
    sighted = (series.history.members[:, tracks] != DUMMY).astype("f4")
    absent = np.array([entries.absent[tracks] for entries in series.history.visits], "f4")
    of_visit = np.eye(series.album.count, dtype="f4")[:, series.visit_of]
    seen = of_visit @ sighted
    at_odds = seen.T @ ((of_visit @ absent) * (seen == 0))
    return sighted.T @ sighted + at_odds + at_odds.T == 0


class _Search:
    def __init__(self, series: Series, sitting: Sitting) -> None:
        self._series = series
        self._sitting = sitting
        self._picture = cache(self._read_picture)

    def _read_picture(self, index: int) -> Picture:
        skin = self._series.skin(index)
        assert isinstance(skin, PhotographedSkin)
        return replace(Picture.of(skin), from_any_side=True)

    def _tie(self, own: np.ndarray, points_mm: np.ndarray, place: np.ndarray, sights: np.ndarray) -> tuple[Ties, float]:
        """As `best_tie`, of two sightings in the sitting's pictures `own`, and in their millimetres."""
        captures = self._sitting.captures[own].tolist()
        slopes = self._sitting.cameras[own].slopes(np.array([place, place]))
        slopes_mm = slopes * self._sitting.sizes_mm[own].max(1)[:, None, None]

        def find() -> tuple[dict[str, Any], float]:
            pictures = list(map(self._picture, captures))
            pixels_mm = np.array([[picture.pixel_mm] for picture in pictures])
            tie, share = best_tie(pictures, points_mm / pixels_mm, slopes_mm / pixels_mm[:, None], sights)
            return asdict(tie.zoomed(*pixels_mm[:, 0])), share

        inputs = list(map(self._series.skin_key, captures)), points_mm.tolist(), slopes_mm.tolist()
        columns, share = self._series.memo.get("doubles", inputs, find)
        return Ties(**columns), share

    def doubles(self) -> Iterator[_Double]:
        sitting, history = self._sitting, self._series.history
        own, seen = np.nonzero(history.members[sitting.captures] != DUMMY)
        points_mm = np.array([history.visits[index].points[:, :2] for index in sitting.captures])[own, seen]
        origins, directions = lines_of_sight(sitting.cameras[own], sitting.pixels(own, points_mm))
        tracks, lesions = np.unique(seen, return_inverse=True)
        sheaves = Sheaves.of(origins, directions, lesions, len(tracks))
        least = max(CENTRE_ERROR, 2 * sitting.miss)
        most = SEARCHED_ERRORS * np.hypot(sitting.miss, CENTRE_ERROR / 2)
        for meeting in meetings(sheaves, _may_be_one(self._series, tracks), least, most):
            ones, others = (np.flatnonzero(lesions == one) for one in meeting.lesions)
            views = np.array(list(product(ones, others)))
            for rows in views[np.argsort(-directions[views].prod(1).sum(1))[:VIEWS_TRIED]]:
                tie, share = self._tie(own[rows], points_mm[rows], meeting.point, directions[np.r_[ones, others]])
                if tie and (chance := meeting.rivals * share) < MOST_CHANCE:
                    yield _Double(chance, seen[rows], sitting.captures[own[rows]], tie)
                    break


def _join(series: Series, double: _Double) -> None:
    """What was in doubt about how either goes on from an earlier visit stays so."""
    history = series.history
    tracks, (here, there) = double.tracks, double.captures.tolist()
    own = series.of_its_visit(here)
    firsts = own.start + (history.members[own.start : own.stop, tracks] != DUMMY).argmax(0)
    doubted = min(history.visits[first].confidence[track] for first, track in zip(firsts, tracks))
    anchor = warp_of(double.tie, 1, 1)
    found = SPOT_ERROR_MM, DUMMY, THERE, 1 - double.chance, 0.0, 1.0
    fates = Fates(anchor.reach, anchor.normals, anchor.maps, *(np.array([value]) for value in found))
    history.expect(here, there, tracks[:1], fates)
    history.unite(tracks[0], tracks[1], there)
    history.visits[firsts.min()].confidence[tracks[0]] = min(doubted, 1 - double.chance)


def join_doubles(series: Series) -> None:
    """The surest come first. Each join places its lesion better, and so may show a further sighting to be of it."""
    for sitting in (one for visit in range(series.album.count) for one in sittings_of(series, visit)):
        search = _Search(series, sitting)
        while doubles := sorted(search.doubles(), key=lambda double: double.chance):
            taken: set[int] = set()
            for double in doubles:
                if taken.isdisjoint(double.tracks):
                    _join(series, double)
                taken.update(double.tracks)
            series.history.drop_empty()
