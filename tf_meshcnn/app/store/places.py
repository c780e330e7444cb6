"""Where results lie in a folder, and which folder a scan's result gets."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.identity import digest
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.record import Record, result_record

DESKTOP_LITTER = {"Thumbs.db", "desktop.ini", "lost+found", "System Volume Information", "$RECYCLE.BIN"}
DEEPEST = 4  # folders below --out, which may be a whole disk
INDEX_NAMES = (names.INDEX_PAGE, names.INDEX_RECORD, names.RECORD, names.SET_ASIDE, *names.BATCH_TABLES)


def is_ordinary(name: str) -> bool:
    return not name.startswith(".") and name not in DESKTOP_LITTER


def _subfolders(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(Path(entry) for entry in entries if is_ordinary(entry.name) and entry.is_dir())
    return []


def records_in(out: Path, depth: int = DEEPEST) -> Iterator[tuple[Path, Record]]:
    """The results under a folder, but not those within another result. Folders that cannot be read are passed over."""
    for folder in _subfolders(out):
        if record := result_record(folder):
            yield folder, record
        elif depth > 1 and not folder.is_symlink():
            yield from records_in(folder, depth - 1)


def results_in(out: Path, depth: int = DEEPEST) -> Iterator[Path]:
    """As `records_in`, for the folders alone."""
    return (folder for folder, _ in records_in(out, depth))


def latest_first(found: Iterable[tuple[Path, Record]]) -> list[tuple[Path, Record]]:
    """Of a result and its copies, the one in use is the latest written, or else the one that lies least deep."""
    return sorted(found, key=lambda entry: (entry[1].written, -len(entry[0].parts)), reverse=True)


def result_names(paths: Sequence[Path], reserved: Iterable[str] = ()) -> list[str]:
    """A folder name for each input: its stem, with as many of its parents' names as it takes to tell it apart."""
    parts = [[*path.absolute().parent.parts[1:], path.stem.rstrip(". ") or "scan"] for path in paths]
    names = [own[-1] for own in parts]
    taken = [name.casefold() for name in reserved]

    def clashing() -> list[int]:
        counts = Counter([name.casefold() for name in names] + taken)
        return [k for k, name in enumerate(names) if counts[name.casefold()] > 1]

    for depth in range(2, max(map(len, parts), default=0) + 1):
        for k in (rows := clashing()):
            rivals = [j for j in rows if parts[j][-1].casefold() == parts[k][-1].casefold()]
            if any(parts[j][:-1] != parts[k][:-1] for j in rivals):
                names[k] = "_".join(parts[k][-depth:])
    for k in clashing():
        names[k] += f"_{paths[k].suffix[1:]}"
    while rows := clashing():
        for k in rows:
            names[k] += f"_{k}"
    return names


def _usual_folders(files: Sequence[Path], out: Path, kind: str) -> list[Path]:
    """By name alone. Where another kind of result has that name, the kind is added to it."""
    own = Record.read(out) or Record(None)
    reserved = {*INDEX_NAMES, *(name.partition("/")[0] for name in own.files)}
    folders = [out / name for name in result_names(files, reserved)]
    for place, folder in enumerate(folders):
        with suppress(InputError, OSError):  # the job meets the same fault, and reports it
            if (record := Record.read(folder)) and record.kind not in (None, kind):
                folders[place] = folder.with_name(f"{folder.name}-{kind.replace(' ', '-')}")
    return folders


def folders_for(
    files: Sequence[Path], out: Path, kind: str, belongs: Callable[[Path, Path], bool] = lambda path, folder: True
) -> list[Path]:
    """Each file's result folder: the one anywhere in `out` that is of its content already, or else one of its name.

    Args:
        files: The scans.
        out: Where their results go.
        kind: Of result.
        belongs: Whether a folder under another name is a file's, for scans that are more than their file.
    """
    usual = _usual_folders(files, out, kind)
    earlier: dict[str, list[Path]] = {}
    slim = ((folder, replace(record, files={})) for folder, record in records_in(out))
    for folder, record in latest_first(slim):
        if record.kind == kind and record.scans:
            earlier.setdefault(record.digests[0], []).append(folder)
    holders: list[list[Path]] = [[] for _ in files]
    for place, path in enumerate(files if earlier else ()):
        with suppress(OSError):
            holders[place] = earlier.get(digest(path), [])
    found = {folder: place for place, folder in enumerate(usual) if folder in holders[place]}
    for place, path in enumerate(files):
        if found.get(usual[place]) != place:
            with suppress(InputError, OSError):
                if own := next((one for one in holders[place] if one not in found and belongs(path, one)), None):
                    found[own] = place
    by_place = {place: folder for folder, place in found.items()}
    return [by_place.get(place, folder) for place, folder in enumerate(usual)]
