"""A tiny network that says where the detector is worth running. Most skin is plain."""

from functools import cache
from pathlib import Path

import numpy as np

from skin3d_tf.detection.screen_marks import SCREEN_TILE_PX, peaks
from skin3d_tf.detection.tiles import TileDetector
from skin3d_tf.shipped import SCREEN_KIND, SCREEN_MODEL
from tf_meshcnn.app import lite, stored
from tf_meshcnn.app.identity import model_identity

CONVERSION = f"marked{SCREEN_TILE_PX}"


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
