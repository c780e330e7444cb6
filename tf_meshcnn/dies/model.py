"""A trained finish-line model, run with LiteRT."""

from functools import partial
from pathlib import Path

import numpy as np

from tf_meshcnn.app import lite, stored
from tf_meshcnn.dies.prepare import principal_coordinates
from tf_meshcnn.dies.shipped import FINISH_LINE_KIND, FINISH_LINE_MODEL
from tf_meshcnn.mesh.core import Mesh

PARTS = {"regions": "region", "ridges": "ridge"}  # the names of the conversions, and of their signatures


def converted(folder: Path, part: str) -> bytes:
    """One of the model's `PARTS` as a LiteRT flatbuffer. This imports TensorFlow."""
    from tf_meshcnn.dies.export import convert_part

    return convert_part(folder, PARTS[part])


class FinishLineModel:
    """Ready for any number of dies, from any number of threads.

    Raises:
        InputError: if `folder` does not hold a finish-line model.
    """

    def __init__(self, folder: Path | str = FINISH_LINE_MODEL) -> None:
        folder = Path(folder)
        stored.read_manifest(folder, FINISH_LINE_KIND)
        self._parts = {part: lite.load(folder, part, partial(converted, folder, part)) for part in PARTS}

    def regions(self, coarse_mm: Mesh) -> np.ndarray:
        """(members, n) logits of lying on a preparation."""
        vertices = principal_coordinates(coarse_mm.vertices).astype(np.float32)
        return self._parts["regions"](vertices=vertices, faces=coarse_mm.faces.astype(np.int32))["members"].astype(
            float
        )

    def ridges(self, slopes: np.ndarray) -> np.ndarray:
        """(members, s, w) logits of the line passing each sample of each section."""
        return self._parts["ridges"](slopes=slopes.astype(np.float32))["members"].astype(float)

    def region(self, coarse_mm: Mesh) -> np.ndarray:
        """(n,): the members' mean."""
        return self.regions(coarse_mm).mean(0)

    def ridge(self, slopes: np.ndarray) -> np.ndarray:
        """(s, w): the members' mean."""
        return self.ridges(slopes).mean(0)
