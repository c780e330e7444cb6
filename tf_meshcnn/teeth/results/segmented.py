"""A scan's result as the source of another, such as an analysis."""

from dataclasses import dataclass
from pathlib import Path

from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.store.derived import origin
from tf_meshcnn.app.store.locks import held
from tf_meshcnn.app.store.record import Origin, Record
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.results.stored_result import StoredResult


@dataclass(frozen=True, eq=False)
class Segmented:
    """The teeth in `folder`, with a person's corrections, as they were at the revision that `record` names."""

    folder: Path
    record: Record
    result: Segmentation

    @classmethod
    def read(cls, folder: Path) -> "Segmented":
        """Raises `InputError` if the folder holds no teeth."""
        with about(folder), held(folder):
            if not (record := Record.read(folder)):
                raise InputError("this is no result; run meshcnn segment again")
            return cls(folder, record, StoredResult.read(folder).draft.result)

    def origin_for(self, derived: Path) -> Origin:
        return origin(self.folder, self.record, derived)
