"""The screen's network, and how it learns from a detector."""

from collections.abc import Iterator, Sequence

import numpy as np

from skin3d_tf.detection.boxes import Found
from skin3d_tf.detection.network import with_local_contrast
from skin3d_tf.detection.screen_marks import SCREEN_TILE_PX, STRIDE_PX, marks_of
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.learning import schedule
from tf_meshcnn.learning.conversion import convert

layers = tf_keras.layers

CROP_PX = 128
BATCH_SIZE = 12
RATE = 4e-3
LARGEST_GRADIENT = 2.0
MISS_WEIGHT = 4.0  # a miss is final, whereas a false mark only costs a look
SIZE_WEIGHT = 3.0


def screen_network() -> tf_keras.Model:
    """Local contrast -> at every `STRIDE_PX`, the log odds of a box's middle and the log of its side."""

    def convolved(x: tf.Tensor, filters: int, size: int = 3, stride: int = 1) -> tf.Tensor:
        return layers.Conv2D(filters, size, stride, "same", activation="relu", kernel_initializer="he_normal")(x)

    def merged(fine: tf.Tensor, coarse: tf.Tensor) -> tf.Tensor:
        return layers.Add()([fine, layers.UpSampling2D(interpolation="bilinear")(convolved(coarse, fine.shape[-1], 1))])

    pixels = tf_keras.Input([None, None, 3])
    quarter = convolved(convolved(pixels, 8, 4, 2), 16, 4, 2)
    eighth = convolved(convolved(quarter, 32, 3, 2), 32)
    sixteenth = convolved(convolved(convolved(eighth, 32, 3, 2), 32), 32)
    features = convolved(merged(quarter, convolved(merged(eighth, sixteenth), 32)), 16)
    rare = tf_keras.initializers.Constant([-4.0, 0.0])
    return tf_keras.Model(pixels, layers.Conv2D(2, 1, kernel_initializer="zeros", bias_initializer=rare)(features))


def _crops(images: Sequence[np.ndarray], marks: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Random squares with their marks, turned and mirrored, for ever."""
    rng = np.random.default_rng(0)
    cells = CROP_PX // STRIDE_PX
    while True:
        index = int(rng.integers(len(images)))
        y, x = rng.integers(len(marks[index]) - cells + 1, size=2)
        crop = images[index][STRIDE_PX * y :, STRIDE_PX * x :][:CROP_PX, :CROP_PX]
        own = marks[index][y : y + cells, x : x + cells]
        turns = int(rng.integers(4))
        mirror = rng.choice([-1, 1])
        yield np.rot90(crop[::mirror], turns), np.rot90(own[::mirror], turns)


def _loss(given: tf.Tensor, marks: tf.Tensor) -> tf.Tensor:
    heights = marks[..., 0]
    marking = tf.nn.weighted_cross_entropy_with_logits(heights, given[..., 0], MISS_WEIGHT)
    sizing = heights * tf.abs(given[..., 1] - marks[..., 1])
    return tf.reduce_sum(marking + SIZE_WEIGHT * sizing) / (BATCH_SIZE * CROP_PX)


def distil(images: Sequence[np.ndarray], finds: Sequence[Found], steps: int) -> tf_keras.Model:
    """A screen that has learned what a detector `finds` in square uint8 `images`."""
    tf_keras.utils.set_random_seed(0)
    network = screen_network()
    optimizer = schedule.adam(RATE, steps, clip=LARGEST_GRADIENT)
    crops = _crops(images, [marks_of(found, len(image)) for image, found in zip(images, finds)])

    @tf.function
    def update(batch: tf.Tensor, marks: tf.Tensor) -> None:
        pixels = with_local_contrast(tf.cast(batch, tf.float32))
        optimizer.minimize(lambda: _loss(network(pixels), marks), network.trainable_variables)

    for _ in progress(range(steps), "training"):
        update(*map(np.array, zip(*(next(crops) for _ in range(BATCH_SIZE)))))
    return network


def convert_screen(network: tf_keras.Model) -> bytes:
    """For LiteRT: a uint8 tile -> `scores` and `log_sides`, at every `STRIDE_PX`."""

    def marked(image: tf.Tensor) -> dict[str, tf.Tensor]:
        given = network(with_local_contrast(tf.cast(image, tf.float32)))[0]
        return {"scores": tf.sigmoid(given[..., 0]), "log_sides": given[..., 1]}

    return convert(marked, [tf.TensorSpec([1, SCREEN_TILE_PX, SCREEN_TILE_PX, 3], tf.uint8, "image")], [network])
