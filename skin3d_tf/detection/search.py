"""Search an image for lesions at the detector's own scale, and at a coarser one for those too large for that."""

from collections.abc import Callable

import cv2
import numpy as np

from skin3d_tf.config import BOX_MARGIN_PX, MAX_LESIONS, Config
from skin3d_tf.detection.architecture import read_architecture
from skin3d_tf.detection.boxes import Found, averaged, centres, joined, sizes, suppress, without_parts
from skin3d_tf.detection.runner import tile_detector
from skin3d_tf.detection.tiles import TileDetector, Tiling, find_boxes, resized
from skin3d_tf.skin.images import MAX_PIXELS
from tf_meshcnn.app.errors import InputError

Used = Callable[[tuple[int, ...]], np.ndarray]
COARSER = 2.5  # the second scale's pixel, in pixels of the first
LARGE_PX = 56  # at the first scale, boxes from this size on are taken from the second too
MOST_ZOOM = 8
RARITY_POWER = 3  # about how steeply lesions get rarer with their size
# The views of a photograph, as (transposed, turned by half, rim in pixels). The rims move the network's grid.
VIEWS = tuple(
    (transposed, turned, rim)
    for transposed, rim in ((False, 16), (True, 22), (False, 19), (True, 17))
    for turned in (False, True)
)
VIEWED_PIXELS = 2_000_000  # of all pairs' first views, as searched. A large photograph gets one pair, for speed


def detector_of(config: Config) -> TileDetector:
    """A tile of `config.tile_px` -> its boxes."""
    return tile_detector(config.model, config.tile_px)


def margin_px(config: Config, mm_per_pixel: float) -> float:
    """The skin on each side of a lesion in its box, in the pixels of an image of this scale."""
    return BOX_MARGIN_PX * read_architecture(config.model).searched_at(mm_per_pixel) / mm_per_pixel


def discounted(found: Found, shrunk_by: float) -> Found:
    """Lower the odds of boxes on a picture that was shrunk beyond the detector's scale.

    The detector takes them for lesions of a usual size. Ones as large as they are, are much rarer than ears and lips.
    """
    kept = found.scores / shrunk_by**RARITY_POWER
    return Found(found.boxes, kept / (kept + 1 - found.scores))


def tiled_boxes(image: np.ndarray, config: Config, used: np.ndarray | None = None) -> Found:
    """The detector on an image as it is. `used` is as for `find_boxes`."""
    return find_boxes(detector_of(config), image, Tiling(config.tile_px, config.overlap_px, config.max_iou), used)


def _in_view(image: np.ndarray, config: Config, transposed: bool, turned: bool, rim: int) -> Found:
    """The rim mirrors the picture, so that all four of its edges look alike to the detector."""
    view = image.swapaxes(0, 1) if transposed else image
    view = view[::-1, ::-1] if turned else view
    size = np.tile(view.shape[1::-1], 2)
    found = tiled_boxes(cv2.copyMakeBorder(view, rim, rim, rim, rim, cv2.BORDER_REFLECT), config)
    boxes = found.boxes - rim
    inside = (np.abs(centres(boxes) - size[:2] / 2) < size[:2] / 2 + 1).all(1)
    boxes = boxes.clip(0, size)
    boxes = size - boxes[:, [2, 3, 0, 1]] if turned else boxes
    boxes = boxes[:, [1, 0, 3, 2]] if transposed else boxes
    return Found(boxes, found.scores)[inside & (sizes(boxes) > 0).all(1)]


def _stretched(found: Found, seen: np.ndarray, image: np.ndarray) -> Found:
    return Found(found.boxes * np.tile(np.divide(image.shape[1::-1], seen.shape[1::-1]), 2), found.scores)


def _at_two_scales(
    image: np.ndarray, config: Config, mm_per_pixel: float | None, search: Callable[[np.ndarray], Found]
) -> Found:
    zoom = mm_per_pixel / read_architecture(config.model).searched_at(mm_per_pixel) if mm_per_pixel else 1
    if zoom > MOST_ZOOM or zoom**2 * image.shape[0] * image.shape[1] > MAX_PIXELS:
        raise InputError(
            f"a pixel covers {mm_per_pixel:.2g} mm, too coarse to show lesions; check the scale or --units"
        )
    fine = image if zoom == 1 else resized(image, zoom)
    found = search(fine)
    if (found.scores >= config.threshold).sum() > MAX_LESIONS:
        raise InputError(f"it shows over {MAX_LESIONS:,} lesions, which is the limit; check the scale or --units")
    if min(fine.shape[:2]) > LARGE_PX:
        coarse = resized(fine, 1 / COARSER)
        large = _stretched(discounted(search(coarse), COARSER), coarse, fine)
        trimmed = large.boxes + (COARSER - 1) * BOX_MARGIN_PX * np.array([1, 1, -1, -1])
        large = Found(trimmed, large.scores)[sizes(trimmed).clip(0).prod(1) >= LARGE_PX**2]
        found = suppress(joined([found, large]), config.max_iou)
    return _stretched(without_parts(found), fine, image)


def boxes_in(image: np.ndarray, config: Config, mm_per_pixel: float | None, used: Used | None = None) -> Found:
    """Search an image once, as a texture is.

    Args:
        image: (height, width, 3) uint8.
        config: the detector.
        mm_per_pixel: the image's scale. Without it, the image is taken to be at the detector's.
        used: from a shape that the image is resized to, the mask of the cells of `CELL_PX` that are worth a look.

    Returns:
        Boxes in the image's own pixels by falling score, also those under the threshold.

    Raises:
        InputError: if the image is too coarse, or shows over `MAX_LESIONS`.
    """
    if not config.resizes:
        return tiled_boxes(image, config)
    return _at_two_scales(
        image, config, mm_per_pixel, lambda seen: tiled_boxes(seen, config, used(seen.shape) if used else None)
    )


def steady_boxes_in(image: np.ndarray, config: Config, mm_per_pixel: float) -> Found:
    """As `boxes_in`, but the mean of several views, which depends much less on how the picture is turned or cut."""
    zoom = mm_per_pixel / read_architecture(config.model).searched_at(mm_per_pixel)
    pixels = max(zoom**2 * image.shape[0] * image.shape[1], config.tile_px**2)
    views = VIEWS[: 2 * max(int(VIEWED_PIXELS / pixels), 1)]

    def search(seen: np.ndarray) -> Found:
        return averaged([_in_view(seen, config, *view) for view in views], config.max_iou)

    return _at_two_scales(image, config, mm_per_pixel, search)
