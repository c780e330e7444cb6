"""List a lesion that the detector passed over, at a place that another visit or a person points to."""

import numpy as np

from skin3d_tf.config import BOX_MARGIN_PX, FINEST_MM_PER_PIXEL
from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.lesions.measure import GUESSING_MM_PER_PIXEL, PATCH_PX, measure_all_on_scan, measure_in_photograph
from skin3d_tf.lesions.outline import guess_radius
from skin3d_tf.skin.scans import BodyScan, Photograph
from skin3d_tf.skin.skins import PhotographedSkin

BOX_MARGIN_MM = BOX_MARGIN_PX * FINEST_MM_PER_PIXEL  # in a photograph
USUAL_DIAMETER_MM = 3.0


def lesions_on_scan(
    scan: BodyScan, mm_per_unit: float, points: np.ndarray, diameters_mm: list[float | None], found_by: str
) -> list[Lesion]:
    """Measured lesions without ids, at points (k, 3) of the scan. The diameters are rough, if they are known."""
    lesions = [Lesion("", found_by, point=point) for point in points.tolist()]
    if not (atlas := scan.atlas(mm_per_unit)):
        return lesions
    return measure_all_on_scan(lesions, atlas, mm_per_unit, diameters_mm, recentre=False)


def _radius_px(photograph: Photograph, mm_per_pixel: float, centre: np.ndarray) -> float:
    """The rough radius of whatever is darkest about a pixel."""
    steps = GUESSING_MM_PER_PIXEL * np.eye(3)[None, :2]
    patch = PhotographedSkin(photograph, mm_per_pixel).patches(
        np.array([[*centre, 0]]) * mm_per_pixel, steps, PATCH_PX
    )[0]
    return guess_radius(patch) * GUESSING_MM_PER_PIXEL / mm_per_pixel


def lesions_in_photograph(
    photograph: Photograph,
    mm_per_pixel: float,
    points: np.ndarray,
    diameters_mm: list[float | None],
    found_by: str,
    *,
    scaled: bool,
) -> list[Lesion]:
    """Likewise, at pixels (k, 2 or 3). Unless it is `scaled`, `mm_per_pixel` is a guess and gives no sizes."""
    margin_px = BOX_MARGIN_MM / mm_per_pixel
    lesions = []
    for centre, diameter_mm in zip(points[:, :2], diameters_mm):
        half = margin_px + (
            diameter_mm / 2 / mm_per_pixel if diameter_mm else _radius_px(photograph, mm_per_pixel, centre)
        )
        lesion = Lesion("", found_by, None, 0, [*(centre - half).tolist(), *(centre + half).tolist()])
        lesions.append(measure_in_photograph(lesion, photograph.image, mm_per_pixel if scaled else None, margin_px))
    return lesions
