"""The sides of a crown that its neighbours and the gum hide.

Seen from inside the crown, the rim outlines the directions in which the scan has no surface. A plain body, narrowing
to a neck with a rounded floor, is bent to meet the rim and gives one distance in each of them, so it cannot fold.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist

from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.caps import filled_outline, shares_along
from tf_meshcnn.mesh.core import Mesh, lengths, unit

OUTLINE_POINTS = 96  # about 0.4 mm apart on a molar
DIRECTIONS = 500  # over the whole sphere, which puts vertices about 0.7 mm apart
SMOOTHINGS_MM = (0.3, 0.5, 0.8, 1.3, 2.0, 3.5)  # of the rim, tried in turn until it no longer crosses itself
SEAM_MM = 0.15  # between the rim and the patch, along the surface
RECESS_MM = 0.08  # and into the crown
FLOOR_MM = 1.0  # under the lowest point of the rim
LEAST_HALF_SIZE_MM = (0.5, 0.5, 2.5)
NECK_TAPER = 0.2  # how much narrower the body is at its floor, from mesial to distal
FLOOR_SHARPNESS = 5  # the power that blends wall and floor
FADE_MM = 2.5  # from the rim, over which the body takes its plain shape


def _flat(directions: np.ndarray) -> np.ndarray:
    """The stereographic projection from the cusps' pole. It keeps angles, and so triangles' shapes."""
    return directions[:, :2] / np.maximum(1 - directions[:, 2:], 1e-3)


def _round(flat: np.ndarray) -> np.ndarray:
    """The inverse of `_flat`."""
    squares = lengths(flat)[:, None] ** 2
    return np.c_[2 * flat, squares - 1] / (squares + 1)


def spread_directions(count: int) -> np.ndarray:
    """(count, 3) unit vectors, evenly spread: a Fibonacci lattice on the sphere."""
    heights = (2 * np.arange(count) + 1) / count - 1
    angles = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.c_[np.sqrt(1 - heights**2)[:, None] * np.c_[np.cos(angles), np.sin(angles)], heights]


def _body_radii(directions: np.ndarray) -> np.ndarray:
    """The distance to the plain body, whose half width, half thickness and depth are one."""
    down = (-directions[:, 2]).clip(0)
    out = np.maximum(lengths(directions[:, :2]), 1e-3)
    wall = out + NECK_TAPER * down**2 * (directions[:, 0] / out) ** 2
    return (wall**FLOOR_SHARPNESS + down**FLOOR_SHARPNESS) ** (-1 / FLOOR_SHARPNESS)


def _outline(rim: np.ndarray, smoothing_steps: float, half_size: np.ndarray) -> tuple[np.ndarray, int]:
    """A smooth line just inside the hole, and whether it runs anticlockwise (1) or not (-1) as `_flat` shows it."""
    smooth = gaussian_filter1d(rim, smoothing_steps, 0, mode="wrap")
    along = np.roll(smooth, -1, 0) - np.roll(smooth, 1, 0)
    sense = 1 if np.cross(smooth, along)[:, 2].sum() > 0 else -1
    outwards = unit(smooth / half_size**2 * [1, 1, 0])
    return smooth + SEAM_MM * sense * unit(np.cross(along, outwards)) - RECESS_MM * outwards, sense


def _bent_to(outline: np.ndarray, directions: np.ndarray, half_size: np.ndarray) -> np.ndarray:
    """The body's points in `directions`, each scaled as the nearest parts of the outline call for."""
    scaled = outline / half_size
    plain = directions * _body_radii(directions)[:, None] * half_size
    misfits = np.log(lengths(scaled) / _body_radii(unit(scaled)))
    gaps = cdist(plain, outline * np.exp(-misfits)[:, None]) + 1e-6
    # Inverse cubes along a line sum to 2 / (step * gap^2), so the constant counts as a line FADE_MM away.
    weights = curves.length(outline) / len(outline) / (gaps * gaps * gaps)
    return plain * np.exp(weights @ misfits / (weights.sum(1) + 2 / FADE_MM**2))[:, None]


def hidden_surface(rim: np.ndarray) -> Mesh | None:
    """The surface under a crown's rim.

    Args:
        rim: (p, 3) in millimetres and the tooth's own axes, in the direction of the crown's sides.

    Returns:
        A patch for `caps.with_patch`, with OUTLINE_POINTS on its rim. None if the rim does not go round a crown.
    """
    places = np.arange(OUTLINE_POINTS) / OUTLINE_POINTS
    even = np.stack([np.interp(places, shares_along(rim), axis, period=1) for axis in rim.T], 1)
    floor = rim[:, 2].min() - FLOOR_MM
    half_size = np.maximum([*np.ptp(even[:, :2], axis=0) / 2, even[:, 2].mean() - floor], LEAST_HALF_SIZE_MM)
    centre = np.r_[(even.min(0) + even.max(0))[:2] / 2, floor + half_size[2]]

    for smoothing_mm in SMOOTHINGS_MM:
        outline, sense = _outline(even - centre, smoothing_mm * OUTLINE_POINTS / curves.length(even), half_size)
        mirror = np.array([sense, 1])
        flat = filled_outline(_flat(unit(outline / half_size)) * mirror, _flat(spread_directions(DIRECTIONS)))
        if flat is not None:
            inner = _bent_to(outline, _round(flat.vertices[OUTLINE_POINTS:] * mirror), half_size)
            return Mesh(centre + np.vstack([outline, inner]), flat.faces).flipped()
    return None
