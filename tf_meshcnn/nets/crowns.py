"""Judge a crown from its own picture: its jaw, its kind, which way it faces, and whether it is a crown at all."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tf_meshcnn.app import stored
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.shipped import CROWN_CLASSES, CROWNS_KIND, CROWNS_MODEL

STRIDES = (1, 2, 1, 2, 1, 2)
CLASS_COUNT = CROWN_CLASSES[0] * CROWN_CLASSES[1] * CROWN_CLASSES[2] * CROWN_CLASSES[3]


class CrownNetwork(tf_keras.Model):
    """Pictures (k, *picture_shape) -> logits of `kind` (k, CLASS_COUNT) and of being one whole, `sound` crown (k,).

    `kind` runs over `CROWN_CLASSES`. Jaw with kind, and each of the two directions, also have logits of their own,
    so that a rare kind learns from the common ones.
    """

    def __init__(self, *, picture_shape: Sequence[int], widths: Sequence[int] = (24, 40, 40, 64, 64, 64, 160)) -> None:
        super().__init__()
        self.picture_shape = tuple(picture_shape)
        self.widths = tuple(widths)
        layers = tf_keras.layers
        stack = []
        for width, stride in zip(widths, STRIDES):
            stack += [layers.Conv2D(width, 3, stride, "same", use_bias=False), layers.BatchNormalization(momentum=0.95)]
            stack.append(layers.ReLU())
        stack += [layers.Flatten(), layers.Dropout(0.15), layers.Dense(widths[-1], "relu")]
        self.body = tf_keras.Sequential(stack)
        self.heads = layers.Dense(CLASS_COUNT + CLASS_COUNT // 4 + 5)
        self(tf.zeros([1, *picture_shape]))

    def get_config(self) -> dict[str, Any]:
        return {"picture_shape": list(self.picture_shape), "widths": list(self.widths)}

    def call(self, pictures: tf.Tensor, training: bool = False) -> dict[str, tf.Tensor]:
        logits = self.heads(self.body(pictures, training=training))
        joint, kinds, directions, sound = tf.split(logits, [CLASS_COUNT, CLASS_COUNT // 4, 4, 1], 1)
        shared = kinds[:, :, None] + directions[:, None]
        return {"kind": joint + tf.reshape(shared, [-1, CLASS_COUNT]), "sound": sound[:, 0]}


def load_crowns(folder: Path = CROWNS_MODEL) -> CrownNetwork:
    """The trained network in `folder`."""
    return stored.load_network(folder, CROWNS_KIND, CrownNetwork)
