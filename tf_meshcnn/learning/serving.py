"""Write a function as a SavedModel."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tf_meshcnn.app.running.runtime import tf
from tf_meshcnn.app.store.writing import staging


def save_servable(function: Any, models: Sequence[Any], out: Path, version: int, **others: Any) -> Path:
    """Write `out/version`, as TensorFlow Serving expects. Only variables are tracked, so loading needs no Keras.

    `function` is the default signature, and `others` are further ones by name.
    """
    signatures = {name: own.get_concrete_function() for name, own in ({"serving_default": function} | others).items()}
    module = tf.Module()
    module.kept = [variable for model in models for variable in model.variables]
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with staging(out / str(version), "saved model") as new:
        tf.saved_model.save(module, str(new.folder), signatures, options)
    return out / str(version)
