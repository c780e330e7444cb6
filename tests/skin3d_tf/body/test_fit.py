from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from skin3d_tf.body import reconstruct
from skin3d_tf.body.articulate import body_jacobian, fit_to_cloud
from skin3d_tf.body.cloud import sampled
from skin3d_tf.body.coded import load_coded
from skin3d_tf.body.fit import NotABody, fit_body
from skin3d_tf.body.floor import body_surface
from skin3d_tf.body.model import body_model
from skin3d_tf.body.places import locate, site_names
from skin3d_tf.body.poses import random_pose
from skin3d_tf.shipped import CODED_MODEL
from tests import samples
from tf_meshcnn.mesh.core import Mesh, join
from tf_meshcnn.mesh.files import read_scan


def test_the_jacobian_agrees_with_finite_differences():
    model, rng = body_model(), np.random.default_rng(0)
    skin, pose = model.skin[model.spread_out[:50]], random_pose(rng)
    jacobian = body_jacobian(skin, pose, model.posed(skin, pose))
    step = 1e-6 * rng.normal(size=jacobian.shape[2])
    angles, shape, turn, shift, scale = np.split(step, [len(pose.angles), -7, -4, -1])
    moved = replace(pose, angles=pose.angles + angles, shape=pose.shape + shape, shift=pose.shift + shift)
    moved = replace(moved, turn=Rotation.from_rotvec(turn).as_matrix() @ pose.turn, scale=pose.scale * np.exp(scale[0]))
    np.testing.assert_allclose(
        model.posed(skin, moved).points - model.posed(skin, pose).points, jacobian @ step, atol=1e-9
    )


def test_any_frame_units_and_winding_with_a_floor():
    body, floor = samples.body(1), samples.plane(40, 0.9)
    scan = join([body, floor.moved(floor.vertices[:, [0, 2, 1]] + [-0.45, body.vertices[:, 1].min(), -0.45])]).flipped()
    turn = Rotation.random(random_state=3)
    fit = fit_body(body_surface(scan.moved(1000 * turn.apply(scan.vertices.copy()))))
    assert np.linalg.norm(turn.inv().apply(fit.vertices.copy()) / 1000 - body.vertices, axis=1).mean() < 0.01
    np.testing.assert_allclose(turn.inv().apply(fit.upright.rotation.T), np.eye(3), atol=0.3)


def test_soles_stay_when_a_turntable_goes():
    body = samples.body(1)
    level = body.vertices[:, 1].min() + 0.02
    body = body.moved(np.c_[body.vertices[:, 0], body.vertices[:, 1].clip(level), body.vertices[:, 2]])
    table = trimesh.creation.box([0.9, 0.05, 0.9]).subdivide_to_size(0.05)
    scan = join([body, Mesh(table.vertices + np.array([0, level - 0.025, 0]), table.faces)])
    assert body.areas[body.centres[:, 1] < level + 1e-6].sum() > 0.01
    assert body_surface(scan).areas.sum() == pytest.approx(body.areas.sum(), abs=1e-3)


def test_the_converted_network_agrees_with_the_keras_one():
    cloud, skin = sampled(samples.body(2))[0], body_model().skin[:300]
    turns, codes = reconstruct.search(cloud, 2)
    view = cloud[: reconstruct.SEARCH_POINTS].turned(turns[0])
    expected = load_coded(CODED_MODEL)((np.c_[view.points, view.normals][None].astype("f4"), skin.places))[0]
    np.testing.assert_allclose(reconstruct.decode(codes[0], skin), expected, atol=1e-4)


def test_several_starts_fitted_at_once_end_as_they_would_alone():
    model, rng = body_model(), np.random.default_rng(0)
    skin, cloud, free = model.skin[model.spread_out[:200]], sampled(samples.body(0))[0][:300], np.arange(20, 40)
    starts = replace(model.at_rest(), angles=np.stack([0.3 * random_pose(rng).angles for _ in range(3)]))
    together = fit_to_cloud(skin, starts, cloud, [0.05, 0.03], free).angles
    for start, end in zip(starts.angles, together):
        alone = fit_to_cloud(skin, replace(starts, angles=start), cloud, [0.05, 0.03], free).angles
        np.testing.assert_allclose(end, alone, atol=1e-6)


@pytest.mark.parametrize("part", ["ball", "back", "upper half"])
def test_what_is_not_a_whole_body_is_refused(part):
    body = samples.body(0)
    keep = body.centres[:, 1] > -0.1
    mesh = {
        "ball": samples.sphere(),
        "back": body.subset(keep & (body.face_normals[:, 2] < 0)),
        "upper half": body.subset(keep),
    }
    with pytest.raises(NotABody):
        fit_body(body_surface(mesh[part]))


def test_sites_have_the_patients_left_and_right():
    """The model faces +z with y up, so forward x up, the patient's right, is -x."""
    wanted = {"left forearm": [0.42, 0.31, 0.15], "right thigh": [-0.12, -0.2, 0.15], "upper back": [0, 0.42, -0.2]}
    wanted |= {"left chest": [0.08, 0.42, 0.2], "abdomen": [0, 0.13, 0.2], "right buttock": [-0.09, -0.02, -0.2]}
    wanted |= {"face": [0, 0.69, 0.25], "left foot": [0.22, -0.88, 0.15], "right lower back": [-0.06, 0.18, -0.15]}
    assert site_names(
        locate(body_model().template, np.array(list(wanted.values())), np.zeros((len(wanted), 3)))
    ) == list(wanted)


def test_two_real_poses_correspond(data):
    places = []
    for name in ("person1_pose3", "person1_pose8"):
        mesh = read_scan(data / "bodies" / f"{name}.ply").mesh
        shared = np.loadtxt(data / "bodies" / f"{name}.txt", int)
        places.append(
            locate(fit_body(body_surface(mesh)).mesh, mesh.vertices[shared], mesh.vertex_normals[shared]).rest
        )
    assert np.linalg.norm(places[0] - places[1], axis=1).mean() < 0.025
