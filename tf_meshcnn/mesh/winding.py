"""Which way a mesh's faces are wound. Crowns, dies and bodies bulge, so their faces look away from their centre."""

import numpy as np

from tf_meshcnn.mesh.core import Mesh, sum_by


def bulge(mesh: Mesh, parts: np.ndarray | None = None) -> float:
    """Three times the volume between each part and its own centre, which is negative if the mesh is inside out.

    `parts` is each face's part, from 0; a face with a negative one does not count. Without it, the mesh is one part.
    """
    parts = np.zeros(len(mesh.faces), int) if parts is None else parts
    counted = Mesh(mesh.vertices, mesh.faces[parts >= 0])
    parts = parts[parts >= 0]
    areas = np.maximum(np.bincount(parts, counted.areas), 1e-30)
    centres = sum_by(parts, counted.centres * counted.areas[:, None], len(areas)) / areas[:, None]
    return float(np.vdot(counted.centres - centres[parts], counted.area_vectors))


def is_inside_out(mesh: Mesh, faces: np.ndarray | None = None) -> bool:
    """As the `faces` of a mask show it, or else all."""
    return bulge(mesh, None if faces is None else faces - 1) < 0


def wound_outwards(mesh: Mesh, faces: np.ndarray | None = None) -> Mesh:
    """The mesh, flipped if it `is_inside_out`."""
    return mesh.flipped() if is_inside_out(mesh, faces) else mesh
