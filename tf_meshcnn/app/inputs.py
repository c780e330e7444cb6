"""Find the files that a command is to read."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.places import is_ordinary
from tf_meshcnn.app.store.record import Record, is_result


def _refuse(error: OSError) -> None:
    raise InputError(f"the folder cannot be listed ({error.strerror})", error.filename) from error


def _users_files(top: Path) -> Iterator[Path]:
    """Those under a folder that are not hidden, and that no result lists as its own."""
    ours: set[Path] = set()
    for folder, subfolders, files in os.walk(top, onerror=_refuse):
        here = Path(folder)
        if here != top and is_result(here) and (record := Record.read(here)):
            if not record.lists_all:
                subfolders.clear()
                continue
            ours |= {here / name for name in (*record.files, names.SET_ASIDE)}
        subfolders[:] = [name for name in subfolders if is_ordinary(name) and here / name not in ours]
        yield from (here / name for name in files if is_ordinary(name) and here / name not in ours)


def find_files(
    paths: Iterable[Path], suffixes: Iterable[str], wanted: Callable[[Path], bool] = Path.is_file
) -> list[Path]:
    """Files as given, and the `wanted` ones with one of `suffixes` anywhere under each folder.

    Hidden files and those of earlier results are left out.

    Raises:
        InputError: A folder has none, or cannot be listed.
    """
    known = set(suffixes)
    found = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        if not (chosen := sorted(own for own in _users_files(path) if own.suffix.lower() in known and wanted(own))):
            raise InputError("the folder holds no file of a kind that this command reads; see --help", path)
        found += chosen
    return list({path.resolve(): path for path in found}.values())


def corrected_results(folder: Path) -> list[Path]:
    """The results anywhere under a folder that hold a person's corrections."""
    found = (path.parent for path in folder.rglob(names.CORRECTIONS))
    return sorted(own for own in found if all(map(is_ordinary, own.relative_to(folder).parts)) and is_result(own))
