"""Teeth measured on known labels, without a network."""

from collections import defaultdict
from functools import cache

import numpy as np

from tf_meshcnn.mesh.core import join
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.data.generate import generate_set_up
from tf_meshcnn.teeth.measuring.measure import measure_teeth
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.tooth import Verdict

UPRIGHT = Frame(np.eye(3), np.zeros(3))


def measured(mesh, numbers, frame=UPRIGHT):
    return measure_teeth(mesh, numbers, defaultdict(Verdict), frame)


@cache
def set_up(jaw):
    """A generated set-up with every tooth in line, and its measured teeth."""
    made = generate_set_up(jaw)
    return made, measured(made.mesh, made.numbers)


def segmentation(jaw, *arches):
    """A result from (mesh in the arch's frame, numbers, frame), for one jaw or two."""
    scan = join([mesh.moved(frame.undo(mesh.vertices)) for mesh, _, frame in arches])
    face_labels = np.concatenate([numbers for _, numbers, _ in arches])
    vertex_labels = np.zeros(len(scan.vertices), int)
    vertex_labels[scan.faces] = face_labels[:, None]
    teeth = tuple(tooth for arch in arches for tooth in measured(*arch))
    frame = arches[0][2]
    frames = dict(zip(fdi.jaws_in(jaw), (own for _, _, own in arches)))
    return Segmentation(scan, "mm", frame, vertex_labels > 40, jaw, vertex_labels, face_labels, teeth, frames)
