"""Bring two visits' patches to one light and one sharpness."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import cKDTree
from scipy.special import ndtri

from skin3d_tf.skin.skins import Skin
from skin3d_tf.tracking.register.warp import Columns, Sites, Warp
from tf_meshcnn.mesh.core import lengths, tangent_axes

# of 255, on every channel: black, and what JPEG makes of black beside an edge
UNTEXTURED = 3
RINGING = 30
SKIN_CELL_PX = 4  # the skin's own colour is worked out on cells of this size
GREY = np.full(3, 1 / 3)
FAINTEST_HUE = 0.03  # a lesion that differs less from its skin is taken to be dark
BARE_SHARE = 0.95  # of the brightness around it, from which a cell is bare skin
# the patches around spots, from which the optics are measured
SAMPLE_PX = 25
SAMPLE_STEP_MM = 0.5
SAMPLE_BLUR_MM = 0.6
FEWEST_SAMPLES = 5
NEAR_SAMPLES = 15
MOST_BLUR_MM2 = 4.0
# A line is at least this dark and this long, this many times longer than wide, and fades out over this distance.
FAINTEST_INK = 0.06
SHORTEST_INK_MM = 10.0
SLENDER = 4.0
INK_HALO_MM = 1.0
# in logarithms: beyond these, it is cloth, hair or deep shadow
OTHER_HUE = 0.17
OTHER_BRIGHTNESS = 0.6
NARROWEST_CLOTH = 1 / 6  # of a patch: a strap is wider than that, and a pen's line is not


def blurred(image: np.ndarray, variance_px: float) -> np.ndarray:
    """By a Gaussian of that variance, unless it is negligible or negative."""
    return cv2.GaussianBlur(image, (0, 0), float(np.sqrt(variance_px))) if variance_px > 0.05 else image


def radii(side: int) -> np.ndarray:
    """Each pixel's distance from the middle of a patch."""
    ticks = np.arange(side, dtype="f4") - (side - 1) / 2
    return np.hypot(ticks, ticks[:, None])


def robust_spread(values: np.ndarray) -> float:
    """The standard deviation of normal values, from the third that lie nearest their median. The rest may be spots."""
    if not values.size:
        return np.inf
    deviations = np.abs(values - np.partition(values, len(values) // 2)[len(values) // 2])
    return float(np.partition(deviations, len(values) // 3)[len(values) // 3] / ndtri(2 / 3))


def hue_of(darkening: np.ndarray, core: np.ndarray) -> np.ndarray:
    """The weights (3,) on the channels that bring out what lies in the `core`, be it brown, pink or pale."""
    mean = darkening[core].mean(0) + GREY * FAINTEST_HUE
    return mean / (np.sqrt(3) * np.linalg.norm(mean) + 1e-9)


def along(darkening: np.ndarray, hue: np.ndarray) -> np.ndarray:
    """(side, side): how much of that hue each pixel has. It is called darkness, as most lesions are dark."""
    return cv2.transform(darkening, hue[None].astype("f4"))


def ink_in(darkening: np.ndarray, step_mm: float) -> np.ndarray:
    """Where a patch shows a line among the darkest things in it: ink, a hair or a crease."""
    darkness = along(darkening, GREY)
    dark = (darkness > max(darkness.max() / 2, FAINTEST_INK)).view(np.uint8)
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(dark)
    lengths_px = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
    lines = lengths_px * step_mm > SHORTEST_INK_MM
    lines[0] = False
    if not lines.any():
        return np.zeros(darkness.shape, bool)
    half_widths_px = np.zeros(count, "f4")
    np.maximum.at(half_widths_px, pieces.ravel(), cv2.distanceTransform(dark, cv2.DIST_L2, 3).ravel())
    lines &= lengths_px > SLENDER * 2 * half_widths_px
    return cv2.dilate(lines[pieces].view(np.uint8), None, iterations=max(round(INK_HALO_MM / step_mm), 1)).view(bool)


def like_skin(ratios: np.ndarray) -> np.ndarray:
    """Whether colours could be a skin's in another light. ratios: (k, 3), the logarithms of theirs over its."""
    brightness = ratios @ GREY
    return (lengths(ratios - brightness[:, None]) < OTHER_HUE) & (np.abs(brightness) < OTHER_BRIGHTNESS)


def _rim(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def without_cloth(patch: np.ndarray) -> np.ndarray:
    """A uint8 patch, black where something broad that is not its skin reaches in from the edge."""
    side = len(patch)
    logs = np.log(patch + np.float32(UNTEXTURED))
    around = logs[::4, ::4][radii(side)[::4, ::4] < 0.4 * side]  # mostly skin, beside any lesion
    skin = np.sort(around, 0)[len(around) // 2]
    if like_skin(_rim(logs) - skin).all():
        return patch
    other = ~like_skin(logs.reshape(-1, 3) - skin).reshape(side, side)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(NARROWEST_CLOTH * side) | 1,) * 2)
    broad = cv2.morphologyEx(other.view(np.uint8), cv2.MORPH_OPEN, disc, borderValue=0)
    pieces = cv2.connectedComponents(broad)[1]
    cloth = (pieces > 0) & np.isin(pieces, _rim(pieces))
    return patch * (cv2.dilate(cloth.view(np.uint8), None, iterations=2) == 0)[..., None]


def _medians(cells: np.ndarray, half: int) -> np.ndarray:
    mirrored = cv2.copyMakeBorder(cells, half, half, half, half, cv2.BORDER_REFLECT)
    return cv2.medianBlur(mirrored, 2 * half + 1)[half:-half, half:-half]


def _skin_of(cells: np.ndarray, half: int) -> np.ndarray:
    """The running median of a small uint8 image, taken again without what is darker, since much ink would move it."""
    rough = _medians(cells, half)
    light = _medians(cv2.dilate(cells[..., 1], None), half)  # right even where ink covers half of the window
    bare = (cells[..., 1] >= BARE_SHARE * light).astype("f4")
    if bare.mean() > BARE_SHARE:
        return rough
    window = (2 * half + 1,) * 2
    around = cv2.blur(cells * bare[..., None], window) / (cv2.blur(bare, window)[..., None] + 1e-6)
    return _medians(np.where(bare[..., None], cells, np.maximum(around + 0.5, rough).astype(np.uint8)), half)


@dataclass(frozen=True, eq=False)
class Unlit:
    """A patch with its light divided out.

    Attributes:
        darkening: (side, side, 3), the share of the skin's brightness that each pixel lacks.
        skin: (side, side, 3), the colour that the skin would have there, from 0 to 255.
        textured: (side, side), false where nothing was captured.
    """

    darkening: np.ndarray
    skin: np.ndarray
    textured: np.ndarray

    @classmethod
    def of(cls, patch: np.ndarray, window_px: float) -> "Unlit":
        """The skin is the median over `window_px`, which ink, hairs and a smaller lesion do not move."""
        black, nearly_black = (cv2.inRange(patch, (0, 0, 0), (level,) * 3) for level in (UNTEXTURED, RINGING))
        textured = cv2.dilate(black, None, iterations=3) & nearly_black == 0
        if not textured.all() and textured.any():
            patch = np.where(textured[..., None], patch, np.median(patch[textured], 0).astype(np.uint8))
        cells = cv2.resize(patch, (len(patch) // SKIN_CELL_PX,) * 2, interpolation=cv2.INTER_AREA)
        half = max(round(window_px / SKIN_CELL_PX / 2), 1)
        skin = cv2.resize(cv2.blur(_skin_of(cells, half).astype("f4"), (3, 3)), patch.shape[:2]) + 1
        return cls(1 - (patch + np.float32(1)) / skin, skin, textured)


@dataclass(frozen=True, eq=False)
class Optics(Columns):
    """How another visit shows the skin at some sites, against this one.

    Attributes:
        blur: (k,), the variance of its further blur in square millimetres; negative if it is sharper.
        gain: (k,), its factor on a spot's darkness.
        light: (k, 3), the logarithm of its factor on the skin's colour.
    """

    blur: np.ndarray
    gain: np.ndarray
    light: np.ndarray

    def reversed(self) -> "Optics":
        return Optics(-self.blur, 1 / self.gain, -self.light)


def _further_blur(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance in pixels and the log gain that turn each of some patches (k, side, side) into its twin.

    A little blur adds half its variance times the Laplacian, so both come from one linear fit, beside a shift and a
    slope of light.
    """
    mean = (first + second) / 2
    middle = mean[:, 1:-1, 1:-1]
    left, right, up, down = mean[:, 1:-1, :-2], mean[:, 1:-1, 2:], mean[:, :-2, 1:-1], mean[:, 2:, 1:-1]
    rows, columns = np.indices(middle.shape, "f4")[1:]
    terms = [(left + right + up + down - 4 * middle) / 2, middle, right - left, down - up, rows, columns, 1 + 0 * rows]
    design = np.stack(terms, 1).reshape(len(mean), len(terms), -1).astype(float)
    change = (second - first)[:, 1:-1, 1:-1].reshape(len(mean), -1, 1)
    fit = np.linalg.solve(design @ design.transpose(0, 2, 1) + 1e-9 * np.eye(len(terms)), design @ change)
    return fit[:, 0, 0], fit[:, 1, 0]


def _sampled_optics(patches: list[np.ndarray]) -> Optics:
    """From each visit's patches (k, side, side, 3) around the same spots."""
    skins = [np.median(own.reshape(len(own), -1, 3)[:, ::3], 1) + 1 for own in patches]
    first, second = (1 - (own / skin[:, None, None]).mean(3).astype("f4") for own, skin in zip(patches, skins))
    least = (SAMPLE_BLUR_MM / SAMPLE_STEP_MM) ** 2
    blur = np.zeros(len(first))
    for _ in range(2):
        equalised = (
            np.array([blurred(patch, least + max(variance, 0)) for patch, variance in zip(own, sign * blur)])
            for own, sign in ((first, 1), (second, -1))
        )
        further, gain = _further_blur(*equalised)
        blur = (blur + further).clip(*np.array([-1, 1]) * MOST_BLUR_MM2 / SAMPLE_STEP_MM**2)
    return Optics(blur * SAMPLE_STEP_MM**2, np.exp(gain.clip(-1, 1)), np.log(skins[1] / skins[0]))


class OpticsField:
    """The optics around any site: the median over the nearest spots that both visits show, since most do not change."""

    def __init__(self, first: Skin, second: Skin, spots: Warp) -> None:
        steps = SAMPLE_STEP_MM * tangent_axes(spots.normals)
        patches = [
            first.patches(spots.points, steps, SAMPLE_PX),
            second.patches(spots.reach, steps @ spots.maps, SAMPLE_PX),
        ]
        whole = np.minimum(*(own.max(3).min((1, 2), initial=255) for own in patches)) > UNTEXTURED
        self._spots = spots[whole]
        self._samples = _sampled_optics([own[whole] for own in patches]) if whole.sum() >= FEWEST_SAMPLES else None

    def _near(self, spots: Sites, sites: Sites) -> Optics:
        if self._samples is None:
            return Optics(np.zeros(len(sites)), np.ones(len(sites)), np.zeros((len(sites), 3)))
        near = self._samples[cKDTree(spots.keys).query(sites.keys, min(NEAR_SAMPLES, len(spots)))[1]]
        return Optics(np.median(near.blur, 1), np.median(near.gain, 1), np.median(near.light, 1))

    def forward(self, sites: Sites) -> Optics:
        """At sites of the first visit."""
        return self._near(self._spots, sites)

    def backward(self, sites: Sites) -> Optics:
        """At sites of the second."""
        return self._near(self._spots.reversed(), sites).reversed()
