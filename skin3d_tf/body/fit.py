"""Fit the template to a body scan. Two fits share the template's vertices, and that relates their scans."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from skin3d_tf.body import limbs
from skin3d_tf.body.articulate import PRIOR, Cloud, fit_to_cloud, fit_to_targets, misfit, strain
from skin3d_tf.body.drape import drape
from skin3d_tf.body.model import AREA_M2, Pose, body_model
from skin3d_tf.body.skeleton import INDEX, SIDES
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.clean import clean, without_scraps
from tf_meshcnn.mesh.core import Mesh, unit
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.surface import Surface

if TYPE_CHECKING:
    from skin3d_tf.body.coded import Reconstructor

SAMPLES, YAWS = 12_000, 12
# On real bodies a rough fit the right way round is within 9.5 mm, and a wrong one rarely within 12 mm.
FEWEST_TRIALS, MOST_TRIALS, FINALISTS, CONVINCING_M = 5, 20, 3, 0.0098
LATENT_STEPS = 300
FLOOR_SHARE = 0.04  # of the area in one plane; two soles are half of that
NEAR_M, LEAST_COVERAGE = 0.015, 0.85


class NotABody(InputError):
    """No whole body could be fitted."""


@dataclass(frozen=True, eq=False)
class BodyFit:
    """`vertices` are the template's, on the scan and in its frame.

    `upright` maps the scan to the model's frame: y up, facing +z, with the model's skin area in square metres.
    """

    vertices: np.ndarray
    upright: Frame

    @property
    def mesh(self) -> Mesh:
        return body_model().template.moved(self.vertices)


def _floor(mesh: Mesh) -> np.ndarray:
    """Mask of the faces in a large flat patch, if there is one."""
    faces = mesh.sample(3000, np.random.default_rng(0))[0]
    points, normals, tolerance = mesh.centres[faces], mesh.face_normals[faces], 0.002 * np.sqrt(mesh.areas.sum())
    level = np.abs(points @ normals[::10].T - (points * normals)[::10].sum(1)) < tolerance
    flat = level & (np.abs(normals @ normals[::10].T) > 0.97)
    patch = points[flat[:, flat.sum(0).argmax()]]
    if len(patch) < FLOOR_SHARE * len(points):
        return np.zeros(len(mesh.faces), bool)
    normal = np.linalg.eigh(np.cov(patch.T))[1][:, 0]
    heights = (mesh.centres - patch.mean(0)) @ normal
    floor = (np.abs(heights) < 3 * tolerance) & (np.abs(mesh.face_normals @ normal) > 0.8)
    # A body stands on a floor, far out of its plane; a flat back has its body close behind it.
    return floor & (np.abs(heights).max() > 0.5 * np.sqrt(mesh.areas[~floor].sum()))


def body_surface(scan: Mesh) -> Mesh:
    """The scan, welded, without scraps or floor, and wound outwards."""
    mesh = clean(scan)[0]
    if (floor := _floor(mesh)).any() and not floor.all():
        mesh = mesh.subset(~floor)
    if not (keep := without_scraps(mesh)).all():
        mesh = mesh.subset(keep)
    volume = np.sum((mesh.centres - np.average(mesh.centres, 0, mesh.areas)) * mesh.area_vectors)
    return mesh.flipped() if volume < 0 else mesh


def _sampled(surface: Mesh) -> tuple[Cloud, Frame]:
    rng = np.random.default_rng(0)
    faces, weights = surface.sample(SAMPLES, rng)
    points, normals = (
        surface.interpolate(values, faces, weights) for values in (surface.vertices, surface.vertex_normals)
    )
    frame = Frame(np.eye(3), points.mean(0), float(np.sqrt(AREA_M2 / surface.areas.sum())))
    return Cloud(frame.apply(points), unit(normals))[rng.permutation(SAMPLES)], frame


def _orientations(points: np.ndarray) -> np.ndarray:
    """Turns that may stand the body up: either way along its longest axis or the file's nearest, facing every way."""
    longest = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    ups, spins = [longest], Rotation.from_rotvec(np.outer(np.arange(YAWS) * 2 * np.pi / YAWS, [0, 1, 0])).as_matrix()
    if np.abs(longest).max() < 0.995:
        ups.append(np.eye(3)[np.abs(longest).argmax()])
    turns = []
    for up in (sign * up for up in ups for sign in (1, -1)):
        side = unit(np.cross(up, np.eye(3)[np.abs(up).argmin()]))
        turns.append(np.stack([side, up, np.cross(side, up)], 1) @ spins)
    return np.vstack(turns)


def _search(cloud: Cloud, coded: "Reconstructor") -> list[tuple[np.ndarray, np.ndarray]]:
    """Different (turn, code) pairs, by rising Chamfer distance."""
    model, turns = body_model(), _orientations(cloud.points)
    codes, distances = coded.search(np.c_[cloud.points, cloud.normals][:400], turns, model.skin[model.spread_out[:250]])
    chosen: list[int] = []
    for index in np.argsort(distances):
        if all(np.sum(turns[index] * turns[other]) < 2.8 for other in chosen):  # a trace of 2.8 is 26 degrees
            chosen.append(index)
    return [(turns[index], codes[index]) for index in chosen[:MOST_TRIALS]]


def _turned(cloud: Cloud, turn: np.ndarray) -> Cloud:
    return Cloud(cloud.points @ turn, cloud.normals @ turn)


def _cost(pose: Pose, cloud: Cloud) -> float:
    model = body_model()
    return misfit(model.skin[model.spread_out[:800]], pose, cloud[:2000]) ** 2 + 0.5 * PRIOR * (
        strain(pose) + pose.shape @ pose.shape
    )


def _rough_pose(cloud: Cloud, code: np.ndarray, coded: "Reconstructor") -> Pose:
    model = body_model()
    skin = model.skin[model.spread_out[:400]]
    return fit_to_cloud(
        skin, fit_to_targets(skin[:200], coded.decode(code, skin[:200])), cloud[:900], np.geomspace(0.1, 0.015, 12)
    )


def _with_limbs(pose: Pose, cloud: Cloud) -> Pose:
    model, rng, some = body_model(), np.random.default_rng(0), cloud[:3000]
    skin = model.skin[model.spread_out]
    for root in ("hip", "shoulder"):
        for side in SIDES:
            pose = limbs.find_limb(skin, pose, some, side, root, rng)
    return fit_to_cloud(skin[:700], pose, cloud[:2000], np.geomspace(0.03, 0.01, 8))


def _articulated(cloud: Cloud, coded: "Reconstructor") -> tuple[np.ndarray, Pose]:
    """Fit orientations roughly until one convinces, go on with those that come close, and finish the best."""
    model, trials = body_model(), list[tuple[float, np.ndarray, Cloud, Pose]]()
    for turn, code in _search(cloud, coded):
        view = _turned(cloud, turn)
        pose = _rough_pose(view, code, coded)
        trials = sorted([*trials, (_cost(pose, view), turn, view, pose)], key=lambda trial: trial[0])
        if len(trials) >= FEWEST_TRIALS and trials[0][0] < CONVINCING_M**2:
            break
    close = [
        (turn, view, _with_limbs(pose, view))
        for cost, turn, view, pose in trials[:FINALISTS]
        if cost < 1.4 * trials[0][0]
    ]
    turn, view, pose = min(close, key=lambda trial: _cost(trial[2], trial[1]))
    pose = _with_limbs(pose, view)
    for side in SIDES:
        pose = limbs.find_hand(model.skin, pose, view, side)
    return turn, fit_to_cloud(model.skin[model.spread_out], pose, view[:5000], np.geomspace(0.015, 0.008, 8))


def _coverage(vertices: np.ndarray, cloud: Cloud) -> float:
    """The lesser of the shares of the scan and of the template that lie near each other."""
    model = body_model()
    scan_near = Surface(model.template.moved(vertices)).closest(cloud.points[:3000]).distances < NEAR_M
    model_near = cKDTree(cloud.points).query(vertices[model.spread_out])[0] < 1.5 * NEAR_M
    return float(min(scan_near.mean(), model_near.mean()))


def _chest_turn(pose: Pose) -> np.ndarray:
    """The turn about the vertical after which the body faces +z."""
    forward = body_model().transforms(pose)[0][INDEX["chest", ""], :, 2]
    return Rotation.from_rotvec([0, np.arctan2(forward[0], forward[2]), 0]).as_matrix()


def fit_body(surface: Mesh, *, refine: bool = True) -> BodyFit:
    """Fit a `body_surface` in any pose, frame and units. Raises `NotABody` unless it is a whole body.

    Without `refine` the result is 3D-CODED's own reconstruction, as the paper uses it.
    """
    from skin3d_tf.body.coded import reconstructor

    (cloud, frame), model, coded = _sampled(surface), body_model(), reconstructor()
    turn, pose = _articulated(cloud, coded)
    vertices = model.posed(model.skin, pose).points
    facing = turn @ _chest_turn(pose)
    coverage = _coverage(vertices, _turned(cloud, turn))
    if coverage < LEAST_COVERAGE:
        raise NotABody(f"not a whole adult body, or a pose that could not be fitted (only {coverage:.0%} of it fits)")
    if refine:
        vertices = drape(vertices, _turned(cloud, turn)).vertices
    else:
        turn, code = _search(cloud, coded)[0]
        code = coded.optimise(code, cloud.points[:1000] @ turn, model.skin[model.spread_out[:1000]], LATENT_STEPS)
        vertices = coded.decode(code, model.skin)
    placed = frame.then(Frame(turn, np.zeros(3)))
    return BodyFit(placed.undo(vertices), frame.then(Frame(facing, np.zeros(3))))
