"""Keep what is made from other results, such as an analysis or an index, in step with them."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from tf_meshcnn.app import pages
from tf_meshcnn.app.errors import InputError, describe
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.index import has_index, write_index
from tf_meshcnn.app.store.places import DEEPEST, latest_first, records_in
from tf_meshcnn.app.store.record import Origin, Record
from tf_meshcnn.app.store.writing import Staging, rewrite

# Writes a derived result again from the folders of its sources. It sets the new `sources`, with `origin`.
Maker = Callable[[Staging, Path, list[Path]], None]
Makers = Mapping[str, Maker]  # by the kind of result
_TOP: ContextVar[Path | None] = ContextVar("top", default=None)


def origin(source: Path, record: Record, derived: Path) -> Origin:
    """How the result in `derived` names a source. Read the record and the source's files within one `held` block."""
    place = Path(os.path.relpath(source.resolve(), derived.resolve())).as_posix()
    return Origin(place, record.digests[0], record.revision)


def _source(folder: Path, named: Origin, top: Path) -> tuple[Path, Record] | None:
    """Where it was or, if one of the two has been renamed or moved, the result of the same scan under `top`."""
    place = (folder / named.folder).resolve()
    if named.folder and (record := Record.read(place)) and record.digests == [named.scan] and not record.sources:
        return place, record
    candidates = (own for above in (folder, top) for own in records_in(above))
    same = [(path, own) for path, own in candidates if (own.kind, own.digests) == (names.TEETH, [named.scan])]
    return next(iter(latest_first(same)), None)


def withdraw(new: Staging, cause: str) -> None:
    """Leave a page that says why, in place of figures that no longer hold."""
    new.summary = f"Withdrawn: {cause}"
    new.doubts = 1
    (new.folder / names.REPORT).write_bytes(pages.render("withdrawn.html", title="Withdrawn", cause=cause))


def _remake(folder: Path, record: Record, make: Maker, top: Path) -> list[InputError]:
    found = [_source(folder, named, top) for named in record.sources]
    if all(not own or own[1].revision == named.revision for own, named in zip(found, record.sources)):
        return []

    def work(new: Staging) -> None:
        new.settings, new.recipe = record.settings, record.recipe
        if not all(found):
            raise InputError("one of the results that it was made from is gone; run its command again")
        make(new, folder, [own[0] for own in found if own])

    def give_up(new: Staging, cause: str) -> None:
        new.settings = record.settings
        new.sources = [replace(named, revision="") for named in record.sources]  # so that any change tries again
        withdraw(new, cause)

    assert record.kind
    try:
        rewrite(folder, record.kind, work, record.scans)
    except Exception as error:
        failure = describe(error, folder)
        rewrite(folder, record.kind, lambda new: give_up(new, failure.cause), record.scans)
        return [InputError(f"withdrawn, since it cannot be made again: {failure.cause}", folder)]
    return []


def _derived_near(folder: Path, scans: set[str]) -> list[tuple[Path, Record]]:
    """The results in and of a folder that were made from any of these scans' results."""
    found = list(records_in(folder, DEEPEST if has_index(folder) else 1))
    with suppress(OSError, InputError):
        if own := Record.read(folder):
            found.append((folder, own))
    return [(path, record) for path, record in found if scans & {source.scan for source in record.sources}]


@contextmanager
def only_within(folder: Path) -> Iterator[None]:
    """In this block `refresh` goes no higher than `folder`, as when a study writes its own index once, at its end."""
    token = _TOP.set(folder.resolve())
    try:
        yield
    finally:
        _TOP.reset(token)


def refresh(changed: Iterable[Path], makers: Makers, skip_index: Path | None = None) -> list[InputError]:
    """Make again all that was made from some results, which have just been written. Hold no result's lock.

    Args:
        changed: Their folders.
        makers: For the kinds of result that may depend on them.
        skip_index: A folder whose index the caller writes.

    Returns:
        What could not be brought up to date.
    """
    folders = [folder.resolve() for folder in changed]
    scans = {scan for folder in folders if (record := Record.read(folder)) for scan in record.digests}
    above = {parent for folder in folders for parent in folder.parents[:DEEPEST]}
    above = {parent for parent in above if not (top := _TOP.get()) or parent.is_relative_to(top)}
    failures = []
    seen = set()
    for parent in sorted(above, key=lambda parent: -len(parent.parts)):
        for folder, record in _derived_near(parent, scans) if makers else ():
            try:
                if (make := makers.get(record.kind or "")) and folder not in seen:
                    seen.add(folder)
                    failures += _remake(folder, record, make, parent)
            except InputError as error:
                failures.append(InputError(f"is out of date, and could not be written: {error.cause}", folder))
    for parent in above - {skip_index and skip_index.resolve()}:
        try:
            if has_index(parent):
                write_index(parent)
        except InputError as error:
            failures.append(InputError(f"its index is out of date, and could not be written: {error.cause}", parent))
    return failures
