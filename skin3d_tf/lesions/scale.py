"""Guess the scale of a photograph that has none. The guess is good enough to search at, and never to measure with.

Skin looks much alike at every scale, so the spots themselves are the ruler: the plain ones are mostly 2 to 3 mm across.
"""

import numpy as np

from skin3d_tf.config import BOX_MARGIN_PX, DETECTOR_MM_PER_PIXEL, Config
from skin3d_tf.detection.boxes import sizes
from skin3d_tf.detection.search import boxes_in
from skin3d_tf.detection.tiles import resized

USUAL_MM_PER_PIXEL = 0.1  # that of total-body photography, and of a phone at arm's length
PROBE_PX = 1470  # the long side at which spots are sought: three tiles
SURE = 0.5
PLAIN_SPOT_MM = 2.7  # the weighted mean on iToBoS's training tiles
# A large picture, or one with many plain spots, may show a trunk, where the darkest spots are moles of 5 mm or so.
PLAIN = 0.25
MANY_SPOTS = 25
MOLES_IN_A_WIDE_VIEW = 2.5
TRUNK_VIEW_MM = 550.0
CLOSEST_VIEW_MM = 200.0  # a picture is taken to be finer than usual only if it is then still this wide
WIDEST_VIEW_MM = 2400.0  # a whole person
USUAL_WEIGHT = 0.02  # the usual scale counts as one spot that is about a quarter darker than its skin


def _darkness(image: np.ndarray, box: np.ndarray) -> float:
    """How much darker in green a box's darkest tenth is than its skin, from 0 to 1."""
    left, top, right, bottom = box.astype(int)
    green = np.sort(image[top : bottom + 1, left : right + 1, 1], None)
    return 1 - (float(green[len(green) // 10]) + 1) / (float(green[len(green) * 4 // 5]) + 1)


def guess_mm_per_pixel(image: np.ndarray, config: Config) -> float:
    """The scale at which the spots of a uint8 photograph have their usual size."""
    long_side = max(image.shape[:2])
    zoom = min(1, PROBE_PX / long_side)
    probe = resized(image, zoom)
    found = boxes_in(probe, config, None)
    found = found[found.scores >= SURE]
    boxes = found.boxes
    diameters_px = np.sqrt((sizes(boxes) - 2 * BOX_MARGIN_PX).clip(1).prod(1)) / zoom
    votes = np.log([USUAL_MM_PER_PIXEL, *(PLAIN_SPOT_MM / diameters_px)])
    darkness = np.array([_darkness(probe, box) for box in boxes])
    # By area, since how many small specks are found depends on the very scale that is sought.
    # A doubtful box has little say, or one on a shadow could outweigh all the moles.
    pigment = darkness**3 * diameters_px**2 * (found.scores - SURE)
    weights = pigment * (darkness**3).sum() / max(pigment.sum(), 1e-12)
    guess = np.exp(np.average(votes, weights=[USUAL_WEIGHT, *weights]))
    if zoom < 1 or (darkness > PLAIN).sum() >= MANY_SPOTS:
        guess = max(guess, min(guess * MOLES_IN_A_WIDE_VIEW, TRUNK_VIEW_MM / long_side))
    finest = min(USUAL_MM_PER_PIXEL, CLOSEST_VIEW_MM / long_side)
    coarsest = min(DETECTOR_MM_PER_PIXEL, WIDEST_VIEW_MM / long_side)
    return float(np.clip(guess, finest, coarsest))
