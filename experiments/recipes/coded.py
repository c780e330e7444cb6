"""Train 3D-CODED on generated adults: python -m experiments.recipes.coded --out=DIR"""

from pathlib import Path
from typing import Any

import numpy as np
from absl import app, flags

from skin3d_tf.body.coded import Coded, converted
from skin3d_tf.body.model import body_model
from skin3d_tf.body.poses import random_pose
from skin3d_tf.body.reconstruct import METHODS
from skin3d_tf.shipped import CODED_KIND
from tf_meshcnn.app import lite
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.learning import loop, schedule

STEPS = 22_000
BATCH = 16
BODIES = 40_000
KEPT_POINTS = 900
SEEN_POINTS = 288
DECODED_POINTS = 64
POOLS = 8


def generate(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Clouds (POOLS, count / POOLS, KEPT_POINTS, 6), and each pool's template points, which are drawn by area."""
    model = body_model()
    chances = model.template.vertex_areas * model.exposed
    skins = [model.skin[rng.choice(len(chances), KEPT_POINTS, p=chances / chances.sum())] for _ in range(POOLS)]
    clouds = np.empty((POOLS, count // POOLS, KEPT_POINTS, 6), np.float16)
    for pool, skin in zip(clouds, skins):
        for cloud in pool:
            body = model.posed(skin, random_pose(rng))
            cloud[:] = np.c_[body.points - body.points.mean(0), body.normals]
    return clouds, np.stack([skin.places for skin in skins])


def train(out: Path, steps: int = STEPS, bodies: int = BODIES) -> dict[str, float]:
    rng = np.random.default_rng(0)
    held_out = generate(min(256, bodies), rng)
    training = generate(bodies, rng)

    def draw(clouds: np.ndarray, templates: np.ndarray) -> tuple[np.ndarray, ...]:
        pool = rng.integers(POOLS)
        order = rng.permutation(KEPT_POINTS)
        chosen = clouds[pool, rng.integers(clouds.shape[1], size=BATCH)]
        decoded = order[-DECODED_POINTS:]
        noise = rng.standard_normal((BATCH, SEEN_POINTS, 6), np.float32) * np.array([0.005] * 3 + [0.15] * 3, "f4")
        return chosen[:, order[:SEEN_POINTS]] + noise, templates[pool, decoded], chosen[:, decoded, :3].astype("f4")

    def make_task() -> loop.Task:
        tf_keras.utils.set_random_seed(0)
        network = Coded()
        checks = [draw(*held_out) for _ in range(30)]
        signature = tuple(tf.TensorSpec(array.shape) for array in checks[0])

        def batches(_: int) -> Any:
            return tf.data.Dataset.from_generator(
                lambda: (draw(*training) for _ in range(steps)), output_signature=signature
            )

        def error_m(batch: Any) -> tf.Tensor:
            return tf.reduce_mean(tf.sqrt(tf.reduce_sum(tf.square(network(batch[:2]) - batch[2]), 2) + 1e-6))

        def validate() -> dict[str, float]:
            return {"negative_error_cm": -100 * float(np.mean([error_m(batch) for batch in checks]))}

        return loop.Task(network, schedule.adam(1.2e-3, steps), batches, error_m, validate)

    figures = loop.fit(make_task, out, kind=CODED_KIND, recipe={"bodies": bodies}, steps=steps, validate_every=2000)
    for method in METHODS:
        lite.ship(out, method, converted(out, method))
    return figures


if __name__ == "__main__":
    OUT = flags.DEFINE_string("out", None, "The model's folder.", required=True)
    app.run(lambda _: print(train(Path(OUT.value))))
