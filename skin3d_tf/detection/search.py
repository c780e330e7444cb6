"""Search an image for lesions at the detector's own scale, and at coarser ones for those too large for that."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from skin3d_tf.config import BOX_MARGIN_PX, DEFAULT, MAX_LESIONS, Config
from skin3d_tf.detection.architecture import read_architecture
from skin3d_tf.detection.boxes import Found, averaged, joined, sizes, suppress, without_parts
from skin3d_tf.detection.runner import tile_detector
from skin3d_tf.detection.screen import screen_for
from skin3d_tf.detection.screened import ScreenedSearch, odds
from skin3d_tf.detection.tiles import EDGE_PX, TileDetector, Tiling, find_boxes, resized
from skin3d_tf.detection.views import VIEWS, Search, in_views, standard_view
from skin3d_tf.skin.images import MAX_PIXELS
from tf_meshcnn.app.errors import InputError

Used = Callable[[tuple[int, ...]], np.ndarray]
COARSER = 2.5  # each scale's pixel, in pixels of the one before
LARGE_PX = 56  # boxes from this size on are taken from the next scale too
LARGEST_PX = 90  # a longer box is beyond what the detector was trained on, and is as doubtful as the next scale's
SCREENED_SIZE = 0.7  # of a box's true size, the least that the screen gives it
COARSER_SEARCHES = 2  # which reach lesions of 150 mm
EVERY_SCALE = 9  # enough to shrink any picture to nothing
MOST_ZOOM = 8
RARITY_POWER = 3  # about how steeply lesions get rarer with their size
FINE_BORDER = cv2.BORDER_REFLECT
COARSE_BORDER = cv2.BORDER_REPLICATE  # a lesion that fills the picture would touch its own mirror image
HALVED = 0.75  # a box at the frame that is less deep than this share of its length is half mirror image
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


def _at_detectors_scale(image: np.ndarray, config: Config, mm_per_pixel: float | None) -> np.ndarray:
    zoom = mm_per_pixel / read_architecture(config.model).searched_at(mm_per_pixel) if mm_per_pixel else 1
    if zoom > MOST_ZOOM or zoom**2 * image.shape[0] * image.shape[1] > MAX_PIXELS:
        raise InputError(
            f"a pixel covers {mm_per_pixel:.2g} mm, too coarse to show lesions; check the scale or --units"
        )
    return image if zoom == 1 else resized(image, zoom)


def _at_all_scales(fine: np.ndarray, config: Config, search: Search, again: Search, searches: int) -> Found:
    """`search` at the detector's scale, and `again` at up to `searches` coarser ones."""
    found = search(fine)
    too_large = sizes(found.boxes).max(1) > LARGEST_PX
    found = joined([found[~too_large], discounted(found[too_large], COARSER)])
    if (found.scores >= config.threshold).sum() > MAX_LESIONS:
        raise InputError(f"it shows over {MAX_LESIONS:,} lesions, which is the limit; check the scale or --units")
    return without_parts(suppress(joined([found, *_large_boxes(fine, again, searches)]), config.max_iou))


def _screened(config: Config, *, steady: bool = False) -> tuple[ScreenedSearch, ScreenedSearch] | None:
    """The searches at the detector's scale and at coarser ones, unless all the skin is to be searched."""
    if config.exhaustive or not (screen := screen_for(config.model)):
        return None
    search = partial(ScreenedSearch, screen, config, steady=steady)
    needed = float(odds(config.threshold))
    least_px = SCREENED_SIZE * LARGE_PX / COARSER
    return (
        search(needed, border=FINE_BORDER),
        search(needed * COARSER**RARITY_POWER, least_px, border=COARSE_BORDER),
    )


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

    def on_used(screened: ScreenedSearch | None, seen: np.ndarray) -> Found:
        cells = used(seen.shape) if used else None
        return screened(seen, cells) if screened else tiled_boxes(seen, config, cells)

    search, again = (partial(on_used, own) for own in _screened(config) or (None, None))
    fine = _at_detectors_scale(image, config, mm_per_pixel)
    return _stretched(_at_all_scales(fine, config, search, again, COARSER_SEARCHES), fine, image)


def rough_boxes_in(image: np.ndarray, config: Config) -> Found:
    """As `boxes_in` at the detector's scale, but mostly by the screen alone. It is the same whatever the threshold."""
    usual = replace(config, threshold=DEFAULT.threshold, exhaustive=False)
    if not (searches := _screened(usual)):
        return boxes_in(image, usual, None)
    return _at_all_scales(image, usual, partial(_doubting_mirrored, searches[0].roughly), searches[1], COARSER_SEARCHES)


def _in_whole_views(config: Config, searched_pixels: float) -> tuple[Search, Search]:
    """The searches at the detector's scale and at coarser ones, for a photograph that is not screened."""
    pairs = max(int(VIEWED_PIXELS / max(searched_pixels, config.tile_px**2)), 1)

    def search(seen: np.ndarray, count: int, border: int) -> Found:
        views = in_views(seen, VIEWS[:count], border, partial(tiled_boxes, config=config), config.tile_px)
        return averaged(views, config.max_iou)

    return partial(search, count=2 * pairs, border=FINE_BORDER), partial(search, count=2, border=COARSE_BORDER)


def _doubting_mirrored(search: Search, image: np.ndarray) -> Found:
    """A shadow that ends at the frame makes a spot with its own mirror image, so such a box has to be much surer."""
    found = search(image)
    at_frame = (found.boxes[:, :2] < EDGE_PX) | (found.boxes[:, 2:] > np.array(image.shape[1::-1]) - EDGE_PX)
    halved = (at_frame & (sizes(found.boxes) < HALVED * sizes(found.boxes)[:, ::-1])).any(1)
    mirrored = halved | at_frame.all(1)  # in a corner it is halved both ways, and so is square again
    return joined([found[~mirrored], discounted(found[mirrored], COARSER)])


def steady_boxes_in(image: np.ndarray, config: Config, mm_per_pixel: float, *, guessed: bool = False) -> Found:
    """As `boxes_in`, but the mean of several views, which depends much less on how the picture is turned or cut.

    If the scale is `guessed`, one lesion may fill the picture, so no size is too large.
    """
    view = standard_view(image)
    fine = _at_detectors_scale(view.of(image, FINE_BORDER), config, mm_per_pixel)
    search, again = _screened(config, steady=True) or _in_whole_views(config, fine.shape[0] * fine.shape[1])
    search = partial(_doubting_mirrored, search)
    found = _at_all_scales(fine, config, search, again, EVERY_SCALE if guessed else COARSER_SEARCHES)
    return view.undone(_stretched(found, fine, image), image)
