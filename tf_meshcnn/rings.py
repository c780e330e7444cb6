"""Ring neighbours (equations 3 to 10) as sparse adjacency (equation 16), in TensorFlow ops."""

from collections.abc import Iterable

from tf_meshcnn.app.running.runtime import tf


def distinct_edges(start: tf.Tensor, end: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """(e, 2) int64: each given pair of different nodes once, in row-major order. There are `count` nodes."""
    pairs = tf.cast(tf.gather(tf.stack([start, end], 1), tf.where(start != end)[:, 0]), tf.int64)
    keys = pairs[:, 0] * tf.cast(count, tf.int64) + pairs[:, 1]
    falling, order = tf.math.top_k(-keys, tf.shape(keys)[0])
    before = tf.concat([tf.ones([1], tf.int64), falling], 0)[:-1]
    return tf.gather(pairs, tf.gather(order, tf.where(falling != before)[:, 0]))


def mesh_edges(faces: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Ring 1 (equation 6) of a mesh with `count` vertices: (e, 2), both directions. faces: (m, 3)."""
    start = tf.reshape(faces, [-1])
    end = tf.reshape(tf.gather(faces, [1, 2, 0], axis=1), [-1])
    return distinct_edges(tf.concat([start, end], 0), tf.concat([end, start], 0), count)


def adjacency(pairs: tf.Tensor, count: tf.Tensor) -> tf.SparseTensor:
    """One ring's slice of A (equation 16): (count, count)."""
    size = tf.cast(count, tf.int64)
    return tf.SparseTensor(tf.cast(pairs, tf.int64), tf.ones(tf.shape(pairs)[:1]), tf.stack([size, size]))


def compressed(matrix: tf.SparseTensor) -> tf.Tensor:
    """The same matrix in compressed rows. Its indices must be sorted by row."""
    return tf.raw_ops.SparseTensorToCSRSparseMatrix(
        indices=matrix.indices, values=matrix.values, dense_shape=matrix.dense_shape
    )


def ring_pairs(edges: tf.Tensor, count: tf.Tensor, rings: Iterable[int]) -> dict[int, tf.Tensor]:
    """For each ring above 0, the (centre, member) pairs, sorted by centre.

    Equation 10 is one product: [A - cI, -cI] times the last two rings, stacked, is positive only for the neighbours
    of the last ring that are in neither of the two.
    """
    wanted = set(rings) - {0}
    count = tf.cast(count, tf.int64)
    found = {0: tf.stack([tf.range(count)] * 2, 1), 1: edges}
    if max(wanted, default=1) > 1:
        entries = tf.concat([edges, found[0], found[0] + tf.stack([0, count])], 0)
        signs = tf.concat([tf.ones(tf.shape(edges)[:1]), tf.fill([2 * count], -1e9)], 0)
        step = compressed(tf.sparse.reorder(tf.SparseTensor(entries, signs, tf.stack([count, 2 * count]))))
    for ring in range(2, max(wanted, default=1) + 1):
        last = tf.concat([found[ring - 1], found[ring - 2] + tf.stack([count, 0])], 0)
        stacked = compressed(tf.SparseTensor(last, tf.ones(tf.shape(last)[:1]), tf.stack([2 * count, count])))
        product = tf.raw_ops.SparseMatrixSparseMatMul(a=step, b=stacked, type=tf.float32)
        paths = tf.raw_ops.CSRSparseMatrixToSparseTensor(sparse_matrix=product, type=tf.float32)
        found[ring] = tf.boolean_mask(tf.ensure_shape(paths.indices, [None, 2]), tf.reshape(paths.values, [-1]) > 0)
    return {ring: found[ring] for ring in sorted(wanted)}
