"""A smooth closed curve on the surface around a tooth."""

from collections.abc import Sequence

import numpy as np

from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.curves import rim_curve
from tf_meshcnn.mesh.surface import Surface

RINGS_NEAR_RIM = 2  # of faces, within which smoothing leaves a curve
CLEAR_OF_GUM_MM = 0.05  # a set-up's gum may line a socket, and a crown that close to it is still buried


def _touching(mesh: Mesh, vertices: np.ndarray) -> np.ndarray:
    """The mask of faces with a corner among `vertices`."""
    chosen = np.zeros(len(mesh.vertices), bool)
    chosen[vertices] = True
    corners = chosen[mesh.faces]
    return corners[:, 0] | corners[:, 1] | corners[:, 2]


def onto_surface(mesh: Mesh, face_labels: np.ndarray, curves: list[np.ndarray]) -> list[np.ndarray]:
    """Smoothing lifts a curve off its crease; put it back on the faces around the boundaries."""
    first, second = face_labels[mesh.twins.T // 3]
    vertices = np.vstack([mesh.sides[mesh.twins[first != second, 0]], mesh.rim])
    if not len(vertices):
        return curves
    for _ in range(RINGS_NEAR_RIM):
        faces = np.flatnonzero(_touching(mesh, vertices))
        vertices = mesh.faces[faces]
    surface = Surface(mesh.subset(faces))
    return [surface.closest(curve).points for curve in curves]


def _gum_line(shell: Mesh, gum: Surface) -> np.ndarray:
    """Where a closed crown leaves the gum that it is sunk in. Empty if it does not."""
    hits = gum.closest(shell.centres)
    heights = ((shell.centres - hits.points) * gum.mesh.face_normals[hits.faces]).sum(1)
    exposed = heights > CLEAR_OF_GUM_MM
    return Surface(shell).closest(rim_curve(shell.subset(exposed))).points if exposed.any() else np.empty((0, 3))


def margins(mesh: Mesh, numbers: np.ndarray, crowns: Sequence[Mesh]) -> list[np.ndarray]:
    """Each crown's margin.

    Args:
        mesh: The whole surface in millimetres.
        numbers: (m,) each face's tooth, or 0 for gum.
        crowns: The teeth's parts of it. Those of an aligner set-up are closed, and have no rim to follow.

    Returns:
        A closed curve (p, 3) on the surface for each crown. That of a closed crown which meets no gum is empty.
    """
    found = onto_surface(mesh, numbers, [rim_curve(crown) for crown in crowns])
    if all(len(curve) for curve in found) or numbers.all():
        return found
    gum = Surface(mesh.subset(numbers == 0))
    return [curve if len(curve) else _gum_line(crown, gum) for crown, curve in zip(crowns, found)]
