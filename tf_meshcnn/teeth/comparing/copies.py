"""Tell a new scan from an old one that was saved again, which would read as a mouth in which nothing has changed."""

import numpy as np

from tf_meshcnn.mesh.registration import register
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.teeth.comparing.jaw import Jaw
from tf_meshcnn.teeth.comparing.superimposing import EXACT_MM, STILL_COPIES_MM, STILL_MM

FITTED_SAMPLES = 500
CHECKED_SAMPLES = 20_000
SAME_SHARE = 0.999  # of the surface; one worn cusp is more than the rest


def is_copy(one: Jaw, other: Jaw, start: Frame) -> bool:
    """Whether one scan is the other, or a part of it. `start` leads roughly from `one` to `other`."""
    if one.is_plan or other.is_plan:  # a stage in which a jaw rests is the last one again
        return False
    if one.mesh.areas.sum() > other.mesh.areas.sum():
        return is_copy(other, one, start.inverse())
    fit = register(one.surface.samples.thinned(FITTED_SAMPLES), other.surface, start, STILL_MM)
    if not fit or fit.noise_mm >= EXACT_MM:
        return False
    points = fit.motion.apply(one.surface.samples.thinned(CHECKED_SAMPLES).points)
    return bool(np.quantile(Surface(other.mesh).closest(points).distances, SAME_SHARE) < STILL_COPIES_MM)
