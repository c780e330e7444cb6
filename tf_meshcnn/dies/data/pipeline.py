"""The tf.data pipeline from a dies dataset to varied training steps."""

import math
from pathlib import Path
from typing import Any

from tf_meshcnn.app.running.runtime import tf
from tf_meshcnn.dies.data.examples import SECTION_SAMPLES
from tf_meshcnn.dies.shipped import DIES_KIND
from tf_meshcnn.learning import shards
from tf_meshcnn.nets.die import DieNetwork
from tf_meshcnn.nets.features import vertex_normals
from tf_meshcnn.nets.graph import make_graph
from tf_meshcnn.nets.rotations import small_rotation

Tensors = dict[str, tf.Tensor]
SCHEMA: shards.Schema = {
    "vertices": (tf.float32, [None, 3]),
    "faces": (tf.int32, [None, 3]),
    "heights": (tf.float32, [None]),
    "slopes": (tf.float32, [None, SECTION_SAMPLES]),
    "columns": (tf.float32, [None]),
}
THICKENED_SHARE = 0.3
THICKENING_MM = (0.3, 1.0)  # about the width of a chamfer
THICKENING_RAMP_MM = 0.8  # from the line, which stays
THICKENING_ROUNDS = 3  # of averaging the normals, so that the hollow of a chamfer does not fold
STRETCH_STATIONS = 40  # 8 mm of line
STRETCHES = 2  # of different dies, laid end to end in each step
WINDOW_SAMPLES = 72
# Deviations of a stretch's variation. Twice these placed the line of held-out training dies no better.
WIDTH_SPREAD = 0.06
BEND_SPREAD = 0.16
TILT_RADIANS = 0.04


def records(data: Path, split: str, seed: int | None = None) -> Any:
    return shards.read_shards(data, DIES_KIND, SCHEMA, split, shuffle_seed=seed)


def graph_of(record: Tensors) -> Tensors:
    return record | make_graph(record["vertices"], record["faces"], DieNetwork.ring_numbers)


def thickened(record: Tensors) -> Tensors:
    """Sometimes a tooth that was cut back less, whose shoulder is filled in to a knife edge. Few public dies are so."""
    vertices = record["vertices"]
    faces = record["faces"]
    normals = vertex_normals(vertices, faces)
    for _ in range(THICKENING_ROUNDS):
        of_faces = tf.repeat(tf.reduce_mean(tf.gather(normals, faces), 1), 3, 0)
        normals = tf.math.unsorted_segment_mean(of_faces, tf.reshape(faces, [-1]), tf.shape(vertices)[0])
    thickness_mm = tf.random.uniform([], *THICKENING_MM) * tf.cast(tf.random.uniform([]) < THICKENED_SHARE, tf.float32)
    shares = tf.clip_by_value(record["heights"] / THICKENING_RAMP_MM, 0, 1)
    return record | {"vertices": vertices + thickness_mm * shares[:, None] * normals}


def reshaped(record: Tensors) -> Tensors:
    """Another tooth: turned against the pooling grid, gently bent, stretched and, half of the time, mirrored."""
    vertices = record["vertices"] @ small_rotation(tf.random.normal([3], stddev=2))
    waves = tf.sin(vertices @ tf.random.normal([3, 8], stddev=0.25) + tf.random.uniform([8], 0, 2 * math.pi))
    vertices += waves @ tf.random.normal([8, 3], stddev=0.2)
    vertices *= tf.exp(tf.random.normal([], stddev=0.08) + tf.random.normal([3], stddev=0.13))
    vertices += tf.random.normal(tf.shape(vertices), stddev=tf.random.uniform([], 0, 0.025))
    mirror = tf.random.uniform([]) < 0.5
    faces = tf.where(mirror, record["faces"][:, ::-1], record["faces"])
    return record | {"vertices": tf.where(mirror, -vertices, vertices), "faces": faces}


def _wave(size: float, radians_a_station: float) -> tf.Tensor:
    """(stations, 1): a smooth random curve whose deviation is `size`."""
    phases = tf.range(STRETCH_STATIONS, dtype=tf.float32)[:, None] * tf.random.normal([4], stddev=radians_a_station)
    return tf.sin(phases + tf.random.uniform([4], 0, 2 * math.pi)) @ tf.random.normal([4, 1], stddev=size / 2**0.5)


def varied_stretch(record: Tensors) -> Tensors:
    """A few millimetres of line: off centre, wider or narrower, sharper or fainter, tilted and noisy."""
    count = tf.shape(record["columns"])[0]
    rows = (tf.random.uniform([], 0, count, tf.int32) + tf.range(STRETCH_STATIONS)) % count
    slopes = tf.gather(record["slopes"], rows)
    middle = SECTION_SAMPLES // 2

    spacing = tf.exp(tf.random.normal([], stddev=WIDTH_SPREAD))
    centres = middle + tf.random.uniform([], -14, 14) + _wave(1.5, 0.2) * tf.random.uniform([], 0, 2)
    places = centres + spacing * (tf.range(WINDOW_SAMPLES, dtype=tf.float32) - WINDOW_SAMPLES // 2)
    places = tf.clip_by_value(places, 0, SECTION_SAMPLES - 1.001)
    left = tf.cast(places, tf.int32)
    share = places - tf.floor(places)
    window = (1 - share) * tf.gather(slopes, left, batch_dims=1) + share * tf.gather(slopes, left + 1, batch_dims=1)
    columns = (tf.gather(record["columns"], rows) - centres[:, 0]) / spacing + WINDOW_SAMPLES // 2

    # Drawing the slopes towards those of the root makes a shoulder into a chamfer, and that into a knife edge.
    root = tf.reduce_mean(slopes[:, middle : middle + 12], 1, keepdims=True)
    window = root + (window - root) * tf.exp(_wave(BEND_SPREAD, 0.1)) + _wave(TILT_RADIANS, 0.1)
    window += tf.random.normal(tf.shape(window), stddev=0.06 * tf.random.uniform([]) ** 3)
    return {"slopes": window, "columns": columns}


def stretches(source: Any, seed: int) -> Any:
    """Sections for one step after another, for ever."""
    lines = source.filter(lambda record: tf.size(record["columns"]) > 0).shuffle(1000, seed).repeat()
    return (
        lines.map(varied_stretch)
        .batch(STRETCHES)
        .map(
            lambda batch: {
                "slopes": tf.reshape(batch["slopes"], [-1, WINDOW_SAMPLES]),
                "columns": tf.reshape(batch["columns"], [-1]),
            }
        )
    )


def steps(data: Path, seed: int) -> Any:
    """One varied mesh and a few varied stretches of line for each step, for ever."""
    source = records(data, "train", seed)
    graphs = source.repeat().map(thickened).map(reshaped).map(graph_of)
    return tf.data.Dataset.zip(graphs, stretches(source, seed)).map(lambda graph, lines: graph | lines).prefetch(2)
