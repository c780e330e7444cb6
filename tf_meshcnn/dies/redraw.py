"""Correct a finish line from a few points on the scan. Only what a person chose counts as theirs."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial import cKDTree

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.dies.finding.tracing import STEP_MM, TOLERANCE_MM, follow_ridge, onto_surface, risks_along
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.prepare import Cast
from tf_meshcnn.dies.regions import LENGTHS_MM, oriented
from tf_meshcnn.dies.result import FinishLine
from tf_meshcnn.dies.sections import Sections, Slicer
from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.core import lengths, unit

SLACK_MM = 0.25  # between the points
KEPT_SLACK_MM = 0.03  # holds the rest of the line, so that the new stretch meets it
CLICK_SLACK_MM = 0.06  # about how well a person points at an edge
CLICK_REACH_MM = 0.5  # the length of line to either side that a point holds
VOUCHED_MM = 1.0  # to either side of a point, the line is what the person saw there
OFF_SURFACE_MM = 1.0
WIDEST_GAP_MM = 7.0  # between two points: a quarter of the way round a molar
BEND_MM = 6.0  # a stroke that starts beside the line joins it in a curve of about this radius
SPRUNG_BACK = 0.6  # the share of its distance from a point at which the line has not followed it
UNMOVED_MM = 0.05
HEADING_POINTS = 8  # of the rest, along which a new stretch leaves and joins it
TOUCHING_MM = 0.1  # two parts of a line that come this close
LOOP_MM = 0.6  # and are this far apart along it cross or double back
CROSSING = "the line would cross itself; give the points in order along it"


def _arc(count: int, first: int, last: int) -> np.ndarray:
    """Indices from `first` onwards to `last` round a loop."""
    return (first + np.arange((last - first) % count + 1)) % count


def _kept_and_clicks(line: np.ndarray, clicks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the part of `line` that stays, and the clicks in the order that leads on from its end."""
    gaps, places = cKDTree(line).query(clicks)
    turn = ((np.diff(places) + len(line) // 2) % len(line) - len(line) // 2).sum()  # each the shorter way round
    if turn < 0:
        clicks, gaps, places = clicks[::-1], gaps[::-1], places[::-1]
    before, after = (np.sqrt(BEND_MM * gaps[[0, -1]]) / STEP_MM).astype(int)
    if not 0 < abs(turn) < len(line) - before - after - LOOP_MM / STEP_MM:
        raise InputError("the points must run along the line, and less than once round it")
    return _arc(len(line), (places[-1] + after) % len(line), (places[0] - before) % len(line)), clicks


def _curve(knots: np.ndarray, ends: str | tuple) -> np.ndarray:
    """Points on the spline through `knots`, without the first and the last. `ends` is as SciPy's `bc_type`."""
    inner = knots[1:-1][(lengths(np.diff(knots, axis=0))[:-1] > 2 * STEP_MM)]
    knots = np.vstack([knots[0], inner[lengths(inner - knots[-1]) > 2 * STEP_MM], knots[-1]])
    along = np.r_[0, (lengths(np.diff(knots, axis=0)) + 1e-9).cumsum()]
    return CubicSpline(along, knots, bc_type=ends)(np.arange(STEP_MM, along[-1], STEP_MM))


def _slacks(line: np.ndarray, rest: np.ndarray, clicks: np.ndarray) -> np.ndarray:
    """How far each point of the line through the clicks may move."""
    slacks = np.where(cKDTree(clicks).query(line)[0] < CLICK_REACH_MM, CLICK_SLACK_MM, SLACK_MM)
    if not len(rest):
        return slacks
    return np.where(cKDTree(rest).query(line)[0] < STEP_MM, KEPT_SLACK_MM, slacks)


def _held(line: np.ndarray, slacks_mm: np.ndarray, sections: Sections) -> np.ndarray:
    """A prior by which a sample is e times less likely for each slack's distance from the line, beyond the first."""
    gaps, nearest = cKDTree(line).query(sections.points)
    return -np.maximum(gaps / slacks_mm[nearest] - 1, 0)


def _snapped(
    draft: FinishLine, rest: np.ndarray, clicks: np.ndarray, axis: np.ndarray, model: FinishLineModel
) -> np.ndarray:
    """The ridge near a drafted line. Its `rest` stays as it is."""
    prior = partial(_held, draft.line_mm, _slacks(draft.line_mm, rest, clicks))
    snapped = follow_ridge(draft.slicer, draft.line_mm, axis, model, prior).line
    if not len(rest):
        return snapped
    first, last = cKDTree(snapped).query(rest[[-1, 0]])[1]
    return onto_surface(draft.slicer.surface, np.vstack([rest, snapped[_arc(len(snapped), first, last)[2:-2]]]))


def _vouched(line: np.ndarray, clicks: np.ndarray) -> np.ndarray:
    """(p,): the stretches round those clicks through which the line passes."""
    followed = clicks[curves.distances_to(line, clicks) <= TOLERANCE_MM]
    return cKDTree(followed).query(line)[0] < VOUCHED_MM


def _check_clicks(slicer: Slicer, clicks: np.ndarray, fewest: int) -> None:
    if len(clicks) < fewest or not (slicer.surface.closest(clicks).distances < OFF_SURFACE_MM).all():
        raise InputError(f"this needs at least {fewest} points, all on the tooth or just beside it")
    if (gap_mm := lengths(np.diff(clicks, axis=0)).max()) > WIDEST_GAP_MM:
        raise InputError(f"two points are {gap_mm:.0f} mm apart, which leaves the way between them open; add points")


def _crosses_itself(line: np.ndarray) -> bool:
    first, second = cKDTree(line).query_pairs(TOUCHING_MM, output_type="ndarray").T
    return bool((np.minimum(second - first, len(line) + first - second) * STEP_MM > LOOP_MM).any())


def _checked(result: FinishLine) -> FinishLine:
    if _crosses_itself(result.line_mm):
        raise InputError(CROSSING)
    if result.leaks or not len(result.preparation_mm.faces):
        raise InputError("the line would no longer part the preparation from its base; keep the points nearer to it")
    return result


def redraw(
    result: FinishLine, points: np.ndarray, model: FinishLineModel | None = None, *, dragged: bool = False
) -> FinishLine:
    """Replace the stretch of a line between the first and last of `points`.

    Args:
        result: The line to correct. The rest of it stays where it is.
        points: (k, 3) on the scan, in its own units, in order along the new stretch, either way round.
        model: With one, the stretch snaps to the ridge near the points. Without, it curves through them.
        dragged: The first and last point only say how much follows a drag, and are nobody's choice.

    Returns:
        The new line. It counts as checked near the points that it passes, and all along a stroke that is not snapped.

    Raises:
        InputError: if the points are too few, too far apart, off the die or out of order; if the line would cross
            itself or take in the base; or if the ridge pulls it back to where it was.
    """
    clicks = np.asarray(points, float).reshape(-1, 3) * result.die.mm_per_unit
    _check_clicks(result.slicer, clicks, 3 if dragged else 2)
    old = result.line_mm
    kept, clicks = _kept_and_clicks(old, clicks)
    rest = old[kept]
    own = clicks[1:-1] if dragged else clicks
    headings = unit(rest[[-1, HEADING_POINTS]] - rest[[-1 - HEADING_POINTS, 0]])
    stretch = _curve(np.vstack([rest[-1], clicks, rest[0]]), ((1, headings[0]), (1, headings[1])))
    line = onto_surface(result.slicer.surface, np.vstack([rest, stretch]))
    if _crosses_itself(line):
        raise InputError(CROSSING)

    if model:
        line = _snapped(replace(result, line_mm=line), rest, own, result.axis, model)
        before, after = curves.distances_to(old, own), curves.distances_to(line, own)
        asked = before > TOLERANCE_MM
        if asked.any() and (after > SPRUNG_BACK * before)[asked].all():
            raise InputError("the ridge pulled the line back, so nothing changed; turn Snap off to put it there")

    moves, nearest = cKDTree(old).query(line)
    chosen = _vouched(line, own) if model or dragged else cKDTree(rest).query(line)[0] > STEP_MM
    unmoved = moves < UNMOVED_MM
    risks = result.risks[nearest]
    if model:
        risks = np.where(unmoved, risks, risks_along(result.slicer, line, result.axis, model))
    chosen |= result.theirs[nearest] & unmoved
    return _checked(replace(result, line_mm=line, risks=np.where(chosen, 0, risks), corrected=True, chosen=chosen))


def draw(cast: Cast, points_mm: np.ndarray, model: FinishLineModel | None = None) -> FinishLine:
    """A whole line through points that go once round a preparation. `model` and errors are as for `redraw`."""
    die = cast.die(int(cast.gaps_mm(points_mm).argmin()), points_mm.mean(0))
    slicer = Slicer(die.mesh)
    loop = np.vstack([points_mm, points_mm[:1]])
    _check_clicks(slicer, loop, 5)
    line = onto_surface(slicer.surface, _curve(loop, "periodic"))
    if not LENGTHS_MM[0] < curves.length(line) < LENGTHS_MM[1] or _crosses_itself(line):
        raise InputError("the points must go once round the preparation, in order")
    line = oriented(slicer.surface, line)
    drawn = _checked(FinishLine(die, slicer, line, np.zeros(len(line)), 1.0, True, np.ones(len(line), bool)))
    if not model:
        return drawn
    line = _snapped(drawn, line[:0], points_mm, drawn.axis, model)
    chosen = _vouched(line, points_mm)
    risks = np.where(chosen, 0, risks_along(slicer, line, drawn.axis, model))
    return _checked(replace(drawn, line_mm=line, risks=risks, chosen=chosen))


def confirm(result: FinishLine, rows: np.ndarray | None = None) -> FinishLine:
    """A person vouches for some points of a line, or else for all of it and for its being a preparation's."""
    if result.theirs.all() and result.recognition == 1:
        raise InputError("all of this line counts as yours already")
    chosen = result.theirs.copy()
    chosen[slice(None) if rows is None else rows] = True
    recognition = 1.0 if rows is None else result.recognition
    return replace(
        result, risks=np.where(chosen, 0, result.risks), recognition=recognition, corrected=True, chosen=chosen
    )
