"""Cut a mesh along the line where a value passes zero."""

import numpy as np

from tf_meshcnn.mesh.core import Mesh


def clipped(mesh: Mesh, values: np.ndarray) -> Mesh:
    """The part of a mesh where per-vertex `values` are positive. Faces are cut where the values pass zero."""
    inside = values[mesh.faces] > 0
    count = inside.sum(1)
    crossed = (count == 1) | (count == 2)
    lone_inside = count[crossed] == 1
    lone = (inside[crossed] == lone_inside[:, None]).argmax(1)
    a, b, c = np.take_along_axis(mesh.faces[crossed], (lone[:, None] + np.arange(3)) % 3, 1).T

    ends, place = np.unique(np.sort(np.c_[np.r_[a, a], np.r_[b, c]], 1), axis=0, return_inverse=True)
    first, second = values[ends.T]
    # Kept off the ends, so that no face collapses when it is written in single precision.
    share = np.clip(first / (first - second), 0.01, 0.99)[:, None]
    crossings = (1 - share) * mesh.vertices[ends[:, 0]] + share * mesh.vertices[ends[:, 1]]
    ab, ac = place.reshape(2, -1) + len(mesh.vertices)

    faces = [
        mesh.faces[count == 3],
        np.c_[a, ab, ac][lone_inside],
        np.c_[ab, b, c][~lone_inside],
        np.c_[ab, c, ac][~lone_inside],
    ]
    cut = Mesh(np.vstack([mesh.vertices, crossings]), np.vstack(faces))
    return cut.subset(np.arange(len(cut.faces)))
