"""Run a detector of square tiles over an image of any size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from skin3d_tf.detection.boxes import Found, joined, suppress
from tf_meshcnn.app.progress import progress

TileDetector = Callable[[np.ndarray], Found]
SUPPRESSION_IOU = 0.01  # the paper's
EDGE_PX = 1.0


@dataclass(frozen=True)
class Tiling:
    tile_px: int
    overlap_px: int

    def starts(self, length: int) -> range:
        return range(0, max(length - self.overlap_px, 1), self.tile_px - self.overlap_px)

    def corners(self, height: int, width: int) -> Iterator[tuple[int, int]]:
        return ((x, y) for y in self.starts(height) for x in self.starts(width))


def find_boxes(detect: TileDetector, image: np.ndarray, tiling: Tiling, used: np.ndarray | None = None) -> Found:
    """Boxes in the image's pixels. Tiles in which the mask `used` is empty are skipped."""
    (height, width), side, parts = image.shape[:2], tiling.tile_px, []
    for x, y in progress(list(tiling.corners(height, width)), "tiles"):
        window = np.s_[y : y + side, x : x + side]
        if used is not None and not used[window].any():
            continue
        piece = image[window]
        found = detect(np.pad(piece, [(0, side - piece.shape[0]), (0, side - piece.shape[1]), (0, 0)]))
        keep = (found.scores > 0) & (found.boxes[:, :2] < np.array(piece.shape[1::-1]) - EDGE_PX).all(1)
        if tiling.overlap_px:  # a box that a tile's edge cuts is whole in the next tile, unless it spans the overlap
            low, high = found.boxes[:, :2], found.boxes[:, 2:]
            cut_low = (low < EDGE_PX) & (high < tiling.overlap_px) & [x > 0, y > 0]
            cut_high = (
                (high > side - EDGE_PX) & (low > side - tiling.overlap_px) & [x + side < width, y + side < height]
            )
            keep &= ~(cut_low | cut_high).any(1)
        boxes = found.boxes[keep].astype(float) + np.array([x, y, x, y])
        parts.append(Found(np.minimum(boxes, [width, height] * 2), found.scores[keep]))
    return suppress(joined(parts), SUPPRESSION_IOU)
