"""Find a close-up's place in an overview, which is too coarse to show the same grain.

The close-up's lesion is one of the overview's. About the right one, the freckles and the mottling around both agree.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import fft

from skin3d_tf.skin.atlas import covered
from skin3d_tf.skin.skins import WARMER, PhotographedSkin
from skin3d_tf.tracking.close_ups import BEYOND_ITS_EDGE
from skin3d_tf.tracking.register.picture import warp_of
from skin3d_tf.tracking.register.ties import Ties
from skin3d_tf.tracking.register.warp import Warp
from skin3d_tf.tracking.stages import Side

# Lengths are in the pixels of patches about the two lesions, in which those have one size.
STEP_MM = 0.35  # of the close-up's skin
NEAREST_PX, FARTHEST_PX = 8, 72
MOTTLE_PX = (3, 15)  # the sides of the means between which it lies
EVENED_PX = 29  # the one over which its contrast is evened, so that a pen line counts no more than a freckle
QUIETEST = 0.01  # in log brightness
RINGS, TURNS = 64, 192
RING_STEP = np.log(FARTHEST_PX / NEAREST_PX) / RINGS
ZOOM_RINGS = 12  # each way: the two sizes of one lesion differ by under a half
# A slant squeezes the overview's skin. These stand for those up to 45 degrees, in any direction.
SQUEEZES = [(0.0, 0.0), *((0.07, k * np.pi / 4) for k in range(4)), *((0.14, k * np.pi / 8) for k in range(8))]
MOST_CANDIDATES = 40  # of an overview's lesions, the most striking
REFINED = 3
FITTING_ROUNDS = 12
LEAST_SKIN_PX = 2500
# Fisher's z times the root of the pixels. On a real back the right place had 78 or more, and no wrong one over 50.
PROVING = 65.0
ANCHORS_APART_PX = 10


@dataclass(frozen=True, eq=False)
class _Patch:
    """The skin about a lesion: its `mottle`, which is 0 where no `skin` shows. `centre` is in its picture."""

    mottle: np.ndarray
    skin: np.ndarray
    centre: np.ndarray
    step_mm: float

    @classmethod
    def of(cls, side: Side, lesion: int, step_mm: float, half_px: int) -> "_Patch":
        centre = side.sites.points[lesion]
        patch = side.skin.patches(centre[None], np.eye(3)[None, :2] * step_mm, 2 * half_px + 1, hair=False)[0]
        red, green, blue = cv2.split(patch.astype("f4"))
        skin = cv2.erode((covered(patch) & (red > green) & (red >= WARMER * blue)).view(np.uint8), np.ones((5, 5)))
        cv2.circle(skin, (half_px, half_px), round(BEYOND_ITS_EDGE * side.diameters[lesion] / step_mm), 0, -1)
        weights = skin.astype("f4")

        def mean(layer: np.ndarray, side_px: int) -> np.ndarray:
            box = side_px, side_px
            total, weight = (cv2.blur(cv2.blur(own, box), box) for own in (layer * weights, weights))
            return total / (weight + 1e-4)

        brightness = np.log(green + blue + 16)
        mottle = mean(brightness, MOTTLE_PX[0]) - mean(brightness, MOTTLE_PX[1])
        return cls(
            weights * mottle / np.sqrt(mean(mottle**2, EVENED_PX).clip(0) + QUIETEST**2), skin, centre[:2], step_mm
        )

    @property
    def middle(self) -> np.ndarray:
        return np.full(2, len(self.skin) // 2)

    def at(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mottle at `offsets` (k, 2) from its middle, and whether skin shows there."""
        x, y = (offsets + self.middle).T.astype("f4")[:, None]
        mottle, skin = (cv2.remap(layer, x, y, cv2.INTER_LINEAR)[0] for layer in (self.mottle, self.skin))
        return mottle, skin > 0

    def unrolled(self, rings: np.ndarray, squeeze: np.ndarray) -> np.ndarray:
        """(rings, turns): a zoom and a turn only shift it. Each sample is weighted by the area that it stands for."""
        radii = NEAREST_PX * np.exp(RING_STEP * rings)
        places = np.outer(radii, np.exp(2j * np.pi * np.arange(TURNS) / TURNS))
        pixels = (np.dstack([places.real, places.imag]) @ squeeze + self.middle).astype("f4")
        return cv2.remap(self.mottle, pixels[..., 0], pixels[..., 1], cv2.INTER_LINEAR) * radii[:, None].astype("f4")


def _turning(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def _squeezing(amount: float, angle: float) -> np.ndarray:
    return _turning(-angle) @ np.diag(np.exp([amount, -amount])) @ _turning(angle)


@dataclass(frozen=True, eq=False)
class Place:
    """Where a close-up may lie in an overview, and the `evidence` for that."""

    evidence: float
    warp: Warp


class CloseUp:
    """A close-up about its `subject`."""

    def __init__(self, side: Side, subject: int) -> None:
        self._diameter = side.diameters[subject]
        self._patch = _Patch.of(side, subject, STEP_MM, FARTHEST_PX)

    @cached_property
    def _spectra(self) -> np.ndarray:
        views = np.array([self._patch.unrolled(np.arange(RINGS), _squeezing(*own)) for own in SQUEEZES])
        views /= np.linalg.norm(views, axis=(1, 2), keepdims=True) + 1e-9
        return fft.rfft2(views, (RINGS + 2 * ZOOM_RINGS, TURNS)).conj()

    def _guess(self, other: _Patch) -> tuple[float, np.ndarray]:
        """The greatest likeness at any turn, zoom and slant; and the map (2, 2) that gives it."""
        unrolled = other.unrolled(np.arange(-ZOOM_RINGS, RINGS + ZOOM_RINGS), np.eye(2))
        likeness = fft.irfft(fft.ifft(self._spectra * fft.rfft2(unrolled), axis=1)[:, : 2 * ZOOM_RINGS + 1])
        energy = np.convolve((unrolled**2).sum(1), np.ones(RINGS), "valid")
        likeness /= np.sqrt(energy + 1e-9)[:, None]
        slant, ring, turn = np.unravel_index(likeness.argmax(), likeness.shape)
        similar = np.exp(RING_STEP * (ring - ZOOM_RINGS)) * _turning(2 * np.pi * turn / TURNS)
        return float(likeness.max()), np.linalg.inv(_squeezing(*SQUEEZES[slant])) @ similar

    def _refined(self, other: _Patch, guess: np.ndarray) -> Place:
        """The linear map and the shift that fit best, by inverse compositional steps (Baker and Matthews 2004)."""
        own = self._patch
        y, x = np.nonzero(own.skin)
        places = np.c_[np.c_[x, y] - own.middle, np.ones(len(x))]
        slopes = np.stack(np.gradient(own.mottle)[::-1], 2)[y, x]
        descent = np.linalg.pinv((places[:, :, None] * slopes[:, None]).reshape(-1, 6))
        frame = np.vstack([guess, [0, 0]])
        for _ in range(FITTING_ROUNDS):
            seen, shown = other.at(places @ frame)
            step = (descent @ (shown * (own.mottle[y, x] - seen))).reshape(3, 2)
            frame += step @ frame[:2]
        seen, shown = other.at(places @ frame)
        if shown.sum() < LEAST_SKIN_PX:
            return Place(0.0, Warp.empty())
        correlation = np.corrcoef(own.mottle[y, x][shown], seen[shown])[0, 1]
        places = places[shown & (x % ANCHORS_APART_PX == 0) & (y % ANCHORS_APART_PX == 0)]
        maps = np.tile(frame[:2] * other.step_mm / own.step_mm, (len(places), 1, 1))
        here, there = own.centre + places[:, :2] * own.step_mm, other.centre + places @ frame * other.step_mm
        warp = warp_of(Ties(here, there, maps, np.full(len(places), correlation)), 1, 1)
        return Place(float(np.arctanh(min(correlation, 0.99)) * np.sqrt(shown.sum())), warp)

    def places_in(self, overview: Side) -> list[Place]:
        """The likeliest few."""
        if np.count_nonzero(self._patch.skin) < LEAST_SKIN_PX:
            return []
        striking = [-size * one.measures.get("contrast", 0) for one, size in zip(overview.lesions, overview.diameters)]
        half_px = round(FARTHEST_PX * np.exp(RING_STEP * ZOOM_RINGS))
        patches = [
            _Patch.of(overview, lesion, STEP_MM * overview.diameters[lesion] / self._diameter, half_px)
            for lesion in np.argsort(striking)[:MOST_CANDIDATES]
        ]
        guesses = sorted(((*self._guess(patch), patch) for patch in patches), key=lambda own: -own[0])
        return [self._refined(patch, guess) for _, guess, patch in guesses[:REFINED]]

    def place_in(self, overview: Side) -> Warp:
        """From the close-up to an overview. Empty unless the skin proves it."""
        proven = [place for place in self.places_in(overview) if place.evidence >= PROVING]
        return max(proven, key=lambda place: place.evidence).warp if proven else Warp.empty()


def one_in_the_other(first: Side, second: Side, here: int | None, there: int | None) -> Warp:
    """From the first photograph to the second, of which the one with a subject, `here` or `there`, is a close-up."""
    if here is not None and isinstance(second.skin, PhotographedSkin):
        return CloseUp(first, here).place_in(second)
    if there is not None and isinstance(first.skin, PhotographedSkin):
        return CloseUp(second, there).place_in(first).reversed()
    return Warp.empty()
