"""Score a finish-line model against lines that technicians drew."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.progress import progress
from tf_meshcnn.app.stored import read_manifest
from tf_meshcnn.dies import prepare
from tf_meshcnn.dies.data.labelled import LabelledDie, checked_patient, read_labelled
from tf_meshcnn.dies.find import find_finish_line
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.result import SURE
from tf_meshcnn.dies.shipped import FINISH_LINE_KIND, FINISH_LINE_MODEL
from tf_meshcnn.learning.held_out import unseen_scans
from tf_meshcnn.learning.labelled import find_labelled
from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.surface import Surface

WRONG_MM = 0.3
COMPARING_STEP_MM = 0.02


@dataclass(frozen=True)
class Score:
    """`missed_mm` is the true line's greatest distance from ours; the other two go both ways. Refused is infinite."""

    missed_mm: float = math.inf
    hausdorff_mm: float = math.inf
    mean_mm: float = math.inf
    confidence: float = 0.0

    @property
    def refused(self) -> bool:
        return not self.confidence and math.isinf(self.missed_mm)


def compare(true: np.ndarray, found: np.ndarray, confidence: float) -> Score:
    """Of two closed lines in millimetres."""
    missed = curves.distances_to(found, curves.resampled(true, COMPARING_STEP_MM))
    strayed = curves.distances_to(true, curves.resampled(found, COMPARING_STEP_MM))
    return Score(
        missed_mm=float(missed.max()),
        hausdorff_mm=float(max(missed.max(), strayed.max())),
        mean_mm=float(missed.mean() + strayed.mean()) / 2,
        confidence=confidence,
    )


def score_die(die: LabelledDie, model: FinishLineModel, near: np.ndarray | None = None) -> Score:
    """A scan that is larger than a die is searched, unless `near` says otherwise, above the middle of its line."""
    if near is None and die.line is not None and prepare.size_of(die.mesh) > prepare.LARGEST_DIE_MM:
        near = Surface(die.mesh).closest(die.line.mean(0)[None] + 2 * curves.axis_of(die.line)).points[0]
    try:
        result = find_finish_line(die.mesh, model, near=near, units="mm")
    except InputError:
        return Score()
    if die.line is None:
        return Score(confidence=max(result.confidence, np.finfo(float).tiny))
    return compare(die.line, result.line_mm, result.confidence)


def figures_of(scores: Sequence[Score]) -> dict[str, float]:
    """Shares of the dies, and medians of their distances."""
    missed = np.array([score.missed_mm for score in scores])
    hausdorff = np.array([score.hausdorff_mm for score in scores])
    sure = np.array([score.confidence >= SURE for score in scores])
    return {
        "dies": len(scores),
        "within_200um": float(np.mean(missed <= 0.2)),
        "within_100um": float(np.mean(missed <= 0.1)),
        "hausdorff_mm": float(np.median(hausdorff)),
        "mean_mm": float(np.median([score.mean_mm for score in scores])),
        "sure": float(sure.mean()),
        "sure_and_wrong": float(np.mean(sure & (hausdorff > WRONG_MM))),
        "refused": float(np.mean([score.refused for score in scores])),
    }


def evaluate(folder: Path, *, model: Path = FINISH_LINE_MODEL) -> tuple[dict[str, float], list[InputError]]:
    """Score a model on the labelled dies under `folder` that are new to it. One that it refuses counts as a miss.

    Returns:
        The figures, with `unprepared_refused` if some `.xyz` files are empty, and the files that could not be read.

    Raises:
        InputError: if `model` is not a finish-line model, or the folder holds no die that is new to it.
    """
    network = FinishLineModel(model)
    prepared: list[Score] = []
    unprepared: list[Score] = []
    failures = []
    paths = find_labelled(Path(folder))
    unseen = unseen_scans(Path(folder), paths, read_manifest(Path(model), FINISH_LINE_KIND), checked_patient)
    for path in progress(unseen, "dies"):
        try:
            die = read_labelled(path)
        except InputError as error:
            failures.append(error)
            continue
        (unprepared if die.line is None else prepared).append(score_die(die, network))
    figures = figures_of(prepared) if prepared else {"dies": 0.0}
    figures["left_out"] = len(paths) - len(unseen)
    if unprepared:
        figures["unprepared_refused"] = float(np.mean([score.refused for score in unprepared]))
    return figures, failures
