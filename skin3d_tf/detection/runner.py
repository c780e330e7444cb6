"""Run a trained detector on tiles through LiteRT. TensorFlow is needed only at the first use of a user's own model."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from skin3d_tf.detection.architecture import read_architecture
from skin3d_tf.detection.boxes import Found
from skin3d_tf.detection.tiles import MOST_THREADS
from tf_meshcnn.app import lite
from tf_meshcnn.app.identity import model_identity
from tf_meshcnn.app.running.cores import cores

if TYPE_CHECKING:
    from skin3d_tf.detection.network import Detector

STAGES = ("prepared", "features", "found")
_LOADING = threading.Lock()
_CORES = threading.Semaphore(min(cores(), MOST_THREADS))  # for all searches together


@dataclass(frozen=True)
class LiteDetector:
    """The `STAGES`, for tiles of one size. Called with a uint8 tile, it gives that tile's boxes."""

    _prepared: lite.LiteModel
    _features: lite.LiteModel
    _found: lite.LiteModel

    def prepared(self, tile: np.ndarray) -> np.ndarray:
        """What the backbone takes of a uint8 tile."""
        return self._prepared(image=np.ascontiguousarray(tile[None]))["pixels"][0]

    def judged(self, pixels: np.ndarray) -> Found:
        """The boxes of a prepared tile."""
        with _CORES:
            arrays = self._found(**self._features(pixels=pixels[None]))
        return Found(arrays["boxes"].astype(float), arrays["scores"].astype(float))[arrays["scores"] > 0]

    def __call__(self, tile: np.ndarray) -> Found:
        return self.judged(self.prepared(tile))


@lru_cache(maxsize=3)
def _load(model: Path, tile_px: int, _identity: str) -> LiteDetector:
    @cache
    def keras_detector() -> "Detector":
        from skin3d_tf.detection.network import load_detector

        return load_detector(model, tile_px)

    def converted(stage: str) -> bytes:
        from skin3d_tf.detection.conversion import convert_stage

        return convert_stage(keras_detector(), stage)

    return LiteDetector(*(lite.load(model, f"{stage}{tile_px}", partial(converted, stage)) for stage in STAGES))


def tile_detector(model: Path, tile_px: int) -> LiteDetector:
    """(tile_px, tile_px, 3) uint8 -> its boxes. Safe to call from several threads.

    Raises:
        InputError: if `model` is not a detector's folder.
    """
    read_architecture(model)
    with _LOADING:
        return _load(Path(model), tile_px, model_identity(Path(model)))


def ship(model: Path, tile_px: int, calibration: Sequence[np.ndarray] = ()) -> None:
    """Keep the conversions in the model's folder, so that it runs where TensorFlow's model garden is not installed.

    With typical tiles as `calibration`, the backbone becomes 8-bit integers, which is about three times as fast.
    """
    from skin3d_tf.detection.conversion import convert_stage
    from skin3d_tf.detection.network import load_detector

    detector = load_detector(model, tile_px)
    for stage in STAGES:
        lite.ship(model, f"{stage}{tile_px}", convert_stage(detector, stage, calibration))
    _load.cache_clear()
