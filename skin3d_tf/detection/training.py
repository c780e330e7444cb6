"""Train the detector on a lesion dataset."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from skin3d_tf.config import DEFAULT, PAPER
from skin3d_tf.detection import records, runner
from skin3d_tf.detection.architecture import ARCHITECTURES, Architecture, read_architecture
from skin3d_tf.detection.backbone import load_coco_weights
from skin3d_tf.detection.boxes import Found, detection_scores, off_unlabelled
from skin3d_tf.detection.losses import default_loss, paper_loss
from skin3d_tf.detection.network import Detector
from skin3d_tf.detection.tiles import Tiling, find_boxes
from skin3d_tf.shipped import DETECTOR_KIND
from tf_meshcnn.app import stored
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.learning import loop, schedule

PAPER_EPOCHS = (20, 10)
PAPER_RATES = (1e-3, 1e-4)
WARM_UP_STEPS = 200  # without it, the first steps at the paper's rate wreck the pretrained backbone
LARGEST_GRADIENT = 5.0
DEFAULT_STEPS = 6000
DEFAULT_RATE = 4e-4
FINE_TUNING_RATE = 1.5e-4
VALIDATE_EVERY = 1000
VALIDATION_TILING = Tiling(256, 32)

Loss = Callable[[Detector, tf.Tensor, tf.Tensor], tf.Tensor]  # of a batch's images and labels


@dataclass(frozen=True)
class Regime:
    """`batch_size` crops of `crop_px` make one update, taken up to `part_size` at a time on each device.

    `varied` turns, mirrors and relights the crops.
    """

    crop_px: int
    batch_size: int
    part_size: int
    varied: bool
    loss: Loss


REGIMES = {
    "default": Regime(crop_px=192, batch_size=3, part_size=4, varied=True, loss=default_loss),
    "paper": Regime(crop_px=records.TILE_PX, batch_size=12, part_size=1, varied=False, loss=paper_loss),
}


def _architecture(config: str, dataset: dict[str, Any], init: Path | None) -> Architecture:
    """That of `init` or a new one, for the scales of the dataset's images where it states them."""
    if init and (other := stored.read_manifest(init, DETECTOR_KIND)["architecture"]) != config:
        raise InputError(f"this is the {other} architecture, so it cannot start --config={config}", init)
    scales = dataset.get("mm_per_pixel", [])
    if init:
        architecture = read_architecture(init)
        scales = [*scales, architecture.finest_mm, architecture.coarsest_mm]
    else:
        architecture = replace(ARCHITECTURES[config], local_contrast=config == "default")
    return replace(architecture, finest_mm=min(scales), coarsest_mm=max(scales)) if scales else architecture


def _optimizer(config: str, steps: int, epoch: int, *, fine_tuning: bool) -> Any:
    if config == "paper":
        rates = tf_keras.optimizers.schedules.PiecewiseConstantDecay([PAPER_EPOCHS[0] * epoch], PAPER_RATES)
        warmed_up = schedule.WarmedUp(rates, WARM_UP_STEPS)
        return tf_keras.optimizers.legacy.Adam(warmed_up, global_clipnorm=LARGEST_GRADIENT)
    return schedule.adam(FINE_TUNING_RATE if fine_tuning else DEFAULT_RATE, steps, clip=LARGEST_GRADIENT)


def _validator(detector: Detector, data: Path) -> Callable[[], dict[str, float]]:
    tiles = records.tiles(data, "val")
    graph = tf.function(Detector(detector.architecture, VALIDATION_TILING.tile_px, detector.model).detect_one)

    def run(tile: np.ndarray) -> Found:
        found = graph(tile)
        return Found(found["boxes"].numpy(), found["scores"].numpy())

    def validate() -> dict[str, float]:
        pairs = [
            (boxes, off_unlabelled(find_boxes(run, image, VALIDATION_TILING), boxes, unlabelled))
            for image, boxes, unlabelled in tiles.as_numpy_iterator()
        ]
        return detection_scores(pairs, "centroid")

    return validate


def train(
    data: Path,
    out: Path,
    *,
    config: str = "default",
    steps: int | None = None,
    crop_px: int | None = None,
    batch_size: int | None = None,
    init: Path | None = None,
    strategy: Any = None,
    convert: bool = True,
    loss: Loss | None = None,
) -> dict[str, float]:
    """Train or resume, leaving the model with the best validation average precision in `out`.

    Args:
        data: a dataset from `build_dataset`.
        out: the run's folder, which is also the model's.
        config: "default", or "paper" for the full network with the paper's loss and schedule.
        steps: the number of updates.
        crop_px: the side of a training crop, a multiple of 32.
        batch_size: the crops in one update, on all devices together.
        init: a model to start from. Without it, training starts from the COCO-trained backbone.
        strategy: a `tf.distribute.Strategy`. By default, every GPU.
        convert: whether to leave the model's conversion for LiteRT in `out`, with which it runs on any system.
        loss: another one than the configuration's.

    Returns:
        The best model's step, loss and validation figures.

    Raises:
        InputError: if `out` holds another run, or the batch cannot be shared equally among the devices.
    """
    dataset = stored.read_manifest(data, records.KIND)
    architecture = _architecture(config, dataset, init)
    regime = REGIMES[config]
    strategy = strategy or loop.default_strategy()
    crop_px = crop_px or regime.crop_px
    if crop_px % 32:
        raise InputError(f"a crop's side must be a multiple of 32, not {crop_px}")
    # The paper's batch is a fact of the paper. Ours is for one device.
    batch_size = batch_size or regime.batch_size * (1 if config == "paper" else strategy.num_replicas_in_sync)
    per_device = loop.per_device(batch_size, strategy)
    part = max(size for size in range(1, regime.part_size + 1) if per_device % size == 0)
    epoch = -(-dataset["splits"].get("train", {}).get("examples", 1) // batch_size)
    steps = steps or (sum(PAPER_EPOCHS) * epoch if config == "paper" else DEFAULT_STEPS)

    def make_task() -> loop.Task:
        tf_keras.utils.set_random_seed(0)
        detector = Detector(architecture, crop_px)
        if init:
            stored.load_weights(init, detector.model)
        elif not tf.train.latest_checkpoint(str(out / "checkpoints")):
            load_coco_weights(detector.model.backbone)
        return loop.Task(
            detector.model,
            _optimizer(config, steps, epoch, fine_tuning=bool(init)),
            lambda seed: records.training_batches(data, crop_px, part, seed, varied=regime.varied),
            lambda batch: (loss or regime.loss)(detector, *batch),
            _validator(detector, data),
            accumulate=per_device // part,
        )

    recipe = {"architecture": config, **architecture.for_manifest(), **loop.provenance(data, init)}
    recipe |= {"batch_size": batch_size, "crop_px": crop_px}
    every = epoch if config == "paper" else VALIDATE_EVERY
    figures = loop.fit(
        make_task, out, kind=DETECTOR_KIND, recipe=recipe, steps=steps, validate_every=every, strategy=strategy
    )
    if convert and (out / stored.WEIGHTS).is_file():  # of several workers, only the chief has the model
        runner.ship(out, (PAPER if config == "paper" else DEFAULT).tile_px)
    return figures
