"""Smooth a mesh by drawing each vertex towards its neighbours."""

from collections.abc import Iterable

import numpy as np

from tf_meshcnn.mesh.core import Mesh


def relaxed(mesh: Mesh, rates: Iterable[float | np.ndarray]) -> Mesh:
    """In each round, vertices move by its rate, one number or (n, 1), of the way to the mean of their neighbours."""
    vertices = mesh.vertices
    degree = np.maximum(mesh.adjacency.sum(1), 1)[:, None]
    for rate in rates:
        vertices = vertices + rate * (mesh.adjacency @ vertices / degree - vertices)
    return mesh.moved(vertices)
