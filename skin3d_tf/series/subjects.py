"""Close-ups among a visit's other pictures: the lesion that each is about, and that lesion through the visits."""

import re
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from itertools import pairwise
from pathlib import PurePosixPath

import numpy as np

from skin3d_tf.series.history import Entries, History
from skin3d_tf.series.record import Series
from skin3d_tf.tracking.close_ups import on_their_subjects, subject_of
from skin3d_tf.tracking.link import FIRM_MM
from skin3d_tf.tracking.placing import CloseUp
from skin3d_tf.tracking.register.survey import Pair
from skin3d_tf.tracking.register.warp import SPOT_ERROR_MM, Warp
from skin3d_tf.visit import Visit
from tf_meshcnn.mesh.core import tangent_axes

CAMERAS_NAME = re.compile(r"\w{4}\d{4}|im\d+|(?:img|image|photo|picture)\W*\d*")  # such as IMG_0001, of any mole

Views = dict[int, int]  # a track's close-up at each visit that has one


def subject_in(series: Series, visit: Visit) -> int | None:
    """The lesion that a capture is about, if it is a close-up."""
    if not visit.source.is_photograph:
        return None
    inputs = series.open(visit.source).identity, visit.units, visit.scaled, visit.points.tolist()
    return series.memo.get("subjects", inputs, lambda: subject_of(series.side_of(visit)))


def _subject(series: Series, capture: int) -> int | None:
    return subject_in(series, series.visits[capture])


def _close_ups_of(series: Series) -> dict[int, Views]:
    """For each track that is the subject of any. Of two at one visit, that with a scale counts, and then the nearer."""
    found: dict[int, Views] = {}
    visits = series.visits
    for capture in sorted(range(len(visits)), key=lambda k: (visits[k].scaled, -visits[k].mm_per_unit)):
        if (lesion := _subject(series, capture)) is not None and lesion in series.history.visits[capture].members:
            found.setdefault(series.history.track_of(capture, lesion), {})[series.visit_of[capture]] = capture
    return found


def _own_name(series: Series, capture: int) -> str | None:
    """Its name within its visit's folder, if a person gave it that."""
    path = PurePosixPath(series.album.pictures[capture].casefold())
    within = path.parts[1:-1] if CAMERAS_NAME.fullmatch(path.stem) else (*path.parts[1:-1], path.stem)
    return "/".join(within) or None


def _tracks_of_subjects(series: Series, visit: int) -> dict[int, int]:
    """By the captures that are close-ups."""
    subjects = ((capture, _subject(series, capture)) for capture in series.album.captures(visit))
    return {capture: series.history.track_of(capture, own) for capture, own in subjects if own is not None}


def _has_only_close_ups(series: Series, visit: int) -> bool:
    return all(_subject(series, capture) is not None for capture in series.album.captures(visit))


def _labelled(series: Series, visit: int) -> dict[str, int]:
    """A visit's close-ups by what tells their lesion from the others: a name, or none if it shows no other."""
    tracks = _tracks_of_subjects(series, visit)
    named = {"": list(tracks)} if _has_only_close_ups(series, visit) else {}
    for capture in tracks:
        if name := _own_name(series, capture):
            named.setdefault(name, []).append(capture)
    return {name: own[0] for name, own in named.items() if len({tracks[capture] for capture in own}) == 1}


def _assume(series: Series, pair: Pair) -> None:
    """Join the subjects of two close-ups, unless the skin has told anything of either at the other's visit."""
    history = series.history
    visits = [series.visit_of[capture] for capture in pair]
    earlier, later = (_tracks_of_subjects(series, visit)[capture] for visit, capture in zip(visits, pair))
    for track, other in ((earlier, pair[1]), (later, pair[0])):
        if any(history.visits[k].sighted[track] or history.visits[k].absent[track] for k in series.of_its_visit(other)):
            return
    history.merge(np.array([earlier]), np.array([later]), pair[1])
    if history.visits[pair[1]].sighted[earlier]:
        for capture in series.of_its_visit(pair[1]):
            history.visits[capture].confidence[earlier] = np.nan
        series.close_ups |= {pair}
        if all(_has_only_close_ups(series, visit) for visit in visits):  # overviews must prove that it is one person
            series.related[pair] = 1.0


def join_close_ups(series: Series) -> None:
    """Take close-ups of two visits to show one lesion if they have one name, or if neither visit shows any other."""
    for later in range(1, series.album.count if series.album.has_several else 0):
        for earlier in reversed(range(later)):
            before, after = _labelled(series, earlier), _labelled(series, later)
            for name in sorted(before.keys() & after.keys()):
                _assume(series, (before[name], after[name]))
    series.history.drop_empty()


def _lay_on_subjects(series: Series, history: History, track: int, captures: list[int]) -> None:
    """Enter a track in its close-ups, each aligned on the one before."""
    for capture in captures:
        lesions = np.array([_subject(series, capture)])
        history.sight(capture, np.array([track]), lesions, series.visits[capture].sites[lesions])
    first = history.visits[captures[0]]
    first.axes[track], first.spread[track] = tangent_axes(first.normals[[track]])[0], 0
    for pair in pairwise(captures):
        before, after = (history.visits[capture] for capture in pair)
        subjects = int(before.members[track]), int(after.members[track])
        here, there = (series.side_of(series.visits[capture]) for capture in pair)
        warp, turn_shown = on_their_subjects(here, there, subjects)
        if pair in series.aligned_by_hand:
            warp, turn_shown = series.overlaps[pair], False
        after.axes[track] = before.axes[track] @ warp.maps[0]
        after.spread[track] = SPOT_ERROR_MM if turn_shown else FIRM_MM


def in_close_ups(series: Series) -> tuple[Series, list[int], np.ndarray]:
    """The tracks whose close-ups no skin aligns, as if there were no other pictures.

    Returns:
        A series of those tracks alone; their indices in `series`; and their captures, as `best_views` gives them.
    """
    found = _close_ups_of(series) if series.album.has_several else {}
    by_skin = series.overlaps.keys() - series.aligned_by_hand
    paths = {track: sorted(views.values()) for track, views in found.items()}
    paths = {track: path for track, path in paths.items() if not set(pairwise(path)) <= by_skin}
    history = History([Entries.unknown(len(paths)) for _ in series.visits])
    captures = np.repeat(np.unique(series.visit_of, return_index=True)[1][:, None], len(paths), 1)
    for column, path in enumerate(paths.values()):
        _lay_on_subjects(series, history, column, path)
        captures[[series.visit_of[capture] for capture in path], column] = path
    pairs = frozenset(pair for path in paths.values() for pair in pairwise(path))
    return replace(series, history=history, close_ups=pairs), list(paths), captures


def _place(series: Series, close_up: Visit, subject: int, overview: Visit) -> Warp:
    inputs = [(series.open(own.source).identity, own.units, own.points.tolist()) for own in (close_up, overview)]

    def compute() -> dict[str, np.ndarray]:
        return asdict(CloseUp(series.side_of(close_up), subject).place_in(series.side_of(overview)))

    return Warp(**series.memo.get("places", inputs, compute))


def place_close_ups(series: Series, captures: Sequence[Visit], known: Collection[Pair]) -> dict[Pair, Warp]:
    """The warps of close-ups that overlap no overview yet, with those of their own visit; if it has none, of any."""
    subjects = [subject_in(series, capture) for capture in captures]
    overviews = [k for k, capture in enumerate(captures) if capture.source.is_photograph and subjects[k] is None]
    warps: dict[Pair, Warp] = {}
    for near, subject in enumerate(subjects):
        own = [far for far in overviews if far in series.of_its_visit(near)] or overviews
        if subject is not None and not any((near, far) in known or (far, near) in known for far in own):
            for far in own:
                if warp := _place(series, captures[near], subject, captures[far]):
                    warps |= {(near, far): warp} if near < far else {(far, near): warp.reversed()}
    return warps
