"""Is a lesion there at another visit, whatever the detector said? The two aligned patches decide."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import ndtr

from skin3d_tf.skin.atlas import covered
from skin3d_tf.skin.lines import INK, filled, lines_in
from skin3d_tf.tracking.appearance.obstacles import BRIGHTNESS, like_skin, of_skins_hue
from skin3d_tf.tracking.appearance.optics import Optics
from skin3d_tf.tracking.appearance.shading import GREY, Unlit, along, blurred, hue_of, radii, robust_spread
from skin3d_tf.tracking.register.pattern import density_of_miss
from skin3d_tf.tracking.stages import ABSENT, THERE, UNSEEN

SIDE_PX = 73
SEARCHED_SPREADS = 3.5
ASTRAY_MM = (
    14.0  # how far off a firm guess can be, in a fold. A spot within this that only the other visit has is a rival
)
CENTRE_ERROR = 0.15  # of a lesion's diameter: how far its centre can move as its outline is drawn anew
SMOOTHING_MM = 0.35
SKIN_WINDOW_MM = 13.0
LEAST_THERE = 0.5  # the share of a lesion's darkness at the other visit from which it is there
LEAST_TRACE = 0.25  # a faint lesion is not absent where this share of it stands out at its very place
EXACT_MM = 1.0  # a spread within which even the smallest lesion lies on its expected place
CORE_THERE = 0.6  # a smaller spot of this share of its depth is the lesion before it grew
# In standard deviations of the skin around it: how far a spot must stand out to be seen, and to be missed.
TO_BE_SEEN = 2.5
TO_BE_MISSED = 6.0
UNCHANGED_ODDS = 9.0  # that a lesion is still there, before looking
VAGUE_MM = 3.0  # beyond this spread those odds fall, since skin that spots cannot place is often skin that is distorted
SURE = 0.9
UNDECIDED = 0.5
STRIKING = 0.25  # the depth of a lesion that is too rare to be taken for a freckle beside it
EDGE_STEP = 0.08  # in log brightness, from one side of a lesion to the other. Even light changes less
LEAST_SKIN_SHARE = 0.85  # of the place where it could lie


@dataclass(frozen=True)
class Finding:
    """`offset_mm` leads from the expected place to the spot, along the patch's rows and columns."""

    verdict: int
    confidence: float = 1.0
    offset_mm: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True)
class Sought:
    """A lesion's rough diameter, and the standard deviation of its expected place, in its own visit's millimetres.

    It may be `occluded` if the other visit is seen from another side, so that an arm or the body's edge lies before it.
    """

    diameter_mm: float
    spread_mm: float
    occluded: bool = False

    @property
    def error_mm(self) -> float:
        return float(np.hypot(self.spread_mm, CENTRE_ERROR * self.diameter_mm))

    @property
    def reach_mm(self) -> float:
        return SEARCHED_SPREADS * self.error_mm

    @property
    def stamp_mm(self) -> float:
        """The radius of the lesion with a rim of skin."""
        return 0.65 * self.diameter_mm + 1.5

    @property
    def step_mm(self) -> float:
        """Of a patch that holds every place searched, and enough skin to tell its grain."""
        return 2 * (max(self.reach_mm, ASTRAY_MM) + self.stamp_mm + 1) / SIDE_PX


def _without_ink(patch: np.ndarray, sought: Sought) -> tuple[Unlit, np.ndarray]:
    """A patch with skin painted over its ink and where it has no texture; and where the ink was."""
    on_lesion = radii(SIDE_PX) * sought.step_mm < sought.stamp_mm
    blank = ~covered(patch)
    patch = filled(patch, blank)
    ink = lines_in(patch, sought.step_mm, INK, ~on_lesion)
    window_px = max(SKIN_WINDOW_MM, 2.4 * sought.diameter_mm) / sought.step_mm
    return Unlit.of(filled(patch, ink), on_lesion, window_px), ink


def _skin_shares(own: Unlit, other: Unlit, shown: np.ndarray, light: np.ndarray, within: np.ndarray) -> np.ndarray:
    """How much of the other patch, `within` a mask, is the lesion's own skin by its colour; and how much may be.

    Skin that is far lighter there shows that the lesion lies in a deep shadow, which may have reddened it too.
    """
    middle = len(own.skin) // 2
    ratios = np.log(other.skin[within] / own.skin[middle, middle]) - light
    far_lighter = ratios @ GREY >= BRIGHTNESS[1]
    surely = like_skin(ratios) | (far_lighter & of_skins_hue(ratios))
    perhaps = of_skins_hue(ratios) | (far_lighter & of_skins_hue(-ratios))
    return (shown[within] & np.array([surely, perhaps])).mean(1)


def _edge_near(own: Unlit, other: Unlit, within: np.ndarray) -> bool:
    """Whether the skin's brightness has a step `within` a mask at one visit alone."""
    return bool(np.ptp(np.log(other.skin[within] / own.skin[within]) @ GREY) > EDGE_STEP)


def _shares(own: np.ndarray, other: np.ndarray, stamp_px: float) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel of each patch: how much of the lesion, by least squares, a spot centred there is."""
    half = min(int(stamp_px) + 1, len(own) // 2)
    middle = slice(len(own) // 2 - half, len(own) // 2 + half + 1)
    disc = (stamp_px + 0.5 - radii(2 * half + 1)).clip(0, 1)
    stamp = own[middle, middle]
    stamp = disc * (stamp - (disc * stamp).sum() / disc.sum())
    stamp /= (stamp * own[middle, middle]).sum() + 1e-9
    return cv2.filter2D(own, -1, stamp), cv2.filter2D(other, -1, stamp)


def _likeliest(shares: np.ndarray, free: np.ndarray, least: float, sought: Sought) -> Finding | None:
    """The peak that is most likely the lesion, if any could be. Peaks elsewhere say how common such spots are."""
    peaks = (shares >= cv2.dilate(shares, np.ones((5, 5), np.uint8))) & (shares > least)
    offsets = (np.argwhere(peaks & free)[:, ::-1] - len(shares) // 2) * sought.step_mm
    misses = np.linalg.norm(offsets, axis=1)
    if not (misses <= sought.reach_mm).any():
        return None
    crowding = (peaks.sum() - 0.7) / (len(shares) * sought.step_mm) ** 2
    looks_the_same = UNCHANGED_ODDS / (1 + (sought.spread_mm / VAGUE_MM) ** 2)
    odds = looks_the_same * density_of_miss(misses, np.array(sought.error_mm)) / crowding
    return Finding(THERE, float(odds.max() / (1 + odds.sum())), tuple(offsets[odds.argmax()]))


def look_for(
    own_patch: np.ndarray, other_patch: np.ndarray, sought: Sought, optics: Optics, free: np.ndarray
) -> Finding:
    """Whether the lesion in the middle of one patch is in the other.

    Args:
        own_patch: (SIDE_PX, SIDE_PX, 3) uint8, at `sought.step_mm`.
        other_patch: The same skin at the other visit.
        sought: The lesion.
        optics: One row, for the other visit against the lesion's own.
        free: (SIDE_PX, SIDE_PX), false on the other visit's lesions that have their own partners.
    """
    step = sought.step_mm
    distances = radii(SIDE_PX) * step
    own_shown, shown = covered(own_patch), covered(other_patch)
    own, own_ink = _without_ink(own_patch, sought)
    other, ink = _without_ink(other_patch, sought)
    old = blurred(own.darkening, (SMOOTHING_MM**2 + max(float(optics.blur), 0.0)) / step**2) * np.float32(optics.gain)
    new = blurred(other.darkening, (SMOOTHING_MM**2 + max(-float(optics.blur), 0.0)) / step**2)
    core = distances <= max(sought.diameter_mm / 2, step)
    here, there = (along(darkening, hue_of(old, core)) for darkening in (old, new))
    depth = float(here[core].max())
    if depth <= 0 or own_ink[core].all():
        return Finding(UNSEEN)

    place = distances < sought.reach_mm / 2 + sought.stamp_mm
    is_skin, may_be_skin = _skin_shares(own, other, shown, optics.light, place)
    # a striking lesion on skin that is in view may well be new, or gone
    unread = Finding(UNSEEN, UNDECIDED if depth > STRIKING and may_be_skin >= LEAST_SKIN_SHARE else 1.0)
    if is_skin < LEAST_SKIN_SHARE / 2 or not own_shown[core].all():
        return unread
    if sought.occluded and _edge_near(own, other, place):
        return unread

    own_shares, shares = _shares(here, there, sought.stamp_mm / step)
    grain = max(robust_spread(shares[::2, ::2][shown[::2, ::2]]), 1e-3)
    if found := _likeliest(shares, free & shown, max(LEAST_THERE, TO_BE_SEEN * grain), sought):
        return found if found.confidence >= SURE else Finding(UNSEEN, UNDECIDED)
    exact = sought.spread_mm < max(sought.diameter_mm / 4, EXACT_MM)
    if exact and (found := _likeliest(there / depth, free & core, CORE_THERE, sought)):
        return found if found.confidence >= SURE else Finding(UNSEEN, UNDECIDED)

    most = float(shares[(distances <= sought.reach_mm) & free].max(initial=0))
    grain = max(grain, robust_spread(own_shares[::2, ::2][own_shown[::2, ::2]]))
    if exact and depth > STRIKING:  # folds and features that both visits show in one place are no noise
        grain = min(grain, max(robust_spread((shares - own_shares)[::2, ::2][(shown & own_shown)[::2, ::2]]), 1e-3))
    hidden = is_skin < LEAST_SKIN_SHARE or TO_BE_MISSED * grain > 1 or (ink | ~free)[SIDE_PX // 2, SIDE_PX // 2]
    if hidden:
        return unread
    unexplained = shares - cv2.dilate(own_shares.clip(0), None, iterations=2)
    rivalled = unexplained[(distances < ASTRAY_MM) & free].max(initial=0) > CORE_THERE
    traced = exact and shares[distances <= 2 * sought.error_mm].max() > max(LEAST_TRACE, TO_BE_MISSED * grain / 2)
    if most > LEAST_THERE or (depth < STRIKING and (rivalled or traced)):
        return Finding(UNSEEN, UNDECIDED)
    return Finding(ABSENT, float(ndtr((1 - most) / grain / 2)))
