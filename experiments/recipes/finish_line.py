"""Make the shipped finish-line model: python -m experiments.recipes.finish_line --data=DATA --out=DIR

It learns from real dies, from the same dies set into real arches, and from meshes that have no preparation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import ConvexHull

from experiments import program
from experiments.recipes.grafts import UnsoundRim, graft, tooth_field
from tf_meshcnn.app import lite, stored
from tf_meshcnn.app.progress import progress
from tf_meshcnn.app.store.writing import staging
from tf_meshcnn.dies import training
from tf_meshcnn.dies.data.examples import COPIES, Example, examples_of
from tf_meshcnn.dies.data.labelled import LabelledDie, read_labelled
from tf_meshcnn.dies.data.pipeline import SCHEMA
from tf_meshcnn.dies.model import PARTS, converted
from tf_meshcnn.dies.regions import heights_above
from tf_meshcnn.dies.shipped import DIES_KIND
from tf_meshcnn.learning import shards
from tf_meshcnn.mesh.clean import surface_of
from tf_meshcnn.mesh.clipping import clipped
from tf_meshcnn.mesh.core import Mesh, unit
from tf_meshcnn.mesh.files import read_scan
from tf_meshcnn.mesh.surface import Surface

ARCHES_A_DIE = 3
SKIRT_MM = (0.5, 1.2)  # of the die below its line goes with the preparation, as a cord opens the sulcus
GAP_MM = (0.2, 0.7)
LIFT_MM = (-1.2, 0.2)


@dataclass(frozen=True, eq=False)
class Arch:
    """A clean arch in millimetres, wound outwards as the files are, and its faces' FDI numbers."""

    mesh: Mesh
    numbers: np.ndarray


def read_arch(path: Path) -> Arch:
    scan = read_scan(path)
    mesh, source = surface_of(scan.mesh)
    assert scan.face_labels is not None
    return Arch(mesh, scan.face_labels[source])


def _teeth_like(digit: int, arches: Sequence[Path], rng: np.random.Generator) -> Iterator[tuple[Mesh, np.ndarray]]:
    """Arches in random order, each with the field of one of its teeth whose FDI number ends in `digit`."""
    for index in rng.permutation(len(arches)):
        arch = read_arch(arches[index])
        if len(numbers := np.unique(arch.numbers[arch.numbers % 10 == digit])):
            yield arch.mesh, tooth_field(arch.mesh, arch.numbers == rng.choice(numbers))


def set_into_arch(
    die: LabelledDie, heights: np.ndarray, digit: int, arches: Sequence[Path], rng: np.random.Generator
) -> LabelledDie:
    """One of `arches`, with the die's preparation in place of a tooth of its kind. heights: above the die's line."""
    assert die.line is not None
    for arch, tooth in _teeth_like(digit, arches, rng):
        taken = heights + rng.uniform(*SKIRT_MM)
        try:
            mesh, motion = graft(
                die.mesh, taken, arch, tooth, gap_mm=rng.uniform(*GAP_MM), lift_mm=rng.uniform(*LIFT_MM)
            )
        except UnsoundRim:
            continue
        return replace(die, mesh=mesh, line=motion.apply(die.line))
    raise UnsoundRim


def unprepared(
    die: LabelledDie, heights: np.ndarray, digit: int, arches: Sequence[Path], rng: np.random.Generator
) -> LabelledDie:
    """The die's base, with a whole crown from one of `arches` in place of its preparation."""
    for arch, tooth in _teeth_like(digit, arches, rng):
        try:
            mesh = graft(arch, tooth, die.mesh, heights + SKIRT_MM[0], gap_mm=rng.uniform(-0.8, 0), lift_mm=1.0)[0]
        except UnsoundRim:
            continue
        return replace(die, mesh=mesh, line=None)
    raise UnsoundRim


def random_solid(rng: np.random.Generator) -> Mesh:
    """A convex or lumpy solid of a die's size: anything from a block or a cone to a ball."""
    points = unit(rng.normal(size=(int(np.exp(rng.uniform(np.log(6), np.log(1500)))), 3)))
    if rng.random() < 0.4:  # two rings: a cylinder, a cone or a prism
        angles = np.linspace(0, 2 * np.pi, rng.choice([4, 6, 60]), endpoint=False)
        ring = np.c_[np.cos(angles), np.sin(angles), np.ones_like(angles)]
        taper = rng.uniform(0.05, 1)
        points = np.vstack([ring * [taper, taper, 1], ring * [1, 1, -1]])
    hull = ConvexHull(points)
    solid = Mesh(points * rng.uniform(3, 11, 3), hull.simplices)
    backwards = np.sum(Mesh(points, hull.simplices).area_vectors * hull.equations[:, :3], 1) < 0
    solid = Mesh(solid.vertices, np.where(backwards[:, None], solid.faces[:, ::-1], solid.faces))
    while len(solid.faces) < 6000:
        solid = solid.subdivided()
    lumps = np.sin(solid.vertices @ rng.normal(0, 0.35, (3, 6)) + rng.uniform(0, 6, 6)) @ rng.normal(size=(6, 3))
    return solid.moved(solid.vertices + rng.choice([0, 0.6]) * lumps)


def examples_from(path: Path, arches: Sequence[Path]) -> list[Example]:
    """All that is made from one die, whose name ends in its FDI number. The name also seeds the variations."""
    rng = np.random.default_rng(list(path.stem.encode()))
    die = read_labelled(path)
    assert die.line is not None
    heights = heights_above(Surface(die.mesh), die.line)
    digit = int(path.stem[-1])
    examples = examples_of(die, COPIES, rng)
    for _ in range(ARCHES_A_DIE):
        examples += examples_of(set_into_arch(die, heights, digit, arches, rng), 1, rng)
    base = clipped(die.mesh, -heights - SKIRT_MM[1])
    other = base if rng.random() < 0.3 else random_solid(rng)
    for mesh, copies in (
        (unprepared(die, heights, digit, arches, rng).mesh, 2),
        (read_arch(arches[int(rng.integers(len(arches)))]).mesh, 2),
        (other, 0),
    ):
        examples += examples_of(replace(die, mesh=mesh, line=None), copies, rng)
    return examples


def training_arches(data: Path) -> list[Path]:
    return sorted((data / "dental" / "train").glob("*.ply"))


def make_model(examples: Sequence[Sequence[Example]], out: Path) -> Path:
    """Train on each die's `examples`, and return the model's folder, `out/model`.

    There are too few dies to spare any, so the last step is kept and the validation split repeats training dies.
    """
    records = [("train", example) for own in examples for example in own] + [("val", own[0]) for own in examples]
    order = np.random.default_rng(0).permutation(len(records))
    with staging(out / "dataset", DIES_KIND) as new:
        splits = shards.write_shards(new.folder, SCHEMA, (records[index] for index in order))
        stored.write_manifest(new.folder, DIES_KIND, {"splits": splits, "skipped": []})
    model = out / "model"
    training.train(out / "dataset", model, validate_every=training.STEPS)
    for part in PARTS:
        lite.ship(model, part, converted(model, part))
    return model


def main() -> None:
    data = Path(program.DATA.value)
    dies = sorted((data / "dies" / "train").glob("*.ply"))
    examples = [examples_from(path, training_arches(data)) for path in progress(dies, "dies")]
    print(make_model(examples, Path(program.OUT.value)))


if __name__ == "__main__":
    program.run(main)
