"""Apply a person's corrections to the tracks that a method found."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from skin3d_tf.body.places import locate, template_geodesics
from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.series import drawn
from skin3d_tf.series.by_hand import Pair, align_by_joins, align_by_points
from skin3d_tf.series.corrections import Edit, Mark
from skin3d_tf.series.pins import Pin
from skin3d_tf.series.record import Series
from skin3d_tf.tracking.appearance.presence import SEARCHED_SPREADS
from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.tracking.register.warp import OWN_MM
from tf_meshcnn.app.errors import InputError

FARTHEST_JOIN_MM = 120.0  # twice the error that the fit of a real body exceeds at one place in a hundred
SWAPPED_WITHIN_MM = 30.0
UNDECIDED = 0.5  # the confidence of what follows from a person's decision, and was no part of it
FILLS_WITHIN_MM = 10.0  # an added lesion this near to where a track is expected, at most, is that track's

Seen = tuple[int, int]  # a visit, and one of its lesions


def mark_of(series: Series, visit: int, lesion: int) -> Mark:
    """How a correction names a lesion."""
    return Mark(series.identities[visit], tuple(series.visits[visit].points[lesion]))


def lesion_at(series: Series, mark: Mark) -> Seen | None:
    """The listed lesion that a mark lies on."""
    index = mark.visit(series.identities)
    if index is None or not series.visits[index].lesions:
        return None
    visit = series.visits[index]
    gaps_mm = np.linalg.norm(visit.points - mark.point, axis=1) * visit.mm_per_unit
    on_it = np.flatnonzero(gaps_mm <= np.maximum(visit.diameters_mm / 2, OWN_MM))
    return (index, int(on_it[gaps_mm[on_it].argmin()])) if len(on_it) else None


def sightings_of(series: Series, track: int) -> set[Seen]:
    members = (int(entries.members[track]) for entries in series.history.visits)
    return {(visit, lesion) for visit, lesion in enumerate(members) if lesion != DUMMY}


def sightings_with(series: Series, seen: Seen | None) -> set[Seen]:
    """All of a lesion's, at every visit. One that was removed has only its own."""
    if not seen or not _is_tracked(series, seen):
        return {seen} if seen else set()
    return sightings_of(series, series.history.track_of(*seen))


def _set(series: Series, seen: Seen, lesion: Lesion) -> None:
    """The visit is replaced, since earlier drafts of the series share it."""
    visit = series.visits[seen[0]]
    lesions = [lesion if index == seen[1] else other for index, other in enumerate(visit.lesions)]
    series.visits[seen[0]] = replace(visit, lesions=lesions)


def _remark(series: Series, seen: Seen, **fields: Any) -> None:
    _set(series, seen, replace(series.visits[seen[0]].lesions[seen[1]], **fields))


def _track(series: Series, index: int, lesion: int) -> None:
    """Give a lesion without a track the one that is expected there, or else its own."""
    visit = series.visits[index]
    history = series.history
    entries = history.visits[index]
    lesions = np.array([lesion])
    reach_mm = np.clip(SEARCHED_SPREADS * entries.spread, visit.diameters_mm[lesion] / 2, FILLS_WITHIN_MM)
    gaps_mm = np.linalg.norm(entries.points - visit.sites.points[lesion], axis=1)
    waiting = ~entries.sighted & np.isfinite(entries.spread) & (history.members != DUMMY).any(0) & (gaps_mm < reach_mm)
    if waiting.any():
        tracks = np.flatnonzero(waiting)[[gaps_mm[waiting].argmin()]]
        history.sight(index, tracks, lesions, visit.sites[lesions])
    else:
        history.begin(index, lesions, visit.sites[lesions])


def _listed(series: Series, mark: Mark, *, adding: bool) -> Seen | None:
    """The lesion at a mark. One that a new model passes over is listed again; a person's own table is left alone."""
    index = mark.visit(series.identities)
    seen = lesion_at(series, mark)
    if seen or index is None or (not adding and series.visits[index].source.lesions):
        return seen
    points_mm = series.skin(index).closest(np.array([mark.point]) * series.visits[index].mm_per_unit)
    return index, int(series.list_lesions(index, points_mm, [None], "correction")[0])


def _is_tracked(series: Series, seen: Seen) -> bool:
    return seen[1] in series.history.visits[seen[0]].members


def _look_for(series: Series, seen: Seen) -> None:
    """At the other visits, where that is still open."""
    index = seen[0]
    for other in sorted(set(range(len(series.visits))) - {index}, key=lambda other: abs(other - index)):
        series.connect(min(index, other), max(index, other), np.array([series.history.track_of(*seen)]))


def _ensure(series: Series, mark: Mark, *, adding: bool = False) -> Seen | None:
    """As `_listed`, and in a track."""
    seen = _listed(series, mark, adding=adding)
    if seen and not _is_tracked(series, seen):
        _track(series, *seen)
        _look_for(series, seen)
    return seen


def _part(series: Series, seen: Seen) -> None:
    history = series.history
    track = history.track_of(*seen)
    start = series.of_its_visit(seen[0]).start
    if (history.members[:start, track] != DUMMY).any():
        history.part(track, start)


def _join(series: Series, earlier: Seen, later: Seen) -> None:
    """What stands in the way is let go, as uncertain. Two near neighbours that are let go are swapped."""
    history = series.history
    first = history.track_of(*earlier)
    second = history.track_of(*later)
    visit = later[0]
    sighted = history.members != DUMMY
    own, other = series.of_its_visit(earlier[0]), series.of_its_visit(visit)
    after, start = (earlier[0] + 1, visit) if own == other else (own.stop, other.start)
    days = np.arange(len(sighted)) if own == other else np.array(series.visit_of)  # two views of one day may be joined
    clashing = np.isin(days, np.intersect1d(days[sighted[:, first]], days[sighted[:, second]]))
    if not clashing.any():
        history.merge(np.array([first]), np.array([second]), visit)
    elif first != second:
        cut = next((between for between in range(after, start) if clashing[between]), start)
        tail = history.part(first, cut, UNDECIDED) if sighted[cut:, first].any() else None
        head = None
        if sighted[:after, second].any():
            head = second
            second = history.part(second, after, UNDECIDED)
        history.merge(np.array([first]), np.array([second]), visit)
        if tail is not None and head is not None:
            _swap(series, head, tail)
    for capture in other:
        history.visits[capture].confidence[first] = 1


def _swap(series: Series, head: int, tail: int) -> None:
    history = series.history
    visit = int((history.members[:, tail] != DUMMY).argmax())
    entries = history.visits[visit]
    if np.linalg.norm(entries.points[head] - entries.points[tail]) < SWAPPED_WITHIN_MM:
        history.merge(np.array([head]), np.array([tail]), visit)
        entries.confidence[head] = UNDECIDED


def _join_all(series: Series, edit: Edit) -> list[Seen]:
    """Make one lesion of an edit's marks. A spot that had no track takes this one, and so cannot take a neighbour's."""
    listed = (_listed(series, mark, adding=edit.adds and mark is edit.at) for mark in edit.marks)
    sightings = sorted(filter(None, listed))
    fresh = [seen for seen in sightings if not _is_tracked(series, seen)]
    if fresh == sightings and fresh:
        _track(series, *fresh[0])
    for visit, lesion in (seen for seen in fresh if not _is_tracked(series, seen)):
        series.history.begin(visit, np.array([lesion]), series.visits[visit].sites[np.array([lesion])])
    for earlier, later in pairwise(sightings):
        if earlier[0] != later[0]:
            _join(series, earlier, later)
            if edit.kind == "join":
                align_by_joins(series, earlier[0], later[0])
    for seen in fresh:
        _look_for(series, seen)
    return sightings


def aligned_in(series: Series, edit: Edit) -> tuple[Pair, np.ndarray] | None:
    """The two captures of an alignment in their order, and its points (2, k, 3) there. None if either is missing."""
    here, there = (mark.visit(series.identities) for mark in edit.pairs[0])
    if here is None or there is None or here == there:
        return None
    points = np.array([[mark.point for mark in pair] for pair in edit.pairs]).swapaxes(0, 1)
    return ((here, there), points) if here < there else ((there, here), points[::-1])


def _align(series: Series, edit: Edit) -> None:
    """Two points that both lie on lesions say that those are one."""
    if not (aligned := aligned_in(series, edit)):
        return
    for pair in edit.pairs:
        lesions = sorted(seen for mark in pair if (seen := lesion_at(series, mark)) and _is_tracked(series, seen))
        if len(lesions) == 2:
            _join(series, *lesions)
    align_by_points(series, *aligned)


def _unconfirm(series: Series, seen: Seen) -> None:
    if series.visits[seen[0]].lesions[seen[1]].confirmed:
        _remark(series, seen, confirmed=False, confirmed_through=None)


def _lapse(series: Series, before: np.ndarray) -> None:
    """A confirmation ends when the matches that it vouched for do. `before` is `History.members` as it was."""
    for members in before.T[(before != series.history.members[:, : before.shape[1]]).any(0)].tolist():
        were = {(visit, lesion) for visit, lesion in enumerate(members) if lesion != DUMMY}
        for seen in were:
            through = series.visits[seen[0]].lesions[seen[1]].confirmed_through or 0
            rematched = any(visit <= through for visit, _ in were ^ sightings_with(series, seen))
            if rematched or not _is_tracked(series, seen):
                _unconfirm(series, seen)


def _rematch(series: Series, edit: Edit) -> list[Seen]:
    """Do what an edit does to the tracks. Returns the lesions that it names."""
    if edit.kind in ("join", "confirm"):
        return _join_all(series, edit)
    if edit.kind == "align":
        _align(series, edit)
        return []
    if edit.kind == "remove":
        if (seen := lesion_at(series, edit.at)) and _is_tracked(series, seen):
            track = series.history.track_of(*seen)
            for entries in series.history.visits:
                entries.members[track] = DUMMY
        return []
    seen = _ensure(series, edit.at, adding=edit.kind == "add")
    if seen and edit.kind == "part":
        _part(series, seen)
    return [seen] if seen else []


def _in_every_view(series: Series, seen: Seen) -> list[Seen]:
    """A lesion's sightings at one visit. Any of them may come to be listed, so all must have what is said of it."""
    return sorted(other for other in sightings_with(series, seen) if other[0] in series.of_its_visit(seen[0]))


def _pool_facts(series: Series, seen: Seen) -> None:
    views = _in_every_view(series, seen)
    lesions = [series.visits[capture].lesions[lesion] for capture, lesion in views]
    note = "; ".join(dict.fromkeys(lesion.note for lesion in lesions if lesion.note))
    excised = any(lesion.excised for lesion in lesions)
    for view in views if note or excised else []:
        _remark(series, view, note=note, excised=excised)


def _apply(series: Series, edit: Edit) -> None:
    before = series.history.members
    named = _rematch(series, edit)
    _lapse(series, before)
    for seen in named:
        if edit.kind == "confirm":
            as_of = replace(edit.at, scan=edit.as_of).visit(series.identities) or 0
            _remark(series, seen, confirmed=True, confirmed_through=max(as_of, named[-1][0]))
        elif edit.kind == "excised":
            _remark(series, seen, excised=True)
            _pool_facts(series, seen)
        elif edit.kind == "note":
            for view in _in_every_view(series, seen):
                _remark(series, view, note=edit.text)
        elif edit.kind == "join":
            for other in sightings_with(series, seen):
                _pool_facts(series, other)
        elif edit.kind == "outline":
            _set(series, seen, drawn.outlined(series.visits[seen[0]], seen[1], np.array(edit.outline)))
            for other in sightings_with(series, seen):
                if (series.visits[other[0]].lesions[other[1]].confirmed_through or 0) >= seen[0]:
                    _unconfirm(series, other)


def correct(series: Series, edits: Sequence[Edit]) -> None:
    """Apply edits in order. One whose scan is not in the series has no effect, and is kept for when it is."""
    series.number_tracks()  # so that a removed lesion's number is taken
    for edit in edits:
        _apply(series, edit)
    series.history.drop_empty()
    series.number_tracks()
    series.edits += edits


def _apart_mm(series: Series, earlier: Mark, later: Mark) -> float:
    """How far along the skin two marks are from being the same place, beyond what the visits leave in doubt."""
    indices = [series.identities.index(mark.scan) for mark in (earlier, later)]
    points = [
        np.array([mark.point]) * series.visits[index].mm_per_unit for mark, index in zip((earlier, later), indices)
    ]
    templates = [template for index in indices if (template := series.templates[index])]
    expected_mm = np.inf
    if (seen := lesion_at(series, earlier)) and _is_tracked(series, seen):
        expected = series.history.visits[indices[1]][np.array([series.history.track_of(*seen)])]
        expected_mm = float(np.linalg.norm(expected.points - points[1]) - SEARCHED_SPREADS * expected.spread[0])
    if len(templates) < 2:
        return expected_mm if expected_mm < np.inf else 0.0
    start, end = (
        locate(template, point, series.skin(index).normals(point)).vertices
        for template, point, index in zip(templates, points, indices)
    )
    return 1000 * float(template_geodesics().between(start, end)[0, 0])


def check_join(series: Series, first: Mark, second: Mark) -> None:
    """Raise `InputError` if two marks, on different scans of the series, lie too far apart to be one lesion."""
    earlier, later = sorted((first, second), key=lambda mark: series.identities.index(mark.scan))
    if earlier.scan == later.scan:
        raise InputError("both lesions are in one scan or photograph")
    if (apart_mm := _apart_mm(series, earlier, later)) > FARTHEST_JOIN_MM:
        raise InputError(f"they lie {apart_mm / 10:.0f} cm apart on the skin, so they cannot be one lesion")


def edits_of_pins(
    series: Series, pins: Sequence[Pin], listed: Mapping[int, Mapping[str, Mark]] | None = None
) -> list[Edit]:
    """Tie pins to points.

    Args:
        series: The visits that the pins count.
        pins: By ids.
        listed: For some visits, the lesions by the ids that the person saw, where those may not be this run's.

    Raises:
        InputError: If an id is unknown, or a pin joins places that are far apart.
    """

    def title(capture: int) -> str:
        return series.album.pictures[capture] if series.album.has_several else f"scan {capture}"

    def mark(visit: int, name: str) -> Mark:
        ids = [lesion.id for lesion in series.visits[visit].lesions]
        if name in (known := (listed or {}).get(visit, {})):
            return known[name]
        if name not in ids:
            raise InputError(f"{title(visit)} has no lesion '{name}'", "pins")
        return mark_of(series, visit, ids.index(name))

    edits = []
    for pin in pins:
        at = mark(pin.scan, pin.id)
        if pin.earlier_scan is None:
            edits.append(Edit("part", at))
            continue
        other = mark(pin.earlier_scan, pin.earlier_id)
        try:
            check_join(series, other, at)
        except InputError as error:
            which = f"'{pin.id}' of {title(pin.scan)} and '{pin.earlier_id}' of {title(pin.earlier_scan)}"
            raise InputError(f"{which}: {error.cause}; check the ids", "pins") from error
        edits.append(Edit("join", at, other))
    return edits


def pins_of(series: Series) -> list[Pin]:
    """The joins and partings that are in force, by this run's ids."""
    pins = {}
    for edit in series.edits:
        ends = [lesion_at(series, mark) for mark in (edit.at, edit.other) if mark]
        named = sorted((seen[0], series.visits[seen[0]].lesions[seen[1]].id) for seen in ends if seen)
        if edit.kind in ("join", "part") and all(ends) and named[-1][0]:
            pins[named[-1]] = Pin(*named[-1], *named[0]) if edit.other else Pin(*named[-1])
    return list(pins.values())
