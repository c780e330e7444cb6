"""The paper's margin band, derived from tooth labels."""

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.mesh.core import Mesh

BAND_MM = 1.2  # gives about one vertex in four, as the paper's brush did
STEP_MM = 0.1
MOST_STEPS = 30  # on one edge
FARTHEST_MM = 1.7  # well outside the band


def boundary_points(mesh: Mesh, face_labels: np.ndarray) -> np.ndarray:
    """Points along the edges between faces of different labels, about `STEP_MM` apart."""
    sides = mesh.twins[np.not_equal(*face_labels[mesh.twins.T // 3]), 0]
    start, end = mesh.vertices[mesh.sides[sides].T]
    longest = np.percentile(np.linalg.norm(end - start, axis=1), 95) if len(sides) else 0
    steps = np.linspace(0, 1, min(2 + int(longest / STEP_MM), MOST_STEPS))[:, None, None]
    return (start + steps * (end - start)).reshape(-1, 3)


def boundary_distance(mesh: Mesh, face_labels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each point's distance from a boundary, up to `FARTHEST_MM`."""
    tree = cKDTree(boundary_points(mesh, face_labels), leafsize=32, balanced_tree=False)
    return np.minimum(tree.query(points, distance_upper_bound=FARTHEST_MM)[0], FARTHEST_MM)


def band(mesh: Mesh, face_labels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether each of the points (k, 3) is in the band. The mesh is in millimetres."""
    return boundary_distance(mesh, face_labels, points) <= BAND_MM
