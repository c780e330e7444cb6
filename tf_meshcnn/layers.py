"""The paper's expanding layer."""

from collections.abc import Sequence
from typing import Any

from tf_meshcnn.app.runtime import tf, tf_keras
from tf_meshcnn.rings import compressed


def ring_mean(features: tf.Tensor, ring: tf.SparseTensor) -> tf.Tensor:
    """Equations 17 and 18 for one ring. features: (n, c); ring: (n, n), symmetric, sorted by row.

    An empty ring has mean zero. The product runs on compressed rows, which is many times faster on a CPU than
    `tf.sparse.sparse_dense_matmul`. Because a ring is symmetric, the gradient is a product with the same matrix.
    Layers that use one ring share that matrix, since a graph merges equal ops.
    """
    matrix = compressed(tf.cast(ring, features.dtype))

    def sums(values: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(tf.raw_ops.SparseMatrixMatMul(a=matrix, b=values), [None, values.shape[1]])

    shares = 1 / tf.maximum(sums(tf.ones([ring.dense_shape[0], 1], features.dtype)), 1)

    @tf.custom_gradient
    def mean(values: tf.Tensor) -> tuple[tf.Tensor, Any]:
        return sums(values) * shares, lambda upstream: sums(tf.ensure_shape(upstream * shares, values.shape))

    return mean(features)


@tf_keras.utils.register_keras_serializable(package="tf_meshcnn")
class ExpandLayer(tf_keras.layers.Layer):
    """Expand (equations 15 and 19 to 21): each vertex's mean features over each of `rings`.

    Takes `[features, adjacency, ...]`: features (n, c), then one sparse (n, n) adjacency for each ring above 0,
    in the order of `rings`. Returns (n, len(rings), c).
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
