"""Rotations in TensorFlow ops."""

from tf_meshcnn.app.running.runtime import tf


def small_rotation(angles: tf.Tensor) -> tf.Tensor:
    """(3, 3) from a rotation vector in radians, by Rodrigues' formula."""
    size = tf.norm(angles) + 1e-9
    cross = tf.linalg.cross(tf.tile((angles / size)[None], [3, 1]), tf.eye(3))
    return tf.eye(3) + tf.sin(size) * cross + (1 - tf.cos(size)) * cross @ cross
