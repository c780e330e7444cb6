"""A lesion's depth, body and outline, from its darkness in a patch."""

import cv2
import numpy as np

from skin3d_tf.tracking.appearance.obstacles import Portrait
from skin3d_tf.tracking.appearance.shading import along, blurred, hue_of, radii

# the Gaussian under an outline: at least this, and this share of the lesion
SMOOTHING_MM = 0.3
SMOOTHING_SHARE = 0.04


def smoothing_px2(portrait: Portrait) -> float:
    return (max(SMOOTHING_MM, SMOOTHING_SHARE * portrait.diameter_mm) / portrait.step_mm) ** 2


def depth_of(darkness: np.ndarray, core: np.ndarray) -> float:
    """The mean darkness of the darkest part of the core, which does not depend on the lesion's size."""
    values = darkness[core]
    weights = (values - values.max() / 2).clip(0)
    return float(weights @ values / (weights.sum() + 1e-9))


def body_of(darkness: np.ndarray, core: np.ndarray) -> np.ndarray:
    """The pixels that are half as dark as the lesion, and joined to its core."""
    pieces = cv2.connectedComponents((darkness > depth_of(darkness, core) / 2).view(np.uint8))[1]
    votes = np.bincount(pieces[core], minlength=pieces.max() + 1)
    votes[0] = 0
    return (votes > 0.3 * votes.max())[pieces]


def polygon_of(mask: np.ndarray) -> list[list[float]]:
    """Around the largest piece of a mask, as x and y in shares of its side. Empty if it has none."""
    zoom = 3
    soft = cv2.resize(blurred(mask.astype("f4"), 0.6), None, fx=zoom, fy=zoom)
    contours = cv2.findContours((soft > soft.max() / 2).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not contours:
        return []
    corners = cv2.approxPolyDP(max(contours, key=cv2.contourArea), 0.8, closed=True)[:, 0]
    return ((corners + 0.5) / len(soft)).round(3).tolist()


def outline_of(portrait: Portrait) -> list[list[float]]:
    """The lesion's polygon."""
    darkening = blurred(portrait.unlit.darkening, smoothing_px2(portrait))
    near = radii(len(darkening)) < portrait.diameter_mm / portrait.step_mm + 1
    return polygon_of(body_of(along(darkening, hue_of(darkening, portrait.core)), portrait.core) & near)
