"""pictures.csv: what each scan or photograph was good for, and which skin was not photographed again."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np

from skin3d_tf.series.quality import remarks_on
from skin3d_tf.series.record import Series
from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.tracks import Track
from tf_meshcnn.app.reading.tables import write_table

FILE = "pictures.csv"
MOST_OF_IT = 0.5  # of a picture's lesions. The next visit should show more
MOST_NAMED = 4  # pictures in a summary
NOT_AGAIN = "not photographed again"
PARTLY_AGAIN = "only partly photographed again"
NOT_BEFORE = "not photographed before"
CLOSE_UP = "matched by assumption"
BY_HAND = "aligned by hand"
GLIMPSED = "scaled by a ruler that is partly out of view: check that it shows millimetres"
DISPUTED = "left without a scale: its pixel spacing and its ruler disagree, so give --mm_per_pixel"
COPY = "it is a copy of"
ALONE = "not placed: it shares no skin with another picture"


@dataclass(frozen=True)
class Picture:
    """One file of the visit `scan`. One of no use has only a `remark`.

    It shows so many `lesions`, of whose skin the next visit does not show `unseen_next`, and `overlaps` so many others.
    """

    scan: int
    picture: str
    lesions: int | None = None
    unseen_next: int | None = None
    overlaps: int | None = None
    remark: str = ""


def _coverage(series: Series, visit: int, others: list[int], lesions: int, unseen: int | None) -> list[str]:
    """In words, for a capture that shares skin with captures of the visits in `others`."""
    if not series.album.has_several:
        return []
    if not others and visit:  # it may be of another person, so nothing is said of its region
        return [ALONE]
    words = [NOT_BEFORE] if visit and min(others) >= visit else []
    if unseen is not None and unseen == lesions and visit + 1 not in others:
        words.append(NOT_AGAIN)
    elif unseen and unseen >= MOST_OF_IT * lesions:
        words.append(PARTLY_AGAIN)
    return words if others else [*words, ALONE]


def list_pictures(series: Series, tracks: Sequence[Track]) -> list[Picture]:
    """The series' captures in order, and then the files that were left out."""
    album = series.album
    pairs = {*series.related, *series.overlaps}
    sighted = series.history.members != DUMMY
    pictures = []
    for capture, (visit, name, faults) in enumerate(zip(album.visit_of, album.pictures, remarks_on(series))):
        own = [tracks[track] for track in np.flatnonzero(series.history.visits[capture].sighted).tolist()]
        unseen = sum(not track[visit + 1].shown for track in own) if visit + 1 < album.count else None
        others = [album.visit_of[sum(pair) - capture] for pair in pairs if capture in pair]
        shared = (sighted & sighted[capture]).sum(1)  # a close-up's lesion may be joined where no skin is
        joined = [album.visit_of[k] for k in np.flatnonzero(shared >= max(MOST_OF_IT * len(own), 1)) if k != capture]
        words = faults + _coverage(series, visit, others + joined, len(own), unseen)
        words += [CLOSE_UP] * any(capture == later for _, later in series.close_ups)
        words += [BY_HAND] * any(capture == later for _, later in series.aligned_by_hand)
        if ruler := series.visits[capture].ruler:
            words += [GLIMPSED] * ruler.glimpsed + [DISPUTED] * (not series.visits[capture].scaled)
        pictures.append(Picture(visit, name, len(own), unseen, len(others), " and ".join(words)))
    return pictures + [Picture(one.visit, one.picture, remark=f"of no use: {one.cause}") for one in album.left_out]


def in_words(pictures: Sequence[Picture]) -> str:
    """The remarks without their causes, to follow a summary."""
    unreadable_first = sorted(pictures, key=lambda one: (COPY in one.remark, one.lesions is not None))
    remarks = [
        f"; {one.picture} is {one.remark.partition(':')[0]}"
        for one in unreadable_first
        if one.remark not in ("", CLOSE_UP)
    ]
    remarks[:0] = ["; the close-ups are only assumed to show one lesion"] * any(
        CLOSE_UP in one.remark for one in pictures
    )
    shortened = len(remarks) > MOST_NAMED or any(":" in one.remark for one in pictures)
    return "".join(remarks[:MOST_NAMED]) + (f"; {FILE} says more" if shortened else "")


def write_pictures(folder: Path, pictures: Sequence[Picture]) -> None:
    rows = map(asdict, sorted(pictures, key=lambda one: one.scan))
    write_table(folder / FILE, [column.name for column in fields(Picture)], rows)
