"""Run a detector of square tiles over an image of any size."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from skin3d_tf.detection.boxes import Found, centres, joined, suppress
from skin3d_tf.detection.packing import CELL_PX, Piece, pack, whole_window
from tf_meshcnn.app.running.cores import cores
from tf_meshcnn.app.running.progress import progress

TileDetector = Callable[[np.ndarray], Found]
SUPPRESSION_IOU = 0.01  # the paper's
EDGE_PX = 1.0  # a box this near a window's edge is taken to be cut by it
MOST_THREADS = 8  # each holds a detector's activations, about 100 MB


@dataclass(frozen=True)
class Tiling:
    """Windows of `tile_px` that share `overlap_px`. Of boxes that overlap by more than `max_iou`, the best is kept."""

    tile_px: int
    overlap_px: int
    max_iou: float = SUPPRESSION_IOU

    def __post_init__(self) -> None:
        if self.tile_px % CELL_PX or self.overlap_px % CELL_PX:
            raise ValueError(f"{self} is not in multiples of {CELL_PX} pixels")

    def starts(self, length: int) -> range:
        return range(0, max(length - self.overlap_px, 1), self.tile_px - self.overlap_px)

    def corners(self, height: int, width: int) -> Iterator[tuple[int, int]]:
        return ((x, y) for y in self.starts(height) for x in self.starts(width))


def resized(image: np.ndarray, zoom: float) -> np.ndarray:
    """`zoom` times as large, to the nearest pixel."""
    shape = np.rint(np.array(image.shape[1::-1]) * zoom).clip(1).astype(int)
    return cv2.resize(image, shape.tolist(), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)


def _of_piece(found: Found, piece: Piece, tiling: Tiling, size: np.ndarray) -> Found:
    """A piece's share of its tile's boxes, in the pixels of an image whose width and height are `size`."""
    found = found[(found.scores > 0) & piece.holds(centres(found.boxes))]
    low = found.boxes[:, :2] - piece.shift_px
    high = found.boxes[:, 2:] - piece.shift_px
    side = tiling.tile_px
    keep = (piece.corner + low < size - EDGE_PX).all(1)
    if (
        overlap := tiling.overlap_px
    ):  # a box that a window's edge cuts is whole in the next window, unless it spans the overlap
        cut_low = (low < EDGE_PX) & (high < overlap) & (piece.corner > 0)
        cut_high = (high > side - EDGE_PX) & (low > side - overlap) & (piece.corner + side < size)
        keep &= ~(cut_low | cut_high).any(1)
    boxes = np.hstack([low, high]) + np.tile(piece.corner, 2)
    return Found(boxes.clip(0, np.tile(size, 2)), found.scores)[keep]


def on_all_cores(search: Callable[[Any], Found], tiles: Sequence[Any]) -> list[Found]:
    """What `search` finds in each of the tiles, in their order."""
    with ThreadPoolExecutor(min(cores(), MOST_THREADS)) as pool:
        return list(progress(pool.map(search, tiles), "tiles", total=len(tiles)))


def find_boxes(detect: TileDetector, image: np.ndarray, tiling: Tiling, used: np.ndarray | None = None) -> Found:
    """Boxes in the image's pixels. With `used`, a mask of cells of `CELL_PX`, only those are searched."""
    side = tiling.tile_px
    corners = tiling.corners(*image.shape[:2])
    tiles = [[whole_window(corner, side)] for corner in corners] if used is None else pack(used, corners, side)

    def search(pieces: list[Piece]) -> Found:
        tile = np.zeros((side, side, 3), np.uint8)
        for piece in pieces:
            piece.copy(image, tile)
        found = detect(tile)
        return joined([_of_piece(found, piece, tiling, np.array(image.shape[1::-1])) for piece in pieces])

    return suppress(joined(on_all_cores(search, tiles)), tiling.max_iou)
