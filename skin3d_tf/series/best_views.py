"""Of all the captures that show a lesion at a visit, the one in which it is listed and compared."""

from copy import deepcopy
from dataclasses import replace
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.series.history import Entries, History
from skin3d_tf.series.record import Series
from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.tracking.register.warp import Guess
from tf_meshcnn.mesh.core import tangent_axes

# A choice of views is scored in the logarithm of the pixels across the lesion. These count against that or for it:
SLANT_COST = 3.0  # for the logarithm of how much more one view is squeezed than the other
SPREAD_COST = 0.3  # for each millimetre of doubt about the place
SURE_MM = 0.5  # a view that joined its track within this spread is not doubted
MOST_COST = 2.0  # of slant and spread, with which two views can be compared
UNALIGNED_COST = 8.0  # for two that cannot, which outweighs even the pixels of two close-ups
SHARP_PX2 = 1.0  # the variance of a sharp picture's blur
BLUR_NOISE_MM2 = 0.1  # two sharp views of one visit differ by less
CUT_COST = 4.0  # for a view in which it cannot be compared, since it lies at the frame
FRAMED_MM = 2.0  # of skin between a lesion and the frame
FOUND_GAIN = 0.15  # for a view in which the detector saw it unaided
DECIDED_GAIN = 100.0  # for the view in which a person decided something about it
UNALIGNED_MM = 100.0  # the spread of a sighting that cannot be laid over the one before
ASTRAY_MM = 3.0  # a warp that misses a lesion by more does not hold there


class Step(NamedTuple):
    """A lesion's `maps` and `spread`, as in `Guess`, and what they `cost` in a choice of views."""

    maps: np.ndarray
    spread: float
    cost: float


Steps = dict[tuple[int, int, int], Step]  # by track, earlier capture and later capture


def _costs(guess: Guess) -> np.ndarray:
    most, least = np.linalg.svd(tangent_axes(guess.normals) @ guess.maps.transpose(0, 2, 1), compute_uv=False).T
    costs = SLANT_COST * np.log(most / least) + SPREAD_COST * guess.spread
    return np.where(costs < MOST_COST, costs, UNALIGNED_COST)


def _direct_steps(series: Series) -> Steps:
    """How the skin around each lesion lies in a capture of a later visit, where the two have a warp of their own."""
    steps: Steps = {}
    for (earlier, later), warp in series.overlaps.items():
        before, after = series.history.visits[earlier], series.history.visits[later]
        if series.visit_of[earlier] != series.visit_of[later]:
            tracks = np.flatnonzero(before.sighted & after.sighted)
            guess = warp.carry(before[tracks])
            guess = replace(guess, spread=np.hypot(guess.spread, warp.doubt_mm(before[tracks])))
            holds = guess.misses(after.points[tracks, None])[:, 0] < ASTRAY_MM
            held = map(Step, guess.maps[holds], guess.spread[holds], _costs(guess[holds]))
            steps |= {(track, earlier, later): step for track, step in zip(tracks[holds].tolist(), held)}
    return steps


def _is_decided(lesion: Lesion) -> bool:
    return bool(lesion.confirmed or lesion.excised or lesion.note or lesion.drawn)


def _is_cut(series: Series, capture: int) -> np.ndarray:
    """Which tracks' lesions a photograph's frame cuts, or leaves too little skin around."""
    entries, visit = series.history.visits[capture], series.visits[capture]
    cut = np.zeros(len(entries), bool)
    if visit.source.is_photograph and len(tracks := np.flatnonzero(entries.sighted)):
        seen = entries[tracks]
        reach_mm = (visit.diameters_mm[seen.members, None] / 2 + FRAMED_MM) * [1, 1, 0]
        shown = [series.skin(capture).shows(seen.points + way * reach_mm, seen.normals) for way in (-1, 1)]
        cut[tracks] = ~np.all(shown, 0)
    return cut


def _squared(history: History, track: int, captures: list[int]) -> np.ndarray:
    """(2, 2): what makes a track's axes square in the view that shows its skin largest, and so least slanted."""
    axes = np.array([history.visits[capture].axes[track] for capture in captures])
    turns, lengths, _ = np.linalg.svd(axes)
    best = lengths.prod(1).argmax()
    return turns[best].T * np.sqrt((lengths[best, ::-1] + 1e-9) / (lengths[best] + 1e-9))[:, None]


def _merit(series: Series, track: int, capture: int, square: np.ndarray) -> float:
    """Skin that is nearer, or faces the camera, has more pixels the narrow way. A blurred view has fewer that count."""
    visit = series.visits[capture]
    entries = series.history.visits[capture]
    lesion = visit.lesions[entries.members[track]]
    pixel_mm = visit.mm_per_unit if visit.source.is_photograph else lesion.measures.get("texel_mm", 1.0)
    pixels = np.linalg.svd(square @ entries.axes[track], compute_uv=False)[-1] / pixel_mm
    others = (series.history.visits[k] for k in series.of_its_visit(capture))
    blur = entries.blur[track] - min(other.blur[track] for other in others if other.members[track] != DUMMY)
    pixels /= np.sqrt(1 + pixels**2 * max(blur - BLUR_NOISE_MM2, 0) / SHARP_PX2)
    gains = FOUND_GAIN * (lesion.found_by != "second look") + DECIDED_GAIN * _is_decided(lesion)
    doubt = SPREAD_COST * np.clip(entries.spread[track] - SURE_MM, 0, ASTRAY_MM)
    return float(np.log(pixels + 1e-9) + gains - doubt)


def _cost(step: Step | None) -> float:
    return step.cost if step else UNALIGNED_COST


def _best_path(series: Series, track: int, choices: list[list[int]], steps: Steps, cut: np.ndarray) -> list[int]:
    """One capture of each of `choices`, by Viterbi's method. `cut` says for each capture whether its frame cuts it."""
    square = _squared(series.history, track, [capture for own in choices for capture in own])
    merits = {k: _merit(series, track, k, square) - CUT_COST * cut[k] for own in choices for k in own}
    best = {capture: (merits[capture], [capture]) for capture in choices[0]}
    for earlier, later in pairwise(choices):
        ways = sorted(
            (best[a][0] + merits[b] - _cost(steps.get((track, a, b))), [*best[a][1], b])
            for a, b in product(earlier, later)
        )
        best = {path[-1]: (score, path) for score, path in ways}
    return max(best.values())[1]


def _align(series: Series, track: int, path: list[int], steps: Steps) -> None:
    """Lay a track's axes in its first view, and lead them on by the views' own warps: errors add up in a chain."""
    history = series.history
    for entries in (history.visits[capture] for capture in path):
        if not entries.axes[track].any():  # it was joined where no skin places it
            entries.axes[track] = tangent_axes(entries.normals[[track]])[0]
    first = history.visits[path[0]]
    change = tangent_axes(first.normals[[track]])[0] @ np.linalg.pinv(first.axes[track])
    area = np.linalg.norm(np.cross(*first.axes[track]))
    for entries in history.visits:
        entries.axes[track] = change @ entries.axes[track]
        entries.blur[track] *= area
    first.spread[track] = 0
    for earlier, later in pairwise(path):
        before, after = history.visits[earlier], history.visits[later]
        step = steps.get((track, earlier, later))
        if step is not None and _cost(step) < UNALIGNED_COST:
            after.axes[track], after.spread[track] = before.axes[track] @ step.maps, step.spread
        elif not (series.templates[earlier] and series.templates[later]):
            after.spread[track] = UNALIGNED_MM


def _measure_optics(series: Series, steps: Steps) -> None:
    """Take each step's blur and gain from its own two captures, since errors add up in a chain."""
    for earlier, later in sorted({key[1:] for key in steps}):
        before, after = series.history.visits[earlier], series.history.visits[later]
        tracks = np.flatnonzero(before.sighted & after.sighted & (after.spread != UNALIGNED_MM))
        if len(tracks):
            seen = before[tracks]
            optics = series.optics(earlier, later, seen)
            after.blur[tracks] = seen.blur + optics.blur / seen.scales**2
            after.gain[tracks] = seen.gain * optics.gain


def _where_it_would_be(history: History, track: int, captures: list[int]) -> int:
    """Of a visit that lacks it: the capture that shows its skin bare, or else places it best."""
    return min(captures, key=lambda k: (not history.visits[k].absent[track], history.visits[k].spread[track]))


def _choose(series: Series, track: int, steps: Steps, cut: np.ndarray) -> list[int]:
    """A track's capture at each visit. Its entries there are brought into line."""
    history = series.history
    visits = [series.album.captures(visit) for visit in range(series.album.count)]
    sighted = ([k for k in captures if history.visits[k].members[track] != DUMMY] for captures in visits)
    choices = [[k for k in own if history.visits[k].spread[track] < np.inf] or own for own in sighted if own]
    path = _best_path(series, track, choices, steps, cut)
    _align(series, track, path, steps)
    chosen = [_where_it_would_be(history, track, captures) for captures in visits]
    for capture, (joining, *_) in zip(path, choices):  # a visit's first sighting is what joined it to the visit before
        chosen[series.visit_of[capture]] = capture
        confidences = history.visits[capture].confidence
        confidences[track] = min(confidences[track], history.visits[joining].confidence[track])
    return chosen


def best_views(series: Series) -> tuple[Series, np.ndarray]:
    """The series with each track at one capture of each visit alone; and those captures, (visits, tracks)."""
    if not series.album.has_several:
        return series, np.repeat(np.arange(len(series.visits))[:, None], len(series.history), 1)
    series = replace(series, history=deepcopy(series.history))
    steps = _direct_steps(series)
    cut = np.array([_is_cut(series, capture) for capture in range(len(series.visits))]).T
    chosen = np.array([_choose(series, track, steps, cut[track]) for track in range(len(series.history))], int)
    chosen = chosen.reshape(-1, series.album.count).T
    for capture, entries in enumerate(series.history.visits):
        others = np.flatnonzero(chosen[series.visit_of[capture]] != capture)
        entries[others] = Entries.unknown(len(others))
    _measure_optics(series, steps)
    return series, chosen
