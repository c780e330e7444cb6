import cv2
import pytest

from skin3d_tf.tracking.change import Viewing, compare_patches, unlit
from tests import samples

STEP_MM = 0.3
SIDE_PX = 65


def patch(diameter_mm):
    return samples.skin_image(SIDE_PX, [(SIDE_PX / 2, SIDE_PX / 2, diameter_mm / STEP_MM)], (185, 135, 110))


@pytest.mark.parametrize("ratio", [1, 1.35])
@pytest.mark.parametrize("ring", [(32, 32, 24), (38, 28, 25), (60, 50, 17)], ids=["around", "off centre", "beside"])
def test_thick_black_ink_near_a_faint_lesion_is_no_change_and_hides_none(ring, ratio):
    *centre, radius = ring
    marked = cv2.circle(patch(5 * ratio), centre, radius, (20, 18, 30), 5, cv2.LINE_AA)
    change = compare_patches(unlit(patch(5)), unlit(marked), Viewing(STEP_MM, 5 * ratio))
    assert change.ratio == pytest.approx(ratio, abs=0.06)
    assert change.kinds == (("grew",) if ratio > 1 else ())


def test_a_lesion_that_is_written_over_is_not_compared():
    crossed = cv2.line(patch(5), (4, 30), (60, 35), (20, 18, 30), 5, cv2.LINE_AA)
    assert not compare_patches(unlit(patch(5)), unlit(crossed), Viewing(STEP_MM, 5)).compared
