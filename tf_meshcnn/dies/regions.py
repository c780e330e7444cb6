"""From a line to the surface that it bounds."""

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import csgraph
from scipy.spatial import cKDTree

from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.core import unit
from tf_meshcnn.mesh.surface import Surface

SEED_STEP_MM = 0.02  # so that the line is sampled in nearly every face that it crosses
FACING_MM = 0.4  # the length of line over which the way that its surface faces is averaged
LEAST_FACING = 0.2  # a cosine; the two sides of the sharpest shoulder have 0.5
FAR_MM = 100.0  # stands for the distance to a piece that the line does not touch


def heights_above(surface: Surface, line: np.ndarray) -> np.ndarray:
    """Each vertex's distance from a line along the surface: positive on its left, negative on its right.

    The corners of the faces under the line are measured directly. Every other vertex is on the side of the nearest
    such corner, so a hole in the surface cannot let one side leak into the other.
    """
    mesh = surface.mesh
    points = curves.resampled(line, SEED_STEP_MM)
    hits = surface.closest(points)
    normals = mesh.interpolate(mesh.vertex_normals, hits.faces, hits.weights)

    # Where another surface touches the line, as a neighbour's wall may, its faces look the other way.
    usual = unit(gaussian_filter1d(normals, FACING_MM / SEED_STEP_MM, axis=0, mode="wrap"))
    facing = np.sum(mesh.face_normals[hits.faces] * usual, 1) > LEAST_FACING
    seeds = np.unique(mesh.faces[hits.faces[facing] if facing.any() else hits.faces])
    leftwards = np.cross(usual, curves.tangents(points))
    gaps, nearest = cKDTree(points).query(mesh.vertices[seeds])
    on_left = np.sum((mesh.vertices[seeds] - points[nearest]) * leftwards[nearest], 1) > 0
    own = np.full(len(mesh.vertices), -FAR_MM)
    own[seeds] = np.where(on_left, gaps, -gaps)

    start, end = mesh.edges.T.astype(np.int32)
    lengths = np.linalg.norm(mesh.vertices[start] - mesh.vertices[end], axis=1)
    graph = sparse.csr_array((lengths, (start, end)), shape=(len(own), len(own)))
    onward, _, source = csgraph.dijkstra(graph, False, seeds, return_predecessors=True, min_only=True)
    at_source = own[source.clip(0)]
    return np.where(source >= 0, at_source + np.copysign(onward, at_source), -FAR_MM)
