"""Whole real photographs to train on: portraits, for their eyes, lips, ears and hair, and close-ups of one lesion.

Nobody has marked a portrait's moles. A spot that stands alone on even skin may be one, and is left unlabelled. The
corner of an eye and a nostril never stand alone.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from skin3d_tf.skin.images import read_image
from skin3d_tf.synthesis.crops import OPPONENT, log_colour
from skin3d_tf.synthesis.drawing import blur
from tf_meshcnn.app.reading.tables import read_table

PORTRAIT_MM_PER_PIXEL = 0.28  # the London Set's, whose pupils are about 225 pixels apart
HELD_OUT = slice(3, None, 6)  # of the people to train on, these validate, unless the table names some
DARK_COPIES = 3  # real dark skin is the scarcest
# Differences of log colour.
STANDS_OUT = 0.06
EVEN = 0.11
SAME_HUE = 0.2
WIDEST_SPOT_PX = 25  # 7 mm, and narrower than a nostril
ALONE = 0.55  # the skin around a spot varies by less than this share of the spot's own contrast


@dataclass(frozen=True, eq=False)
class Backdrop:
    """A uint8 photograph with masks: `skin` that can take a lesion, unlabelled `spots`, and its own `lesion`."""

    image: np.ndarray
    skin: np.ndarray
    spots: np.ndarray
    lesion: np.ndarray


def _disc(diameter_px: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter_px, diameter_px))


def _stands_alone(pigment: np.ndarray, spot: np.ndarray) -> bool:
    """Whether the ring around a spot is even, under a slope of light, and has nothing as dark as the spot."""
    away = cv2.distanceTransform((~spot).astype(np.uint8), cv2.DIST_L2, 3)
    ring = (away > 3) & (away < 10)
    design = np.dstack([np.ones(spot.shape), *np.indices(spot.shape)])
    detail = pigment - design @ np.linalg.lstsq(design[ring], pigment[ring], rcond=None)[0]
    return bool(np.percentile(detail[ring], 97) < ALONE * np.percentile(detail[spot], 80))


def lone_spots(image: np.ndarray) -> np.ndarray:
    """The mask of small, round things that are darker or redder than the even skin around them."""
    pigment = blur(log_colour(image) @ (OPPONENT[0] + 0.5 * OPPONENT[1]), 1.3)
    levels = np.rint(60 * pigment).clip(0, 255).astype(np.uint8)
    standing_out = pigment - cv2.medianBlur(levels, 2 * WIDEST_SPOT_PX - 9) / np.float32(60)
    spots = np.zeros(pigment.shape, bool)
    for level in (STANDS_OUT, 2 * STANDS_OUT, 4 * STANDS_OUT):
        _, pieces, extents, _ = cv2.connectedComponentsWithStats((standing_out > level).astype(np.uint8))
        longest = extents[:, 2:4].max(1)
        compact = (extents[:, 4] > np.maximum(0.4 * longest**2, 12)) & (longest <= WIDEST_SPOT_PX)
        for piece in np.flatnonzero(compact):
            left, top, width, height, _ = extents[piece]
            window = np.s_[max(top - 10, 0) : top + height + 10, max(left - 10, 0) : left + width + 10]
            spot = pieces[window] == piece
            spots[window] |= spot & _stands_alone(pigment[window], spot)
    return spots


def outline_portrait(image: np.ndarray) -> Backdrop:
    """Label a head that fills the middle of its picture. Skin is what is even, and has the hue of that middle."""
    colour = blur(log_colour(image), 2) @ OPPONENT.T
    height, width = image.shape[:2]
    usual = np.median(colour[height * 9 // 20 : height * 6 // 10, width * 4 // 10 : width * 6 // 10], (0, 1))
    same_hue = (np.linalg.norm(colour[..., 1:] - usual[1:], axis=2) < SAME_HUE) & (colour[..., 1] > 0.4 * usual[1])
    lit = colour[..., 0] < usual[0] + 0.6
    even = np.abs(colour[..., 0] - blur(colour[..., 0], 6)) < EVEN / 2
    skin = cv2.morphologyEx((same_hue & lit & even).astype(np.uint8), cv2.MORPH_CLOSE, _disc(3))
    skin = cv2.morphologyEx(skin, cv2.MORPH_OPEN, _disc(21))
    amid_skin = cv2.morphologyEx(skin, cv2.MORPH_CLOSE, _disc(WIDEST_SPOT_PX + 10)) & (blur(255 * skin, 12) > 110)
    spots = lone_spots(image) & (amid_skin > 0)
    return Backdrop(image, (skin > 0) & ~spots, spots, np.zeros_like(spots))


def holds_portraits(folder: Path) -> bool:
    return (folder / "index.csv").is_file() and any(folder.glob("*/*_front.jpg"))


def listed_portraits(folder: Path, split: str) -> list[tuple[Path, bool]]:
    """Each picture of a split, and whether its skin is dark. `index.csv` has `person`, who is a folder, and `split`."""
    rows = read_table(folder / "index.csv", ("person", "split")).rows
    splits = {row["person"]: row["split"].lower() for row in rows}
    if "val" not in splits.values():
        splits |= dict.fromkeys([person for person, own in splits.items() if own == "train"][HELD_OUT], "val")
    chosen = (row for row in rows if splits[row["person"]] == split)
    return [(path, row.get("dark") == "1") for row in chosen for path in sorted((folder / row["person"]).glob("*.jpg"))]


def read_portraits(folder: Path, split: str) -> list[Backdrop]:
    portraits = []
    for path, dark in listed_portraits(folder, split):
        portraits += [outline_portrait(read_image(path, upright=True))] * (DARK_COPIES if dark else 1)
    return portraits
