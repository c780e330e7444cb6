"""A tiny network that says where the detector is worth running. Most skin is plain."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from skin3d_tf.detection.boxes import Found
from skin3d_tf.detection.tiles import TileDetector
from skin3d_tf.shipped import SCREEN_KIND, SCREEN_MODEL
from tf_meshcnn.app import lite, stored
from tf_meshcnn.app.identity import model_identity

SCREEN_TILE_PX = 512
STRIDE_PX = 4
USUAL_SIDE_PX = 14.0  # a box's, from which the network's sizes count
LOWEST_SCORE = 0.02
CONVERSION = f"marked{SCREEN_TILE_PX}"


def peaks(scores: np.ndarray, log_sides: np.ndarray) -> Found:
    """A square box about each peak of the network's marks."""
    rows, columns = np.nonzero((scores >= cv2.dilate(scores, np.ones((3, 3), np.uint8))) & (scores >= LOWEST_SCORE))
    middles = STRIDE_PX * (np.c_[columns, rows] + 0.5)
    halves = USUAL_SIDE_PX / 2 * np.exp(log_sides[rows, columns, None])
    return Found(np.hstack([middles - halves, middles + halves]), scores[rows, columns].astype(float))


@cache
def tile_screen(model: Path = SCREEN_MODEL) -> TileDetector:
    """A screen as a rough detector of tiles of `SCREEN_TILE_PX`."""

    def converted() -> bytes:
        from skin3d_tf.detection.screen_network import convert_screen, screen_network

        stored.load_weights(model, network := screen_network())
        return convert_screen(network)

    marked = lite.load(model, CONVERSION, converted)
    return lambda tile: peaks(**marked(image=np.ascontiguousarray(tile[None])))


def screen_for(detector: Path) -> TileDetector | None:
    """The shipped screen, if it learned from this detector. It would pass over what another one has learned to find."""
    taught_by = stored.read_manifest(SCREEN_MODEL, SCREEN_KIND)["detector"]
    return tile_screen() if taught_by == model_identity(detector) else None
