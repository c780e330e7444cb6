"""The main job: follow each lesion through a person's visits."""

from collections.abc import Callable, Sequence

import numpy as np

from skin3d_tf.config import DEFAULT, Config
from skin3d_tf.lesions.memo import Memo
from skin3d_tf.methods import method_of
from skin3d_tf.series.correct import correct, edits_of_pins
from skin3d_tf.series.corrections import Edit
from skin3d_tf.series.numbers import Ledger
from skin3d_tf.series.pins import Pin
from skin3d_tf.series.record import Series
from skin3d_tf.visit import Source, Visit, examine
from tf_meshcnn.app import lite
from tf_meshcnn.app.cores import cores, threads
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.progress import progress

VISITS_AT_ONCE = 2  # more would need more memory, and gain little beside the detector's own threads


def add_visits(series: Series, sources: Sequence[Source], all_examined: Callable[[Series], None]) -> None:
    """Examine each scan, and relate it to the visits before it, the latest first."""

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
        for latest, examined in enumerate(progress(coming, "visits")):
            visit = examined.result()
            series.add(visit)
            if examined is last:
                lite.rest()
                all_examined(series)
            with about(visit.source.path):
                for earlier in reversed(range(latest)):
                    series.connect(earlier, latest)
            series.history.drop_empty()


def check_related(series: Series) -> None:
    """Raise `InputError` unless shared skin leads from the first visit to every other."""
    for stranger in np.flatnonzero(np.isnan(series.scales)):
        first, own = series.visits[0], series.visits[stranger]
        cause = f"it shares no skin that can be recognised with {first.source.path}; they must overlap and be sharp"
        if first.fit and own.fit:
            cause = f"too few of its lesions match those of {first.source.path}"
        raise InputError(f"{cause}. To list them together all the same, give --same_person", own.source.path)


def follow(
    sources: Sequence[Source],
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
        sources: The visits, oldest first.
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
    series = Series(method_of(config), memo or Memo(), ledger=ledger or Ledger())
    add_visits(series, sources, all_examined)
    if not same_person:
        check_related(series)
    correct(series, edits)
    correct(series, edits_of_pins(series, pins))
    return series
