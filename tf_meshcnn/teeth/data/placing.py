"""Lay a labelled arch in its own frame, by its labels."""

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.clean import surface_of
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.units import MM_PER_UNIT
from tf_meshcnn.mesh.winding import bulge
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.data.labelled import LabelledArch
from tf_meshcnn.teeth.finding.prepare import candidate_units

CROWN_SIZE_MM = 12.0  # the square root of a usual crown's area


def _outwards(mesh: Mesh, slots: np.ndarray) -> Mesh:
    return mesh.flipped() if bulge(mesh, slots) < 0 else mesh


def in_arch_frame(arch: LabelledArch) -> tuple[Mesh, np.ndarray]:
    """A numbered arch's clean surface, wound outwards, in millimetres and in its frame; and its numbers per face.

    Raises:
        InputError: It has under two teeth, or the size of an arch in no unit.
    """
    assert arch.numbers is not None
    mesh, source = surface_of(arch.mesh)
    numbers = arch.numbers[source]
    present = np.unique(numbers[numbers > 0])
    if len(present) < 2:
        raise InputError("fewer than two teeth are labelled")
    crown_size = np.sqrt(np.median(np.bincount(numbers, mesh.areas)[present]))
    units = min(candidate_units(mesh), key=lambda name: abs(np.log(crown_size * MM_PER_UNIT[name] / CROWN_SIZE_MM)))
    slots = fdi.slots_of(numbers)
    mesh = _outwards(mesh.moved(mesh.vertices * MM_PER_UNIT[units]), slots)
    return mesh.moved(fdi.arch_frame(mesh, slots).apply(mesh.vertices)), numbers
