"""From one click on a crown to its faces: the patch about the click whose border lies best in the creases."""

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh import cuts
from tf_meshcnn.mesh.core import Mesh, lengths
from tf_meshcnn.teeth.correcting.strokes import border_of, pieces
from tf_meshcnn.teeth.finding.refine import BOUNDARY_COST, boundary_costs

# Chosen on the validation arches.
REACH_MM = 14.0  # from an incisor's edge to its neck, or across a molar
SEED_MM = 1.2
RADII_MM = (3.5, 4.7, 6.0, 7.0)  # from a lower incisor to a large molar, seen from above
DEPTH_SHARE = 0.5  # a crown reaches twice as far down as sideways
PRESSURE = 0.5  # what a square millimetre by the click gains, in the units of `boundary_costs`
RECENTRINGS = 4
SIZE_POWER = 0.5  # of a patch's area; fissures ring a cusp as sharply as the gum line rings a crown


def _patch(near: Mesh, free: np.ndarray, costs: np.ndarray, seed: np.ndarray, radius_mm: float) -> np.ndarray:
    """A balloon, which swells to `radius_mm` unless a crease holds it. Its centre follows the crown that it finds."""
    pairs = near.twins // 3
    patch = seed
    for _ in range(RECENTRINGS + 1):
        centre = np.average(near.centres[patch], 0, near.areas[patch] + 1e-12)
        remoteness = lengths((near.centres - centre) * [1, 1, DEPTH_SHARE]) / radius_mm
        gain = PRESSURE * near.areas * (1 - remoteness**2)
        gain = np.where(seed, costs.max() * 3, gain * free)
        patch = cuts.minimum_cut(gain, pairs, costs, costs) & free
        piece = pieces(near, border_of(near, patch))
        patch = np.isin(piece, piece[seed])
    return patch


def crown_at(surface: Mesh, numbers: np.ndarray, point: np.ndarray) -> np.ndarray:
    """A mask of the faces of the crown at `point`, among those whose number is 0. All is in the arch's frame."""
    gaps = lengths(surface.centres - point)
    if number := numbers[gaps.argmin()]:
        raise InputError(f"that is tooth {number}; click a crown that has no number")
    within = np.flatnonzero(gaps < REACH_MM)
    if len(within) < 2:
        raise InputError("the point is not on the scan")
    near = surface.subset(within)
    free = numbers[within] == 0
    seed = free & (gaps[within] <= max(SEED_MM, gaps.min()))
    costs = boundary_costs(near, near.twins) * free[near.twins // 3].all(1)  # a neighbour's margin is there already
    spans = lengths(np.subtract(*near.vertices[near.sides[near.twins[:, 0]].T]))

    def flatness(patch: np.ndarray) -> float:
        border = border_of(near, patch) & (costs > 0)
        mean = costs[border].sum() / (BOUNDARY_COST * spans[border].sum() + 1e-9)
        return float(mean / near.areas[patch].sum() ** SIZE_POWER)

    crown = np.zeros(len(numbers), bool)
    crown[within] = min((_patch(near, free, costs, seed, radius) for radius in RADII_MM), key=flatness)
    piece = pieces(surface, border_of(surface, crown) | border_of(surface, numbers > 0))
    enclosed = ~np.isin(piece, piece[gaps >= REACH_MM]) & (numbers == 0) & _only_beside(surface, piece, crown)
    return crown | enclosed


def _only_beside(surface: Mesh, piece: np.ndarray, crown: np.ndarray) -> np.ndarray:
    """Mask of the faces whose piece borders on the crown and on nothing else, such as the floor of a fissure."""
    pairs = np.vstack([surface.twins // 3, surface.twins[:, ::-1] // 3])
    own, other = pairs[np.not_equal(*piece[pairs.T])].T
    return np.isin(piece, np.setdiff1d(piece[own[crown[other]]], piece[own[~crown[other]]]))
