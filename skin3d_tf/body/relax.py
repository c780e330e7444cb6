"""Make two fits of one person agree. Skin hardly stretches, so one fit should be a bent copy of the other."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from tf_meshcnn.mesh.core import Mesh, sum_by
from tf_meshcnn.mesh.rigid import nearest_rotation
from tf_meshcnn.mesh.surface import Surface

ROUNDS = 3
# against a stiffness of one for each edge
ON_SURFACE = 10.0
IN_PLACE = 0.06


def _local_turns(before: np.ndarray, after: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """For each vertex, the rotation that best turns its edges `before` into `after`."""
    products = (after[:, :, None] * before[:, None]).reshape(-1, 9)
    return nearest_rotation(sum_by(owners, products, count).reshape(-1, 3, 3))


def relax(fit: Mesh, reference: Mesh) -> Mesh:
    """Slide `fit`'s vertices along its own surface until it is as rigid a copy of `reference` as it can be."""
    count = len(fit.vertices)
    start, end = fit.adjacency.nonzero()
    normals = fit.vertex_normals
    wanted = (reference.vertices[start] - reference.vertices[end]) * np.sqrt(fit.areas.sum() / reference.areas.sum())
    holds = ON_SURFACE * normals[:, :, None] * normals[:, None] + IN_PLACE * np.eye(3)
    laplacian = sparse.kron(sparse.diags_array(fit.adjacency.sum(1)) - fit.adjacency, np.eye(3))
    system = laplacian + sparse.bsr_array((holds, np.arange(count), np.arange(count + 1)))
    solver = splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    vertices = fit.vertices
    surface = Surface(fit)
    for _ in range(ROUNDS):
        turns = _local_turns(wanted, vertices[start] - vertices[end], start, count)
        edges = ((turns[start] + turns[end]) @ wanted[..., None])[..., 0] / 2
        anchors = ON_SURFACE * normals * (normals * vertices).sum(1, keepdims=True) + IN_PLACE * fit.vertices
        moved = solver.solve((sum_by(start, edges, count) + anchors).ravel()).reshape(-1, 3)
        hits = surface.closest(moved)
        same_side = (fit.face_normals[hits.faces] * normals).sum(1, keepdims=True) > 0
        vertices = np.where(same_side, hits.points, moved)
    return fit.moved(vertices)
