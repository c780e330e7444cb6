import cv2
import numpy as np
import pytest

from skin3d_tf.detection.boxes import Found
from skin3d_tf.detection.views import VIEWS, in_views
from skin3d_tf.synthesis.backdrops import lone_spots
from tests import samples


@pytest.mark.parametrize(("height", "width", "searches"), [(60, 100, 1), (190, 70, 2), (300, 90, 8)])
def test_every_view_gives_the_box_where_it_is_and_small_views_share_a_tile(height, width, searches):
    image = np.zeros((height, width, 3), np.uint8)
    image[30:37, 41:45] = 255
    searched = []

    def white_boxes(picture):
        searched.append(picture)
        extents = cv2.connectedComponentsWithStats(picture[..., 0].copy())[2][1:]
        return Found(np.c_[extents[:, :2], extents[:, :2] + extents[:, 2:4]], np.ones(len(extents)))

    finds = in_views(image, VIEWS, cv2.BORDER_REPLICATE, white_boxes, 512)
    assert [found.boxes.tolist() for found in finds] == [[[41, 30, 45, 37]]] * len(VIEWS)
    assert len(searched) == searches


def test_a_lone_spot_may_be_a_mole_and_the_end_of_a_line_may_not():
    image = samples.skin_image(200, [(50, 50, 12), (100, 150, 12)])
    cv2.line(image, (100, 150), (190, 150), (120, 76, 58), 5)
    spots = lone_spots(image)
    assert spots[50, 50] and not spots[100:].any()
