"""An arch in the course of its review: what it now is, how to store that, and how to go back."""

from dataclasses import dataclass, replace

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.correcting import operations
from tf_meshcnn.teeth.correcting.corrections import point_on
from tf_meshcnn.teeth.correcting.draft import Draft
from tf_meshcnn.teeth.correcting.outlines import outline_of
from tf_meshcnn.teeth.correcting.stored import GUM, Corrections, Mark
from tf_meshcnn.teeth.result import Uncorrected
from tf_meshcnn.teeth.tooth import Tooth, Verdict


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

    @classmethod
    def of(cls, draft: Draft, known: Corrections) -> "Work":
        """From a stored result and its corrections."""
        result = draft.result
        if not (known.teeth or known.outlines) and result.face_labels is not None:
            draft = replace(draft, result=replace(result, uncorrected=Uncorrected(result.face_labels, result.verdicts)))
        drawn = np.isin(draft.numbers, [own.number for own in known.outlines if own.number != GUM])
        removed = replace(
            known,
            teeth=[mark for mark in known.teeth if mark.number == GUM],
            outlines=[own for own in known.outlines if own.number == GUM],
        )
        return cls(draft, drawn, removed).with_verdicts({own.number: own.verdict for own in known.outlines})

    def tooth(self, number: object) -> Tooth:
        for tooth in self.draft.result.teeth:
            if tooth.number == number:
                return tooth
        raise InputError(f"there is no tooth {number}")

    def is_drawn(self, tooth: Tooth) -> bool:
        return bool(self.drawn[self.draft.numbers == tooth.number].any())

    def with_verdicts(self, verdicts: dict[int, Verdict]) -> "Work":
        result = self.draft.result
        teeth = tuple(replace(tooth, verdict=verdicts.get(tooth.number, tooth.verdict)) for tooth in result.teeth)
        return replace(self, draft=replace(self.draft, result=replace(result, teeth=teeth)))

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
            removed = replace(self.removed, teeth=[*self.removed.teeth, Mark(point_on(tooth), GUM)])
        return Work(operations.renumbered(self.draft, {tooth.number: GUM}), self.drawn, removed)

    def restored(self, number: int | None = None) -> "Work":
        """As the model found one tooth, with those that are bound up with it; or, without a number, all."""
        if not (found := self.draft.result.uncorrected):
            raise InputError("an earlier release did not keep what the model found; run meshcnn segment again first")
        now = self.draft.numbers
        then = found.face_labels[self.draft.faces]
        shifted = np.isin(now, [own for own, verdict in self.draft.verdicts.items() if verdict.number_by == "edit"])
        region = np.ones(len(now), bool) if number is None else _bound_up(now, then, shifted, number)
        verdicts = {own: found.verdicts[own] for own in np.setdiff1d(then[region], GUM).tolist()}
        draft = self.draft.relabelled(np.where(region, then, now), verdicts)
        if np.array_equal(draft.numbers, now) and draft.verdicts == self.draft.verdicts:
            raise InputError("this is as the model found it")

        def is_elsewhere(point: list[float]) -> bool:
            gaps = np.linalg.norm(draft.surface.centres - draft.result.frame.apply(np.array(point)), axis=1)
            return not region[gaps.argmin()]

        removed = replace(
            self.removed,
            teeth=[mark for mark in self.removed.teeth if is_elsewhere(mark.point)],
            outlines=[own for own in self.removed.outlines if all(map(is_elsewhere, own.inside))],
        )
        return Work(draft, self.drawn & ~region, removed)

    def corrections(self) -> Corrections:
        teeth = self.draft.result.teeth
        marks = [
            Mark(point_on(tooth), tooth.number, tooth.verdict.number_by, tooth.verdict.outline_by)
            for tooth in teeth
            if {tooth.verdict.number_by, tooth.verdict.outline_by} != {"model"} and not self.is_drawn(tooth)
        ]
        outlines = [outline_of(self.draft, tooth.number) for tooth in teeth if self.is_drawn(tooth)]
        return replace(self.removed, teeth=marks + self.removed.teeth, outlines=outlines + self.removed.outlines)


def _bound_up(now: np.ndarray, then: np.ndarray, shifted: np.ndarray, number: int) -> np.ndarray:
    """Mask of the faces that must go back with a tooth: all that have shared a face or a place with it.

    `shifted` masks the teeth that an edit has pushed from their places, which go back with the one that pushed them.
    """
    region = (now if number in now else then) == number
    if not number or not region.any():
        raise InputError(f"the model found no tooth {number}")
    while True:
        earlier = np.setdiff1d(then[region], GUM)
        in_the_way = [own for own in np.unique(now) if own and fdi.successor(own) in map(fdi.successor, earlier)]
        grown = region | np.isin(then, earlier) | np.isin(now, [*np.setdiff1d(now[region], GUM), *in_the_way])
        grown |= shifted & np.isin(then, np.setdiff1d(now[region], GUM))
        if np.array_equal(grown, region):
            return region
        region = grown


def side_effects(before: Draft, after: Draft, own: np.ndarray) -> str:
    """What an edit of the faces in the mask `own` did to the other teeth, in a sentence or two."""
    renumbered = []
    reshaped = []
    for tooth in before.result.teeth:
        faces = before.numbers == tooth.number
        if own[faces].mean() > 0.5:
            continue
        new = int(np.bincount(after.numbers[faces]).argmax())
        if not np.array_equal(after.numbers == new, faces):
            reshaped.append(str(tooth.number))
        elif new != tooth.number:
            renumbered.append(f"{tooth.number} to {new}")
    parts = [f"This also renumbered {', '.join(renumbered)}."] if renumbered else []
    parts += [f"This also changed the outline of {', '.join(reshaped)}."] if reshaped else []
    parts = parts or ["No other tooth changed."]
    newly = [
        str(number)
        for number, verdict in after.verdicts.items()
        if verdict.doubts and verdict != before.verdicts.get(number)
    ]
    return " ".join(parts + ([f"Check {', '.join(newly)}."] if newly else []))
