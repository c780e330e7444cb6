"""Settle a scan's units, extent and topology, once, on the way in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.mesh.clean import clean, without_scraps
from tf_meshcnn.mesh.core import Mesh, components, join, lengths, sum_by
from tf_meshcnn.mesh.simplify import cluster, simplify
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.mesh.units import MM_PER_UNIT, likely_units
from tf_meshcnn.mesh.winding import bulge

UNITS = ("mm", "cm", "m", "in")
# Diagonals of the box along a scan's principal axes.
SMALLEST_DIE_MM = 8.0  # an incisor, cut off just under its line
USUAL_DIE_MM = 30.0  # about that of the public dies
LARGEST_DIE_MM = 55.0  # less than any whole arch
USUAL_ARCH_MM = 85.0
LARGEST_CAST_MM = 180.0
CRUMPLED = 0.13  # `_crumpling` is at most 0.11 on the training dies, and at least 0.17 on the validation arches
SMALLEST_SHELL_MM2 = 10.0  # anything less is a scanner's crumb
LARGEST_AREA_MM2 = 60_000.0  # twice that of a pair of casts on their bases; it bounds the work of `even_mesh`
REACH_MM = 14.0  # from any point of a molar's preparation to the far side of its line
NEAR_ENOUGH_MM = 3.0  # how far a given point may be from the preparation, as when it is the tooth's centre
COARSE_VERTICES = 1500
CELL_MM = 0.3  # twice a laboratory scan's edge, and half the coarse mesh's
LONGEST_EDGE_MM = 3 * CELL_MM


@dataclass(frozen=True, eq=False)
class Die:
    """The surface round one preparation: clean, wound outwards, in the scan's own frame but in millimetres.

    It is all or a part of its cast's shell number `shell`, of which it has the vertices `source`.
    """

    mesh: Mesh
    units: str
    shell: int
    source: np.ndarray

    @property
    def mm_per_unit(self) -> float:
        return MM_PER_UNIT[self.units]


@dataclass(frozen=True, eq=False)
class Cast:
    """A whole scan in millimetres, as its separate surfaces: one die, a jaw, or jaws with their dies."""

    shells: tuple[Mesh, ...]
    units: str

    @classmethod
    def of(cls, mesh_mm: Mesh, units: str) -> "Cast":
        """From a mesh that is clean and wound outwards."""
        shell = components(mesh_mm.faces[:, [0, 1, 1, 2]].reshape(-1, 2), len(mesh_mm.vertices))[mesh_mm.faces[:, 0]]
        kept = np.flatnonzero(np.bincount(shell, mesh_mm.areas) >= SMALLEST_SHELL_MM2)
        if not len(kept):
            raise InputError("its triangles do not join into a surface; export it again from the scanner")
        return cls(tuple(mesh_mm.subset(shell == number) for number in kept), units)

    @property
    def mm_per_unit(self) -> float:
        return MM_PER_UNIT[self.units]

    @property
    def mesh(self) -> Mesh:
        return join(list(self.shells))

    def die(self, shell: int, centre: np.ndarray | None = None, reach_mm: float = REACH_MM) -> Die:
        """A shell of a die's size, or the part of a larger one round `centre`."""
        mesh = self.shells[shell]
        if centre is None or size_of(mesh) <= LARGEST_DIE_MM:
            return Die(mesh, self.units, shell, np.arange(len(mesh.vertices)))
        near = _faces_near(mesh, centre, reach_mm)
        return Die(mesh.subset(near), self.units, shell, np.unique(mesh.faces[near]))

    def gaps_mm(self, points: np.ndarray) -> np.ndarray:
        """For each shell, how far from it the farthest of some neighbouring points is. Infinite beyond `REACH_MM`."""
        parts = (around(shell, points.mean(0), REACH_MM) for shell in self.shells)
        return np.array(
            [Surface(part).closest(points).distances.max() if len(part.faces) else np.inf for part in parts]
        )


def principal_coordinates(points: np.ndarray) -> np.ndarray:
    """The points in a right-handed frame of their own, which is the same whatever their pose."""
    centred = points - points.mean(0)
    axes = np.linalg.eigh(centred.T @ centred)[1]
    axes *= np.where(np.sum((centred @ axes) ** 3, 0) < 0, -1, 1)
    axes[:, 0] *= np.sign(np.linalg.det(axes))
    return centred @ axes


def size_of(mesh: Mesh) -> float:
    """The diagonal of the box along the mesh's principal axes."""
    corners = mesh.vertices[mesh.faces[:: max(1, len(mesh.faces) // 5000)].ravel()]
    return float(np.linalg.norm(np.ptp(principal_coordinates(corners), axis=0)))


def _cubes(mesh: Mesh, width: float) -> np.ndarray:
    """For each face, the number from 0 of the cube of a grid in which it lies."""
    cubes = ((mesh.centres - mesh.centres.min(0)) // width).astype(np.int64)
    return np.unique(np.ravel_multi_index(tuple(cubes.T), tuple(cubes.max(0) + 1)), return_inverse=True)[1]


def _crumpling(mesh: Mesh, size: float) -> float:
    """How far from flat the surface is within a tenth of the scan's size, from 0 to 1, whatever the units.

    That is a patch of a die's wall, but a whole tooth of an arch.
    """
    cube = _cubes(mesh, size / 10)
    return float(1 - lengths(sum_by(cube, mesh.area_vectors, cube.max() + 1)).sum() / mesh.areas.sum())


def possible_units(mesh: Mesh, given: str | None = None) -> list[str]:
    """The units that make the mesh a dental scan, the likeliest first. Raises `InputError` if there are none."""
    if given and given not in UNITS:
        raise InputError(f"units must be one of {', '.join(UNITS)}, not {given}")
    size = size_of(mesh)

    def nearest_to(usual_mm: float) -> list[str]:
        likeliest_first = likely_units(size, SMALLEST_DIE_MM, usual_mm, LARGEST_CAST_MM)
        return [name for name in likeliest_first if name in ([given] if given else UNITS)]

    if not (possible := nearest_to(USUAL_DIE_MM)):
        across = f"{size * MM_PER_UNIT[given]:.3g} mm" if given else f"{size:.3g} units"
        raise InputError(f"not a die or a dental arch: it is {across} across; check the file and its --units")
    return nearest_to(USUAL_ARCH_MM) if len(possible) > 1 and _crumpling(mesh, size) > CRUMPLED else possible


def _faces_near(mesh: Mesh, centre: np.ndarray, reach: float) -> np.ndarray:
    first, second, third = (lengths(mesh.vertices - centre) < reach)[mesh.faces.T]
    return first | second | third


def around(mesh: Mesh, centre: np.ndarray, reach: float) -> Mesh:
    """The faces that have a corner within `reach` of `centre`."""
    return mesh.subset(_faces_near(mesh, centre, reach))


def outwards(mesh_mm: Mesh) -> Mesh:
    """A die bulges: the volume between it and its centre must be positive. An arch need not, but its pieces do."""
    pieces = _cubes(mesh_mm, REACH_MM) if size_of(mesh_mm) > LARGEST_DIE_MM else None
    return mesh_mm.flipped() if bulge(mesh_mm, pieces) < 0 else mesh_mm


def as_point(near: Sequence[float] | np.ndarray) -> np.ndarray:
    with parsing("--near", "point x,y,z"):
        point = np.array(near, float)
        if point.shape != (3,) or not np.isfinite(point).all():
            raise InputError("give three numbers, as in --near=12.5,-3,8")
    return point


def readings(mesh: Mesh, units: str | None = None) -> Iterator[Cast]:
    """The scan in each of its possible units, the likeliest first.

    Raises:
        InputError: if it has no surface, or is of the wrong size in any units.
    """
    surface = clean(mesh)[0]
    kept = without_scraps(surface)
    for name in possible_units(surface if kept.all() else surface.subset(kept), units):
        cast = Cast.of(surface if name == "mm" else surface.moved(surface.vertices * MM_PER_UNIT[name]), name)
        yield Cast(tuple(map(outwards, cast.shells)), name)


def prepare(mesh: Mesh, *, units: str | None = None) -> Cast:
    """The likeliest of its `readings`."""
    return next(readings(mesh, units))


def _without_long_edges(mesh: Mesh) -> Mesh:
    """Faces are halved across their longest edge until none is too long. The halves are not welded."""
    corners = mesh.vertices[mesh.faces]
    pieces = []
    while len(corners):
        lengths = np.linalg.norm(corners - corners[:, [1, 2, 0]], axis=2)
        long = lengths.max(1) > LONGEST_EDGE_MM
        pieces.append(corners[~long])
        order = (lengths[long].argmax(1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(corners[long], order[..., None], 1).transpose(1, 0, 2)
        corners = np.concatenate([np.stack([a, (a + b) / 2, c], 1), np.stack([(a + b) / 2, b, c], 1)])
    vertices = np.concatenate(pieces).reshape(-1, 3)
    return Mesh(vertices, np.arange(len(vertices)).reshape(-1, 3))


def even_mesh(mesh_mm: Mesh) -> Mesh:
    """The surface in triangles of about one size, whatever it was made of.

    Edge collapse cannot touch slivers, such as the fan that closes a die, and would spend its budget on them.
    """
    if (area_mm2 := mesh_mm.areas.sum()) > LARGEST_AREA_MM2:
        raise InputError(f"not a dental scan: it has {area_mm2:,.0f} mm² of surface; check the file and its --units")
    gridded = cluster(mesh_mm, CELL_MM)
    return cluster(_without_long_edges(gridded), CELL_MM)


def coarse_mesh(mesh_mm: Mesh, vertices: int = COARSE_VERTICES) -> Mesh:
    """The mesh that the region network sees."""
    return simplify(even_mesh(mesh_mm), vertices)
