"""Dates as people type them. One that could mean two days is refused, never guessed."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date

from tf_meshcnn.app.errors import InputError

# In English, German, French, Spanish, Italian, Portuguese and Dutch, without accents.
MONTHS = (
    "january januar janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz maerz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
FILLERS = ("st", "nd", "rd", "th", "er", "of", "de", "del", "the")
WEEKDAY = re.compile(r"^(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\b")
TIME_OF_DAY = re.compile(r"[t\s]\s*\d{1,2}:\d\d.*")
ORDERS = ("ymd", "dmy", "mdy")
EXAMPLE = "2025-03-31"


def _month(word: str) -> int | None:
    """From its name, or from a start of three letters or more that only one month has."""
    months = [k for k, names in enumerate(MONTHS, 1) if any(name.startswith(word) for name in names.split())]
    return months[0] if len(word) >= 3 and len(months) == 1 else None


def _words(text: str) -> list[str]:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).lower().strip()
    plain = WEEKDAY.sub("", TIME_OF_DAY.sub("", plain))
    plain = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", plain)
    return [word for word in re.findall(r"[0-9]+|[a-z]+", plain) if word not in FILLERS]


def _as_date(parts: dict[str, str]) -> date | None:
    """A year of two digits is of this century, and a visit is not years ahead."""
    try:
        year = int(parts["y"])
        if len(parts["y"]) == 2 and 2000 + year <= date.today().year + 1:
            year += 2000
        month = int(parts["m"]) if parts["m"].isdigit() else _month(parts["m"])
        return date(year, month, int(parts["d"])) if month and year >= 1900 else None
    except (ValueError, OverflowError):
        return None


def _meanings(text: str) -> dict[str, date]:
    """The day that `text` means under each order that fits it."""
    words = _words(text)
    if len(words) != 3:
        return {}
    # With a month's name, a short year comes last: 3-Mar-25, as Excel shows it.
    orders = ORDERS[1:] if not words[1].isdigit() and len(words[0]) <= 2 else ORDERS
    return {order: day for order in orders if (day := _as_date(dict(zip(order, words))))}


def _rejoined(entries: Sequence[str]) -> list[str]:
    """Undo a split at the comma of "March 3, 2025"."""
    whole: list[str] = []
    for entry in entries:
        if whole and len(_words(whole[-1])) < 3 and not re.search(r"\d{4}", whole[-1]):
            whole[-1] += "," + entry
        else:
            whole.append(entry)
    return whole


def parse_dates(entries: Sequence[str]) -> list[date]:
    """Read dates such as 2025-03-31, 31.3.2025, 3/31/25, "31 March 2025" or "Mar 31, 2025".

    Args:
        entries: One person's dates, which may have been split at every comma. Where 03/04/2025 stands beside
            31/03/2025, both are taken to have the day first.

    Returns:
        The days, in the order given.

    Raises:
        InputError: An entry is not a date, or could be either of two. It names no file; see `errors.about`.
    """
    texts = [text.strip() for text in _rejoined(entries)]
    meanings = [_meanings(text) for text in texts]
    in_digits = [found for text, found in zip(texts, meanings) if re.fullmatch(r"\d\d?\W+\d\d?\W+\d+(\s.*)?", text)]
    shared = [order for order in ORDERS if all(order in found for found in in_digits)]
    days = []
    for text, found in zip(texts, meanings):
        if not found:
            raise InputError(f"'{text[:40]}' is not a date; write it as in {EXAMPLE}")
        possible = sorted({found[order] for order in shared if order in found} or set(found.values()))
        if len(possible) > 1:
            raise InputError(f"'{text}' could be {' or '.join(map(str, possible))}; write it with the year first")
        days.append(possible[0])
    return days
