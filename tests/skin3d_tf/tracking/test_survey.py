"""Photographs from all around a trunk."""

import cv2
import numpy as np
import pytest

from experiments import trunk
from skin3d_tf.synthesis.drawing import dots, noise
from skin3d_tf.tracking.appearance.optics import Optics
from skin3d_tf.tracking.appearance.presence import SIDE_PX, Sought, look_for
from skin3d_tf.tracking.register.picture import Picture
from skin3d_tf.tracking.register.survey import Survey, shortlist
from skin3d_tf.tracking.register.ties import Ties, fitted, stretch_of
from skin3d_tf.tracking.stages import ABSENT, UNSEEN
from tests.samples import SKIN

VIEWS = [trunk.View(np.radians(turn), 380, 0.5, (560, 640)) for turn in (0, 60, 180, 0)]


def mottled(rng, side):
    return 1 + 0.015 * noise(rng, side, 4) - 0.2 * dots(rng, side, side**2 // 900, 2.5)


def picture(grey):
    return Picture(grey.clip(0, 255).astype(np.uint8), np.ones(grey.shape, bool), 0.5)


@pytest.fixture(scope="module")
def tied():
    """The last view is of another person."""
    rng = np.random.default_rng(0)
    own, other = ((mottled(rng, trunk.SKIN_PX)[..., None] * SKIN / 255).astype("f4") for _ in range(2))
    pictures = [picture(view.photograph(skin, rng).mean(2)) for view, skin in zip(VIEWS, [own, own, own, other])]
    return Survey(pictures.__getitem__, [0] * 4).ties([(a, b) for b in range(4) for a in range(b)])


def test_views_sixty_degrees_apart_are_tied_far_into_their_foreshortened_sides(tied):
    here, there = VIEWS[0].on_skin(tied[0, 1].here), VIEWS[1].on_skin(tied[0, 1].there)
    around = (here - there + trunk.AROUND_MM / 2) % trunk.AROUND_MM - trunk.AROUND_MM / 2  # the skin's ends meet
    right = np.linalg.norm(around, axis=1) < 1
    assert right.mean() > 0.965
    degrees = (np.degrees(here[right, 0] / trunk.RADIUS_MM) + 180) % 360 - 180
    assert degrees.min() < -8 and degrees.max() > 68


def test_dark_skin_is_tied_under_the_cameras_noise():
    rng = np.random.default_rng(0)
    skin = (mottled(rng, trunk.SKIN_PX)[..., None] * SKIN / 255).astype("f4")
    greys = [0.35 * view.photograph(skin, rng).mean(2) + rng.normal(0, 2, view.size_px[::-1]) for view in VIEWS[:2]]
    assert len(Survey(list(map(picture, greys)).__getitem__, [0, 0]).ties([(0, 1)])[0, 1]) > 400


def test_the_far_side_and_another_person_are_not_tied(tied):
    assert set(tied) <= {(0, 1), (1, 2)}


@pytest.mark.parametrize("seed", range(5))
def test_a_fit_finds_any_turn_and_slant_from_a_rough_guess(seed):
    rng = np.random.default_rng(seed)
    grey = 150 * mottled(rng, 200).astype("f4")
    cos, sin = np.cos(turn := rng.uniform(0, 7)), np.sin(turn)
    linear = np.diag([1, squeeze := rng.uniform(0.45, 1)]) @ [[cos, sin], [-sin, cos]]
    other = cv2.warpAffine(grey, np.c_[linear.T, 99.5 * (1 - linear.sum(0))], (200, 200))
    middle = np.full((1, 2), 100.0)
    guess = Ties(middle, middle + rng.uniform(-0.7, 0.7, 2), linear[None] * 1.05, np.zeros(1))
    found, holds = fitted(picture(grey).grain, picture(other).grain, guess)
    assert holds.all() and np.abs(found.there - middle).max() < 0.3
    assert stretch_of(found.maps) == pytest.approx(1 / squeeze, rel=0.08)


def test_an_edge_ties_nothing():
    rng = np.random.default_rng(0)
    grains = [picture(150 - 60 * (np.abs(np.arange(200) - 100) < 2) + rng.normal(0, 1, (200, 200))).grain for _ in "ab"]
    points = np.c_[np.full(8, 100.0), np.arange(30, 190, 20)]
    found, holds = fitted(*grains, Ties(points, points, np.tile(np.eye(2), (8, 1, 1)), np.zeros(8)))
    assert found.correlation.min() > 0.6 and not holds.any()


def test_the_shortlist_grows_as_the_pictures_do_and_leaves_none_out():
    merits = {(a, b): 1 / (b - a) for b in range(60) for a in range(b)}
    pairs = shortlist(merits, [0] * 60, 4)
    assert len(pairs) < 3 * 60 and {(k, k + 1) for k in range(59)} <= set(pairs)


def test_a_lesion_that_an_arm_may_hide_has_not_vanished():
    rng = np.random.default_rng(0)
    bare = np.multiply(SKIN, rng.normal(1, 0.005, (SIDE_PX, SIDE_PX, 1))).astype(np.uint8)
    marked = cv2.circle(bare.copy(), (SIDE_PX // 2,) * 2, 4, (110, 70, 50), -1)
    behind_an_arm = (bare * np.where(np.arange(SIDE_PX) < SIDE_PX // 2 + 5, 0.85, 1)[:, None]).astype(np.uint8)
    same = Optics(np.zeros(1), np.ones(1), np.zeros((1, 3)))[0]
    looks = (Sought(4, 0.5, occluded=True), same, np.ones((SIDE_PX, SIDE_PX), bool))
    assert [look_for(marked, other, *looks).verdict for other in (bare, behind_an_arm)] == [ABSENT, UNSEEN]
