"""Track files into a result folder, keeping all that a person has decided in an earlier one."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from skin3d_tf.annotations.files import is_annotation_file
from skin3d_tf.config import DEFAULT, Config
from skin3d_tf.follow import check_related, follow
from skin3d_tf.lesions import given
from skin3d_tf.lesions.memo import FOLDER, Memo
from skin3d_tf.results import counts, isic, pictures, report, writers
from skin3d_tf.results.current import recipe_for
from skin3d_tf.results.detect import detect_into
from skin3d_tf.results.earlier import Earlier, listing_of
from skin3d_tf.results.ranking import doubts
from skin3d_tf.results.recorded import (
    ENCLOSED,
    GIVEN,
    TRACKS,
    VISITS,
    RunRecord,
    is_of_track,
    record_visits,
    settings_of,
)
from skin3d_tf.series import corrections, numbers
from skin3d_tf.series import pins as pinning
from skin3d_tf.series.album import Album, Given
from skin3d_tf.series.correct import correct, edits_of_pins, pins_of
from skin3d_tf.series.corrections import Corrections, Edit, Heading
from skin3d_tf.series.dating import dates_of
from skin3d_tf.series.numbers import Ledger
from skin3d_tf.series.record import Series
from skin3d_tf.shipped import DETECTOR_KIND
from skin3d_tf.tracks import Track, list_tracks
from skin3d_tf.visit import Source
from tf_meshcnn.app import stored
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.pages import Json
from tf_meshcnn.app.running.cores import threads
from tf_meshcnn.app.store import names as kinds
from tf_meshcnn.app.store.places import result_names
from tf_meshcnn.app.store.record import ScanFile
from tf_meshcnn.app.store.writing import ELSEWHERE, Staging, rewrite

OWN_NAMES = (
    FOLDER,
    ENCLOSED,
    GIVEN,
    "report.html",
    TRACKS,
    VISITS,
    pinning.FILE,
    corrections.FILE,
    numbers.FILE,
    counts.FILE,
    isic.FILE,
    pictures.FILE,
    kinds.RECORD,
    kinds.SET_ASIDE,
)


def _check_readable(sources: Sequence[Source], inputs: Sequence[Path]) -> None:
    for path in inputs:
        with about(path):
            path.open("rb").close()
    for source in sources:
        if source.lesions and not source.is_photograph and not is_annotation_file(source.lesions):
            given.read_points(source.lesions)


def _earlier_results(out: Path, previous: Path | None, sources: Sequence[Source]) -> list[Earlier]:
    """The result that is about to be replaced, and then any other that was named."""
    replaced = Earlier.read(out, sources)
    if replaced.strangers:
        raise InputError(f"holds the result of another scan, which would be lost; {ELSEWHERE}", out)
    if previous is None:
        return [replaced]
    if not listing_of(previous) and not (previous / VISITS).is_file():
        raise InputError("no earlier result is there; check --previous", previous)
    return [replaced] if previous.resolve() == out.resolve() else [replaced, Earlier.read(previous, sources)]


def _completed(index: int, source: Source, earlier: Sequence[Earlier]) -> Source:
    for result in reversed(earlier):
        source = result.completed(index, source)
    return source


def _dates(album: Album, earlier: Sequence[Earlier]) -> list[date | None]:
    """Those that earlier runs had, or else the visits' own."""
    kept = {index: day for result in earlier for index, day in result.dates.items()}
    return dates_of(album, kept, [result.places for result in earlier])


def _kept_heading(earlier: Sequence[Earlier], patient: str) -> Heading:
    headings = [result.stored.heading for result in earlier]
    return replace(headings[0], patient=next((own.patient for own in headings if own.patient), patient))


def _apply_decisions(
    series: Series, earlier: Sequence[Earlier], pins: Sequence[pinning.Pin], renamed: set[int]
) -> None:
    """The earlier results' corrections, and then the pins that they do not hold yet.

    A pin's ids are those that the earlier result shows, but for the `renamed` visits, which come with their own table.
    """
    for result in earlier:
        correct(series, [edit for edit in result.edits(series.identities) if edit not in series.edits])
    fresh = [pin for pin in pins if pin not in earlier[-1].stored.last_pins]
    listed = {index: marks for index, marks in earlier[-1].marks(series.identities).items() if index not in renamed}
    correct(series, edits_of_pins(series, fresh, listed))


class _VisitFolders:
    """Each visit's own files, written in the `background` while the tracks are worked out."""

    def __init__(self, draft: Path, names: Sequence[str], background: Executor) -> None:
        self._folders = [draft / name for name in names]
        self._background = background
        self._views: dict[int, Future[Json]] = {}
        self.crops: list[tuple[str, isic.Crops]] = [(name, {}) for name in names]  # whole once `finish` has yielded all

    def begin(self, series: Series) -> None:
        """Start on what does not depend on lesions. The latest come first, as they do when visits are related."""

        def write(index: int) -> Json:
            return writers.write_skin(self._folders[index], series.visits[index], series.scan(index))

        self._views = {index: self._background.submit(write, index) for index in reversed(range(len(self._folders)))}

    def finish(self, series: Series) -> Iterator[Json]:
        """Start on the rest. Yields each visit's view when its folder is whole."""

        def write(index: int, folder: Path) -> Json:
            view = self._views[index].result()
            crops = writers.write_findings(folder, folder.name, series.kept(index), series.scan(index), view)
            self.crops[index] = folder.name, crops
            return view

        return self._background.map(write, range(len(self._folders)), self._folders)


def _write_tracks(
    draft: Path,
    series: Series,
    names: Sequence[str],
    dates: Sequence[date | None] | None,
    written: Iterator[Json],
    heading: Heading,
) -> list[Track]:
    tracks = list_tracks(series, dates)
    writers.write_tracks(draft / TRACKS, tracks, series.album, dates)
    pictures.write_pictures(draft, pictures.list_pictures(series, tracks))
    state = report.series_state(series, tracks, heading)
    (draft / "report.html").write_bytes(report.series_page(series, tracks, state, list(written), names, dates).html())
    series.memo.write(draft)
    series.ledger.write(draft)
    return tracks


def track_files(
    sources: Sequence[Given] | Album,
    out: Path,
    config: Config = DEFAULT,
    *,
    dates: Sequence[date | None] | None = None,
    pins: Path | None = None,
    previous: Path | None = None,
    same_person: bool = False,
    enclose: Path | None = None,
    edits: Sequence[Edit] | None = None,
    ledger: Ledger | None = None,
    heading: Heading | None = None,
    patient: str = "",
) -> list[Track]:
    """Track lesions through scans or photographs, and write the result.

    Args:
        sources: The visits, oldest first. Each is a file or a folder, or a list of those.
        out: The result's folder. An earlier result there is replaced, and its work and corrections are taken over.
        config: The settings.
        dates: The visits'. Without them, an earlier result's are kept, or else read from EXIF or a folder's name.
        pins: A table of matches that a person has decided, to add to those in force.
        previous: Another earlier result to take over from.
        same_person: Whether to go on when visits share no skin that can be recognised.
        enclose: A folder to copy into the result as `input/`.
        edits: All the corrections, in place of those that earlier results hold.
        ledger: Likewise, the lesions' numbers.
        heading: Likewise, the names on the printout.
        patient: The name for the printout, where the result has none yet.

    Returns:
        The tracks, as `tracks.list_tracks` gives them.

    Raises:
        InputError: If an input cannot be used, or something in `out` would be lost. `out` is then left as it was.
    """
    stored.read_manifest(config.model, DETECTOR_KIND)
    album = Album.of(sources)
    captures = album.sources
    known = [day for day in dates or [] if day]
    if dates and (len(dates) != album.count or known != sorted(known)):
        raise InputError(f"give {album.count} dates, one for each visit, oldest first", "--dates")
    out = Path(out)
    paths = [Path(source.path) for source in captures]
    inputs = [path for source in captures for path in source.files] + ([Path(pins)] if pins else [])
    _check_readable(captures, inputs)
    pinned = pinning.read_pins(Path(pins), album.count, album) if pins else []
    names = result_names(paths, OWN_NAMES)
    outside = [path for path in inputs if not (enclose and path.is_relative_to(enclose))]

    def work(new: Staging) -> list[Track]:
        earlier = _earlier_results(out, Path(previous) if previous else None, captures)
        listed = replace(album, sources=[_completed(index, source, earlier) for index, source in enumerate(captures)])
        days = dates or _dates(album, earlier)
        one_person = same_person or any(result.same_person for result in earlier)

        def begin(series: Series) -> None:
            numbering = next((result for result in earlier if result.ledger or result.shown), earlier[0])
            series.ledger = ledger or numbering.numbers(series.identities)
            folders.begin(series)

        with threads(1) as background:
            folders = _VisitFolders(new.folder, names, background)
            series = follow(listed, config, memo=Memo(Path(previous or out)), same_person=True, all_examined=begin)
            if edits is not None:
                correct(series, edits)
            else:
                _apply_decisions(series, earlier, pinned, {k for k, source in enumerate(captures) if source.lesions})
                if not one_person:  # only now, since a person's points may be what relates two visits
                    check_related(series)
            named = heading or _kept_heading(earlier, patient).over(series.identities)
            tracks = _write_tracks(new.folder, series, names, days, folders.finish(series), named)
        recorded = record_visits(new.folder, series, names, days, enclose)
        RunRecord(recorded, config, one_person, album.left_out).write(new.folder)
        Corrections(tuple(series.edits), tuple(pinned) or earlier[-1].stored.last_pins, named).write(new.folder)
        if in_force := pins_of(series):
            pinning.write_pins(new.folder / pinning.FILE, in_force, album)
        counts.write_counts(new.folder, tracks, days)
        isic.write_for_series(new.folder, out.resolve().name, tracks, series.album, folders.crops, days)
        new.recipe = recipe_for(out, config)
        new.settings, new.doubts = settings_of(config), doubts(tracks)
        new.summary = report.series_summary(series, tracks)
        return tracks

    return rewrite(out, kinds.TRACKS, work, list(map(ScanFile.of, paths)), outside)[0]


@dataclass(frozen=True)
class Run:
    """What a result was made from, so that it can be made again with other corrections."""

    folder: Path
    album: Album
    config: Config
    dates: list[date | None]
    same_person: bool
    identities: list[str]

    @property
    def sources(self) -> list[Source]:
        return self.album.sources

    @classmethod
    def read(cls, folder: Path) -> "Run":
        """Of a result of `track` or `detect`. Raises `InputError` for one of format 1, until it is run again."""
        record = RunRecord.read(folder)
        album = record.album(folder)
        dates = album.by_visit([visit.day for visit in record.visits])
        identities = [visit.identity for visit in record.visits]
        return cls(folder, album, record.config, dates, record.same_person, identities)

    def _check_unchanged(self) -> None:
        for source, identity in zip(self.sources, self.identities):
            if source.open().identity not in identity:
                raise InputError("has changed since this result was made; put the earlier file back", source.path)

    def follow(self, edits: Sequence[Edit] = ()) -> Series:
        """The series, from the result's cache. Raises `InputError` if a scan is gone or has changed."""
        self._check_unchanged()
        ledger = Earlier.read(self.folder, self.sources).numbers(self.identities)
        memo = Memo(self.folder)
        return follow(self.album, self.config, edits=edits, ledger=ledger, memo=memo, same_person=True)

    def rewrite(self, edits: Sequence[Edit], ledger: Ledger | None = None, heading: Heading | None = None) -> None:
        """Write the result again with these corrections, and no others. Raises `InputError` as `follow` does."""
        self._check_unchanged()
        sources = [replace(source, lesions=None) for source in self.sources]  # the result hands its own tables on
        if not is_of_track(self.folder):
            detect_into(sources[0], self.folder, self.config, edits=edits, ledger=ledger, heading=heading)
            return
        enclose = self.folder / ENCLOSED if (self.folder / ENCLOSED).is_dir() else None
        album = replace(self.album, sources=sources)
        track_files(
            album,
            self.folder,
            self.config,
            dates=self.dates,
            enclose=enclose,
            edits=edits,
            ledger=ledger,
            heading=heading,
        )
