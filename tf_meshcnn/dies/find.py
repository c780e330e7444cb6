"""The method from top to bottom: a mesh in, its finish lines out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.cores import cores, threads
from tf_meshcnn.dies.case import Case, Preparation
from tf_meshcnn.dies.finding import survey
from tf_meshcnn.dies.finding.outline import RECOGNISED
from tf_meshcnn.dies.finding.tracing import trace_outline
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.prepare import Cast, as_point, readings
from tf_meshcnn.dies.result import FinishLine
from tf_meshcnn.dies.sections import Slicer
from tf_meshcnn.mesh.core import Mesh

LEAKING_RISK = 0.5  # all along a line that does not part the preparation from its base
NOT_AT_NEAR = "no prepared tooth was found at --near; give a point on one, in the file's own coordinates"
Point = Sequence[float] | np.ndarray


def _traced(seen: survey.Sighting, model: FinishLineModel) -> FinishLine:
    slicer = Slicer(seen.die.mesh)
    trace = trace_outline(slicer, seen.outline, model)
    line = FinishLine(seen.die, slicer, trace.line, trace.risks, seen.outline.recognition)
    return replace(line, risks=np.maximum(line.risks, LEAKING_RISK)) if line.leaks else line


def line_at(cast: Cast, point_mm: np.ndarray, model: FinishLineModel) -> FinishLine | None:
    """The line of the preparation at a point, if there is one."""
    seen = survey.at_point(cast, point_mm, model)
    return _traced(seen, model) if seen else None


def search(cast: Cast, model: FinishLineModel) -> Case:
    """Every preparation of a cast, which may be none."""
    with threads(cores()) as pool:
        by_shell = pool.map(partial(survey.on_shell, cast, model=model), range(len(cast.shells)))
        seen = survey.distinct([one for own in by_shell for one in own])
        seen.sort(key=lambda one: tuple(one.outline.line.mean(0)))
        lines = list(
            pool.map(partial(_traced, model=model), [one for one in seen if one.outline.recognition >= RECOGNISED])
        )
    preparations = tuple(Preparation(cast, serial, line, found=line) for serial, line in enumerate(lines, 1))
    return Case(cast, preparations, tuple(one.outline.top for one in seen if one.outline.recognition < RECOGNISED))


def _as_flags(points_mm: Sequence[np.ndarray], cast: Cast) -> str:
    return " or ".join(
        "--near=" + ",".join(f"{value:.5g}" for value in point / cast.mm_per_unit) for point in points_mm
    )


def case_of(casts: Iterable[Cast], model: FinishLineModel, near: Point | None = None) -> Case:
    """As `find_case`, in the first of a scan's readings that has a preparation."""
    point = None if near is None else as_point(near)
    hint = ""
    for cast in casts:
        if point is None:
            case = search(cast, model)
            if case.possible and not hint:
                hint = f"if there is one at {_as_flags(case.possible, cast)}, give that"
        elif line := line_at(cast, point * cast.mm_per_unit, model):
            case = Case(cast).with_line(line, near_mm=point * cast.mm_per_unit)
        else:
            case = Case(cast)
        if case.preparations:
            return case
    if point is None:
        raise InputError(f"no prepared tooth was found; {hint or 'if it has one, give --near=x,y,z on it'}")
    raise InputError(NOT_AT_NEAR)


def find_case(
    mesh: Mesh, model: FinishLineModel | None = None, *, near: Point | None = None, units: str | None = None
) -> Case:
    """Draw the finish line of every prepared tooth in a scan.

    Args:
        mesh: A die, a quadrant, a jaw or both jaws, in any pose. Dies may be shells of their own.
        model: The shipped one if none is given.
        near: A point on the only preparation to take, in the mesh's own coordinates.
        units: "mm", "cm", "m" or "in". They are inferred from the mesh's size and shape if not given.

    Returns:
        The preparations, each with its `line` and its `report`.

    Raises:
        InputError: if there is no preparation.
    """
    return case_of(readings(mesh, units), model or FinishLineModel(), near)


def find_finish_line(
    mesh: Mesh, model: FinishLineModel | None = None, *, near: Point | None = None, units: str | None = None
) -> FinishLine:
    """As `find_case`, for one preparation.

    Returns:
        The line with its confidence, doubtful stretches, preparation and insertion axis.

    Raises:
        InputError: if there is no preparation, or there are several and `near` does not choose.
    """
    case = find_case(mesh, model, near=near, units=units)
    if len(case.preparations) > 1:
        choices = _as_flags([one.line.top_mm for one in case.preparations], case.cast)
        raise InputError(f"it has {len(case.preparations)} preparations; choose one with {choices}")
    return case.preparations[0].line
