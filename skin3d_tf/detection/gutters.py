"""Paint skin over the black between a texture's charts. Beside it, the screen is blind to a plain lesion."""

import cv2
import numpy as np

from skin3d_tf.config import CELL_PX
from skin3d_tf.skin.lines import filled, widened
from skin3d_tf.skin.spots import UNTEXTURED

BLEND_PX = 1  # a chart's edge fades into the gutter over this


def without_gutters(tile: np.ndarray) -> np.ndarray:
    """Of a packed tile that is 0 in its unused cells alone. Black that does not join those may be a lesion."""
    count, pieces = cv2.connectedComponents(cv2.inRange(tile, (0,) * 3, (UNTEXTURED,) * 3))
    unused = tile[::CELL_PX, ::CELL_PX, 0] == 0
    if not unused.any():
        return tile
    is_gutter = np.bincount(pieces[::CELL_PX, ::CELL_PX][unused], minlength=count) > 0
    gutters = widened(is_gutter.take(pieces), BLEND_PX).view(np.uint8)
    cells, touched = (
        cv2.resize(own, unused.shape[::-1], interpolation=cv2.INTER_AREA) for own in (tile, 255 * gutters)
    )
    return cv2.copyTo(cv2.resize(filled(cells, touched > 0), tile.shape[1::-1]), gutters, tile.copy())
