"""Write a result, whole or not at all, and never over a person's work.

A writer reads the folder, works without its lock, and swaps under it. If the revision is no longer the one that it
read, someone has saved meanwhile, and `rewrite` does the work again on what they saved.
"""

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timezone
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.identity import digest, digest_of
from tf_meshcnn.app.store import earlier_formats, names, swap
from tf_meshcnn.app.store.locks import held, scratch_in
from tf_meshcnn.app.store.record import Origin, Record, ScanFile, revision_of

Value = TypeVar("Value")
ATTEMPTS = 2  # without the lock
ELSEWHERE = "rename that folder, or give another --out"


class Overtaken(InputError):
    """Another command or a Save has changed the result since it was read."""


@dataclass
class Staging:
    """A revision in the making. Write its files into `folder`, and fill in the fields that it shares with `Record`.

    `earlier` is the revision that it replaces. `written` is its own record, once it is in place. Only a
    revision that is `by_a_person` may be without the earlier one's corrections; any other sets them aside.
    """

    folder: Path
    earlier: Record | None
    scans: list[ScanFile]
    sources: list[Origin] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    recipe: str = ""
    summary: str = ""
    doubts: int | None = None
    by_a_person: bool = False
    written: Record | None = None


def _check_replaceable(folder: Path, earlier: Record, kind: str, scans: Sequence[ScanFile]) -> None:
    """Scanners give every patient's file one name. What is made from other results holds nobody's corrections."""
    if earlier.kind not in (None, kind):
        raise InputError(f"holds another kind of result ({earlier.kind}), which would be lost; {ELSEWHERE}", folder)
    lacking = set(earlier.digests) - {scan.digest for scan in scans}
    if lacking and not (earlier.sources and lacking < set(earlier.digests)):
        name = next(scan.name for scan in earlier.scans if scan.digest in lacking)
        cause = f"holds the result of another scan{name and f' ({name})'}, which would be lost"
        if kind == names.TRACKS and lacking < set(earlier.digests):
            raise InputError(f"{cause}; give that visit too, or another --out with this one as --previous", folder)
        raise InputError(f"{cause}; {ELSEWHERE}", folder)


def _check_inputs(folder: Path, replaced: Sequence[str], inputs: Sequence[Path]) -> None:
    top = folder.resolve()
    last_names = {name.rpartition("/")[2] for name in replaced}
    for path in (path for path in inputs if path.name in last_names or path.is_symlink()):
        if path.resolve().is_relative_to(top) and path.resolve().relative_to(top).as_posix() in replaced:
            raise InputError("this input would be replaced by the result; copy it elsewhere, and give the copy", path)


def _leaving(folder: Path, earlier: Record, incoming: Sequence[str]) -> list[str]:
    """Our own files, and any that stand where a new one goes. All else is the user's, and stays."""
    leaving = {*earlier.files, *incoming} | (set() if earlier.kind == names.INDEX else {names.CORRECTIONS})
    for subfolder in {folder / name.partition("/")[0] for name in incoming if "/" in name}:
        if (subfolder / names.RECORD).exists() or (subfolder / earlier_formats.RECEIPT).exists():
            raise InputError(f"this is a result of its own, which would be lost; {ELSEWHERE}", subfolder)
        if not earlier.lists_all:
            leaving |= {f"{subfolder.name}/{name}" for name in swap.files_under(subfolder)}
    return sorted(name for name in leaving if (folder / name).is_file() or (folder / name).is_symlink())


def _set_aside(name: str, folder: Path, draft: Path) -> str:
    """Copy a file into the draft, under a name with today's date that is not taken."""
    path = PurePosixPath(names.SET_ASIDE, name)
    stems = (f"{path.stem}.{date.today()}" + (f".{number}" if number > 1 else "") for number in count(1))
    free = next(own for stem in stems if not os.path.lexists(folder / (own := path.with_name(stem + path.suffix))))
    (draft / free).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(folder / name, draft / free, follow_symlinks=False)
    return free.as_posix()


def set_aside_notice(folder: Path, record: Record) -> str:
    """A word on the files that a revision has set aside. Empty if there are none."""
    if not record.set_aside:
        return ""
    more = f", and {len(record.set_aside) - 1} more beside it" if len(record.set_aside) > 1 else ""
    return f"{folder}: an earlier file that may hold your work is kept as {record.set_aside[0]}{more}"


def _commit(new: Staging, scratch: Path, folder: Path, kind: str, inputs: Sequence[Path]) -> None:
    files = {name: digest(new.folder / name) for name in swap.files_under(new.folder)}
    revision = digest_of(files, new.settings)
    record = Record(kind, new.scans, new.sources, new.settings, new.recipe, new.summary, new.doubts, revision, files)
    earlier = new.earlier or Record(kind)
    with held(folder):
        if revision_of(folder, kind) != earlier.revision:
            raise Overtaken("another command or a Save keeps changing this result; run this one again after it", folder)
        leaving = _leaving(folder, earlier, list(files))
        _check_inputs(folder, leaving, inputs)
        edited = [
            name for name in leaving if not (earlier.is_as_written(folder, name) or record.is_as_written(folder, name))
        ]
        if names.CORRECTIONS in leaving and names.CORRECTIONS not in [*files, *edited] and not new.by_a_person:
            edited.append(names.CORRECTIONS)
        record = replace(
            record,
            set_aside=[_set_aside(name, folder, new.folder) for name in edited],
            identity=earlier.identity or secrets.token_hex(8),
            written=datetime.now(timezone.utc).isoformat(timespec="microseconds"),
        )
        record.write(new.folder)
        try:
            swap.swap(scratch, folder, names.record_name(kind), leaving)
        finally:
            swap.undo(scratch, folder)
    new.written = record
    if notice := set_aside_notice(folder, record):
        print(notice, file=sys.stderr)


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    """The folder is there within the block. If it was made for that, and nothing came of it, it goes again."""
    if folder.exists() and not folder.is_dir():
        raise InputError("a file is in the way of the result; move it, or give another --out", folder)
    if (existed := folder.exists()) and not os.access(folder, os.W_OK):
        raise InputError("you may not write in this folder; ask its owner to allow it, or work on a copy of it", folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            if not existed and {entry.name for entry in folder.iterdir()} <= {names.LOCK}:
                (folder / names.LOCK).unlink(missing_ok=True)
                folder.rmdir()


@contextmanager
def staging(folder: Path, kind: str, scans: Sequence[ScanFile] = (), inputs: Sequence[Path] = ()) -> Iterator[Staging]:
    """Write a result's next revision, which takes the earlier one's place if the block succeeds.

    Args:
        folder: The result's. It stays, with its owner, its rights and all that the user has put in it.
        kind: Of result.
        scans: What it is about.
        inputs: Files that must not be replaced.

    Raises:
        InputError: The folder holds a result of another kind or scan, or the disk refuses; or `Overtaken`. Whatever the
            folder held is then still there.
    """
    with about(folder), _made(folder), scratch_in(folder) as scratch:
        with held(folder):
            earlier = Record.read(folder, kind)
        if earlier:
            _check_replaceable(folder, earlier, kind, scans)
            _check_inputs(folder, list(earlier.files), inputs)
        new = Staging(scratch / swap.DRAFT, earlier, list(scans))
        try:
            yield new
        except Exception as error:
            with held(folder):
                if revision_of(folder, kind) != (earlier.revision if earlier else ""):  # so it read a mixture
                    raise Overtaken(str(error), folder) from error
            raise
        _commit(new, scratch, folder, kind, inputs)


def rewrite(
    folder: Path,
    kind: str,
    work: Callable[[Staging], Value],
    scans: Sequence[ScanFile] = (),
    inputs: Sequence[Path] = (),
) -> tuple[Value, Record]:
    """As `staging`, for `work` that reads the earlier result. Returns what the work gave, and the new record."""

    def attempt() -> tuple[Value, Record]:
        with staging(folder, kind, scans, inputs) as new:
            value = work(new)
        assert new.written
        return value, new.written

    for _ in range(ATTEMPTS):
        with suppress(Overtaken):
            return attempt()
    with held(folder):  # now the others wait
        return attempt()


@contextmanager
def revising(folder: Path) -> Iterator[Staging]:
    """As `staging`, for a result that is corrected without its scans at hand. It keeps its scans and its settings."""
    with about(folder), held(folder):
        if not (record := Record.read(folder)) or not record.kind:
            raise InputError("this is no longer a result; run its command again")
        with staging(folder, record.kind, record.scans) as new:
            new.sources, new.settings, new.recipe = record.sources, record.settings, record.recipe
            new.by_a_person = True
            yield new


def current(folder: Path, kind: str, scans: Sequence[ScanFile], recipe: str) -> Record | None:
    """The folder's record, if making the result again would change nothing."""
    with about(folder), held(folder):
        record = Record.read(folder)
        same = record and (record.kind, record.scans, record.recipe) == (kind, list(scans), recipe)
        return record if record and same and record.is_whole(folder) else None
