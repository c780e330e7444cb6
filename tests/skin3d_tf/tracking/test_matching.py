import numpy as np
import pytest

from skin3d_tf.body.model import body_model
from skin3d_tf.body.places import concatenate, locate
from skin3d_tf.lesions.lesion import COLOURS, Lesion
from skin3d_tf.lesions.outline import to_lab
from skin3d_tf.tracking.appearance.likeness import likeness
from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.tracking.register.matching import match
from tests.samples import spread_places


def on_back(offsets_mm):
    points = np.c_[np.array(offsets_mm) / 1000 + [0.07, 0.3], np.full(len(offsets_mm), -0.1)]
    return locate(body_model().template, points, np.tile([0.0, 0, -1], (len(points), 1)))


def lesion(diameter, colour=(0.45, 0.3, 0.22)):
    own = to_lab(np.array(colour))
    skin = to_lab(np.array([0.8, 0.62, 0.5]))
    return Lesion(
        "",
        "table",
        measures={"diameter_mm": diameter, "contrast": np.linalg.norm(own - skin)} | dict(zip(COLOURS, [*own, *skin])),
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_cluster_5_mm_apart_is_matched_though_the_fit_is_further_off(seed):
    rng, others = np.random.default_rng(seed), spread_places(30)
    cluster = 5.0 * np.array([[0, 0], [1, 0], [2, 0], [0, 1], [1, 1], [0, 2], [2, -1]])
    moved = cluster + rng.normal([7, -5], 0.3, cluster.shape)
    order = rng.permutation(37)
    found = match(concatenate([on_back(cluster), others]), concatenate([on_back(moved), others])[order])
    np.testing.assert_array_equal(order[found.partners], np.arange(37))


def test_a_new_lesion_does_not_pair_with_one_that_vanished_nearby():
    others = spread_places(60)
    found = match(concatenate([on_back([[0, 0]]), others]), concatenate([on_back([[0, 60]]), others]))
    assert found.partners.tolist() == [DUMMY, *range(1, 61)] and found.confidence[0] > 0.5


@pytest.mark.parametrize("favoured", [0, 1])
def test_the_way_back_counts_as_much_as_the_way_there(favoured):
    earlier, later = on_back([[0, 0]]), on_back([[-4, 0], [4, 0]])
    alone = match(earlier, later)
    found = match(earlier, later, way_back=lambda candidates: np.where(candidates == favoured, 20.0, np.nan))
    pairs = np.zeros(2, int), np.array([favoured, 1 - favoured])
    assert found.partners.tolist() == [favoured]
    np.testing.assert_allclose(found.gains_of(*pairs), alone.gains_of(*pairs) * [0.5, 1] + [10, 0])


def test_a_match_of_nothing_but_pins_keeps_them():
    places = spread_places(3)
    assert match(places, places, pins={0: 0, 1: 1, 2: 2}).partners.tolist() == [0, 1, 2]


def test_pins_overrule_the_geometry():
    places = spread_places(30)
    found = match(places, places, pins={0: 1})
    assert found.partners[:5].tolist() == [DUMMY, 0, 2, 3, 4] and found.confidence[1] == pytest.approx(1)


def test_looks_break_a_tie_but_never_lose_a_changed_lesion():
    before, after = [lesion(6)], [lesion(3, (0.6, 0.45, 0.35)), lesion(6)]
    assert (
        match(on_back([[0, 0]]), on_back([[-4, 0], [4.2, 0]]), likeness=lambda c: likeness(before, after, c)).partners[
            0
        ]
        == 1
    )
    assert (
        match(on_back([[0, 0]]), on_back([[-4, 0]]), likeness=lambda c: likeness(before, after[:1], c)).partners[0] == 0
    )
