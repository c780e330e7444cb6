"""Reduce a mesh to a vertex budget."""

import threading

import fast_simplification
import numpy as np

from tf_meshcnn.mesh.clean import sound_faces
from tf_meshcnn.mesh.core import Mesh, sorted_with_order, sum_by

# The library's error thresholds are absolute. At this area, growing them by the fifth power of the pass is about
# as accurate as Open3D's exact ordering (0.0065 against 0.0053 mm on an arch) in a sixth of the time.
WORKING_AREA = 5000.0
GROWTH = 5
HURRIED_FROM = 30_000  # vertices. With so far to go, the next power is as accurate and takes a quarter less time
# Collapsing a much denser mesh is slow and leaves slivers and folds, so it is first thinned on a grid.
DENSEST = 160_000
CLUSTERED = 40_000
_LIBRARY = threading.Lock()  # it keeps the mesh in global variables


def cluster(mesh: Mesh, cell: float) -> Mesh:
    """Merge the vertices in each cube of a grid."""
    cubes = ((mesh.vertices - mesh.vertices.min(0)) // cell).astype(np.int64)
    keys, order = sorted_with_order(np.ravel_multi_index(tuple(cubes.T), [axis.max() + 1 for axis in cubes.T]))
    group = np.empty(len(keys), np.int64)
    group[order] = np.cumsum(np.diff(keys, prepend=keys[0]) > 0)
    merged = Mesh(sum_by(group, mesh.vertices, group.max() + 1) / np.bincount(group)[:, None], group.take(mesh.faces))
    return merged.subset(sound_faces(merged))


def simplify(mesh: Mesh, max_vertices: int) -> Mesh:
    """Collapse edges by quadric error until at most `max_vertices` are left. `mesh` must be welded."""
    if len(mesh.vertices) <= max_vertices:
        return mesh
    origin = mesh.vertices.mean(0)
    scale = np.sqrt(WORKING_AREA / mesh.areas.sum())
    small = mesh.moved((mesh.vertices - origin) * scale)
    if len(small.vertices) > max(DENSEST, 4 * max_vertices):
        small = cluster(small, np.sqrt(WORKING_AREA / max(CLUSTERED, 2 * max_vertices)))
    for growth in range(GROWTH + (len(small.vertices) > HURRIED_FROM), GROWTH + 4):
        if len(small.vertices) > max_vertices:
            faces = max(4, int(0.99 * max_vertices * len(small.faces) / len(small.vertices)))
            with _LIBRARY:
                small = Mesh(
                    *fast_simplification.simplify(
                        small.vertices.copy(), small.faces.copy(), target_count=faces, agg=growth
                    )
                )
            small = small.subset(sound_faces(small))
    cell = np.sqrt(WORKING_AREA / max_vertices) / 2
    while len(small.vertices) > max_vertices:  # loose triangles have no edges to collapse
        small = cluster(small, cell)
        cell *= 1.2
    return Mesh(small.vertices / scale + origin, small.faces.astype(np.int64))


def remeshed(mesh: Mesh, vertices: int) -> Mesh:
    """The same surface with about `vertices` vertices, be that fewer or more."""
    splits = max(0, int(np.ceil(np.log(vertices / len(mesh.vertices)) / np.log(4))))
    mesh = simplify(mesh, round(1.02 * vertices / 4**splits))
    for _ in range(splits):
        mesh = mesh.subdivided()
    return mesh
