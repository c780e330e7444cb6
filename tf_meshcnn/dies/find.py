"""The method from top to bottom: a mesh in, a finish line out."""

from collections.abc import Sequence

import numpy as np

from tf_meshcnn.dies.finding.outline import the_outline
from tf_meshcnn.dies.finding.tracing import trace_outline
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.prepare import prepare
from tf_meshcnn.dies.result import FinishLine
from tf_meshcnn.dies.sections import Slicer
from tf_meshcnn.mesh.core import Mesh


def find_finish_line(
    mesh: Mesh,
    model: FinishLineModel | None = None,
    *,
    near: Sequence[float] | np.ndarray | None = None,
    units: str | None = None,
) -> FinishLine:
    """Draw the finish line of a prepared tooth.

    Args:
        mesh: A die in any pose, or with `near` a quadrant or an arch.
        model: The shipped one if none is given.
        near: A point on the preparation, in the mesh's own coordinates.
        units: "mm", "cm", "m" or "in". They are inferred from the mesh's size if not given.

    Returns:
        The line with its confidence, doubtful stretches, preparation and insertion axis.

    Raises:
        InputError: if there is no preparation, or there are several and `near` does not choose.
    """
    model = model or FinishLineModel()
    die = prepare(mesh, near=near, units=units)
    outline = the_outline(die, model)
    slicer = Slicer(die.mesh)
    trace = trace_outline(slicer, outline, model)
    return FinishLine(die, slicer, trace.line, trace.risks, outline.recognition)
