"""Export the detector for serving."""

from pathlib import Path

from skin3d_tf.detection.network import load_detector
from skin3d_tf.detection.records import TILE_PX
from skin3d_tf.shipped import DETECTOR_MODEL
from tf_meshcnn.app.running.runtime import tf
from tf_meshcnn.learning.serving import save_servable


def export(out: Path, *, model: Path = DETECTOR_MODEL, version: int = 1) -> Path:
    """Write the SavedModel `out/version`, and return its path.

    Args:
        out: the folder that TensorFlow Serving watches.
        model: a detector's folder.
        version: the number under which it is served.

    Raises:
        InputError: if `model` is no detector, or tf-models-official is not installed.
    """
    detector = load_detector(model, TILE_PX)
    images = tf.TensorSpec([None, TILE_PX, TILE_PX, 3], tf.uint8, "image")
    serve = tf.function(detector.detect, input_signature=[images])
    return save_servable(serve, [detector.model], out, version)
