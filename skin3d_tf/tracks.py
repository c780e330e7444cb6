"""A series as rows: each lesion at each visit, with its status and its change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.lesions.lesion import Crop, Lesion
from skin3d_tf.series import drawn
from skin3d_tf.series.best_views import UNALIGNED_MM, best_views
from skin3d_tf.series.close_up_change import at_one_scale, close_up_change, span_close_ups, with_overviews
from skin3d_tf.series.history import statuses
from skin3d_tf.series.portraits import Portraits
from skin3d_tf.series.record import Series
from skin3d_tf.series.subjects import in_close_ups
from skin3d_tf.tracking.appearance.change import NOTHING_TO_COMPARE, Change, compare_diameters
from skin3d_tf.tracking.appearance.verdict import added_up
from skin3d_tf.tracking.assignment import DUMMY

UNCERTAIN_BELOW = 0.9
DAYS_PER_YEAR = 365.25
SAME_SCALE = 0.06  # in logarithms: one body's scans differ by less through pose and weight alone
CAPTURES_APART = 1e9
NO_LIKE_VIEWS = "no two pictures show it from a like side"
WITHIN_EXTENT = 0.9  # of a lesion's longest chord: a spot this near its centre was a part of it
UNALIGNED = "its pictures could not be aligned"
UNMEASURED = "a visit has neither a picture of it nor a size"


@dataclass(frozen=True, eq=False)
class Sighting:
    """One track at one visit.

    Attributes:
        status: As in tracks.csv, or None before the track's first sighting.
        confidence: The probability of the match, or of there being none.
        point: In the scan's frame, or a photograph's pixels with z = 0. Without a `lesion` it is where that would be,
            and NaN if that is not known.
        normal: There.
        crop: The skin there. A track's crops are aligned, and at one scale.
        lesion: If the visit has it.
        shown: Whether the visit shows the lesion, or its skin clearly without it.
        change: Since its last sighting. Its `kinds` also include what has changed since its first.
        years: Since its last sighting.
        since_first: The change since its first sighting.
        diameter_mm: The lesion's, at the first visit's scale if this scan's differs.
        number: The track's, for life.
        absence_confirmed: Whether a person confirmed the track when this visit, which lacks it, was the latest.
        capture: The scan or photograph in which `point` lies: of this visit's, the one that shows it best.
        axes: (2, 3), along which the rows and columns of an aligned `crop` run there.
        assumed: Whether it is only taken to be the lesion of the close-up before. It then has no `confidence`.
    """

    status: str | None
    confidence: float
    point: np.ndarray
    normal: np.ndarray
    crop: Crop | None
    lesion: Lesion | None = None
    shown: bool = True
    change: Change = NOTHING_TO_COMPARE
    years: float | None = None
    since_first: Change = NOTHING_TO_COMPARE
    diameter_mm: float | None = None
    number: int = 0
    absence_confirmed: bool = False
    capture: int = 0
    axes: np.ndarray | None = None
    assumed: bool = False

    @property
    def not_compared(self) -> str:
        """Why a lesion that was seen before could not be compared with an earlier sighting. Otherwise empty."""
        compared = self.change.compared or self.since_first.compared
        return self.change.reason if self.status == "matched" and not compared else ""

    @property
    def confirmed(self) -> bool:
        return self.lesion.confirmed if self.lesion else self.absence_confirmed

    @property
    def excised(self) -> bool:
        return bool(self.lesion and self.lesion.excised)

    @property
    def note(self) -> str:
        return self.lesion.note if self.lesion else ""


Track = list[Sighting]


def _scales(series: Series) -> np.ndarray:
    """By which each capture's millimetres are too large. Views from all around are too slanted to tell."""
    if series.album.has_several:
        return np.ones(len(series.visits))
    scales = np.nan_to_num(series.scales, nan=1)
    return np.where((np.abs(np.log(scales)) > SAME_SCALE) & series.visits[0].scaled, scales, 1)


def _sighting(series: Series, index: int, track: int, status: str | None, crop: Crop | None, scale: float) -> Sighting:
    visit = series.visits[index]
    entries = series.history.visits[index]
    confidence = float(entries.confidence[track])
    member = entries.members[track]
    view = partial(Sighting, status, normal=entries.normals[track], crop=crop, capture=index, axes=entries.axes[track])
    if member == DUMMY:
        point = entries.points[track] / visit.mm_per_unit if entries.spread[track] < np.inf else np.full(3, np.nan)
        return view(confidence, point, shown=bool(entries.absent[track]))
    lesion = visit.lesions[member]
    confidence = 1.0 if lesion.confirmed else confidence
    size = lesion.measures.get("diameter_mm")
    if size and lesion.crop:  # it was measured on this scan
        size = round(size / scale, 3)
    assumed = visit.source.is_photograph and bool(np.isnan(confidence))
    return view(confidence, visit.points[member], lesion=lesion, diameter_mm=size, assumed=assumed)


def _unchanged(series: Series, portraits: Portraits, captures: np.ndarray, numbers: list[int]) -> list[Track]:
    """Each track's sightings with their statuses, before any is compared. `captures` are as `best_views` gives them."""
    scales = _scales(series)
    found = np.take_along_axis(series.history.members != DUMMY, captures, 0)
    absent = np.take_along_axis(np.array([entries.absent for entries in series.history.visits]), captures, 0)
    tracks = []
    for track, number in enumerate(numbers):
        names = statuses(found[:, track], absent[:, track])
        views = zip(captures[:, track].tolist(), names)
        own = [_sighting(series, k, track, name, portraits.crops[k][track], scales[k]) for k, name in views]
        # A first sighting is as sure as the earlier visits are of what they show there.
        first = int(found[:, track].argmax())
        missed = [seen.confidence for seen in own[:first] if seen.shown]
        confidence = max(missed) if missed else min((seen.confidence for seen in own[:first]), default=1.0)
        if not own[first].confirmed:
            own[first] = replace(own[first], confidence=confidence)
        throughs = [seen.lesion.confirmed_through for seen in own if seen.lesion]
        vouched = {series.visit_of[capture] for capture in throughs if capture is not None}
        tracks.append(
            [
                replace(seen, number=number, absence_confirmed=k in vouched and not seen.lesion)
                for k, seen in enumerate(own)
            ]
        )
    return tracks


def _change(before: Sighting, after: Sighting, on_skin: Change | None, scale: float) -> Change:
    """`on_skin` is None where either visit has no picture of it."""
    assert before.lesion and after.lesion
    if on_skin and before.crop and after.crop and before.lesion.drawn and after.lesion.drawn:
        on_skin = drawn.resized(on_skin, before.crop, after.crop)
    if on_skin and on_skin.ratio:
        return replace(on_skin, diameter_mm=before.diameter_mm and round(before.diameter_mm * (on_skin.ratio - 1), 3))
    pictured = bool(on_skin or (before.lesion.crop and after.lesion.crop))
    unknown = on_skin or Change(reason=UNALIGNED if pictured else UNMEASURED)
    listed = [seen.lesion.measures.get("diameter_mm") for seen in (before, after) if seen.lesion]
    by_hand = before.lesion.found_by == after.lesion.found_by == "table"
    if not (listed[0] and listed[1] and (by_hand or not on_skin)):
        return unknown
    sizes = compare_diameters(listed[0], listed[1], scale)
    return sizes if sizes.kinds or not pictured else unknown  # of equal sizes, one may still have turned black


def _compare(tracks: list[Track], series: Series, portraits: Portraits, dates: Sequence[date | None] | None) -> None:
    """Compare each sighting with the track's last and with its first, so that slow growth adds up."""
    sighted = [[index for index, seen in enumerate(track) if seen.lesion] for track in tracks]
    steps = [(track, visits[0], last, now) for track, visits in enumerate(sighted) for last, now in pairwise(visits)]
    pairs = list({(track, earlier, now) for track, first, last, now in steps for earlier in (first, last)})
    views = [(track, tracks[track][earlier].capture, tracks[track][now].capture) for track, earlier, now in pairs]
    on_skin = dict(zip(pairs, portraits.changes(views)))
    scales = _scales(series)

    def change(track: int, earlier: int, later: int) -> Change:
        before, after = tracks[track][earlier], tracks[track][later]
        between = tracks[track][earlier + 1 : later + 1]
        if any(seen.lesion and series.history.visits[seen.capture].spread[track] == UNALIGNED_MM for seen in between):
            return Change(reason=NO_LIKE_VIEWS)
        found = _change(before, after, on_skin[track, earlier, later], scales[after.capture] / scales[before.capture])
        if before.lesion and after.lesion and span_close_ups(series, track, before.capture, after.capture):
            return close_up_change(before.lesion, after.lesion, found)
        return found

    for track, first, last, now in steps:
        own = tracks[track]
        overall, latest = change(track, first, now), change(track, last, now)
        start, end = (dates[last], dates[now]) if dates else (None, None)
        years = (end - start).days / DAYS_PER_YEAR if start and end else None
        if own[last].excised:
            latest = latest.also("recurred")
        own[now] = replace(own[now], change=added_up(latest, overall), since_first=overall, years=years)


def _is_a_part(track: Track, index: int, whole: int) -> bool:
    """Whether a lesion may be a piece of another, as which the visit `whole` shows it."""
    seen = track[index]
    lesion = track[whole].lesion
    if lesion:
        return lesion.found_by == "second look" and bool(seen.change.kinds)
    return seen.status == ("new" if whole < index else "vanished")


def _place(seen: Sighting) -> list[float]:
    """Near another only within one capture."""
    return [*seen.point, CAPTURES_APART * seen.capture]


def _mark_splits(tracks: list[Track], series: Series, index: int) -> None:
    """A lesion within a matched one's earlier extent split from it; one that is lost within its new extent merged."""
    for kind, apart, whole in (("split", index, index - 1), ("merged", index - 1, index)):
        parts = [track for track in tracks if track[apart].lesion and _is_a_part(track, index, whole)]
        others = [
            track
            for track in tracks
            if track[apart].lesion and track[whole].lesion and not _is_a_part(track, index, whole)
        ]
        if not parts or not others:
            continue
        places = [[_place(track[apart]) for track in own] for own in (others, parts)]
        gaps, nearest = cKDTree(places[0]).query(places[1])
        for part, gap, other in zip(parts, gaps, (others[k] for k in nearest)):
            outer = other[whole].lesion
            assert outer
            extent_mm = outer.measures.get("longest_mm", outer.measures.get("diameter_mm", 0))
            plainly_unchanged = other[index].change.colour is not None and not other[index].change.kinds
            if (
                gap * series.visits[part[apart].capture].mm_per_unit < WITHIN_EXTENT * extent_mm
                and not plainly_unchanged
            ):
                for track in (part, other):
                    track[index] = replace(track[index], change=track[index].change.also(kind))


def _compared(
    series: Series, captures: np.ndarray, numbers: list[int], dates: Sequence[date | None] | None
) -> list[Track]:
    at_one_scale(series)
    portraits = Portraits(series)
    tracks = _unchanged(series, portraits, captures, numbers)
    _compare(tracks, series, portraits, dates)
    return tracks


def _stands_for(near: Lesion | None, far: Lesion) -> bool:
    """Whether a close-up's sighting can be listed in place of another, without hiding what a person decided there."""
    return near is far or bool(near and not far.drawn and near.confirmed >= far.confirmed)


def _with_close_ups(track: Track, close: Track) -> Track:
    """With what its close-ups show. It is listed in them if they stand for all its sightings."""
    if not all(_stands_for(near.lesion, far.lesion) for far, near in zip(track, close) if far.lesion):
        return [
            replace(
                far,
                change=far.change.also(*near.change.kinds),
                since_first=far.since_first.also(*near.since_first.kinds),
            )
            for far, near in zip(track, close)
        ]
    return [
        replace(
            near,
            status=far.status,
            confidence=near.confidence if near.confirmed else far.confidence,
            assumed=far.assumed and not near.confirmed,
            change=with_overviews(near.change, far.change),
            since_first=with_overviews(near.since_first, far.since_first),
        )
        if near.lesion
        else replace(far, absence_confirmed=far.absence_confirmed or near.absence_confirmed)
        for far, near in zip(track, close)
    ]


def list_tracks(series: Series, dates: Sequence[date | None] | None = None) -> list[Track]:
    """The tracks, each with one `Sighting` per visit. `dates` are the visits', for `years`."""
    numbers = series.number_tracks()
    tracks = _compared(*best_views(series), numbers, dates)
    close, chosen, captures = in_close_ups(series)
    if chosen:
        for track, near in zip(chosen, _compared(close, captures, [numbers[k] for k in chosen], dates)):
            tracks[track] = _with_close_ups(tracks[track], near)
    for index in range(1, len(captures)):
        _mark_splits(tracks, series, index)
    return tracks
