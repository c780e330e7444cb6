"""A scan as points with normals, at the body model's size."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.body.model import AREA_M2
from tf_meshcnn.mesh.core import Mesh, dots, sum_by, unit
from tf_meshcnn.mesh.rigid import Frame

SAMPLES = 12_000
NORMAL_M = 0.04  # in a search for neighbours, opposite normals count as twice this far apart
PAIRS_AT_ONCE = 1 << 17  # as many distances as stay in a processor's cache


@dataclass(frozen=True, eq=False)
class Cloud:
    """points, normals: (..., p, 3)."""

    points: np.ndarray
    normals: np.ndarray

    def __getitem__(self, index: np.ndarray | slice) -> "Cloud":
        return Cloud(self.points[index], self.normals[index])

    def turned(self, turn: np.ndarray) -> "Cloud":
        return Cloud(self.points @ turn, self.normals @ turn)

    @cached_property
    def keys(self) -> np.ndarray:
        return np.concatenate([self.points, NORMAL_M * self.normals], -1)

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.keys, balanced_tree=False)


def sampled(surface: Mesh) -> tuple[Cloud, Frame]:
    """Points spread by area and in random order, and the frame that centres the scan and gives it the model's area."""
    rng = np.random.default_rng(0)
    faces, weights = surface.sample(SAMPLES, rng)
    points = surface.interpolate(surface.vertices, faces, weights)
    normals = unit(surface.interpolate(surface.vertex_normals, faces, weights))
    frame = Frame(np.eye(3), points.mean(0), float(np.sqrt(AREA_M2 / surface.areas.sum())))
    return Cloud(frame.apply(points), normals)[rng.permutation(SAMPLES)], frame


def nearest(queries: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each of queries (..., q, d), the index of the nearest of targets (..., t, d).

    All pairs are compared in one product, which beats a tree up to a few thousand points.
    """
    rows = np.concatenate([queries, np.ones_like(queries[..., :1])], -1, dtype="f4")
    squares = dots(targets, targets)[..., None]
    columns = np.concatenate([-2 * targets, squares], -1, dtype="f4").swapaxes(-1, -2).copy()
    step = max(1, PAIRS_AT_ONCE // targets.shape[-2])
    blocks = (rows[..., first : first + step, :] @ columns for first in range(0, rows.shape[-2], step))
    return np.concatenate([block.argmin(-1) for block in blocks], -1)


def chamfer(found: np.ndarray, points: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean squared distance to the nearest point, both ways, and its gradient on `found`. Both: (k, 3)."""
    outward = found - points[nearest(found, points)]
    partners = nearest(points, found)
    inward = found[partners] - points
    distance = np.vdot(outward, outward) / len(found) + np.vdot(inward, inward) / len(points)
    return float(distance), 2 * (outward / len(found) + sum_by(partners, inward, len(found)) / len(points))
