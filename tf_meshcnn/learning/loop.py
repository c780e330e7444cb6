"""The training loop of every model: distribution, accumulation, checkpoints, logs and choosing the best."""

import csv
import json
import math
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_meshcnn.app import stored
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.identity import dataset_identity, model_identity
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.app.running.runtime import tf


@dataclass(frozen=True)
class Task:
    """What to train. `batches(seed)` repeats for ever. The first of `validate`'s figures chooses the best model."""

    model: Any
    optimizer: Any
    batches: Callable[[int], Any]
    loss: Callable[[Any], Any]
    validate: Callable[[], dict[str, float]]
    accumulate: int = 1


def default_strategy() -> Any:
    """Several machines if TF_CONFIG is set, else every GPU, else the CPU.

    One GPU is mirrored too, because only a distributed iterator prefetches to the device.
    """
    if "TF_CONFIG" in os.environ:
        return tf.distribute.MultiWorkerMirroredStrategy()
    return tf.distribute.MirroredStrategy() if tf.config.list_logical_devices("GPU") else tf.distribute.get_strategy()


def describe_devices(strategy: Any) -> str:
    kind = "GPU" if tf.config.list_logical_devices("GPU") else "CPU"
    count = strategy.num_replicas_in_sync
    hint = "" if kind == "GPU" else "; for an NVIDIA GPU on Linux, install the 'cuda' extra"
    return f"Training on {count} {kind}{'s' if count > 1 else ''}{hint}"


def per_device(batch_size: int, strategy: Any) -> int:
    """Each device's share of a batch. Raises `InputError` unless the shares are equal."""
    devices = strategy.num_replicas_in_sync
    if batch_size % devices:
        raise InputError(f"{batch_size} cannot be shared among {devices} devices; give a multiple", "--batch_size")
    return batch_size // devices


def provenance(data: Path, init: Path | None) -> dict[str, str | None]:
    """The part of every recipe that says what a run learns from and what it starts from."""
    return {"dataset": dataset_identity(data), "init": model_identity(init) if init else None}


def step_function(task: Task, strategy: Any) -> Callable[[Any], Any]:
    """One update from an iterator of batches. It returns the loss."""
    variables = task.model.trainable_variables
    share = 1 / (task.accumulate * strategy.num_replicas_in_sync)

    def gradients(batch: Any) -> list[Any]:
        with tf.GradientTape() as tape:
            loss = task.loss(batch) * share
        found = tape.gradient(loss, variables, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        return [loss, *map(tf.convert_to_tensor, found)]

    def apply(sums: list[Any]) -> Any:
        task.optimizer.apply_gradients(zip(sums[1:], variables))
        return sums[0]

    def total(losses: Any) -> Any:
        return strategy.reduce("SUM", losses, axis=None)

    if task.accumulate == 1:
        return tf.function(lambda batches: total(strategy.run(lambda b: apply(gradients(b)), (next(batches),))))

    # Each part runs on its own, so that only one part's activations are in memory.
    one_part = tf.function(lambda batches: strategy.run(gradients, (next(batches),)))
    add = tf.function(lambda a, b: strategy.run(lambda x, y: [p + q for p, q in zip(x, y)], (a, b)))
    finish = tf.function(lambda sums: total(strategy.run(apply, (sums,))))

    def step(batches: Any) -> Any:
        sums = one_part(batches)
        for _ in range(task.accumulate - 1):
            sums = add(sums, one_part(batches))
        return finish(sums)

    return step


def _claim(out: Path, recipe: dict[str, Any]) -> None:
    """Make `out` this run's folder, unless it holds anything else."""
    record = out / "checkpoints" / "recipe.json"
    if record.exists():
        earlier = json.loads(record.read_bytes())
        if changed := [key for key, value in json.loads(json.dumps(recipe)).items() if earlier.get(key) != value]:
            way_out = "give another --out, and name this folder with --init to go on from its model"
            raise InputError(f"holds a run with another {changed[0]}; {way_out}", out)
    elif out.exists() and any(path.name != "checkpoints" for path in out.iterdir()):
        raise InputError("holds files that are not a training run; give another --out", out)
    record.parent.mkdir(parents=True, exist_ok=True)
    stored.replace_file(record, json.dumps(recipe).encode())


def read_history(out: Path) -> list[dict[str, float]]:
    """The loss and validation figures of a run, one row per validation."""
    if not (out / "history.csv").exists():
        return []
    with (out / "history.csv").open(newline="") as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


def fit(
    make_task: Callable[[], Task],
    out: Path,
    *,
    kind: str,
    recipe: dict[str, Any],
    steps: int,
    validate_every: int,
    strategy: Any = None,
) -> dict[str, float]:
    """Train to `steps`, resuming from `out`, which ends up as the best model. Returns that model's figures.

    `recipe` goes into the model's manifest, and must be the same for a run to resume.
    """
    strategy = strategy or default_strategy()
    chief = strategy.extended.should_checkpoint if "TF_CONFIG" in os.environ else True
    with about(out), tempfile.TemporaryDirectory() as spare:
        if chief:
            _claim(out, recipe)
        with strategy.scope():
            task = make_task()
            state = tf.train.Checkpoint(model=task.model, optimizer=task.optimizer)
            state.restore(tf.train.latest_checkpoint(str(out / "checkpoints"))).expect_partial()
            start = int(task.optimizer.iterations.numpy())
        own = out if chief else Path(spare)  # every worker takes part in saving, and only the chief's copy is kept
        manager = tf.train.CheckpointManager(state, str(own / "checkpoints"), max_to_keep=1)
        logs = tf.summary.create_file_writer(str(own / "logs"))
        history = [row for row in read_history(out) if row["step"] <= start]
        # The distributed iterator also prefetches to each GPU.
        batches = iter(strategy.distribute_datasets_from_function(lambda c: task.batches(start + c.input_pipeline_id)))
        train_step = step_function(task, strategy)
        losses: list[float] = []
        bar = progress(range(start + 1, steps + 1), "training", initial=start, total=steps, unit="step")
        for step in bar:
            losses.append(float(train_step(batches)))
            if not math.isfinite(losses[-1]):
                raise InputError(f"the loss is not finite at step {step}; the best model so far is kept")
            if step % validate_every and step < steps:
                continue
            row = {"step": step, "loss": sum(losses) / len(losses)} | task.validate()
            tensors = stored.tensors_of(task.model)  # before the choice, on which workers can differ by rounding
            if _score(row) >= max(map(_score, history), default=-math.inf):
                stored.save_model(own, kind, tensors, recipe | {"validation": row})
            history.append(row)
            losses.clear()
            _record(own, history, logs)
            manager.save(step)
            bar.set_postfix({name: f"{value:.4f}" for name, value in list(row.items())[1:]}, refresh=False)
        logs.close()
    return max(reversed(history), key=_score)


def _score(row: dict[str, float]) -> float:
    """The first validation figure, by which the best model is chosen."""
    return next(value for name, value in row.items() if name not in ("step", "loss"))


def _record(out: Path, history: list[dict[str, float]], logs: Any) -> None:
    lines = [",".join(history[-1]), *(",".join(f"{value:.7g}" for value in row.values()) for row in history)]
    stored.replace_file(out / "history.csv", "\n".join([*lines, ""]).encode())
    with logs.as_default(step=int(history[-1]["step"])):
        for name, value in list(history[-1].items())[1:]:
            tf.summary.scalar(name, value)
    logs.flush()
