"""Convert a function of Keras models for LiteRT. `app.lite` keeps and runs the result."""

import contextlib
import io
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from absl import logging

from tf_meshcnn.app.running.runtime import CONVERTING, native_logs_hidden, tf


def convert(
    function: Callable[..., dict[str, tf.Tensor]],
    signature: Sequence[tf.TensorSpec],
    models: Sequence[Any],
    calibration: Callable[[], Iterable[Any]] | None = None,
) -> bytes:
    """A flatbuffer that uses LiteRT's built-in ops alone.

    Args:
        function: Tensors -> named tensors.
        signature: Its arguments. Their names become those of the converted model's inputs, and sizes may be None.
        models: The Keras models whose variables it reads.
        calibration: Yields typical lists of arguments. With it, weights and activations become 8-bit integers.
    """
    module = tf.Module()
    module.kept = [variable for model in models for variable in model.variables]
    converting = CONVERTING.set(True)
    try:
        traced = tf.function(function, autograph=False).get_concrete_function(*signature)
    finally:
        CONVERTING.reset(converting)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], module)
    if calibration:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = calibration
    logging.set_verbosity(logging.ERROR)
    with native_logs_hidden(), contextlib.redirect_stdout(io.StringIO()):
        return converter.convert()
