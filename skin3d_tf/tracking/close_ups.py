"""Two close-ups of one lesion. Over years the skin around changes more than it does, so they are aligned on it."""

import cv2
import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.lesions.fine_outline import LEAST_SHARE
from skin3d_tf.skin.skins import PhotographedSkin
from skin3d_tf.tracking.register.picture import Picture
from skin3d_tf.tracking.register.warp import Warp
from skin3d_tf.tracking.stages import Side

WIDEST_MM = 100.0  # of the short side of a close-up with a scale
TIGHT_MM = 50.0  # likewise, of one that can be nothing else
LEAST_SKIN = 0.5  # of a close-up without a scale. A portrait has about a quarter
OFF_CENTRE = 0.35  # of the width and the height, at most
CENTRED = 0.2  # likewise, as a standard deviation
TURNS = np.radians(np.arange(0, 360, 4))
RINGS = np.linspace(0.1, 1.35, 16)  # in radii. Further out lie the pen ring and the ruler, which are placed anew
BLUR = 0.07  # likewise
RADIUS_PX = 20
SIDE_PX = 63
AS_HELD = np.radians(22)  # a camera that is held in the same way is turned by less
# These are correlations. Real moles that had changed much reached about 0.55 at a wrong turn.
ALIKE = 0.58
CLEARLY_BETTER = 0.1
OWN_GRAIN = 4  # anchors on a lesion. With fewer, each has more skin than lesion in its patch
BEYOND_ITS_EDGE = 0.8  # in diameters from its middle, which clears the tips of an oval


def _size_mm(skin: PhotographedSkin) -> np.ndarray:
    return np.array(skin.photograph.image.shape[1::-1]) * skin.mm_per_pixel


def is_tight(side: Side) -> bool:
    """Whether its scale alone says that it is a close-up, even if no lesion was found in it."""
    return isinstance(side.skin, PhotographedSkin) and side.scaled and bool(_size_mm(side.skin).min() <= TIGHT_MM)


def subject_of(side: Side) -> int | None:
    """The lesion that a photograph is about, if it is a close-up: the large, clear one near its middle."""
    if not isinstance(side.skin, PhotographedSkin) or not side.lesions:
        return None
    size_mm = _size_mm(side.skin)
    offsets = np.abs(side.sites.points[:, :2] / size_mm - 0.5)
    scores = np.array([lesion.score or 1.0 for lesion in side.lesions])
    best = int(np.argmax(scores**2 * side.diameters * np.exp(-(offsets**2).sum(1) / (2 * CENTRED**2))))
    if side.scaled:
        near = size_mm.min() <= WIDEST_MM
    else:  # lips that are taken for a lesion are as large, but a portrait is not filled with skin
        near = side.diameters[best] >= LEAST_SHARE * size_mm.min() and Picture.of(side.skin).warm.mean() >= LEAST_SKIN
    return best if near and offsets[best].max() <= OFF_CENTRE else None


def _unrolled(side: Side, lesion: int) -> np.ndarray:
    """(rings, turns): its log brightness along circles, less each circle's mean, which no turn changes."""
    edge = np.array(side.lesions[lesion].edge, "f4").reshape(-1, 3)[:, :2].copy()
    middle = side.sites.points[lesion]
    if isinstance(side.skin, PhotographedSkin) and len(edge) and (moments := cv2.moments(edge))["m00"]:
        middle = np.array([moments["m10"], moments["m01"], 0]) / moments["m00"] * side.skin.mm_per_pixel
    steps = np.eye(3)[None, :2] * side.diameters[lesion] / 2 / RADIUS_PX
    patch = side.skin.patches(middle[None], steps, SIDE_PX)[0]  # painting over hair would take a narrow lobe too
    brightness = np.log(cv2.GaussianBlur(patch.mean(2, dtype="f4"), (0, 0), BLUR * RADIUS_PX) + 8)
    places = (SIDE_PX // 2 * (1 + 1j) + RADIUS_PX * np.outer(RINGS, np.exp(1j * TURNS))).astype("c8")
    rings = cv2.remap(brightness, places.real.copy(), places.imag.copy(), cv2.INTER_LINEAR)
    rings = (rings - rings.mean(1, keepdims=True)) * np.sqrt(RINGS)[:, None]
    return rings / (np.linalg.norm(rings) + 1e-9)


def _turn(first: np.ndarray, second: np.ndarray) -> tuple[float, bool]:
    """From one of `_unrolled` to another, and whether the lesion shows it.

    A round or much changed lesion does not, and an oval fits two ways. The camera was then most likely held as before.
    """
    likeness = np.fft.irfft((np.fft.rfft(first).conj() * np.fft.rfft(second)).sum(0))
    as_held = np.where(np.cos(TURNS) > np.cos(AS_HELD), likeness, -1)
    if likeness.max() < ALIKE:
        return 0.0, False
    return float(TURNS[(likeness if likeness.max() > as_held.max() + CLEARLY_BETTER else as_held).argmax()]), True


def on_their_subjects(first: Side, second: Side, subjects: tuple[int, int]) -> tuple[Warp, bool]:
    """One anchor, with the turn at which the two lesions look most alike; and whether any turn makes them alike.

    Unless both pictures have a scale, the lesions are brought to one size, and nothing is known of growth.
    """
    here, there = first.sites[np.array(subjects[:1])], second.sites[np.array(subjects[1:])]
    turn, shown = _turn(_unrolled(first, subjects[0]), _unrolled(second, subjects[1]))
    zoom = 1.0 if first.scaled and second.scaled else second.diameters[subjects[1]] / first.diameters[subjects[0]]
    cos, sin = np.cos(turn), np.sin(turn)
    maps = zoom * np.array([[[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]])
    return Warp(here.points, here.normals, there.points, maps), shown


def off_lesions(warp: Warp, *lesions: tuple[np.ndarray, np.ndarray]) -> Warp:
    """Without the anchors on large lesions, whose own pattern may spread as they grow, and so hide that.

    `lesions` has the centres (k, 3) and the diameters of the first picture's, and then those of the second's.
    """
    on_lesion = np.zeros((2, len(warp)), bool)
    beside = on_lesion.copy()
    for side, (anchors, (centres, diameters)) in enumerate(zip((warp.points, warp.reach), lesions)):
        tree = cKDTree(anchors)
        large = tree.query_ball_point(centres, diameters / 2, return_length=True) >= OWN_GRAIN
        for near, is_large in zip(tree.query_ball_point(centres, BEYOND_ITS_EDGE * diameters), large):
            beside[side, near] = True
            on_lesion[side, near] |= is_large
    twice = beside.all(0)  # a lesion that one picture lacks has no pattern to tie
    return warp[np.flatnonzero(~(on_lesion.any(0) & twice))]
