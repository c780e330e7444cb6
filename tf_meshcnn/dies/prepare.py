"""Settle a scan's units, extent and topology, once, on the way in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.mesh.clean import surface_of
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.simplify import cluster, simplify
from tf_meshcnn.mesh.units import MM_PER_UNIT, likely_units
from tf_meshcnn.mesh.winding import is_inside_out

UNITS = ("mm", "cm", "m", "in")
# Diagonals of the box along a scan's principal axes.
SMALLEST_DIE_MM = 8.0  # an incisor, cut off just under its line
USUAL_DIE_MM = 30.0  # about that of the public dies
LARGEST_DIE_MM = 55.0  # less than any whole arch
LARGEST_CAST_MM = 180.0
LARGEST_AREA_MM2 = 20_000.0  # three times that of a cube of the largest die's size; it bounds the work of `even_mesh`
REACH_MM = 14.0  # from any point of a molar's preparation to the far side of its line
NEAR_ENOUGH_MM = 3.0  # how far a given point may be from the preparation, as when it is the tooth's centre
COARSE_VERTICES = 1500
CELL_MM = 0.3  # twice a laboratory scan's edge, and half the coarse mesh's
LONGEST_EDGE_MM = 3 * CELL_MM


@dataclass(frozen=True, eq=False)
class Die:
    """The surface to search: clean, wound outwards, in the scan's own frame but in millimetres."""

    mesh: Mesh
    units: str
    near_mm: np.ndarray | None = None

    @property
    def mm_per_unit(self) -> float:
        return MM_PER_UNIT[self.units]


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


def units_of(mesh: Mesh, given: str | None = None) -> str:
    """The units in which the mesh is nearest the size of a die. Raises `InputError` if none makes it a dental scan."""
    if given and given not in UNITS:
        raise InputError(f"units must be one of {', '.join(UNITS)}, not {given}")
    size = size_of(mesh)
    likeliest_first = likely_units(size, SMALLEST_DIE_MM, USUAL_DIE_MM, LARGEST_CAST_MM)
    possible = [name for name in likeliest_first if name in ([given] if given else UNITS)]
    if not possible:
        across = f"{size * MM_PER_UNIT[given]:.3g} mm" if given else f"{size:.3g} units"
        raise InputError(f"not a die or a dental arch: it is {across} across; check the file and its --units")
    return possible[0]


def around(mesh: Mesh, centre: np.ndarray, reach: float) -> Mesh:
    """The faces that have a corner within `reach` of `centre`."""
    within = np.linalg.norm(mesh.vertices - centre, axis=1) < reach
    return mesh.subset(within[mesh.faces].any(1))


def outwards(mesh: Mesh, at: np.ndarray | None = None) -> Mesh:
    """A die, or a piece of a jaw, bulges: the volume between it and its centre must be positive.

    A whole arch need not, so it is judged by the piece around the point `at`.
    """
    piece = mesh if at is None else around(mesh, at, REACH_MM)
    return mesh.flipped() if is_inside_out(piece) else mesh


def as_point(near: Sequence[float] | np.ndarray) -> np.ndarray:
    with parsing("--near", "point x,y,z"):
        point = np.array(near, float)
        if point.shape != (3,) or not np.isfinite(point).all():
            raise InputError("give three numbers, as in --near=12.5,-3,8")
    return point


def prepare(mesh: Mesh, *, near: Sequence[float] | np.ndarray | None = None, units: str | None = None) -> Die:
    """The die, or the part of a larger scan around the point `near`, which is in the mesh's own units.

    Raises:
        InputError: if the mesh is not of a die's size and no point is given, or the point is off the scan.
    """
    if near is None:
        surface = surface_of(mesh)[0]
        units = units_of(surface, units)
        surface = surface if units == "mm" else surface.moved(surface.vertices * MM_PER_UNIT[units])
        if (size_mm := size_of(surface)) > LARGEST_DIE_MM:
            raise InputError(f"at {size_mm:.0f} mm it is larger than a die; give --near=x,y,z on the preparation")
        return Die(outwards(surface), units)

    units = units_of(mesh, units)
    near_mm = as_point(near) * MM_PER_UNIT[units]
    part = around(mesh.moved(mesh.vertices * MM_PER_UNIT[units]), near_mm, REACH_MM)
    if not len(part.faces):
        raise InputError(f"--near is over {REACH_MM:.0f} mm from the scan; give a point in the file's own coordinates")
    return Die(outwards(surface_of(part)[0]), units, near_mm)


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
        raise InputError(f"not a die: it has {area_mm2:,.0f} mm² of surface; check the file and its --units")
    gridded = cluster(mesh_mm, CELL_MM)
    return cluster(_without_long_edges(gridded), CELL_MM)


def coarse_mesh(mesh_mm: Mesh, vertices: int = COARSE_VERTICES) -> Mesh:
    """The mesh that the region network sees."""
    return simplify(even_mesh(mesh_mm), vertices)
