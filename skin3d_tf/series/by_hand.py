"""Align two photographs on what a person says is the same in both: points that they placed, or lesions they joined."""

import numpy as np

from skin3d_tf.series.record import Series
from skin3d_tf.skin.skins import PhotographedSkin
from skin3d_tf.tracking.link import FIRM_MM
from skin3d_tf.tracking.register.grain import grow_by_grain
from skin3d_tf.tracking.register.picture import Picture, on_the_plane
from skin3d_tf.tracking.register.warp import Sites, Warp, completed, scales_of
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import tangent_axes

LEAST_APART_MM = 10.0  # nearer lesions say little of a turn or a zoom,
LEAST_APART_PX = 12  # and so do nearer clicks
STIFFNESS_MM = 5.0  # points that lie this near a line say nothing of the stretch across it
MOST_MISFIT = 0.35  # of the points' own spread, after a turn and a zoom. A view from 55 degrees aside leaves 0.27
MOST_ZOOM = 1.5  # between two pictures that both have a scale
UNPROVEN = 0.8  # the most confidence in what rests on a person's points alone. It is under that of "uncertain"
# The other lesions prove the points if so many of them, and this share of those in view, find a likely partner.
PROVING_MATCHES = 5
PROVING_SHARE = 2 / 3
LIKELY = 0.9

Pair = tuple[int, int]  # an earlier capture and a later one


def _centred(here: Sites, there: Sites) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both sets of points (k, 2) about their middles, and the turn and zoom (2, 2) that fit the first to the second."""
    first, second = (own.points[:, :2] - own.points[:, :2].mean(0) for own in (here, there))
    turn = np.vdot(first @ [1, 1j], second @ [1, 1j]) / (first**2).sum()
    return first, second, np.array([[turn.real, turn.imag], [-turn.imag, turn.real]])


def warp_through(here: Sites, there: Sites) -> Warp:
    """Anchors with one linear map: the turn and zoom that fit them, and from three points on the stretch too."""
    first, second, similar = _centred(here, there)
    stretch = np.linalg.solve(first.T @ first + STIFFNESS_MM**2 * np.eye(2), first.T @ (second - first @ similar))
    images = tangent_axes(here.normals)[..., :2] @ np.c_[similar + stretch, np.zeros(2)]
    return Warp(here.points, here.normals, there.points, completed(here, images, there.normals)[0])


def _sites(series: Series, pair: Pair, pixels: np.ndarray) -> list[Sites]:
    return [on_the_plane(own[:, :2] * series.visits[capture].mm_per_unit) for capture, own in zip(pair, pixels)]


def check_points(series: Series, pair: Pair, pixels: np.ndarray) -> None:
    """Raise `InputError` unless points (2, k, 3) of two captures can be the same places."""
    if not all(series.visits[capture].source.is_photograph for capture in pair):
        raise InputError("points align photographs alone; on a scan, join the lesions one by one")
    for own in pixels:
        if np.linalg.norm(own - own[:, None], axis=2)[np.triu_indices(len(own), 1)].min() < LEAST_APART_PX:
            raise InputError("two of the points nearly coincide; choose places that lie well apart")
    first, second, similar = _centred(*_sites(series, pair, pixels))
    if np.linalg.norm(second - first @ similar) > MOST_MISFIT * np.linalg.norm(second):
        raise InputError("the points do not fit each other; give each place the same number in both pictures")
    zoom = np.linalg.norm(similar[0])
    if all(series.visits[capture].scaled for capture in pair) and not 1 / MOST_ZOOM < zoom < MOST_ZOOM:
        raise InputError(f"by the pictures' scales, the points lie {zoom:.1f} times as far apart in the later one")


def _is_aligned_by_skin(series: Series, pair: Pair) -> bool:
    return (pair in series.related or pair in series.overlaps) and pair not in series.aligned_by_hand | series.close_ups


def _lay_along(series: Series, pair: Pair, seeds: Warp) -> None:
    """Turn the lesions that are joined already as the seeds say."""
    before, after = (series.history.visits[capture] for capture in pair)
    tracks = np.flatnonzero(before.sighted & after.sighted)
    unplaced = tracks[np.isinf(before.spread[tracks])]
    before.axes[unplaced], before.spread[unplaced] = tangent_axes(before.normals[unplaced]), 0
    after.axes[tracks], after.spread[tracks] = before.axes[tracks] @ seeds.maps[0], FIRM_MM


def _lesions_agree(series: Series, pair: Pair, asked: list[np.ndarray]) -> bool:
    """Whether enough of the earlier capture's tracks that were `asked` about are where they should be."""
    after = series.history.visits[pair[1]][asked[0]]
    matches = np.count_nonzero(after.sighted & (after.confidence >= LIKELY))
    in_view = np.isfinite(after.spread) & series.skin(pair[1]).shows(after.points, after.normals)
    return bool(matches >= max(PROVING_MATCHES, PROVING_SHARE * in_view.sum()))


def _align(series: Series, pair: Pair, seeds: Warp) -> None:
    """Match the lesions that are still open. Unless the skin or they bear the seeds out, none of that is sure."""
    first, second = map(series.skin, pair)
    assert isinstance(first, PhotographedSkin) and isinstance(second, PhotographedSkin)
    grown = grow_by_grain(Picture.of(first), Picture.of(second), seeds)
    warp = grown or seeds
    if _is_aligned_by_skin(series, pair):
        warp += series.overlaps.get(pair, Warp.empty())
        zoom = series.related.get(pair, 1.0)
    else:
        _lay_along(series, pair, seeds)
        series.aligned_by_hand |= {pair}
        zoom = 1.0 if all(series.visits[k].scaled for k in pair) else float(np.median(scales_of(warp.maps)))
    asked = [series.history.open_tracks(*way) for way in (pair, pair[::-1])]
    series.overlaps = series.overlaps | {pair: warp}
    series.connect(*pair)
    series.related[pair] = zoom
    if not grown and not _lesions_agree(series, pair, asked):
        for capture, tracks in zip(pair[::-1], asked):
            entries = series.history.visits[capture]
            told = tracks[entries.sighted[tracks] | entries.absent[tracks]]
            entries.confidence[told] = entries.confidence[told].clip(max=UNPROVEN)


def align_by_points(series: Series, pair: Pair, pixels: np.ndarray) -> None:
    """Align two photographs on points (2, k, 3) that are the same places in both."""
    _align(series, pair, warp_through(*_sites(series, pair, pixels)))


def align_by_joins(series: Series, earlier: int, later: int) -> None:
    """Likewise on their joined lesions, if they have no alignment but a person's and enough are joined."""
    pair = earlier, later
    if _is_aligned_by_skin(series, pair) or not all(series.visits[k].source.is_photograph for k in pair):
        return
    before, after = series.history.visits[earlier], series.history.visits[later]
    tracks = np.flatnonzero(before.sighted & after.sighted)
    if len(tracks) >= 2 and min(np.ptp(own.points[tracks], axis=0).max() for own in (before, after)) >= LEAST_APART_MM:
        _align(series, pair, warp_through(before[tracks], after[tracks]))
