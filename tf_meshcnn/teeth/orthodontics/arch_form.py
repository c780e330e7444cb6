"""The smooth arch that fits most of the teeth, along which their room is measured."""

import numpy as np
from numpy.polynomial import Polynomial
from scipy.spatial.distance import cdist

from tf_meshcnn.mesh.core import lengths, unit

DEGREE = 4  # enough for a square, ovoid or tapered arch that is not symmetric, and too little to follow one tooth
DISPLACED_MM = 3.0  # a contact this far off the arch counts half; less, and the form follows one end of turned teeth
ROUNDS = 10
FINE_POINTS = 4000  # 0.03 mm apart


class ArchForm:
    """A polynomial in polar coordinates about the middle of the arch's two ends, fitted robustly.

    `contacts` (n, 3) are the teeth's contact points in the arch's frame, from one end of the arch to the other.
    """

    def __init__(self, contacts: np.ndarray) -> None:
        centre = contacts[[0, -1], :2].mean(0)
        offsets = contacts[:, :2] - centre
        angles = np.arctan2(*offsets.T)
        radii = lengths(offsets)
        weights = np.ones(len(contacts))
        for _ in range(ROUNDS):
            form = Polynomial.fit(angles, radii, DEGREE, w=np.sqrt(weights))
            weights = 1 / (1 + ((form(angles) - radii) / DISPLACED_MM) ** 2)
        fine = np.linspace(angles.min(), angles.max(), FINE_POINTS)
        self._curve = centre + form(fine)[:, None] * np.c_[np.sin(fine), np.cos(fine)]
        self._height = contacts[:, 2].mean()

    def _nearest(self, points: np.ndarray) -> np.ndarray:
        return cdist(points[:, :2], self._curve).argmin(1)

    def onto(self, points: np.ndarray) -> np.ndarray:
        """(k, 3): the form's places that are nearest to `points` in the occlusal plane, in their order along it."""
        return np.c_[self._curve[np.sort(self._nearest(points))], np.full(len(points), self._height)]

    def tangents(self, points: np.ndarray) -> np.ndarray:
        """(k, 2): its direction at those places."""
        return unit(np.gradient(self._curve, axis=0)[self._nearest(points)])
