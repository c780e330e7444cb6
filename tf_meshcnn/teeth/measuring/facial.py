"""The smooth enamel about the middle of a crown's facial side, under whatever is bonded to it."""

import numpy as np

from tf_meshcnn.mesh.core import unit
from tf_meshcnn.teeth.measuring.callipers import X, Y, Z

SPREAD_MM = 2.5  # of the part that is fitted; an attachment is 2 to 5 mm across and about 1 mm high
FACING = 0.3  # the least facial part of a normal; less is a proximal side, a cusp or an attachment's wall
LEAST_POINTS = 20
MOST_POINTS = 200
ROUNDS = 6
PROUD_MM = 0.1  # a point this far outside the fit counts half
BONDED_MM = 0.4  # enamel hardly ever stands this far out of the fit


def enamel_at(points: np.ndarray, normals: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The enamel's point and its smoothed outward normal at a `place` on the facial side.

    A quadric is fitted to the inner envelope of that side's samples (n, 3), so that it passes under an attachment or
    a bracket. Where `place` stands far out of it, the point is the quadric's.
    """
    offsets = points - place
    weights = np.exp(-(offsets[:, X] ** 2 + offsets[:, Z] ** 2) / (2 * SPREAD_MM**2))
    used = np.flatnonzero((normals[:, Y] > FACING) & (weights > 0.1))
    used = used[:: 1 + len(used) // MOST_POINTS]
    if len(used) < LEAST_POINTS:
        return place, np.eye(3)[Y]
    x, y, z = offsets[used].T
    terms = np.stack([np.ones_like(x), x, z, x * x, x * z, z * z], 1)
    trust = nearness = weights[used]
    damping = 1e-6 * np.eye(6)
    for _ in range(ROUNDS):
        weighted = terms.T * trust
        fit = np.linalg.solve(weighted @ terms + damping, weighted @ y)
        proud_mm = np.maximum(y - terms @ fit, 0)
        trust = nearness / (1 + (proud_mm / PROUD_MM) ** 2)
    is_bonded = -fit[0] > BONDED_MM
    return place + is_bonded * fit[0] * np.eye(3)[Y], unit(np.array([-fit[1], 1, -fit[2]]))
