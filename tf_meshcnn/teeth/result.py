"""What segmenting a scan gives."""

from dataclasses import dataclass, field

import numpy as np

from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.teeth.tooth import Tooth, Verdict


@dataclass(frozen=True, eq=False)
class Uncorrected:
    """What the model found, to which a person can go back: each face's number, and each tooth's verdict."""

    face_labels: np.ndarray
    verdicts: dict[int, Verdict]


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A scan's teeth. A model that knows only the band leaves `jaw` and the labels None.

    Attributes:
        mesh: The scan as given. The arrays follow its vertices and faces.
        units: The scan's.
        frame: From the scan to the arch's frame in millimetres; the upper arch's if there are two.
        margin: Whether each vertex is in the band along a tooth's outline.
        jaw: "upper", "lower" or "both".
        vertex_labels, face_labels: FDI numbers, and 0 for gum.
        teeth: Along each arch, the upper first.
        frames: Each jaw's own frame.
        uncorrected: In a result with corrections, what it was without them. Earlier releases did not keep that.
        unnumbered: The centres of whole crowns that found no place in the row, and so count as gum.
    """

    mesh: Mesh
    units: str
    frame: Frame
    margin: np.ndarray
    jaw: str | None = None
    vertex_labels: np.ndarray | None = None
    face_labels: np.ndarray | None = None
    teeth: tuple[Tooth, ...] = ()
    frames: dict[str, Frame] = field(default_factory=dict)
    uncorrected: Uncorrected | None = None
    unnumbered: tuple[np.ndarray, ...] = ()

    @property
    def verdicts(self) -> dict[int, Verdict]:
        return {tooth.number: tooth.verdict for tooth in self.teeth}
