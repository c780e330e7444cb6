"""Fit the body model's pose and shape to points, by Gauss-Newton."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from skin3d_tf.body.model import HIGHS, LOWS, OWNERS, SPREADS, Pose, Posed, Skin, body_model
from skin3d_tf.body.skeleton import PARENTS

ANGLES = len(OWNERS)
NORMAL_M = 0.04  # in a search for neighbours, opposite normals count as twice this far apart
PRIOR = 1.2e-7  # m² of mean squared misfit that one standard deviation of pose or shape is worth
LIMIT = 400.0  # how much stiffer a joint is beyond its range
SLIDING = 0.06  # the weight of misfit along the surface, against misfit across it


def _descendants() -> np.ndarray:
    """[j, k] is one where joint j moves joint k."""
    moves = np.eye(len(PARENTS))
    for joint in range(len(PARENTS) - 1, 0, -1):
        moves[PARENTS[joint]] += moves[joint]
    return moves


DESCENDANTS = _descendants()


@dataclass(frozen=True, eq=False)
class Cloud:
    points: np.ndarray
    normals: np.ndarray

    def __getitem__(self, index: np.ndarray | slice) -> "Cloud":
        return Cloud(self.points[index], self.normals[index])

    @cached_property
    def keys(self) -> np.ndarray:
        return np.hstack([self.points, NORMAL_M * self.normals])

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.keys, balanced_tree=False)


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Along the second axis from the end, which is several times faster than `np.cross` on these shapes."""
    (ax, ay, az), (bx, by, bz) = np.moveaxis(a, -2, 0), np.moveaxis(b, -2, 0)
    return np.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], -2)


def angle_jacobian(skin: Skin, pose: Pose, posed: Posed, free: np.ndarray) -> np.ndarray:
    """(p, 3, len(free)): how each point moves with each of some angles."""
    model, owners = body_model(), OWNERS[free]
    vectors, axes = model.rotation_vectors(pose.angles)[owners].T, model.axes[free].T
    size = np.linalg.norm(vectors, axis=0) + 1e-6
    once = _cross(vectors, axes)  # the left Jacobian of a rotation vector
    local = axes + (1 - np.cos(size)) / size**2 * once + (size - np.sin(size)) / size**3 * _cross(vectors, once)
    world = np.einsum("dij,jd->id", posed.transforms[np.take(PARENTS, owners), :, :3], local) / pose.scale
    by_joint = np.c_[posed.shaped, np.ones(len(posed.shaped))] @ posed.transforms.transpose(2, 1, 0).reshape(4, -1)
    moved = (by_joint.reshape(len(by_joint), 3, -1) * skin.weights[:, None]).reshape(-1, len(PARENTS)) @ DESCENDANTS[
        owners
    ].T
    levers = (
        moved.reshape(len(by_joint), 3, -1) - (skin.weights @ DESCENDANTS[owners].T)[:, None] * posed.joints[owners].T
    )
    return _cross(world, levers)


def body_jacobian(skin: Skin, pose: Pose, posed: Posed) -> np.ndarray:
    """(p, 3, ...) for every angle, then the shape, the turn, the shift and the logarithm of the scale."""
    rest, turns = body_model().joint_shapes, posed.transforms[..., :3]
    joints = np.zeros_like(rest)
    for joint, parent in list(enumerate(PARENTS))[1:]:
        joints[joint] = joints[parent] + turns[parent] @ (rest[joint] - rest[parent])
    carried = (skin.weights @ (joints - turns @ rest).reshape(len(rest), -1)).reshape(skin.shapes.shape)
    lever = (posed.points - pose.shift)[..., None]
    parts = [angle_jacobian(skin, pose, posed, np.arange(ANGLES)), posed.blended[..., :3] @ skin.shapes + carried]
    return np.concatenate([*parts, _cross(np.eye(3), lever), np.broadcast_to(np.eye(3), (len(lever), 3, 3)), lever], 2)


def strain(pose: Pose, free: np.ndarray | slice = slice(None)) -> float:
    """How unlikely some angles are, in squared standard deviations."""
    beyond = pose.angles - pose.angles.clip(LOWS, HIGHS)
    return float(((pose.angles**2 + LIMIT * beyond**2) / SPREADS**2)[free].sum())


def _step(
    skin: Skin, pose: Pose, posed: Posed, pull: np.ndarray, stiffness: np.ndarray, prior: float, free: np.ndarray | None
) -> Pose:
    """Each point is drawn by `pull` (p, 3) through `stiffness` (p, 3, 3). With `free`, only those angles move."""
    beyond = pose.angles - pose.angles.clip(LOWS, HIGHS)
    holds = np.r_[(1 + LIMIT * (beyond != 0)) / SPREADS**2, np.ones(len(pose.shape)), np.zeros(6), 200]
    forces = np.r_[(pose.angles + LIMIT * beyond) / SPREADS**2, pose.shape, np.zeros(6), 200 * np.log(pose.scale)]
    jacobian = body_jacobian(skin, pose, posed) if free is None else angle_jacobian(skin, pose, posed, free)
    moving, flat = np.arange(len(holds)) if free is None else free, jacobian.reshape(-1, jacobian.shape[2])
    hessian = flat.T @ (stiffness @ jacobian).reshape(flat.shape) + np.diag(prior * holds[moving] + 8 * prior)
    change = np.zeros(len(holds))
    change[moving] = np.linalg.solve(hessian, flat.T @ pull.ravel() - prior * forces[moving])
    angles, shape, turn, shift, scale = np.split(change, [ANGLES, -7, -4, -1])
    turned = Rotation.from_rotvec(turn).as_matrix() @ pose.turn
    return Pose(
        pose.angles + angles.clip(-0.5, 0.5),
        pose.shape + shape,
        turned,
        pose.shift + shift,
        pose.scale * np.exp(scale[0]),
    )


def fit_to_targets(skin: Skin, targets: np.ndarray, steps: int = 9) -> Pose:
    """The pose that puts each point of `skin` near its own target. Targets are roughly upright and facing +z."""
    pose = replace(body_model().at_rest(), shift=targets.mean(0) - skin.rest.mean(0))
    stiffness = np.broadcast_to(np.eye(3) / len(targets), (len(targets), 3, 3))
    for _ in range(steps):
        posed = body_model().posed(skin, pose)
        pose = _step(skin, pose, posed, (targets - posed.points) / len(targets), stiffness, 60 * PRIOR, None)
    return pose


def _pairs(posed: Posed, cloud: Cloud) -> tuple[np.ndarray, Cloud, np.ndarray]:
    """Nearest neighbours both ways: model points, their scan points, and weights that add up to one."""
    own = Cloud(posed.points, posed.normals)
    count, other = len(own.points), len(cloud.points)
    partners = cloud[np.r_[cloud.tree.query(own.keys, eps=0.1)[1], :other]]
    return (
        np.r_[:count, own.tree.query(cloud.keys, eps=0.1)[1]],
        partners,
        np.repeat([0.5 / count, 0.5 / other], [count, other]),
    )


def _squares(posed: Posed, mine: np.ndarray, theirs: Cloud) -> np.ndarray:
    gaps = theirs.points - posed.points[mine]
    turned = 0.01 * (theirs.normals - posed.normals[mine])
    return (gaps * theirs.normals).sum(1) ** 2 + SLIDING * (gaps**2).sum(1) + (turned**2).sum(1)


def misfit(skin: Skin, pose: Pose, cloud: Cloud) -> float:
    """A robust root mean square distance between model and scan, in metres."""
    posed = body_model().posed(skin, pose)
    mine, theirs, weights = _pairs(posed, cloud)
    return float(0.02 * np.sqrt(weights @ np.log1p(_squares(posed, mine, theirs) / 0.02**2)))


def fit_to_cloud(
    skin: Skin, pose: Pose, cloud: Cloud, reaches: np.ndarray, free: np.ndarray | None = None, share: float = 1.0
) -> Pose:
    """Iterated closest points, one step for each of `reaches`, beyond which pairs count little.

    `share` is the part of the body's area that `skin` covers.
    """
    for reach in reaches:
        posed = body_model().posed(skin, pose)
        mine, theirs, weights = _pairs(posed, cloud)
        weights = share * weights / (1 + _squares(posed, mine, theirs) / reach**2)
        springs = weights[:, None, None] * (
            theirs.normals[:, :, None] * theirs.normals[:, None] + (SLIDING + 3 * reach) * np.eye(3)
        )
        rows = np.concatenate([springs, springs @ (theirs.points - posed.points[mine])[..., None]], 2)
        sums = np.bincount((12 * mine[:, None] + np.arange(12)).ravel(), rows.ravel()).reshape(-1, 3, 4)
        pose = _step(skin, pose, posed, sums[..., 3], sums[..., :3], PRIOR * max(1, reach / 0.01), free)
    return pose
