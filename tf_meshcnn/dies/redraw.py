"""Correct a stretch of a finish line from a few points on the scan."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.dies.finding.tracing import STEP_MM, follow_ridge, onto_surface
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.result import FinishLine
from tf_meshcnn.dies.sections import Sections

SLACK_MM = 0.25  # between the points
KEPT_SLACK_MM = 0.03  # holds the rest of the line, so that the new stretch meets it
CLICK_SLACK_MM = 0.06  # about how well a person points at an edge
CLICK_REACH_MM = 0.5  # the length of line to either side that a point holds
OFF_SURFACE_MM = 1.0


def _arc(count: int, first: int, last: int) -> np.ndarray:
    """Indices from `first` onwards to `last` round a loop."""
    return (first + np.arange((last - first) % count + 1)) % count


def _kept_and_clicks(line: np.ndarray, clicks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the part of `line` that stays, and the clicks in the order that leads on from its end."""
    places = cKDTree(line).query(clicks)[1]
    steps = (np.diff(places) + len(line) // 2) % len(line) - len(line) // 2  # each the shorter way round
    if not 0 < abs(steps.sum()) < len(line) - 2:
        raise InputError("the points must run along the line, and less than once round it")
    if steps.sum() < 0:
        return _arc(len(line), places[0], places[-1]), clicks[::-1]
    return _arc(len(line), places[-1], places[0]), clicks


def _slacks(line: np.ndarray, rest: np.ndarray, clicks: np.ndarray) -> np.ndarray:
    """How far each point of the line through the clicks may move."""
    slacks = np.where(cKDTree(clicks).query(line)[0] < CLICK_REACH_MM, CLICK_SLACK_MM, SLACK_MM)
    return np.where(cKDTree(rest).query(line)[0] < STEP_MM, KEPT_SLACK_MM, slacks)


def _held(line: np.ndarray, slacks_mm: np.ndarray, sections: Sections) -> np.ndarray:
    """A prior by which a sample is e times less likely for each slack's distance from the line, beyond the first."""
    gaps, nearest = cKDTree(line).query(sections.points)
    return -np.maximum(gaps / slacks_mm[nearest] - 1, 0)


def redraw(result: FinishLine, points: np.ndarray, model: FinishLineModel | None = None) -> FinishLine:
    """Replace the stretch of a line between the first and last of `points`.

    Args:
        result: The line to correct. The rest of it stays where it is.
        points: (k, 3) on the scan, in its own units, in order along the new stretch, either way round.
        model: With one, the stretch snaps to the ridge near the points. Without, it runs straight through them.

    Returns:
        The new line. Its stretch counts as checked, so the confidence is that of the rest.

    Raises:
        InputError: if there are fewer than two points, or they are off the die or do not run along the line.
    """
    clicks = np.asarray(points, float).reshape(-1, 3) * result.die.mm_per_unit
    surface = result.slicer.surface
    if len(clicks) < 2 or not (surface.closest(clicks).distances < OFF_SURFACE_MM).all():
        raise InputError("a stretch needs at least two points, all on the die")
    kept, clicks = _kept_and_clicks(result.line_mm, clicks)
    rest = result.line_mm[kept]
    line = onto_surface(surface, np.vstack([rest, clicks]))

    if model:
        prior = partial(_held, line, _slacks(line, rest, clicks))
        snapped = follow_ridge(result.slicer, line, result.axis, model, prior).line
        first, last = cKDTree(snapped).query(rest[[-1, 0]])[1]
        line = onto_surface(surface, np.vstack([rest, snapped[_arc(len(snapped), first, last)[2:-2]]]))

    gaps, nearest = cKDTree(rest).query(line)
    return replace(result, line_mm=line, risks=np.where(gaps < STEP_MM, result.risks[kept][nearest], 0))
