"""The preparation report, on stumps whose measures are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from experiments.lathe import stump
from tests import samples
from tests.tf_meshcnn.dies import shapes
from tf_meshcnn.dies.find import find_case
from tf_meshcnn.dies.measuring.report import common_axis, degrees_between, report_on
from tf_meshcnn.dies.measuring.room import Bite
from tf_meshcnn.dies.prepare import Cast
from tf_meshcnn.dies.result import FinishLine
from tf_meshcnn.dies.sections import Slicer
from tf_meshcnn.mesh.clipping import clipped
from tf_meshcnn.mesh.core import join

UP = np.array([0.0, 0.0, 1.0])


def ball(centre, radius=5.0):
    return shapes.shifted(samples.sphere(radius, 4), centre)


def report(mesh, *others, line=None):
    """With the line given, so that only the measuring is tested."""
    cast = Cast((mesh, *others), "mm")
    line = shapes.circle() if line is None else line
    return report_on(FinishLine(cast.die(0), Slicer(mesh), line, np.zeros(len(line)), 1.0), cast)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.floats(4, 30), st.floats(3, 6), st.floats(0.5, 1.3), st.floats(0.6, 2), st.integers(0, 99))
def test_known_measures_come_back_from_the_scan_alone(convergence_deg, height, shoulder, clearance, seed):
    scan = join([stump(convergence_deg, height, shoulder), ball([0.5, 0, height + clearance + 5])])
    (one,) = find_case(scan.moved(Rotation.random(rng=seed).apply(scan.vertices.copy()))).preparations
    assert one.report.walls.convergences_deg == pytest.approx(convergence_deg, abs=1)
    assert one.report.height_mm == pytest.approx(height, abs=0.05)
    assert np.median(one.report.walls.shoulders_mm) == pytest.approx(shoulder, abs=0.05)
    assert one.report.clearance.least_mm == pytest.approx(clearance, abs=0.05)


@pytest.mark.parametrize("convergence_deg", [4, 17, 30])
def test_a_tall_slender_stump_on_a_wide_shoulder_is_found(convergence_deg):
    (one,) = find_case(stump(convergence_deg, 6, 1.3)).preparations
    assert shapes.off_the_circle(one.line.line_mm).max() < 0.15


def test_an_oval_stump_has_another_convergence_and_shoulder_each_way():
    squeeze = np.array([1, 0.6, 1])
    mesh = stump(20)
    walls = report(mesh.moved(mesh.vertices * squeeze), line=shapes.circle() * squeeze).walls
    across = walls.outwards[:, 1].argmax()
    assert walls.convergences_deg[[0, across]] == pytest.approx(
        [20, 2 * np.degrees(np.arctan(0.6 * np.tan(np.radians(10))))], abs=0.5
    )
    assert walls.shoulders_mm[[0, across]] == pytest.approx([0.9, 0.54], abs=0.02)


def test_a_stump_without_walls_has_no_convergence():
    walls = report(shapes.turned([*shapes.BASE, (0.01, 2)])).walls
    assert np.isnan(walls.convergences_deg).all() and np.isnan(walls.shoulders_mm).all()


def test_a_neighbour_over_the_line_blocks_the_path_and_tilts_the_axis_within_the_taper():
    leaning = report(stump(20), ball([shapes.RADIUS + 2.7, 0, 4], 3))
    assert leaning.along(UP).blocked_mm == pytest.approx(0.3, abs=0.03)
    assert leaning.clearance.bite is Bite.NO_ANTAGONIST and leaning.clearance.least_mm is None
    assert leaning.seating.axis[0] < -0.05
    assert leaning.seating.blocked_mm < 0.05 and leaning.seating.undercut_mm2 < 0.5


@pytest.mark.parametrize("shift", [[0.05, 0, 0.05], [0.3, 0.1, 0]])
def test_a_second_scan_of_the_die_is_neither_neighbour_nor_antagonist(shift):
    doubled = report(stump(), shapes.shifted(stump(step=0.5, around=50), shift))
    assert doubled.clearance.bite is Bite.NO_ANTAGONIST and doubled.seating.blocked_mm is None


def roof(height):
    flat = samples.plane(40, 40).flipped()
    return shapes.shifted(flat, UP * height - flat.vertices.mean(0))


@pytest.mark.parametrize(
    "lift, bite", [(0, Bite.CLOSED), (2, Bite.UNPROVEN), (9, Bite.UNPROVEN), (-1.3, Bite.SUNK), (-4.5, Bite.SUNK)]
)
def test_a_bite_is_closed_only_where_a_tooth_touches(lift, bite):
    found = report(stump(), roof(6.5 + lift), ball([10, 0, 2.5], 4))
    assert found.clearance.bite is bite and found.clearance.least_mm == pytest.approx(1.5 + lift, abs=0.02)
    assert not found.seating.blocked_mm


def test_the_stump_itself_proves_no_bite():
    cusped = shapes.turned([*shapes.BASE, (3.6, 0), (3.1, 5), (0.01, 4)])
    assert report(cusped, roof(5.3)).clearance.bite is Bite.UNPROVEN


def test_a_hole_in_the_antagonist_is_named_and_has_no_inside():
    dome = ball([0, 0, 11])
    clearance = report(stump(), clipped(dome, dome.vertices[:, 2] - 7)).clearance
    assert clearance.bite is Bite.INCOMPLETE and clearance.least_mm == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("convergence_deg", [0, -2, -8])
def test_parallel_and_undercut_walls_keep_their_axis(convergence_deg):
    found = report(stump(convergence_deg))
    assert degrees_between(found.line.axis, UP) < 0.5 and found.height_mm == pytest.approx(5, abs=0.05)
    assert found.walls.convergences_deg == pytest.approx(convergence_deg, abs=0.5)


def test_a_line_just_under_the_edge_makes_no_undercut():
    assert report(stump(), line=shapes.circle(4.47, -0.07)).seating.undercut_mm2 == 0


def test_a_stump_whose_top_was_not_scanned_has_no_height():
    mesh = stump()
    assert np.isnan(report(clipped(mesh, 3.5 - mesh.vertices[:, 2])).height_mm)


def test_an_antagonist_that_cuts_into_the_stump_gives_a_negative_clearance():
    assert report(stump(), ball([0, 0, 9.6])).clearance.least_mm == pytest.approx(-0.4, abs=0.03)


@pytest.mark.parametrize("apart_deg, fits", [(8, True), (24, False)])
def test_a_common_axis_lies_between_two_stumps(apart_deg, fits):
    reports = []
    for side in (-1, 1):
        turn = Rotation.from_euler("y", side * apart_deg / 2, degrees=True)
        mesh = stump()
        reports.append(report(mesh.moved(turn.apply(mesh.vertices.copy())), line=turn.apply(shapes.circle())))
    axis = common_axis(reports)
    assert (sum(one.along(axis).undercut_mm2 for one in reports) < 0.5) == fits
    assert degrees_between(axis, UP) < 1
