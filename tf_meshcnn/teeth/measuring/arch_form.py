"""The smooth arch that fits most of the teeth, along which their room is measured."""

import numpy as np
from numpy.polynomial import Polynomial
from scipy.spatial.distance import cdist

from tf_meshcnn.mesh.core import lengths

DEGREE = 4  # enough for a square, ovoid or tapered arch that is not symmetric, and too little to follow one tooth
DISPLACED_MM = 3.0  # a contact this far off the arch counts half; less, and the form follows one end of turned teeth
ROUNDS = 10
FINE_POINTS = 4000  # 0.03 mm apart


def onto_arch_form(points: np.ndarray, contacts: np.ndarray) -> np.ndarray:
    """Move points to the nearest places on the arch form, in the occlusal plane.

    The form is a polynomial in polar coordinates about the middle of the arch's two ends, fitted robustly.

    Args:
        points: (k, 3) in the arch's frame.
        contacts: (n, 3), the teeth's contact points from one end of the arch to the other.

    Returns:
        (k, 3) in their order along the form, at the contacts' mean height.
    """
    centre = contacts[[0, -1], :2].mean(0)
    offsets = contacts[:, :2] - centre
    angles = np.arctan2(*offsets.T)
    radii = lengths(offsets)
    weights = np.ones(len(contacts))
    for _ in range(ROUNDS):
        form = Polynomial.fit(angles, radii, DEGREE, w=np.sqrt(weights))
        weights = 1 / (1 + ((form(angles) - radii) / DISPLACED_MM) ** 2)

    fine = np.linspace(angles.min(), angles.max(), FINE_POINTS)
    curve = centre + form(fine)[:, None] * np.c_[np.sin(fine), np.cos(fine)]
    nearest = np.sort(cdist(points[:, :2], curve).argmin(1))
    return np.c_[curve[nearest], np.full(len(points), contacts[:, 2].mean())]
