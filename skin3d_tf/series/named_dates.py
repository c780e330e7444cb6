"""The dates that people and cameras write into the names of files and folders."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from pathlib import PurePath

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.reading.dates import parse_dates

_MONTH = r"(?<![^\W\d])[^\W\d]{3,10}"
DAY_IN_A_NAME = re.compile(
    r"(?<!\d)(?:\d{4}[-. ]\d\d?[-. ]\d\d?|\d\d?[-. ]\d\d?[-. ]\d{4}|(?:19|20)\d{6}"
    rf"|\d\d?(?:st|nd|rd|th)?[-. ]*{_MONTH}[-., ]*\d{{4}}|{_MONTH}[-. ]*\d\d?(?:st|nd|rd|th)?[-., ]+\d{{4}})(?!\d)"
)
MONTH_IN_A_NAME = re.compile(rf"{_MONTH}[-., ]*\d{{4}}(?!\d)")
DAY_FIRST, MONTH_FIRST = "31.1.2000", "1/31/2000"  # each tells `parse_dates` how to read the dates beside it


@dataclass(frozen=True)
class Named:
    """What the visits' names say.

    Attributes:
        days: Each visit's, where it is certain.
        backwards: Two visits that are in the wrong order, whether the day or the month comes first. Else None.
    """

    days: list[date | None]
    backwards: tuple[int, int] | None


def _is_a_date(text: str) -> bool:
    with suppress(InputError, ValueError):
        parse_dates([text, DAY_FIRST])
        return True
    return False


def _days_in(name: str) -> set[str]:
    name = name.replace("_", "-")
    starts = range(len(name))  # what only looks like a date must not swallow the beginning of one
    found = {match[0] for start in starts if (match := DAY_IN_A_NAME.match(name, start))}
    return set(filter(_is_a_date, found)) or set(filter(_is_a_date, [name]))


def _months_in(name: str) -> set[str]:
    return set(filter(_is_a_date, (f"1 {month}" for month in MONTH_IN_A_NAME.findall(name.replace("_", "-")))))


def _own(written: Sequence[Sequence[set[str]]]) -> list[str | None]:
    """From the dates in each part of each path, the innermost. One that all visits share may be a date of birth."""
    shared = set.intersection(*(set().union(*parts) for parts in written)) if len(written) > 1 else set()
    innermost = (next(filter(None, (part - shared for part in reversed(parts))), set()) for parts in written)
    return [min(texts) if len(texts) == 1 else None for texts in innermost]


def _readings(texts: Sequence[str | None]) -> list[list[date | None]]:
    readings = []
    for example in (DAY_FIRST, MONTH_FIRST):
        with suppress(InputError):
            days = iter(parse_dates([*filter(None, texts), example]))
            readings.append([next(days) if text else None for text in texts])
    return readings or [[None] * len(texts)]


def step_back(days: Sequence[date | None]) -> tuple[int, int] | None:
    """The first two dated visits of which the later has the earlier date."""
    dated = pairwise((visit, day) for visit, day in enumerate(days) if day)
    return next(((one, other) for (one, day), (other, later_day) in dated if later_day < day), None)


def _backwards(texts: Sequence[str | None]) -> tuple[int, int] | None:
    steps = [step_back(days) for days in _readings(texts)]
    return steps[0] if all(steps) else None


def dates_in(paths: Sequence[PurePath]) -> Named:
    """From each visit's folder or file. A year of two digits counts only in a folder that has no other name."""
    days, months = (_own([list(map(find, path.parts)) for path in paths]) for find in (_days_in, _months_in))
    certain = [own[0] if len(set(own)) == 1 else None for own in zip(*_readings(days))]
    return Named(certain, _backwards(days) or _backwards(months))
