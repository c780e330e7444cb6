"""Fit the body model's pose and shape to points, by Gauss-Newton.

A pose whose `angles` are (b, freedoms) stands for b poses that share all else, and whose angles are fitted at once.
"""

from dataclasses import dataclass, replace

import numpy as np

from skin3d_tf.body.cloud import Cloud, nearest
from skin3d_tf.body.model import HIGHS, LOWS, OWNERS, SPREADS, Pose, Posed, Skin, body_model, rotations, skew
from skin3d_tf.body.skeleton import PARENTS
from tf_meshcnn.mesh.core import dots

ANGLES = len(OWNERS)
PRIOR = 1.2e-7  # m² of mean squared misfit that one standard deviation of pose or shape is worth
LIMIT = 400.0  # how much stiffer a joint is beyond its range
SCALE_STIFFNESS = 200.0  # of the logarithm of the scale, which the skin's area has already settled
DAMPING = 8.0
LONGEST_STEP_RADIANS = 0.5
SLIDING = 0.06  # the weight of misfit along the surface, against misfit across it
TURNING_M = 0.01  # the misfit that normals one unit apart are worth
OUTLIER_M = 0.02


def _descendants() -> np.ndarray:
    """[j, k] is one where joint j moves joint k."""
    moves = np.eye(len(PARENTS))
    for joint in range(len(PARENTS) - 1, 0, -1):
        moves[PARENTS[joint]] += moves[joint]
    return moves


DESCENDANTS = _descendants()


@dataclass(frozen=True, eq=False)
class Springs:
    """Each point of the model is drawn by `pull` (..., p, 3) through `stiffness` (..., p, 3, 3)."""

    pull: np.ndarray
    stiffness: np.ndarray


def _world_axes(pose: Pose, posed: Posed, free: np.ndarray) -> np.ndarray:
    """(..., len(free), 3): the axis about which each of some angles turns what hangs on it."""
    model = body_model()
    vectors = model.rotation_vectors(pose.angles)[..., OWNERS[free], :]
    size = np.linalg.norm(vectors, axis=-1)[..., None, None] + 1e-6
    once = skew(vectors)
    left_jacobian = np.eye(3) + (1 - np.cos(size)) / size**2 * once + (size - np.sin(size)) / size**3 * once @ once
    parents = posed.transforms[..., np.take(PARENTS, OWNERS[free]), :, :3] / pose.scale
    return (parents @ left_jacobian @ model.axes[free, :, None])[..., 0]


def angle_jacobian(skin: Skin, pose: Pose, posed: Posed, free: np.ndarray) -> np.ndarray:
    """(..., p, 3, len(free)): how each point moves with each of some angles.

    A point's motion is linear in its skinning weights times its rest position, so all points take one product.
    """
    moved_by = DESCENDANTS[OWNERS[free]]
    joints = np.flatnonzero(moved_by.any(0))
    batch = pose.angles.shape[:-1]
    crossing = skew(_world_axes(pose, posed, free))
    maps = np.moveaxis(posed.transforms[..., joints, :, :], -2, -3).reshape(*batch, 1, 3, -1)
    motions = (crossing @ maps).reshape(*batch, len(free), 3, len(joints), 4)
    motions[..., 3] -= crossing @ posed.joints[..., OWNERS[free], :, None]
    motions *= moved_by[:, None, joints, None]
    columns = motions.swapaxes(-4, -3).reshape(*batch, 3 * len(free), -1).swapaxes(-1, -2)
    weighted = (skin.weights[:, joints, None] * posed.shaped[:, None]).reshape(len(skin.rest), -1)
    return (weighted @ columns).reshape(*batch, -1, 3, len(free))


def body_jacobian(skin: Skin, pose: Pose, posed: Posed) -> np.ndarray:
    """(p, 3, ...) for every angle, then the shape, the turn, the shift and the logarithm of the scale."""
    rest = body_model().joint_shapes
    turns = posed.transforms[..., :3]
    bones = turns[PARENTS[1:]] @ (rest[1:] - rest[PARENTS[1:]])
    joints = np.tensordot(DESCENDANTS[1:].T, bones, 1)
    carried = (skin.weights @ (joints - turns @ rest).reshape(len(rest), -1)).reshape(skin.shapes.shape)
    lever = posed.points - pose.shift
    parts = [
        angle_jacobian(skin, pose, posed, np.arange(ANGLES)),
        posed.blended[..., :3] @ skin.shapes + carried,
        -skew(lever),
        np.broadcast_to(np.eye(3), (len(lever), 3, 3)),
        lever[..., None],
    ]
    return np.concatenate(parts, 2)


def _beyond(angles: np.ndarray) -> np.ndarray:
    return angles - angles.clip(LOWS, HIGHS)


def strain(pose: Pose, free: np.ndarray | slice = slice(None)) -> np.ndarray:
    """How unlikely some angles are, in squared standard deviations."""
    return ((pose.angles**2 + LIMIT * _beyond(pose.angles) ** 2) / SPREADS**2)[..., free].sum(-1)


def _angle_prior(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The curvature and the slope of half of `strain`."""
    beyond = _beyond(angles)
    return (1 + LIMIT * (beyond != 0)) / SPREADS**2, (angles + LIMIT * beyond) / SPREADS**2


def _solve(jacobian: np.ndarray, springs: Springs, holds: np.ndarray, forces: np.ndarray, prior: float) -> np.ndarray:
    """The Gauss-Newton step. `holds` and `forces` are the curvature and the slope of the prior."""
    *batch, _, _, count = jacobian.shape
    across = jacobian.reshape(*batch, -1, count).swapaxes(-1, -2)
    hessian = across @ (springs.stiffness @ jacobian).reshape(*batch, -1, count)
    hessian += prior * (holds + DAMPING)[..., None] * np.eye(count)
    return np.linalg.solve(hessian, across @ springs.pull.reshape(*batch, -1, 1) - prior * forces[..., None])[..., 0]


def _step_angles(skin: Skin, pose: Pose, posed: Posed, springs: Springs, prior: float, free: np.ndarray) -> Pose:
    holds, forces = _angle_prior(pose.angles)
    change = _solve(angle_jacobian(skin, pose, posed, free), springs, holds[..., free], forces[..., free], prior)
    angles = pose.angles.copy()
    angles[..., free] += change.clip(-LONGEST_STEP_RADIANS, LONGEST_STEP_RADIANS)
    return replace(pose, angles=angles)


def _step_body(skin: Skin, pose: Pose, posed: Posed, springs: Springs, prior: float) -> Pose:
    holds, forces = _angle_prior(pose.angles)
    holds = np.r_[holds, np.ones(len(pose.shape)), np.zeros(6), SCALE_STIFFNESS]
    forces = np.r_[forces, pose.shape, np.zeros(6), SCALE_STIFFNESS * np.log(pose.scale)]
    change = _solve(body_jacobian(skin, pose, posed), springs, holds, forces, prior)
    angles, shape, turn, shift, scale = np.split(change, [ANGLES, -7, -4, -1])
    return Pose(
        pose.angles + angles.clip(-LONGEST_STEP_RADIANS, LONGEST_STEP_RADIANS),
        pose.shape + shape,
        rotations(turn) @ pose.turn,
        pose.shift + shift,
        pose.scale * np.exp(scale[0]),
    )


def fit_to_targets(skin: Skin, targets: np.ndarray, steps: int = 9) -> Pose:
    """The pose that puts each point of `skin` near its own target. Targets are roughly upright and facing +z."""
    pose = replace(body_model().at_rest(), shift=targets.mean(0) - skin.rest.mean(0))
    stiffness = np.broadcast_to(np.eye(3) / len(targets), (len(targets), 3, 3))
    for _ in range(steps):
        posed = body_model().posed(skin, pose)
        pose = _step_body(skin, pose, posed, Springs((targets - posed.points) / len(targets), stiffness), 60 * PRIOR)
    return pose


@dataclass(frozen=True, eq=False)
class Pairs:
    """Nearest neighbours both ways between model and scan.

    mine: (..., k), each pair's point of the model, counted through all poses. gaps, normals: (..., k, 3), the way to
    the scan and its normal there. squares: (..., k) misfits. weights: (k,), which add up to one.
    """

    mine: np.ndarray
    gaps: np.ndarray
    normals: np.ndarray
    squares: np.ndarray
    weights: np.ndarray


def _pairs(posed: Posed, cloud: Cloud) -> Pairs:
    keys = Cloud(posed.points, posed.normals).keys
    *batch, count, _ = keys.shape
    other = len(cloud.points)
    mine = np.concatenate([np.broadcast_to(np.arange(count), (*batch, count)), nearest(cloud.keys, keys)], -1)
    mine += np.arange(0, keys[..., 0].size, count).reshape(*batch, 1)
    theirs = np.concatenate([nearest(keys, cloud.keys), np.broadcast_to(np.arange(other), (*batch, other))], -1)
    normals = cloud.normals.take(theirs, 0)
    gaps = cloud.points.take(theirs, 0) - posed.points.reshape(-1, 3).take(mine, 0)
    turned = TURNING_M * (normals - posed.normals.reshape(-1, 3).take(mine, 0))
    squares = dots(gaps, normals) ** 2 + SLIDING * dots(gaps, gaps) + dots(turned, turned)
    return Pairs(mine, gaps, normals, squares, np.repeat([0.5 / count, 0.5 / other], [count, other]))


def misfit(skin: Skin, pose: Pose, cloud: Cloud) -> np.ndarray:
    """A robust root mean square distance between model and scan, in metres."""
    pairs = _pairs(body_model().posed(skin, pose), cloud)
    return OUTLIER_M * np.sqrt(np.log1p(pairs.squares / OUTLIER_M**2) @ pairs.weights)


def _springs(posed: Posed, cloud: Cloud, reach: float, share: float) -> Springs:
    pairs = _pairs(posed, cloud)
    weights = (share * pairs.weights / (1 + pairs.squares / reach**2)).ravel()
    sliding = SLIDING + 3 * reach
    normals = pairs.normals.reshape(-1, 3).T
    pulls = normals * dots(pairs.gaps, pairs.normals).ravel() + sliding * pairs.gaps.reshape(-1, 3).T
    holds = (normals[:, None] * normals + sliding * np.eye(3)[..., None]).reshape(9, -1)
    sums = np.stack([np.bincount(pairs.mine.ravel(), weights * row) for row in (*pulls, *holds)], 1)
    return Springs(sums[:, :3].reshape(posed.points.shape), sums[:, 3:].reshape(*posed.points.shape, 3))


def fit_to_cloud(
    skin: Skin, pose: Pose, cloud: Cloud, reaches: np.ndarray, free: np.ndarray | None = None, share: float = 1.0
) -> Pose:
    """Iterated closest points.

    Args:
        skin: The model's points that take part.
        pose: Where to start.
        cloud: The scan's points.
        reaches: One step is taken for each. Pairs farther apart than it count little.
        free: The only angles that may move. Without it everything does, and `pose` must be a single one.
        share: The part of the body's area that `skin` covers.
    """
    for reach in reaches:
        posed = body_model().posed(skin, pose)
        springs = _springs(posed, cloud, reach, share)
        prior = PRIOR * max(1, reach / 0.01)
        if free is None:
            pose = _step_body(skin, pose, posed, springs, prior)
        else:
            pose = _step_angles(skin, pose, posed, springs, prior, free)
    return pose
