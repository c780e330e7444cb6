"""Train the finish-line network on a dies dataset."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from tf_meshcnn.app import stored
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.dies.data import pipeline
from tf_meshcnn.dies.export import architecture_of
from tf_meshcnn.dies.sections import SAMPLE_MM
from tf_meshcnn.dies.shipped import DIES_KIND, FINISH_LINE_KIND
from tf_meshcnn.learning import loop, schedule
from tf_meshcnn.learning.held_out import SEEN, seen_in_training
from tf_meshcnn.nets.die import Architecture, DieNetwork, build_network

ARCHITECTURE = Architecture(ridges=3, placing=True)
STEPS = 5000
RATE = 4e-3
FINE_TUNING_RATE = 5e-4
VALIDATE_EVERY = 500
EDGE_MM = 0.15  # the width of the soft step at the line, by which the logits say where between vertices it runs
NEAR_LINE_WEIGHT = 2.0  # added for vertices within about a millimetre of the line
RIDGE_WEIGHT = 0.3  # brings the two losses to about one size
TARGET_SAMPLES = 0.5  # the deviation of the Gaussian that stands for the line in a section


def objective(network: DieNetwork, batch: pipeline.Tensors) -> tf.Tensor:
    """Each member's own cross-entropies. A section that the line does not cross has a target of zeros, and no loss."""
    found = network(batch)
    heights = batch["heights"]
    sides = tf.broadcast_to(tf.sigmoid(heights / EDGE_MM), tf.shape(found["region"]))
    weights = 1 + NEAR_LINE_WEIGHT * tf.exp(-tf.square(heights))
    region = tf.reduce_mean(weights * tf.nn.sigmoid_cross_entropy_with_logits(sides, found["region"]))
    place = tf.reduce_mean(weights * tf.nn.sigmoid_cross_entropy_with_logits(sides, found["place"]))
    prepared = tf.cast(tf.reduce_any(heights > 0), tf.float32)

    apart = tf.range(pipeline.WINDOW_SAMPLES, dtype=tf.float32) - batch["columns"][:, None]
    targets = tf.exp(-0.5 * tf.square(apart / TARGET_SAMPLES))
    targets /= tf.maximum(tf.reduce_sum(targets, 1, keepdims=True), 0.5)
    ridge = -tf.reduce_mean(tf.reduce_sum(targets * tf.nn.log_softmax(found["ridge"]), -1))
    return region + prepared * place + RIDGE_WEIGHT * ridge


def _score(predict: Any, graphs: Any) -> dict[str, float]:
    """The shares of vertices on the right side and of sections placed within 0.1 mm, after their product."""
    sides = []
    placed = []
    for graph in graphs:
        found = predict(graph)
        columns = graph["columns"].numpy()
        sides.append((found["region"].numpy().mean(0) > 0) == (graph["heights"].numpy() > 0))
        placed.append((np.abs(found["ridge"].numpy().mean(0).argmax(1) - columns) * SAMPLE_MM <= 0.1)[columns >= 0])
    side_accuracy = float(np.concatenate(sides).mean())
    within = float(np.concatenate(placed).mean()) if any(map(len, placed)) else 1.0
    return {"agreement": side_accuracy * within, "side_accuracy": side_accuracy, "sections_within_100um": within}


def train(
    data: Path,
    out: Path,
    *,
    steps: int | None = None,
    init: Path | None = None,
    strategy: Any = None,
    validate_every: int = VALIDATE_EVERY,
) -> dict[str, float]:
    """Train or resume, leaving the best model by validation in `out`.

    Args:
        data: A dataset from `build_dataset`.
        out: The run's folder, which then serves as a model.
        steps: Each is one die for each device.
        init: A model to fine-tune.
        strategy: A `tf.distribute` strategy; by default, all GPUs or else the CPU.
        validate_every: Steps between validations and checkpoints.

    Returns:
        The best model's validation figures.

    Raises:
        InputError: if the dataset or `init` is of another kind, or `out` holds another run.
    """
    dataset = stored.read_manifest(data, DIES_KIND)
    total = steps or STEPS
    architecture = architecture_of(init) if init else ARCHITECTURE

    def task() -> loop.Task:
        tf_keras.utils.set_random_seed(0)
        network = build_network(architecture)
        if init:
            stored.load_weights(init, network)
        validation = pipeline.records(data, "val").map(pipeline.graph_of)
        predict = tf.function(lambda graph: network(graph), input_signature=[validation.element_spec])
        return loop.Task(
            network,
            schedule.adam(FINE_TUNING_RATE if init else RATE, total),
            batches=lambda seed: pipeline.steps(data, seed),
            loss=lambda batch: objective(network, batch),
            validate=lambda: _score(predict, validation),
        )

    recipe = {"architecture": asdict(architecture)} | loop.provenance(data, init)
    recipe[SEEN] = seen_in_training(dataset, stored.read_manifest(init, FINISH_LINE_KIND) if init else {})
    return loop.fit(
        task, out, kind=FINISH_LINE_KIND, recipe=recipe, steps=total, validate_every=validate_every, strategy=strategy
    )
