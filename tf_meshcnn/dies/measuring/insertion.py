"""The direction along which a crown comes off its preparation with the least undercut."""

import numpy as np
from scipy.special import expit

from tf_meshcnn.mesh.core import Mesh, tangent_axes, unit

NORMALS = 3000  # drawn by area, to stand for all the faces
SOFTNESS = 0.02  # the sine of about 1°, which makes the undercut's area smooth in the axis
DRAFT = 0.15  # walls within about this sine of an undercut count a little, which centres the axis where many have none
DRAFT_WEIGHT = 0.1
SEARCH_STEPS = (0.16, 0.04, 0.01)  # tangents of the grids' angles: 9°, 2.3° and 0.6°
GRID = np.stack(np.meshgrid(np.arange(-4, 5), np.arange(-4, 5)), 2).reshape(-1, 2)


def insertion_axis(preparation: Mesh) -> np.ndarray:
    """The unit vector, pointing off the tooth, from which the least area of `preparation` faces away."""
    covered = np.cumsum(preparation.areas)
    drawn = np.searchsorted(covered, (np.arange(NORMALS) + 0.5) / NORMALS * covered[-1])
    normals = preparation.face_normals[drawn]
    axis = unit(preparation.area_vectors.sum(0))
    for step in SEARCH_STEPS:
        candidates = unit(axis + step * GRID @ tangent_axes(axis[None])[0])
        facing = normals @ candidates.T
        costs = expit(-facing / SOFTNESS) + DRAFT_WEIGHT * expit(-facing / DRAFT)
        axis = candidates[costs.sum(0).argmin()]
    return axis


def undercut_degrees(normals: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """(k,): by how much a surface with these normals overhangs, seen along `axis`; zero where it does not."""
    return np.degrees(np.arcsin(np.clip(-normals @ axis, 0, 1)))
