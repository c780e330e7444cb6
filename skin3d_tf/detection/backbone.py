"""ResNet-50 with frozen batch normalisation folded into its convolutions, and its COCO-trained weights."""

from typing import Any

import numpy as np
from safetensors.numpy import load_file

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.runtime import tf_keras

layers = tf_keras.layers

BLOCKS = (3, 4, 6, 3)
COCO_MODEL = "facebook/detr-resnet-50"
COCO_PREFIX = "model.backbone.conv_encoder.model."
NORM_EPSILON = 1e-5


def _convolve(x: Any, name: str, filters: int, size: int, stride: int = 1, activation: str | None = "relu") -> Any:
    # The weights were trained with symmetric padding, which "same" does not give at stride 2.
    padded = layers.ZeroPadding2D(size // 2)(x) if stride > 1 and size > 1 else x
    # The stem and level 2 find edges and colours, which need no training; that saves a third of each step.
    frozen = not name.startswith("layer") or name.startswith("layer1")
    start = tf_keras.initializers.VarianceScaling(2.0 if activation else 0.3)
    options = {"activation": activation, "kernel_initializer": start, "trainable": not frozen}
    return layers.Conv2D(filters, size, stride, "valid" if stride > 1 else "same", name=name, **options)(padded)


def resnet50(last_level: int) -> tf_keras.Model:
    """Image -> {"2": features at stride 4, ...}, cut after `last_level`."""
    image = tf_keras.Input([None, None, 3])
    x = layers.MaxPool2D(3, 2)(layers.ZeroPadding2D(1)(_convolve(image, "conv1", 64, 7, 2)))
    levels = {}
    for stage, count in enumerate(BLOCKS[: last_level - 1], 1):
        width = 32 << stage
        for block in range(count):
            name = f"layer{stage}.{block}."
            stride = 2 if stage > 1 and not block else 1
            shortcut = x if block else _convolve(x, name + "downsample.0", 4 * width, 1, stride, None)
            x = _convolve(_convolve(x, name + "conv1", width, 1), name + "conv2", width, 3, stride)
            x = layers.ReLU()(layers.Add()([shortcut, _convolve(x, name + "conv3", 4 * width, 1, 1, None)]))
        levels[str(stage + 1)] = x
    model = tf_keras.Model(image, levels)
    model.output_specs = {level: features.shape for level, features in levels.items()}
    return model


def load_coco_weights(backbone: tf_keras.Model) -> None:
    """Download DETR's backbone (170 MB, once) and fill `backbone` with it. Nothing is uploaded."""
    from huggingface_hub import hf_hub_download

    try:
        tensors = load_file(hf_hub_download(COCO_MODEL, "model.safetensors"))
    except Exception as error:
        raise InputError(
            f"cannot be downloaded ({type(error).__name__}); --init=shipped needs no download", COCO_MODEL
        ) from error
    for layer in backbone.layers:
        if isinstance(layer, layers.Conv2D):
            norm = COCO_PREFIX + layer.name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            scale = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + NORM_EPSILON)
            kernel = tensors[f"{COCO_PREFIX}{layer.name}.weight"].transpose(2, 3, 1, 0)
            layer.set_weights([kernel * scale, tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * scale])
