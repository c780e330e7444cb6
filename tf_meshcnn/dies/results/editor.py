"""A case under review."""

import shutil
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tf_meshcnn.app.editor import Editor, points_of
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.pages import Json, Page
from tf_meshcnn.app.store.writing import revising
from tf_meshcnn.dies import redraw
from tf_meshcnn.dies.case import Case, Numbering, Preparation, away_from
from tf_meshcnn.dies.find import line_at
from tf_meshcnn.dies.finding.outline import RECOGNISED
from tf_meshcnn.dies.finding.survey import same_tooth
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.result import FinishLine
from tf_meshcnn.dies.results import page, telling
from tf_meshcnn.dies.results.stored_case import DIE, StoredCase
from tf_meshcnn.dies.results.writers import ANTAGONIST, write_result
from tf_meshcnn.mesh.core import lengths
from tf_meshcnn.mesh.files import read_scan

FDI_NUMBERS = {10 * quadrant + place for quadrant in range(1, 9) for place in range(1, 9 if quadrant < 5 else 6)}


class FinishLineEditor(Editor[Case]):
    """An edit has a `kind`, and names a preparation by its `serial` if there are several. Points are in millimetres.

    Nothing is named by its place in a list, which an edit that is still under way may shift.

    redraw, drag: a stretch through `points`, and whether to `snap` it to the ridge.
    confirm: the whole line, or its doubtful stretch at the one of `points`.
    number: its FDI `number`, or None.
    restore: go back to what the model found. restore all: likewise for the whole case.
    remove: it is no preparation. dismiss: nor is the possible one at the one of `points`.
    add: the preparation at the one of `points`. draw: one whose whole line runs through `points`.
    """

    def __init__(self, folder: Path, stored: StoredCase, numbering: Numbering | None = None) -> None:
        scan = read_scan(folder / DIE)
        super().__init__(folder, stored.on_die(scan.mesh))
        self._name = folder.resolve().name
        self._space = scan.space
        self._numbering = numbering

    @cached_property
    def _model(self) -> FinishLineModel:
        return FinishLineModel()

    def apply(self, draft: Case, edit: Json) -> Case:
        match edit["kind"]:
            case "add" | "draw":
                return self._numbered(self._added(draft, edit))
            case "dismiss":
                return _dismissed(draft, points_of(edit, 1)[0])
            case "restore all":
                return self._numbered(self._all_restored(draft))
        one = draft.by_serial(edit.get("serial"))
        match edit["kind"]:
            case "redraw" | "drag":
                points = points_of(edit, 2) / draft.cast.mm_per_unit
                line = redraw.redraw(one.line, points, self._snapping(edit), dragged=edit["kind"] == "drag")
                return draft.with_changed(replace(one, line=line))
            case "confirm":
                rows = _doubtful_at(one.line, points_of(edit, 1)[0]) if "points" in edit else None
                return draft.with_changed(replace(one, line=redraw.confirm(one.line, rows)))
            case "number":
                return _renumbered(draft, one, edit["number"])
            case "restore":
                if not one.line.corrected:
                    raise InputError("this line is as the model found it")
                return draft.with_changed(self._restored(one))
            case "remove":
                return draft.without(one)
        raise InputError(f"a finish line has no edit called {edit['kind']}")

    def _snapping(self, edit: Json) -> FinishLineModel | None:
        return self._model if edit["snap"] else None

    def _numbered(self, case: Case) -> Case:
        return case.numbered(self._numbering) if self._numbering else case

    def _added(self, case: Case, edit: Json) -> Case:
        points = points_of(edit, 1)
        if edit["kind"] == "draw":
            line = redraw.draw(case.cast, points, self._snapping(edit))
            if known := case.on_tooth_of(line):
                return case.with_changed(replace(known, line=line))
            return case.with_line(line)
        found = line_at(case.cast, points[0], self._model)
        if not found:
            raise InputError("the model sees no preparation there; use Draw a whole line")
        if known := case.on_tooth_of(found):
            raise InputError(f"that is {known.label}, which has its line already")
        return case.with_line(found, points[0])

    def _found(self, one: Preparation) -> FinishLine | None:
        """Where the model's own line was not kept, it draws that again."""
        found = one.found or line_at(one.cast, one.line.top_mm, self._model)
        return found if found and same_tooth(found.line_mm, one.line.line_mm) else None

    def _restored(self, one: Preparation) -> Preparation:
        if not (found := self._found(one)):
            raise InputError(f"the model finds no line on {one.label}; remove it, or keep yours")
        return replace(one, line=found, found=found)

    def _all_restored(self, case: Case) -> Case:
        """What the model cannot find stays as it was drawn."""
        if not case.corrected:
            raise InputError("everything is as the model found it")
        for one in case.preparations:
            line = self._found(one) or one.line
            number = None if one.number_chosen else one.number
            case = case.with_changed(replace(one, line=line, number=number, number_chosen=False))
        removed, case = case.removed, replace(case, removed=())
        for place in removed:
            found = line_at(case.cast, place, self._model)
            if found and found.recognition >= RECOGNISED:
                case = case.with_line(found)
            else:
                case = replace(case, possible=(*case.possible, place))
        return case

    def said(self, before: Case, edit: Json, after: Case) -> str:
        return telling.changes(before, after)

    def state(self, draft: Case) -> Json:
        return page.state(draft)

    def page(self, draft: Case) -> Page:
        return page.of_case(draft, self._name)

    def write(self, draft: Case) -> None:
        with revising(self.folder) as new:
            write_result(draft, new, self._name, self._space)
            if (self.folder / ANTAGONIST).is_file():
                shutil.copyfile(self.folder / ANTAGONIST, new.folder / ANTAGONIST)


def _dismissed(case: Case, place_mm: np.ndarray) -> Case:
    rest = away_from(place_mm, case.possible)
    if len(rest) == len(case.possible):
        raise InputError("that place is decided already")
    return replace(case, possible=rest, removed=(*case.removed, place_mm))


def _doubtful_at(line: FinishLine, point_mm: np.ndarray) -> np.ndarray:
    nearest = lengths(line.line_mm - point_mm).argmin()
    for rows in line.doubtful:
        if nearest in rows:
            return rows
    raise InputError("that stretch is no longer doubtful")


def _renumbered(case: Case, one: Preparation, number: int | None) -> Case:
    if number is not None and number not in FDI_NUMBERS:
        raise InputError(f"{number} is no FDI number; give one such as 16 or 34")
    if number and any(other.number == number for other in case.preparations if other is not one):
        raise InputError(f"another preparation is {number}; change that one first")
    return case.with_changed(replace(one, number=number and int(number), number_chosen=True))
