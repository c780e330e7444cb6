"""The figures for finish lines: python -m experiments.figures.finish_lines --data=DATA --out=DIR

Every die is scored by a model that has seen neither it nor its patient. A fold is trained only if DIR lacks it.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np
from absl import flags
from scipy.spatial.transform import Rotation

from experiments import lathe, program
from experiments.recipes import finish_line as recipe
from experiments.recipes import mouths
from tf_meshcnn.app import stored
from tf_meshcnn.app.reading.tables import write_table
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.dies.data.examples import Example, closed
from tf_meshcnn.dies.data.labelled import LabelledDie, patient_of, read_labelled
from tf_meshcnn.dies.evaluation import Score, figures_of, score_die
from tf_meshcnn.dies.find import find_case
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.core import join
from tf_meshcnn.mesh.files import read_scan
from tf_meshcnn.mesh.simplify import simplify
from tf_meshcnn.mesh.surface import Surface

FOLDS = 5
STUMPS = 12
SCORED = ("a die in a cast", "at the gum", "under the gum")  # of the settings that training has
THINNED = 5  # a fifth of the vertices leaves edges of about 0.3 mm


def folds_of(dies: Sequence[Path]) -> list[list[Path]]:
    """Patients are dealt out in an order that depends on their names alone."""
    patients = sorted(set(map(patient_of, dies)), key=lambda name: hashlib.sha256(name.encode()).digest())
    return [[path for path in dies if patient_of(path) in patients[fold::FOLDS]] for fold in range(FOLDS)]


def _turned(die: LabelledDie, rng: np.random.Generator) -> LabelledDie:
    assert die.line is not None
    rotation = Rotation.random(rng=rng).as_matrix()
    return LabelledDie(die.mesh.moved(die.mesh.vertices @ rotation), die.line @ rotation)


def trials(path: Path, arches: Sequence[Path]) -> Iterator[tuple[str, LabelledDie]]:
    """What is made of one die for scoring, by name. No point is given with any of them."""
    rng = np.random.default_rng([1, *path.stem.encode()])
    die = _turned(read_labelled(path), rng)
    assert die.line is not None
    heights = die.heights_of(Surface(die.mesh))
    digit = int(path.stem[-1])
    yield "as scanned", die
    yield "closed with a peg", replace(die, mesh=closed(die.mesh, -5 * curves.axis_of(die.line)))
    yield "a fifth of the vertices", replace(die, mesh=simplify(die.mesh, len(die.mesh.vertices) // THINNED))
    yield "a shell of its own in an arch", mouths.set_in_loose(die, heights, digit, arches, rng)
    settings = {name: mouths.TRAINED[name] for name in SCORED} | mouths.HELD_OUT
    for name, setting in settings.items():
        yield name, mouths.set_into_arch(die, heights, digit, arches, rng, setting)
    yield "no preparation: a whole crown on the base", mouths.unprepared(die, heights, digit, arches, rng)


def score_trials(dies: Sequence[Path], model: FinishLineModel, data: Path) -> list[tuple[str, str, Score]]:
    """(trial, die, score) for every trial of every die. The arches are those of the test split."""
    arches = sorted((data / "dental" / "test").glob("*.ply"))
    return [
        (name, path.stem, score_die(scan, model))
        for path in progress(dies, "dies")
        for name, scan in trials(path, arches)
    ]


def score_whole_arches(model: FinishLineModel, data: Path) -> list[tuple[str, str, Score]]:
    """Real arches that have no preparation, and that no model has seen."""
    paths = sorted(path for split in ("test", "other-scanner") for path in (data / "dental" / split).glob("*.ply"))
    scans = (LabelledDie(read_scan(path).mesh, None) for path in progress(paths, "arches"))
    return [("no preparation: a real arch", path.stem, score_die(scan, model)) for path, scan in zip(paths, scans)]


def measure_stumps(model: FinishLineModel) -> list[dict[str, object]]:
    """The errors of the report on generated stumps under a flat antagonist, whose lines the model has to find."""
    rng = np.random.default_rng(0)
    errors = []
    for convergence_deg, height, shoulder, clearance in rng.uniform([4, 3, 0.4, 0.5], [25, 7, 1.3, 2], (STUMPS, 4)):
        roof = lathe.turned([(0.01, height + clearance), (7, height + clearance)], 0.5, 40)
        scan = join([lathe.stump(convergence_deg, height, shoulder), closed(roof, np.array([0, 0, 3.0]))])
        (one,) = find_case(scan.moved(scan.vertices @ Rotation.random(rng=rng).as_matrix()), model).preparations
        walls = one.report.walls
        found = (
            np.median(walls.convergences_deg),
            one.report.height_mm,
            np.median(walls.shoulders_mm),
            one.report.clearance.least_mm,
        )
        errors.append(np.abs(np.array(found, float) - [convergence_deg, height, shoulder, clearance]))
    names = ("convergence_deg", "height_mm", "shoulder_mm", "clearance_mm")
    return [{"measure": name, "mean": own.mean(), "worst": own.max()} for name, own in zip(names, np.transpose(errors))]


def cross_validate(data: Path, out: Path, folds: Sequence[int]) -> list[tuple[str, str, Score]]:
    """The trials of the dies in `folds`, each by a model that the recipe made from the other four."""
    dies = recipe.all_dies(data)

    @cache
    def examples(path: Path) -> list[Example]:
        return recipe.examples_from(path, recipe.training_arches(data))

    scores = []
    for fold in folds:
        held_out = folds_of(dies)[fold]
        folder = out / f"fold{fold}"
        if not (folder / "model" / stored.MANIFEST).exists():
            kept = [path for path in dies if path not in held_out]
            recipe.make_model([examples(path) for path in kept], folder, kept)
        scores += score_trials(held_out, FinishLineModel(folder / "model"), data)
    return scores


def publish(scores: Sequence[tuple[str, str, Score]], name: str) -> None:
    """Print one row for each kind of trial, and write every die's own figures beside it."""
    each = [{"input": trial, "die": die} | asdict(score) for trial, die, score in scores]
    write_table(Path(program.OUT.value) / f"{name}_dies.csv", list(each[0]), each)
    rows: list[dict[str, object]] = []
    for trial in dict.fromkeys(trial for trial, _, _ in scores):
        figures = figures_of([score for own, _, score in scores if own == trial])
        shown = ("dies", "sure", "refused") if trial.startswith("no preparation") else figures
        rows.append({"input": trial, **{key: figures[key] for key in shown}})
    print(f"\n{name}")
    program.publish(rows, f"{name}.csv")


def main() -> None:
    data = Path(program.DATA.value)
    if SHIPPED.value:
        program.publish(measure_stumps(FinishLineModel()), "stumps.csv")
        publish(score_whole_arches(FinishLineModel(), data), "shipped")
    if CHOSEN_FOLDS.value:
        folds = [int(fold) for fold in CHOSEN_FOLDS.value]
        publish(cross_validate(data, Path(program.OUT.value), folds), "cross_validation")


if __name__ == "__main__":
    SHIPPED = flags.DEFINE_boolean("shipped", True, "Score the shipped model on whole arches and generated stumps.")
    CHOSEN_FOLDS = flags.DEFINE_list("folds", list(map(str, range(FOLDS))), "The folds to train and score.")
    program.run(main)
