"""Photographs of skin without freckles."""

import cv2
import numpy as np
import pytest

from skin3d_tf.skin.scans import Photograph
from skin3d_tf.skin.skins import PhotographedSkin
from skin3d_tf.tracking.register.features import with_grain
from skin3d_tf.tracking.register.warp import Warp
from tests.freckles import PIXEL_MM, photograph, pixels, plain_skin, view


def register(folder, images, cameras):
    paths = [photograph(folder / f"{k}.jpg", *own, seed=k) for k, own in enumerate(zip(images, cameras))]
    return with_grain(*(PhotographedSkin(Photograph(path), PIXEL_MM) for path in paths), Warp.empty())


@pytest.mark.parametrize("tone", [(225, 180, 155), (85, 55, 42)], ids=["light", "dark"])
def test_plain_skin_is_aligned_to_a_part_of_a_millimetre(tmp_path, tone):
    cameras = view(), view(2.0, 1.2, (15, -10), lean=0.001)
    warp = register(tmp_path, [plain_skin({}, tone=tone)] * 2, cameras)
    true = pixels(cameras[1] @ np.linalg.inv(cameras[0]), warp.points[:, :2] / PIXEL_MM) * PIXEL_MM
    assert len(warp) > 1000
    assert np.quantile(np.linalg.norm(warp.reach[:, :2] - true, axis=1), 0.99) < 0.3


def test_two_people_before_one_warm_backdrop_share_no_skin(tmp_path):
    backdrop = plain_skin({}, seed=9)
    person = cv2.circle(np.zeros((*backdrop.shape[:2], 1)), (520, 520), 300, 1, -1) > 0
    images = [np.where(person, plain_skin({}, seed), backdrop) for seed in (1, 2)]
    assert not register(tmp_path, images, [view(), view(0.02)])


def test_a_picture_without_skin_shares_none(tmp_path):
    assert not register(tmp_path, [plain_skin({}), plain_skin({}, tone=(90, 120, 160))], [view(), view()])
