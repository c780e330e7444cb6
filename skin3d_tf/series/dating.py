"""The visits' dates and their order. In the wrong order a new lesion would be called vanished."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from itertools import combinations, pairwise
from pathlib import Path

from skin3d_tf.series.album import Album, in_counting_order
from skin3d_tf.skin.metadata import date_taken
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.reading.dates import parse_dates

DATE_IN_A_NAME = re.compile(r"(?<!\d)(?:\d{4}[-_. ]\d\d?[-_. ]\d\d?|\d\d?[-_. ]\d\d?[-_. ]\d{4}|(?:19|20)\d{6})(?!\d)")
YEAR_AS_A_NAME = re.compile(r"(?:19|20)\d\d(?:-\d\d)?")  # with or without its month
ONE_VISIT_DAYS = 14  # a picture may be taken again within these
REMEDY = "give the visits oldest first, or say with --dates that this order is right"


def date_in(name: str) -> date | None:
    """The date that a folder's name is or holds, if it can mean only one day."""
    for text in (name, *DATE_IN_A_NAME.findall(name)):
        with suppress(InputError, ValueError):
            (day,) = parse_dates([text])
            return day
    return None


def _own_date(album: Album, visit: int) -> date | None:
    """By its photographs, or else its folder's name."""
    captures = album.captures(visit)
    photographs = [k for k in captures if album.sources[k].is_photograph]
    taken = sorted((day, k) for k in photographs if (day := date_taken(Path(album.sources[k].path))))
    if not taken:
        return date_in(album.folders[captures[0]])
    (first, earliest), (last, latest) = taken[0], taken[-1]
    if (last - first).days > ONE_VISIT_DAYS:
        cause = f"it was taken on {last}, and {album.pictures[earliest]} of the same visit on {first}"
        raise InputError(f"{cause}; give each visit a folder of its own, or give --dates", album.sources[latest].path)
    return first


def _check_names(names: Sequence[str], days: Sequence[date | None]) -> None:
    """Refuse years that run backwards, and numbers as a shell sorts them: 1, 10, 2. Dates overrule names."""
    numbered_alike = len({re.sub(r"\d+", "", name) for name in names}) == 1 and list(names) == sorted(names)
    years = all(YEAR_AS_A_NAME.fullmatch(Path(name).name) for name in names)
    for (one, day), (other, later_day) in pairwise(zip(names, days)):
        settled = day and later_day and day < later_day
        if (numbered_alike or years) and not settled and in_counting_order(one) > in_counting_order(other):
            raise InputError(f"it is given after {one}, and its number is lower; {REMEDY}", other)


def dates_of(album: Album, kept: Mapping[int, date], places: Sequence[Mapping[int, int]]) -> list[date | None]:
    """Each visit's date, where none are given.

    Args:
        album: The visits.
        kept: The dates that earlier runs had for some captures. They overrule the files' own.
        places: For each earlier run, the visit that it had some captures in.

    Raises:
        InputError: If the dates, the names or an earlier run contradict the visits' order.
    """
    earlier = {album.visit_of[capture]: day for capture, day in kept.items()}
    days = [earlier.get(visit) or _own_date(album, visit) for visit in range(album.count)]
    names = album.titles([str(source.path) for source in album.sources])
    for (one, day), (other, later_day) in pairwise((name, day) for name, day in zip(names, days) if day):
        if later_day < day:
            raise InputError(f"it is of {later_day}, and is given after {one}, of {day}; {REMEDY}", other)
    for run in places:
        for first, second in combinations(sorted(run), 2):
            visits = album.visit_of[first], album.visit_of[second]
            if run[first] > run[second] and visits[0] < visits[1]:
                raise InputError(f"the earlier result has it before {names[visits[0]]}; {REMEDY}", names[visits[1]])
    _check_names(names, days)
    return days
