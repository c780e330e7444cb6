"""The mean crown of each kind of tooth, from which a scanned crown takes its axes.

A mean crown is in millimetres, with x towards the mesial, y towards the lip or cheek, and z along the tooth towards
its cusps. Left and right teeth share one, mirrored.
"""

from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save
from scipy.ndimage import distance_transform_edt

from tf_meshcnn.app.stored import replace_file
from tf_meshcnn.teeth import fdi

SHAPES_FILE = Path(__file__).parents[2] / "weights" / "mean_crowns" / "shapes.safetensors"
KINDS_PER_JAW = 7  # a third molar takes the second's shape
# A milk molar stands in a premolar's place. The second is a small first molar, and the first is nearest to these.
LIKE_MILK_MOLAR = {("upper", 4): 4, ("upper", 5): 6, ("lower", 4): 6, ("lower", 5): 6}
CELL_MM = 0.5  # of the table of nearest points; the points themselves are about 0.8 mm apart
CELLS = 32  # along each axis, which holds the largest crown


def kind_of(number: int) -> int:
    """The index of the mean crown that an FDI number, of a permanent or a milk tooth, is measured with."""
    jaw = fdi.jaw_of(number)
    digit = number % 10
    if fdi.is_milk(number):
        digit = LIKE_MILK_MOLAR.get((jaw, digit), digit)
    return min(digit, KINDS_PER_JAW) - 1 + KINDS_PER_JAW * (jaw == "lower")


def _cells(points: np.ndarray) -> np.ndarray:
    return (points / CELL_MM + CELLS / 2).clip(0, CELLS - 1).astype(np.intp)


@dataclass(frozen=True, eq=False)
class MeanCrowns:
    """Each array has a row for each kind.

    Attributes:
        points: (kinds, p, 3), spread over the part of the crown that scans show.
        normals: (kinds, p, 3), outwards.
        contacts: (kinds, 2, 3), where the mesial and the distal neighbour usually touch.
        leans: (kinds, 3, 3), the crown's usual axes, as rows, in those of the arch at its place.
    """

    points: np.ndarray
    normals: np.ndarray
    contacts: np.ndarray
    leans: np.ndarray

    @cached_property
    def _table(self) -> np.ndarray:
        """(kinds, CELLS, CELLS, CELLS): the point nearest to each cell, counted through all kinds."""
        tables = np.full((len(self.points), CELLS, CELLS, CELLS), -1, np.int16)
        for kind, (table, points) in enumerate(zip(tables, self.points)):
            table[tuple(_cells(points).T)] = kind * len(points) + np.arange(len(points))
            table[:] = table[tuple(distance_transform_edt(table < 0, return_distances=False, return_indices=True))]
        return tables

    def nearest(self, kinds: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points and normals nearest to `places` (k, n, 3), each row on the mean crown of `kinds` (k,)."""
        index = self._table.take(kinds[:, None] * CELLS**3 + _cells(places) @ [CELLS**2, CELLS, 1])
        return self.points.reshape(-1, 3).take(index, 0), self.normals.reshape(-1, 3).take(index, 0)

    def write(self, path: Path) -> None:
        arrays = {field.name: np.ascontiguousarray(getattr(self, field.name), np.float32) for field in fields(self)}
        replace_file(path, save(arrays))


@cache
def mean_crowns() -> MeanCrowns:
    """The shipped shapes."""
    return MeanCrowns(**{name: array.astype(float) for name, array in load_file(SHAPES_FILE).items()})
