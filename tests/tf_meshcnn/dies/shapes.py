"""Dies turned on a lathe, whose finish line is a known circle."""

import numpy as np

from experiments.lathe import BASE, RADIUS, circle, turned

__all__ = ["circle"]
TOP = [(2.8, 4.2), (2.2, 4.8), (0.01, 4.5)]
EDGES = {"shoulder": [(3.6, 0.05), (3.4, 0.4)], "chamfer": [(3.9, 0.35), (3.5, 1.0)], "knife": [(3.9, 1.0)]}


def die(edge="chamfer", **options):
    return turned(BASE + EDGES[edge] + TOP, **options)


def off_the_circle(points):
    return np.hypot(np.hypot(*points[:, :2].T) - RADIUS, points[:, 2])


def shifted(mesh, by):
    return mesh.moved(mesh.vertices + np.asarray(by))
