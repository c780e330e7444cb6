"""TensorFlow, imported quietly. Modules that build or train a model take `tf` and `tf_keras` from here."""

import logging
import os
from contextvars import ContextVar

from tf_meshcnn.app.running.quiet import native_logs_hidden

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN compiles and keeps a kernel for each shape, and every mesh has a shape of its own.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
with native_logs_hidden():
    import tensorflow as tf
    import tf_keras

tf.get_logger().setLevel(logging.ERROR)

CONVERTING = ContextVar("converting", default=False)  # true while a model is traced for LiteRT, which has fewer ops

__all__ = ["CONVERTING", "native_logs_hidden", "tf", "tf_keras"]
