"""The paper's eight vertex features, in TensorFlow ops, so that training and serving cannot disagree."""

from tf_meshcnn.app.running.runtime import tf

NAMES = ("x", "y", "z", "k_max", "k_min", "k_mean", "k_gauss", "d")
RIDGE = 0.01  # keeps the fit of the curvatures tame where a vertex has two or three edges


def dot(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(a * b, 1)


def cross(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """Of (k, 3) vectors. LiteRT has no op for it."""
    ax, ay, az = tf.unstack(a, num=3, axis=1)
    bx, by, bz = tf.unstack(b, num=3, axis=1)
    return tf.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], 1)


def asinh(values: tf.Tensor) -> tf.Tensor:
    """LiteRT has no op for it."""
    return tf.sign(values) * tf.math.log(tf.abs(values) + tf.sqrt(values * values + 1))


def _unit(vectors: tf.Tensor) -> tf.Tensor:
    return vectors / (tf.sqrt(dot(vectors, vectors))[:, None] + 1e-10)


def vertex_normals(vertices: tf.Tensor, faces: tf.Tensor) -> tf.Tensor:
    """(n, 3), weighted by area; zero where a vertex has no faces."""
    a, b, c = tf.unstack(tf.gather(vertices, faces), num=3, axis=1)
    per_corner = tf.reshape(tf.tile(cross(b - a, c - a), [1, 3]), [-1, 3])
    return _unit(tf.math.unsorted_segment_sum(per_corner, tf.reshape(faces, [-1]), tf.shape(vertices)[0]))


def vertex_features(vertices: tf.Tensor, normals: tf.Tensor, edges: tf.Tensor) -> tf.Tensor:
    """(n, 8), in the order of `NAMES`. edges: ring 1. Convex is positive.

    Euler's formula k(t) = k_mean + b cos 2t + c sin 2t is fitted to the normal curvature along each edge.
    """
    centres, members = tf.unstack(tf.cast(edges, tf.int32), num=2, axis=1)
    first = _unit(cross(normals, tf.one_hot(tf.argmin(tf.abs(normals), 1, tf.int32), 3)))
    second = cross(normals, first)
    step = tf.gather(vertices, members) - tf.gather(vertices, centres)
    u, v, height = (dot(step, tf.gather(axis, centres)) for axis in (first, second, normals))
    squared = dot(step, step)
    k = -2 * height / (squared + 1e-12)
    cos = (u * u - v * v) / (u * u + v * v + 1e-12)
    sin = 2 * u * v / (u * u + v * v + 1e-12)

    terms = tf.stack([k, cos, sin, cos * cos, cos * sin, sin * sin, k * cos, k * sin, tf.sqrt(squared)], 1)
    means = tf.math.unsorted_segment_mean(terms, centres, tf.shape(vertices)[0])
    k0, c0, s0, cc, cs, ss, kc, ks, distance = tf.unstack(means, num=9, axis=1)  # the last is equation 22
    cc += RIDGE - c0 * c0
    ss += RIDGE - s0 * s0
    cs -= c0 * s0
    kc -= k0 * c0
    ks -= k0 * s0
    b = (ss * kc - cs * ks) / (cc * ss - cs * cs)
    c = (cc * ks - cs * kc) / (cc * ss - cs * cs)

    k_mean = k0 - b * c0 - c * s0
    k_max = k_mean + tf.sqrt(b * b + c * c)
    k_min = 2 * k_mean - k_max
    return tf.concat([vertices, tf.stack([k_max, k_min, k_mean, k_max * k_min, distance], 1)], 1)


def scaled(features: tf.Tensor) -> tf.Tensor:
    """Bring the eight features of an arch in millimetres to about zero mean and unit variance.

    Arcsinh and log compress the long tails of curvature and distance.
    The constants are rounded statistics of 3D-IOSSeg.
    """
    position, curvature, distance = tf.split(features, [3, 4, 1], axis=1)
    curvature = (asinh(curvature * [3.0, 3.0, 3.0, 6.0]) - [0.9, -0.5, 0.2, -0.3]) / [0.7, 0.8, 0.7, 0.9]
    return tf.concat([position / [20.0, 15.0, 5.0], curvature, tf.math.log(distance + 0.1) / 0.35 - 0.4], 1)
