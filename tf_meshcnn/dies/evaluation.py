"""Score a finish-line model against lines that technicians drew."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.app.stored import read_manifest
from tf_meshcnn.dies.data.labelled import LabelledDie, checked_patient, read_labelled
from tf_meshcnn.dies.find import find_case
from tf_meshcnn.dies.finding.survey import same_tooth
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.result import SURE
from tf_meshcnn.dies.shipped import FINISH_LINE_KIND, FINISH_LINE_MODEL
from tf_meshcnn.learning.held_out import unseen_scans
from tf_meshcnn.learning.labelled import find_labelled
from tf_meshcnn.mesh import curves

WRONG_MM = 0.3
COMPARING_STEP_MM = 0.02


@dataclass(frozen=True)
class Score:
    """`missed_mm` is the true line's greatest distance from ours; the other two go both ways. Refused is infinite."""

    missed_mm: float = math.inf
    hausdorff_mm: float = math.inf
    mean_mm: float = math.inf
    confidence: float = 0.0
    invented: int = 0  # lines where there is no preparation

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
    """Of the line that is found on the labelled tooth. Without one, the confidence is that of the surest line."""
    try:
        lines = [one.line for one in find_case(die.mesh, model, near=near, units="mm").preparations]
    except InputError:
        return Score()
    if die.line is None:
        return Score(confidence=max(np.finfo(float).tiny, *(line.confidence for line in lines)), invented=len(lines))
    invented = sum(not any(same_tooth(line.line_mm, true) for true in (die.line, *die.others)) for line in lines)
    own = next((line for line in lines if same_tooth(line.line_mm, die.line)), None)
    return replace(compare(die.line, own.line_mm, own.confidence) if own else Score(), invented=invented)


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
        "invented": float(np.mean([score.invented for score in scores])),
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
