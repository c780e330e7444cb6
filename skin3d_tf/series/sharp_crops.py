"""A close-up's aligned crop as a person wants to see it: with all its detail."""

from dataclasses import replace

import cv2
import numpy as np

from skin3d_tf.lesions.fine_outline import is_close_up
from skin3d_tf.lesions.lesion import Crop, Lesion
from skin3d_tf.lesions.measure import make_crop
from skin3d_tf.skin.skins import PhotographedSkin, Skin

SIDE_PX = 448  # sharp at the size that the page gives it, and on paper


def sharpened(crop: Crop, skin: Skin, lesion: Lesion, middle_mm: np.ndarray, sides_mm: np.ndarray) -> Crop:
    """The crop with this middle and these (2, 3) sides. It is left as it is unless the lesion is seen close up."""
    if not isinstance(skin, PhotographedSkin) or not lesion.edge:
        return crop
    if not is_close_up(float(np.ptp(lesion.edge, axis=0).max()), skin.photograph.image):
        return crop
    steps = sides_mm[:, :2] / SIDE_PX / skin.mm_per_pixel
    reduction = max(int(np.linalg.norm(steps[0])), 1)
    corner = middle_mm[:2] / skin.mm_per_pixel - steps.sum(0) * (SIDE_PX - 1) / 2
    matrix = np.c_[steps.T, corner] / reduction - [0, 0, 0.5]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(skin.photograph.reduced(reduction), matrix, (SIDE_PX, SIDE_PX), flags=flags)
    return replace(make_crop(patch, crop.width_mm), outline=crop.outline)
