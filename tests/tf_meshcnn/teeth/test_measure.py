from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from experiments.labelled_crowns import is_watertight, labelled_contacts, turned, upright_arches
from experiments.recipes import mean_crowns as recipe
from tests import samples
from tests.labelled_teeth import measured, set_up
from tf_meshcnn.mesh.core import lengths
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.simplify import simplify
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.analysis import analyse_teeth
from tf_meshcnn.teeth.data.generate import CROWNS_MM, UPPER_CROWNS_MM
from tf_meshcnn.teeth.data.labelled import read_labelled
from tf_meshcnn.teeth.data.placing import in_arch_frame
from tf_meshcnn.teeth.measuring import axes
from tf_meshcnn.teeth.measuring.landmarks import CONVENTION
from tf_meshcnn.teeth.measuring.measure import remeasured
from tf_meshcnn.teeth.measuring.shapes import kind_of, mean_crowns
from tf_meshcnn.teeth.solids import closed_crowns
from tf_meshcnn.teeth.tooth import Verdict


def sizes(teeth):
    return np.array([[tooth.mesiodistal_mm, tooth.buccolingual_mm, tooth.crown_height_mm] for tooth in teeth])


@pytest.fixture(scope="module")
def teeth(arch):
    return measured(*arch)


@pytest.fixture(scope="module")
def real(data):
    """The first four validation arches, with their teeth."""
    arches = islice(upright_arches(data / "dental" / "val"), 4)
    return [(mesh, numbers, measured(mesh, numbers)) for _, mesh, numbers in arches]


def test_a_scanned_arch_has_its_known_widths_and_thicknesses(teeth):
    errors = sizes(teeth)[:, :2] - CROWNS_MM[[tooth.number % 10 - 1 for tooth in teeth], :2]
    beside_gap = np.array([tooth.number in (35, 37, 47) for tooth in teeth])  # whose free side is made wider
    assert np.abs(errors[~beside_gap, 0]).max() < 0.4 and abs(errors[~beside_gap, 0].mean()) < 0.1
    assert np.abs(errors[:, 1]).max() < 0.5
    assert not any(tooth.partial for tooth in teeth)


@pytest.mark.parametrize(("jaw", "table"), [("upper", UPPER_CROWNS_MM), ("lower", CROWNS_MM)])
def test_closed_shells_have_their_known_widths_and_a_margin_where_they_leave_the_gum(jaw, table):
    made, teeth = set_up(jaw)
    errors = sizes(teeth)[:, 0] - table[[tooth.number % 10 - 1 for tooth in teeth], 0]
    assert np.abs(errors).max() < 0.35 and np.abs(errors).mean() < 0.12
    gum = Surface(made.mesh.subset(made.numbers == 0))
    for tooth in teeth:
        assert tooth.margin_length_mm > 15 and gum.closest(tooth.curve).distances.max() < 0.4
        assert lengths(tooth.landmarks.tip - made.tips[tooth.number]) < 1


def test_axes_and_landmarks_point_the_anatomical_way(teeth):
    middle = np.mean([tooth.centre for tooth in teeth], 0)
    front = next(tooth.centre for tooth in teeth if tooth.number == 41) * [0, 1, 1]
    for tooth in teeth:
        points = tooth.landmarks
        np.testing.assert_allclose(tooth.axes @ tooth.axes.T, np.eye(3), atol=1e-6)
        assert tooth.axes[2, 2] > 0.9 and tooth.axes[1] @ (tooth.centre - middle) > 0
        assert lengths(points.mesial - front) < lengths(points.distal - front)
        assert np.subtract(*points.contacts) @ tooth.axes[0] == pytest.approx(tooth.mesiodistal_mm)
        assert (points.outer - points.inner) @ tooth.axes[1] > 4
        heights = np.array([points.outer, points.facial, points.tip]) @ tooth.axes[2]
        share = CONVENTION.facial_heights[tooth.number % 10 > 3]
        np.testing.assert_allclose(np.diff(heights), tooth.crown_height_mm * np.array([share, 1 - share]), atol=0.01)
        on_surface = np.array(
            [points.facial, points.mesial, points.distal, *points.cusps.values(), *points.incisal_edge.values()]
        )
        assert Surface(tooth.crown).closest(on_surface).distances.max() < 0.1
    counts = {tooth.number % 10: (len(tooth.landmarks.cusps), len(tooth.landmarks.incisal_edge)) for tooth in teeth}
    assert [counts[digit] for digit in (1, 2, 3, 4, 7)] == [(0, 3), (0, 3), (1, 0), (2, 0), (4, 0)]


def test_sizes_are_in_millimetres_and_points_in_the_scans_frame(arch, teeth):
    frame = Frame(Rotation.random(random_state=1).as_matrix(), np.array([0.3, -2, 5]), 1000)
    posed = measured(*arch, frame)
    np.testing.assert_allclose(sizes(posed), sizes(teeth))
    np.testing.assert_allclose(sizes(remeasured(posed)), sizes(teeth), atol=1e-3)
    for one, other in zip(posed, teeth):
        np.testing.assert_allclose(frame.apply(one.landmarks.facial), other.landmarks.facial, atol=1e-9)
        np.testing.assert_allclose(one.axes @ frame.rotation, other.axes, atol=1e-9)


def test_three_teeth_measure_as_they_do_in_the_whole_arch(arch, teeth):
    mesh, numbers = arch
    short = measured(mesh, np.where(np.isin(numbers, (44, 45, 46)), numbers, 0))
    np.testing.assert_allclose(sizes(short)[:, 0], sizes(teeth)[-4:-1, 0], atol=0.2)


def test_a_new_number_across_the_midline_swaps_mesial_and_distal(teeth):
    old = next(tooth for tooth in teeth if tooth.number == 41)
    (new,) = remeasured([replace(old, number=31, verdict=Verdict(0.5).outline_chosen())])
    assert lengths(new.landmarks.contacts[0] - old.landmarks.contacts[1]) < 1
    assert (new.number, new.confidence, new.corrected) == (31, 0.5, True)


def test_a_milk_molar_is_measured_as_the_small_molar_that_it_is(teeth):
    molar = next(tooth for tooth in teeth if tooth.number == 46)
    crown, curve = (molar.centre + 0.85 * (points - molar.centre) for points in (molar.crown.vertices, molar.curve))
    (milk,) = remeasured([replace(molar, number=85, crown=molar.crown.moved(crown), curve=curve)])
    np.testing.assert_allclose(sizes([milk]), 0.85 * sizes([molar]), atol=0.15)
    np.testing.assert_allclose(sizes([milk])[:, :2], 0.85 * sizes([molar])[:, :2], atol=0.1)
    assert not milk.partial and "mesiobuccal" in milk.landmarks.cusps


def test_every_number_has_a_mean_crown_of_its_jaw():
    for jaw, kinds in (("upper", range(7)), ("lower", range(7, 14))):
        assert {kind_of(number) for number in fdi.ALL_NUMBERS[jaw]} == set(kinds)


def test_a_tooth_of_which_only_a_corner_shows_is_partial(arch, teeth):
    mesh, numbers = arch
    molar = next(tooth for tooth in teeth if tooth.number == 46)
    hidden = (numbers == 46) & (lengths(mesh.centres - molar.landmarks.tip) > 4)
    assert [tooth.number for tooth in measured(mesh, np.where(hidden, 0, numbers)) if tooth.partial] == [46]


def test_two_crowns_under_one_number_are_not_a_whole_tooth(arch):
    mesh, numbers = arch
    assert [tooth.number for tooth in measured(mesh, np.where(numbers == 47, 46, numbers)) if tooth.partial] == [46]


def with_attachment(tooth, height_mm=1.0):
    """A block of 3 by 2 mm on its facial point."""
    crown = tooth.crown.subdivided()
    local = (crown.vertices - tooth.landmarks.facial) @ tooth.axes.T
    inside = (np.abs(local) < [1, 2, 1.5]).all(1)
    return replace(tooth, crown=crown.moved(crown.vertices + np.outer(inside * height_mm, tooth.axes[1])))


def test_the_facial_point_stays_on_the_enamel_under_an_attachment(teeth):
    stage = remeasured(list(map(with_attachment, teeth)))
    assert np.abs(sizes(stage) - sizes(teeth))[:, 0].mean() < 0.1
    for plain, bonded in zip(teeth, stage):
        if plain.number % 10 < 5:
            assert Surface(plain.crown).closest(bonded.landmarks.facial[None]).distances[0] < 0.3


def test_a_margin_that_does_not_go_round_its_crown_is_never_sure(teeth):
    loops = remeasured([replace(own, curve=own.curve[0] + 0.1 * (own.curve - own.curve[0])) for own in teeth])
    assert all(own.verdict.doubts == ("outline",) for own in loops) and not any(own.doubtful for own in teeth)


def test_a_real_molar_that_is_broken_down_is_not_whole(data):
    arch = read_labelled(data / "dental" / "test" / "001_upper.ply")
    partial = {tooth.number for tooth in measured(*in_arch_frame(arch)) if tooth.partial}
    assert 26 in partial <= {26, 27}


def test_real_measures_hold_under_other_simplification(real):
    for mesh, numbers, teeth in real:
        light = simplify(mesh, len(mesh.vertices) * 2 // 3)
        coarse = measured(light, numbers[Surface(mesh).closest(light.centres).faces])
        for one, other in zip(analyse_teeth(teeth).measures, analyse_teeth(coarse).measures):
            if one.unit == "mm" and one.value is not None:
                assert other.value == pytest.approx(one.value, abs=0.3 if "width" in one.key else 0.6), one.key


@given(st.integers(0, 10**6), st.sampled_from([0, 0.002, 0.05, 0.5, 1]), st.booleans())
def test_any_scrap_of_surface_gets_finite_measures_and_no_leaking_solid(seed, share, flat):
    rng = np.random.default_rng(seed)
    mesh = samples.plane(12, 9) if flat else samples.sphere(4, 2)
    numbers = rng.choice(fdi.ALL_NUMBERS["lower"], 2)[(mesh.centres[:, 0] > 2).astype(int)]
    teeth = measured(mesh, numbers * (rng.random(len(numbers)) < share))
    assert np.isfinite(sizes(teeth)).all() and (sizes(teeth) >= 0).all()
    for solid in closed_crowns(teeth).values():
        assert np.isfinite(solid.vertices).all() and not len(solid.rim)


def test_real_widths_agree_with_the_labelled_contacts(real):
    errors = []
    for mesh, numbers, teeth in real:
        contacts = labelled_contacts(mesh, numbers)
        for tooth in teeth:
            if tooth.number in contacts and lengths((contacts[tooth.number].mean(0) - tooth.centre)[:2]) < 1:
                errors.append(tooth.mesiodistal_mm - lengths(np.diff(contacts[tooth.number], axis=0)[0, :2]))
    assert len(errors) > 25 and np.abs(errors).mean() < 0.25 and abs(np.mean(errors)) < 0.1


@pytest.mark.parametrize("turn_deg", [-45, -20, 0, 30, 45])
def test_real_crowns_keep_their_sizes_when_turned_and_tipped(real, turn_deg):
    rng = np.random.default_rng(turn_deg + 45)
    for _, _, teeth in real:
        whole = [tooth for tooth in teeth if not tooth.partial]
        moved = remeasured([turned(tooth, turn_deg, 20, rng.uniform(0, 7)) for tooth in whole])
        assert len(whole) > 11
        np.testing.assert_allclose(sizes(moved)[:, 0], sizes(whole)[:, 0], atol=0.2)
        assert np.mean(np.abs(sizes(moved) - sizes(whole)) < 0.2) > 0.95


def test_real_crowns_as_closed_shells_keep_their_widths_through_stages_of_a_set_up(real):
    rng = np.random.default_rng(0)
    for _, _, teeth in real[:2]:
        solids = closed_crowns(teeth)
        shells = remeasured([replace(tooth, crown=solids[tooth.number]) for tooth in teeth if not tooth.partial])
        assert all(is_watertight(tooth.crown) for tooth in shells)
        assert abs((sizes(shells) - sizes(tooth for tooth in teeth if not tooth.partial))[:, 0].mean()) < 0.25
        for turn_deg, tip_deg in ((15, 7), (30, 14), (45, 20)):
            stage = remeasured([turned(tooth, turn_deg, tip_deg, rng.uniform(0, 7)) for tooth in shells])
            np.testing.assert_allclose(sizes(stage)[:, 0], sizes(shells)[:, 0], atol=0.2)


def test_the_recipe_recovers_a_crown_from_turned_copies(monkeypatch):
    monkeypatch.setattr(recipe, "POOLED", 4000)
    shapes = mean_crowns()
    turns = Rotation.from_rotvec(np.random.default_rng(0).normal(0, 0.1, (14, 3))).as_matrix()
    copies = recipe.Crowns(shapes.points[5] @ turns, shapes.normals[5] @ turns, shapes.contacts[5] @ turns)
    points, _, contacts, _ = recipe.mean_crown(copies, True)
    np.testing.assert_allclose(contacts, shapes.contacts[5], atol=0.3)
    np.testing.assert_allclose(np.ptp(points, axis=0), np.ptp(shapes.points[5], axis=0), atol=0.8)


def test_the_arch_gives_mesial_and_facial_on_both_sides():
    numbers = np.array([16, 11, 21, 26])
    found = axes.arch_axes(fdi.SLOT_CENTRES_MM[fdi.slots_of(numbers)], numbers)
    assert (found[[0, 3], 0, 1] > 0.9).all() and found[1, 0, 0] > 0.9 > -0.9 > found[2, 0, 0]
    assert found[0, 1, 0] < -0.9 and found[3, 1, 0] > 0.9 and (found[1:3, 1, 1] > 0.9).all()
