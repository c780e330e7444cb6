"""The benchmark's rows that run inside one process."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from scipy.spatial.distance import cdist

from experiments.benchmark.timing import Row, Usage
from skin3d_tf.config import DEFAULT, PAPER
from skin3d_tf.detection.search import boxes_in
from skin3d_tf.paper.loss import Loss
from skin3d_tf.paper.solve import TOLERANCE_M, solve
from skin3d_tf.skin.scans import BodyScan
from skin3d_tf.synthesis.visits import write_visits
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.teeth.data.generate import generate_arch

PAPER_TILES = 16
TIMED_PAPER_TILES = 2


def seconds_each(work: Callable[[], Any], repeats: int, warm_up: int = 1) -> float:
    for _ in range(warm_up):
        work()
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - start) / repeats


def training(work: Path) -> Iterator[Row]:
    from tf_meshcnn import dataset, layers
    from tf_meshcnn.app.running.runtime import tf
    from tf_meshcnn.learning.loop import step_function
    from tf_meshcnn.nets.networks import build_network
    from tf_meshcnn.training import make_task

    mesh, numbers = generate_arch()
    scans = work / "labelled"
    scans.mkdir()
    for patient in range(6):
        write_scan(scans / f"{patient}.ply", Scan(mesh, face_labels=numbers))
    dataset.build_dataset(scans, work / "dataset", copies=0)
    task = make_task(work / "dataset", build_network("D"), work, steps=1)
    strategy = tf.distribute.get_strategy()
    fed = iter(task.batches(0))
    graph = next(fed)

    def bare_step() -> Callable[[], float]:
        step = step_function(replace(task, loss=lambda _: task.loss(fixed)), strategy)
        return lambda: float(step(nothing))

    def by_matmul(features: Any, ring: Any) -> Any:
        sizes = tf.sparse.sparse_dense_matmul(ring, tf.ones_like(features[:, :1]))
        return tf.sparse.sparse_dense_matmul(ring, features) / tf.maximum(sizes, 1)

    # Variables, since constants would let the graph optimiser do part of each step in advance.
    fixed = {name: tf.Variable(value, trainable=False) for name, value in graph.items()}
    nothing = iter(tf.data.Dataset.range(10**6))
    with mock.patch.object(layers, "ring_mean", by_matmul):
        baseline = seconds_each(bare_step(), 8)
    bare_run = bare_step()
    piped = step_function(task, strategy)
    bare, inside = np.mean(
        [[seconds_each(run, 25, 3) for run in (bare_run, lambda: float(piped(fed)))] for _ in range(3)], 0
    )
    name = f"training step, network D, {len(graph['vertices']):,} vertices"
    yield Row(name, Usage(bare), "sparse_dense_matmul", Usage(baseline), 1 / 4)
    yield Row("the same, inside train", Usage(inside), "the bare step", Usage(bare), 1.1)


def detection(work: Path) -> Iterator[Row]:
    """The paper's full ResNet-50 runs untrained, which takes as long, on two of its sixteen equal tiles."""
    from skin3d_tf.detection.architecture import ARCHITECTURES
    from skin3d_tf.detection.network import Detector
    from tf_meshcnn.app.running.runtime import tf

    atlas = BodyScan(write_visits(work, visits=1, vertices=5000, atlas_px=4096)[0]).atlas(1000)
    assert atlas
    (sheet,) = atlas.sheets
    full = tf.function(Detector(ARCHITECTURES["paper"], PAPER.tile_px).detect)
    boxes_in(sheet.image[:64, :64], DEFAULT, None, sheet.used)  # loads the model, as the baseline's warm-up does
    ours = seconds_each(lambda: boxes_in(sheet.image, DEFAULT, 1000 * atlas.usual_texel(sheet), sheet.used), 1, 0)
    per_tile = seconds_each(lambda: full(sheet.image[None, : PAPER.tile_px, : PAPER.tile_px]), TIMED_PAPER_TILES)
    yield Row("detection, 4096² atlas", Usage(ours), "the paper's configuration", Usage(PAPER_TILES * per_tile), 1 / 4)


def matching(work: Path) -> Iterator[Row]:
    """Points on a sphere of a body's area, 1 cm apart between visits, with a correspondence that is 3 cm off."""
    import pygmtools

    rng = np.random.default_rng(0)
    count = 100
    first = rng.normal(size=(count, 3))
    first *= 0.38 / np.linalg.norm(first, axis=1, keepdims=True)
    truth = rng.permutation(count)
    second = (first + rng.normal(0, 0.006, first.shape))[np.argsort(truth)]
    loss = Loss(cdist(first + rng.normal(0, 0.018, first.shape), second), cdist(first, first), cdist(second, second))
    affinity = np.exp(
        -np.abs(loss.second.astype("f4")[:, None, :, None] - loss.first.astype("f4")[:, None]) / np.float32(TOLERANCE_M)
    )
    affinity = affinity.reshape(count**2, count**2)  # in pygmtools' order: the second scan's lesion varies slowest
    np.fill_diagonal(affinity, count * np.exp(-loss.unary.T.ravel() / (3 * TOLERANCE_M)))
    start = time.perf_counter()
    theirs = pygmtools.hungarian(pygmtools.rrwm(affinity, count, count, backend="numpy"), backend="numpy").argmax(1)
    baseline = time.perf_counter() - start
    name = f"matching 100 lesions ({np.mean(solve(loss) == truth):.0%} right)"
    ours = seconds_each(lambda: solve(loss), 10)
    yield Row(name, Usage(ours), f"RRWM ({np.mean(theirs == truth):.0%} right)", Usage(baseline), 1 / 20)
