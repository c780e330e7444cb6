"""Crops of total-body photography that are centred on a lesion, and tiles of it, outlined by a model of the skin.

A crop has no outline. The skin's colour is fitted at its border, and the lesion is what differs in its middle.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from skin3d_tf.synthesis.drawing import blur

CROP_MM = 15.0  # SLICE-3D's
TILE_MM_PER_PIXEL = 0.1  # iToBoS's
CROP_PX = 64
MM_PER_PIXEL = CROP_MM / CROP_PX  # of everything here, and finer than any scene
RADII_MM = np.geomspace(0.8, 6.0, 12)
BORDER_MM = 6.0  # from this distance on, a crop shows skin
TAGGED_MM = 1.3  # a clinician placed the middle of a malignant crop, so this much around it is lesion
# The lengths below are differences of log colour, in which 0.01 is about one percent.
INVISIBLE = 0.04  # a lesion that differs from its skin by less cannot be seen in its crop
PLAINLY_LESION = 0.2  # what differs by more is inside the outline, however much darker the core is
SPOT = 0.1  # another spot that stands out by more could be a lesion
# A spot's plainness is its diameter in millimetres times its contrast. Five in six of SLICE-3D's benign lesions are
# plain. By the counts of iToBoS's tiles, its annotators passed over freckles. Between the two, a spot is unlabelled.
PLAIN_MM = 0.57
FRECKLE_MM = 0.46
# Darkness, redness and yellowness. Light changes the first alone, so the other two count for more.
OPPONENT = np.array([[-1 / 3, -1 / 3, -1 / 3], [1.3, -1.3, 0], [0, 0.9, -0.9]], "f4")

OFFSETS_MM = MM_PER_PIXEL * (np.indices((CROP_PX, CROP_PX), "f4") - (CROP_PX - 1) / 2)
DISTANCE_MM = np.hypot(*OFFSETS_MM)


@dataclass(frozen=True, eq=False)
class Crop:
    """`gain` is the crop divided by its skin, whose colour is `tone`. `spots` masks the other, unlabelled spots.

    `lesion` masks the middle one, and is empty if none can be seen. A `malignant` one counts however faint it is.
    """

    gain: np.ndarray
    tone: np.ndarray
    lesion: np.ndarray
    spots: np.ndarray
    malignant: bool

    @cached_property
    def plainness_mm(self) -> float:
        return _plainness_mm(np.log(self.gain[self.lesion])) if self.lesion.any() else 0.0

    @property
    def shows_skin(self) -> bool:
        """False where the border holds the backdrop or clothes, so that the labels cannot be trusted."""
        return bool((self.gain[DISTANCE_MM > BORDER_MM].mean(1) < 0.35).mean() < 0.08)


@dataclass(frozen=True, eq=False)
class Tile:
    """A photograph from 0 to 1, with masks of its `skin` and of its unlabelled `spots`."""

    image: np.ndarray
    skin: np.ndarray
    spots: np.ndarray


def log_colour(image: np.ndarray) -> np.ndarray:
    return np.log((image.astype("f4") + 4) / 259)


def _plainness_mm(differences: np.ndarray) -> float:
    """Of a spot whose pixels differ from the skin by these log colours (k, 3)."""
    diameter_mm = 2 * np.sqrt(len(differences) / np.pi) * MM_PER_PIXEL
    return float(diameter_mm * np.linalg.norm(OPPONENT @ differences.mean(0)))


def _shaven(image: np.ndarray) -> np.ndarray:
    """Without lines as thin as a hair."""
    return cv2.medianBlur(cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((2, 2), np.uint8), anchor=(0, 0)), 3)


def _skin_plane(colour: np.ndarray) -> np.ndarray:
    """The log colour of the border's skin, under a slope of light."""
    design = np.dstack([np.ones_like(DISTANCE_MM), *OFFSETS_MM])
    border = DISTANCE_MM > BORDER_MM
    plane = np.broadcast_to(np.median(colour[border], 0), colour.shape)
    for _ in range(3):
        misses = np.linalg.norm((colour - plane) @ OPPONENT.T, axis=2)
        usual = border & (misses <= np.percentile(misses[border], 65))
        plane = design @ np.linalg.lstsq(design[usual], colour[usual], rcond=None)[0]
    return plane


def _best_disc(detail: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The radius at which the middle differs most from the ring around it, and the colours of both."""
    discs = []
    for radius in RADII_MM:
        inside = detail[radius > DISTANCE_MM].mean(0)
        around = np.median(detail[(1.2 * radius < DISTANCE_MM) & (1.7 * radius + 0.7 > DISTANCE_MM)], 0)
        darker_or_redder = (inside - around)[:2].sum() > 0
        evidence = np.linalg.norm(inside - around) * radius**0.45 * (1 if darker_or_redder else 0.5)
        discs.append((evidence, radius, inside, around))
    return max(discs, key=lambda disc: disc[0])[1:]


def _middle_lesion(detail: np.ndarray) -> np.ndarray:
    radius, inside, around = _best_disc(detail)
    contrast = np.linalg.norm(inside - around)
    if contrast < INVISIBLE:
        return np.zeros(DISTANCE_MM.shape, bool)
    disc = radius > DISTANCE_MM
    depth = blur((detail - around) @ ((inside - around) / contrast), max(0.7, 0.15 * radius / MM_PER_PIXEL))
    level = min(0.45 * np.percentile(depth[disc], 70), PLAINLY_LESION)
    pieces = ndimage.label((depth > level) & (1.8 * radius + 0.6 > DISTANCE_MM))[0]
    votes = np.bincount(pieces[disc], minlength=2)[1:]
    if not votes.any():
        return disc
    return ndimage.binary_fill_holes(np.isin(pieces, 1 + np.flatnonzero(votes > 0.3 * votes.max())))


def _spots(colour: np.ndarray) -> np.ndarray:
    """Round things of up to five millimetres that are darker or redder than their skin, and plainer than a freckle."""
    pigment = blur(colour @ (OPPONENT[0] + 0.5 * OPPONENT[1]), 0.3 / MM_PER_PIXEL)
    reach = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (25, 25))
    standing_out = np.minimum(
        pigment - blur(pigment, 2.5 / MM_PER_PIXEL), cv2.morphologyEx(pigment, cv2.MORPH_TOPHAT, reach)
    )
    core = cv2.morphologyEx((standing_out > SPOT).astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    _, pieces, extents, _ = cv2.connectedComponentsWithStats(core)
    longest = extents[:, 2:4].max(1)
    compact = np.flatnonzero((extents[:, 4] > 0.3 * longest**2) & (longest * MM_PER_PIXEL < 7))
    detail = colour - blur(cv2.morphologyEx(blur(colour, 3), cv2.MORPH_CLOSE, reach), 3)
    detail -= np.median(detail, (0, 1))
    return np.isin(
        pieces, [piece for piece in compact if piece and _plainness_mm(detail[pieces == piece]) > FRECKLE_MM]
    )


def outline_crop(photograph: np.ndarray, *, malignant: bool = False) -> Crop:
    """Label a uint8 square of `CROP_MM` whose middle is a lesion."""
    image = cv2.resize(photograph, (CROP_PX, CROP_PX), interpolation=cv2.INTER_AREA)
    colour = log_colour(_shaven(image))
    lesion = _middle_lesion((colour - _skin_plane(colour)) @ OPPONENT.T)
    lesion |= malignant & lesion.any() & (DISTANCE_MM < TAGGED_MM)
    skin = _skin_plane(log_colour(image))
    spots = _spots(colour) & ~ndimage.binary_dilation(lesion, iterations=3)
    gain = np.exp(log_colour(image) - skin).astype("f4")
    return Crop(gain, np.exp(skin.mean((0, 1))), lesion, spots, malignant)


def outline_tile(photograph: np.ndarray) -> Tile:
    """Label a uint8 image of `TILE_MM_PER_PIXEL` whose lesions have no boxes."""
    zoom = TILE_MM_PER_PIXEL / MM_PER_PIXEL
    image = cv2.resize(photograph, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    red, _, blue = cv2.split(blur(image.astype("f4") / 255, 2))
    skin = (red > 0.2) & (red > 1.15 * blue)
    return Tile(image.astype("f4") / 255, skin, _spots(log_colour(_shaven(image))) & ndimage.binary_fill_holes(skin))
