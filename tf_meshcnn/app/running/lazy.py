"""A property that is worked out once, whichever threads ask for it."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy(Generic[Value]):
    """As `functools.cached_property`, with a lock for each object.

    Up to Python 3.11 that has one lock for all objects, so two scans wait for each other. From 3.12 it has none.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        kept = vars(instance)
        name = self._compute.__name__
        with kept.setdefault(f"{name} lock", threading.Lock()):
            return kept[name] if name in kept else kept.setdefault(name, self._compute(instance))
