"""An arch under review."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tf_meshcnn.app.editor import Editor, points_of
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.pages import Json, Page
from tf_meshcnn.app.store.record import Record
from tf_meshcnn.app.store.writing import revising
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.correcting import operations
from tf_meshcnn.teeth.correcting.stored import Corrections
from tf_meshcnn.teeth.correcting.work import Work, side_effects
from tf_meshcnn.teeth.results import report
from tf_meshcnn.teeth.results.derived import MAKERS
from tf_meshcnn.teeth.results.stored_result import StoredResult
from tf_meshcnn.teeth.results.writers import write_result

DEEDS = {
    "add": "Added {number}.",
    "confirm": "Confirmed the {part} of {tooth}.",
    "merge": "Merged {other} into {tooth}.",
    "redraw": "Moved the margin of {tooth}.",
    "remove": "Made {tooth} gum.",
    "renumber": "Renumbered {tooth} to {number}.",
    "restore": "Put {tooth} back as the model found it.",
    "split": "Split {tooth} in two.",
}


def _stroke(work: Work, edit: Json, number: int, fewest: int) -> np.ndarray:
    """An edit's points, from the page's frame to that of a tooth's jaw."""
    result = work.draft.result
    return result.frames[fdi.jaw_of(number)].apply(result.frame.undo(points_of(edit, fewest)))


def _added(work: Work, edit: Json) -> Work:
    number = edit["number"]
    if not any(number in fdi.ALL_NUMBERS[jaw] for jaw in work.draft.surfaces):
        raise InputError(f"{number} is not a tooth of this jaw")
    return work.reshaped(operations.added(work.draft, number, _stroke(work, edit, number, 1), snap=edit["snap"]))


def _edited(work: Work, edit: Json) -> Work:
    kind = edit["kind"]
    if kind == "add":
        return _added(work, edit)
    if kind == "restore":
        return work.restored(edit.get("tooth"))
    tooth = work.tooth(edit["tooth"])
    if kind == "confirm":
        verdict = tooth.verdict.outline_chosen() if edit.get("part") == "outline" else tooth.verdict.number_chosen()
        if verdict == tooth.verdict:
            raise InputError("that is confirmed already")
        return work.with_verdicts({tooth.number: verdict})
    if kind == "renumber":
        changes = operations.renumbering(work.draft, tooth.number, edit["number"])
        return replace(work, draft=operations.renumbered(work.draft, changes, tooth.number))
    if kind in ("redraw", "split"):
        cut = operations.redrawn if kind == "redraw" else operations.split
        return work.reshaped(cut(work.draft, tooth, _stroke(work, edit, tooth.number, 2), snap=edit["snap"]))
    if kind == "merge":
        return work.reshaped(operations.merged(work.draft, tooth, work.tooth(edit["other"])))
    if kind == "remove":
        return work.without(tooth)
    raise InputError(f"there is no edit called {kind}")


class TeethEditor(Editor[Work]):
    """An edit names a `tooth` by the number that it then has. Its `points` are in the page's frame.

    | `kind` | Also has |
    |---|---|
    | confirm | `part`: "number" or "outline" |
    | remove | |
    | restore | nothing; without a `tooth` it is of all |
    | renumber | `number` |
    | merge | `other` |
    | redraw, split | `points`, `snap` |
    | add | `number`, `points` (one on the crown, or a loop), `snap`, and no `tooth` |
    """

    makers = MAKERS

    def __init__(self, folder: Path) -> None:
        self._stored = StoredResult.read(folder)
        self._name = folder.resolve().name
        if not (record := Record.read(folder)) or not record.scans:
            raise InputError("it has lost the record of its scan; run meshcnn segment again with the same --out first")
        (self._scan,) = record.digests
        super().__init__(folder, Work.of(self._stored.draft, Corrections.read(folder, self._scan)))

    def apply(self, draft: Work, edit: Json) -> Work:
        return _edited(draft, edit)

    def said(self, before: Work, edit: Json, after: Work) -> str:
        if edit["kind"] == "restore" and edit.get("tooth") is None:
            return "Every tooth is as the model found it."
        own = np.isin(before.draft.numbers, [edit.get("tooth") or -1, edit.get("other") or -1])
        deed = DEEDS[edit["kind"]].format_map({"part": "number"} | edit)
        return f"{deed} {side_effects(before.draft, after.draft, own)}"

    def state(self, draft: Work) -> Json:
        return report.state(draft.draft.result)

    def page(self, draft: Work) -> Page:
        return report.page(draft.draft.result, self._name)

    def write(self, draft: Work) -> None:
        result = draft.draft.result
        with revising(self.folder) as new:
            write_result(result, new.folder, self._name, self._stored.space, self._stored.patient)
            draft.corrections().write(new.folder, self._scan)
            new.summary, new.doubts = report.summary(result), report.doubts(result)
