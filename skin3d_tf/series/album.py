"""A person's captures, sorted into visits. A capture is one scan or photograph, and a visit is all those of one day."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from skin3d_tf.skin.inputs import find_inputs
from skin3d_tf.skin.scans import Photograph
from skin3d_tf.visit import Source
from tf_meshcnn.app.errors import InputError, about

Given = Source | Sequence[Source]  # a visit: a file, a folder, or several of either
Value = TypeVar("Value")


def in_counting_order(name: object) -> list[str | int]:
    """A key by which visit2 comes before visit10."""
    return [int(part) if part.isdecimal() else part.casefold() for part in re.split(r"(\d+)", str(name))]


@dataclass(frozen=True)
class LeftOut:
    """A file in a visit's folder that is of no use, and why."""

    visit: int
    picture: str
    cause: str


@dataclass(frozen=True)
class Album:
    """The first three lists have an entry for each capture, in the order of the visits.

    Attributes:
        sources: Its files.
        visit_of: Its visit, counted from 0.
        folders: The name of the folder as part of which it was given; empty if it was given by itself.
        left_out: The files that are no captures.
    """

    sources: list[Source] = field(default_factory=list)
    visit_of: list[int] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)

    @classmethod
    def of(cls, visits: "Sequence[Given] | Album") -> "Album":
        """What is said of a folder holds for each file in it. Raises `InputError` if a folder has none to use."""
        if isinstance(visits, Album):
            return visits
        album = cls()
        known: dict[str, str] = {}
        for visit, given in enumerate(visits):
            for source in [given] if isinstance(given, Source) else given:
                if Path(source.path).is_dir():
                    album._add_folder(visit, source, known)
                else:
                    album._add(visit, source, "")
        return album

    def _add(self, visit: int, source: Source, folder: str) -> None:
        self.sources.append(source)
        self.visit_of.append(visit)
        self.folders.append(folder)

    def _add_folder(self, visit: int, given: Source, known: dict[str, str]) -> None:
        """`known` names the captures so far, by their content. A copy would be compared with itself."""
        folder = Path(given.path).resolve().name
        count = len(self.sources)
        for source in _sources_in(given):
            picture = _picture_name(source, folder)
            try:
                identity = _read(source)
                if identity in known:
                    raise InputError(f"it is a copy of {known[identity]}")
                known[identity] = picture
                self._add(visit, source, folder)
            except InputError as error:
                self.left_out.append(LeftOut(visit, picture, error.cause))
        if len(self.sources) == count:
            last = self.left_out[-1]
            raise InputError(f"none of its files can be used; of {last.picture}: {last.cause}", given.path)

    @property
    def count(self) -> int:
        """Of visits."""
        return len(set(self.visit_of))

    @property
    def has_several(self) -> bool:
        """Whether any visit has more than one capture."""
        return self.count < len(self.sources)

    @property
    def pictures(self) -> list[str]:
        """Each capture's name, as tables and pages give it."""
        return list(map(_picture_name, self.sources, self.folders))

    def captures(self, visit: int) -> list[int]:
        return [index for index, own in enumerate(self.visit_of) if own == visit]

    def by_visit(self, values: Sequence[Value]) -> list[Value]:
        """From a value for each capture, that of each visit's first."""
        return [values[self.visit_of.index(visit)] for visit in range(self.count)]

    def titles(self, names: Sequence[str]) -> list[str]:
        """Each visit's folder, or else the one of `names` that its first capture has."""
        return self.by_visit([folder or name for folder, name in zip(self.folders, names)])


def _picture_name(source: Source, folder: str) -> str:
    """From its visit's folder on."""
    path = Path(source.path)
    top = next((parent for parent in path.parents if parent.name == folder), path.parent)
    return (Path(folder) / path.relative_to(top)).as_posix() if folder else path.name


def _sources_in(given: Source) -> Iterator[Source]:
    if given.lesions or given.texture:
        raise InputError("a list of lesions or a texture belongs to one file, and this is a folder", given.path)
    paths, failures = find_inputs([Path(given.path)])
    for error in (failure.error for failure in failures if failure.error):
        raise error
    return (replace(given, path=path) for path in sorted(paths, key=in_counting_order))


def _read(source: Source) -> str:
    """A capture's identity. A photograph is read to its end, since its header may be all that is left of it."""
    with about(source.path):
        capture = source.open()
        if isinstance(capture, Photograph):
            _ = capture.image
        return capture.identity
