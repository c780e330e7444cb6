"""A function that is sent to workers, and what comes back when a worker dies under it."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any


@dataclass(frozen=True)
class Lost:
    """In place of a task's value."""

    cause: str = "its worker died, perhaps for lack of memory; run the command again, or give it more memory"


def packed(function: Callable[[Any], Any]) -> bytes:
    """Pack it before it is called, since its models cannot be sent once they are loaded."""
    import cloudpickle

    return cloudpickle.dumps(function)


@lru_cache(maxsize=1)
def _unpacked(function: bytes) -> Callable[[Any], Any]:
    """Once for each process, so that its models are loaded once."""
    return pickle.loads(function)


def call_packed(function: bytes, task: Any) -> Any:
    return _unpacked(function)(task)
