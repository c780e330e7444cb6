"""A triangle mesh and what follows directly from it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Generic, TypeVar

import numpy as np
from scipy import sparse

Value = TypeVar("Value")


def dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return np.einsum("...x,...x->...", a, b)


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Along the last axis. On many short vectors this is several times faster than `np.linalg.norm`."""
    return np.sqrt(dots(vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale along the last axis to length one; zero stays zero."""
    return vectors / np.maximum(lengths(vectors), 1e-30)[..., None]


def sum_by(index: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """rows: (k, c) -> (count, c), adding up the rows that share an index."""
    return np.stack([np.bincount(index, column, count) for column in rows.T], 1)


def sorted_with_order(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Non-negative int64 keys, sorted stably, and where each came from.

    Where a key and its index fit in one word, sorting those words takes a third of the time of `np.argsort`.
    """
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits >= np.iinfo(np.int64).bits:
        order = np.argsort(keys, kind="stable")
        return keys.take(order), order
    words = np.sort(keys << bits | np.arange(len(keys)))
    return words >> bits, words & ((1 << bits) - 1)


def any_column(marks: np.ndarray) -> np.ndarray:
    """`marks.any(1)`, which is ten times as slow where there are only a few columns."""
    return reduce(np.logical_or, marks.T)


def components(pairs: np.ndarray, count: int) -> np.ndarray:
    """The connected component of each of `count` nodes, numbered by their first nodes. pairs: (k, 2) int.

    Each round hooks every root to the lowest root that it touches. On meshes that is five times faster than SciPy,
    which has to sort the pairs first.
    """
    roots = np.arange(count)
    a, b = pairs.T
    while len(a):
        np.minimum.at(roots, np.maximum(a, b), np.minimum(a, b))
        while not np.array_equal(above := roots.take(roots), roots):
            roots = above
        a = roots.take(a)
        b = roots.take(b)
        apart = np.flatnonzero(a != b)
        a = a.take(apart)
        b = b.take(apart)
    return (np.cumsum(roots == np.arange(count)) - 1).take(roots)


def _frozen(array: np.ndarray) -> np.ndarray:
    """The same values, which nobody can change. They are copied unless that is so already."""
    array = np.asarray(array)
    owner = array if array.base is None else array.base
    if not isinstance(owner, np.ndarray) or owner.flags.writeable or array.flags.writeable:
        array = array.copy()
        array.flags.writeable = False
    return array


class _derived(Generic[Value]):
    """A cached property of a mesh."""

    def __init__(self, compute: Callable[["Mesh"], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, mesh: "Mesh", owner: type | None = None) -> Value:
        if mesh is None:
            return self
        name = self._compute.__name__
        if name not in mesh._kept:
            mesh._kept[name] = self._compute(mesh)
        return mesh._kept[name]


class _topological(_derived[Value]):
    """The same, for what does not depend on where the vertices are. `Mesh.moved` keeps it."""


@dataclass(frozen=True, eq=False)
class Mesh:
    """vertices: (n, 3) float; faces: (m, 3) int. Side 3f + k runs from corner k of face f to the next corner.

    What follows from the arrays is kept, so a mesh holds read-only copies of them. To change it, use `moved`.
    """

    vertices: np.ndarray
    faces: np.ndarray
    _kept: dict = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "vertices", _frozen(self.vertices))
        object.__setattr__(self, "faces", _frozen(self.faces))

    def __reduce__(self) -> tuple:
        """A copy, or a mesh that is sent to another process, is read-only too."""
        return Mesh, (self.vertices, self.faces)

    @_derived
    def area_vectors(self) -> np.ndarray:
        a, b, c = (self.vertices.take(corner, axis=0) for corner in self.faces.T)
        b -= a
        c -= a
        return np.cross(b, c) / 2

    @_derived
    def areas(self) -> np.ndarray:
        return lengths(self.area_vectors)

    @_derived
    def face_normals(self) -> np.ndarray:
        return unit(self.area_vectors)

    @_derived
    def centres(self) -> np.ndarray:
        a, b, c = (self.vertices.take(corner, axis=0) for corner in self.faces.T)
        return (a + b + c) / 3

    @_topological
    def incidence(self) -> sparse.csr_array:
        """(n, m): one where a vertex is a corner of a face."""
        pointers = np.arange(0, self.faces.size + 1, 3)
        shape = len(self.faces), len(self.vertices)
        return sparse.csr_array((np.ones(self.faces.size), self.faces.flatten(), pointers), shape=shape).T.tocsr()

    @_derived
    def vertex_normals(self) -> np.ndarray:
        return unit(self.incidence @ self.area_vectors)

    @_derived
    def vertex_areas(self) -> np.ndarray:
        return self.incidence @ self.areas / 3

    @_topological
    def sides(self) -> np.ndarray:
        """(3m, 2): the directed edges of every face."""
        return self.faces.take([0, 1, 1, 2, 2, 0], axis=1).reshape(-1, 2)

    @_topological
    def _side_keys(self) -> np.ndarray:
        start, end = self.sides.astype(np.int64).T
        return np.minimum(start, end) * len(self.vertices) + np.maximum(start, end)

    @_topological
    def edges(self) -> np.ndarray:
        """(e, 2): each undirected edge once."""
        keys = np.sort(self._side_keys)
        return np.stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(self.vertices)), 1)

    @_topological
    def twins(self) -> np.ndarray:
        """(k, 2): pairs of sides on one edge. The faces of a non-manifold edge form a chain."""
        keys, order = sorted_with_order(self._side_keys)
        same = np.flatnonzero(keys[1:] == keys[:-1])
        return np.stack([order.take(same), order.take(same + 1)], 1)

    @_topological
    def plain_twins(self) -> np.ndarray:
        """Those of `twins` whose edge has no third face."""
        uses = np.bincount(self.twins.ravel(), minlength=self.faces.size)
        return self.twins.compress(~any_column(uses.take(self.twins) > 1), axis=0)

    @_topological
    def rim(self) -> np.ndarray:
        """(k, 2): the directed edges that have one face only."""
        return np.delete(self.sides, self.twins.ravel(), axis=0)

    @_topological
    def adjacency(self) -> sparse.csr_array:
        """(n, n): symmetric, one per edge."""
        both = np.vstack([self.edges, self.edges[:, ::-1]])
        return sparse.csr_array((np.ones(len(both)), both.T), shape=(len(self.vertices),) * 2)

    def rings(self, numbers: Iterable[int]) -> dict[int, np.ndarray]:
        """For each ring above 0, the (centre, member) pairs as int32: vertices that are that many edges apart."""
        wanted = set(numbers)
        step = self.adjacency.astype(bool)
        ring = within = sparse.eye_array(len(self.vertices), dtype=bool, format="csr")
        found = {}
        for number in range(1, max(wanted, default=0) + 1):
            ring = (ring @ step) > within
            within = within + ring
            if number in wanted:
                found[number] = np.stack(ring.nonzero(), 1).astype(np.int32)
        return found

    def lean(self) -> "Mesh":
        """The same arrays, without all that has been worked out from them, which takes several times their memory."""
        return Mesh(self.vertices, self.faces)

    def moved(self, vertices: np.ndarray) -> "Mesh":
        mesh = Mesh(vertices, self.faces)
        for name, kept in self._kept.copy().items():  # another thread may be adding to it
            if isinstance(getattr(Mesh, name), _topological) and len(vertices) == len(self.vertices):
                mesh._kept[name] = kept
        return mesh

    def flipped(self) -> "Mesh":
        return Mesh(self.vertices, self.faces[:, ::-1])

    def subset(self, keep: np.ndarray) -> "Mesh":
        """The faces that a mask or index selects, without unused vertices."""
        keep = np.asarray(keep)
        faces = self.faces.compress(keep, axis=0) if keep.dtype == bool else self.faces.take(keep.astype(int), axis=0)
        used = np.zeros(len(self.vertices), bool)
        used[faces] = True
        return Mesh(self.vertices.compress(used, axis=0), (np.cumsum(used) - 1).take(faces))

    def subdivided(self) -> "Mesh":
        """Each face cut in four; child k of face i is face k * m + i."""
        keys, index = np.unique(self._side_keys, return_inverse=True)
        middles = self.vertices[np.stack(np.divmod(keys, len(self.vertices)))].mean(0)
        a, b, c = self.faces.T
        ab, bc, ca = index.reshape(-1, 3).T + len(self.vertices)
        children = np.array([[a, ab, ca], [b, bc, ab], [c, ca, bc], [ab, bc, ca]])
        return Mesh(np.vstack([self.vertices, middles]), children.transpose(0, 2, 1).reshape(-1, 3))

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Points spread by area: their faces (count,) and barycentric weights (count, 3)."""
        total = np.cumsum(self.areas)
        faces = np.searchsorted(total, (np.arange(count) + rng.random(count)) / count * total[-1])
        return faces, rng.dirichlet(np.ones(3), count)

    def interpolate(self, values: np.ndarray, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Per-vertex values (n, ...) at barycentric points."""
        return np.einsum("pk,pk...->p...", weights, values[self.faces[faces]])


def join(meshes: list[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts)]
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), np.vstack(faces))


def grid_faces(rows: int, columns: int) -> np.ndarray:
    """Triangles over a row-major grid of vertices, anticlockwise when columns run along x and rows along y."""
    a = (np.arange(rows - 1)[:, None] * columns + np.arange(columns - 1)).ravel()
    return np.vstack([np.stack([a, a + 1, a + columns + 1], 1), np.stack([a, a + columns + 1, a + columns], 1)])


def tangent_axes(normals: np.ndarray) -> np.ndarray:
    """(k, 3) -> (k, 2, 3): two unit vectors that make a right-handed frame with each normal."""
    first = unit(np.cross(np.eye(3)[np.abs(normals).argmin(1)], normals))
    return np.stack([first, np.cross(normals, first)], 1)
