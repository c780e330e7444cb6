"""What segmenting an arch gives."""

from dataclasses import dataclass

import numpy as np

from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.rigid import Frame

DOUBTFUL_BELOW = 0.8


@dataclass(frozen=True, eq=False)
class Tooth:
    """`centre`, `crown` and the closed `curve` are in the scan's own frame and units."""

    number: int
    confidence: float
    centre: np.ndarray
    crown: Mesh
    curve: np.ndarray
    mesiodistal_mm: float
    buccolingual_mm: float
    crown_height_mm: float
    area_mm2: float
    margin_length_mm: float
    corrected: bool = False

    @property
    def doubtful(self) -> bool:
        return self.confidence < DOUBTFUL_BELOW and not self.corrected


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Arrays follow the vertices and faces of `mesh`, which is the scan as given.

    `frame` maps the scan to the arch's frame in millimetres. A model that knows only the band leaves `jaw` and the
    labels None. Labels are FDI numbers, and 0 is gum.
    """

    mesh: Mesh
    units: str
    frame: Frame
    margin: np.ndarray
    coarse: Mesh
    jaw: str | None = None
    vertex_labels: np.ndarray | None = None
    face_labels: np.ndarray | None = None
    teeth: tuple[Tooth, ...] = ()
