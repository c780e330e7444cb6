"""Search again for each limb, since closest points cannot untwist an arm or pull it off the trunk."""

from dataclasses import replace

import numpy as np

from skin3d_tf.body import poses
from skin3d_tf.body.articulate import DESCENDANTS, PRIOR, Cloud, fit_to_cloud, misfit, strain
from skin3d_tf.body.model import Pose, Skin, body_model
from skin3d_tf.body.skeleton import INDEX, freedoms_of

GUESSES, TRIED_GUESSES, PROBES = 500, 4, 40
LOST_M = 0.0115  # a limb with a larger misfit is looked for afresh
EXPLAINED_M = 0.035


def _unexplained(skin: Skin, pose: Pose, cloud: Cloud, limb: np.ndarray) -> Cloud:
    """The scan's points that the rest of the body does not account for."""
    posed = body_model().posed(skin, pose)
    model = Cloud(posed.points, posed.normals)
    to_rest, to_limb = (
        model[part].tree.query(cloud.keys, distance_upper_bound=EXPLAINED_M)[0] for part in (~limb, limb)
    )
    return cloud[np.isinf(to_rest) | (to_limb < to_rest)]


def _guesses(skin: Skin, pose: Pose, cloud: Cloud, free: np.ndarray, drawn: np.ndarray) -> list[Pose]:
    """The few among many random poses of a limb that lie closest to the cloud."""
    angles = np.tile(pose.angles, (len(drawn), 1))
    angles[:, free] = drawn
    points = body_model().posed(skin[:PROBES], replace(pose, angles=angles)).points.astype("f4")
    targets = cloud.points[: 2 * PROBES].astype("f4")
    squares = (points**2).sum(2)[..., None] + (targets**2).sum(1) - 2 * points @ targets.T
    gaps = sum(np.sqrt(squares.min(axis).clip(0, 0.04)).mean(1) for axis in (1, 2))
    return [replace(pose, angles=angles[k]) for k in np.argsort(gaps)[:TRIED_GUESSES]]


def _twisted(pose: Pose, place: int, angles: tuple[float, ...]) -> list[Pose]:
    return [
        replace(pose, angles=np.where(np.arange(len(pose.angles)) == place, angle, pose.angles)) for angle in angles
    ]


def _best(skin: Skin, starts: list[Pose], cloud: Cloud, free: np.ndarray, share: float, reaches: np.ndarray) -> Pose:
    fitted = [fit_to_cloud(skin, start, cloud, reaches, free, share) for start in starts]
    return min(fitted, key=lambda pose: share * misfit(skin, pose, cloud) ** 2 + 0.5 * PRIOR * strain(pose, free))


def _part(skin: Skin, side: str, root: str) -> np.ndarray:
    return skin.weights @ DESCENDANTS[INDEX[root, side]] > 0.5


def find_limb(skin: Skin, pose: Pose, cloud: Cloud, side: str, root: str, rng: np.random.Generator) -> Pose:
    """Refit the arm ("shoulder") or the leg ("hip") of one side from several starts."""
    arm, limb = root == "shoulder", _part(skin, side, root)
    free, target = np.array((poses.ARMS if arm else poses.LEGS)[side]), _unexplained(skin, pose, cloud, limb)
    if len(target.points) < 30:
        return pose
    own, target, starts = skin[limb][:130], target[:260], [pose]
    if misfit(skin[limb], pose, target) > LOST_M:
        starts += _guesses(
            own, pose, target, free, poses.arm_angles(rng, GUESSES) if arm else poses.leg_angles(rng, GUESSES, 0.2)
        )
    if arm:
        starts += _twisted(pose, freedoms_of(side, "arm")[0], (-1.0, 0.0, 1.0))
    return _best(own, starts, target, free, limb.mean(), np.geomspace(0.06, 0.012, 9))


def find_hand(skin: Skin, pose: Pose, cloud: Cloud, side: str) -> Pose:
    """Try the palm facing each way."""
    hand, free = _part(skin, side, "wrist"), np.array(freedoms_of(side, "forearm", "wrist", "fingers"))
    target = _unexplained(skin, pose, cloud, hand)
    target = target[
        np.linalg.norm(target.points - body_model().transforms(pose)[1][INDEX["wrist", side]], axis=1) < 0.25
    ]
    if len(target.points) < 20:
        return pose
    straight = replace(pose, angles=np.where(np.isin(np.arange(len(pose.angles)), free), 0, pose.angles))
    starts = [pose, *_twisted(straight, free[0], (-1.5, -0.5, 0.5, 1.5))]
    return _best(skin[hand], starts, target, free, 4 * hand.mean(), np.geomspace(0.04, 0.008, 9))
