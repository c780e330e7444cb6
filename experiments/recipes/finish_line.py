"""Make the shipped finish-line model: python -m experiments.recipes.finish_line --data=DATA --out=DIR

It learns from real dies, from the same dies set into real arches, and from meshes that have no preparation.
"""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from experiments import program
from experiments.recipes import mouths
from tf_meshcnn.app import lite, stored
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.app.store.writing import staging
from tf_meshcnn.dies import training
from tf_meshcnn.dies.data.examples import Example, examples_of
from tf_meshcnn.dies.data.labelled import LabelledDie, read_labelled
from tf_meshcnn.dies.data.pipeline import SCHEMA
from tf_meshcnn.dies.model import PARTS, converted
from tf_meshcnn.dies.shipped import DIES_KIND
from tf_meshcnn.learning import shards
from tf_meshcnn.learning.held_out import SEEN, shape_identity
from tf_meshcnn.mesh.clipping import clipped
from tf_meshcnn.mesh.files import read_scan
from tf_meshcnn.mesh.surface import Surface

STEPS = 9000
DIE_COPIES = 23  # as many as the grafts give, since only real dies show where a technician draws
ROUNDS = 3  # of grafts in each setting; the last of them has two preparations side by side
BASE_MM = 1.2  # under the line
REFUSALS = 3  # scans of each kind that have no preparation


def examples_from(path: Path, arches: Sequence[Path]) -> list[Example]:
    """All that is made from one die, whose name ends in its FDI number. The name also seeds the variations."""
    rng = np.random.default_rng(list(path.stem.encode()))
    die = read_labelled(path)
    heights = die.heights_of(Surface(die.mesh))
    digit = int(path.stem[-1])
    examples = examples_of(die, DIE_COPIES, rng)
    for turn, setting in product(range(ROUNDS), mouths.TRAINED.values()):
        examples += examples_of(
            mouths.set_into_arch(die, heights, digit, arches, rng, setting, turn == ROUNDS - 1), 1, rng
        )
    for _ in range(REFUSALS):
        any_digit = int(rng.integers(1, 8))
        arch = mouths.read_arch(arches[int(rng.integers(len(arches)))])
        other = clipped(die.mesh, -heights - BASE_MM) if rng.random() < 0.3 else mouths.random_solid(rng)
        examples += examples_of(mouths.unprepared(die, heights, digit, arches, rng), 2, rng)
        examples += examples_of(mouths.sawn_out(any_digit, arches, rng), 0, rng)
        examples += examples_of(mouths.regrown(any_digit, arches, mouths.TRAINED["at the gum"], rng), 0, rng)
        examples += examples_of(LabelledDie((arch.refined() if rng.random() < 0.6 else arch).mesh, None), 2, rng)
        examples += examples_of(LabelledDie(other, None), 0, rng)
    return examples


def all_dies(data: Path) -> list[Path]:
    """Those of both splits. Cross-validation, and not a test split, measures the model."""
    return sorted((data / "dies").glob("*/*.ply"), key=lambda path: path.name)


def training_arches(data: Path) -> list[Path]:
    return sorted((data / "dental" / "train").glob("*.ply"))


def make_model(examples: Sequence[Sequence[Example]], out: Path, dies: Sequence[Path]) -> Path:
    """Train on the `examples` of each of the `dies`, and return the model's folder, `out/model`.

    There are too few dies to spare any, so the last step is kept and the validation split repeats training dies.
    """
    records = [("train", example) for own in examples for example in own] + [("val", own[0]) for own in examples]
    order = np.random.default_rng(0).permutation(len(records))
    with staging(out / "dataset", DIES_KIND) as new:
        splits = shards.write_shards(new.folder, SCHEMA, (records[index] for index in order))
        seen = {"train": sorted(shape_identity(read_scan(path).mesh) for path in dies), "val": []}
        stored.write_manifest(new.folder, DIES_KIND, {"splits": splits, "skipped": [], SEEN: seen})
    model = out / "model"
    training.train(out / "dataset", model, steps=STEPS, validate_every=STEPS)
    for part in PARTS:
        lite.ship(model, part, converted(model, part))
    return model


def main() -> None:
    data = Path(program.DATA.value)
    dies = all_dies(data)
    examples = [examples_from(path, training_arches(data)) for path in progress(dies, "dies")]
    print(make_model(examples, Path(program.OUT.value), dies))


if __name__ == "__main__":
    program.run(main)
