"""Search a photograph turned and shifted in several ways. Small views share a tile."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from skin3d_tf.config import CELL_PX
from skin3d_tf.detection.boxes import Found, centres, sizes

Search = Callable[[np.ndarray], Found]
SAMPLED_ROWS = 16  # one in this many tells which half is brighter
GAP_PX = 24  # of black between views that share a tile


class View(NamedTuple):
    """The rim makes all four edges look alike to the detector, and its width moves the network's grid."""

    transposed: bool
    turned_by_half: bool
    rim_px: int

    def of(self, image: np.ndarray, border: int) -> np.ndarray:
        view = cv2.transpose(image) if self.transposed else image
        view = cv2.flip(view, -1) if self.turned_by_half else view
        rim = self.rim_px
        return cv2.copyMakeBorder(view, rim, rim, rim, rim, border) if rim else view

    def undone(self, found: Found, image: np.ndarray, slack_px: float = 1) -> Found:
        """Those of the view's boxes whose middles lie on the image or within `slack_px` of it, in its pixels."""
        size = np.tile(image.shape[:2] if self.transposed else image.shape[1::-1], 2)
        boxes = found.boxes - self.rim_px
        inside = (np.abs(centres(boxes) - size[:2] / 2) < size[:2] / 2 + slack_px).all(1)
        boxes = boxes.clip(0, size)
        boxes = size - boxes[:, [2, 3, 0, 1]] if self.turned_by_half else boxes
        boxes = boxes[:, [1, 0, 3, 2]] if self.transposed else boxes
        return Found(boxes, found.scores)[inside & (sizes(boxes) > 0).all(1)]


VIEWS = tuple(
    View(transposed, turned, rim)
    for transposed, rim in ((False, 16), (True, 22), (False, 19), (True, 17))
    for turned in (False, True)
)


def standard_view(image: np.ndarray) -> View:
    """The view with the brighter side below, which is the same picture whichever way up the image was saved."""
    upper, lower = (rows[: len(image) // 2 : SAMPLED_ROWS].sum(dtype=np.int64) for rows in (image, image[::-1]))
    return View(transposed=False, turned_by_half=bool(upper > lower), rim_px=0)


def _side_by_side(pictures: list[np.ndarray], search: Search, tile_px: int) -> list[Found]:
    """What is found in each picture, in its own pixels, among which may be its neighbours' boxes."""
    longest = max(max(picture.shape[:2]) for picture in pictures)
    step = -(-(longest + GAP_PX) // CELL_PX) * CELL_PX
    across = (tile_px + GAP_PX) // step
    if across < 2:
        return list(map(search, pictures))
    corners = step * np.indices((across, across)).reshape(2, -1).T
    finds = []
    for first in range(0, len(pictures), len(corners)):
        some = pictures[first : first + len(corners)]
        tile = np.zeros((tile_px, tile_px, 3), np.uint8)
        for picture, (x, y) in zip(some, corners):
            tile[y : y + picture.shape[0], x : x + picture.shape[1]] = picture
        found = search(tile)
        finds += [Found(found.boxes - np.tile(corner, 2), found.scores) for corner in corners[: len(some)]]
    return finds


def in_views(image: np.ndarray, views: Sequence[View], border: int, search: Search, tile_px: int) -> list[Found]:
    """Each view's boxes, in the image's pixels. `border` is how OpenCV fills the rims."""
    finds = _side_by_side([view.of(image, border) for view in views], search, tile_px)
    return [view.undone(found, image) for view, found in zip(views, finds)]
