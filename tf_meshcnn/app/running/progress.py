"""Progress on standard error, shown only for work that takes a while."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any], description: str, **options: Any) -> tqdm:
    """A live bar on a terminal; in a log, a line now and then."""
    pace = (
        {"delay": 1.0, "leave": False}
        if sys.stderr.isatty()
        else {"delay": 60.0, "mininterval": 60.0, "maxinterval": 60.0}
    )
    return tqdm(items, desc=description, **pace, **options)
