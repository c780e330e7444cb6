"""Draw each crown as a small picture from above, in which a network judges its kind."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.mesh.core import Mesh, sum_by, unit

PIXELS = 24
PIXEL_MM = 0.625  # so that the picture holds the largest molar, and the gum beside it
POINTS_PER_MM2 = 16.0  # about six in a pixel
HALF_SIZE_MM = np.array([PIXELS * PIXEL_MM / 2, PIXELS * PIXEL_MM / 2, 9.0])
HEIGHT_MM = 2.5  # about the spread of heights on a crown
REACH_MM = 11.0  # from a crown's centre to the picture's corners
NEIGHBOURS_MM = 8.0  # the row's direction is fitted over about one tooth to either side
CHANNELS = (
    "own area",
    "own cover",
    "own top",
    "own normal x",
    "own normal y",
    "own height",
    "own normal z",
    "other teeth's area",
    "others' cover",
    "others' top",
    "others' normal y",
)
UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points (p, 3) spread evenly over a surface, their normals (p, 3), and their crown (p,) from 1, or 0 on gum."""

    points: np.ndarray
    normals: np.ndarray
    labels: np.ndarray

    def near(self, centre: np.ndarray) -> "Cloud":
        """The points that a picture about `centre` can show, measured from it."""
        offsets = self.points - centre.astype(np.float32)
        kept = np.flatnonzero(offsets[:, 0] ** 2 + offsets[:, 1] ** 2 < REACH_MM**2)
        return Cloud(offsets[kept], self.normals[kept], self.labels[kept])


def crown_centres(mesh: Mesh, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centroids (k, 3) and areas (k,) of crowns 1 to k. labels: per face."""
    sums = sum_by(labels, np.c_[mesh.centres * mesh.areas[:, None], mesh.areas], labels.max() + 1)[1:]
    return sums[:, :3] / np.maximum(sums[:, 3:], 1e-12), sums[:, 3]


def cloud_of(mesh: Mesh, labels: np.ndarray, centres: np.ndarray, rng: np.random.Generator) -> Cloud:
    """The surface around the crowns' `centres`. `mesh` is in millimetres and wound outwards."""
    near = np.isfinite(cKDTree(centres).query(mesh.centres, distance_upper_bound=REACH_MM + 1)[0])
    part = mesh.subset(near)
    faces, weights = part.sample(int(POINTS_PER_MM2 * part.areas.sum()), rng)
    points = part.interpolate(part.vertices, faces, weights)
    return Cloud(points.astype(np.float32), part.face_normals[faces].astype(np.float32), labels[near][faces])


def row_axes(centres: np.ndarray) -> np.ndarray:
    """For crowns in order, rotations (k, 3, 3) whose columns run along the row, across it to the left, and up."""
    flat = centres * [1, 1, 0]
    steps = np.diff(flat, axis=0)
    middles = flat[:-1] + steps / 2
    gaps = np.linalg.norm(flat[:, None] - middles, axis=2)
    weights = 1 / (1 + (gaps / NEIGHBOURS_MM) ** 2) ** 4
    along = unit(weights @ steps)
    return np.stack([along, np.cross(UP, along), np.broadcast_to(UP, along.shape)], 2)


def _sums(pixel: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
    return [np.bincount(pixel, column, PIXELS**2) / (POINTS_PER_MM2 * PIXEL_MM**2) for column in columns]


def picture(cloud: Cloud, label: int, axes: np.ndarray) -> np.ndarray:
    """(PIXELS, PIXELS, len(CHANNELS)), indexed by x and then y, of one crown about the origin.

    `axes` (3, 3) takes the cloud to the picture's frame, and may stretch it.
    """
    points = cloud.points @ axes.astype(np.float32)
    shown = np.flatnonzero((np.abs(points) < HALF_SIZE_MM - 1e-3).all(1))
    points = points[shown]
    labels = cloud.labels[shown]
    area_vectors = cloud.normals[shown] @ (np.linalg.det(axes) * np.linalg.inv(axes).T).astype(np.float32)
    areas = np.sqrt(np.einsum("pk,pk->p", area_vectors, area_vectors)) + 1e-9
    cover = np.maximum(area_vectors[:, 2], 0) + 0.05 * areas
    x, y = (points[:, :2] / PIXEL_MM + PIXELS / 2).astype(int).T
    pixel = x * PIXELS + y
    heights = points[:, 2] / HEIGHT_MM
    nx, ny, nz = area_vectors.T / areas

    own = labels == label
    area, *sides = _sums(pixel[own], *(column[own] for column in (areas, areas * heights, areas * nz)))
    top, *tops = _sums(pixel[own], *(cover[own] * column[own] for column in (areas * 0 + 1, heights, nx, ny)))
    rest = ~own
    teeth, around, *arounds = _sums(
        pixel[rest], *(column[rest] for column in (areas * (labels > 0), cover, cover * heights, cover * ny))
    )
    planes = [
        np.log1p(area),
        np.minimum(3 * top, 1),
        *(plane / (top + 0.02) for plane in tops),
        *(plane / (area + 0.05) for plane in sides),
        np.log1p(teeth),
        np.minimum(3 * around, 1),
        *(plane / (around + 0.02) for plane in arounds),
    ]
    return np.stack(planes, 1).reshape(PIXELS, PIXELS, -1).astype(np.float32)


def mirrored(pictures: np.ndarray, axis: str) -> np.ndarray:
    """Pictures (..., PIXELS, PIXELS, channels) of the same crowns, mirrored along "x" or "y"."""
    signs = np.array([-1 if name.endswith(f"normal {axis}") else 1 for name in CHANNELS], pictures.dtype)
    return np.flip(pictures, -3 if axis == "x" else -2) * signs


def pictures_of(mesh: Mesh, labels: np.ndarray) -> np.ndarray:
    """The pictures of crowns that point along +z, and that `labels` numbers from 1 along the row."""
    centres = crown_centres(mesh, labels)[0]
    cloud = cloud_of(mesh, labels, centres, np.random.default_rng(0))
    views = zip(range(1, len(centres) + 1), centres, row_axes(centres))
    return np.stack([picture(cloud.near(centre), label, axes) for label, centre, axes in views])
