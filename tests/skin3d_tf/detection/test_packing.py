import cv2
import numpy as np
import pytest

from skin3d_tf.config import CELL_PX
from skin3d_tf.detection.packing import pack
from skin3d_tf.detection.tiles import Tiling

SIDE = 12


def first_place(taken, cells):
    height, width = cells.shape
    for top, left in np.ndindex(SIDE + 1 - height, SIDE + 1 - width):
        if not (taken[top : top + height, left : left + width] & cells).any():
            return [left, top]
    return None


@pytest.mark.parametrize("seed", range(8))
def test_each_piece_takes_the_first_free_place_and_every_used_cell_is_there_once(seed):
    used = cv2.blur(np.random.default_rng(seed).random((40, 50)), (1 + seed % 4,) * 2) > 0.52
    corners = Tiling(SIDE * CELL_PX, 0).corners(*CELL_PX * np.array(used.shape))
    held = np.zeros(used.shape, int)
    earlier = []
    for pieces in pack(used, corners, SIDE * CELL_PX):
        taken = np.zeros((SIDE, SIDE), bool)
        for piece in pieces:
            assert piece.place.tolist() == first_place(taken, piece.cells)
            assert not any(first_place(full, piece.cells) for full in earlier)
            cells = np.argwhere(piece.cells)
            taken[tuple((cells + piece.place[::-1]).T)] = True
            held[tuple((cells + (piece.corner // CELL_PX + piece.origin)[::-1]).T)] += 1
        earlier.append(taken)
    np.testing.assert_array_equal(held, used)
