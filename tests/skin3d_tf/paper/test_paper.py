import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from skin3d_tf.body.cloud import chamfer
from skin3d_tf.body.fit import BodyFit
from skin3d_tf.config import PAPER
from skin3d_tf.detection.search import boxes_in
from skin3d_tf.paper import correspond
from skin3d_tf.paper.find import boxes_on
from skin3d_tf.paper.loss import Loss
from skin3d_tf.paper.match import TOP_K, Marked, match_scans
from skin3d_tf.paper.solve import solve
from skin3d_tf.tracking.assignment import DUMMY
from tests import samples
from tf_meshcnn.mesh.rigid import Frame

SEEDS = st.integers(0, 10**6)


def matchings(count, others):
    for choice in itertools.product(range(DUMMY, others), repeat=count):
        if len(set(choice) - {DUMMY}) == count - choice.count(DUMMY):
            yield np.array(choice)


def planted(seed, count, others, alpha):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 1, (max(count, others), 3))
    first, second = points[:count], rng.permutation(points[:others] + rng.normal(0, 0.005, (others, 3)))
    return Loss(
        cdist(first + rng.normal(0, 0.02, first.shape), second), cdist(first, first), cdist(second, second), alpha
    )


def test_the_loss_by_hand_with_the_dummy_node_half_a_metre_from_everything():
    loss = Loss(np.array([[0.1, 0.9], [0.8, 0.2]]), 0.2 * (1 - np.eye(2)), 1.3 * (1 - np.eye(2)), 0.25)
    assert loss(np.array([0, 1])) == pytest.approx(0.25 * 0.3 + 0.75 * 2 * 1.1)
    vanished, appeared = abs(0.2 - 0.5), abs(0.5 - 1.3)
    assert loss(np.array([0, DUMMY])) == pytest.approx(0.25 * (0.1 + 2 * 0.5) + 0.75 * 2 * (vanished + appeared))


@given(SEEDS, st.integers(1, 4), st.integers(1, 4))
def test_the_hungarian_method_finds_the_optimum_of_any_costs(seed, count, others):
    unary = np.random.default_rng(seed).uniform(0, 2, (count, others))
    loss = Loss(unary, np.zeros((count, count)), np.zeros((others, others)), 1)
    assert loss(solve(loss)) == pytest.approx(min(map(loss, matchings(count, others))))


@given(SEEDS, st.integers(3, 4), st.integers(3, 5), st.sampled_from([0.25, 0.5, 0.75]))
def test_power_iteration_finds_the_optimum_of_small_cases(seed, count, others, alpha):
    loss = planted(seed, count, others, alpha)
    assert loss(solve(loss)) == pytest.approx(min(map(loss, matchings(count, others))))


def test_the_binary_term_alone_recovers_a_pattern():
    unary_only, binary_only = planted(0, 30, 30, 1), planted(0, 30, 30, 0)
    np.testing.assert_array_equal(solve(binary_only), solve(unary_only))


def test_the_chamfer_gradient_agrees_with_finite_differences():
    found, points, step = np.random.default_rng(0).normal(size=(3, 20, 3))
    distance, slopes = chamfer(found, points)
    assert chamfer(found + 1e-7 * step, points)[0] - distance == pytest.approx(1e-7 * np.vdot(slopes, step), rel=1e-3)


def test_latent_optimisation_brings_the_reconstruction_nearer(monkeypatch):
    body, errors = samples.body(2), []
    for steps in (0, 400):
        monkeypatch.setattr(correspond, "LATENT_STEPS", steps)
        errors.append(np.median(np.linalg.norm(correspond.fit_template(body).vertices - body.vertices, axis=1)))
    assert errors[1] < min(errors[0], 0.04)


def test_of_hundreds_of_detections_the_best_hundred_are_matched():
    body, rng = samples.body(0), np.random.default_rng(0)
    points, scores, order = rng.permutation(body.vertices)[:400], rng.random(400), rng.permutation(400)
    fit = BodyFit(body.vertices, Frame(np.eye(3), np.zeros(3)))
    partners = match_scans(
        Marked(body, fit, points, scores, 1000), Marked(body, fit, points[order], scores[order], 1000)
    )
    np.testing.assert_array_equal(partners, np.where(scores >= np.sort(scores)[-TOP_K], np.argsort(order), DUMMY))


def test_the_papers_detector_is_scored_on_the_boxes_that_it_finds():
    image = samples.skin_image(400, [(100, 100, 10), (250, 250, 130)])
    found = boxes_in(image, PAPER, 0.1)
    np.testing.assert_array_equal(found.boxes[found.scores >= PAPER.threshold], boxes_on(image, PAPER).boxes)
