"""The results that `review` offers for a folder, with what needs a look first."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.index import UNFINISHED
from tf_meshcnn.app.store.places import records_in
from tf_meshcnn.app.store.record import Record, is_result


@dataclass(frozen=True)
class Item:
    """A result. Its `name` is its path from the folder under review, or that folder's own name."""

    name: str
    folder: Path
    record: Record

    @property
    def urgency(self) -> tuple[int, bool]:
        """One that does not say how much it doubts comes before those that doubt nothing."""
        return self.record.doubts or 0, self.record.doubts is None

    @property
    def source_folders(self) -> list[Path]:
        return [(self.folder / source.folder).resolve() for source in self.record.sources if source.folder]


def _is_a_part(folder: Path) -> bool:
    """Whether the result above it wrote its report, as a series does for each visit."""
    above = Record.read(folder.parent) if is_result(folder.parent) else None
    return bool(above and f"{folder.name}/{names.REPORT}" in above.files)


def _results_under(folder: Path) -> Iterator[tuple[Path, Record]]:
    """Also those within other results, such as the scans of a comparison."""
    for inner, record in records_in(folder):
        if not _is_a_part(inner):
            yield inner, record
            if not inner.is_symlink():
                yield from _results_under(inner)


def _index_settings(folder: Path) -> dict[str, Any]:
    return (Record.read(folder, names.INDEX) or Record(None)).settings


def _items_under(folder: Path) -> Iterator[Item]:
    """In a study, a patient goes by the table's name, of which a folder's may be only a part."""
    patients = (_index_settings(folder).get("study") or {}).get("patients", {})
    for path, record in _results_under(folder):
        first, *rest = path.relative_to(folder).parts
        yield Item("/".join([patients.get(first, first), *rest]), path, record)


def _failures_in(folder: Path) -> Iterator[tuple[str, str]]:
    """What the folder's index says went wrong, each with the name of its input or its patient."""
    settings = _index_settings(folder)
    study = settings.get("study") or {}
    if study.get("unfinished"):
        yield folder.name, UNFINISHED
    for path, cause in settings.get("failures", {}).items():
        yield study.get("patients", {}).get(Path(path).name, Path(path).name), cause
    for name, cells in study.get("results", {}).items():
        if not study.get("unfinished") and not is_result(folder / name):
            yield cells["patient"], f"{name} is gone; run the study again"


@dataclass(frozen=True)
class Worklist:
    """`items` are in the order in which to look at them. `failures` name the inputs that gave no result, and why."""

    folder: Path
    items: list[Item]
    failures: list[tuple[str, str]]

    @classmethod
    def of(cls, folder: Path) -> "Worklist":
        """The folder's own result, those in it, and those that any of these was made from."""
        own = Record.read(folder) if is_result(folder) and not _is_a_part(folder) else None
        items = [Item(f"{folder.name}/", folder, own)] if own else []
        items += _items_under(folder)
        batches = {folder, *(item.folder.parent for item in items if item.folder != folder)}
        sources = {source for item in items for source in item.source_folders}
        for source in sorted(sources - {item.folder.resolve() for item in items}):
            if is_result(source) and (record := Record.read(source)):
                items.append(Item(Path(os.path.relpath(source, folder)).as_posix(), source, record))
        failures = [failure for batch in sorted(batches) for failure in _failures_in(batch)]
        return cls(folder, sorted(items, key=lambda item: item.urgency, reverse=True), failures)

    @classmethod
    def meant_by(cls, folder: Path) -> "Worklist":
        """As `of`; but a part of a result stands for the whole. Raises `InputError` if there is nothing to show."""
        if not folder.is_dir():
            raise InputError("no such folder; give the folder that holds a result's report.html", folder)
        worklist = cls.of(folder.resolve())
        if worklist.items or worklist.failures:
            return worklist
        if is_result(folder.resolve().parent):
            return cls.of(folder.resolve().parent)
        raise InputError("it holds no result; give the folder that holds a result's report.html", folder)

    @property
    def is_needed(self) -> bool:
        """Whether there is more to show than one result."""
        return len(self.items) != 1 or bool(self.failures)

    @property
    def opening(self) -> Item | None:
        """The result to show in place of the list: the only one, or the one that was named."""
        return self.at(self.folder) if self.is_needed else self.items[0]

    def at(self, folder: Path) -> Item | None:
        return next((item for item in self.items if item.folder.resolve() == folder.resolve()), None)

    def related_to(self, item: Item) -> list[Item]:
        """The results that one was made from, or that lie in it."""
        sources = item.source_folders
        return [one for one in self.items if one.folder.resolve() in sources or item.folder in one.folder.parents]
