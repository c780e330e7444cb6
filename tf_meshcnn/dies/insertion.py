"""The direction along which a crown comes off its preparation with the least undercut."""

from collections.abc import Callable

import numpy as np

from tf_meshcnn.mesh.core import Mesh, lengths, tangent_axes, unit

NORMALS = 3000  # drawn by area, to stand for all the faces
SOFTNESS = 0.02  # the sine of about 1°, which makes the undercut smooth in the axis
DRAFT = 0.15  # walls within about this sine of an undercut count a little, which centres the axis where many have none
DRAFT_WEIGHT = 0.015
STEEP = 0.3  # an overhang of this sine counts double, so that one which cannot be avoided is shared out evenly
OVERHANG_A_MM = 0.03  # trimming 0.1 mm off a neighbour is taken to be as bad as 1° of overhang on a sixth of the stump
SEARCH_STEPS = (0.2, 0.05, 0.012, 0.003)  # tangents of the grids' angles, from 11° to 0.2°
GRID = np.stack(np.meshgrid(np.arange(-3, 4), np.arange(-3, 4)), 2).reshape(-1, 2)

Blocking = Callable[[np.ndarray], np.ndarray]


def insertion_axis(*preparations: Mesh, blocking: Blocking | None = None) -> np.ndarray:
    """The unit vector, pointing off the teeth, along which the `preparations` overhang least.

    An overhang counts by its angle. Counted by area alone, the best axis for parallel walls would give one side up.

    `blocking` gives, for axes (a, 3), how many millimetres of neighbouring teeth are in the way (a,).
    """
    areas = np.concatenate([one.areas for one in preparations])
    covered = np.cumsum(areas)
    drawn = np.searchsorted(covered, (np.arange(NORMALS) + 0.5) / NORMALS * covered[-1])
    normals = np.vstack([one.face_normals for one in preparations])[drawn].astype(np.float32)
    axis = unit(np.sum([one.area_vectors.sum(0) for one in preparations], 0))
    for step in SEARCH_STEPS:
        candidates = unit(axis + step * GRID @ tangent_axes(axis[None])[0])
        facing = normals @ candidates.T.astype(np.float32)
        overhangs = _soft_ramp(-facing, SOFTNESS)
        own = (overhangs * (1 + overhangs.clip(max=STEEP) / STEEP) + DRAFT_WEIGHT * _soft_ramp(-facing, DRAFT)).mean(0)
        costs = own + OVERHANG_A_MM * blocking(candidates) if blocking else own
        axis = candidates[costs.argmin()]
    return axis


def _soft_ramp(values: np.ndarray, width: float) -> np.ndarray:
    """The positive part, with its corner rounded."""
    return values.clip(min=0) + width * np.log1p(np.exp(-np.abs(values) / width))


def top_of(preparation: Mesh, axis: np.ndarray) -> np.ndarray:
    """The vertex that is nearest to the axis through the preparation's middle, among the upper half of them."""
    offsets = preparation.vertices - np.average(preparation.centres, 0, preparation.areas)
    apart = np.where(offsets @ axis >= 0, lengths(np.cross(offsets, axis)), np.inf)
    return preparation.vertices[apart.argmin()]


def undercut_mm2(preparation: Mesh, axis: np.ndarray) -> float:
    """The area that faces away from the axis."""
    return float(preparation.areas @ (preparation.face_normals @ axis < 0))


def undercut_degrees(normals: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """(k,): by how much a surface with these normals overhangs, seen along `axis`; zero where it does not."""
    return np.degrees(np.arcsin(np.clip(-normals @ axis, 0, 1)))
