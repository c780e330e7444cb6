"""Generated freckled skin that can be photographed or scanned again and again, with known lesions."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from skin3d_tf import follow
from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.lesions.measure import measure_in_photograph
from skin3d_tf.methods import method_of
from skin3d_tf.results import detect
from skin3d_tf.skin.images import read_image
from tests.samples import SKIN

SIDE_MM, PIXEL_MM = 260, 0.25
BROWN = np.array([0.45, 0.58, 0.62])  # the share of each channel that a full-strength spot takes away
MOLES = {(x, y): 4.0 for x in (70, 110, 150, 190) for y in (80, 130, 180)}


def skin(moles=MOLES, seed=0, rings=(), colours=None):
    """A square of skin as float RGB. `moles` gives a diameter for each (x, y), all in millimetres."""
    rng = np.random.default_rng(seed)
    image = np.full((round(SIDE_MM / PIXEL_MM),) * 2 + (3,), SKIN, "f4")

    def disc(centre, diameter, colour, thickness=-1):
        at = np.rint(16 * (np.array(centre) / PIXEL_MM - 0.5)).astype(int).tolist()
        cv2.circle(image, at, round(8 * diameter / PIXEL_MM), [float(value) for value in colour], thickness, shift=4)

    for centre in rng.uniform(0, SIDE_MM, (520, 2)):
        size, strength = rng.uniform([1.2, 0.1], [2.6, 0.45])
        if np.linalg.norm(centre - list(MOLES), axis=1).min() > 9:
            disc(centre, size, SKIN * (1 - strength * BROWN))
    for centre, diameter in moles.items():
        disc(centre, diameter, (colours or {}).get(centre, SKIN * (1 - BROWN)))
    for centre in rings:
        disc(centre, 15, (40, 35, 90), 5)
    return cv2.GaussianBlur(image, (0, 0), 1)


def plain_skin(moles=MOLES, seed=0, tone=SKIN):
    """Likewise without freckles, but with pores."""
    side = round(SIDE_MM / PIXEL_MM)
    pores = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(side, side)).astype("f4"), (0, 0), 1.3)
    image = np.array(tone, "f4") * (1 + 0.03 * pores / pores.std())[..., None]
    for centre, diameter in moles.items():
        at = np.rint(np.array(centre) / PIXEL_MM).astype(int).tolist()
        cv2.circle(image, at, round(diameter / 2 / PIXEL_MM), (tone * (1 - BROWN)).tolist(), -1, cv2.LINE_AA)
    return image


def view(angle=0.0, zoom=1.0, shift=(0, 0), lean=0.0):
    """(3, 3): from the skin's millimetres to the pixels of a photograph that is 900 wide."""
    cos, sin = zoom * np.array([np.cos(angle), np.sin(angle)]) / PIXEL_MM
    centred = np.array([[1, 0, -SIDE_MM / 2 - shift[0]], [0, 1, -SIDE_MM / 2 - shift[1]], [0, 0, 1]])
    return np.array([[1, 0, 450], [0, 1, 450], [0, 0, 1]]) @ [[cos, -sin, 0], [sin, cos, 0], [lean, 0, 1]] @ centred


def pixels(camera, points_mm):
    return cv2.perspectiveTransform(np.array([points_mm], float), camera)[0]


def photograph(path, image, camera, blur_px=0.7, light=(1, 1, 1), seed=0):
    centres = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    matrix = np.linalg.inv(centres) @ camera @ np.diag([PIXEL_MM, PIXEL_MM, 1]) @ centres
    seen = cv2.GaussianBlur(cv2.warpPerspective(image, matrix, (900, 900), borderValue=(90, 120, 160)), (0, 0), blur_px)
    seen = seen * light * np.linspace(0.9, 1.05, 900)[:, None]
    seen += np.random.default_rng(seed).normal(0, 1.5, (900, 900, 1))
    Image.fromarray(seen.clip(0, 255).astype(np.uint8)).save(path, quality=92)
    return path


def boxes(camera, moles):
    """Those that the photograph holds, with the detector's margin."""
    found = []
    for centre, diameter in moles.items():
        middle, edge = pixels(camera, [centre, np.add(centre, [diameter / 2 + 1, 0])])
        if (np.abs(middle - 450) < 430).all():
            half = np.linalg.norm(edge - middle)
            found.append([*(middle - half), *(middle + half)])
    return found


def detect_as(patch, paths, lists):
    """Stand in for the detector, which then finds each list of boxes in its photograph."""
    known = {read_image(Path(path)).tobytes(): own for path, own in zip(paths, lists)}

    def find(image, mm_per_pixel):
        own = known[image.tobytes()]
        lesions = [Lesion(str(k), "detector", 0.9, 0, list(map(float, box))) for k, box in enumerate(own, 1)]
        return [measure_in_photograph(lesion, image, mm_per_pixel, 4) for lesion in lesions]

    def method(config):
        return replace(method_of(config), find_in_photograph=find, finder_identity=repr(lists))

    for module in (follow, detect):
        patch.setattr(module, "method_of", method)
