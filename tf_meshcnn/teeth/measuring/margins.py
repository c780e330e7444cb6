"""A smooth closed curve on the surface around a tooth."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.mesh import cuts
from tf_meshcnn.mesh.core import Mesh, any_column, components, dots, lengths, unit
from tf_meshcnn.mesh.curves import rim_curve
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.mesh.winding import wound_outwards
from tf_meshcnn.teeth.measuring.axes import is_closed

RINGS_NEAR_RIM = 2  # of faces, within which smoothing leaves a curve
CLEAR_OF_GUM_MM = 0.05  # a set-up's gum may line a socket, and a crown that close to it is still buried
SOCKET_MM = 0.6  # and so is one within this, where the two face each other
SEAM_MM = 0.01  # within which the gum is attached to a crown
ATTACHED_MM = 8.0  # of seam; half the gum line of the smallest tooth
STIFFNESS_MM2 = 0.2  # what a millimetre of margin costs, against square millimetres that are 1 mm on its wrong side
SMALLEST_GUM_MM2 = 50.0  # less is a crumb, in which no crown can be sunk
FACING = -0.8
AT_RIM = 0.98  # of a closest point's weights, on the vertices of the gum's rim
TOP_SHARE = 0.2  # of a shell's faces, which are surely out of the gum


def _touching(mesh: Mesh, vertices: np.ndarray) -> np.ndarray:
    """The mask of faces with a corner among `vertices`."""
    chosen = np.zeros(len(mesh.vertices), bool)
    chosen[vertices] = True
    return any_column(chosen.take(mesh.faces))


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


def _heights_mm(shell: Mesh, gum: Surface) -> np.ndarray:
    """How far each face of a closed crown is out of the gum; negative within it, or its hole or socket."""
    hits = gum.closest(shell.centres)
    normals = unit(gum.mesh.interpolate(gum.mesh.vertex_normals, hits.faces, hits.weights))
    offsets = shell.centres - hits.points
    top = shell.centres[:, 2] > np.quantile(shell.centres[:, 2], 1 - TOP_SHARE)
    normals *= 1 if dots(offsets, normals)[top].sum() >= 0 else -1
    on_rim = np.isin(np.arange(len(gum.mesh.vertices)), gum.mesh.rim).astype(float)
    normals[gum.mesh.interpolate(on_rim, hits.faces, hits.weights) > AT_RIM] = [0, 0, 1]  # a hole is taken as level
    in_socket = (hits.distances < SOCKET_MM) & (dots(shell.face_normals, normals) < FACING)
    heights = np.sign(dots(offsets, normals)) * hits.distances - CLEAR_OF_GUM_MM
    return np.where(in_socket, -SOCKET_MM, heights)


def _exposed(shell: Mesh, gum: Surface) -> np.ndarray:
    """Mask of the largest patch out of the gum. Its border is short, and keeps to the edges on which the gum rests."""
    ends = shell.sides[shell.twins[:, 0]]
    on_gum = (gum.closest(shell.vertices).distances < SEAM_MM)[ends].all(1)
    spans_mm = lengths(np.subtract(*shell.vertices[ends.T]))
    heights_mm = _heights_mm(shell, gum)
    if spans_mm[on_gum].sum() > ATTACHED_MM:  # then what lies under the seam is neck, even where it pokes out
        seam = shell.vertices[ends[on_gum, 0]]
        over_seam = shell.centres - seam[cKDTree(seam).query(shell.centres)[1]]
        heights_mm = np.where(over_seam[:, 2] < 0, np.minimum(heights_mm, over_seam[:, 2]), heights_mm)
    costs = STIFFNESS_MM2 * spans_mm * ~on_gum
    pairs = shell.twins // 3
    exposed = cuts.minimum_cut(shell.areas * heights_mm.clip(-1, 1), pairs, costs, costs)
    patch = components(pairs[exposed[pairs].all(1) & ~on_gum], len(exposed))
    return exposed & (patch == np.bincount(patch, shell.areas * exposed).argmax())


def _gum_line(shell: Mesh, gum: Surface) -> np.ndarray:
    """Where a closed crown leaves the gum that it is sunk in. Empty if it does not."""
    shell = wound_outwards(shell)
    exposed = _exposed(shell, gum)
    return Surface(shell).closest(rim_curve(shell.subset(exposed))).points if exposed.any() else np.empty((0, 3))


def _is_loose(mesh: Mesh, numbers: np.ndarray, crown: Mesh) -> bool:
    """Whether no part of a crown's rim is a border with the gum."""
    bordering = (numbers[mesh.twins // 3] == 0).sum(1) == 1
    if not bordering.any() or not len(crown.rim):
        return True
    border = cKDTree(mesh.vertices[mesh.sides[mesh.twins[bordering, 0], 0]])
    return bool(border.query(crown.vertices[crown.rim[:, 0]])[0].min() > 0)


def margins(mesh: Mesh, numbers: np.ndarray, crowns: Sequence[Mesh]) -> list[np.ndarray]:
    """Each crown's margin.

    Args:
        mesh: The whole surface in millimetres.
        numbers: (m,) each face's tooth, or 0 for gum.
        crowns: The teeth's parts of it. Those of an aligner set-up are closed, or have only a small hole.

    Returns:
        A closed curve (p, 3) on the surface for each crown. That of a closed crown which meets no gum is empty.
    """
    found = onto_surface(mesh, numbers, [rim_curve(crown) for crown in crowns])
    # A tall crown of a scan can be nearly closed too, but its margin is its border with the gum.
    closed = [is_closed(crown) and _is_loose(mesh, numbers, crown) for crown in crowns]
    if not any(closed) or mesh.areas[numbers == 0].sum() < SMALLEST_GUM_MM2:
        return found
    gum = Surface(mesh.subset(numbers == 0))
    return [_gum_line(crown, gum) if shut else curve for crown, curve, shut in zip(crowns, found, closed)]
