"""Closed lines: (p, 3) points in millimetres, of which the last joins the first."""

from collections import defaultdict

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import cKDTree

from tf_meshcnn.mesh.core import Mesh, lengths, unit

MEASURING_STEP_MM = 0.004  # a distance to the nearest such point is at most 2 µm too long
SMOOTHING_STEP_MM = 0.05
FEWEST_POINTS = 8
RIM_SMOOTHING_MM = 0.3  # about half an edge of a coarse scan, whose boundaries zigzag by that much
RIM_FINE_STEP_MM = 0.1
RIM_STEP_MM = 0.25


def length(curve: np.ndarray) -> float:
    """Of a closed curve (p, 3)."""
    return float(lengths(curve - np.roll(curve, 1, 0)).sum())


def resampled(curve: np.ndarray, step: float) -> np.ndarray:
    """A closed curve (p, 3) with its points evenly spaced, about `step` apart."""
    closed = np.vstack([curve, curve[:1]])
    along = np.r_[0, lengths(np.diff(closed, axis=0)).cumsum()]
    places = np.linspace(0, along[-1], max(FEWEST_POINTS, int(along[-1] / step)), endpoint=False)
    return np.stack([np.interp(places, along, axis) for axis in closed.T], 1)


def smoothed(loop: np.ndarray, sigma_mm: float, step_mm: float, fine_mm: float = SMOOTHING_STEP_MM) -> np.ndarray:
    """The loop under a Gaussian along its length, with points about `step_mm` apart."""
    fine = resampled(loop, fine_mm)
    return resampled(gaussian_filter1d(fine, sigma_mm / fine_mm, axis=0, mode="wrap"), step_mm)


def tangents(loop: np.ndarray) -> np.ndarray:
    return unit(np.roll(loop, -1, 0) - np.roll(loop, 1, 0))


def axis_of(loop: np.ndarray) -> np.ndarray:
    """The direction of the loop's vector area, which is the mean normal of any surface that it bounds."""
    centred = loop - loop.mean(0)
    return unit(np.cross(centred, np.roll(centred, -1, 0)).sum(0))


def distances_to(loop: np.ndarray, points: np.ndarray, limit_mm: float = np.inf) -> np.ndarray:
    """How far each of `points` (..., 3) is from the loop, up to `limit_mm`."""
    tree = cKDTree(resampled(loop, MEASURING_STEP_MM))
    return np.minimum(tree.query(points, distance_upper_bound=limit_mm)[0], limit_mm)


def _loops(edges: np.ndarray) -> list[list[int]]:
    """Split edges into closed walks that visit no vertex twice. Direction is ignored, since winding may be mixed."""
    onward = defaultdict(list)
    for start, end in edges.tolist():
        onward[start].append(end)
        onward[end].append(start)
    loops = []
    for first in list(onward):
        path = [first]
        place = {first: 0}
        while path:
            if not onward[path[-1]]:
                del place[path.pop()]
                continue
            following = onward[path[-1]].pop()
            onward[following].remove(path[-1])
            if following in place:
                loops.append(path[place[following] :])
                while path[-1] != following:
                    del place[path.pop()]
            else:
                place[following] = len(path)
                path.append(following)
    return loops


def _open_edges(mesh: Mesh) -> np.ndarray:
    """(k, 2): edges with an odd number of faces. They always close up into loops, as a non-manifold rim need not."""
    start, end = mesh.sides.astype(np.int64).T
    count = len(mesh.vertices)
    keys, uses = np.unique(np.minimum(start, end) * count + np.maximum(start, end), return_counts=True)
    return np.stack(np.divmod(keys[uses % 2 == 1], count), 1)


def rim_curve(mesh_mm: Mesh) -> np.ndarray:
    """(p, 3) points along a mesh's longest rim, smoothed. Empty if it has no rim."""
    loops = [mesh_mm.vertices[loop] for loop in _loops(_open_edges(mesh_mm))]
    if not loops:
        return np.empty((0, 3))
    return smoothed(max(loops, key=length), RIM_SMOOTHING_MM, RIM_STEP_MM, RIM_FINE_STEP_MM)
