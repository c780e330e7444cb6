"""Lines of numbers, read and written without a loop over the lines."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.formats.limits import DAMAGED

ROWS_AT_ONCE = 4096  # as Python numbers, a whole table would take several times its own memory


def line_ends(text: bytes) -> np.ndarray:
    return np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))


def words_per_line(text: bytes) -> np.ndarray:
    """Every line of `text`, also the last, must end with a line feed."""
    blank = np.frombuffer(text, np.uint8) <= ord(" ")
    word_ends = np.flatnonzero(blank[1:] > blank[:-1])
    return np.diff(np.searchsorted(word_ends, line_ends(text)), prepend=0)


def _first_bad_word(text: bytes, kind: type) -> str:
    for word in text.split():
        try:
            kind(word)
        except ValueError:
            return word[:40].decode(errors="replace")
    return "?"


@dataclass(frozen=True)
class Rows:
    """All the numbers of some lines, and how many each line has."""

    values: np.ndarray
    sizes: np.ndarray

    @classmethod
    def parse(cls, text: bytes, kind: type = float) -> "Rows":
        """`kind` is float or int. Decimal commas are taken, since some exporters follow the computer's locale."""
        text = text.replace(b",", b".")
        sizes = words_per_line(text)
        try:
            values = np.fromstring(text, np.int64 if kind is int else float, sep=" ") if sizes.any() else sizes[:0]
        except ValueError:  # older NumPy stops early instead
            values = sizes[:0]
        if len(values) != sizes.sum():
            raise InputError(f"'{_first_bad_word(text, kind)}' stands where a number should; {DAMAGED}")
        return cls(values, sizes)

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    def columns(self, first: int, count: int, fill: float = np.nan) -> np.ndarray:
        """(lines, count), with `fill` where a line is too short."""
        wanted = np.arange(first, first + count)
        present = wanted < self.sizes[:, None]
        return np.where(present, np.append(self.values, 0)[np.where(present, self.starts[:, None] + wanted, -1)], fill)


def format_rows(pattern: str, table: np.ndarray) -> Iterator[str]:
    """`pattern` filled in with each row of `table`, a block of rows at a time."""
    blocks = (table[first : first + ROWS_AT_ONCE] for first in range(0, len(table), ROWS_AT_ONCE))
    return (pattern * len(block) % tuple(block.ravel().tolist()) for block in blocks)
