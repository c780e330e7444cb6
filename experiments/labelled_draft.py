"""Known labels as a draft that can be corrected."""

from dataclasses import replace

import numpy as np

from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.correcting.draft import Draft
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.segment import labels_of_vertices
from tf_meshcnn.teeth.tooth import Verdict


def labelled_draft(mesh: Mesh, numbers: np.ndarray) -> Draft:
    """An arch in its own frame, as if a model had found its labels."""
    jaw = fdi.jaw_of(numbers.max())
    frame = Frame(np.eye(3), np.zeros(3))
    unmeasured = Segmentation(
        mesh=mesh,
        units="mm",
        frame=frame,
        margin=np.zeros(len(mesh.vertices), bool),
        jaw=jaw,
        vertex_labels=labels_of_vertices(mesh, numbers),
        face_labels=numbers,
        frames={jaw: frame},
    )
    draft = Draft.of(unmeasured)
    teeth = draft.measured(draft.numbers, dict.fromkeys(fdi.ALL_NUMBERS[jaw].tolist(), Verdict()))
    return replace(draft, result=replace(unmeasured, teeth=teeth))
