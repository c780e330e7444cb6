import cv2
import pytest

from skin3d_tf.tracking.appearance.difference import Viewing, difference_of
from skin3d_tf.tracking.appearance.obstacles import UNDER_CLOTH, Portrait
from skin3d_tf.tracking.appearance.verdict import judge
from tests import samples

STEP_MM = 0.3
SIDE_PX = 65


def patch(diameter_mm):
    return samples.skin_image(SIDE_PX, [(SIDE_PX / 2, SIDE_PX / 2, diameter_mm / STEP_MM)], (185, 135, 110))


def compared(before, after, diameter_mm):
    return judge([difference_of(before, after, Viewing(STEP_MM, diameter_mm))])[0]


@pytest.mark.parametrize("ratio", [1, 1.35])
@pytest.mark.parametrize("ring", [(32, 32, 24), (38, 28, 25), (60, 50, 17)], ids=["around", "off centre", "beside"])
def test_thick_black_ink_near_a_faint_lesion_is_no_change_and_hides_none(ring, ratio):
    *centre, radius = ring
    marked = cv2.circle(patch(5 * ratio), centre, radius, (20, 18, 30), 5, cv2.LINE_AA)
    change = compared(patch(5), marked, 5 * ratio)
    assert change.ratio == pytest.approx(ratio, abs=0.06)
    assert change.kinds == (("grew",) if ratio > 1 else ())


def test_a_lesion_that_is_written_over_is_not_compared():
    crossed = cv2.line(patch(5), (4, 30), (60, 35), (20, 18, 30), 5, cv2.LINE_AA)
    assert not compared(patch(5), crossed, 5).compared


CLOTHS = {"white": (240, 238, 232), "red": (150, 10, 15), "blue": (70, 90, 150), "black": (35, 33, 36)}


@pytest.mark.parametrize("ratio", [1, 1.35])
@pytest.mark.parametrize("colour", CLOTHS)
@pytest.mark.parametrize("ends", [((2, -20), (2, 90)), ((-30, 42), (42, -30))], ids=["beside", "across a corner"])
def test_cloth_near_a_lesion_is_no_change_and_hides_none(ends, colour, ratio):
    clothed = cv2.line(patch(4 * ratio), *ends, CLOTHS[colour], 28, cv2.LINE_AA)
    change = compared(patch(4), clothed, 4 * ratio)
    assert change.ratio == pytest.approx(ratio, abs=0.06)
    assert change.kinds == (("grew",) if ratio > 1 else ())


@pytest.mark.parametrize("colour", CLOTHS)
def test_a_lesion_that_is_partly_under_a_strap_is_not_compared(colour):
    covered = cv2.line(patch(5), (10, -10), (32, 75), CLOTHS[colour], 15, cv2.LINE_AA)
    assert not compared(patch(5), covered, 5).compared


@pytest.mark.parametrize("colour", CLOTHS)
def test_a_broad_lesion_of_any_colour_is_not_cloth(colour):
    lesion = cv2.circle(patch(1), (32, 32), 14, CLOTHS[colour], cv2.FILLED)
    assert not Portrait.of(lesion, STEP_MM, 3).obstacles[UNDER_CLOTH].any()


def test_a_pen_ring_that_runs_along_the_edge_is_not_cloth():
    ringed = cv2.circle(patch(4), (32, 32), 30, (40, 35, 70), 7, cv2.LINE_AA)
    assert not Portrait.of(ringed, STEP_MM, 4).obstacles[UNDER_CLOTH].any()
