"""Lay one surface on another, rigidly, taking no notice of the parts that differ. Lengths are in millimetres."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from tf_meshcnn.mesh.core import Mesh, dots, unit
from tf_meshcnn.mesh.rigid import Frame, motion

SPACING_MM = 0.2  # between the samples of a large face
MOST_ON_A_FACE = 400  # a cast's base may be a few huge triangles
PLASTIC_STEPS = np.array([0.7548776662, 0.5698402910])  # the plastic number's powers, which spread points evenly
REACH_MM = 2.0  # a point that is farther from a surface does not meet it
LEAST_COSINE = 0.5  # between the normals of two points that meet
FEWEST_POINTS = 12  # twice the unknowns
SIGMAS_PER_MEDIAN = 1.4826  # of the absolute value of normal noise
TUKEY_SIGMAS = 4.685  # the usual width of Tukey's biweight, at which it is 95% efficient
SEARCH_SIGMAS = 2.0  # a width at which a large part that differs cannot hold the fit half way
FINEST_MM = 0.001  # of noise: about what a file's rounding leaves
NARROWING = 0.6  # of that width, in each round
SETTLED = 0.1  # of the noise; a smaller step ends the fit
INDEPENDENT_MM2 = 1.0  # a scanner's errors are alike over about this area


@dataclass(frozen=True, eq=False)
class Samples:
    """Points (k, 3) of a surface, its unit normals (k, 3) there, and the area (k,) that each stands for."""

    points: np.ndarray
    normals: np.ndarray
    areas: np.ndarray

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: np.ndarray | slice) -> "Samples":
        return Samples(self.points[rows], self.normals[rows], self.areas[rows])

    @property
    def centre(self) -> np.ndarray:
        return self.areas @ self.points / self.areas.sum()

    def moved(self, frame: Frame) -> "Samples":
        return Samples(frame.apply(self.points), self.normals @ frame.rotation, self.areas)

    def thinned(self, count: int) -> "Samples":
        """At most `count` of them, spread by area."""
        if len(self) <= count:
            return self
        total = np.cumsum(self.areas)
        places = (np.arange(count) + np.arange(count) * PLASTIC_STEPS[0] % 1) / count * total[-1]
        rows, repeats = np.unique(np.searchsorted(total, places), return_counts=True)
        return Samples(self.points[rows], self.normals[rows], repeats * total[-1] / count)


def samples_of(mesh: Mesh) -> tuple[Samples, np.ndarray]:
    """Each face's centre, and more points on a large face; and the face of each, in ascending order."""
    counts = np.minimum(np.ceil(mesh.areas / SPACING_MM**2), MOST_ON_A_FACE).astype(int)
    faces = np.repeat(np.arange(len(counts)), counts)
    ranks = np.arange(len(faces)) - np.repeat(np.cumsum(counts) - counts, counts)
    points = mesh.centres.take(faces, axis=0)
    further = np.flatnonzero(ranks)
    shares = (1 / 3 + ranks[further, None] * PLASTIC_STEPS) % 1
    shares = np.where(shares.sum(1, keepdims=True) > 1, 1 - shares, shares)
    points[further] = mesh.interpolate(mesh.vertices, faces[further], np.c_[1 - shares.sum(1), shares])
    return Samples(points, mesh.face_normals.take(faces, axis=0), mesh.areas[faces] / counts[faces]), faces


@dataclass(frozen=True, eq=False)
class Gaps:
    """How some points lie against a surface. Each array is (k,).

    Attributes:
        heights: Above the surface, and negative below it.
        nearest: The index of the surface's nearest sample.
        over: Whether the point is within reach of the surface, and not beyond its edge or in a hole.
        met: Whether it is so, and the two also face the same way.
    """

    heights: np.ndarray
    nearest: np.ndarray
    over: np.ndarray
    met: np.ndarray


class Target:
    """A surface to measure against. It takes the plane of the nearest sample, which needs no connected mesh."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self.tree = cKDTree(samples.points, leafsize=24, balanced_tree=False, compact_nodes=False)

    def gaps(self, source: Samples, reach_mm: float = REACH_MM) -> Gaps:
        distances, nearest = self.tree.query(source.points, distance_upper_bound=reach_mm)
        nearest = np.minimum(nearest, len(self.samples) - 1)
        normals = self.samples.normals.take(nearest, axis=0)
        heights = dots(source.points - self.samples.points.take(nearest, axis=0), normals)
        over = distances < SPACING_MM + np.sqrt(2) * np.abs(heights)
        return Gaps(heights, nearest, over, over & (dots(source.normals, normals) > LEAST_COSINE))


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The `covariance` (6, 6) of a motion's error, as a small turn about `centre` and then a shift."""

    centre: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of_points(cls, points: np.ndarray, weights: np.ndarray, sigma_mm: float) -> "Uncertainty":
        """Of the `best_motion` of points (k, 3), of which a weight of one errs by `sigma_mm` along each axis."""
        centre = np.average(points, 0, weights)
        slopes = _slopes(np.repeat(points - centre, 3, 0), np.tile(np.eye(3), (len(points), 1)))
        return cls(centre, sigma_mm**2 * np.linalg.inv(_information(slopes, np.repeat(weights, 3))))

    def shift_mm(self, point: np.ndarray) -> float:
        """The root mean square of the error at a point."""
        slopes = _slopes(np.tile(point - self.centre, (3, 1)), np.eye(3))
        return float(np.sqrt(np.trace(slopes @ self.covariance @ slopes.T)))

    @property
    def turn_deg(self) -> float:
        return float(np.degrees(np.sqrt(np.trace(self.covariance[:3, :3]))))


@dataclass(frozen=True, eq=False)
class Fit:
    """The `motion` that lays a source on a target, the `gaps` that it leaves, and their robust standard deviation."""

    motion: Frame
    gaps: Gaps
    noise_mm: float
    uncertainty: Uncertainty


def _slopes(arms: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(k, 6): how far a small turn and shift carry each point along its normal."""
    turning = arms[:, [1, 2, 0]] * normals[:, [2, 0, 1]] - arms[:, [2, 0, 1]] * normals[:, [1, 2, 0]]
    return np.hstack([turning, normals])


def _information(slopes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A trace is added, so that a plane or a ball, which can slide, stays where it is."""
    return (slopes.T * weights) @ slopes + 1e-3 * np.eye(slopes.shape[1])


def robust_sigma(values: np.ndarray) -> float:
    """The standard deviation of noise about zero, of which a minority may be anything."""
    return max(FINEST_MM, SIGMAS_PER_MEDIAN * float(np.median(np.abs(values))))


def swellings(points: np.ndarray, size_mm: float, width_mm: float) -> np.ndarray:
    """(k, b): bumps at `points` (k, 3), whose sum with standard normal factors is a smooth field of that size."""
    knots = points[np.unique(points // width_mm, axis=0, return_index=True)[1]]
    bumps = np.exp(-cdist(points, knots, "sqeuclidean") / width_mm**2)
    return size_mm * bumps / np.linalg.norm(bumps, axis=1, keepdims=True)


def register(
    source: Samples,
    target: Target,
    start: Frame,
    width_mm: float,
    rounds: int = 20,
    bumps: np.ndarray | None = None,
    sigmas: float = TUKEY_SIGMAS,
) -> Fit | None:
    """Iterate closest points, point to plane, under Tukey's biweight, which narrows until it fits the noise.

    Args:
        source: What is moved.
        target: What it is laid on.
        start: A first guess at the motion.
        width_mm: How far off that guess may be.
        rounds: The most that are taken.
        bumps: From `swellings`, for a soft surface. They are fitted too, so that its fine relief decides the motion.
        sigmas: The narrowest width, in multiples of the noise. From a rough guess, take `SEARCH_SIGMAS` first.

    Returns:
        None if the two do not meet.
    """
    bumps = np.empty((len(source), 0)) if bumps is None else bumps
    prior = np.diag(np.r_[np.zeros(6), np.ones(bumps.shape[1])])
    swollen_mm = np.zeros(len(source))
    patch_mm2 = max(INDEPENDENT_MM2, source.areas.mean())
    centre = source.centre
    found = start
    for _ in range(rounds):
        placed = source.moved(found)
        gaps = target.gaps(placed, min(REACH_MM, width_mm + np.abs(swollen_mm).max() + 2 * SPACING_MM))
        if gaps.met.sum() < FEWEST_POINTS:
            return None
        left_mm = gaps.heights + swollen_mm
        noise_mm = robust_sigma(left_mm[gaps.met])
        narrowest = width_mm <= sigmas * noise_mm
        width_mm = max(width_mm, sigmas * noise_mm)
        weights = gaps.met * source.areas / patch_mm2 * (1 - (left_mm / width_mm) ** 2).clip(0) ** 2 / noise_mm**2

        pivot = found.apply(centre)
        rigid = _slopes(placed.points - pivot, unit(placed.normals + target.samples.normals[gaps.nearest]))
        slopes = np.hstack([rigid, bumps])
        covariance = np.linalg.inv(_information(slopes, weights) + prior)
        step = -covariance @ (slopes.T @ (weights * gaps.heights))
        found = found.then(motion(step[:3], pivot, step[3:6]))
        swollen_mm = bumps @ step[6:]

        settled = np.abs(gaps.heights + slopes @ step - left_mm)[gaps.met].mean() < SETTLED * noise_mm
        if settled and narrowest:
            break
        width_mm = 0.95 * max(0 if settled else NARROWING * width_mm, sigmas * noise_mm)
    turned_back = np.kron(np.eye(2), found.rotation)
    return Fit(found, gaps, noise_mm, Uncertainty(centre, turned_back @ covariance[:6, :6] @ turned_back.T))
