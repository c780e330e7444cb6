"""The visits' dates and their order. In the wrong order a new lesion would be called vanished."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import combinations, pairwise
from pathlib import Path

from skin3d_tf.series.album import Album, in_counting_order
from skin3d_tf.series.named_dates import dates_in, step_back
from skin3d_tf.skin.metadata import date_taken
from tf_meshcnn.app.errors import InputError

YEAR_AS_A_NAME = re.compile(r"(?:19|20)\d\d(?:-\d\d)?")  # with or without its month
ONE_VISIT_DAYS = 14  # a picture may be taken again within these
REMEDY = "give the visits oldest first, or say with --dates that this order is right"


def _path_of(album: Album, visit: int) -> Path:
    """Its folder, or else its first file."""
    first = album.captures(visit)[0]
    path = Path(album.sources[first].path).absolute()
    return next((own for own in path.parents if own.name and own.name == album.folders[first]), path)


def _date_taken(album: Album, visit: int) -> date | None:
    """By its photographs."""
    captures = album.captures(visit)
    photographs = [k for k in captures if album.sources[k].is_photograph]
    taken = sorted((day, k) for k in photographs if (day := date_taken(Path(album.sources[k].path))))
    if not taken:
        return None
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
    named = dates_in([_path_of(album, visit) for visit in range(album.count)])
    taken = [None if visit in earlier else _date_taken(album, visit) for visit in range(album.count)]
    # A camera whose clock was never set gives every visit the same day.
    own = [day if day and not (name and taken.count(day) > 1) else name for day, name in zip(taken, named.days)]
    days = [earlier.get(visit, day) for visit, day in enumerate(own)]
    names = album.titles([str(source.path) for source in album.sources])
    if step := step_back(days):
        one, other = step
        raise InputError(
            f"it is of {days[other]}, and is given after {names[one]}, of {days[one]}; {REMEDY}", names[other]
        )
    if named.backwards and not set(named.backwards) <= set(earlier):
        one, other = named.backwards
        raise InputError(f"it is given after {names[one]}, and the date in its name is earlier; {REMEDY}", names[other])
    for run in places:
        for first, second in combinations(sorted(run), 2):
            visits = album.visit_of[first], album.visit_of[second]
            if run[first] > run[second] and visits[0] < visits[1]:
                raise InputError(f"the earlier result has it before {names[visits[0]]}; {REMEDY}", names[visits[1]])
    _check_names(names, days)
    return days
