"""What a result says of itself, in a visible file."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.identity import digest
from tf_meshcnn.app.store import earlier_formats, names
from tf_meshcnn.app.stored import check_format

FORMAT = 3


@dataclass(frozen=True)
class ScanFile:
    """A scan is known by the `digest` of its content. Its `name` is for people."""

    name: str
    digest: str

    @classmethod
    def of(cls, path: Path) -> "ScanFile":
        with about(path):
            return cls(path.name, digest(path))


@dataclass(frozen=True)
class Origin:
    """A result that another was made from: its `folder` as seen from that one, its `scan`, and its `revision` then."""

    folder: str
    scan: str
    revision: str


@dataclass(frozen=True)
class Record:
    """The content of result-record.json.

    Attributes:
        kind: Such as `names.TEETH`. None for an early folder that does not show it.
        scans: What the result is about.
        sources: The results that it was made from.
        settings: What a person chose, as JSON.
        recipe: The digest of all that decides the files, but for scans and corrections. Empty if that is unknown.
        summary: A line about it.
        doubts: How many things in it need a look. None if that is unknown.
        revision: Changes whenever its files do.
        files: The digest of each file that this program wrote, by its name within the folder.
        lists_all: False if the list of files was lost, so that any file may be ours or a person's.
        identity: Stays with the result through its revisions, and so tells a copy of it. Empty for earlier formats.
        written: When, in UTC.
        set_aside: Where the files went that stood in this revision's way.
    """

    kind: str | None
    scans: list[ScanFile] = field(default_factory=list)
    sources: list[Origin] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    recipe: str = ""
    summary: str = ""
    doubts: int | None = None
    revision: str = ""
    files: dict[str, str] = field(default_factory=dict)
    lists_all: bool = True
    set_aside: list[str] = field(default_factory=list)
    identity: str = ""
    written: str = ""

    @property
    def digests(self) -> list[str]:
        return [scan.digest for scan in self.scans]

    @classmethod
    def read(cls, folder: Path, kind: str | None = None) -> "Record | None":
        """None if the folder is no result. With the `kind` `names.INDEX`, the record is that of the folder's index.

        Raises:
            InputError: A later release wrote it.
        """
        path = folder / names.record_name(kind)
        with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):  # lost or damaged
            content = dict(json.loads(path.read_bytes()))
            check_format(content.pop("format"), FORMAT, path)
            return cls._of(content)
        found = earlier_formats.index_in(folder) if kind == names.INDEX else earlier_formats.result_in(folder)
        return cls._of(found) if found else None

    @classmethod
    def _of(cls, content: dict[str, Any]) -> "Record":
        scans = [ScanFile(**scan) for scan in content["scans"]]
        sources = [Origin(**source) for source in content["sources"]]
        files = {name: own for name, own in content["files"].items() if _lies_within(name)}
        return replace(cls(**content), scans=scans, sources=sources, files=files)

    def write(self, folder: Path) -> None:
        content = {"format": FORMAT} | asdict(self)
        (folder / names.record_name(self.kind)).write_text(json.dumps(content, indent=1), "utf-8")

    def is_as_written(self, folder: Path, name: str) -> bool:
        """Whether a file is one of ours that nobody has edited."""
        path = folder / name
        return name in self.files and path.is_file() and not path.is_symlink() and digest(path) == self.files[name]

    def is_whole(self, folder: Path) -> bool:
        """Whether every file is as it was written, and no corrections have been added."""
        added = (folder / names.CORRECTIONS).exists() and names.CORRECTIONS not in self.files
        return self.lists_all and not added and all(self.is_as_written(folder, name) for name in self.files)


def _lies_within(name: str) -> bool:
    """Listed files are deleted when they are outdated, and a result may have come from anywhere."""
    path = PureWindowsPath(name)
    return not path.anchor and ".." not in path.parts


def revision_of(folder: Path, kind: str | None = None) -> str:
    """Empty if the folder is no result."""
    record = Record.read(folder, kind)
    return record.revision if record else ""


def result_record(folder: Path) -> Record | None:
    """If the folder is a result that has a report, as a dataset has not. One that cannot be read is none."""
    with suppress(OSError, InputError):
        record = Record.read(folder)
        if record and (names.REPORT in record.files or (folder / names.REPORT).is_file()):
            return record
    return None


def is_result(folder: Path) -> bool:
    return result_record(folder) is not None
