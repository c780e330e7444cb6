"""Find the places in and beside a lesion where its pixels differ by more than the view can explain, and name them."""

import cv2
import numpy as np

from skin3d_tf.skin.lines import widened
from skin3d_tf.tracking.appearance.overlay import slopes_of
from skin3d_tf.tracking.appearance.shapes import polygon_of

VEIL = 0.1  # of the skin's brightness: the stray light that even black has, and below which its shades are noise
# A pixel's density may differ by the skin's noise and, in the root sum of squares, by these: at the least, as a share
# of the density, and by its slope over this distance.
LEAST_NOISE = 0.012
DENSITY_NOISE = 0.06
SLIP_MM = 0.12
LEAST_SCORE = 2.3  # in standard deviations of all that
BESIDE_MM = 1.0  # a difference that is strongest further from the lesion is the skin's
MOST_PARTS = 4
DOT_MM = 1.8  # the largest diameter of a dot, blur included
GLINT_MM = 1.3  # what is pale and narrower than this is a glint, a flake or a texture's seam
HALO_SIDES = 5  # of eight, on which a halo is seen
SLENDER = 2.5  # times as long as wide
STRAND = "strand"  # the kind of a slender part among hairs, which may be one that was not seen to be
GLINT = "glint"

Part = tuple[str, float, list[list[float]]]  # its kind, its score and its outline


def density_of(darkening: np.ndarray) -> np.ndarray:
    """The optical density against the skin. Halving the light adds as much to a dark lesion as to a pale one."""
    return -np.log(((1 - darkening).clip(0) + VEIL) / (1 + VEIL))


def _scores(expected: np.ndarray, new: np.ndarray, noises: np.ndarray, step_mm: float) -> np.ndarray:
    """(side, side, 3). The tolerance is that of the plainer of the two, so that a change cannot excuse itself."""
    densities = density_of(expected), density_of(new)
    slope = np.minimum(*(cv2.magnitude(*slopes_of(own)) for own in densities))
    density = np.minimum(*(np.abs(own) for own in densities))
    noise = np.hypot(noises, LEAST_NOISE).astype("f4") * np.exp(np.minimum(*densities))
    variance = noise**2 + (DENSITY_NOISE * density) ** 2 + (np.float32(SLIP_MM / step_mm) * slope) ** 2
    return (densities[1] - densities[0]) / np.sqrt(variance)


def _sides(piece: np.ndarray, body: np.ndarray) -> int:
    """On how many of a lesion's eight sides a piece lies."""
    offsets = np.argwhere(piece) - np.argwhere(body if body.any() else piece).mean(0)
    return len(np.unique(np.floor(np.arctan2(*offsets.T) / (np.pi / 4)) % 8))


def is_slender(outline: list[list[float]]) -> bool:
    sides = cv2.minAreaRect(np.array(outline, "f4"))[1]
    return max(sides) > SLENDER * min(sides)


def _kind(piece: np.ndarray, added: np.ndarray, body: np.ndarray, step_mm: float) -> str:
    """`added` is the density that it has gained, and `body` the earlier lesion. Paler skin beside that has no kind."""
    red, green, blue = added
    beside = body[piece].mean() < 0.5
    around = beside and _sides(piece, body) >= HALO_SIDES
    is_dot = piece.sum() * step_mm**2 < np.pi / 4 * DOT_MM**2
    if added.sum() < 0:
        glint = cv2.distanceTransform(piece.view(np.uint8), cv2.DIST_L2, 3).max() * step_mm < GLINT_MM / 2
        return "pale-halo" if around else "" if beside else GLINT if glint else "pale-patch"
    if beside:
        blood = green > 2 * red and green > 0.8 * blue  # melanin takes most from blue, and blood from green
        return "red-halo" if blood and around else "grew" if _sides(piece, body) == 8 else "lobe"
    return "dark-dot" if is_dot else "dark-part"


def parts_between(
    expected: np.ndarray, new: np.ndarray, noises: np.ndarray, body: np.ndarray, searched: np.ndarray, step_mm: float
) -> tuple[list[Part], float]:
    """The connected differences that stand out and touch the lesion, and the highest score of any pixel on it.

    Args:
        expected: (side, side, 3), the darkening that the lesion would have if no part had changed.
        new: That which it has.
        noises: (3,), the standard deviations of their difference on the skin around.
        body: The earlier lesion's pixels.
        searched: Those that both visits show, in and beside it.
        step_mm: The side of a pixel.
    """
    channels = _scores(expected, new, noises, step_mm)
    scores = np.sqrt(cv2.transform(channels**2, np.full((1, 3), 1 / 3))) * searched
    added = density_of(new) - density_of(expected)
    darker = added.sum(2) > 0
    touching = widened(body, 2)
    beside = widened(body, BESIDE_MM / step_mm)
    parts = []
    for side in (darker, ~darker) if scores.max() > LEAST_SCORE else ():
        pieces = cv2.connectedComponents((side & (scores > LEAST_SCORE / 2)).view(np.uint8))[1]
        for number in np.intersect1d(pieces[side & (scores > LEAST_SCORE)], pieces[touching]):
            piece = pieces == number
            score = float(scores[piece].max())
            amounts = np.linalg.norm(added, axis=2) * piece
            piece = amounts > amounts.max() / 2
            if (piece & beside).any() and (kind := _kind(piece, added[piece].mean(0), body, step_mm)):
                parts.append((kind, round(score, 2), polygon_of(piece)))
    return sorted(parts, key=lambda part: -part[1])[:MOST_PARTS], float(scores[touching].max(initial=0))
