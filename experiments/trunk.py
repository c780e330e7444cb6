"""A generated trunk: a cylinder of skin, photographed from any side. Every pixel's place on the skin is known."""

from dataclasses import dataclass

import cv2
import numpy as np

from skin3d_tf.synthesis.drawing import Random, to_bytes
from skin3d_tf.synthesis.stamps import DIAMETER_PX, SIDE_PX, Stamp

SKIN_PX = 2560  # around the trunk, and as high
TEXEL_MM = 0.3
AROUND_MM = SKIN_PX * TEXEL_MM
RADIUS_MM = AROUND_MM / (2 * np.pi)
WALL = (0.6, 0.67, 0.75)


def add_lesion(image: np.ndarray, stamp: Stamp, centre_px: np.ndarray, diameter_px: float) -> None:
    """On a float RGB image."""
    zoom = diameter_px / DIAMETER_PX
    gain = cv2.GaussianBlur(np.ascontiguousarray(stamp.layers[..., :3]), (0, 0), 0.4 / zoom)
    into = np.c_[zoom * np.eye(2), centre_px - 0.5 - zoom * (SIDE_PX - 1) / 2]
    image *= cv2.warpAffine(gain, into, image.shape[1::-1], borderValue=(1, 1, 1))


@dataclass(frozen=True)
class View:
    """From far away, `turn` radians around the trunk, with the middle of the picture at `height_mm`."""

    turn: float
    height_mm: float
    mm_per_pixel: float = 0.3
    size_px: tuple[int, int] = (1200, 1600)

    def on_skin(self, pixels: np.ndarray) -> np.ndarray:
        """(..., 2): millimetres around and down the trunk, for x and y. NaN beside it."""
        across, down = np.moveaxis((pixels - np.divide(self.size_px, 2)) * self.mm_per_pixel, -1, 0)
        angles = np.arcsin(np.where(np.abs(across) < RADIUS_MM, across / RADIUS_MM, np.nan))
        return np.stack([(self.turn + angles) * RADIUS_MM % AROUND_MM, self.height_mm + down], -1)

    def photograph(self, skin: np.ndarray, rng: Random) -> np.ndarray:
        """Of an RGB `skin` from 0 to 1, of `SKIN_PX` a side. It darkens towards its edges, and has a camera's noise."""
        places = self.on_skin(np.dstack(np.meshgrid(*map(np.arange, self.size_px))) + 0.5)
        facing = np.cos(places[..., :1] / RADIUS_MM - self.turn)
        texels = (np.nan_to_num(places) / TEXEL_MM - 0.5).astype("f4")
        seen = cv2.remap(skin, texels[..., 0], texels[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        image = np.where(np.isnan(facing), WALL, seen * (0.7 + 0.3 * facing) * rng.uniform(0.92, 1.05))
        return to_bytes(cv2.GaussianBlur(image, (0, 0), 0.8) + rng.normal(0, 0.006, facing.shape))
