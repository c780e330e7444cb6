import cv2
import numpy as np

from skin3d_tf.skin import lines
from skin3d_tf.skin.lines import HAIR, lines_in, shaven
from tests.samples import SKIN, skin_image

PIXEL_MM = 0.2


def test_a_hair_is_painted_over_and_woven_cloth_is_left():
    image = skin_image(300, [])
    cv2.line(image, (20, 40), (280, 60), (60, 40, 30), 2)
    cloth = np.s_[160:260, 100:200]
    image[cloth][::3] = (60, 40, 30)
    assert lines_in(image, PIXEL_MM, HAIR)[cloth].mean() > 0.9
    painted = shaven(image, PIXEL_MM)
    np.testing.assert_allclose(painted[50, 150], SKIN, atol=8)
    np.testing.assert_array_equal(painted[cloth], image[cloth])


def test_a_large_picture_has_the_same_lines_in_parts_as_whole(monkeypatch):
    image = skin_image(700, [])
    for start in np.random.default_rng(0).integers(0, 700, (12, 2)).tolist():
        cv2.line(image, start, (start[0] + 50, start[1] + start[0] % 90), (60, 40, 30), 2)
    in_parts = lines_in(image, PIXEL_MM, HAIR), shaven(image, PIXEL_MM)
    monkeypatch.setattr(lines, "WHOLE_PX", 700)
    assert in_parts[0].sum() > 2000
    np.testing.assert_array_equal(in_parts[0], lines_in(image, PIXEL_MM, HAIR))
    np.testing.assert_allclose(in_parts[1], shaven(image, PIXEL_MM).astype(int), atol=1)
