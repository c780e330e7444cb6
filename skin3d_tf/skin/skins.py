"""A scan or a photograph as one thing: skin with places on it, which can be laid flat. Lengths are in millimetres."""

from dataclasses import dataclass
from typing import Protocol
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from skin3d_tf.skin.atlas import sample
from skin3d_tf.skin.lines import shaven
from skin3d_tf.skin.scans import BodyScan, Photograph
from skin3d_tf.skin.spots import find_spots

FINEST_MM = 0.22  # a pixel of a photograph is no smaller than this when it is sampled, so that patches do not alias
# Pigment is this much redder than blue, and most cloth and walls are not. Where few spots are, the picture is grey.
WARMER = 1.08
LEAST_PIGMENT_SHARE = 0.1
TOWARDS_CAMERA = (0.0, 0.0, -1.0)  # x runs right and y down, so z runs away
RESOLVES_HAIR_MM = 0.35  # in a coarser texel, hair is only a grain
_SHAVEN: WeakKeyDictionary[Photograph, dict[float, np.ndarray]] = WeakKeyDictionary()  # by the scale


class Skin(Protocol):
    """Points and normals are (k, 3)."""

    @property
    def coloured(self) -> bool:
        """Whether it has a texture, without which `patches` are black and there are no `spots`."""

    def closest(self, points: np.ndarray) -> np.ndarray:
        """The points, brought onto the skin."""

    def normals(self, points: np.ndarray) -> np.ndarray:
        """Outwards."""

    def shows(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Whether anything was captured where skin is expected at these points, facing this way."""

    def patches(self, points: np.ndarray, steps: np.ndarray, side: int, *, hair: bool = True) -> np.ndarray:
        """As `Atlas.patches`. Without `hair`, a photograph's is painted over; a scan seldom resolves any."""

    def spots(self) -> tuple[np.ndarray, np.ndarray]:
        """The points of all small dark spots, and their darkness."""


@dataclass(frozen=True, eq=False)
class ScannedSkin:
    """The `Skin` of a scan."""

    scan: BodyScan
    mm_per_unit: float

    @property
    def coloured(self) -> bool:
        return self.scan.atlas(self.mm_per_unit) is not None

    def closest(self, points: np.ndarray) -> np.ndarray:
        return self.scan.surface.closest(points / self.mm_per_unit).points * self.mm_per_unit

    def normals(self, points: np.ndarray) -> np.ndarray:
        return self.scan.normals(points / self.mm_per_unit)

    def shows(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        return self.scan.shows(points / self.mm_per_unit, normals, self.mm_per_unit)

    def patches(self, points: np.ndarray, steps: np.ndarray, side: int, *, hair: bool = True) -> np.ndarray:
        if atlas := self.scan.atlas(self.mm_per_unit):
            return atlas.patches(points / self.mm_per_unit, steps / self.mm_per_unit, side)
        return np.zeros((len(points), side, side, 3), np.uint8)

    def spots(self) -> tuple[np.ndarray, np.ndarray]:
        found = [np.empty((0, 4))]
        if atlas := self.scan.atlas(self.mm_per_unit):
            for sheet in atlas.sheets:
                texel_mm = atlas.usual_texel(sheet) * self.mm_per_unit
                image = shaven(sheet.image, texel_mm) if texel_mm < RESOLVES_HAIR_MM else sheet.image
                pixels, darkness = find_spots(image, texel_mm)
                hits = atlas.to_surface(sheet, pixels)
                found.append(np.c_[hits.points * self.mm_per_unit, darkness][hits.distances < 0.1])
        table = np.vstack(found)
        return table[:, :3], table[:, 3]


@dataclass(frozen=True, eq=False)
class PhotographedSkin:
    """The `Skin` of a photograph, which lies in the plane z = 0. `mm_per_pixel` may be a rough guess."""

    photograph: Photograph
    mm_per_pixel: float
    coloured = True

    @property
    def _reduction(self) -> int:
        return int(np.clip(FINEST_MM / self.mm_per_pixel + 0.5, 1, min(self.photograph.image.shape[:2])))

    @property
    def _shaven(self) -> np.ndarray:
        kept = _SHAVEN.setdefault(self.photograph, {})
        if self.mm_per_pixel not in kept:
            image = self.photograph.reduced(self._reduction)
            kept[self.mm_per_pixel] = shaven(image, self.mm_per_pixel * self._reduction)
        return kept[self.mm_per_pixel]

    def closest(self, points: np.ndarray) -> np.ndarray:
        return points * [1, 1, 0]

    def normals(self, points: np.ndarray) -> np.ndarray:
        return np.tile(TOWARDS_CAMERA, (len(points), 1))

    def shows(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        pixels = points[:, :2] / self.mm_per_pixel
        return ((pixels >= 0) & (pixels < self.photograph.image.shape[1::-1])).all(1)

    def patches(self, points: np.ndarray, steps: np.ndarray, side: int, *, hair: bool = True) -> np.ndarray:
        corners = points - steps.sum(1) * (side - 1) / 2
        maps = np.dstack([steps[:, 0], steps[:, 1], corners])[:, :2] / (self.mm_per_pixel * self._reduction)
        maps[:, :, 2] -= 0.5  # OpenCV has a pixel's centre at a whole number
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        image = self.photograph.reduced(self._reduction) if hair else self._shaven
        found = [cv2.warpAffine(image, own, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE) for own in maps]
        pixels = maps @ np.vstack([np.indices((side, side))[::-1].reshape(2, -1), np.ones(side**2)]) + 0.5
        in_frame = ((pixels >= 0) & (pixels <= np.array(image.shape[1::-1])[:, None])).all(1)
        return np.array(found, np.uint8).reshape(-1, side, side, 3).clip(1) * in_frame.reshape(-1, side, side, 1)

    def spots(self) -> tuple[np.ndarray, np.ndarray]:
        pixel_mm = self.mm_per_pixel * self._reduction
        image = self._shaven
        pixels, darkness = find_spots(image, pixel_mm)
        red, green, blue = sample(image, pixels).T
        pigment = (red >= green) & (red >= WARMER * blue)
        if pigment.sum() > LEAST_PIGMENT_SHARE * len(pixels):
            pixels = pixels[pigment]
            darkness = darkness[pigment]
        return np.c_[pixels * pixel_mm, np.zeros(len(pixels))], darkness
