"""Keep native libraries' remarks out of a command's output."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STANDARD_ERROR = threading.RLock()  # one for the whole process, so threads take turns to borrow it


@contextmanager
def native_logs_hidden() -> Iterator[None]:
    """Hide what TensorFlow and LiteRT print whatever their log level."""
    with _STANDARD_ERROR:
        sys.stderr.flush()
        saved = os.dup(2)
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
