"""Which editor a dental result needs."""

from pathlib import Path

from tf_meshcnn.app.editor import Editor, NoEditor
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.record import Record
from tf_meshcnn.dies.results.editor import FinishLineEditor
from tf_meshcnn.dies.results.stored_case import StoredCase
from tf_meshcnn.prepared_teeth import numbers_of
from tf_meshcnn.teeth.results.editor import TeethEditor


def open_editor(folder: Path) -> Editor:
    """For a result of `segment` or of `finish-line`. Raises `NoEditor` for one that is made from those."""
    if case := StoredCase.read(folder):
        return FinishLineEditor(folder, case, numbers_of)
    if (folder / "labels.json").is_file():
        return TeethEditor(folder)
    if (Record.read(folder) or Record(None)).kind in (names.LESIONS, names.TRACKS, None):
        raise InputError("this is no result of segment or finish-line; open one of lesions with skin3d review")
    raise NoEditor(folder)
