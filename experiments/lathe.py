"""Stumps turned on a lathe, whose finish line is a known circle and whose measures are known."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from tf_meshcnn.mesh.core import Mesh, grid_faces

RADIUS = 4.5
# (radius, height) from the base up; the finish line is at (RADIUS, 0).
BASE = [(8, -10), (7.5, -6), (4.6, -2.5), (4.1, -1), (RADIUS, 0)]


def circle(radius: float = RADIUS, height: float = 0.0, count: int = 720) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.c_[radius * np.cos(angles), radius * np.sin(angles), np.full(count, height)]


def turned(profile: Sequence[tuple[float, float]], step: float = 0.2, around: int = 120) -> Mesh:
    """An open surface of revolution, wound outwards, with a ring at every corner of the profile."""
    corners = np.array(profile, float)
    pieces = [np.linspace(a, b, 1 + int(np.linalg.norm(b - a) / step), False) for a, b in pairwise(corners)]
    rings = np.vstack([*pieces, corners[-1:]])
    grid = grid_faces(len(rings), around + 1)
    faces = grid // (around + 1) * around + grid % (around + 1) % around
    return Mesh(np.vstack([circle(radius, height, around) for radius, height in rings]), faces)


def stump(
    convergence_deg: float = 12.0, height: float = 5.0, shoulder: float = 0.9, step: float = 0.2, around: int = 120
) -> Mesh:
    """With a square shoulder and a flat top."""
    foot = RADIUS - shoulder
    head = foot - height * np.tan(np.radians(convergence_deg / 2))
    return turned([*BASE, (foot, 0), (head, height), (0.01, height)], step, around)
