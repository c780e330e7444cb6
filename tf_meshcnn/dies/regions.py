"""From a line to the surface that it bounds."""

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import csgraph
from scipy.spatial import cKDTree

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.core import unit
from tf_meshcnn.mesh.surface import Surface

SEED_STEP_MM = 0.02  # so that the line is sampled in nearly every face that it crosses
ON_LINE_MM = 0.015
FACING_MM = 0.4  # the length of line over which the way that its surface faces is averaged
LEAST_FACING = 0.2  # a cosine; the two sides of the sharpest shoulder have 0.5
FAR_MM = 100.0  # stands for the distance to a piece that the line does not touch
OFF_SURFACE_MM = 0.3  # a line farther than this from the mesh belongs to another scan or frame
LENGTHS_MM = (8.0, 80.0)  # the public dies' lines are 18 to 41 mm long
RIM_WEIGHT_MM = 10.0  # a rim counts as a strip of this width: it stands for the base that the scan lacks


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
    tree = cKDTree(points)
    on_line = seeds[tree.query(mesh.vertices[seeds], distance_upper_bound=ON_LINE_MM)[0] < ON_LINE_MM]
    seeds = np.union1d(seeds, mesh.edges[np.isin(mesh.edges, on_line).any(1)])  # such a corner cannot tell the sides
    gaps, nearest = tree.query(mesh.vertices[seeds])
    on_left = np.sum((mesh.vertices[seeds] - points[nearest]) * leftwards[nearest], 1) > 0
    own = np.full(len(mesh.vertices), -FAR_MM)
    own[seeds] = np.where(on_left, gaps, -gaps)

    start, end = mesh.edges.T.astype(np.int32)
    lengths = np.linalg.norm(mesh.vertices[start] - mesh.vertices[end], axis=1)
    graph = sparse.csr_array((lengths, (start, end)), shape=(len(own), len(own)))
    onward, _, source = csgraph.dijkstra(graph, False, seeds, return_predecessors=True, min_only=True)
    at_source = own[source.clip(0)]
    return np.where(source >= 0, at_source + np.copysign(onward, at_source), -FAR_MM)


def oriented(surface: Surface, line: np.ndarray) -> np.ndarray:
    """The line, reversed if need be, so that the preparation, which is the smaller side, is on its left.

    Raises:
        InputError: if the line is not a loop of a tooth's size on the surface.
    """
    if not LENGTHS_MM[0] < curves.length(line) < LENGTHS_MM[1]:
        raise InputError(
            f"its line is {curves.length(line):.3g} mm long; give the points in order, in the mesh's units"
        )
    if (gap_mm := surface.closest(line).distances.max()) > OFF_SURFACE_MM:
        raise InputError(f"its line is up to {gap_mm:.2g} mm off the surface; give both in one frame")
    mesh = surface.mesh
    rim_lengths = np.linalg.norm(np.subtract(*mesh.vertices[mesh.rim.T]), axis=1)
    sizes = mesh.vertex_areas + RIM_WEIGHT_MM * np.bincount(mesh.rim[:, 0], rim_lengths, len(mesh.vertices))
    heights = heights_above(surface, line)
    joined = heights > -FAR_MM
    return line[::-1] if sizes[joined] @ np.sign(heights[joined]) > 0 else line
