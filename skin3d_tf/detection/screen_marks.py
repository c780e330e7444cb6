"""Boxes as the screen gives them, and back: a mark at the middle of each, with its size, as in CenterNet."""

import cv2
import numpy as np

from skin3d_tf.detection.boxes import Found, centres, sizes

SCREEN_TILE_PX = 512
STRIDE_PX = 4
USUAL_SIDE_PX = 14.0  # a box's, from which the network's sizes count
LOWEST_SCORE = 0.02
SPREAD = 1 / 8  # of a box's side: the standard deviation of its mark


def marks_of(found: Found, side_px: int) -> np.ndarray:
    """What the network should give for a square picture: (cells, cells, 2), each mark's height and its log side."""
    places = STRIDE_PX * (np.indices((side_px // STRIDE_PX,) * 2)[::-1].transpose(1, 2, 0) + 0.5)
    marks = np.zeros((*places.shape[:2], 2), "f4")
    for middle, side, score in zip(centres(found.boxes), np.sqrt(sizes(found.boxes).clip(1).prod(1)), found.scores):
        squares = ((places - middle) ** 2).sum(2) / max(SPREAD * side, STRIDE_PX / 2) ** 2
        height = score * np.exp((squares.min() - squares) / 2)
        higher = height > marks[..., 0] + 1e-3
        marks[higher] = np.c_[height[higher], np.full(higher.sum(), np.log(side / USUAL_SIDE_PX))]
    return marks


def peaks(scores: np.ndarray, log_sides: np.ndarray) -> Found:
    """A square box about each peak of the network's marks."""
    rows, columns = np.nonzero((scores >= cv2.dilate(scores, np.ones((3, 3), np.uint8))) & (scores >= LOWEST_SCORE))
    middles = STRIDE_PX * (np.c_[columns, rows] + 0.5)
    halves = USUAL_SIDE_PX / 2 * np.exp(log_sides[rows, columns, None])
    return Found(np.hstack([middles - halves, middles + halves]), scores[rows, columns].astype(float))
