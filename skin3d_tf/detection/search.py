"""Search an image for lesions at the detector's own scale, and at coarser ones for those too large for that."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np

from skin3d_tf.config import BOX_MARGIN_PX, MAX_LESIONS, Config
from skin3d_tf.detection.architecture import read_architecture
from skin3d_tf.detection.boxes import Found, averaged, joined, sizes, suppress, without_parts
from skin3d_tf.detection.runner import tile_detector
from skin3d_tf.detection.tiles import TileDetector, Tiling, find_boxes, resized
from skin3d_tf.detection.views import VIEWS, Search, in_views, standard_view
from skin3d_tf.skin.images import MAX_PIXELS
from tf_meshcnn.app.errors import InputError

Used = Callable[[tuple[int, ...]], np.ndarray]
COARSER = 2.5  # each scale's pixel, in pixels of the one before
LARGE_PX = 56  # boxes from this size on are taken from the next scale too
COARSER_SEARCHES = 2  # which reach lesions of 150 mm
EVERY_SCALE = 9  # enough to shrink any picture to nothing
MOST_ZOOM = 8
RARITY_POWER = 3  # about how steeply lesions get rarer with their size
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


def _stretched(found: Found, seen: np.ndarray, image: np.ndarray) -> Found:
    return Found(found.boxes * np.tile(np.divide(image.shape[1::-1], seen.shape[1::-1]), 2), found.scores)


def _large_boxes(fine: np.ndarray, search: Search, searches: int) -> Iterator[Found]:
    """What each coarser search adds, in the pixels of `fine`."""
    coarse = fine
    for _ in range(searches):
        if min(coarse.shape[:2]) <= LARGE_PX:
            return
        coarse = resized(coarse, 1 / COARSER)
        found = discounted(search(coarse), COARSER)
        surplus_px = BOX_MARGIN_PX * (1 - len(coarse) / len(fine))
        trimmed = found.boxes + surplus_px * np.array([1, 1, -1, -1])
        large = sizes(trimmed).clip(0).prod(1) >= (LARGE_PX / COARSER) ** 2
        yield _stretched(Found(trimmed, found.scores)[large], coarse, fine)


def _at_all_scales(
    image: np.ndarray, config: Config, mm_per_pixel: float | None, search: Search, again: Search, searches: int
) -> Found:
    """`search` at the detector's scale, and `again` at up to `searches` coarser ones."""
    zoom = mm_per_pixel / read_architecture(config.model).searched_at(mm_per_pixel) if mm_per_pixel else 1
    if zoom > MOST_ZOOM or zoom**2 * image.shape[0] * image.shape[1] > MAX_PIXELS:
        raise InputError(
            f"a pixel covers {mm_per_pixel:.2g} mm, too coarse to show lesions; check the scale or --units"
        )
    fine = image if zoom == 1 else resized(image, zoom)
    found = search(fine)
    if (found.scores >= config.threshold).sum() > MAX_LESIONS:
        raise InputError(f"it shows over {MAX_LESIONS:,} lesions, which is the limit; check the scale or --units")
    found = suppress(joined([found, *_large_boxes(fine, again, searches)]), config.max_iou)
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

    def search(seen: np.ndarray) -> Found:
        return tiled_boxes(seen, config, used(seen.shape) if used else None)

    return _at_all_scales(image, config, mm_per_pixel, search, search, COARSER_SEARCHES)


def steady_boxes_in(image: np.ndarray, config: Config, mm_per_pixel: float, *, guessed: bool = False) -> Found:
    """As `boxes_in`, but the mean of several views, which depends much less on how the picture is turned or cut.

    If the scale is `guessed`, one lesion may fill the picture, so no size is too large.
    """
    zoom = mm_per_pixel / read_architecture(config.model).searched_at(mm_per_pixel)
    pixels = max(zoom**2 * image.shape[0] * image.shape[1], config.tile_px**2)
    pairs = max(int(VIEWED_PIXELS / pixels), 1)
    detect = partial(tiled_boxes, config=config)

    def search(seen: np.ndarray) -> Found:
        return averaged(in_views(seen, VIEWS[: 2 * pairs], cv2.BORDER_REFLECT, detect, config.tile_px), config.max_iou)

    def again(seen: np.ndarray) -> Found:  # a lesion that fills the picture would touch its own mirror image
        return averaged(in_views(seen, VIEWS[:2], cv2.BORDER_REPLICATE, detect, config.tile_px), config.max_iou)

    searches = EVERY_SCALE if guessed else COARSER_SEARCHES
    view = standard_view(image)
    found = _at_all_scales(view.of(image, cv2.BORDER_REFLECT), config, mm_per_pixel, search, again, searches)
    return view.undone(found, image)
