import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from tests import samples
from tf_meshcnn import jobs
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import Mesh, components, join
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.teeth import curves, fdi, refine, variation
from tf_meshcnn.teeth.band import boundary_points
from tf_meshcnn.teeth.generate import CROWNS_MM
from tf_meshcnn.teeth.instances import assign_slots
from tf_meshcnn.teeth.scores import tooth_scores
from tf_meshcnn.teeth.segment import segment


@pytest.fixture(scope="module")
def result(arch, predictor):
    return segment(arch[0], predictor)


def test_teeth_are_numbered_across_a_gap_each_in_one_piece(arch, result):
    mesh, numbers = arch
    scores = tooth_scores(mesh, numbers, result.face_labels)
    assert (result.jaw, scores["fdi"], scores["extra_teeth"]) == ("lower", 1, 0) and scores["dice"] > 0.92
    assert all(components(tooth.crown.sides, len(tooth.crown.vertices)).max() == 0 for tooth in result.teeth)


def test_curves_lie_on_the_surface_along_the_boundaries(arch, result):
    points = np.vstack([tooth.curve for tooth in result.teeth])
    assert Surface(arch[0]).closest(points).distances.max() < 1e-3
    assert cKDTree(boundary_points(*arch)).query(points)[0].mean() < 0.35


def test_widths_are_those_of_the_generated_crowns(result):
    for tooth in result.teeth:
        np.testing.assert_allclose(
            [tooth.mesiodistal_mm, tooth.buccolingual_mm], CROWNS_MM[tooth.number % 10 - 1, :2], atol=1.6
        )


@pytest.mark.parametrize(("units", "mm"), [("cm", 10), ("m", 1000), ("in", 25.4)])
def test_pose_units_winding_order_and_scraps_do_not_matter(arch, predictor, result, units, mm):
    mesh, rng = arch[0], np.random.default_rng(int(mm))
    order, scrap = rng.permutation(len(mesh.vertices)), samples.sphere(3, 1)
    shuffled = join(
        [Mesh(mesh.vertices[order], np.argsort(order)[mesh.faces[:, ::-1]]), scrap.moved(scrap.vertices + 200)]
    )
    other = segment(shuffled.moved(Rotation.random(random_state=rng).apply(shuffled.vertices + 500) / mm), predictor)
    assert other.units == units and not other.face_labels[-80:].any()
    assert (other.face_labels[:-80] == result.face_labels).mean() > 0.98
    assert (other.vertex_labels[:-42] == result.vertex_labels[order]).mean() > 0.98


@pytest.mark.parametrize("step", [variation.add_base, variation.punch_holes, variation.trim_gum, variation.cut_away])
def test_casts_holes_trims_and_quadrants(arch, predictor, step):
    mesh, slots = arch[0], fdi.slots_of(arch[1])
    mesh, slots = step(mesh.moved(fdi.arch_frame(mesh, slots).apply(mesh.vertices)), slots, np.random.default_rng(0))
    scores = tooth_scores(
        mesh, np.r_[fdi.NUMBERS["lower"], 0][slots], segment(mesh, predictor, jaw="lower").face_labels
    )
    assert scores["dice"] > 0.85 and scores["fdi"] > 0.8


@pytest.mark.parametrize("mesh", [samples.sphere(30), samples.plane(40, 60), samples.body(0), samples.sphere(4000, 1)])
def test_what_is_not_an_arch_is_refused(mesh, predictor):
    for size in (1, 35):
        with pytest.raises(InputError, match="not a dental arch"):
            segment(mesh.moved(size * mesh.vertices), predictor)


@given(st.integers(0, 10**6))
def test_slots_and_their_certainty_against_brute_force(seed):
    rng = np.random.default_rng(seed)
    scores, skip = rng.normal(size=(3, 4)), rng.normal(-1, 1, 3)
    table = np.c_[scores, skip]
    options = [s for s in itertools.product(range(-1, 4), repeat=3) if (np.diff([k for k in s if k >= 0]) > 0).all()]
    weights = np.exp([table[np.arange(3), option].sum() for option in options])
    slots, certainty = assign_slots(scores, skip)
    assert tuple(slots) == options[weights.argmax()]
    for tooth in np.flatnonzero(slots >= 0):
        assert certainty[tooth] == pytest.approx(
            weights[np.array(options)[:, tooth] == slots[tooth]].sum() / weights.sum()
        )


def test_a_vague_boundary_moves_into_the_crease():
    flat = samples.plane(41, 10)
    valley = flat.moved(flat.vertices + np.outer(np.abs(flat.vertices[:, 0] - 5), [0, 0, 0.5]))
    leaning = 0.8 * (valley.centres[:, 0] - 5.6)
    np.testing.assert_array_equal(refine.follow_creases(valley, np.c_[-leaning, leaning] / 2), valley.centres[:, 0] > 5)


def test_islands_and_holes_are_absorbed_and_a_disc_has_a_circle_for_its_curve():
    flat = samples.plane(81, 20)
    radius = np.linalg.norm(flat.centres - [10, 10, 0], axis=1)
    noisy = ((radius < 5) & (radius > 1)) | (flat.centres.sum(1) < 2)
    np.testing.assert_array_equal(refine.without_islands(flat, noisy.astype(int)), radius < 5)
    assert curves.length(curves.margin_curve(flat.subset(radius < 5))) == pytest.approx(10 * np.pi, rel=0.02)


def test_real_arches_of_another_scanner(data):
    figures, failures = jobs.evaluate(data / "dental" / "other-scanner")
    assert not failures and figures["tooth_gum"] > 0.95 and figures["dice"] > 0.95 and figures["jaw"] == 1


def test_a_flap_on_the_rim_does_not_open_the_curve():
    square = samples.plane(11, 10)
    flaps = [[0, 1, 121], [0, 1, 122]]  # the edge from 0 to 1 now has three faces
    flawed = Mesh(np.vstack([square.vertices, [[0.5, 0, 0.1], [0.5, 0, -0.1]]]), np.vstack([square.faces, flaps]))
    assert curves.length(curves.margin_curve(flawed)) == pytest.approx(40, rel=0.04)


def test_a_very_dense_scan_gives_the_same_teeth(arch, predictor):
    dense = arch[0].subdivided().subdivided()
    scores = tooth_scores(dense, np.tile(arch[1], 16), segment(dense, predictor).face_labels)
    assert scores["fdi"] == 1 and scores["dice"] > 0.92
