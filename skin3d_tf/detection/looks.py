"""Give the detector only small squares about the places that the screen has marked, many to a tile.

Each square's contrast is worked out on twice its width, and only its middle is kept. So the squares join without
edges, and the detector judges each much as it would in the whole picture.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from skin3d_tf.detection.boxes import Found, centres
from skin3d_tf.detection.runner import LiteDetector
from skin3d_tf.detection.tiles import on_all_cores

LOOK_TILE_PX = 256
WIDE_TILE_PX = 2 * LOOK_TILE_PX
SIDES_PX = (48, 64, 80, 128, 256)  # from five to a row, to one
NEIGHBOUR_PX = 7  # a box this far beyond a place counts too, since the screen may mark two close moles as one
# Each view's turn or mirroring, and its shift against the network's grid.
TURNS = [
    sign * np.array(turn)
    for turn in (np.eye(2), [[0, 1], [1, 0]], [[0, 1], [-1, 0]], [[1, 0], [0, -1]])
    for sign in (1, -1)
]
SHIFTS_PX = np.array([(0, 0), (2, -3), (-3, 1), (-1, 3), (3, 2), (-2, -2), (1, -1), (-4, 4)])
VIEW_COUNT = len(TURNS)


def side_for(needed_px: float) -> int:
    """The smallest side of a look that shows this much, or else the largest."""
    return next((side for side in SIDES_PX if side >= needed_px), SIDES_PX[-1])


class Look(NamedTuple):
    """A square of at least `side_px` about a place, whose `middle` and `width_px` are in the picture's pixels."""

    middle: np.ndarray
    width_px: float
    side_px: int
    view: int = 0

    def in_picture(self, offsets: np.ndarray) -> np.ndarray:
        """Where points are that lie at `offsets` (k, 2) from the view's middle."""
        return np.rint(self.middle) + SHIFTS_PX[self.view] + offsets @ TURNS[self.view].T

    def square(self, image: np.ndarray, side_px: int, border: int) -> np.ndarray:
        first = self.in_picture(np.full(2, 0.5 - side_px / 2)) - 0.5
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, np.c_[TURNS[self.view], first], (side_px, side_px), flags=flags, borderMode=border)

    def own(self, found: Found, side_px: int) -> Found:
        """Of boxes about the view's middle, those that are of this place, in the picture's pixels."""
        found = found[(np.abs(centres(found.boxes)) < side_px / 2).all(1)]
        corners = self.in_picture(found.boxes.reshape(-1, 2)).reshape(-1, 2, 2)
        boxes = np.sort(corners, 1).reshape(-1, 4)
        near = (np.abs(centres(boxes) - self.middle) < self.width_px / 2 + NEIGHBOUR_PX).all(1)
        return Found(boxes, found.scores)[near]


class Slot(NamedTuple):
    """Where the look with this `number` lies in a tile."""

    number: int
    left: int
    top: int
    side: int


def shelved(sides: Sequence[int]) -> list[list[Slot]]:
    """Each tile's slots, in rows, the largest first. A smaller look that fills up a row gets that row's side."""
    tiles: list[list[Slot]] = []
    heights: list[int] = []
    waiting = sorted(range(len(sides)), key=lambda number: -sides[number])
    while waiting:
        side = sides[waiting[0]]
        tile = next((k for k, height in enumerate(heights) if height + side <= LOOK_TILE_PX), len(tiles))
        if tile == len(tiles):
            tiles.append([])
            heights.append(0)
        across = LOOK_TILE_PX // side
        tiles[tile] += [Slot(number, k * side, heights[tile], side) for k, number in enumerate(waiting[:across])]
        heights[tile] += side
        del waiting[:across]
    return tiles


def _middles(prepared: np.ndarray, slots: list[Slot]) -> np.ndarray:
    """The tile of the wide squares' middles. What they leave free is plain skin."""
    middles = [prepared[2 * top + side // 2 :, 2 * left + side // 2 :][:side, :side] for _, left, top, side in slots]
    tile = np.full((LOOK_TILE_PX, LOOK_TILE_PX, 3), np.median(middles[-1][::4, ::4], (0, 1)), "f4")
    for (_, left, top, side), middle in zip(slots, middles):
        tile[top : top + side, left : left + side] = middle
    return tile


def looked_at(
    image: np.ndarray, looks: Sequence[Look], border: int, wide: LiteDetector, narrow: LiteDetector
) -> list[Found]:
    """Each look's boxes. `border` is how OpenCV goes on beyond the picture, and the detectors are of the two tiles."""

    def search(slots: list[Slot]) -> Found:
        tile = np.zeros((WIDE_TILE_PX, WIDE_TILE_PX, 3), np.uint8)
        for number, left, top, side in slots:
            tile[2 * top :, 2 * left :][: 2 * side, : 2 * side] = looks[number].square(image, 2 * side, border)
        return narrow.judged(_middles(wide.prepared(tile), slots))

    tiles = shelved([look.side_px for look in looks])
    finds = {
        number: looks[number].own(Found(found.boxes - np.tile([left, top], 2) - side / 2, found.scores), side)
        for slots, found in zip(tiles, on_all_cores(search, tiles))
        for number, left, top, side in slots
    }
    return [finds[number] for number in range(len(looks))]
