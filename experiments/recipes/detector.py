"""Make the shipped lesion detector: python -m experiments.recipes.detector --data=DATA --out=DIR

DATA holds `clinic`, `lesions` and `faces`. The model ends up in DIR/detector. Run it again to resume.
"""

import os

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # before TensorFlow is imported; bfloat16 needs it

import shutil
from functools import partial
from math import ceil
from pathlib import Path

import numpy as np

from experiments import program
from skin3d_tf.config import DEFAULT, PAPER
from skin3d_tf.detection import records, runner
from skin3d_tf.detection.dataset import build_dataset
from skin3d_tf.detection.looks import LOOK_TILE_PX
from skin3d_tf.detection.losses import Caution, default_loss
from skin3d_tf.detection.training import train
from tf_meshcnn.app import stored
from tf_meshcnn.app.running.runtime import tf

SCENES = 9000
STEPS = 20_000
# The second run, on scenes that the first gets wrong. Most malignant lesions that the first misses are pale, and
# 6 to 15 mm across, so those are made costlier to miss. Beyond that size, the same would box shadows and eyebrows.
LAST_SCENES = 0.25  # of the first's, as are the steps
LAST_STEPS = 0.1
LAST_CAUTION = Caution(power=3.0, most=8.0, widest_px=38)
CALIBRATION_SCENES = 48
# scikit-image's samples that come with its wheel, and show no lesion.
PICTURES = ("astronaut", "brick", "camera", "chelsea", "coffee", "grass", "gravel", "motorcycle_left", "rocket", "text")


def copy_pictures(folder: Path) -> Path:
    import skimage.data

    folder.mkdir(parents=True, exist_ok=True)
    for name in PICTURES:
        shutil.copy(next(Path(skimage.data.data_dir).glob(f"{name}.*")), folder)
    return folder


def _calibration_tiles(dataset: Path, tile_px: int) -> list[np.ndarray]:
    """Training scenes, side by side."""
    scenes = [image for image, _, _ in records.tiles(dataset, "train").repeat().take(CALIBRATION_SCENES)]
    side = len(scenes[0])
    across = tile_px // side
    grids = np.reshape(scenes, (-1, across, across, side, side, 3))
    return list(grids.swapaxes(2, 3).reshape(-1, tile_px, tile_px, 3))


def _bfloat16(used: bool) -> None:
    """It trains twice as fast on a processor that has it, and cannot be converted."""
    tf.config.optimizer.set_experimental_options({"auto_mixed_precision_onednn_bfloat16": used})


def _run(data: Path, out: Path, scenes: int, steps: int, earlier: Path | None, fast: bool) -> dict[str, float]:
    """Composite `out/dataset` and train `out/run`, afresh or from an `earlier` model and on its false alarms."""
    if not (out / "dataset" / stored.MANIFEST).is_file():
        build_dataset(
            data / "clinic",
            out / "dataset",
            also=[data / "lesions", data / "faces"],
            count=scenes,
            mine=earlier,
            backgrounds=copy_pictures(out / "pictures"),
            seed=1 if earlier else 0,
        )
    _bfloat16(fast)
    loss = partial(default_loss, caution=LAST_CAUTION) if earlier else None
    figures = train(out / "dataset", out / "run", steps=steps, init=earlier, convert=False, loss=loss)
    _bfloat16(False)
    return figures


def make(
    data: Path,
    out: Path,
    *,
    scenes: int = SCENES,
    steps: int = STEPS,
    tile_sizes: tuple[int, ...] = (LOOK_TILE_PX, DEFAULT.tile_px, PAPER.tile_px),
    fast: bool = False,
) -> dict[str, float]:
    """Train from the COCO backbone, then again more cautiously, and convert to 8 bits. Returns validation figures."""
    first = out / "first"
    last = out / "last"
    _run(data, first, scenes, steps, None, fast)
    runner.ship(first / "run", DEFAULT.tile_px, _calibration_tiles(first / "dataset", DEFAULT.tile_px))
    figures = _run(data, last, ceil(LAST_SCENES * scenes), ceil(LAST_STEPS * steps), first / "run", fast)
    model = out / "detector"
    model.mkdir(exist_ok=True)
    for name in (stored.WEIGHTS, stored.MANIFEST):
        shutil.copy(last / "run" / name, model)
    for tile_px in tile_sizes:
        runner.ship(model, tile_px, _calibration_tiles(last / "dataset", tile_px))
    return figures


def main() -> None:
    program.publish([make(Path(program.DATA.value), Path(program.OUT.value), fast=True)])


if __name__ == "__main__":
    program.run(main)
