"""Make the shipped screen from the shipped detector: python -m experiments.recipes.screen --data=DATA --out=DIR

DATA holds `clinic`, `lesions` and `faces`. The model ends up in DIR/screen.
"""

import os

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # before TensorFlow is imported; it trains faster

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments import program
from experiments.recipes.detector import copy_pictures
from skin3d_tf.detection.boxes import Found
from skin3d_tf.detection.dataset import scenes
from skin3d_tf.detection.runner import tile_detector
from skin3d_tf.detection.screen import CONVERSION
from skin3d_tf.detection.screen_network import convert_screen, distil
from skin3d_tf.detection.tiles import on_all_cores
from skin3d_tf.shipped import DETECTOR_MODEL, SCREEN_KIND
from skin3d_tf.synthesis.scenes import SIZE
from tf_meshcnn.app import lite, stored
from tf_meshcnn.app.identity import model_identity

SCENES = 1800
STEPS = 12_000
SEED = 2


def save_screen(images: Sequence[np.ndarray], finds: Sequence[Found], steps: int, model: Path) -> None:
    """Train on what the shipped detector `finds` in `images`, and write the folder `model`."""
    network = distil(images, finds, steps)
    settings = {"detector": model_identity(DETECTOR_MODEL), "scenes": len(images), "steps": steps}
    stored.save_model(model, SCREEN_KIND, stored.tensors_of(network), settings)
    lite.ship(model, CONVERSION, convert_screen(network))


def main() -> None:
    data = Path(program.DATA.value)
    out = Path(program.OUT.value)
    folders = [data / "clinic", data / "lesions", data / "faces"]
    images = [scene.image for scene in scenes(folders, "train", SCENES, copy_pictures(out / "pictures"), SEED)]
    save_screen(images, on_all_cores(tile_detector(DETECTOR_MODEL, SIZE), images), STEPS, out / "screen")


if __name__ == "__main__":
    program.run(main)
