"""Closest-point queries on a mesh."""

from dataclasses import dataclass
from types import ModuleType

import numpy as np
from scipy import sparse

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import Mesh


def open3d() -> ModuleType:
    """Open3D, imported late because that takes a second and needs system libraries."""
    try:
        import open3d as library
    except (ImportError, OSError) as error:
        fix = "on Debian or Ubuntu, run `sudo apt-get install libgl1 libgomp1`"
        raise InputError(f"cannot be loaded ({error}); {fix}", "Open3D") from error
    return library


@dataclass(frozen=True)
class Hits:
    """points: (k, 3); faces: (k,); weights: (k, 3) barycentric; distances: (k,)."""

    points: np.ndarray
    faces: np.ndarray
    weights: np.ndarray
    distances: np.ndarray


class Surface:
    """A mesh prepared for repeated queries."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        # Open3D works in single precision, so queries run about the mesh's centre and at unit size.
        self._origin, self._size = mesh.vertices.mean(0), np.ptp(mesh.vertices, axis=0).max()
        self._solid = np.flatnonzero(mesh.areas > 1e-16 * self._size**2)
        self._scene = open3d().t.geometry.RaycastingScene()
        self._scene.add_triangles(self._local(mesh.vertices), mesh.faces[self._solid].astype(np.uint32))

    def _local(self, points: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((points - self._origin) / self._size, np.float32)

    def closest(self, points: np.ndarray) -> Hits:
        """points: (k, 3)."""
        if not len(points):
            return Hits(np.empty((0, 3)), np.empty(0, int), np.empty((0, 3)), np.empty(0))
        found = self._scene.compute_closest_points(self._local(points))
        faces = self._solid[np.minimum(found["primitive_ids"].numpy(), len(self._solid) - 1)]
        uv = np.nan_to_num(found["primitive_uvs"].numpy().astype(float)).clip(0, 1)
        weights = np.c_[1 - uv.sum(1), uv]
        on_surface = self.mesh.interpolate(self.mesh.vertices, faces, weights)
        return Hits(on_surface, faces, weights, np.linalg.norm(on_surface - points, axis=1))

    def transfer(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Per-vertex floats (n,) or (n, c), interpolated where the surface is closest to each point."""
        hits = self.closest(points)
        rows = np.arange(0, hits.weights.size + 1, 3)
        entries = hits.weights.ravel().astype(values.dtype), self.mesh.faces[hits.faces].ravel(), rows
        return sparse.csr_array(entries, shape=(len(points), len(values))) @ values
