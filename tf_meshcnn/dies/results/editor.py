"""A finish line under review."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tf_meshcnn.app.editor import Editor, points_of
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.pages import Json, Page
from tf_meshcnn.app.store.writing import revising
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.redraw import redraw
from tf_meshcnn.dies.result import SURE, FinishLine
from tf_meshcnn.dies.results import report
from tf_meshcnn.dies.results.stored_line import DIE, StoredLine
from tf_meshcnn.dies.results.writers import facts, write_result
from tf_meshcnn.mesh.files import read_scan


class FinishLineEditor(Editor[FinishLine]):
    """An edit's `kind` is "confirm", or "redraw" with `points` in millimetres and whether to `snap` to the ridge."""

    def __init__(self, folder: Path, line: StoredLine) -> None:
        die = read_scan(folder / DIE)
        super().__init__(folder, line.on_die(die.mesh))
        self._name = folder.resolve().name
        self._space = die.space

    @cached_property
    def _model(self) -> FinishLineModel:
        return FinishLineModel()

    def apply(self, draft: FinishLine, edit: Json) -> FinishLine:
        if edit["kind"] == "confirm":
            return replace(draft, risks=np.zeros_like(draft.risks), recognition=1.0, corrected=True)
        if edit["kind"] != "redraw":
            raise InputError("a finish line can be redrawn or confirmed")
        points = points_of(edit, 2) / draft.die.mm_per_unit
        return replace(redraw(draft, points, self._model if edit["snap"] else None), corrected=True)

    def state(self, draft: FinishLine) -> Json:
        return report.state(draft, facts(draft))

    def page(self, draft: FinishLine) -> Page:
        return report.page(draft, self._name, facts(draft))

    def write(self, draft: FinishLine) -> None:
        with revising(self.folder) as new:
            write_result(draft, new.folder, self._name, self._space)
            new.summary, new.doubts = report.summary(draft), int(draft.confidence < SURE)
