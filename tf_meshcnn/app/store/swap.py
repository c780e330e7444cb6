"""Move a new revision's files into a result, all or none, so that a kill or a power cut at any moment loses nothing.

A scratch folder inside the result holds them. The name of its subfolder says how far the swap has come: `draft` is
being written, `new` is moving in, and `undone` has been taken out again. The record moves last, and ends the swap.
"""

import json
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from tf_meshcnn.app.store import names

DRAFT = "draft"
NEW = "new"
UNDONE = "undone"
OLD = "old"
INCOMING = "incoming.json"


def files_under(folder: Path) -> list[str]:
    """By their names within `folder`."""
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in found)


def _sync(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_symlink() or (path.is_dir() and os.name == "nt"):  # Windows cannot open a folder
            continue
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _make_writable(path: Path) -> None:
    """Windows neither replaces nor deletes a read-only file."""
    if not path.is_symlink() and path.exists() and not path.stat().st_mode & stat.S_IWUSR:
        path.chmod(path.stat().st_mode | stat.S_IWUSR)


def _move(name: str, source: Path, target: Path) -> None:
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    _make_writable(target / name)
    (source / name).replace(target / name)


def _prune(folder: Path, gone: Iterable[str]) -> None:
    """Delete the subfolders that held these files and nothing else."""
    for parent in sorted({parent for name in gone for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):
            (folder / parent).rmdir()


def swap(scratch: Path, folder: Path, record: str, leaving: Sequence[str]) -> None:
    """Move the draft in, and the files that are `leaving` out. `undo` takes back one that stops short.

    The corrections are replaced where they lie, so that no moment sees them in a hidden folder alone.
    """
    draft = scratch / DRAFT
    incoming = sorted(files_under(draft), key=lambda name: (name == record, name == names.CORRECTIONS))
    (scratch / INCOMING).write_text(json.dumps(incoming))
    old = scratch / OLD
    staying = {names.CORRECTIONS} & set(incoming) & set(leaving)
    for name in staying:
        shutil.copyfile(folder / name, old / name)
    if leaving:
        _sync([*(draft / name for name in incoming), *old.iterdir(), scratch / INCOMING])
    for name in set(incoming) & {*leaving, record}:
        if (folder / name).is_file() and not (draft / name).is_symlink():
            shutil.copymode(folder / name, draft / name)
    draft.rename(scratch / NEW)
    for name in leaving:
        if name not in staying:
            _move(name, folder, old)
    for name in incoming:
        _move(name, scratch / NEW, folder)
    if leaving:
        _sync({(folder / name).parent for name in incoming})
    _prune(folder, leaving)


def undo(scratch: Path, folder: Path) -> None:
    """Put the old files back if a swap stopped short. This too may stop anywhere, and be done again."""
    if (scratch / NEW).is_dir() and (waiting := set(files_under(scratch / NEW))):
        moved_in = [name for name in json.loads((scratch / INCOMING).read_bytes()) if name not in waiting]
        for name in moved_in:
            restored_in_place = name == names.CORRECTIONS and (scratch / OLD / name).exists()
            if os.path.lexists(folder / name) and not restored_in_place:
                _move(name, folder, scratch / NEW)
        _prune(folder, moved_in)
        (scratch / NEW).rename(scratch / UNDONE)
    if (scratch / UNDONE).is_dir():
        for name in files_under(scratch / OLD):
            _move(name, scratch / OLD, folder)


def delete(scratch: Path) -> None:
    """What cannot be deleted now, such as another user's, is tried again by the next writer."""

    def retry(remove: Callable[[str], object], path: str, _: object) -> None:
        with suppress(OSError, TypeError):
            _make_writable(Path(path))
            remove(path)

    shutil.rmtree(scratch, onerror=retry)
