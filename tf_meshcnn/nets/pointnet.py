"""A PointNet encoder, which orients arches and encodes bodies."""

from collections.abc import Sequence

from tf_meshcnn.app.running.runtime import CONVERTING, tf, tf_keras


def dense_stack(widths: Sequence[int], last: int | None = None) -> tf_keras.Sequential:
    """ReLU layers of `widths`, then a linear one of `last`."""
    layers = [tf_keras.layers.Dense(width, "relu", kernel_initializer="he_normal") for width in widths]
    linear = (
        [tf_keras.layers.Dense(last, kernel_initializer=tf_keras.initializers.VarianceScaling(0.1))] if last else []
    )
    return tf_keras.Sequential(layers + linear)


class PointNet(tf_keras.layers.Layer):
    """points: (b, p, c) -> each point's features (b, p, local[-1]) and the cloud's code (b, pooled[-1])."""

    def __init__(self, *, local: Sequence[int], pooled: Sequence[int]) -> None:
        super().__init__()
        self.local = dense_stack(local)
        self.pooled = dense_stack(pooled)
        self.centre = tf_keras.layers.LayerNormalization()

    def call(self, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        own = self.local(tf.reshape(points, [-1, points.shape[-1]]))
        own = tf.reshape(own, [tf.shape(points)[0], -1, own.shape[-1]])
        return own, self.pooled(self.centre(_largest(own)))


def _largest(own: tf.Tensor) -> tf.Tensor:
    """(b, p, c) -> (b, c). In training, gathering each channel's winner has a much cheaper gradient."""
    if CONVERTING.get():
        return tf.reduce_max(own, 1)
    channels = tf.transpose(own, [0, 2, 1])
    return tf.ensure_shape(tf.gather(channels, tf.argmax(channels, 2, tf.int32), batch_dims=2), [None, own.shape[-1]])
