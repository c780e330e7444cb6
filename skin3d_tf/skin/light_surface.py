"""Closest points on a fine mesh that is asked little. A full `Surface` takes a second and 250 MB per million faces."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.mesh.core import Mesh, lengths
from tf_meshcnn.mesh.surface import Hits, Surface

FEW_FACES = 60_000  # this many of the longest faces are prepared in full
NEAREST = (3, 24)  # of the others, those with the nearest centres are tried: more for a point that lies on none
ON_A_FACE = 1e-6  # of its size


def _among(mesh: Mesh, faces: np.ndarray) -> Surface:
    corners = mesh.faces[faces].ravel()
    return Surface(Mesh(mesh.vertices[corners], np.arange(len(corners)).reshape(-1, 3)))


class LightSurface:
    """Answers as `Surface` does. Up to `FEW_FACES` it is exact, and beyond that nearly always."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        centres = mesh.lean().centres
        self._reaches = np.max([lengths(mesh.vertices[corner] - centres) for corner in mesh.faces.T], 0)
        self._long, self._short = np.split(np.argsort(-self._reaches), [FEW_FACES])
        self._surface = _among(mesh, self._long)
        self._tree = cKDTree(centres[self._short], balanced_tree=False, compact_nodes=False)

    def closest(self, points: np.ndarray) -> Hits:
        """points: (k, 3)."""
        hits = self._surface.closest(points)
        hits = replace(hits, faces=self._long[hits.faces])
        for count in NEAREST if len(self._short) else ():
            rows = np.flatnonzero(hits.distances > ON_A_FACE * self._reaches[hits.faces])
            near = self._short[np.unique(self._tree.query(points[rows], min(count, len(self._short)))[1])]
            near = np.r_[self._long[0], near]  # so that some face has an area
            others = _among(self.mesh, near).closest(points[rows])
            nearer = others.distances < hits.distances[rows]
            hits.faces[rows[nearer]] = near[others.faces[nearer]]
            for name in ("points", "weights", "distances"):
                getattr(hits, name)[rows[nearer]] = getattr(others, name)[nearer]
        return hits

    def reaches(self, points: np.ndarray, distance: float) -> np.ndarray:
        """Whether the surface comes within `distance` of each point. On short faces it may be a little further."""
        reached = np.zeros(len(points), bool)
        if len(self._short):
            bound = distance + self._reaches[self._short[0]]
            reached = np.isfinite(self._tree.query(points, distance_upper_bound=bound)[0])
        reached[~reached] = self._surface.closest(points[~reached]).distances <= distance
        return reached
