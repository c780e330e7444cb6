"""Label the full mesh's faces, so that boundaries follow its creases and not the coarse triangles."""

import numpy as np
from scipy import sparse

from tf_meshcnn.mesh import cuts
from tf_meshcnn.mesh.core import Mesh, components, lengths, unit
from tf_meshcnn.mesh.surface import Surface

# Chosen on the validation arches.
BOUNDARY_COST = 1.5  # nats x mm² for each millimetre of boundary on a flat surface
CREASE_RADIANS = 0.25  # a fold of this angle halves the cost, where faces are `USUAL_STEP_MM` apart
USUAL_STEP_MM = 0.5
CLOSE_CALL_NATS = 5.0
LOOSE_PIECE_MM2 = 3.0
FINE_FACES = 6  # for each coarse face; a finer mesh takes its faces' values from their corners


def onto_fine_mesh(values: np.ndarray, coarse: Surface, fine: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """Values (n, c) of the coarse mesh's vertices, at the fine mesh's vertices and at the centres of its faces."""
    at_vertices = coarse.transfer(values, fine.vertices)
    if len(fine.faces) < FINE_FACES * len(coarse.mesh.faces):
        return at_vertices, coarse.transfer(values, fine.centres)
    a, b, c = (at_vertices.take(corner, axis=0) for corner in fine.faces.T)
    return at_vertices, (a + b + c) / np.float32(3)


def boundary_costs(mesh: Mesh, twins: np.ndarray) -> np.ndarray:
    """What a boundary costs along each edge, given as a pair of `mesh.twins`: least in a concave fold."""
    a, b = twins.T // 3
    start, end = mesh.vertices[mesh.sides[twins[:, 0]].T]
    step = mesh.centres[b] - mesh.centres[a]
    turn = unit(mesh.area_vectors[b]) - unit(mesh.area_vectors[a])
    fold = lengths(turn) * ((step * turn).sum(1) < 0)
    usual = CREASE_RADIANS * np.sqrt(lengths(step) / USUAL_STEP_MM + 0.01)
    return BOUNDARY_COST * lengths(end - start) / (1 + (fold / usual) ** 2)


def follow_creases(mesh: Mesh, scores: np.ndarray) -> np.ndarray:
    """The label of each face, from log-probabilities (m, labels). The mesh must be wound outwards."""
    labels = scores.argmax(1)
    doubt = scores > np.take_along_axis(scores, labels[:, None], 1) - CLOSE_CALL_NATS
    is_open = np.count_nonzero(doubt, 1) > 1
    open_faces = np.flatnonzero(is_open)
    doubt = doubt[open_faces]
    twins = mesh.twins[np.logical_or(*is_open[mesh.twins.T // 3])]
    pairs = twins // 3
    costs = boundary_costs(mesh, twins)
    for label in reversed(range(scores.shape[1])):
        if len(nodes := open_faces[doubt[:, label] & (labels[open_faces] != label)]):
            gain = mesh.areas[nodes] * (scores[nodes, label] - scores[nodes, labels[nodes]])
            labels[cuts.expand(labels, label, nodes, gain, pairs, costs)] = label
    return labels


def without_islands(mesh: Mesh, labels: np.ndarray) -> np.ndarray:
    """Keep each tooth's largest patch, and give the rest, and any gum within one tooth, to what surrounds them."""
    pairs = mesh.twins // 3
    for _ in range(3):
        same = np.equal(*labels[pairs.T])
        patch = components(pairs[same], len(labels))
        areas = np.bincount(patch, mesh.areas)
        owner = np.zeros(len(areas), int)
        owner[patch] = labels
        order = np.argsort(areas)
        largest = np.full(labels.max() + 1, -1)
        largest[owner[order]] = order
        border = np.vstack([pairs[~same], pairs[~same, ::-1]])
        around = sparse.coo_array(
            (np.ones(len(border)), (patch[border[:, 0]], labels[border[:, 1]])), (len(areas), len(largest))
        ).tocsr()
        neighbours = np.diff(around.indptr)
        # A patch without neighbours is a loose piece of the scan, which may well be part of a tooth.
        stray = np.where(owner > 0, (neighbours > 0) | (areas < LOOSE_PIECE_MM2), neighbours == 1)
        stray[largest[largest >= 0]] = False
        if not stray.any():
            break
        labels = np.where(stray, around.argmax(axis=1).ravel(), owner)[patch]
    return labels
