"""Search one picture at one scale: the screen marks places, and the detector looks at each, more often if in doubt."""

from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from skin3d_tf.config import Config
from skin3d_tf.detection.boxes import Found, averaged, centres, joined, sizes, suppress
from skin3d_tf.detection.gutters import without_gutters
from skin3d_tf.detection.looks import LOOK_TILE_PX, VIEW_COUNT, WIDE_TILE_PX, Look, looked_at, side_for
from skin3d_tf.detection.runner import tile_detector
from skin3d_tf.detection.screen_marks import SCREEN_TILE_PX, STRIDE_PX, USUAL_SIDE_PX
from skin3d_tf.detection.tiles import TileDetector, Tiling, find_boxes
from skin3d_tf.detection.views import VIEWS

SCREEN_TILING = Tiling(SCREEN_TILE_PX, overlap_px=32, max_iou=0.4)
# These were set against searches of all the skin: of the validation crops, of portraits and of freckled backs.
# The odds are shares of those that a lesion needs.
MARKED_ODDS = 1 / 7  # what the screen must give a place of the usual size. A larger one's mark is spread thinner
MOST_SPREAD = 2.0
AGREED_ODDS = 1 / 2.5  # with less from the screen, a lesion must show in a wide look too
DOUBT_ODDS = 5.0  # a score within this factor is in doubt
WIDTHS_IN_A_LOOK = 2.5
WIDTHS_IN_A_WIDE_LOOK = 3.0
LEAST_WIDE_LOOK_PX = 128
WIDEST_FIRST_LOOK_PX = 128
LEAST_FURTHER_LOOK_PX = 64
FILLS_A_LOOK = 0.55  # a wider box may be the look itself, which differs from those beside it
FURTHER_PIXELS = 4 * LOOK_TILE_PX**2  # shared among the places in doubt. Each gets at least one further view
CROWDED = 4  # with looks of this many times its area, as on dotted cloth, the picture itself is searched
TRUSTED_PX = 22  # the screen takes a wider shadow or lock of hair for a lesion too often
BAND_PX = 128  # places are taken band by band, so that like skin lies side by side in a tile


def odds(scores: np.ndarray | float) -> np.ndarray:
    return scores / np.maximum(1 - scores, 1e-6)


def marked(screen: TileDetector, image: np.ndarray, border: int, used: np.ndarray | None = None) -> Found:
    """The screen's rough boxes. `used` is as for `find_boxes`, and without it the picture gets a rim of `border`."""
    if used is not None:
        return find_boxes(lambda tile: screen(without_gutters(tile)), np.maximum(image, 1), SCREEN_TILING, used)
    marks = find_boxes(screen, VIEWS[0].of(image, border), SCREEN_TILING)
    return VIEWS[0].undone(marks, image, STRIDE_PX)  # a lesion on the frame may get its mark in the cell beyond it


@dataclass(frozen=True)
class ScreenedSearch:
    """A search for boxes that are `least_px` wide, and get `needed_odds` from the detector.

    It is `steady` if a place in doubt gets the mean of several views. `border` is how OpenCV extends the picture.
    """

    screen: TileDetector
    config: Config
    needed_odds: float
    least_px: float = 0.0
    steady: bool = False
    border: int = cv2.BORDER_CONSTANT

    def _looked_at(self, image: np.ndarray, looks: list[Look]) -> list[Found]:
        if not looks:
            return []
        wide, narrow = (tile_detector(self.config.model, side) for side in (WIDE_TILE_PX, LOOK_TILE_PX))
        return looked_at(image, looks, self.border, wide, narrow)

    def _places(self, image: np.ndarray, used: np.ndarray | None) -> Found:
        """What the screen marks clearly enough."""
        places = marked(self.screen, image, self.border, used)
        widths = sizes(places.boxes).max(1)
        likely = odds(places.scores) * (widths / USUAL_SIDE_PX).clip(1, MOST_SPREAD) >= MARKED_ODDS * self.needed_odds
        places = places[likely & (widths >= self.least_px)]
        x, y = centres(places.boxes).T
        return places[np.lexsort((x, y // BAND_PX))]

    def _wide_look(self, look: Look, found: Found, screened: float) -> Look | None:
        """A look with more skin around the place, if what the first found or missed may be due to its narrowness."""
        shares = odds(found.scores) / self.needed_odds
        screens_share = odds(screened) / self.needed_odds
        widest = sizes(found.boxes[shares > 1 / (DOUBT_ODDS if self.steady else 1)]).max(initial=0)
        disputed = (shares >= 1).any() and screens_share < AGREED_ODDS
        overlooked = not (shares >= 1).any() and screens_share >= 1 and look.width_px >= USUAL_SIDE_PX
        if overlooked:
            widest = max(widest, look.width_px)
        elif not disputed and widest < FILLS_A_LOOK * look.side_px:
            return None
        side_px = side_for(max(WIDTHS_IN_A_WIDE_LOOK * widest, LEAST_WIDE_LOOK_PX))
        return look._replace(side_px=side_px) if side_px > look.side_px else None

    def _steadied(self, image: np.ndarray, looks: list[Look], finds: list[Found]) -> list[Found]:
        """The finds, with the mean of several views for each that is in doubt."""
        doubted = {
            number: look._replace(side_px=max(look.side_px, LEAST_FURTHER_LOOK_PX))
            for number, (look, found) in enumerate(zip(looks, finds))
            if (np.abs(np.log(odds(found.scores) / self.needed_odds)) < np.log(DOUBT_ODDS)).any()
        }
        pixels = sum(look.side_px**2 for look in doubted.values())
        views = range(1, 1 + np.clip(FURTHER_PIXELS // max(pixels, 1), 1, VIEW_COUNT - 1))
        further = iter(
            self._looked_at(image, [look._replace(view=view) for look in doubted.values() for view in views])
        )
        return [
            averaged([found, *islice(further, len(views))], self.config.max_iou) if number in doubted else found
            for number, found in enumerate(finds)
        ]

    def _judged(self, image: np.ndarray, places: Found, used: np.ndarray | None) -> Found:
        """The detector's boxes at the places."""
        widths = sizes(places.boxes).max(1)
        sides = [side_for(min(WIDTHS_IN_A_LOOK * width, WIDEST_FIRST_LOOK_PX)) for width in widths]
        if np.square(sides).sum() > CROWDED * max(image.shape[0] * image.shape[1], WIDE_TILE_PX**2):
            tiling = Tiling(WIDE_TILE_PX, self.config.overlap_px, self.config.max_iou)
            return find_boxes(tile_detector(self.config.model, WIDE_TILE_PX), image, tiling, used)
        looks = list(map(Look, centres(places.boxes), widths, sides))
        finds = self._looked_at(image, looks)
        wider = {number: look for number, look in enumerate(map(self._wide_look, looks, finds, places.scores)) if look}
        for number, found in zip(wider, self._looked_at(image, list(wider.values()))):
            looks[number] = wider[number]
            finds[number] = found
        found = joined(self._steadied(image, looks, finds) if self.steady else finds)
        size = np.array(image.shape[1::-1])
        inside = (np.abs(centres(found.boxes) - size / 2) < size / 2 + 1).all(1)
        return suppress(Found(found.boxes.clip(0, np.tile(size, 2)), found.scores)[inside], self.config.max_iou)

    def __call__(self, image: np.ndarray, used: np.ndarray | None = None) -> Found:
        return self._judged(image, self._places(image, used), used)

    def roughly(self, image: np.ndarray) -> Found:
        """What the screen is sure of. The detector judges only the wide places."""
        places = self._places(image, None)
        places = places[odds(places.scores) >= self.needed_odds]
        wide = sizes(places.boxes).max(1) > TRUSTED_PX
        return joined([places[~wide], self._judged(image, places[wide], None)])
