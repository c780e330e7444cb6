"""What a result says of how it was made, so that a later run can tell its visits and keep a person's work."""

import datetime
import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from skin3d_tf.config import DEFAULT, Config
from skin3d_tf.series.album import Album, LeftOut
from skin3d_tf.series.record import Series
from skin3d_tf.visit import Source
from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.app.identity import model_identity
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.record import Record

TRACKS = "tracks.csv"
LESIONS = "lesions.csv"
VISITS = "visits.json"
GIVEN = "given"  # the folder for a person's lists of lesions
ENCLOSED = "input"  # the folder for scans that the result holds itself


@dataclass(frozen=True)
class Recorded:
    """One capture: its folder's `name`, one of `Series.identities`, and its `Source`. Paths may start in the result.

    Its `visit` and the `folder` that it was given in are as in `Album`. Results from before those have no `visit`.
    """

    name: str
    identity: str
    path: str
    texture: str | None
    units: str | None
    flip_v: bool | None
    mm_per_pixel: float | None
    given: str | None
    date: str | None
    visit: int | None = None
    folder: str = ""

    @property
    def day(self) -> datetime.date | None:
        return datetime.date.fromisoformat(self.date) if self.date else None

    def source(self, folder: Path) -> Source:
        lesions = folder / GIVEN / Path(self.given).name if self.given else None
        texture = folder / self.texture if self.texture else None
        return Source(folder / self.path, lesions, texture, self.units, self.flip_v, self.mm_per_pixel)


@dataclass(frozen=True)
class RunRecord:
    """visits.json: the captures in order, the settings, and the files that were of no use."""

    visits: list[Recorded]
    config: Config
    same_person: bool
    left_out: list[LeftOut] = field(default_factory=list)

    @property
    def visit_of(self) -> list[int]:
        return [index if one.visit is None else one.visit for index, one in enumerate(self.visits)]

    def album(self, folder: Path) -> Album:
        """Of the result in `folder`."""
        sources = [one.source(folder) for one in self.visits]
        return Album(sources, self.visit_of, [one.folder for one in self.visits], self.left_out)

    @classmethod
    def read(cls, folder: Path) -> "RunRecord":
        """Raises `InputError` if the file is missing or damaged."""
        if not (folder / VISITS).is_file():
            raise InputError("does not record its scans; run its command again, with the same --out", folder)
        with parsing(folder / VISITS, "record of visits"):
            content = json.loads((folder / VISITS).read_bytes())
            config = Config(**content["config"] | {"model": Path(content["config"]["model"] or DEFAULT.model)})
            left_out = [LeftOut(**row) for row in content.get("left_out", [])]
            return cls([Recorded(**visit) for visit in content["visits"]], config, content["same_person"], left_out)

    def write(self, folder: Path) -> None:
        content = asdict(self)
        content["config"]["model"] = None if self.config.model == DEFAULT.model else str(self.config.model.absolute())
        (folder / VISITS).write_text(json.dumps(content, indent=1), "utf-8")


def is_of_track(folder: Path) -> bool:
    """Whether a result is one of `track`, and not of `detect`."""
    return (Record.read(folder) or Record(None)).kind == names.TRACKS


def _path(path: Path, enclosed: Path | None) -> str:
    if enclosed and path.is_relative_to(enclosed):
        return (ENCLOSED / path.relative_to(enclosed)).as_posix()
    return str(path.absolute())


def record_visits(
    draft: Path,
    series: Series,
    folders: Sequence[str],
    dates: Sequence[datetime.date | None] | None = None,
    enclosed: Path | None = None,
) -> list[Recorded]:
    """Copy into a result each list of lesions that a person gave, and any `enclosed` folder. Returns its visits."""
    visits = []
    for index, source in enumerate(visit.source for visit in series.visits):
        table = None
        if source.lesions:
            table = f"{GIVEN}/{index}{Path(source.lesions).suffix}"
            (draft / GIVEN).mkdir(exist_ok=True)
            shutil.copyfile(source.lesions, draft / table)
        recorded = Recorded(
            name=folders[index],
            identity=series.identities[index],
            path=_path(Path(source.path), enclosed),
            texture=_path(Path(source.texture), enclosed) if source.texture else None,
            units=source.units,
            flip_v=source.flip_v,
            mm_per_pixel=source.mm_per_pixel,
            given=table,
            date=day.isoformat() if dates and (day := dates[series.visit_of[index]]) else None,
            visit=series.visit_of[index],
            folder=series.album.folders[index] if series.album.folders else "",
        )
        visits.append(recorded)
    if enclosed:
        shutil.copytree(enclosed, draft / ENCLOSED)
    return visits


def settings_of(config: Config) -> dict[str, Any]:
    """For a result's record, which knows a model by its weights."""
    return asdict(config) | {"model": model_identity(config.model)}
