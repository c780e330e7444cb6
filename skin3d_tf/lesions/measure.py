"""Measure lesions, on a scan or in a photograph, and keep their crops."""

import base64
import threading
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from skin3d_tf.config import BOX_MARGIN_PX
from skin3d_tf.lesions.fine_outline import ZOOM, finer, is_close_up
from skin3d_tf.lesions.lesion import COLOURS, Crop, Lesion
from skin3d_tf.lesions.outline import Outline, find_outline, guess_radius, shape_measures, to_lab
from skin3d_tf.skin.atlas import Atlas
from skin3d_tf.skin.images import encode
from tf_meshcnn.app.running.progress import progress

PATCH_PX = 72
WIDTHS_MM = (9.0, 18.0, 36.0, 72.0, 144.0)
FRAME_REACH_MM = 2.5  # the skin's normal is averaged this far
GUESSING_MM_PER_PIXEL = 0.5
MOST_CORNERS = 64  # of the outline that a lesion keeps
# Each of its many small steps hands over the interpreter, so two scans at once take half as long again as in turn.
_OUTLINING = threading.Lock()


def make_crop(patch: np.ndarray, width_mm: float | None) -> Crop:
    """A uint8 square, which shows `width_mm` of skin, as a lesion keeps it."""
    return Crop(base64.b64encode(encode(patch, "JPEG", 85)).decode(), width_mm)


def patch_width(diameter_mm: float, texel_mm: float) -> float:
    """Room for the lesion and a ring of skin, no finer than the texture is."""
    return next((w for w in WIDTHS_MM if w >= 2.1 * diameter_mm and w >= 0.3 * texel_mm * PATCH_PX), WIDTHS_MM[-1])


def _measures(outline: Outline | None, step_mm: float | None) -> dict[str, float]:
    if outline is None:
        return {}
    shape = shape_measures(outline)
    longest = shape.pop("longest")
    colour = to_lab(outline.colour)
    skin = to_lab(outline.skin)
    values = shape | dict(zip(COLOURS, [*colour, *skin])) | {"contrast": np.linalg.norm(colour - skin)}
    if step_mm:
        values |= {"diameter_mm": 2 * outline.radius * step_mm, "longest_mm": longest * step_mm}
        values["area_mm2"] = outline.area * step_mm**2
    return {name: round(float(value), 3) for name, value in values.items()}


def _traced(outline: Outline | None, middle: np.ndarray, steps: np.ndarray) -> list[list[float]]:
    """An outline's corners in the scan's frame, from its patch's `middle` (3,) and the `steps` (2, 3) of its pixels."""
    return (middle + outline.border[:: 1 + len(outline.border) // MOST_CORNERS] @ steps).tolist() if outline else []


def _guessed(
    diameters_mm: Sequence[float | None], atlas: Atlas, points: np.ndarray, steps_of_a_mm: np.ndarray
) -> np.ndarray:
    diameters = np.array(diameters_mm, float)
    unknown = np.flatnonzero(np.isnan(diameters))
    patches = atlas.patches(points[unknown], GUESSING_MM_PER_PIXEL * steps_of_a_mm[unknown], PATCH_PX)
    diameters[unknown] = [2 * guess_radius(patch) * GUESSING_MM_PER_PIXEL for patch in patches]
    return diameters


def _boxed(lesion: Lesion, atlas: Atlas, sheet: int, pixel: np.ndarray, rough_mm: float) -> Lesion:
    half = lesion.measures.get("longest_mm", rough_mm) / 2 / max(lesion.measures["texel_mm"], 1e-3) + BOX_MARGIN_PX
    box = np.clip([pixel - half, pixel + half], 0, atlas.sheets[sheet].image.shape[1::-1])
    return replace(lesion, texture=int(sheet), box=box.ravel().tolist())


def measure_all_on_scan(
    lesions: Sequence[Lesion], atlas: Atlas, mm_per_unit: float, diameters_mm: Sequence[float | None], *, recentre: bool
) -> list[Lesion]:
    """Outline each lesion on its skin laid flat.

    Args:
        lesions: each has a point. Measures that it has already are kept.
        atlas: the scan.
        mm_per_unit: the scan's unit.
        diameters_mm: each one's rough size, or None where that is not known.
        recentre: whether to move each point to the middle of its outline.

    Returns:
        The lesions with their measures, crops and boxes. One that lies on no texture is unchanged.
    """
    if not lesions:
        return []
    hits = atlas.surface.closest(np.array([lesion.point for lesion in lesions], float))
    sheets, pixels = atlas.to_pixels(hits)
    textured = np.flatnonzero(sheets >= 0)
    texels_mm = np.ones(len(lesions))
    texels_mm[textured] = atlas.texel_sizes(hits.faces[textured]) * mm_per_unit
    steps_of_a_mm = atlas.frames_at(hits.points, FRAME_REACH_MM / mm_per_unit)[:, :2] / mm_per_unit
    rough_mm = _guessed(diameters_mm, atlas, hits.points, steps_of_a_mm)
    widths_mm = np.array([patch_width(size, min(texel, 1)) for size, texel in zip(rough_mm, texels_mm)])
    steps_mm = widths_mm / PATCH_PX
    steps = steps_of_a_mm * steps_mm[:, None, None]
    patches = atlas.patches(hits.points, steps, PATCH_PX)

    measured = list(lesions)
    middles = {}
    with _OUTLINING:
        outlines = [
            find_outline(patches[k], rough_mm[k] / 2 / steps_mm[k], min(texels_mm[k], 2) / steps_mm[k], steps_mm[k])
            for k in progress(textured, "measuring")
        ]
        taken = list(map(_measures, outlines, steps_mm[textured]))
    for k, outline, own in zip(textured.tolist(), outlines, taken):
        measures = own | {"texel_mm": round(float(texels_mm[k]), 3)} | lesions[k].measures
        crop = make_crop(patches[k], float(widths_mm[k]))
        measured[k] = replace(
            lesions[k], measures=measures, crop=crop, traced=_traced(outline, hits.points[k], steps[k])
        )
        if lesions[k].box is None:
            measured[k] = _boxed(measured[k], atlas, sheets[k], pixels[k], rough_mm[k])
        if outline and recentre:
            middles[k] = hits.points[k] + outline.centre @ steps[k]
    if middles:
        for k, point in zip(middles, atlas.surface.closest(np.array(list(middles.values()))).points):
            measured[k] = replace(measured[k], point=point.tolist())
    return measured


def _within_frame(outline: Outline, middle: np.ndarray, step_px: float, image: np.ndarray) -> Outline | None:
    """Without what lies beyond the photograph, where its patch only repeats the last pixels."""
    offsets = step_px * (np.arange(len(outline.mask)) - (len(outline.mask) - 1) / 2)
    across, down = ((own + offsets >= 0) & (own + offsets <= size) for own, size in zip(middle, image.shape[1::-1]))
    mask = outline.mask & across & down[:, None]
    return replace(outline, mask=mask, area=outline.area * mask.sum() / outline.mask.sum()) if mask.any() else None


def measure_in_photograph(lesion: Lesion, image: np.ndarray, mm_per_pixel: float | None, margin_px: float) -> Lesion:
    """Outline a lesion in its box.

    Args:
        lesion: it has a box in the image's pixels.
        image: (height, width, 3) uint8.
        mm_per_pixel: the image's scale. Without it, nothing is measured in millimetres.
        margin_px: the skin that the box holds on each side of the lesion.

    Returns:
        The lesion with its crop, and with its measures unless it is too faint to outline.
    """
    low, high = np.reshape(np.array(lesion.box), (2, 2))
    diameter_px = max(float(np.sqrt((high - low - 2 * margin_px).clip(1).prod())), 3)
    width_px = max(3 * diameter_px, 32)
    if mm_per_pixel:
        width_px = patch_width(diameter_px * mm_per_pixel, mm_per_pixel) / mm_per_pixel
    side = max(round(width_px), 4)
    square = cv2.getRectSubPix(image, (side, side), tuple((low + high) / 2 - 0.5))
    interpolation = cv2.INTER_AREA if side > PATCH_PX else cv2.INTER_LINEAR
    patch = cv2.resize(square, (PATCH_PX, PATCH_PX), interpolation=interpolation)
    step_px = side / PATCH_PX
    step_mm = mm_per_pixel and mm_per_pixel * step_px
    outline = find_outline(patch.clip(1), diameter_px / 2 / step_px, max(1 / step_px, 1), step_mm)
    if outline and is_close_up(diameter_px, image):
        step_px, step_mm = step_px / ZOOM, step_mm and step_mm / ZOOM
        fine = cv2.resize(square, (ZOOM * PATCH_PX,) * 2, interpolation=cv2.INTER_AREA)
        outline = finer(outline, fine.clip(1), (high - low - 2 * margin_px).clip(1) / 2 / step_px, step_mm)
    outline = outline and _within_frame(outline, (low + high) / 2, step_px, image)
    measures = _measures(outline, step_mm)
    traced = _traced(outline, np.r_[(low + high) / 2, 0], step_px * np.eye(2, 3))
    return replace(
        lesion, measures=measures, crop=make_crop(patch, mm_per_pixel and mm_per_pixel * side), traced=traced
    )
