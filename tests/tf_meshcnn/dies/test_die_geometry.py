import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from tests import samples
from tests.tf_meshcnn.dies import shapes
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.dies import prepare
from tf_meshcnn.dies.data.examples import closed
from tf_meshcnn.dies.evaluation import Score, compare, figures_of
from tf_meshcnn.dies.find import find_finish_line
from tf_meshcnn.dies.finding import ridge
from tf_meshcnn.dies.insertion import insertion_axis, undercut_degrees
from tf_meshcnn.dies.regions import heights_above
from tf_meshcnn.dies.sections import SAMPLE_MM, Slicer
from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.clipping import clipped
from tf_meshcnn.mesh.core import Mesh, join
from tf_meshcnn.mesh.surface import Surface

UP = np.array([0.0, 0.0, 1.0])
BALL = samples.sphere(5, 4)
seeds = st.integers(0, 10_000)


@given(st.floats(-4, 4), seeds)
def test_clipping_a_ball_leaves_a_cap_of_archimedes_area(height, seed):
    direction = Rotation.random(rng=seed).apply(UP)
    cap = clipped(BALL, BALL.vertices @ direction - height)
    assert cap.areas.sum() == pytest.approx(2 * np.pi * 5 * (5 - height), rel=0.01)
    assert cap.vertices[cap.rim[:, 0]] @ direction == pytest.approx(height, abs=0.01)
    assert (np.sum(cap.face_normals * cap.centres, 1) > 0).all()


def test_heights_are_positive_on_the_left_and_a_hole_does_not_leak():
    holed = BALL.subset(np.linalg.norm(BALL.centres - [4, 0, 3], axis=1) > 0.6)
    line = shapes.circle(4, 3)
    true = 5 * (np.arccos(3 / 5) - np.arccos(np.clip(holed.vertices[:, 2] / 5, -1, 1)))
    clear = np.abs(true) > 0.02
    assert heights_above(Surface(BALL), line).max() == pytest.approx(true.max(), rel=0.1)
    assert (np.sign(heights_above(Surface(holed), line)) == np.sign(true))[clear].all()
    assert (np.sign(heights_above(Surface(holed), line[::-1])) == -np.sign(true))[clear].all()


def test_a_wall_that_touches_the_line_is_not_taken_for_the_preparation():
    wall = Mesh(np.array([[3.999, -3, 0], [3.999, 0, 9], [3.999, 3, 0]]), np.array([[0, 1, 2]]))
    heights = heights_above(Surface(join([BALL, wall])), shapes.circle(4, 3))
    assert (heights[-3:] < 0).all() and heights.max() > 4


@pytest.mark.parametrize("step", [0.07, 0.5])
def test_sections_have_the_profiles_slopes_at_any_density(step):
    cone_on_a_tube = shapes.turned([(4, -3), (4, 0), (2, 2)], step)
    sections = Slicer(cone_on_a_tube).sections(shapes.circle(4, -0.3), UP, 1.0)
    columns, misses = sections.columns_of(shapes.circle(4, 0))
    assert sections.known.all() and misses.max() < SAMPLE_MM
    assert np.degrees(sections.slopes[:, :12]) == pytest.approx(45, abs=1)
    assert np.degrees(sections.slopes[:, 16:]) == pytest.approx(0, abs=1)
    assert sections.at(columns)[:, 2] == pytest.approx(0, abs=0.01)


def test_a_section_stops_at_a_rim():
    sections = Slicer(shapes.turned([(4, -0.42), (4, 3)])).sections(shapes.circle(4, 0), UP, 1.0)
    assert (sections.known == (sections.offsets_mm < 0.42)).all()
    assert sections.slopes == pytest.approx(0, abs=0.01)


@given(seeds)
def test_the_path_lies_between_samples_bridges_a_gap_and_ignores_a_speck(seed):
    rng = np.random.default_rng(seed)
    true = 25 + 4 * np.sin(np.linspace(0, 2 * np.pi, 120, endpoint=False) + rng.uniform(0, 6))
    scores = np.maximum(-0.5 * (np.arange(57) - true[:, None]) ** 2, -6)
    scores[rng.integers(120), 50] = 8
    gap = (rng.integers(120) + np.arange(4)) % 120
    scores[gap] = 0
    errors = np.abs(ridge.best_path(scores) - true)
    assert np.median(errors) < 0.1 and errors.max() < 1


@given(seeds)
def test_the_axis_of_a_tapered_stump_is_its_own_even_if_the_line_slants(seed):
    stump = shapes.turned([(4, -3), (3.6, 5), (0.01, 5)], 0.5, 60)
    slanted = clipped(stump, stump.vertices @ [0.5, 0, 1])
    turn = Rotation.random(rng=seed)
    axis = insertion_axis(slanted.moved(turn.apply(slanted.vertices.copy())))
    assert np.degrees(np.arccos(axis @ turn.apply(UP))) < 1.5
    assert not undercut_degrees(turn.apply(slanted.face_normals), axis).any()


def test_an_overhang_is_measured_in_degrees():
    funnel = shapes.turned([(3, 0), (3 + np.tan(np.radians(10)), 1)])
    assert undercut_degrees(funnel.face_normals, UP) == pytest.approx(10, abs=0.1)


def test_the_slivers_that_close_a_die_do_not_use_up_the_coarse_mesh():
    shut = closed(shapes.die(step=0.4, around=1000), np.array([0, 0, -6.0]))
    coarse = prepare.coarse_mesh(shut)
    assert len(coarse.vertices) <= prepare.COARSE_VERTICES
    assert Surface(coarse).closest(shapes.circle()).distances.max() < 0.2


@given(seeds)
def test_principal_coordinates_forget_the_pose(seed):
    points = np.random.default_rng(0).gamma(2, [1, 2, 3], (200, 3))
    moved = Rotation.random(rng=seed).apply(points) + seed
    assert prepare.principal_coordinates(moved) == pytest.approx(prepare.principal_coordinates(points), abs=1e-6)


@pytest.mark.parametrize("units, mm", [("mm", 1), ("cm", 10), ("m", 1000), ("in", 25.4)])
def test_units_and_winding_are_inferred(units, mm):
    mesh = shapes.die(step=1, around=24)
    die = prepare.prepare(mesh.moved(mesh.vertices / mm).flipped())
    assert die.units == units
    assert die.mesh.area_vectors.sum(0)[2] == pytest.approx(np.pi * 8**2, rel=0.02)


@pytest.mark.parametrize("units, mm", [("mm", 1), ("cm", 10), ("m", 1000), ("in", 25.4)])
def test_an_arch_is_not_taken_for_a_die_in_smaller_units(arch, units, mm):
    mesh = arch[0]
    cast = prepare.prepare(mesh.moved(mesh.vertices / mm).flipped())
    assert cast.units == units
    assert cast.mesh.area_vectors.sum(0) == pytest.approx(mesh.area_vectors.sum(0), rel=0.01, abs=1)


def test_each_shell_is_wound_outwards_by_itself_and_crumbs_are_dropped():
    one = shapes.die(step=1, around=24)
    crumb = samples.sphere(0.5, 1)
    cast = prepare.prepare(join([one, one.moved(one.vertices + np.array([20, 0, 0])).flipped(), crumb]))
    assert [shell.area_vectors.sum(0)[2] for shell in cast.shells] == pytest.approx([np.pi * 8**2] * 2, rel=0.02)


@pytest.mark.parametrize("near", [[1, 2], [1, 2, float("nan")], ["a", "b", "c"], [90, 0, 0]])
def test_a_bad_point_is_refused(near):
    with pytest.raises(InputError, match="--near"):
        find_finish_line(shapes.die(step=1, around=24), near=near)


def test_scores_of_known_lines():
    assert curves.axis_of(shapes.circle()[::-1]) == pytest.approx(-UP)
    close = compare(shapes.circle(), shapes.circle(height=0.15), 0.9)
    assert (close.missed_mm, close.hausdorff_mm, close.mean_mm) == pytest.approx((0.15,) * 3, abs=1e-3)
    wrong = compare(shapes.circle(), shapes.circle(height=0.5), 0.9)
    figures = figures_of([close, close, wrong, Score()])
    expected = {"within_200um": 0.5, "within_100um": 0, "sure": 0.75, "sure_and_wrong": 0.25, "refused": 0.25}
    assert {name: figures[name] for name in expected} == expected
