"""One result under correction.

Each tab keeps its own list of edits, and sends all of it with the revision of the result that it started from. So undo
needs nothing here, and a tab that has fallen behind another is refused.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from werkzeug.exceptions import Conflict

from tf_meshcnn.app.editor import Editor
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.pages import Json
from tf_meshcnn.app.reviewing.unsaved import Unsaved, forget
from tf_meshcnn.app.store.derived import refresh
from tf_meshcnn.app.store.locks import held
from tf_meshcnn.app.store.record import Record, revision_of
from tf_meshcnn.app.store.writing import set_aside_notice

BEHIND = "this result was changed in another tab or by another run; reload the page, and make the unsaved edits again"
FORGOTTEN = "this page can no longer undo what it has saved, since the result was opened again; reload the page"
RESTORED = "The edits that were left unsaved are back. Save them, or undo them."
DROPPED = "Some edits were left unsaved, and the result has changed since. They are not applied; make them again."

Opener = Callable[[Path], Editor]


@dataclass(frozen=True)
class Asked:
    """A tab's `edits`, with the `revision` and the list of `saved` edits that it knows. None means the editor's own."""

    revision: str
    edits: list[Json]
    saved: list[Json] | None = None


class Review:
    """A result folder with its editor, which is opened again whenever something else has rewritten the folder."""

    def __init__(self, folder: Path, opener: Opener) -> None:
        self._folder = folder
        self._opener = opener
        self._open()

    def _open(self) -> None:
        with about(self._folder), held(self._folder):
            revision = revision_of(self._folder)
            self._editor = self._opener(self._folder)
            self._revision = revision

    def _catch_up(self) -> None:
        if self._revision != revision_of(self._folder):
            self._open()

    def _edits_of(self, asked: Asked) -> list[Json]:
        """A tab's edits, as this editor counts them. The tab may have saved through an earlier one."""
        if asked.revision != revision_of(self._folder):
            raise Conflict(BEHIND)
        self._catch_up()
        if asked.saved in (None, self._editor.saved):
            return asked.edits
        unsaved = Unsaved.between(asked.saved or [], asked.edits, asked.revision)
        if unsaved.undone:
            raise Conflict(FORGOTTEN)
        return unsaved.after(self._editor.saved)

    def _left_off(self) -> tuple[list[Json], list[str]]:
        """The edits to begin with, and what the person must be told of them."""
        saved = self._editor.saved
        if not (unsaved := Unsaved.read(self._folder)):
            return saved, []
        with suppress(InputError, LookupError, TypeError, ValueError):  # damaged, or of another release
            if unsaved.revision == self._revision and unsaved.undone <= len(saved):
                self._editor.after(edits := unsaved.after(saved))
                return edits, [RESTORED]
        forget(self._folder)
        return saved, [DROPPED]

    def page(self, session: Json) -> bytes:
        """The result as it was left, saved or not."""
        self._catch_up()
        editor = self._editor
        edits, notices = self._left_off()
        own = {"revision": self._revision, "saved": editor.saved, "edits": edits}
        told = {"said": editor.last_said(edits), "notices": editor.notices() + notices}
        return editor.page(editor.after(edits)).html(session | own | told)

    def show(self, asked: Asked) -> Json:
        """The page's state after some edits. The result's own files stay as they are."""
        edits = self._edits_of(asked)
        state = self._editor.shown(edits)
        Unsaved.between(self._editor.saved, edits, self._revision).write(self._folder)
        return state

    def save(self, asked: Asked) -> Json:
        """Rewrite the result with some edits, and all that was made from it.

        Returns:
            Its new `revision`, and `notices` for the person: files that were set aside, and what is left out of date.
        """
        with held(self._folder):
            edits = self._edits_of(asked)
            self._editor.write(self._editor.after(edits))
            self._editor.saved = edits
            record = Record.read(self._folder) or Record(None)
            self._revision = record.revision
            forget(self._folder)
        notices = [set_aside_notice(self._folder, record), *map(str, refresh([self._folder], self._editor.makers))]
        return {"revision": self._revision, "notices": list(filter(None, notices))}
