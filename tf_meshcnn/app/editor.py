"""What the review server asks of each kind of result."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.identity import digest_of
from tf_meshcnn.app.pages import Json, Page
from tf_meshcnn.app.store.derived import Makers

Draft = TypeVar("Draft")
KEPT_DRAFTS = 12  # undoing further than this replays the edits from the start
MOST_POINTS = 500  # of one stroke


class NoEditor(InputError):
    """A result holds nothing that can be corrected, so it is only shown."""

    def __init__(self, path: Path) -> None:
        super().__init__("it is made from other results, and follows their corrections", path)


class Editor(ABC, Generic[Draft]):
    """A result under correction. A draft is that result after some edits, and is never changed in place.

    Attributes:
        folder: The result's.
        saved: The edits that lead from the first draft to what the folder holds.
        makers: For the kinds of result that are made from this one, and so again after each Save.
    """

    makers: ClassVar[Makers] = {}

    def __init__(self, folder: Path, first: Draft, saved: Sequence[Json] = ()) -> None:
        self.folder = folder
        self.saved = list(saved)
        self._first = first
        self._drafts: dict[str, Draft] = {}

    @abstractmethod
    def apply(self, draft: Draft, edit: Json) -> Draft:
        """The draft after one more edit. Raises `InputError`, in words for the person, if that cannot be made."""

    @abstractmethod
    def state(self, draft: Draft) -> Json:
        """As `Page.state`."""

    @abstractmethod
    def page(self, draft: Draft) -> Page:
        """The page that shows a draft."""

    @abstractmethod
    def write(self, draft: Draft) -> None:
        """Replace every file of the result. The caller holds its lock."""

    def said(self, before: Draft, edit: Json, after: Draft) -> str:
        """What an edit did and what else it changed, in whole sentences. Undo and Redo show it too."""
        return f"{edit['kind'].capitalize()}."

    def notices(self) -> list[str]:
        """What a person should know on opening the page."""
        return []

    def last_said(self, edits: Sequence[Json]) -> str:
        """What is `said` of the last of some edits. Empty if there are none."""
        return self.said(self.after(edits[:-1]), edits[-1], self.after(edits)) if edits else ""

    def shown(self, edits: Sequence[Json]) -> Json:
        """The state after some edits, with what is `said` of the last one."""
        return self.state(self.after(edits)) | {"said": self.last_said(edits)}

    def after(self, edits: Sequence[Json]) -> Draft:
        """The draft that some edits give, going on from the longest start of them that was made lately."""
        keys = list(accumulate(edits, digest_of, initial=""))
        done = max((count for count, key in enumerate(keys) if key in self._drafts), default=0)
        draft = self._drafts.get(keys[done], self._first)
        for edit, key in zip(edits[done:], keys[done + 1 :]):
            draft = self._drafts[key] = self.apply(draft, edit)
            if len(self._drafts) > KEPT_DRAFTS:
                del self._drafts[next(iter(self._drafts))]
        return draft


def points_of(edit: Json, fewest: int) -> np.ndarray:
    """The (k, 3) `points` that were clicked for an edit. Raises `InputError` if there are too few or too many."""
    points = np.array(edit["points"], float).reshape(-1, 3)
    if not fewest <= len(points) <= MOST_POINTS or not np.isfinite(points).all():
        raise InputError(f"this needs from {fewest} to {MOST_POINTS} points on the scan")
    return points
