"""Synthetic scans made of real parts: a die's preparation set into an arch, and an unprepared crown on a die's base."""

import numpy as np
from scipy import sparse
from scipy.ndimage import maximum_filter1d
from scipy.sparse import csgraph
from scipy.spatial import cKDTree

from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.clipping import clipped
from tf_meshcnn.mesh.core import Mesh, components, join, tangent_axes, unit
from tf_meshcnn.mesh.curves import length
from tf_meshcnn.mesh.rigid import Frame, best_rotation

FIT_POINTS = 48
ANGLES = 72
YIELD_MM = 2.5  # how far into the host its rim's displacement is felt


class UnsoundRim(Exception):
    """The rim to be stitched is not one simple loop."""


def tooth_field(mesh: Mesh, on_tooth: np.ndarray) -> np.ndarray:
    """Per vertex, positive on the faces that the mask selects, and passing zero smoothly just outside them."""
    share = mesh.incidence @ (mesh.areas * on_tooth) / np.maximum(3 * mesh.vertex_areas, 1e-12)
    return (share + mesh.adjacency @ share) / (1 + mesh.adjacency.sum(1)) - 0.35


def _cut_rim(cut: Mesh, whole: Mesh) -> np.ndarray:
    """The vertices, in order and anticlockwise about the outward normal, of the longest rim that clipping made."""
    is_new = cKDTree(whole.vertices).query(cut.vertices[cut.rim[:, 0]])[0] > 0
    hole = components(cut.rim, len(cut.vertices))[cut.rim[:, 0]]
    own = hole == np.bincount(hole, is_new).argmax()
    edges = cut.rim[own]
    if not is_new[own].all() or len(np.unique(edges[:, 0])) != len(edges):
        raise UnsoundRim
    graph = sparse.csr_matrix((np.ones(len(edges)), edges.T), shape=(len(cut.vertices),) * 2)
    return csgraph.depth_first_order(graph, edges[0, 0], return_predecessors=False)


def _fit(source: np.ndarray, target: np.ndarray) -> Frame:
    """The rigid motion that best lays one loop on another."""
    source, target = (curves.resampled(loop, length(loop) / (FIT_POINTS + 0.5)) for loop in (source, target))
    centred = source - source.mean(0)
    turned = [np.roll(target - target.mean(0), shift, 0) for shift in range(FIT_POINTS)]
    fits = [(best_rotation(centred, goal), goal) for goal in turned]
    rotation = min(fits, key=lambda fit: np.sum((centred @ fit[0] - fit[1]) ** 2))[0]
    return Frame(rotation, source.mean(0) - target.mean(0) @ rotation.T)


def _stitches(upper: np.ndarray, lower: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Faces between two anticlockwise loops of vertex indices, advancing on whichever is behind in `angles`."""
    rings = [np.roll(ring, -angles[ring].argmin()) for ring in (upper, lower)]
    turns = [np.r_[np.maximum.accumulate(np.unwrap(angles[ring]))[1:], np.inf] for ring in rings]
    on_upper = np.argsort(np.concatenate(turns), kind="stable") < len(upper)
    above = np.r_[0, np.cumsum(on_upper)] % len(upper)
    below = np.r_[0, np.cumsum(~on_upper)] % len(lower)
    following = np.where(on_upper, rings[0][above[1:]], rings[1][below[1:]])
    return np.c_[rings[0][above[:-1]], rings[1][below[:-1]], following]


def graft(
    donor: Mesh, taken: np.ndarray, host: Mesh, removed: np.ndarray, *, gap_mm: float, lift_mm: float
) -> tuple[Mesh, Frame]:
    """Stitch a part of one mesh into a hole in another. The part stays rigid, and the host gives way.

    Args:
        donor: The mesh that gives the part.
        taken: Per vertex of `donor`, positive on the part.
        host: The mesh that takes it.
        removed: Per vertex of `host`, positive where the hole is to be.
        gap_mm: The room between the part and the hole's rim, seen from above.
        lift_mm: How far above that rim the part's own comes to lie.

    Returns:
        One mesh in the host's frame, and the motion of the part.

    Raises:
        UnsoundRim: if either cut meets a hole or a non-manifold edge.
    """
    part = clipped(donor, taken)
    rest = clipped(host, -removed)
    part_rim = _cut_rim(part, donor)
    hole_rim = _cut_rim(rest, host)[::-1]
    hole = rest.vertices[hole_rim]
    up = curves.axis_of(hole)
    motion = _fit(part.vertices[part_rim], hole + lift_mm * up)
    part = part.moved(motion.apply(part.vertices))

    centre = part.vertices[part_rim].mean(0)
    plane = tangent_axes(up[None])[0]

    def polar(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y = ((points - centre) @ plane.T).T
        return np.hypot(x, y), np.arctan2(y, x)

    def sector(angles: np.ndarray) -> np.ndarray:
        return np.floor(angles / (2 * np.pi) * ANGLES).astype(int) % ANGLES

    outline = np.zeros(ANGLES)
    radii, angles = polar(part.vertices)
    np.maximum.at(outline, sector(angles), radii)
    radii, angles = polar(hole)
    shortfall = maximum_filter1d(outline, 3, mode="wrap")[sector(angles)] + gap_mm - radii
    pushes = shortfall[:, None] * unit((hole - centre) @ plane.T @ plane)
    gaps, nearest = cKDTree(hole).query(rest.vertices, 12)
    weights = 1 / (gaps + 0.05) ** 2
    push = np.einsum("vk,vkc->vc", weights / weights.sum(1, keepdims=True), pushes[nearest])
    rest = rest.moved(rest.vertices + push * np.exp(-((gaps[:, :1] / YIELD_MM) ** 2) / 2))

    both = join([part, rest])
    band = _stitches(part_rim, hole_rim + len(part.vertices), polar(both.vertices)[1])
    return Mesh(both.vertices, np.vstack([both.faces, band])), motion
