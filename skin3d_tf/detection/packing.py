"""Slide the used parts of an atlas together, so that they fill fewer tiles. About half of a typical atlas is empty."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import or_

import cv2
import numpy as np

from skin3d_tf.config import CELL_PX

PIECES_AT_ONCE = 400  # each is tried in every tile of its group, so groups keep the time linear


@dataclass(frozen=True, eq=False)
class Piece:
    """Part of the window whose top left `corner` is at x, y in the image.

    `cells` masks it, from the window's cell `origin` on. `place` is where that cell goes in a tile.
    """

    corner: np.ndarray
    cells: np.ndarray
    origin: np.ndarray
    place: np.ndarray

    @property
    def shift_px(self) -> np.ndarray:
        """From the window to the tile."""
        return CELL_PX * (self.place - self.origin)

    def holds(self, tile_pixels: np.ndarray) -> np.ndarray:
        cells = (tile_pixels // CELL_PX).astype(int) - self.place
        inside = ((cells >= 0) & (cells < self.cells.shape[::-1])).all(1)
        inside[inside] = self.cells[cells[inside, 1], cells[inside, 0]]
        return inside

    def copy(self, image: np.ndarray, tile: np.ndarray) -> None:
        x, y = self.corner + CELL_PX * self.origin
        left, top = CELL_PX * self.place
        mask = self.cells.astype(np.uint8).repeat(CELL_PX, 1).repeat(CELL_PX, 0)
        part = image[y : y + mask.shape[0], x : x + mask.shape[1]]
        height, width = part.shape[:2]
        tile[top : top + height, left : left + width] |= cv2.copyTo(part, mask[:height, :width])


def whole_window(corner: tuple[int, int], tile_px: int) -> Piece:
    side = tile_px // CELL_PX
    return Piece(np.array(corner), np.ones((side, side), bool), np.zeros(2, int), np.zeros(2, int))


def _islands(used: np.ndarray, corners: Iterable[tuple[int, int]], side: int) -> Iterator[Piece]:
    for corner in corners:
        x, y = np.array(corner) // CELL_PX
        window = used[y : y + side, x : x + side].astype(np.uint8)
        _, labels, extents, _ = cv2.connectedComponentsWithStats(window, connectivity=4)
        for label, (left, top, width, height, _) in enumerate(extents[1:], 1):
            origin = np.array([left, top])
            yield Piece(np.array(corner), labels[top : top + height, left : left + width] == label, origin, origin)


def _bits(cells: np.ndarray, side: int) -> int:
    """A mask in a tile's top left corner, as a number whose bit `side * row + column` is that cell."""
    rows = np.zeros((len(cells), side), bool)
    rows[:, : cells.shape[1]] = cells
    return int.from_bytes(np.packbits(rows, bitorder="little").tobytes(), "little")


class _Tile:
    """Its taken cells are the `_bits` of a number, so one shift tries a run of a piece's cells at every place."""

    def __init__(self, side: int) -> None:
        self.pieces: list[Piece] = []
        self._side = side
        self._blocked = [0] * side  # the places at which a run of one cell, of two and so on meets a taken one

    def first_free(self, places: int, runs: list[tuple[int, int]]) -> int | None:
        """The first of some places at which these runs, each a start and a length, meet nothing."""
        for start, length in runs:
            places &= ~(self._blocked[length - 1] >> start)
            if not places:
                return None
        return (places & -places).bit_length() - 1

    def put(self, piece: Piece, place: int) -> None:
        self.pieces.append(replace(piece, place=np.array(divmod(place, self._side)[::-1])))
        taken = self._blocked[0] | _bits(piece.cells, self._side) << place
        self._blocked = list(accumulate((taken >> step for step in range(self._side)), or_))


def _first_fit(pieces: list[Piece], side: int) -> list[list[Piece]]:
    tiles: list[_Tile] = []
    for piece in sorted(pieces, key=lambda piece: -piece.cells.sum()):
        rows, columns = np.nonzero(np.diff(piece.cells, prepend=False, append=False))
        runs = list(zip((side * rows + columns)[::2].tolist(), np.diff(columns)[::2].tolist()))
        inside = _bits(np.ones(side + 1 - np.array(piece.cells.shape), bool), side)
        for tile in tiles:
            if (place := tile.first_free(inside, runs)) is not None:
                tile.put(piece, place)
                break
        else:
            tiles.append(_Tile(side))
            tiles[-1].put(piece, 0)
    return [tile.pieces for tile in tiles]


def pack(used: np.ndarray, corners: Iterable[tuple[int, int]], tile_px: int) -> list[list[Piece]]:
    """Each tile's pieces, which between them hold every `used` cell of every window. Corners lie on cells."""
    side = tile_px // CELL_PX
    pieces = list(_islands(used, corners, side))
    groups = (pieces[first : first + PIECES_AT_ONCE] for first in range(0, len(pieces), PIECES_AT_ONCE))
    return [tile for group in groups for tile in _first_fit(group, side)]
