"""Edits that were made and not yet saved. They lie in the result's folder, so that they outlive the server."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import takewhile
from pathlib import Path

from tf_meshcnn.app.pages import Json
from tf_meshcnn.app.stored import replace_file

FILE = ".unsaved-edits.json"


@dataclass(frozen=True)
class Unsaved:
    """On that `revision` of the result, so many of the saved edits were `undone`, and then others were `added`."""

    revision: str
    undone: int
    added: list[Json]

    @classmethod
    def between(cls, saved: Sequence[Json], edits: Sequence[Json], revision: str) -> "Unsaved":
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(saved, edits))))
        return cls(revision, len(saved) - shared, list(edits[shared:]))

    def after(self, saved: Sequence[Json]) -> list[Json]:
        return [*saved[: len(saved) - self.undone], *self.added]

    @classmethod
    def read(cls, folder: Path) -> "Unsaved | None":
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads((folder / FILE).read_bytes()))
        return None

    def write(self, folder: Path) -> None:
        """A folder that cannot be written to can still be tried out; Save is what reports it."""
        if not self.undone and not self.added:
            forget(folder)
            return
        with suppress(OSError):
            replace_file(folder / FILE, json.dumps(asdict(self)).encode())


def forget(folder: Path) -> None:
    with suppress(OSError):
        (folder / FILE).unlink()
