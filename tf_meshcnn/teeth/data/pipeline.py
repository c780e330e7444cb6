"""The tf.data pipeline from a teeth dataset to batches of graphs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tf_meshcnn.app import stored
from tf_meshcnn.app.running.runtime import tf
from tf_meshcnn.learning import shards
from tf_meshcnn.nets.graph import Graph, make_graph, merge
from tf_meshcnn.nets.rotations import small_rotation
from tf_meshcnn.shipped import SLOTS

Example = dict[str, tf.Tensor]
KIND = "teeth dataset"
UNKNOWN = -2  # the slot of every face of a scan that has a band alone
CHILD_SHARE = 0.06
CHILD_SCALE = (0.84, 0.84, 0.7)  # milk crowns are smaller, and lower still
SCHEMA: shards.Schema = {
    "vertices": (tf.float32, [None, 3]),
    "faces": (tf.int32, [None, 3]),
    "margin": (tf.uint8, [None]),
    "slots": (tf.int8, [None]),  # -1 on gum; a milk tooth has its slot plus SLOTS
    "upper": (tf.uint8, []),
}


def examples(data: Path, split: str, seed: int | None = None) -> Any:
    """One pass over a split, shuffled if there is a seed. Beside the fields of `SCHEMA`, `milk` marks faces."""

    def unpack(record: Example) -> Example:
        slots = tf.cast(record["slots"], tf.int32)
        return record | {"slots": tf.where(slots >= SLOTS, slots - SLOTS, slots), "milk": slots >= SLOTS}

    return shards.read_shards(data, KIND, SCHEMA, split, shuffle_seed=seed).map(unpack)


def varied_examples(data: Path, seed: int) -> Any:
    """The training scans and their variations, shuffled, for ever."""
    if "varied" not in stored.read_manifest(data, KIND)["splits"]:
        return examples(data, "train", seed).repeat()
    sources = [examples(data, split, seed).repeat() for split in ("train", "varied")]
    return tf.data.Dataset.sample_from_datasets(sources, [0.1, 0.9], seed)


def reshaped(example: Example) -> Example:
    """Another mouth: stretched, gently bent, sometimes a child's, and half of the time mirrored."""
    vertices = example["vertices"]
    faces = example["faces"]
    slots = example["slots"]
    waves = tf.sin(vertices @ tf.random.normal([3, 8], stddev=0.1) + tf.random.uniform([8], 0, 6.3))
    vertices = vertices + waves @ tf.random.normal([8, 3], stddev=0.3)
    vertices *= tf.exp(tf.random.normal([], stddev=0.04) + tf.random.normal([3], stddev=[0.04, 0.04, 0.07]))
    vertices *= tf.where(tf.random.uniform([]) < CHILD_SHARE, CHILD_SCALE, 1.0)
    mirror = tf.random.uniform([]) < 0.5
    return example | {
        "vertices": vertices * tf.where(mirror, [-1.0, 1.0, 1.0], 1.0),
        "faces": tf.where(mirror, faces[:, ::-1], faces),
        "slots": tf.where(mirror & (slots >= 0), SLOTS - 1 - slots, slots),
    }


def misplaced(example: Example) -> Example:
    """As if the arch's frame were estimated badly."""
    amount = tf.random.uniform([], 0.3, 1.5)
    turned = example["vertices"] @ small_rotation(amount * tf.random.normal([3], stddev=0.1))
    return example | {"vertices": turned + amount * tf.random.normal([3], stddev=[2.5, 2.5, 1.2])}


def graphs(source: Any, ring_numbers: Iterable[int]) -> Any:
    """Examples with their rings, features and labels."""

    def convert(example: Example) -> Graph:
        graph = make_graph(example["vertices"], example["faces"], ring_numbers)
        margin = tf.cast(example["margin"], tf.float32)
        upper = tf.fill(tf.shape(margin), tf.cast(example["upper"], tf.float32))
        return graph | {"margin": margin, "slots": example["slots"], "upper": upper}

    return source.map(convert)


def batched(source: Any, size: int) -> Any:
    """Batches as block-diagonal graphs, prepared while the previous step runs."""
    return (source if size == 1 else source.ragged_batch(size).map(merge)).prefetch(2)
