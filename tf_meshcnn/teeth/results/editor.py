"""An arch under review."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tf_meshcnn.app.editor import Editor, points_of
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.pages import Json, Page
from tf_meshcnn.app.store.record import Record
from tf_meshcnn.app.store.writing import revising
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.correcting import operations
from tf_meshcnn.teeth.correcting.corrections import GUM, Corrections, point_on
from tf_meshcnn.teeth.correcting.draft import Draft
from tf_meshcnn.teeth.correcting.outlines import outline_of
from tf_meshcnn.teeth.results import report
from tf_meshcnn.teeth.results.derived import MAKERS
from tf_meshcnn.teeth.results.stored_result import StoredResult
from tf_meshcnn.teeth.results.writers import write_result
from tf_meshcnn.teeth.tooth import Tooth


@dataclass(frozen=True, eq=False)
class Work:
    """A draft, with what it takes to store it as corrections.

    Attributes:
        draft: The arch as it stands.
        drawn: A mask of the surface's faces: those of the teeth that are stored by their outline.
        removed: The stored jaw and units, and the teeth that were made gum.
    """

    draft: Draft
    drawn: np.ndarray
    removed: Corrections

    def tooth(self, number: object) -> Tooth:
        for tooth in self.draft.result.teeth:
            if tooth.number == number:
                return tooth
        raise InputError(f"there is no tooth {number}")

    def is_drawn(self, tooth: Tooth) -> bool:
        return bool(self.drawn[self.draft.numbers == tooth.number].any())

    def reshaped(self, draft: Draft) -> "Work":
        """Every tooth that has gained or lost a face, or was given a guessed number, is a drawn one from now on."""
        changed = draft.numbers != self.draft.numbers
        touched = np.isin(self.draft.numbers, np.setdiff1d(self.draft.numbers[changed], GUM))
        touched |= np.isin(draft.numbers, np.setdiff1d(draft.numbers[changed], GUM))
        return replace(self, draft=draft, drawn=self.drawn | touched)

    def without(self, tooth: Tooth) -> "Work":
        if self.is_drawn(tooth):
            erased = replace(outline_of(self.draft, tooth.number), number=GUM)
            removed = replace(self.removed, outlines=[*self.removed.outlines, erased])
        else:
            removed = replace(self.removed, teeth=[*self.removed.teeth, (point_on(tooth), GUM)])
        return Work(operations.renumbered(self.draft, {tooth.number: GUM}), self.drawn, removed)

    def corrections(self) -> Corrections:
        teeth = self.draft.result.teeth
        numbered = [(point_on(tooth), tooth.number) for tooth in teeth if tooth.corrected and not self.is_drawn(tooth)]
        outlines = [outline_of(self.draft, tooth.number) for tooth in teeth if self.is_drawn(tooth)]
        return replace(self.removed, teeth=numbered + self.removed.teeth, outlines=outlines + self.removed.outlines)


def _stroke(work: Work, edit: Json, number: int, fewest: int) -> np.ndarray:
    """An edit's points, from the page's frame to that of a tooth's jaw."""
    result = work.draft.result
    return result.frames[fdi.jaw_of(number)].apply(result.frame.undo(points_of(edit, fewest)))


class TeethEditor(Editor[Work]):
    """An edit names a `tooth` by the number that it then has. Its `points` are in the page's frame.

    | `kind` | Also has |
    |---|---|
    | confirm, remove | |
    | renumber | `number` |
    | merge | `other` |
    | redraw, split | `points`, `snap` |
    | add | `number`, `points`, `snap`, and no `tooth` |
    """

    makers = MAKERS

    def __init__(self, folder: Path) -> None:
        self._stored = StoredResult.read(folder)
        self._name = folder.resolve().name
        if not (record := Record.read(folder)) or not record.scans:
            raise InputError("it has lost the record of its scan; run meshcnn segment again with the same --out first")
        (self._scan,) = record.digests
        known = Corrections.read(folder, self._scan)
        drawn = np.isin(self._stored.draft.numbers, [own.number for own in known.outlines if own.number != GUM])
        removed = replace(
            known,
            teeth=[(point, number) for point, number in known.teeth if number == GUM],
            outlines=[own for own in known.outlines if own.number == GUM],
        )
        super().__init__(folder, Work(self._stored.draft, drawn, removed))

    def apply(self, draft: Work, edit: Json) -> Work:
        work = draft
        kind = edit["kind"]
        if kind == "add":
            number = edit["number"]
            if not any(number in fdi.ALL_NUMBERS[jaw] for jaw in work.draft.surfaces):
                raise InputError(f"{number} is not a tooth of this jaw")
            return work.reshaped(
                operations.added(work.draft, number, _stroke(work, edit, number, 3), snap=edit["snap"])
            )
        tooth = work.tooth(edit["tooth"])
        if kind in ("confirm", "renumber"):
            changes = operations.renumbering(work.draft, tooth.number, edit.get("number", tooth.number))
            return replace(work, draft=operations.renumbered(work.draft, changes))
        if kind in ("redraw", "split"):
            cut = operations.redrawn if kind == "redraw" else operations.split
            return work.reshaped(cut(work.draft, tooth, _stroke(work, edit, tooth.number, 2), snap=edit["snap"]))
        if kind == "merge":
            return work.reshaped(operations.merged(work.draft, tooth, work.tooth(edit["other"])))
        if kind == "remove":
            return work.without(tooth)
        raise InputError(f"there is no edit called {kind}")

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
