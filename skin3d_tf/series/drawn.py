"""An outline that a person drew round a lesion, and the measures that follow from it."""

from dataclasses import replace

import cv2
import numpy as np

from skin3d_tf.config import BOX_MARGIN_PX
from skin3d_tf.lesions.lesion import SIZES, Crop, Lesion
from skin3d_tf.lesions.outline import Outline, shape_measures
from skin3d_tf.lesions.second_look import BOX_MARGIN_MM
from skin3d_tf.tracking.appearance.change import Change, compare_diameters
from skin3d_tf.visit import Visit
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import tangent_axes

SIDE_PX = 96  # of the mask on which its shape is measured, about as fine as that of a found outline
MARGIN_PX = 4
SUBPIXEL_BITS = 4
LEAST_AREA_MM2 = 0.1  # a dot of a third of a millimetre
LARGEST_MM = 150.0  # from the lesion's middle; beyond that, skin is not flat enough to measure on
UNSCALED_CROP_MM = 20.0  # the usual width of a crop, for the noise of a size that has no scale
OF_SIZE = ("grew", "shrank")
CROSSED = 0.85  # a ring that encloses less of the area that it paints runs over itself


def _flat_mm(visit: Visit, lesion: int, points: np.ndarray) -> np.ndarray:
    """(k, 2): the points on the plane that touches the skin at the lesion, from its middle."""
    offsets_mm = (points - visit.points[lesion]) * visit.mm_per_unit
    return (offsets_mm @ tangent_axes(visit.normals[[lesion]])[0].T).astype("f4")


def _mask(ring_mm: np.ndarray) -> tuple[np.ndarray, float]:
    """The inside of a ring, and the millimetres in one of its pixels."""
    step_mm = float(np.ptp(ring_mm, axis=0).max()) / (SIDE_PX - 2 * MARGIN_PX)
    corners = np.rint(((ring_mm - ring_mm.min(0)) / step_mm + MARGIN_PX) * 2**SUBPIXEL_BITS).astype(np.int32)
    mask = cv2.fillPoly(np.zeros((SIDE_PX, SIDE_PX), np.uint8), [corners], 1, shift=SUBPIXEL_BITS)
    return mask.view(bool), step_mm


def check(visit: Visit, lesion: int, points: np.ndarray) -> None:
    """Raise `InputError` unless (k, 3) points of the scan make one ring round this lesion."""
    if np.linalg.norm(points - visit.points[lesion], axis=1).max() * visit.mm_per_unit > LARGEST_MM:
        raise InputError("a point lies far from the lesion; click close along its edge")
    ring_mm = _flat_mm(visit, lesion, points)
    if (area_mm2 := cv2.contourArea(ring_mm)) < LEAST_AREA_MM2:
        raise InputError("these points enclose nothing; click round the lesion, in one direction")
    mask, step_mm = _mask(ring_mm)
    if area_mm2 < CROSSED * mask.sum() * step_mm**2:
        raise InputError("the outline crosses itself; click round the lesion, in one direction")
    if -cv2.pointPolygonTest(ring_mm, (0, 0), measureDist=True) > visit.diameters_mm[lesion] / 2:
        raise InputError("the outline does not go round this lesion")


def _box(visit: Visit, lesion: Lesion, points: np.ndarray, longest_mm: float) -> list[float] | None:
    """With the margin that a found one has. In a texture, where a seam may cut the ring, it keeps its middle."""
    if visit.source.is_photograph:
        margin_px = BOX_MARGIN_MM / visit.mm_per_unit
        return [*(points[:, :2].min(0) - margin_px).tolist(), *(points[:, :2].max(0) + margin_px).tolist()]
    if not lesion.box or not lesion.measures.get("texel_mm"):
        return lesion.box
    middle = np.reshape(lesion.box, (2, 2)).mean(0)
    half_px = longest_mm / 2 / lesion.measures["texel_mm"] + BOX_MARGIN_PX
    return [*(middle - half_px).tolist(), *(middle + half_px).tolist()]


def outlined(visit: Visit, lesion: int, points: np.ndarray) -> Lesion:
    """A lesion with the sizes, the shape and the box of a drawn ring. Its place and its colours stay."""
    found = visit.lesions[lesion]
    ring_mm = _flat_mm(visit, lesion, points)
    mask, step_mm = _mask(ring_mm)
    area_mm2 = cv2.contourArea(ring_mm)
    longest_mm = float(np.linalg.norm(ring_mm - ring_mm[:, None], axis=2).max())
    shape = shape_measures(Outline(mask, area_mm2 / step_mm**2, np.zeros(3), np.zeros(3)))
    measures = {name: shape[name] for name in ("irregularity", "asymmetry")}
    if visit.scaled:
        measures |= dict(zip(SIZES, (2 * np.sqrt(area_mm2 / np.pi), longest_mm, area_mm2)))
    return replace(
        found,
        point=visit.points[lesion].tolist(),
        box=_box(visit, found, points, longest_mm),
        measures=found.measures | {name: round(float(value), 3) for name, value in measures.items()},
        drawn=points.tolist(),
    )


def in_crop(lesion: Lesion, mm_per_unit: float, middle_mm: np.ndarray, sides_mm: np.ndarray) -> list[list[float]]:
    """Its outline as `Crop.outline`, in the crop with this middle and these (2, 3) sides."""
    offsets_mm = np.array(lesion.edge) * mm_per_unit - middle_mm
    return (offsets_mm @ np.linalg.pinv(sides_mm) + 0.5).round(4).tolist()


def resized(change: Change, before: Crop, after: Crop) -> Change:
    """A change whose size is that of the outlines drawn on two aligned crops. What else it says stays."""
    sides_mm = before.width_mm or UNSCALED_CROP_MM
    diameters_mm = [
        2 * sides_mm * np.sqrt(cv2.contourArea(np.array(crop.outline, "f4")) / np.pi) for crop in (before, after)
    ]
    by_hand = compare_diameters(float(diameters_mm[0]), float(diameters_mm[1]), scale=1)
    kinds = (*by_hand.kinds, *(kind for kind in change.kinds if kind not in OF_SIZE))
    regions = tuple(region for region in change.regions if region.kind not in OF_SIZE)
    return replace(change, kinds=kinds, ratio=by_hand.ratio, regions=regions)
