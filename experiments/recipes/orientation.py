"""Train the orientation model: python -m experiments.recipes.orientation --data=DATASET --out=DIR"""

from pathlib import Path
from typing import Any

import numpy as np

from experiments import program
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.learning import loop, schedule
from tf_meshcnn.nets.arch import at_centres
from tf_meshcnn.nets.features import vertex_normals
from tf_meshcnn.nets.graph import Graph
from tf_meshcnn.nets.orientation import MESH_SIGNATURE, OrientationNetwork, upright
from tf_meshcnn.shipped import ORIENTATION_KIND
from tf_meshcnn.teeth.data import pipeline

STEPS = 5000
RATE = 2.5e-3
CLOUDS = 24  # in a step, beside one whole mesh for the crown finder
POINTS = 160
KEPT_POINTS = 768
STRAY_WEIGHT = 0.04  # of a vertex of gum against one of a crown, as the finder errs
INSIDE_OUT_SHARE = 0.12
REFINING_SHARE = 0.4


def _any_pose(example: pipeline.Example) -> pipeline.Example:
    """Turned at random about its centre. Wound inside out, it shows no crown."""
    centred = example["vertices"] - tf.reduce_mean(example["vertices"], 0)
    inside_out = tf.random.uniform([]) < INSIDE_OUT_SHARE
    return example | {
        "vertices": centred @ upright(tf.random.normal([1, 3]), tf.random.normal([1, 3]))[0],
        "faces": tf.where(inside_out, example["faces"][:, ::-1], example["faces"]),
        "slots": tf.where(inside_out, -1, example["slots"]),
    }


def _cloud(example: pipeline.Example) -> tf.Tensor:
    """Points of the crowns, and a few of the gum, with their normals."""
    stray = STRAY_WEIGHT * tf.random.uniform([]) ** 2
    faces = tf.random.categorical(tf.math.log(tf.where(example["slots"] >= 0, 1.0, stray))[None], KEPT_POINTS)[0]
    cloud = tf.concat([example["vertices"], vertex_normals(example["vertices"], example["faces"])], 1)
    return tf.gather(cloud, tf.gather(example["faces"][:, 0], faces))


def _views(clouds: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Clouds upright and facing any way, or nearly in their frame as when refining; and their true positions."""
    clouds = tf.gather(clouds, tf.random.shuffle(tf.range(KEPT_POINTS))[:POINTS], axis=1)
    mirror = tf.where(tf.random.uniform([CLOUDS, 1, 1]) < 0.5, [-1.0, 1.0, 1.0], 1.0)
    size = tf.exp(tf.random.normal([CLOUDS, 1, 3], stddev=0.05) + tf.random.normal([CLOUDS, 1, 1], stddev=0.05))
    points = clouds[..., :3] * mirror * size
    normals = clouds[..., 3:] * mirror
    refining = tf.random.uniform([CLOUDS, 1]) < REFINING_SHARE
    up = tf.where(refining, [0.0, 0.0, 1.0], tf.math.l2_normalize(tf.reduce_mean(normals, 1), 1))
    up += tf.random.normal([CLOUDS, 3], stddev=0.08)
    forwards = tf.where(refining, [0.0, 2.2, 0.0], 0.0) + tf.random.normal([CLOUDS, 3]) * [1, 1, 0]
    turns = upright(up, forwards)
    return tf.concat([(points - tf.reduce_mean(points, 1, keepdims=True)) @ turns, normals @ turns], 2), points


def _validation(network: OrientationNetwork, data: Path) -> dict[str, float]:
    locate = tf.function(network.locate, input_signature=MESH_SIGNATURE)
    cosines = []
    right = []
    for arch in pipeline.examples(data, "val"):
        found = locate(arch["vertices"], arch["faces"])
        cosines.append(np.clip((np.trace(found["rotation"]) - 1) / 2, -1, 1))
        right.append(np.mean((at_centres(found["crown"], arch["faces"]) > 0.5) == (arch["slots"] >= 0)))
    return {"crown_accuracy": float(np.mean(right)), "worst_degrees": float(np.degrees(np.arccos(min(cosines))))}


def train(data: Path, out: Path, steps: int = STEPS) -> dict[str, float]:
    """`data` must have been built with copies, from scans with tooth numbers."""
    tf_keras.utils.set_random_seed(0)

    def make_task() -> loop.Task:
        network = OrientationNetwork()

        def batches(seed: int) -> Any:
            meshes = pipeline.varied_examples(data, seed).map(pipeline.reshaped).map(_any_pose)
            clouds = pipeline.examples(data, "varied", seed).map(_cloud).cache().shuffle(4000, seed).repeat()
            views = clouds.batch(CLOUDS, drop_remainder=True).map(_views)
            return tf.data.Dataset.zip(pipeline.graphs(meshes, (1,)), views).prefetch(2)

        def loss(batch: tuple[Graph, tuple[tf.Tensor, tf.Tensor]]) -> tf.Tensor:
            graph, (clouds, true) = batch
            logits = at_centres(network.finder(graph), graph["faces"])
            finding = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(graph["slots"] >= 0, tf.float32), logits)
            maps = network(clouds)
            placing = tf.abs(clouds[..., :3] @ maps[:, :3] + maps[:, 3:] - true)
            return tf.reduce_mean(finding) + 0.1 * tf.reduce_mean(placing)

        return loop.Task(network, schedule.adam(RATE, steps), batches, loss, lambda: _validation(network, data))

    # Whole arches are easy from early on, so validation cannot choose; the last model is kept.
    recipe = {"architecture": OrientationNetwork().get_config()} | loop.provenance(data, None)
    return loop.fit(make_task, out, kind=ORIENTATION_KIND, recipe=recipe, steps=steps, validate_every=steps)


if __name__ == "__main__":
    program.run(lambda: print(train(Path(program.DATA.value), Path(program.OUT.value))))
