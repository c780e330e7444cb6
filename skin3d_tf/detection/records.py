"""The detector's TFRecords, and the tf.data pipeline that reads them."""

from pathlib import Path
from typing import Any

from tf_meshcnn.app import stored
from tf_meshcnn.app.running.runtime import tf
from tf_meshcnn.learning import shards

KIND = "lesion dataset"
TILE_PX = 1024  # the paper's, and the largest that a record holds
# Boxes are x_min, y_min, x_max, y_max. `unlabelled` are spots that may be lesions or not.
SCHEMA: shards.Schema = {
    "image": (tf.string, []),
    "boxes": (tf.float32, [None, 4]),
    "unlabelled": (tf.float32, [None, 4]),
}
# The kinds of label in a batch.
LESION = 1
UNLABELLED = 0
PADDING = -1
AROUND_A_LESION = 0.6  # the share of crops that are placed to hold one


def tiles(data: Path, split: str, seed: int | None = None) -> Any:
    """(image, boxes, unlabelled), as stored. A manifest names its records' `fields`, unless they lack the last."""
    fields = stored.read_manifest(data, KIND).get("fields", ("image", "boxes"))
    records = shards.read_shards(data, KIND, {name: SCHEMA[name] for name in fields}, split, shuffle_seed=seed)
    return records.map(
        lambda record: (
            tf.io.decode_png(record["image"], 3),
            record["boxes"],
            record.get("unlabelled", tf.zeros([0, 4])),
        )
    )


def _labels(boxes: tf.Tensor, kind: int) -> tf.Tensor:
    return tf.pad(tf.gather(boxes, [1, 0, 3, 2], axis=1), [[0, 0], [0, 1]], constant_values=kind)


def within(labels: tf.Tensor, side: float) -> tf.Tensor:
    """Labels (k, 5) cut to a square. A lesion whose centre is outside is unlabelled, and one wholly outside padding."""
    boxes = tf.clip_by_value(labels[:, :4], 0, side)
    middles = (labels[:, :2] + labels[:, 2:4]) / 2
    centred = tf.reduce_all((middles >= 0) & (middles < side), 1, keepdims=True)
    shown = tf.reduce_all(boxes[:, 2:] - boxes[:, :2] >= 1, 1, keepdims=True) & (labels[:, 4:] != PADDING)
    return tf.where(shown, tf.concat([boxes, tf.where(centred, labels[:, 4:], UNLABELLED)], 1), PADDING)


def _crop(image: tf.Tensor, labels: tf.Tensor, size: int) -> tuple[tf.Tensor, tf.Tensor]:
    """A random square. Smaller images are padded with black."""
    extent = tf.maximum(tf.shape(image)[:2], size)
    image = tf.image.pad_to_bounding_box(image, 0, 0, extent[0], extent[1])
    room = tf.cast(extent - size, tf.float32)
    corner = tf.random.uniform([2]) * room
    lesions = labels[labels[:, 4] == LESION]
    if tf.shape(lesions)[0] > 0 and tf.random.uniform([]) < AROUND_A_LESION:
        corner = tf.random.shuffle(lesions)[0, :2] - tf.random.uniform([2], 0.1, 0.8) * size
    corner = tf.floor(tf.clip_by_value(corner, 0, room))
    top, left = tf.unstack(tf.cast(corner, tf.int32), 2)
    labels = within(labels - tf.concat([corner, corner, [0]], 0), float(size))
    square = tf.ensure_shape(image[top : top + size, left : left + size], [size, size, 3])
    return square, labels[labels[:, 4] != PADDING]


def _vary(image: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    size = float(image.shape[0])
    if tf.random.uniform([]) < 0.5:
        image = tf.transpose(image, [1, 0, 2])
        labels = tf.gather(labels, [1, 0, 3, 2, 4], axis=1)
    if tf.random.uniform([]) < 0.5:
        image = image[::-1]
        labels = tf.gather(labels, [2, 1, 0, 3, 4], axis=1) * [-1, 1, -1, 1, 1] + [size, 0, size, 0, 0]
    if tf.random.uniform([]) < 0.5:
        image = image[:, ::-1]
        labels = tf.gather(labels, [0, 3, 2, 1, 4], axis=1) * [1, -1, 1, -1, 1] + [0, size, 0, size, 0]
    light = tf.exp(tf.random.uniform([], -0.25, 0.08) + tf.random.normal([3], stddev=0.025))
    return tf.saturate_cast(tf.cast(image, tf.float32) * light + 0.5, tf.uint8), labels


def training_batches(data: Path, crop_px: int, batch_size: int, seed: int, *, varied: bool = True) -> Any:
    """Images (b, crop, crop, 3), and labels (b, k, 5) as y_min, x_min, y_max, x_max and kind, for ever.

    `varied` turns, mirrors and relights them.
    """

    def prepare(image: tf.Tensor, boxes: tf.Tensor, unlabelled: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        labels = tf.concat([_labels(boxes, LESION), _labels(unlabelled, UNLABELLED)], 0)
        image, labels = _crop(image, labels, crop_px)
        if varied:
            image, labels = _vary(image, labels)
        return image, tf.pad(labels, [[0, 1], [0, 0]], constant_values=PADDING)

    padding = tf.constant(0, tf.uint8), float(PADDING)
    crops = tiles(data, "train", seed).repeat().map(prepare)
    return crops.padded_batch(batch_size, padding_values=padding, drop_remainder=True).prefetch(2)
