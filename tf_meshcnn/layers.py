"""The paper's expanding layer."""

from collections.abc import Sequence
from typing import Any

from tf_meshcnn.app.running.runtime import CONVERTING, tf, tf_keras
from tf_meshcnn.rings import compressed


def _mean_by_segments(features: tf.Tensor, ring: tf.SparseTensor) -> tf.Tensor:
    """For LiteRT, which has no sparse product."""
    centres, members = tf.unstack(tf.cast(ring.indices, tf.int32), num=2, axis=1)
    count = tf.shape(features)[0]
    sizes = tf.math.unsorted_segment_sum(tf.ones_like(centres, features.dtype), centres, count)
    return tf.math.unsorted_segment_sum(tf.gather(features, members), centres, count) / tf.maximum(sizes, 1)[:, None]


def ring_mean(features: tf.Tensor, ring: tf.SparseTensor) -> tf.Tensor:
    """Equations 17 and 18 for one ring.

    The product runs on compressed rows, which is many times faster on a CPU than `tf.sparse.sparse_dense_matmul`.
    Layers that use one ring share that matrix and its transpose, since a graph merges equal ops.

    Args:
        features: (n, c).
        ring: (n, n), sorted by row. Row i has a one for each member of the ring of i. It need not be symmetric.

    Returns:
        (n, c). An empty ring has mean zero.
    """
    if CONVERTING.get():
        return _mean_by_segments(features, ring)
    members = compressed(tf.cast(ring, features.dtype))

    def product(matrix: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(tf.raw_ops.SparseMatrixMatMul(a=matrix, b=values), [None, values.shape[1]])

    shares = 1 / tf.maximum(product(members, tf.ones([ring.dense_shape[0], 1], features.dtype)), 1)

    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        centres = tf.raw_ops.SparseMatrixTranspose(input=members, type=features.dtype)
        return product(centres, tf.ensure_shape(upstream * shares, features.shape))

    @tf.custom_gradient
    def mean(values: tf.Tensor) -> tuple[tf.Tensor, Any]:
        return product(members, values) * shares, gradient

    return mean(features)


@tf_keras.utils.register_keras_serializable(package="tf_meshcnn")
class ExpandLayer(tf_keras.layers.Layer):
    """Expand (equations 15 and 19 to 21): each vertex's mean features over each of `rings`.

    Takes `[features, adjacency, ...]`: features (n, c), then one sparse (n, n) adjacency for each ring above 0,
    in the order of `rings`. Returns (n, len(rings), c). Raises `ValueError` for any other number or rank.
    """

    def __init__(self, *, rings: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not rings or min(rings) < 0:
            raise ValueError(f"rings must be ring numbers from 0 up, not {rings}")
        self.rings = tuple(rings)

    def call(self, inputs: Sequence[Any]) -> tf.Tensor:
        features, *adjacencies = inputs
        if features.shape.rank != 2:
            raise ValueError(f"features must be (vertices, channels), not {features.shape}")
        if len(adjacencies) != sum(ring > 0 for ring in self.rings):
            raise ValueError(f"rings {self.rings} need one adjacency for each ring above 0, not {len(adjacencies)}")
        given = iter(adjacencies)
        means = [ring_mean(features, next(given)) if ring else features for ring in self.rings]
        return tf.reshape(tf.concat(means, 1), [-1, len(self.rings), features.shape[1]])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"rings": list(self.rings)}
