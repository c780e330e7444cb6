"""Convert the detector's three stages for LiteRT. They are apart so that the middle one alone can be in 8 bits."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from skin3d_tf.detection.network import Detector, Features
from tf_meshcnn.app.running.runtime import tf
from tf_meshcnn.learning.conversion import convert


def convert_stage(detector: Detector, stage: str, calibration: Sequence[np.ndarray] = ()) -> bytes:
    """One of `runner.STAGES`, whose outputs are the next one's inputs.

    `calibration` are typical tiles, with which the stage "features" becomes 8-bit integers.
    """
    shape = [1, detector.tile_px, detector.tile_px, 3]

    def prepared(image: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"pixels": detector.prepared(image)}

    def features(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        pyramid, logits, shifts = detector.features(pixels)
        return {"logits": logits, "shifts": shifts} | {f"level{level}": pyramid[level] for level in detector.anchors}

    def found(logits: tf.Tensor, shifts: tf.Tensor, *levels: tf.Tensor) -> dict[str, tf.Tensor]:
        return detector.found(Features(dict(zip(detector.anchors, levels)), logits, shifts))

    def typical() -> Iterator[list[Any]]:
        return ([detector.prepared(tf.constant(tile[None]))] for tile in calibration)

    count = detector.anchor_count
    levels = [
        tf.TensorSpec([1, *grid.shape[:2], detector.architecture.filters], name=f"level{level}")
        for level, grid in detector.anchors.items()
    ]
    stages: dict[str, tuple[Callable[..., dict[str, tf.Tensor]], list[tf.TensorSpec]]] = {
        "prepared": (prepared, [tf.TensorSpec(shape, tf.uint8, "image")]),
        "features": (features, [tf.TensorSpec(shape, name="pixels")]),
        "found": (
            found,
            [tf.TensorSpec([1, count], name="logits"), tf.TensorSpec([1, count, 4], name="shifts"), *levels],
        ),
    }
    return convert(*stages[stage], [detector.model], typical if stage == "features" and len(calibration) else None)
