"""Run a trained detector on tiles. Tracing it takes many seconds, so its frozen graph is kept in the user's cache."""

import contextlib
import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from skin3d_tf.detection.boxes import Found
from skin3d_tf.detection.tiles import TileDetector
from tf_meshcnn.app import stored
from tf_meshcnn.app.output import digest
from tf_meshcnn.app.runtime import native_logs_hidden, tf

SOURCES = [Path(__file__).with_name(name) for name in ("backbone.py", "network.py", "runner.py")]


def _freeze(model: Path, tile_px: int) -> Any:
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    from skin3d_tf.detection.network import load_detector

    detector = load_detector(model, tile_px)

    @tf.function(input_signature=[tf.TensorSpec([1, tile_px, tile_px, 3], tf.uint8, "image")])
    def detect(image: tf.Tensor) -> tf.Tensor:
        found = detector.detect(image)
        return tf.identity(tf.concat([found["boxes"][0], found["scores"][0, :, None]], 1), "found")

    with native_logs_hidden():
        return convert_variables_to_constants_v2(detect.get_concrete_function()).graph.as_graph_def()


@lru_cache(maxsize=2)
def _load(model: Path, tile_px: int, key: str) -> TileDetector:
    cached = platformdirs.user_cache_path("surface-scans") / f"detector-{key}.pb"
    try:
        definition = tf.compat.v1.GraphDef.FromString(cached.read_bytes())
    except Exception:  # absent or damaged; either way it is made again
        definition = _freeze(model, tile_px)
        with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
            cached.parent.mkdir(parents=True, exist_ok=True)
            stored.replace_file(cached, definition.SerializeToString())
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(definition, name="")
    session = tf.compat.v1.Session(graph=graph)

    def run(tile: np.ndarray) -> Found:
        found = session.run("found:0", {"image:0": tile[None]}).astype(float)
        return Found(found[:, :4], found[:, 4])[found[:, 4] > 0]

    with native_logs_hidden():  # the first run optimises the graph, and says so
        run(np.zeros((tile_px, tile_px, 3), np.uint8))
    return run


def tile_detector(model: Path, tile_px: int) -> TileDetector:
    """(tile_px, tile_px, 3) uint8 -> its boxes. Safe to call from several threads."""
    parts = [tf.__version__, str(tile_px), *map(digest, [model / stored.WEIGHTS, *SOURCES])]
    return _load(model, tile_px, hashlib.sha256("".join(parts).encode()).hexdigest()[:24])
