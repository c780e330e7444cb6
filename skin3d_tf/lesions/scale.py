"""Guess the scale of a photograph that has none. The guess is good enough to search at, and never to measure with.

Skin looks much alike at every scale, so the spots themselves are the ruler: the plain ones are mostly 2 to 3 mm across.
A face or a limb may have too few spots for that, but where it shows from side to side, its breadth is a ruler too.
"""

import cv2
import numpy as np

from skin3d_tf.config import BOX_MARGIN_PX, DETECTOR_MM_PER_PIXEL, Config
from skin3d_tf.detection.boxes import sizes
from skin3d_tf.detection.search import rough_boxes_in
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
BREADTH_MM = 160.0  # a head's or a thigh's. A trunk is broader, and has spots enough
BREADTH_PROBE_PX = 128
SAME_HUE = 0.22  # in log colour, from the skin in the picture's middle
MOST_SKIN_AT_A_SIDE = 0.3  # of a picture's edge, if the part ends short of it
LEAST_BREADTH_PX = 250  # a narrower head would show no lesion, so that is more likely a lesion itself
BEYOND_DOUBT = 0.9
CLOSE_UP_SHARE = 1 / 8  # of the skin's breadth: a wider lesion is what the picture is of


def _breadth_px(image: np.ndarray) -> float | None:
    """The width of the broadest skin. None unless it ends short of two opposite edges of the picture."""
    zoom = min(1, BREADTH_PROBE_PX / max(image.shape[:2]))
    red, green, blue = np.log(resized(image, zoom) + np.float32(8)).transpose(2, 0, 1)
    hues = np.dstack([red - green, green - blue])
    height, width = red.shape
    usual = np.median(hues[height // 3 : height - height // 3, width // 3 : width - width // 3], (0, 1))
    skin = (np.linalg.norm(hues - usual, axis=2) < SAME_HUE) & (hues[..., 0] > usual[0] / 2)
    at_edges = min(skin[[0, -1]].mean(1).max(), skin[:, [0, -1]].mean(0).max())
    if at_edges > MOST_SKIN_AT_A_SIDE or not skin.any():
        return None
    outlines = cv2.findContours(skin.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    whole = cv2.drawContours(np.zeros_like(skin, np.uint8), outlines, -1, 1, cv2.FILLED)  # with its eyes and its moles
    return 2 * float(cv2.distanceTransform(np.pad(whole, 1), cv2.DIST_L2, 5).max()) / zoom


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
    found = rough_boxes_in(probe, config)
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
    breadth_px = (_breadth_px(probe) or 0) / zoom
    widest_px = diameters_px[found.scores > BEYOND_DOUBT].max(initial=0)
    if breadth_px > max(LEAST_BREADTH_PX, widest_px / CLOSE_UP_SHARE):
        guess = max(guess, BREADTH_MM / breadth_px)
    finest = min(USUAL_MM_PER_PIXEL, CLOSEST_VIEW_MM / long_side)
    coarsest = min(DETECTOR_MM_PER_PIXEL, WIDEST_VIEW_MM / long_side)
    return float(np.clip(guess, finest, coarsest))
