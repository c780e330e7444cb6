"""Align two photographs that nothing else could, from two or more lesions that a person has joined."""

import numpy as np

from skin3d_tf.series.record import Series
from skin3d_tf.skin.skins import PhotographedSkin
from skin3d_tf.tracking.link import FIRM_MM
from skin3d_tf.tracking.register.grain import Picture, grow_by_grain
from skin3d_tf.tracking.register.warp import Sites, Warp, completed
from tf_meshcnn.mesh.core import tangent_axes

LEAST_APART_MM = 10.0  # nearer points say little of a turn or a zoom
STIFFNESS_MM = 5.0  # points that lie this near a line say nothing of the stretch across it


def warp_through(here: Sites, there: Sites) -> Warp:
    """Anchors with one linear map: the turn and zoom that fit them, and from three points on the stretch too."""
    first, second = (own.points[:, :2] - own.points[:, :2].mean(0) for own in (here, there))
    turn = np.vdot(first @ [1, 1j], second @ [1, 1j]) / (first**2).sum()
    similar = np.array([[turn.real, turn.imag], [-turn.imag, turn.real]])
    stretch = np.linalg.solve(first.T @ first + STIFFNESS_MM**2 * np.eye(2), first.T @ (second - first @ similar))
    images = tangent_axes(here.normals)[..., :2] @ np.c_[similar + stretch, np.zeros(2)]
    return Warp(here.points, here.normals, there.points, completed(here, images, there.normals)[0])


def align_by_joins(series: Series, earlier: int, later: int) -> None:
    """Match the other lesions of two photographs, if these have no alignment but a person's and enough are joined."""
    pair = earlier, later
    if pair not in series.aligned_by_hand and (pair in series.related or pair in series.overlaps):
        return
    first, second = series.skin(earlier), series.skin(later)
    if not (isinstance(first, PhotographedSkin) and isinstance(second, PhotographedSkin)):
        return
    before, after = series.history.visits[earlier], series.history.visits[later]
    tracks = np.flatnonzero(before.sighted & after.sighted)
    if len(tracks) < 2 or min(np.ptp(own.points[tracks], axis=0).max() for own in (before, after)) < LEAST_APART_MM:
        return
    seeds = warp_through(before[tracks], after[tracks])
    unplaced = tracks[np.isinf(before.spread[tracks])]
    before.axes[unplaced], before.spread[unplaced] = tangent_axes(before.normals[unplaced]), 0
    after.axes[tracks], after.spread[tracks] = before.axes[tracks] @ seeds.maps, FIRM_MM
    series.overlaps = series.overlaps | {pair: grow_by_grain(Picture.of(first), Picture.of(second), seeds) or seeds}
    series.aligned_by_hand |= {pair}
    series.connect(earlier, later)
