"""Train the crowns model: python -m experiments.recipes.crowns --data=DATASET --out=DIR

Few of the real crowns are milk teeth, so most are made here, by shrinking the permanent tooth that each resembles.
Unsound crowns are made by spoiling the labels, by taking the wrong unit, and from posts and lumps.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from experiments import program
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.learning import loop, schedule
from tf_meshcnn.mesh.core import Mesh, grid_faces
from tf_meshcnn.nets.crowns import CrownNetwork
from tf_meshcnn.shipped import CROWN_CLASSES, CROWNS_KIND, SLOTS
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.data import pipeline, variation
from tf_meshcnn.teeth.finding import pictures
from tf_meshcnn.teeth.finding.pictures import Cloud

STEPS = 11_000
BATCH = 64
RATE = 3e-3
DRAWINGS = 2  # of each crown of each variation
REAL_MILK_DRAWINGS = 6
SMALLEST_MM2 = 15.0
TURN_RADIANS = (0.13, 0.13, 0.18)  # the spread of errors in the frame and in the row's direction, and of tilted teeth
MADE_MILK_SHARE = 0.1
SPOILT_SHARE = 0.08
FOREIGN_SHARE = 0.07
ALONE_SHARE = 0.15  # drawn without gum and neighbours
# (jaw, permanent digit) -> (milk digit, its width, thickness and height as shares). Rough ratios of mean crown sizes.
MILK_FROM = {
    ("upper", 1): (1, 0.76, 0.72, 0.58),
    ("upper", 2): (2, 0.78, 0.75, 0.62),
    ("upper", 3): (3, 0.88, 0.78, 0.64),
    ("upper", 4): (4, 1.02, 0.9, 0.66),
    ("upper", 6): (5, 0.86, 0.87, 0.76),
    ("lower", 1): (1, 0.78, 0.68, 0.6),
    ("lower", 2): (2, 0.78, 0.68, 0.6),
    ("lower", 3): (3, 0.84, 0.72, 0.6),
    ("lower", 5): (4, 1.1, 0.84, 0.72),
    ("lower", 6): (5, 0.89, 0.83, 0.76),
}
SHAPE = (pictures.PIXELS, pictures.PIXELS, len(pictures.CHANNELS))


class Drawing(NamedTuple):
    """`kind` indexes `CROWN_CLASSES`."""

    picture: np.ndarray
    kind: tuple[int, int, int, int]
    sound: bool


def _spoilt(cloud: Cloud, label: int, rng: np.random.Generator) -> np.ndarray:
    """Which points a faulty outline would hold: gum alone, a leak into the gum, two crowns, or a part of one."""
    own = cloud.labels == label
    gum = cloud.labels == 0
    fault = rng.choice(["gum", "leak", "merged", "part"], p=[0.4, 0.25, 0.2, 0.15])
    if fault == "part":
        along = cloud.points @ (rng.normal(size=3) * [1, 1, 0.2])
        return own & (along > np.quantile(along[own], rng.uniform(0.4, 0.65)))
    if fault == "merged":
        others = cloud.labels[~own & ~gum]
        return own | (cloud.labels == rng.choice(others)) if len(others) else own
    if not gum.any():
        return own
    candidates = rng.choice(cloud.points[gum], 12)
    if fault == "gum":  # ridges and posts stand highest
        seed = candidates[candidates[:, 2].argmax()]
        return gum & (np.linalg.norm((cloud.points - seed) * [1, 1, 0.6], axis=1) < rng.uniform(2.5, 6))
    seed = candidates[np.linalg.norm(candidates, axis=1).argmin()]
    return own | (gum & (np.linalg.norm(cloud.points - seed, axis=1) < rng.uniform(3, 6)))


def _lump(rng: np.random.Generator) -> Mesh:
    """A post, such as a scan body, a healing cap or a stump; or any other rounded thing of a tooth's size."""
    turn, tilt = np.meshgrid(np.linspace(0, 2 * np.pi, 25), np.linspace(rng.uniform(-1.2, 0), np.pi / 2, 16))
    post = rng.random() < 0.5
    power = rng.uniform(0.1, 0.5) if post else rng.uniform(0.5, 1.2)
    height = np.sign(tilt) * np.abs(np.sin(tilt)) ** power
    radius = np.abs(np.cos(tilt)) ** power * (1 - rng.uniform(-0.1, 0.35) * height)
    points = np.stack([radius * np.cos(turn), radius * np.sin(turn), height], 2).reshape(-1, 3)
    if post:
        points[:, 0] = np.minimum(points[:, 0], 1 - rng.uniform(0, 0.9) * points[:, 2].clip(0))  # a bevel
        points *= np.r_[[rng.uniform(1.6, 3.5)] * 2, rng.uniform(1.5, 6)]
    else:
        points *= rng.uniform(1.5, 8, 3)
        points += rng.uniform(0, 0.8) * variation.waves(points, rng.uniform(4, 12), rng)
    lean = Rotation.from_euler("zxy", [rng.uniform(0, 2 * np.pi), *rng.normal(0, 0.12 if post else 0.7, 2)])
    return Mesh(lean.apply(points), grid_faces(*turn.shape))


def _foreign(near: Cloud, label: int, rng: np.random.Generator) -> tuple[Cloud, float]:
    """No crown, and its scale: a lump in a tooth's place, or what is cut from a scan in inches that is read as cm."""
    if rng.random() < 0.25:
        gaps = np.linalg.norm(near.points - rng.choice(near.points[near.labels == label]), axis=1)
        held = (near.labels == label) | ((near.labels > 0) & (gaps < rng.uniform(4, 12)))
        centred = near.points - near.points[held].mean(0)
        return Cloud(centred, near.normals, np.where(held, label, near.labels)), rng.uniform(0.33, 0.45)
    lump = _lump(rng)
    own = pictures.cloud_of(lump, np.full(len(lump.faces), label), np.zeros((1, 3)), rng)
    rest = (near.labels != label) & (rng.random() < 0.6)
    points = np.vstack([own.points - own.points.mean(0), near.points[rest]])
    return Cloud(points, np.vstack([own.normals, near.normals[rest]]), np.r_[own.labels, near.labels[rest]]), 1.0


def _drawn(near: Cloud, axes: np.ndarray, jaw: str, slot: int, milk: bool, rng: np.random.Generator) -> Drawing:
    """One crown, `slot + 1` in `near`, as another mouth or a faulty cut might show it."""
    digit = fdi.NUMBERS[jaw][slot] % 10
    stretch = np.exp(rng.normal(0, [0.025, 0.025, 0.08]) + rng.normal(0, 0.035))
    if not milk and (jaw, digit) in MILK_FROM and rng.random() < MADE_MILK_SHARE * (2 if digit > 3 else 1):
        digit, *shares = MILK_FROM[jaw, digit]
        stretch *= shares
        milk = True
    own = near.labels == slot + 1
    sound = True
    if rng.random() < FOREIGN_SHARE:
        near, scale = _foreign(near, slot + 1, rng)
        stretch *= scale
        sound = False
    elif rng.random() < SPOILT_SHARE and (held := _spoilt(near, slot + 1, rng)).any():
        sound = 2 * (held & own).sum() / (held.sum() + own.sum()) > 0.9
        labels = np.where(held, slot + 1, np.where(own, SLOTS + 1, near.labels))
        near = Cloud(near.points - near.points[held].mean(0), near.normals, labels)
    elif rng.random() < ALONE_SHARE:
        near = Cloud(near.points[own], near.normals[own], near.labels[own])
    turn = Rotation.from_rotvec(rng.normal(0, TURN_RADIANS) * rng.choice([0.6, 1, 2], p=[0.45, 0.45, 0.1])).as_matrix()
    kind = (fdi.JAWS.index(jaw), digit - 1 + milk * len(fdi.KINDS), int(slot < SLOTS // 2), 1)
    return Drawing(pictures.picture(near, slot + 1, axes * stretch @ turn).astype(np.float16), kind, sound)


def drawings(data: Path, split: str, rng: np.random.Generator) -> Iterator[Drawing]:
    """Random pictures of all the crowns in a split."""
    for example in pipeline.examples(data, split).as_numpy_iterator():
        mesh = Mesh(example["vertices"].astype(float), example["faces"])
        labels = example["slots"] + 1
        centres, areas = pictures.crown_centres(mesh, labels)
        slots = np.flatnonzero(areas > SMALLEST_MM2)
        if len(slots) < 2:
            continue
        cloud = pictures.cloud_of(mesh, labels, centres[slots], rng)
        jaw = "upper" if example["upper"] else "lower"
        for slot, axes in zip(slots, pictures.row_axes(centres[slots])):
            near = cloud.near(centres[slot])
            milk = bool(example["milk"][labels == slot + 1].any())
            for _ in range(REAL_MILK_DRAWINGS if milk else DRAWINGS):
                yield _drawn(near, axes, jaw, int(slot), milk, rng)


def _batch(chosen: list[Drawing], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mirrored at random, so that the crowns face every way."""
    images, kinds, sound = (np.array(column) for column in zip(*chosen))
    images = images.astype(np.float32)
    for column, axis in ((2, "x"), (3, "y")):
        flip = rng.random(len(chosen)) < 0.5
        images[flip] = pictures.mirrored(images[flip], axis)
        kinds[flip, column] ^= 1
    return images, np.ravel_multi_index(kinds.T, CROWN_CLASSES).astype(np.int32), sound.astype(np.float32)


def train(data: Path, out: Path, steps: int = STEPS) -> dict[str, float]:
    """`data` must have been built with copies, from scans with tooth numbers."""
    rng = np.random.default_rng(0)
    training = list(drawings(data, "varied", rng))
    images, kinds, sound = _batch(list(drawings(data, "val", rng)), rng)

    def make_task() -> loop.Task:
        tf_keras.utils.set_random_seed(0)
        network = CrownNetwork(picture_shape=SHAPE)

        def batches(seed: int) -> Any:
            def endless() -> Iterator[tuple[np.ndarray, ...]]:
                own = np.random.default_rng(seed)
                while True:
                    yield _batch([training[k] for k in own.integers(len(training), size=BATCH)], own)

            signature = tf.TensorSpec([BATCH, *SHAPE]), tf.TensorSpec([BATCH], tf.int32), tf.TensorSpec([BATCH])
            return tf.data.Dataset.from_generator(endless, output_signature=signature).prefetch(2)

        def loss(batch: tuple[tf.Tensor, ...]) -> tf.Tensor:
            found = network(batch[0], training=True)
            naming = tf.nn.sparse_softmax_cross_entropy_with_logits(batch[1], found["kind"])
            return tf.reduce_mean(batch[2] * naming + tf.nn.sigmoid_cross_entropy_with_logits(batch[2], found["sound"]))

        def validate() -> dict[str, float]:
            found = network(images)
            return {
                "kind_accuracy": float(np.average(np.argmax(found["kind"], 1) == kinds, weights=sound)),
                "sound_accuracy": float(np.mean((found["sound"] > 0) == sound.astype(bool))),
            }

        return loop.Task(network, schedule.adam(RATE, steps), batches, loss, validate)

    # The validation crowns are too few to choose among checkpoints; the last model is kept.
    recipe = {"architecture": CrownNetwork(picture_shape=SHAPE).get_config()} | loop.provenance(data, None)
    return loop.fit(make_task, out, kind=CROWNS_KIND, recipe=recipe, steps=steps, validate_every=steps)


if __name__ == "__main__":
    program.run(lambda: print(train(Path(program.DATA.value), Path(program.OUT.value))))
