"""TensorFlow, imported quietly. Modules that run a model take `tf` and `tf_keras` from here."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def native_logs_hidden() -> Iterator[None]:
    """Hide what TensorFlow's native libraries print before their log level applies."""
    sys.stderr.flush()
    saved = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN compiles and keeps a kernel for each shape, and every mesh has a shape of its own.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
with native_logs_hidden():
    import tensorflow as tf
    import tf_keras

tf.get_logger().setLevel(logging.ERROR)

__all__ = ["native_logs_hidden", "tf", "tf_keras"]
