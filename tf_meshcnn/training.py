"""Train a segmentation network on a teeth dataset."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from tf_meshcnn.app import stored
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.learning import loop, schedule
from tf_meshcnn.learning.held_out import SEEN, seen_in_training
from tf_meshcnn.nets.arch import ArchNetwork
from tf_meshcnn.nets.networks import build_network
from tf_meshcnn.nets.table1 import PaperNetwork
from tf_meshcnn.shipped import TEETH_KIND
from tf_meshcnn.teeth.data import pipeline
from tf_meshcnn.teeth.data.scores import band_scores

# The paper's schedule.
PAPER_STEPS = 11_500
PAPER_BOUNDARIES = (5000, 10_000)
PAPER_RATES = (0.01, 0.003, 0.001)
VALIDATE_EVERY = 500
# The default network's, chosen on the validation arches.
DEFAULT_STEPS = 16_000
DEFAULT_RATE = 2e-3
FINE_TUNING_RATE = 5e-4
PAPER_FINE_TUNING_SHARE = 0.1  # so that it starts at the rate with which the paper's schedule ends


def predictor(model: Any, graphs: Any) -> Any:
    """`model`, traced once for a dataset of graphs."""
    return tf.function(lambda graph: model(graph), input_signature=[graphs.element_spec])


def score(predict: Any, graphs: Any, *, teeth: bool = False) -> dict[str, float]:
    """Equations 24 to 26 over all vertices. With `teeth`, first the share of faces with the right tooth or gum."""
    true = []
    found = []
    right = []
    for graph in graphs:
        output = {name: value.numpy() for name, value in predict(graph).items()}
        true.append(graph["margin"].numpy() > 0.5)
        found.append(output["margin"] > 0)
        if teeth:
            faces = graph["faces"].numpy()
            slots = graph["slots"].numpy()
            chosen = np.where(output["tooth"][faces].sum(1) > 0, output["slot"][faces].sum(1).argmax(1), -1)
            right.append((chosen == slots)[slots != pipeline.UNKNOWN])
    figures = band_scores(np.concatenate(true), np.concatenate(found))
    faces_right = np.concatenate([[], *right])
    return ({"face_accuracy": float(faces_right.mean())} if len(faces_right) else {}) | figures


def _optimizer(paper: bool, steps: int, tuning: bool) -> Any:
    if not paper:
        return schedule.adam(FINE_TUNING_RATE if tuning else DEFAULT_RATE, steps)
    rates = [rate * (PAPER_FINE_TUNING_SHARE if tuning else 1) for rate in PAPER_RATES]
    return tf_keras.optimizers.legacy.SGD(tf_keras.optimizers.schedules.PiecewiseConstantDecay(PAPER_BOUNDARIES, rates))


def make_task(
    data: Path, model: Any, scratch: Path, *, steps: int, batch_size: int = 1, tuning: bool = False
) -> loop.Task:
    """The paper's recipe for its networks, and Adam on varied arches for the default. `scratch` takes a cache."""
    paper = isinstance(model, PaperNetwork)
    teeth = stored.read_manifest(data, pipeline.KIND)["tooth_numbers"] and not paper
    validation = pipeline.graphs(pipeline.examples(data, "val"), model.ring_numbers).cache()
    predict = predictor(model, validation)

    def batches(seed: int) -> Any:
        if paper:  # ring 8 costs as much as a step, so it is found once and kept on disk
            graphs = pipeline.graphs(pipeline.examples(data, "train", seed), model.ring_numbers)
            graphs = graphs.cache(str(scratch / f"rings{seed}")).shuffle(128, seed).repeat()
        else:
            varied = pipeline.varied_examples(data, seed).map(pipeline.reshaped).map(pipeline.misplaced)
            graphs = pipeline.graphs(varied, model.ring_numbers)
        return pipeline.batched(graphs, batch_size)

    optimizer = _optimizer(paper, steps, tuning)
    return loop.Task(model, optimizer, batches, model.objective, lambda: score(predict, validation, teeth=teeth))


def _settings(network: str, features: str, init: Path | None) -> dict[str, Any]:
    """The arguments of `build_network`. A model to fine-tune brings its own architecture."""
    asked: dict[str, Any] = {"network": network, "features": features}
    start = stored.read_manifest(init, TEETH_KIND) if init else asked
    if start["network"] != network:
        raise InputError(f"this is network {start['network']}; give --network={start['network']}", init)
    if network == "default":
        architecture = ArchNetwork(**start.get("architecture", {})).get_config()
        return {"network": network, "features": features, "architecture": architecture}
    if start["features"] != features:
        raise InputError(f"it reads other features; give --features={start['features']}", init)
    return {"network": network, "features": features}


def train(
    data: Path,
    out: Path,
    *,
    network: str = "default",
    features: str = "curvature",
    steps: int | None = None,
    batch_size: int = 1,
    init: Path | None = None,
    strategy: Any = None,
) -> dict[str, float]:
    """Train or resume, leaving the best model by validation in `out`.

    Args:
        data: A teeth dataset.
        out: The run's folder.
        network: "default", or a column of the paper's Table 1.
        features: What the paper's networks read: "curvature", "xyz" or "all".
        steps: The total, with those of earlier runs. Each network has a default.
        batch_size: The scans in each update, on each device.
        init: A model to fine-tune, at a lower rate.
        strategy: A `tf.distribute` strategy, in place of the one that suits the machine.

    Returns:
        The best model's step, loss and validation figures.

    Raises:
        InputError: `out` holds a run with other records, settings or start, or `init` is another network.
    """
    teeth = stored.read_manifest(data, pipeline.KIND)["tooth_numbers"] and network == "default"
    total = steps or (DEFAULT_STEPS if network == "default" else PAPER_STEPS)
    settings = _settings(network, features, init)
    recipe = settings | {"teeth": teeth, "batch_size": batch_size} | loop.provenance(data, init)
    recipe[SEEN] = seen_in_training(
        stored.read_manifest(data, pipeline.KIND), stored.read_manifest(init, TEETH_KIND) if init else {}
    )

    with tempfile.TemporaryDirectory() as scratch:

        def task() -> loop.Task:
            tf_keras.utils.set_random_seed(0)
            model = build_network(**settings)
            if init:
                stored.load_weights(init, model)
            return make_task(data, model, Path(scratch), steps=total, batch_size=batch_size, tuning=bool(init))

        return loop.fit(
            task, out, kind=TEETH_KIND, recipe=recipe, steps=total, validate_every=VALIDATE_EVERY, strategy=strategy
        )
