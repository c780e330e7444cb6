"""Dies turned on a lathe, whose finish line is a known circle."""

from itertools import pairwise

import numpy as np

from tf_meshcnn.mesh.core import Mesh, grid_faces

RADIUS = 4.5
# (radius, height) from the base up; the finish line is at (RADIUS, 0).
BASE = [(8, -10), (7.5, -6), (4.6, -2.5), (4.1, -1), (RADIUS, 0)]
TOP = [(2.8, 4.2), (2.2, 4.8), (0.01, 4.5)]
EDGES = {"shoulder": [(3.6, 0.05), (3.4, 0.4)], "chamfer": [(3.9, 0.35), (3.5, 1.0)], "knife": [(3.9, 1.0)]}


def circle(radius=RADIUS, height=0.0, count=720):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.c_[radius * np.cos(angles), radius * np.sin(angles), np.full(count, height)]


def turned(profile, step=0.2, around=120):
    """An open surface of revolution, wound outwards, with a ring at every corner of the profile."""
    corners = np.array(profile, float)
    pieces = [np.linspace(a, b, 1 + int(np.linalg.norm(b - a) / step), False) for a, b in pairwise(corners)]
    rings = np.vstack([*pieces, corners[-1:]])
    grid = grid_faces(len(rings), around + 1)
    faces = grid // (around + 1) * around + grid % (around + 1) % around
    return Mesh(np.vstack([circle(radius, height, around) for radius, height in rings]), faces)


def die(edge="chamfer", **options):
    return turned(BASE + EDGES[edge] + TOP, **options)


def off_the_circle(points):
    return np.hypot(np.hypot(*points[:, :2].T) - RADIUS, points[:, 2])


def shifted(mesh, by):
    return mesh.moved(mesh.vertices + np.asarray(by))
