"""Compare two sightings of a lesion on their aligned patches, at one sharpness, light and scale."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from skin3d_tf.lesions.outline import to_lab
from skin3d_tf.tracking.appearance.shading import (
    Unlit,
    along,
    blurred,
    hue_of,
    ink_in,
    radii,
    robust_spread,
    without_cloth,
)

# the Gaussian under an outline: at least this, and this share of the lesion
SMOOTHING_MM = 0.3
SMOOTHING_SHARE = 0.06
WINDOW_SHARE = 0.7  # of a patch, over which the skin's colour is taken
SHIFT_MM = 2.0  # how far apart two visits may have put a lesion's centre
# an outline stays within this many of its rough radii, and its edge fades over this rim
WIDEST = 1.6
RIM_MM = 0.7
WRITTEN_OVER = 0.25  # the share of a lesion under ink from which it is not measured
EDGE = (0.25, 0.75)  # of the lesion's depth: a pixel counts towards its area in proportion, between these
LEAST_DEPTH = 5.0  # in standard deviations of the difference between the patches: a fainter lesion is not measured
# A log diameter must change by more than the root sum of squares of these: for how skin stretches, where its pattern
# shows that and where it does not, and for noise, in proportion to its share of the lesion's depth.
STRETCH_SEEN = 0.13
STRETCH_UNSEEN = 0.19
NOISE_FACTOR = 2.2
STRETCH_SPREADS_MM = (0.5, 2.5)  # of a place, at which the first and the second of those hold
# a CIELAB distance, and a share of the lesion's contrast
COLOUR_NOISE = 5.0
COLOUR_NOISE_SHARE = 0.25
# between two diameters that a table gives
LISTED_NOISE_SHARE = 0.11
LISTED_NOISE_MM = 0.4


@dataclass(frozen=True)
class Region:
    """Where one `kind` of change is. `outline` has x and y in shares of the side of the later aligned crop."""

    kind: str
    outline: list[list[float]]


@dataclass(frozen=True)
class Change:
    """What differs between two sightings of a lesion. A figure is None where it could not be taken.

    Attributes:
        diameter_mm: The later diameter less the earlier.
        colour: The CIELAB distance between the two mean colours.
        kinds: What changed beyond the noise, a word for each.
        ratio: The later diameter over the earlier, which needs no scale.
        reason: Why the two could not be compared, in words. Empty if they were.
        regions: Where the changes are.
    """

    diameter_mm: float | None = None
    colour: float | None = None
    kinds: tuple[str, ...] = ()
    ratio: float | None = None
    reason: str = ""
    regions: tuple[Region, ...] = ()

    @property
    def compared(self) -> bool:
        return not self.reason or bool(self.kinds)

    def also(self, *kinds: str) -> "Change":
        return replace(self, kinds=tuple(dict.fromkeys((*self.kinds, *kinds))))


NOTHING_TO_COMPARE = Change(reason="it was not seen at two visits")


@dataclass(frozen=True)
class Viewing:
    """How two patches show one lesion. `blur` and `gain` are as in `Optics`; `spread_mm` is that of its place."""

    step_mm: float
    diameter_mm: float
    blur: float = 0.0
    gain: float = 1.0
    spread_mm: float = 0.0

    @property
    def radius_px(self) -> float:
        return max(self.diameter_mm / 2 / self.step_mm, 2)

    @property
    def smoothing_px2(self) -> float:
        return (max(SMOOTHING_MM, SMOOTHING_SHARE * self.diameter_mm) / self.step_mm) ** 2


def _depth(darkness: np.ndarray, core: np.ndarray) -> float:
    """The mean darkness of the darkest part of the core, which does not depend on the lesion's size."""
    values = darkness[core]
    weights = (values - values.max() / 2).clip(0)
    return float(weights @ values / (weights.sum() + 1e-9))


def _body(darkness: np.ndarray, core: np.ndarray) -> np.ndarray:
    """The pixels that are half as dark as the lesion, and joined to its core."""
    pieces = cv2.connectedComponents((darkness > _depth(darkness, core) / 2).view(np.uint8))[1]
    votes = np.bincount(pieces[core], minlength=pieces.max() + 1)
    votes[0] = 0
    return (votes > 0.3 * votes.max())[pieces]


def _onto(moving: np.ndarray, fixed: np.ndarray, hue: np.ndarray, viewing: Viewing) -> np.ndarray:
    """A darkening, shifted so that the lesion and the skin beside it lie on another's."""
    reach = max(round(SHIFT_MM / viewing.step_mm), 1)
    margin = max(round(len(fixed) / 2 - viewing.radius_px - 2 * reach), reach)
    inner = slice(margin, -margin)
    outer = slice(margin - reach, len(fixed) - margin + reach)
    scores = cv2.matchTemplate(along(moving, hue)[outer, outer], along(fixed, hue)[inner, inner], cv2.TM_CCOEFF_NORMED)
    x, y = np.array(cv2.minMaxLoc(scores)[3]) - reach
    return np.roll(moving, (-y, -x), (0, 1))


@dataclass(frozen=True, eq=False)
class _Outlined:
    """A lesion in two patches: the share of each pixel that it `covers`, and the skin's `noise` against its depth."""

    covers: list[np.ndarray]
    noise: float

    @property
    def growth(self) -> float:
        """The logarithm of the later diameter over the earlier."""
        before, after = (cover.sum() + 1e-3 for cover in self.covers)
        return float(np.log(after / before) / 2)


def _outlined(
    old: np.ndarray, new: np.ndarray, textured: np.ndarray, ink: np.ndarray, viewing: Viewing
) -> _Outlined | None:
    """One rule and one region for both, so that a lobe cannot count in one alone. None if the lesion is not clear."""
    distances = radii(len(textured))
    core = distances <= viewing.radius_px
    darkness = [along(own, hue_of(old + new, core)) for own in (old, new)]
    depths = [_depth(own, core) for own in darkness]
    bodies = _body(darkness[0], core) | _body(darkness[1], core)
    bodies &= distances < WIDEST * viewing.radius_px + RIM_MM / viewing.step_mm
    region = (
        cv2.dilate(bodies.view(np.uint8), None, iterations=max(round(RIM_MM / viewing.step_mm), 1)).view(bool) & ~ink
    )
    noise = robust_spread((darkness[1] - darkness[0])[::2, ::2][(textured & ~region & ~ink)[::2, ::2]])
    if not region.any() or not textured[region].all() or min(depths) < max(LEAST_DEPTH * noise, 1e-3):
        return None
    covers = [
        region * ((own / depth - EDGE[0]) / (EDGE[1] - EDGE[0])).clip(0, 1) for own, depth in zip(darkness, depths)
    ]
    return _Outlined(covers, noise / min(depths))


def _colour(darkening: np.ndarray, cover: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """In CIELAB, on skin of that sRGB colour. The lesion's edge counts little."""
    weights = cover.ravel() ** 2
    return to_lab(skin * (1 - weights @ darkening.reshape(-1, 3) / (weights.sum() + 1e-9)))


def unlit(patch: np.ndarray) -> Unlit:
    """A uint8 patch with a lesion in its middle, ready to be compared."""
    return Unlit.of(without_cloth(patch), WINDOW_SHARE * len(patch))


def compare_patches(first: Unlit, second: Unlit, viewing: Viewing) -> Change:
    """The change of the lesion in the middle of two aligned patches. It has no `diameter_mm`."""
    side = len(first.textured)
    blur_px2 = viewing.blur / viewing.step_mm**2
    core = radii(side) <= viewing.radius_px
    old_ink, new_ink = (
        ink_in(blurred(own.darkening, viewing.smoothing_px2), viewing.step_mm) for own in (first, second)
    )
    if (old_ink ^ new_ink)[core].mean() > WRITTEN_OVER:
        return Change(reason="ink or hair lies over it")
    ink = (old_ink | new_ink) & ~(old_ink & new_ink & core)  # a long lesion looks like a line at both visits
    old = blurred(first.darkening * ~ink[..., None], viewing.smoothing_px2 + max(blur_px2, 0))
    new = blurred(second.darkening * ~ink[..., None], viewing.smoothing_px2 + max(-blur_px2, 0))
    new = _onto(new / np.float32(viewing.gain), old, hue_of(old, core), viewing)
    if not (outlined := _outlined(old, new, first.textured & second.textured, ink, viewing)):
        return Change(reason="it is too faint, or partly out of view")

    kinds = []
    stretch = np.interp(viewing.spread_mm, STRETCH_SPREADS_MM, (STRETCH_SEEN, STRETCH_UNSEEN))
    if abs(outlined.growth) > np.hypot(stretch, NOISE_FACTOR * outlined.noise):
        kinds.append("grew" if outlined.growth > 0 else "shrank")
    skin = first.skin[side // 2, side // 2] / 255
    was, now = (_colour(own, cover, skin) for own, cover in zip((old, new), outlined.covers))
    shift = float(np.linalg.norm(now - was))
    contrast = min(float(np.linalg.norm(colour - to_lab(skin))) for colour in (was, now))
    if shift > COLOUR_NOISE + COLOUR_NOISE_SHARE * contrast:
        kinds.append("colour")
    return Change(None, round(shift, 2), tuple(kinds), round(float(np.exp(outlined.growth)), 3))


def compare_diameters(before_mm: float, after_mm: float, scale: float) -> Change:
    """The change between two listed diameters, where there is no skin to compare.

    The later scan is `scale` times the earlier's size. A diameter that has changed by just that was measured on it.
    """
    if abs(np.log(after_mm / before_mm / scale)) < abs(np.log(scale)) / 2:
        after_mm /= scale
    growth = after_mm - before_mm
    beyond_noise = abs(growth) > LISTED_NOISE_SHARE * (before_mm + after_mm) / 2 + LISTED_NOISE_MM
    kinds = ("grew" if growth > 0 else "shrank",) if beyond_noise else ()
    return Change(round(growth, 3), None, kinds, round(after_mm / before_mm, 3))


def outline_of(patch: np.ndarray, viewing: Viewing) -> list[list[float]]:
    """The outline of the lesion in the middle of a patch, as x and y in shares of its side. Empty if it has none."""
    darkening = blurred(unlit(patch).darkening, viewing.smoothing_px2)
    distances = radii(len(patch))
    core = distances <= viewing.radius_px
    body = _body(along(darkening, hue_of(darkening, core)), core) & (distances < 2 * viewing.radius_px + 1)
    zoom = 3
    fine = cv2.resize(blurred(body.astype("f4"), 0.6), None, fx=zoom, fy=zoom) > 0.5
    contours = cv2.findContours(fine.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not contours:
        return []
    corners = cv2.approxPolyDP(max(contours, key=cv2.contourArea), 0.8, closed=True)[:, 0]
    return ((corners + 0.5) / len(fine)).round(3).tolist()
