"""The main job: follow each lesion through a person's visits."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from skin3d_tf.config import DEFAULT, Config
from skin3d_tf.lesions.memo import Memo
from skin3d_tf.methods import method_of
from skin3d_tf.series.correct import correct, edits_of_pins
from skin3d_tf.series.record import Series
from skin3d_tf.tracking.corrections import Edit
from skin3d_tf.tracking.pins import Pin
from skin3d_tf.visit import Source, Visit, examine
from tf_meshcnn.app.batch import cores, threads
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.progress import progress

VISITS_AT_ONCE = 2  # more would need more memory, and gain little beside the detector's own threads

Result = TypeVar("Result")


@contextmanager
def side_by_side(job: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Iterator[Result]]:
    """Yield the job's results in order, while threads work on those to come."""
    with threads(min(cores(), VISITS_AT_ONCE)) as pool:
        yield pool.map(job, items)


def add_visits(series: Series, sources: Sequence[Source], added: Callable[[Series], None]) -> None:
    """Examine each scan, and relate it to the visits before it, the latest first."""

    def prepare(source: Source) -> Visit:
        whole_body = len(sources) > 1 and not series.method.takes_parts
        visit = examine(source, series.open(source), series.method, series.memo, whole_body=whole_body)
        if len(sources) > 1:
            series.spots(visit)
        return visit

    with side_by_side(lambda source: series.open(source).identity, sources[::-1]) as opened:
        list(opened)  # a file that cannot be read is reported before any slow work
    with side_by_side(prepare, sources) as visits:
        for latest, visit in enumerate(progress(visits, "visits", total=len(sources))):
            series.add(visit)
            added(series)
            with about(visit.source.path):
                for earlier in reversed(range(latest)):
                    series.connect(earlier, latest)
            series.history.drop_empty()


def check_related(series: Series) -> None:
    """Raise `InputError` unless shared skin leads from the first visit to every other."""
    for stranger in np.flatnonzero(np.isnan(series.scales)):
        first, own = series.visits[0], series.visits[stranger]
        cause = f"it shares no skin that can be recognised with {first.source.path}; they must overlap and show spots"
        if first.fit and own.fit:
            cause = f"too few of its lesions match those of {first.source.path}"
        raise InputError(f"{cause}. To list them together all the same, give --same_person", own.source.path)


def follow(
    sources: Sequence[Source],
    config: Config = DEFAULT,
    *,
    pins: Sequence[Pin] = (),
    edits: Sequence[Edit] = (),
    memo: Memo | None = None,
    same_person: bool = False,
    added: Callable[[Series], None] = lambda _: None,
) -> Series:
    """Track lesions through whole bodies, parts of a body or photographs.

    Args:
        sources: The visits, oldest first.
        config: The settings.
        pins: Matches that a person has decided, by the ids that this run gives.
        edits: Corrections, by points on the scans.
        memo: Work that may be taken over.
        same_person: Whether to go on when visits share no skin that can be recognised.
        added: Is called after each visit is appended, to start work that needs only that visit.

    Returns:
        The visits and their tracks, for `tracks.list_tracks`.

    Raises:
        InputError: If a file or a pin cannot be used, or a visit cannot be related to the others.
    """
    series = Series(method_of(config), memo or Memo())
    add_visits(series, sources, added)
    if not same_person:
        check_related(series)
    correct(series, edits)
    correct(series, edits_of_pins(series, pins))
    return series
