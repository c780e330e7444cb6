"""What a run takes over from an earlier result: a person's lists of lesions, pins and corrections."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import numpy as np

from skin3d_tf.detection.boxes import centres
from skin3d_tf.lesions.given import BOX
from skin3d_tf.results.recorded import LESIONS, TRACKS, VISITS, Recorded, RunRecord
from skin3d_tf.series import pins as pinning
from skin3d_tf.series.corrections import Corrections, Edit, Mark
from skin3d_tf.series.numbers import Ledger
from skin3d_tf.visit import Source
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.identity import digest
from tf_meshcnn.app.reading.tables import read_table
from tf_meshcnn.app.store.record import Record
from tf_meshcnn.mesh.files import read_scan
from tf_meshcnn.mesh.surface import Surface

# As shares of a scan's size: how far from it a point can lie that was detected on it, and one that a table gave.
DETECTED_WITHIN = 1e-5
GIVEN_WITHIN = 8e-3

Points = dict[str, tuple[float, float, float]]  # by id


def listing_of(folder: Path) -> Path | None:
    """The table of all a result's lesions, if the folder is one."""
    return next((folder / name for name in (TRACKS, LESIONS) if (folder / name).is_file()), None)


def _points(path: Path, key: str = "id") -> dict[int, Points]:
    """The lesions of tracks.csv by scan, or those of lesions.csv as scan 0, each by its `key` column."""
    table = read_table(path, (key, "x", "y", "z"))
    points = np.stack([table.numbers(axis, optional=True) for axis in "xyz"], 1)
    corners = np.stack([table.numbers(name, optional=True) for name in BOX], 1)
    in_photograph = np.c_[centres(corners), np.zeros(len(corners))]
    points = np.where(np.isnan(points), in_photograph, points)
    found: dict[int, Points] = defaultdict(dict)
    for row, scan, point in zip(table.rows, np.nan_to_num(table.numbers("scan", optional=True)), points):
        if row["id"]:
            found[int(scan)][row[key]] = tuple(point)
    return found


def _legible(listing: Path | None, key: str = "id") -> dict[int, Points]:
    """As `_points`, or none: a person may have deleted or edited the table, and nothing of theirs depends on it."""
    with suppress(InputError):
        if listing:
            return _points(listing, key)
    return defaultdict(dict)


def _same_scans(visits: Sequence[Recorded], folder: Path, sources: Sequence[Source]) -> dict[int, int]:
    """Earlier visit -> source. The texture decides only between visits that have one mesh."""
    shapes = [digest(Path(source.path)) for source in sources]
    same: dict[int, int] = {}
    for index, visit in enumerate(visits):
        own = [k for k, shape in enumerate(shapes) if visit.identity.startswith(shape) and k not in same.values()]
        if len(own) > 1:
            table = visit.source(folder).lesions
            own = [
                k
                for k in own
                if replace(sources[k], lesions=sources[k].lesions or table).open().identity in visit.identity
            ]
        if own:
            same[index] = own[0]
    return same


def _scans_under(lesions: dict[int, Points], tables: dict[int, Path], sources: Sequence[Source]) -> dict[int, int]:
    """Earlier visit -> source, for format 1, which does not record its scans: the one on which its lesions lie."""
    gaps = []
    for number, source in enumerate(sources):
        if not source.is_photograph:
            surface = Surface(read_scan(Path(source.path)).mesh)
            for index, points in lesions.items():
                gap = np.median(surface.closest(np.array(list(points.values()))).distances) / np.sqrt(
                    surface.mesh.areas.sum()
                )
                if gap < (GIVEN_WITHIN if index in tables else DETECTED_WITHIN):
                    gaps.append((round(gap, 6), index, number))
    same: dict[int, int] = {}
    for _, index, number in sorted(gaps):
        if index not in same and number not in same.values():
            same[index] = number
    return same


def _detected(folder: Path, sources: Sequence[Source]) -> dict[int, int]:
    """Likewise for a result of `detect`, whose record names its one scan."""
    scans = (Record.read(folder) or Record(None)).digests
    return dict(enumerate([k for k, source in enumerate(sources) if digest(Path(source.path)) in scans][:1]))


def _given_in_format_1(folder: Path, lesions: dict[int, Points]) -> dict[int, Path]:
    tables: dict[int, Path] = {}
    for path in folder.glob(f"**/{LESIONS}"):
        if any(row["found_by"] == "table" for row in read_table(path, ("found_by",)).rows):
            own = _points(path)[0]
            tables |= {index: path for index, points in lesions.items() if points == own}
    return tables


@dataclass(frozen=True)
class Earlier:
    """An earlier result, as it bears on some sources. Its dictionaries go by the index of the source.

    Attributes:
        tables: The lists of lesions that a person gave.
        listed: The lesions by the ids that the result shows.
        stored: Its corrections.
        old_pins: Format 1's, counting these sources.
        strangers: How many of its visits are not among the sources.
        given: Each visit as it was given, with its scale and its units.
        dates: Those that are known.
        same_person: Whether a person has said that all of these sources are of one.
        ledger: The numbers that it has given. Formats 1 and 2 have none, but show them: see `shown`.
        shown: The lesions by the numbers that the result shows.
        places: The visit that each was part of.
    """

    tables: dict[int, Path] = field(default_factory=dict)
    listed: dict[int, Points] = field(default_factory=dict)
    stored: Corrections = Corrections()  # noqa: RUF009 (frozen)
    old_pins: list[pinning.Pin] = field(default_factory=list)
    strangers: int = 0
    given: dict[int, Source] = field(default_factory=dict)
    dates: dict[int, date] = field(default_factory=dict)
    same_person: bool = False
    ledger: Ledger | None = None
    shown: dict[int, Points] = field(default_factory=dict)
    places: dict[int, int] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, sources: Sequence[Source]) -> "Earlier":
        """Of any format. Empty if `folder` is no result of `track` or `detect`."""
        listing = listing_of(folder)
        pins = []
        visits = []
        visit_of: list[int] = []
        same_person = False
        if (folder / VISITS).is_file():
            run = RunRecord.read(folder)
            visits, visit_of = run.visits, run.visit_of
            if run.album(folder).has_several:  # its table goes by visit, and says nothing of most captures
                listing = None
            lesions = _legible(listing)
            tables = {index: table for index, visit in enumerate(visits) if (table := visit.source(folder).lesions)}
            same = _same_scans(visits, folder, sources)
            strangers = len(visits) - len(same)
            stored = Corrections.read(folder)
            same_person = run.same_person and len(same) == len(sources)
        elif not listing:
            return cls(stored=Corrections.read(folder), ledger=Ledger.read(folder))
        else:
            lesions = _points(listing)
            tables = _given_in_format_1(folder, lesions)
            same = _scans_under(lesions, tables, sources) if listing.name == TRACKS else _detected(folder, sources)
            strangers = len(set(lesions) - set(same))
            stored = Corrections.read(folder)  # a later format has some, if only its visits.json was lost
            if (folder / pinning.FILE).is_file() and not stored.edits:
                pins = pinning.read_pins(folder / pinning.FILE, max(lesions, default=0) + 1)
                stored = Corrections(last_pins=tuple(pins))
        moved = [
            replace(pin, scan=same[pin.scan], earlier_scan=None if pin.earlier_scan is None else same[pin.earlier_scan])
            for pin in pins
            if {pin.scan, pin.earlier_scan} <= {None, *same}
        ]
        tables = {same[index]: table for index, table in tables.items() if index in same}
        ledger = Ledger.read(folder)
        shown = _legible(listing, "track") if listing and listing.name == TRACKS and not ledger else lesions
        kept = {same[index]: visit for index, visit in enumerate(visits) if index in same}
        return cls(
            tables=tables,
            listed={same[index]: lesions[index] for index in same},
            stored=stored,
            old_pins=moved,
            strangers=strangers,
            given={index: visit.source(folder) for index, visit in kept.items()},
            dates={index: visit.day for index, visit in kept.items() if visit.day},
            same_person=same_person,
            ledger=ledger,
            shown={same[index]: shown[index] for index in sorted(same)},
            places={same[index]: visit_of[index] if visit_of else index for index in same},
        )

    def completed(self, index: int, source: Source) -> Source:
        """A source with what was said of it before, where this run says nothing."""
        said = self.given.get(index, source)
        texture = said.texture if said.texture and Path(said.texture).is_file() else None
        return replace(
            source,
            lesions=source.lesions or self.tables.get(index),
            texture=source.texture or texture,
            units=source.units or said.units,
            flip_v=said.flip_v if source.flip_v is None and not source.texture else source.flip_v,
            mm_per_pixel=source.mm_per_pixel or said.mm_per_pixel,
        )

    def numbers(self, identities: Sequence[str]) -> Ledger:
        """The ledger to go on with."""
        if self.ledger:
            return self.ledger
        marks = defaultdict(list)
        for index, points in self.shown.items():
            for number in filter(str.isdecimal, points):
                marks[int(number)].append(Mark(identities[index], points[number]))
        return Ledger(dict(marks))

    def marks(self, identities: Sequence[str]) -> dict[int, dict[str, Mark]]:
        """`listed`, as corrections name lesions."""
        return {k: {name: Mark(identities[k], point) for name, point in own.items()} for k, own in self.listed.items()}

    def edits(self, identities: Sequence[str]) -> list[Edit]:
        """Those that are about these scans."""
        marks = self.marks(identities)
        edits = list(self.stored.edits)
        for pin in self.old_pins:
            try:
                other = None if pin.earlier_scan is None else marks[pin.earlier_scan][pin.earlier_id]
                edits.append(Edit("join" if other else "part", marks[pin.scan][pin.id], other))
            except KeyError as error:
                raise InputError(
                    f"the earlier result pins a lesion {error} that it does not list", pinning.FILE
                ) from error
        return [edit for edit in edits if edit.at.visit(identities) is not None]
