"""Lesions under review."""

from copy import deepcopy
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

from skin3d_tf.results import report
from skin3d_tf.results.earlier import listing_of
from skin3d_tf.results.recorded import VISITS, RunRecord, is_of_track
from skin3d_tf.results.track import Run
from skin3d_tf.results.views import view_of
from skin3d_tf.series.correct import check_join, correct
from skin3d_tf.series.corrections import Corrections, Edit, Mark
from skin3d_tf.series.record import Series
from skin3d_tf.tracks import list_tracks
from tf_meshcnn.app.editor import Editor
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.pages import Json, Page

LONGEST_NOTE = 2000  # characters


def _read_run(folder: Path) -> Run:
    if not listing_of(folder) and not (folder / VISITS).is_file():
        raise InputError("this is no result of skin3d; open a dental one with meshcnn review")
    run = Run.read(folder)
    for path in (path for source in run.sources for path in source.files if not path.is_file()):
        raise InputError("this input is no longer there; put it back, or run the command again on it where it is", path)
    return run


class SkinEditor(Editor[Series]):
    """Its edits are those of corrections.json, so even the ones of earlier sittings can be undone."""

    def __init__(self, folder: Path) -> None:
        self._run = _read_run(folder)
        self._stored = Corrections.read(folder).edits
        self._names = [visit.name for visit in RunRecord.read(folder).visits]
        self.folder = folder
        super().__init__(folder, self._with_ids(self._run.follow()), [asdict(edit) for edit in self._stored])

    @cached_property
    def _views(self) -> list[Json]:
        return [view_of(visit, self._first.scan(index)) for index, visit in enumerate(self._first.visits)]

    def apply(self, draft: Series, edit: Json) -> Series:
        decision = Edit(edit["kind"], Mark(**edit["at"]), edit["other"] and Mark(**edit["other"]), str(edit["text"]))
        if decision not in self._stored:
            if len(decision.text) > LONGEST_NOTE:
                raise InputError(f"a note has at most {LONGEST_NOTE} characters")
            if decision.kind == "join" and decision.other:
                check_join(draft, decision.at, decision.other)
        series = replace(
            draft,
            visits=list(draft.visits),
            history=deepcopy(draft.history),
            related=dict(draft.related),
            edits=list(draft.edits),
        )
        correct(series, [decision])
        return self._with_ids(series)

    def _with_ids(self, series: Series) -> Series:
        if not is_of_track(self.folder):
            series.number_lesions()
        return series

    def state(self, draft: Series) -> Json:
        return report.series_state(draft, list_tracks(draft, self._run.dates))

    def page(self, draft: Series) -> Page:
        return report.series_page(draft, list_tracks(draft, self._run.dates), self._views, self._names, self._run.dates)

    def write(self, draft: Series) -> None:
        self._run.rewrite(draft.edits, draft.ledger)
