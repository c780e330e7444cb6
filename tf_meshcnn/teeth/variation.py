"""Make a labelled arch look as other scanners and other mouths would leave it.

Each step takes and returns a mesh in the arch's frame and its slots per face.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import cKDTree

from tf_meshcnn.mesh.core import Mesh, components
from tf_meshcnn.mesh.simplify import cluster
from tf_meshcnn.mesh.surface import Surface

Labelled = tuple[Mesh, np.ndarray]


def _keep(mesh: Mesh, slots: np.ndarray, keep: np.ndarray) -> Labelled:
    return (mesh.subset(keep), slots[keep]) if (slots[keep] >= 0).sum() > 500 else (mesh, slots)


def _smoothed(mesh: Mesh, rates: list[float] | list[np.ndarray]) -> Mesh:
    vertices, degree = mesh.vertices, np.maximum(mesh.adjacency.sum(1), 1)[:, None]
    for rate in rates:
        vertices = vertices + rate * (mesh.adjacency @ vertices / degree - vertices)
    return mesh.moved(vertices)


def extract_tooth(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Replace a crown by healed gum. Faces that reach up to a neighbour become that neighbour's wall."""
    gone = slots == rng.choice(np.unique(slots[slots >= 0]))
    owner = np.full(len(mesh.vertices), -1)
    owner[mesh.faces[~gone & (slots >= 0)]] = slots[~gone & (slots >= 0), None]
    on_gum = mesh.incidence @ (slots < 0) > 0
    free = (mesh.incidence @ ~gone == 0) & (mesh.incidence @ gone > 0)
    if free.sum() < 10 or gone.sum() > (slots >= 0).sum() / 3:
        return mesh, slots
    pull = mesh.adjacency[free] @ sparse.diags_array(np.where(free | on_gum, 1, 0.02))
    system = sparse.diags_array(pull.sum(1) + 1e-6) - pull[:, free]
    vertices = mesh.vertices.copy()
    vertices[free] = spsolve(system.tocsc(), pull[:, ~free] @ vertices[~free] + 1e-6 * vertices[free])
    near = (cKDTree(vertices[free]).query(vertices, distance_upper_bound=2)[0] < 2) & (owner < 0)
    healed = _smoothed(mesh.moved(vertices), [0.5 * near[:, None]] * rng.integers(1, 10))
    return healed, np.where(gone, np.where(on_gum, -1, owner)[mesh.faces].max(1), slots)


def trim_gum(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Keep a strip of gum along the teeth, which also removes the palate."""
    width = rng.uniform(2, 8)
    distance = cKDTree(mesh.centres[slots >= 0][::3]).query(mesh.centres, distance_upper_bound=width)[0]
    return _keep(mesh, slots, (distance < width) | (slots >= 0))


def cut_away(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Keep about a quadrant, or sometimes the front or a few back teeth."""
    angle, reach = (
        (rng.normal(0, 0.12), rng.normal(0, 3)) if rng.random() < 0.7 else rng.uniform([-0.8, -12], [1.7, 10])
    )
    direction = np.array([rng.choice([-1, 1]) * np.cos(angle), np.sin(angle), rng.normal(0, 0.05)])
    return _keep(mesh, slots, mesh.centres @ direction > reach)


def punch_holes(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    places = mesh.centres[rng.integers(len(slots), size=rng.integers(1, 12))]
    return _keep(mesh, slots, cKDTree(places).query(mesh.centres, distance_upper_bound=3)[0] > rng.uniform(0.7, 2))


def add_base(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Drop a wall from the outer rim to a flat floor, as on a plaster cast."""
    if not len(mesh.rim):
        return mesh, slots
    loop = components(mesh.rim, len(mesh.vertices))[mesh.rim[:, 0]]
    used, rim = np.unique(mesh.rim[loop == np.bincount(loop).argmax()], return_inverse=True)
    top = mesh.vertices[used]
    floor = np.c_[top[:, :2] * rng.uniform(1, 1.15), np.full(len(top), mesh.vertices[:, 2].min() - rng.uniform(1, 12))]
    vertices, faces, upper, rim = [mesh.vertices], [mesh.faces], used, rim.reshape(-1, 2)
    for row in [
        *(top + share * (floor - top) for share in (0.3, 0.6, 1)),
        *(floor * [k, k, 1] for k in (0.7, 0.3, 0.01)),
    ]:
        lower = sum(map(len, vertices)) + np.arange(len(used))
        (a, b), (c, d) = upper[rim.T], lower[rim.T]
        vertices, faces, upper = [*vertices, row], [*faces, np.c_[b, a, c], np.c_[b, c, d]], lower
    based = Mesh(np.vstack(vertices), np.vstack(faces))
    return based, np.r_[slots, np.full(len(based.faces) - len(slots), -1)]


def remesh(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """A finer mesh, smoothed a little and sometimes resampled evenly, so that creases no longer lie on edges."""
    fine, fine_slots = _smoothed(mesh.subdivided(), [0.5, -0.53, 0.3] * rng.integers(0, 4)), np.tile(slots, 4)
    fine = fine.moved(fine.vertices + rng.normal(0, rng.uniform(0.002, 0.015), fine.vertices.shape))
    if rng.random() < 0.7:
        return fine, fine_slots
    even = cluster(fine, rng.uniform(0.4, 0.8))
    return even, fine_slots[Surface(fine).closest(even.centres).faces]


CHANCES = (
    *((extract_tooth, chance) for chance in (0.3, 0.15, 0.08)),
    (trim_gum, 0.4),
    (cut_away, 0.25),
    (add_base, 0.12),
    (punch_holes, 0.15),
    (remesh, 0.4),
)


def vary(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    for step, chance in CHANCES:
        if rng.random() < chance:
            mesh, slots = step(mesh, slots, rng)
    return mesh, slots
