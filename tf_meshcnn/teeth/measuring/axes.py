"""A tooth's own axes: the pose in which the mean crown of its kind fits it best.

The arch only says where the search starts. The answer depends on the crown alone, so it turns with the tooth.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from tf_meshcnn.mesh.core import Mesh, dots, lengths, unit
from tf_meshcnn.mesh.shells import CLOSED_BELOW
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.measuring.shapes import MeanCrowns, kind_of, mean_crowns

SAMPLES = 512  # points on each crown
CLOSED_SAMPLES = 1024  # on closed crowns, of which half or more is left out
NECK_MM = 1.5  # the lowest part of a mean crown, which only its facial and lingual sides reach
SEARCH_STRIDE = 8  # the search for a start uses every eighth sample
START_TURNS_DEG = (-60, -30, 0, 30, 60)  # about the long axis; a fit finds its way from 25 degrees off
SEARCH_REACHES_MM = (2.5, 2.0, 1.5, 1.2, 1.0, 1.0, 1.0)  # a step for each: a point farther off hardly counts
FINAL_REACHES_MM = (1.0,) * 5
FINAL_ROUNDS = 2  # each finds a closed crown's neck anew
SCALE_STIFFNESS_MM2 = 0.3  # weighs the log of a stretch against the mean squared distance
DAMPING = 1e-3  # keeps a step finite on a scrap of surface
QUARTER_TURN_COST = 0.15  # the share by which a fit must be better, to be believed at right angles to the arch
BELOW_CONTACTS_MM = 1.0  # down to which an erupted crown shows all round
NEAR_MM = 1.5  # about twice the spacing of a molar's samples


@dataclass(frozen=True, eq=False)
class Poses:
    """Row k maps a point p to `(p - origins[k]) @ axes[k].T * scales[k]` on a mean crown.

    The rows of `axes[k]` point to the mesial, the facial and the occlusal. In half the mouth they are left-handed.
    """

    origins: np.ndarray
    axes: np.ndarray
    scales: np.ndarray

    def __getitem__(self, rows: np.ndarray | int) -> "Poses":
        return Poses(self.origins[rows], self.axes[rows], self.scales[rows])

    def apply(self, points: np.ndarray) -> np.ndarray:
        """(k, n, 3) -> (k, n, 3)."""
        return (points - self.origins[:, None]) @ (self.axes.transpose(0, 2, 1) * self.scales[:, None])


def arch_axes(centres: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """(k, 3, 3): the mesial, facial and occlusal directions of the arch at each tooth.

    Args:
        centres: (k, 3) of one jaw's crowns in the arch's frame, in their order along the arch.
        numbers: (k,) their FDI numbers.
    """
    slots = fdi.slots_of(numbers)
    typical = unit(np.gradient(fdi.SLOT_CENTRES_MM, axis=0))[slots]
    steps = unit(np.diff(centres, axis=0) * [1, 1, 0]) * (np.diff(slots) == 1)[:, None]
    along = unit(np.pad(steps, ((1, 0), (0, 0))) + np.pad(steps, ((0, 1), (0, 0))) + 0.5 * typical)
    occlusal = np.broadcast_to([0.0, 0.0, 1.0], along.shape)
    towards_midline = np.where(numbers // 10 % 2, 1, -1)[:, None]
    return np.stack([along * towards_midline, np.cross(occlusal, along), occlusal], 1)


def is_closed(crown: Mesh) -> bool:
    """Whether a crown is a whole shell, as in an aligner set-up, but for a small hole or two."""
    return bool(lengths(crown.area_vectors.sum(0)) < CLOSED_BELOW * crown.areas.sum())


def sampled(crowns: Sequence[Mesh], count: int = SAMPLES) -> tuple[np.ndarray, np.ndarray]:
    """Points and outward normals, both (k, count, 3). They are the same ones in any pose."""
    points = np.empty((len(crowns), count, 3))
    normals = np.empty_like(points)
    for row, crown in enumerate(crowns):
        faces, weights = crown.sample(count, np.random.default_rng(0))
        points[row] = crown.interpolate(crown.vertices, faces, weights)
        normals[row] = unit(crown.area_vectors.take(faces, axis=0))
    outwards = np.einsum("kni,kni->k", points - points.mean(1, keepdims=True), normals) >= 0
    return points, normals * np.where(outwards, 1, -1)[:, None, None]


def refined(
    poses: Poses,
    kinds: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    shapes: MeanCrowns,
    reaches_mm: Sequence[float],
) -> tuple[Poses, np.ndarray]:
    """Robust point-to-plane steps in turn, shift and stretch, for all rows at once.

    Points whose normal is zero are left out.

    Returns:
        The poses, and how well each fits, from 0 to 1.
    """
    stiffness = np.r_[np.zeros(6), np.full(3, SCALE_STIFFNESS_MM2)]
    counts = normals.any(2).sum(1, keepdims=True).clip(1)
    for reach in reaches_mm:
        places = poses.apply(points)
        targets, facing = shapes.nearest(kinds, places)
        offsets = places - targets
        agreement = dots(normals @ poses.axes.transpose(0, 2, 1), facing).clip(0) ** 2
        weights = agreement / (1 + dots(offsets, offsets) / reach**2) ** 2 / counts

        stretched = facing * poses.scales[:, None]
        slopes = np.concatenate([np.cross(places / poses.scales[:, None], stretched), facing, places * facing], 2)
        weighted = (slopes * weights[..., None]).transpose(0, 2, 1)
        pull = weighted @ dots(offsets, facing)[..., None]
        pull[:, 6:, 0] += SCALE_STIFFNESS_MM2 * np.log(poses.scales)
        step = -np.linalg.solve(weighted @ slopes + np.diag(stiffness + DAMPING), pull)[..., 0]

        axes = Rotation.from_rotvec(step[:, :3]).as_matrix() @ poses.axes
        scales = poses.scales * np.exp(step[:, 6:])
        poses = Poses(poses.origins - np.einsum("ki,kij->kj", step[:, 3:6] / scales, axes), axes, scales)
    return poses, weights.sum(1)


def _starts(points: np.ndarray, normals: np.ndarray, usual: np.ndarray) -> Poses:
    """For each crown in turn, its usual pose under each of the starting turns."""
    used = normals.any(2, keepdims=True)
    origins = (points * used).sum(1) / used.sum(1).clip(1)
    turns = Rotation.from_rotvec(np.outer(START_TURNS_DEG, [0, 0, 1]), degrees=True).as_matrix()
    axes = (turns @ usual[:, None]).reshape(-1, 3, 3)
    return Poses(np.repeat(origins, len(turns), 0), axes, np.ones((len(axes), 3)))


def _searched(kinds: np.ndarray, points: np.ndarray, normals: np.ndarray, usual: np.ndarray) -> Poses:
    """The best of several rough fits. Where a crown fits as well in two poses, the more usual one wins."""
    crown = np.repeat(np.arange(len(kinds)), len(START_TURNS_DEG))
    few = np.s_[crown, ::SEARCH_STRIDE]
    poses = _starts(points, normals, usual)
    poses, _ = refined(poses, kinds[crown], points[few], normals[few], mean_crowns(), SEARCH_REACHES_MM)
    poses, fits = refined(poses, kinds[crown], points[crown], normals[crown], mean_crowns(), FINAL_REACHES_MM[:2])
    turns = np.arccos((((poses.axes * usual[crown]).sum((1, 2)) - 1) / 2).clip(-1, 1))
    fits *= 1 - QUARTER_TURN_COST * (turns / (np.pi / 2)) ** 3
    return poses[fits.reshape(len(kinds), -1).argmax(1) + np.arange(len(kinds)) * len(START_TURNS_DEG)]


def _above(depths_mm: np.ndarray, points: np.ndarray, normals: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The normals, with zeros for points that lie deeper than `depths_mm` (k,) under their crown's top."""
    heights = dots(points, axes[:, None, 2])
    return normals * (heights > (heights.max(1) - depths_mm)[:, None])[..., None]


def _shown_shares(poses: Poses, points: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    shapes = mean_crowns()
    shares = []
    for kind, places in zip(kinds, poses.apply(points)):
        wanted = shapes.points[kind, shapes.points[kind, :, 2] > shapes.contacts[kind, 0, 2] - BELOW_CONTACTS_MM]
        shares.append(np.mean(cdist(wanted, places, "sqeuclidean").min(1) < NEAR_MM**2))
    return np.array(shares)


def fit_poses(crowns: Sequence[Mesh], numbers: np.ndarray) -> tuple[Poses, np.ndarray]:
    """Fit each crown of one jaw to the mean of its kind.

    Args:
        crowns: Open or closed, in the arch's frame in millimetres, in their order along the arch.
        numbers: (k,) their FDI numbers.

    Returns:
        A pose for each crown, and the share of each mean crown, from its contacts up, that the scan then shows.
    """
    shapes = mean_crowns()
    kinds = np.array([kind_of(number) for number in numbers])
    closed = np.array([is_closed(crown) for crown in crowns])
    points, normals = sampled(crowns, CLOSED_SAMPLES if closed.any() else SAMPLES)
    usual = shapes.leans[kinds] @ arch_axes(points.mean(1), numbers)
    # A set-up's crown has a neck, a floor or a root, which no scan shows and so no mean crown has.
    depths_mm = np.where(closed, np.ptp(shapes.points[kinds, :, 2], axis=1) - NECK_MM, np.inf)

    poses = _searched(kinds, points, _above(depths_mm, points, normals, usual), usual)
    for _ in range(FINAL_ROUNDS):
        used = _above(depths_mm, points, normals, poses.axes)
        poses, _ = refined(poses, kinds, points, used, shapes, FINAL_REACHES_MM)
    return poses, _shown_shares(poses, points, kinds)
