"""Synthetic scans made of real parts: a die's preparation set into an arch, and an unprepared crown on a die's base."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.sparse import csgraph
from scipy.spatial import cKDTree

from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.clipping import clipped
from tf_meshcnn.mesh.core import Mesh, components, grid_faces, join, tangent_axes, unit
from tf_meshcnn.mesh.curves import length
from tf_meshcnn.mesh.rigid import Frame, best_rotation

FIT_POINTS = 48
ANGLES = 72
YIELD_MM = 2.5  # how far into the host its rim's displacement is felt
CREST_MM = 0.8  # from the wall of the sulcus, over the crest of the gum, to where the host's own surface begins
MOST_FALL_MM = 1.2  # of the host's rim; where that is higher still, it is a neighbour's wall and stays one
NECK_MM = 1.5  # of the part, from its rim, which the gum must clear
# The gum's profile from the floor of the sulcus: shares of the gap, of `CREST_MM`, of the overhang and of the height.
PROFILE = np.array(
    [[0.6, 0, 0, -0.03], [0.9, 0, 0, 0.08], [1, 0, 0.1, 0.22], [1, 0.02, 0.4, 0.38], [1, 0.06, 0.8, 0.54],
     [1, 0.12, 1, 0.7], [1, 0.25, 0.9, 0.85], [1, 0.45, 0.6, 0.96], [1, 0.7, 0.2, 1]]
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Gum:
    """The free gum round a graft, in `ANGLES` directions.

    Attributes:
        gaps_mm: The width of the sulcus, outside the widest part of the neck.
        heights_mm: Of the crest, above the floor of the sulcus.
        overhang_mm: How far the crest leans back towards the tooth.
    """

    gaps_mm: np.ndarray
    heights_mm: np.ndarray
    overhang_mm: float = 0.0


class UnsoundRim(Exception):
    """The rim to be stitched is not one simple loop, or has no room."""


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


@dataclass(frozen=True, eq=False)
class _Cylinder:
    """Coordinates about the line through `centre` along `up`."""

    centre: np.ndarray
    up: np.ndarray

    def of(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Radii, angles and heights."""
        x, y = tangent_axes(self.up[None])[0] @ (points - self.centre).T
        return np.hypot(x, y), np.arctan2(y, x), (points - self.centre) @ self.up

    def moves(self, points: np.ndarray, outwards: np.ndarray, upwards: np.ndarray) -> np.ndarray:
        radial = points - self.centre - np.outer((points - self.centre) @ self.up, self.up)
        return outwards[..., None] * unit(radial) + upwards[..., None] * self.up

    def outline(self, points: np.ndarray) -> np.ndarray:
        """The greatest radius in each of `ANGLES` directions."""
        radii, angles, _ = self.of(points)
        widest = np.zeros(ANGLES)
        np.maximum.at(widest, np.rint(angles / (2 * np.pi) * ANGLES).astype(int) % ANGLES, radii)
        return np.where(widest > 0, widest, maximum_filter1d(widest, 5, mode="wrap"))


def _towards(angles: np.ndarray, values: np.ndarray, given_at: np.ndarray | None = None) -> np.ndarray:
    """Values that are given all round, evenly unless `given_at` has their angles, at other angles."""
    given_at = np.arange(len(values)) * 2 * np.pi / len(values) if given_at is None else given_at
    return np.interp(angles, given_at, values, period=2 * np.pi)


def _given_way(host: Mesh, hole: np.ndarray, pushes: np.ndarray, rigid: cKDTree | None) -> Mesh:
    gaps, nearest = cKDTree(hole).query(host.vertices, 12)
    weights = 1 / (gaps + 0.05) ** 2
    push = np.einsum("vk,vkc->vc", weights / weights.sum(1, keepdims=True), pushes[nearest])
    if rigid is not None:
        push *= rigid.query(host.vertices, distance_upper_bound=YIELD_MM)[0].clip(max=YIELD_MM)[:, None] / YIELD_MM
    return host.moved(host.vertices + push * np.exp(-((gaps[:, :1] / YIELD_MM) ** 2) / 2))


def _clear_of(rigid: cKDTree, motion: Frame, rim: np.ndarray) -> Frame:
    """The motion, and then as much of a shift away from the `rigid` points as leaves room for gum."""
    placed = motion.apply(rim)
    up = curves.axis_of(placed)
    away = unit(np.cross(np.cross(up, placed.mean(0) - rigid.data.mean(0)), up))
    for shift_mm in np.arange(0, YIELD_MM, 0.2):
        if rigid.query(placed + shift_mm * away, distance_upper_bound=NECK_MM)[0].min() >= NECK_MM:
            return motion.then(Frame(np.eye(3), -shift_mm * away))
    raise UnsoundRim


def _with_gum(part: Mesh, rim: np.ndarray, hole: np.ndarray, about: _Cylinder, neck: np.ndarray, gum: Gum) -> Mesh:
    """The part with a ring of vertices for each row of `PROFILE`, from its `rim` towards the `hole`."""
    floor = part.vertices[rim]
    radii, angles, heights = about.of(floor)
    _, hole_angles, hole_heights = about.of(hole)
    rises = _towards(angles, hole_heights, hole_angles) - heights
    of_gap, of_crest, of_overhang, of_height = PROFILE.T[..., None]
    gaps = np.maximum(_towards(angles, neck) - radii, 0) + _towards(angles, gum.gaps_mm)
    outwards = of_gap * gaps + of_crest * CREST_MM - of_overhang * gum.overhang_mm
    rings = gaussian_filter1d(floor + about.moves(floor, outwards, of_height * rises), 2, axis=1, mode="wrap")

    indices = np.vstack([rim, len(part.vertices) + np.arange(rings.size // 3).reshape(len(rings), -1)])
    band = np.c_[indices, indices[:, 0]].ravel()[grid_faces(len(indices), len(rim) + 1)]
    return Mesh(np.vstack([part.vertices, *rings]), np.vstack([part.faces, band[:, ::-1]]))


def graft(
    donor: Mesh,
    taken: np.ndarray,
    host: Mesh,
    removed: np.ndarray,
    *,
    around: Gum | float,
    lift_mm: float,
    rigid: cKDTree | None = None,
) -> tuple[Mesh, Frame]:
    """Stitch a part of one mesh into a hole in another. The part stays rigid, and the host gives way.

    Args:
        donor: The mesh that gives the part.
        taken: Per vertex of `donor`, positive on the part.
        host: The mesh that takes it.
        removed: Per vertex of `host`, positive where the hole is to be.
        around: The gum to build between the two, or the width in mm, seen from above, of a straight band.
        lift_mm: How far above the hole's rim the part's own comes to lie.
        rigid: Points of the host that must not give way, as an earlier graft's.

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
    if rigid is not None:
        motion = _clear_of(rigid, motion, part.vertices[part_rim])
    part = part.moved(motion.apply(part.vertices))
    floor = part.vertices[part_rim]
    about = _Cylinder(floor.mean(0), up)
    radii, angles, heights = about.of(hole)

    if isinstance(around, Gum):
        near_floor = cKDTree(floor).query(part.vertices, distance_upper_bound=NECK_MM)[0] < NECK_MM
        neck = about.outline(part.vertices[near_floor])
        _, floor_angles, floor_heights = about.of(floor)
        crest = _towards(angles, floor_heights, floor_angles) + _towards(angles, around.heights_mm)
        outwards = _towards(angles, neck + around.gaps_mm) + CREST_MM - radii
        rest = _given_way(rest, hole, about.moves(hole, outwards, np.maximum(crest - heights, -MOST_FALL_MM)), rigid)
        part = _with_gum(part, part_rim, rest.vertices[hole_rim], about, neck, around)
        part_rim = np.arange(len(part.vertices))[-len(part_rim) :]
    else:
        widest = maximum_filter1d(about.outline(part.vertices), 3, mode="wrap")
        rest = _given_way(rest, hole, about.moves(hole, _towards(angles, widest) + around - radii, 0 * heights), rigid)

    both = join([part, rest])
    band = _stitches(part_rim, hole_rim + len(part.vertices), about.of(both.vertices)[1])
    return Mesh(both.vertices, np.vstack([both.faces, band])), motion
