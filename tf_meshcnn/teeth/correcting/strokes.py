"""From a few clicks to a path along the surface's creases, and to the faces that such a path cuts off."""

from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import cKDTree

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import Mesh, components, lengths
from tf_meshcnn.teeth.finding.refine import BOUNDARY_COST, boundary_costs

# At these distances, keeping to the clicks matters as much as keeping to a crease. Tried on the validation arches.
CLICK_SLACK_MM = 0.7
PATH_SLACK_MM = 1.5
UNSNAPPED_SLACK_MM = 0.1
LEFT_LINE_FLATNESS = 1.0  # as on a plane
REACH_MM = 4.0  # a path stays this near to its stroke
STEP_MM = 0.2


def _filled_in(points: np.ndarray) -> np.ndarray:
    steps = [np.linspace(start, end, 2 + int(lengths(end - start) / STEP_MM)) for start, end in pairwise(points)]
    return np.vstack(steps)


def _shortest(graph: sparse.csr_array, start: int, end: int) -> list[int]:
    before = csgraph.dijkstra(graph, directed=False, indices=start, return_predecessors=True)[1]
    path = [end]
    while path[-1] != start:
        if before[path[-1]] < 0:
            raise InputError("the surface does not lead from one point to the next; click them closer together")
        path.append(int(before[path[-1]]))
    return path


def _edge_keys(ends: np.ndarray, count: int) -> np.ndarray:
    return ends.min(1).astype(np.int64) * count + ends.max(1)


def trace(
    mesh: Mesh,
    points: np.ndarray,
    *,
    snap: bool,
    ends_on: np.ndarray | None = None,
    within: np.ndarray | None = None,
    leaving: np.ndarray | None = None,
    axes: int = 3,
) -> np.ndarray:
    """The path along a mesh's edges through some points.

    Args:
        mesh: Welded, wound outwards and in millimetres.
        points: (k, 3), on or near it. A loop ends with its first point.
        snap: Whether the path, and each point, moves to a crease that is near.
        ends_on: Vertices, of which those nearest to the first and the last point are the path's ends.
        within: A mask of faces, between which it must run.
        leaving: Vertices of a line that is being moved. Its own crease does not draw the path back.
        axes: 2 to measure distances from the points as seen from above, so that a path can run over a crown.

    Returns:
        A mask of `mesh.twins`.

    Raises:
        InputError: The points are off the surface, or no path joins them.
    """
    places = mesh.vertices[:, :axes]
    stops = points[:, :axes]
    if ends_on is not None:
        first, last = ends_on[cKDTree(places[ends_on]).query(stops[[0, -1]])[1]]
        stops = np.vstack([places[first], stops[1:-1], places[last]])
    offsets = cKDTree(_filled_in(stops)).query(places, distance_upper_bound=REACH_MM)[0]
    all_ends = mesh.sides[mesh.twins[:, 0]]
    usable = np.isfinite(offsets)[all_ends].all(1)
    if within is not None:
        usable &= within[mesh.twins // 3].all(1)
    if not usable.any():
        raise InputError("the points are not on the scan")
    ends = all_ends[usable]
    spans = lengths(mesh.vertices[ends[:, 0]] - mesh.vertices[ends[:, 1]]) + 1e-9
    flatness = boundary_costs(mesh, mesh.twins[usable]) / (BOUNDARY_COST * spans) if snap else np.ones(len(ends))
    if leaving is not None:
        on_old_line = np.isin(ends, leaving).any(1)
        flatness[on_old_line] = np.maximum(flatness[on_old_line], LEFT_LINE_FLATNESS)
    straying = (offsets[ends].mean(1) / (PATH_SLACK_MM if snap else UNSNAPPED_SLACK_MM)) ** 2
    graph = sparse.csr_array((spans * (flatness + straying), ends.T.astype(np.int32)), shape=(len(places),) * 2)

    corners = ends.ravel()
    anchors = [
        corners[(flatness.repeat(2) + (lengths(places[corners] - stop) / CLICK_SLACK_MM) ** 2).argmin()]
        for stop in stops
    ]
    if ends_on is not None:
        reached = np.intersect1d(ends_on, corners)
        anchors[0], anchors[-1] = reached[cKDTree(places[reached]).query(stops[[0, -1]])[1]]
    steps = [step for start, end in pairwise(anchors) for step in pairwise(_shortest(graph, start, end))]
    return np.isin(_edge_keys(all_ends, len(places)), _edge_keys(np.array(steps, int).reshape(-1, 2), len(places)))


def pieces(mesh: Mesh, walls: np.ndarray) -> np.ndarray:
    """Each face's piece of the mesh, where `walls`, a mask of `mesh.twins`, part them."""
    return components(mesh.twins[~walls] // 3, len(mesh.faces))


def border_of(mesh: Mesh, region: np.ndarray) -> np.ndarray:
    """The mask of `mesh.twins` that lie between a mask of faces and the rest."""
    return np.not_equal(*region[mesh.twins.T // 3])


def cut_off(mesh: Mesh, region: np.ndarray, path: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The faces that a path parts from the heaviest piece of their patch, within a region or outside it."""
    border = border_of(mesh, region)
    piece = pieces(mesh, border | path)
    patch_of_piece = np.zeros(piece.max() + 1, int)
    patch_of_piece[piece] = pieces(mesh, border)
    lightest_first = np.argsort(np.bincount(piece, weights))
    heaviest = np.zeros(patch_of_piece.max() + 1, int)
    heaviest[patch_of_piece[lightest_first]] = lightest_first
    return piece != heaviest[patch_of_piece[piece]]
