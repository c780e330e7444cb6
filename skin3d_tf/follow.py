"""The main job: follow each lesion through a person's visits."""

from collections.abc import Callable, Iterable, Sequence

from skin3d_tf.config import DEFAULT, Config
from skin3d_tf.lesions.memo import Memo
from skin3d_tf.methods import method_of
from skin3d_tf.series.album import Album, Given
from skin3d_tf.series.correct import correct, edits_of_pins
from skin3d_tf.series.corrections import Edit
from skin3d_tf.series.doubles import join_doubles
from skin3d_tf.series.numbers import Ledger
from skin3d_tf.series.overlaps import find_overlaps
from skin3d_tf.series.pins import Pin
from skin3d_tf.series.record import Series, opener
from skin3d_tf.series.scales import with_scales
from skin3d_tf.series.subjects import join_close_ups
from skin3d_tf.visit import Source, Visit, examine
from tf_meshcnn.app import lite
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.running.cores import cores, threads
from tf_meshcnn.app.running.progress import progress

VISITS_AT_ONCE = 2  # more would need more memory, and gain little beside the detector's own threads


def _relate(series: Series, latest: int) -> None:
    """To the captures before it: the latest visit's first, and of those the one that shares most skin with it."""

    def nearness(earlier: int) -> tuple[int, int]:
        return series.visit_of[earlier], len(series.overlaps.get((earlier, latest), ()))

    with about(series.visits[latest].source.path):
        for earlier in sorted(range(latest), key=nearness, reverse=True):
            series.connect(earlier, latest)
    series.history.drop_empty()


def _laid_out(series: Series, captures: list[Visit]) -> list[Visit]:
    """Settle what takes all the captures: their scales, and which of them overlap."""
    lite.rest()
    captures = with_scales(series, captures)
    if series.album.has_several:
        series.overlaps = find_overlaps(series, captures)
    return captures


def add_visits(series: Series, all_examined: Callable[[Series], None]) -> None:
    """Examine each capture of the series' album, and relate it to those before it."""
    sources = series.album.sources

    def prepare(source: Source) -> Visit:
        scan = series.open(source)
        if len(sources) == 1:
            return examine(source, scan, series.method, series.memo)
        whole_body = not series.method.takes_parts
        return examine(source, scan, series.method, series.memo, whole_body=whole_body, meanwhile=series.spots)

    with threads(min(cores(), VISITS_AT_ONCE)) as pool:
        # A file that cannot be read is reported before any slow work.
        list(pool.map(lambda source: series.open(source).identity, sources[::-1]))
        # The last visit begins first, since it is often the only one whose work is not kept.
        last = pool.submit(prepare, sources[-1])
        coming = [*(pool.submit(prepare, source) for source in sources[:-1]), last]
        captures: Iterable[Visit] = (examined.result() for examined in progress(coming, "scans"))
        if series.album.has_several or any(source.is_photograph for source in sources):
            captures = progress(_laid_out(series, list(captures)), "matching")
        for latest, capture in enumerate(captures):
            series.add(capture)
            if latest == len(sources) - 1:
                lite.rest()
                all_examined(series)
            _relate(series, latest)
    join_doubles(series)
    join_close_ups(series)


def check_related(series: Series) -> None:
    """Raise `InputError` unless shared skin leads from the first visit to every other."""
    album = series.album
    captures = album.by_visit(series.visits)
    names = album.titles([str(source.path) for source in album.sources])
    for stranger in series.strangers:
        first, own = captures[0], captures[stranger]
        cause = f"it shares no skin that can be recognised with {names[0]}; they must overlap and be sharp"
        if first.fit and own.fit:
            cause = f"too few of its lesions match those of {names[0]}"
        raise InputError(
            f"{cause}. If it is the same skin, run this again with --same_person, open the result with skin3d review, "
            + ("and press Align to place matching points" if own.source.is_photograph else "and join a few lesions"),
            names[stranger],
        )


def follow(
    sources: Sequence[Given] | Album,
    config: Config = DEFAULT,
    *,
    pins: Sequence[Pin] = (),
    edits: Sequence[Edit] = (),
    ledger: Ledger | None = None,
    memo: Memo | None = None,
    same_person: bool = False,
    all_examined: Callable[[Series], None] = lambda _: None,
) -> Series:
    """Track lesions through whole bodies, parts of a body or photographs.

    Args:
        sources: The visits, oldest first. Each is a file or a folder, or a list of those.
        config: The settings.
        pins: Matches that a person has decided, by the ids that this run gives.
        edits: Corrections, by points on the scans.
        ledger: The numbers that lesions have had so far.
        memo: Work that may be taken over.
        same_person: Whether to go on when visits share no skin that can be recognised.
        all_examined: Is called once the last visit is appended. Relating it leaves cores free for other work.

    Returns:
        The visits and their tracks, for `tracks.list_tracks`.

    Raises:
        InputError: If a file or a pin cannot be used, or a visit cannot be related to the others.
    """
    album = Album.of(sources)
    series = Series(method_of(config), memo or Memo(), opener(album.sources), ledger=ledger or Ledger(), album=album)
    add_visits(series, all_examined)
    correct(series, edits)
    if not same_person:
        check_related(series)
    correct(series, edits_of_pins(series, pins))
    return series
