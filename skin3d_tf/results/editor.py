"""Lesions under review."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np

from skin3d_tf.results import report
from skin3d_tf.results.earlier import listing_of
from skin3d_tf.results.recorded import VISITS, RunRecord, is_of_track
from skin3d_tf.results.said import said
from skin3d_tf.results.track import Run
from skin3d_tf.results.views import view_of
from skin3d_tf.series import drawn, taking_back
from skin3d_tf.series.by_hand import check_points
from skin3d_tf.series.correct import Seen, aligned_in, check_join, correct, lesion_at, mark_of, sightings_of
from skin3d_tf.series.corrections import NO_HEADING, Corrections, Edit, Heading, Mark
from skin3d_tf.series.record import Series
from skin3d_tf.tracks import Track, list_tracks
from tf_meshcnn.app.editor import MOST_POINTS, Editor
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.pages import Json, Page
from tf_meshcnn.app.store.record import Record

LONGEST_TEXT = 2000  # characters
TAKEN_BACK = {"unconfirm": "confirm", "unexcised": "excised"}


@dataclass
class Draft(Series):
    """A series under review, with the `heading` of its printout and the `dates` of its visits."""

    heading: Heading = NO_HEADING
    dates: Sequence[date | None] = field(default_factory=list)

    @cached_property
    def tracks(self) -> list[Track]:
        return list_tracks(self, self.dates)

    @cached_property
    def labels(self) -> list[str]:
        return [report.label_of(track, self.album.has_several) for track in self.tracks]

    @property
    def by_label(self) -> dict[str, Track]:
        return dict(zip(self.labels, self.tracks))

    def is_listed(self, seen: Seen) -> bool:
        return seen[1] in self.history.visits[seen[0]].members

    def label_at(self, mark: Mark | None) -> str:
        """Empty if no lesion is listed there."""
        seen = mark and lesion_at(self, mark)
        return self.labels[self.history.track_of(*seen)] if seen and self.is_listed(seen) else ""


def _read_run(folder: Path) -> Run:
    if not listing_of(folder) and not (folder / VISITS).is_file():
        raise InputError("this is no result of skin3d; open a dental one with meshcnn review")
    run = Run.read(folder)
    for path in (path for source in run.sources for path in source.files if not path.is_file()):
        raise InputError("this input is no longer there; put it back, or run the command again on it where it is", path)
    return run


def _mark_in(edit: Json) -> Mark | None:
    """The lesion that an edit is about, if any."""
    return Mark(**edit["at"]) if edit.get("at") and edit["kind"] not in ("align", "unalign") else None


def _check(draft: Draft, decision: Edit) -> None:
    """Raise `InputError` for a new decision that cannot be meant, or that would change nothing."""
    if decision.kind == "align":
        if not (aligned := aligned_in(draft, decision)):
            raise InputError("one of the pictures is not in this result")
        return check_points(draft, *aligned)
    listed = draft.label_at(decision.at)
    if decision.kind == "add" and listed:
        raise InputError(f"that is lesion {listed} already")
    if not listed and decision.kind != "add" and not decision.adds:
        raise InputError("no lesion is listed there any more")
    if decision.kind == "join" and decision.other:
        if listed and listed == draft.label_at(decision.other):
            raise InputError(f"both are lesion {listed} already")
        check_join(draft, decision.at, decision.other)
    if decision.kind == "outline" and (seen := lesion_at(draft, decision.at)):
        if len(decision.outline) > MOST_POINTS:
            raise InputError(f"an outline has at most {MOST_POINTS} points")
        drawn.check(draft.visits[seen[0]], seen[1], np.array(decision.outline))


def _alignment(draft: Draft, edit: Edit) -> Json:
    here, there = edit.pairs[0]
    captures = [mark.visit(draft.identities) for mark in (here, there)]
    return {"captures": captures, "at": vars(here), "other": vars(there)}


def _unaligned(draft: Draft) -> list[int]:
    """The photographs that share no skin with any other capture."""
    placed = {capture for pair in (*draft.related, *draft.overlaps, *draft.close_ups) for capture in pair}
    return [k for k, visit in enumerate(draft.visits) if visit.source.is_photograph and k not in placed]


class SkinEditor(Editor[Draft]):
    """It takes the edits of corrections.json, so even those of earlier sittings can be undone; and these:

    | `kind` | Also has | Does |
    |---|---|---|
    | unconfirm, unexcised | `at` | Takes those decisions about a lesion back |
    | unalign | `at`, `other` | Takes back the points that align those two pictures |
    | as found | `at` | Takes all corrections of a lesion back |
    | all as found | | Likewise for every lesion |
    | patient, reviewer | `text` | Names them on the printout |
    """

    def __init__(self, folder: Path) -> None:
        self._run = _read_run(folder)
        stored = Corrections.read(folder)
        self._stored = set(stored.edits)
        self._names = [visit.name for visit in RunRecord.read(folder).visits]
        self.folder = folder
        found = Draft(**vars(self._run.follow()), heading=stored.heading, dates=self._run.dates)
        self._ledger = found.ledger  # one for all drafts, so that a number is not given again after an Undo
        super().__init__(folder, self._corrected(found, []), [edit.row for edit in stored.edits])

    @cached_property
    def _views(self) -> list[Json]:
        return [view_of(visit, self._first.scan(index)) for index, visit in enumerate(self._first.visits)]

    def _corrected(self, draft: Draft, decisions: Sequence[Edit]) -> Draft:
        copy = replace(
            draft,
            visits=list(draft.visits),
            history=deepcopy(draft.history),
            related=dict(draft.related),
            edits=list(draft.edits),
            ledger=self._ledger,
        )
        correct(copy, decisions)
        if not is_of_track(self.folder):
            copy.number_lesions()
        self._ledger = copy.ledger
        return copy

    def _keeping(self, draft: Draft, decisions: list[Edit]) -> Draft:
        if decisions == draft.edits:
            raise InputError("there is nothing to take back")
        return self._corrected(replace(self._first, heading=draft.heading), decisions)

    def apply(self, draft: Draft, edit: Json) -> Draft:
        kind = edit["kind"]
        if len(text := str(edit.get("text", ""))) > LONGEST_TEXT:
            raise InputError(f"a note or a name has at most {LONGEST_TEXT} characters")
        if kind == "patient":
            return replace(draft, heading=replace(draft.heading, patient=text))
        if kind == "reviewer":
            return replace(draft, heading=replace(draft.heading, reviewer=text, reviewed=tuple(draft.identities)))
        if kind in ("as found", "all as found"):
            return self._keeping(draft, taking_back.as_found(draft, self._first, _mark_in(edit)))
        if kind in TAKEN_BACK:
            return self._keeping(draft, taking_back.without(draft, TAKEN_BACK[kind], Mark(**edit["at"])))
        if kind == "unalign":
            return self._keeping(draft, taking_back.without_alignment(draft, Mark(**edit["at"]), Mark(**edit["other"])))
        if (decision := Edit.of(edit)) not in self._stored:
            _check(draft, decision)
        if kind == "align" and (others := taking_back.without_alignment(draft, *decision.pairs[0])) != draft.edits:
            draft = self._keeping(draft, others)  # or the matches that the earlier points gave would stay
        return self._corrected(draft, [decision])

    def notices(self) -> list[str]:
        """The page works the lesions out again, which after an upgrade may give other results than the files hold."""
        written = (Record.read(self.folder) or Record(None)).summary.partition(";")[0]
        if written in ("", self.state(self.after(self.saved))["summary"].partition(";")[0]):
            return []
        return [f"This result's files differ from this page, and say: {written}. Run its command again to renew them."]

    def said(self, before: Draft, edit: Json, after: Draft) -> str:
        named = before.label_at(_mark_in(edit)), after.label_at(_mark_in(edit))
        return said(edit["kind"], named, before.by_label, after.by_label)

    def shown(self, edits: Sequence[Json]) -> Json:
        """With the label of the lesion that the last edit was about, as its `subject`."""
        return super().shown(edits) | {"subject": self.after(edits).label_at(_mark_in(edits[-1])) if edits else ""}

    def _removed(self, draft: Draft) -> list[Json]:
        """The lesions that the model found and a person removed."""
        found = self._first
        kept = {seen for track in range(len(draft.history)) for seen in sightings_of(draft, track)}
        own = (sightings_of(found, track) for track in range(len(found.history)))
        marks = [mark_of(found, *min(sightings)) for sightings in own if not sightings & kept]
        return [{"label": found.label_at(mark), "at": vars(mark)} for mark in marks]

    def state(self, draft: Draft) -> Json:
        corrected = filter(draft.is_listed, taking_back.corrected_lesions(draft, self._first))
        return report.series_state(draft, draft.tracks, draft.heading) | {
            "corrected": sorted({draft.labels[draft.history.track_of(*seen)] for seen in corrected}),
            "removed": self._removed(draft),
            "alignments": [_alignment(draft, edit) for edit in taking_back.alignments(draft)],
            "unaligned": _unaligned(draft),
        }

    def page(self, draft: Draft) -> Page:
        return report.series_page(draft, draft.tracks, self.state(draft), self._views, self._names, self._run.dates)

    def write(self, draft: Draft) -> None:
        self._run.rewrite(draft.edits, self._ledger, draft.heading)
