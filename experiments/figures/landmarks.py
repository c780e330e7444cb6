"""Landmarks against annotated ones: python -m experiments.figures.landmarks --data=DATA/landmarks/test --out=DIR

The second row says what the convention is worth on an arch that it was not learnt from. For each arch in turn, each
of its numbers is chosen again on the other arches.
"""

import csv
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from experiments import program
from tf_meshcnn.mesh.core import lengths
from tf_meshcnn.mesh.files import read_scan
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.predictor import Predictor
from tf_meshcnn.teeth.measuring.axes import fit_poses
from tf_meshcnn.teeth.measuring.landmarks import CONVENTION, Convention, find_landmarks
from tf_meshcnn.teeth.measuring.shapes import kind_of, mean_crowns
from tf_meshcnn.teeth.segment import segment

COLUMNS = {
    "Mesial and distal": ("Mesial", "Distal"),
    "Cusps": ("Cusp",),
    "Gum points": ("InnerPoint", "OuterPoint"),
    "Facial": ("FacialPoint",),
}
FARTHEST_MM = 3.0  # a greater error is a slip of naming, and counts as this
FACTORS = (0.5, 0.7, 1.4, 2.0)  # by which each number is varied
HEIGHT_FACTORS = (0.85, 0.93, 1.07, 1.15)


@dataclass(frozen=True, eq=False)
class Arch:
    """For each tooth, the arguments of `find_landmarks` and its own frame; and the annotated classes and points."""

    teeth: list[tuple[tuple[Any, ...], Frame]]
    classes: np.ndarray
    points: np.ndarray

    def errors_mm(self, rule: Convention) -> np.ndarray:
        """From each annotated point to the nearest found one of its class."""
        found: dict[str, list[np.ndarray]] = {name: [] for names in COLUMNS.values() for name in names}
        for arguments, frame in self.teeth:
            own = find_landmarks(*arguments, rule=rule).moved(frame.undo)  # type: ignore[misc]
            found["Cusp"] += own.cusps.values()
            single = ("Mesial", "Distal", "InnerPoint", "OuterPoint", "FacialPoint")
            for name, point in zip(single, (own.mesial, own.distal, own.inner, own.outer, own.facial)):
                found[name].append(point)
        gaps = [lengths(np.array(found[name]) - point).min() for name, point in zip(self.classes, self.points)]
        return np.minimum(gaps, FARTHEST_MM)


def read_arch(path: Path, predictor: Predictor) -> Arch:
    result = segment(read_scan(path).mesh, predictor)
    crowns = [tooth.crown.moved(result.frame.apply(tooth.crown.vertices)) for tooth in result.teeth]
    poses, _ = fit_poses(crowns, np.array([tooth.number for tooth in result.teeth]))
    teeth = []
    for row, tooth in enumerate(result.teeth):
        own = result.frame.then(Frame(poses.axes[row].T, poses.origins[row]))
        kind = kind_of(tooth.number)
        usual = mean_crowns().contacts[kind] / poses.scales[row]
        crown = tooth.crown.moved(own.apply(tooth.crown.vertices))
        teeth.append(((crown, own.apply(tooth.curve), kind, usual, 1 / poses.scales[row, 1]), own))
    rows = list(csv.DictReader(path.with_suffix(".csv").read_text().splitlines()))
    points = np.array([[row[axis] for axis in "xyz"] for row in rows], float)
    return Arch(teeth, np.array([row["class"] for row in rows]), points)


def _variations(name: str, value: Any) -> Iterator[Any]:
    """The value, and others about it. Those of a pair are varied one at a time."""
    yield value
    for factor in HEIGHT_FACTORS if name == "facial_heights" else FACTORS:
        if isinstance(value, tuple):
            yield from ((value[0] * factor, value[1]), (value[0], value[1] * factor))
        else:
            yield value * factor


def left_out_errors(arches: list[Arch]) -> list[np.ndarray]:
    rules = [CONVENTION] * len(arches)
    for name, value in asdict(CONVENTION).items():
        values = list(_variations(name, value))
        sums = np.array([[own.errors_mm(replace(CONVENTION, **{name: one})).sum() for own in arches] for one in values])
        best = (sums.sum(1, keepdims=True) - sums).argmin(0)
        rules = [replace(rule, **{name: values[choice]}) for rule, choice in zip(rules, best)]
    return [arch.errors_mm(rule) for arch, rule in zip(arches, rules)]


def _row(name: str, arches: list[Arch], errors: list[np.ndarray]) -> dict[str, Any]:
    classes = np.concatenate([arch.classes for arch in arches])
    gaps = np.concatenate(errors)
    means = {column: float(gaps[np.isin(classes, names)].mean()) for column, names in COLUMNS.items()}
    return {"Convention": name, **means, "All": float(gaps.mean()), "Within 1 mm": float(np.mean(gaps <= 1))}


def main() -> None:
    predictor = Predictor()
    arches = [read_arch(path, predictor) for path in sorted(Path(program.DATA.value).glob("*.ply"))]
    shipped = [arch.errors_mm(CONVENTION) for arch in arches]
    program.publish([_row("Shipped", arches, shipped), _row("Each arch left out", arches, left_out_errors(arches))])


if __name__ == "__main__":
    program.run(main)
