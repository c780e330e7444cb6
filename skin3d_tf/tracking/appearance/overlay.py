"""Lay one picture of a lesion on another, allowing for what a camera does and for nothing that a lesion does."""

import cv2
import numpy as np

SHIFT_MM = 2.0  # how far apart two visits may have put a lesion's centre
ROUNDS = 3
# The most that is put down to the view, after the optics of the spots around: a stretch that keeps the area, a turn,
# a further blur, and a factor on each channel's contrast.
MOST_STRETCH = 0.07
MOST_TURN = 0.12
MOST_BLUR_MM2 = 0.15
MOST_GAIN = 0.15
# further, where only the body model places the skin
LOOSE_STRETCH = 0.12
LOOSE_TURN = 1.0


def shifted_onto(moving: np.ndarray, fixed: np.ndarray, radius_px: float, step_mm: float) -> np.ndarray:
    """The x and y, in whole pixels, at which a darkness shows what another has in its middle."""
    reach = max(round(SHIFT_MM / step_mm), 2)
    margin = max(round(len(fixed) / 2 - radius_px - 2 * reach), reach)
    inner = slice(margin, -margin)
    outer = slice(margin - reach, len(fixed) - margin + reach)
    scores = cv2.matchTemplate(moving[outer, outer], fixed[inner, inner], cv2.TM_CCOEFF_NORMED)
    return np.array(cv2.minMaxLoc(scores)[3]) - reach


def warped(image: np.ndarray, linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """The pixel at `p` from the middle takes the image's value at `linear @ p + shift`."""
    middle = np.full(2, (len(image) - 1) / 2)
    matrix = np.c_[linear, middle + shift - linear @ middle]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, image.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def slopes_of(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along x and y, for each pixel."""
    return cv2.Sobel(image, -1, 1, 0, scale=1 / 8), cv2.Sobel(image, -1, 0, 1, scale=1 / 8)


def with_contrast(darkening: np.ndarray, gain: np.ndarray | float) -> np.ndarray:
    """Less contrast is a veil of light, and more is a steeper tone curve. So no gain turns brown into black."""
    gain = np.asarray(gain, "f4")
    return np.where(gain > 1, 1 - (1 - darkening).clip(1e-3) ** gain, darkening * gain)


def _viewed(old: np.ndarray, view: np.ndarray, zoom: float) -> np.ndarray:
    """`view` has a shift (2), a stretch (2), a turn, a blur in square pixels, and the gains (3)."""
    along_x, diagonal, turn, blur = view[2:6]
    linear = np.array([[1 + along_x, diagonal - turn], [diagonal + turn, 1 - along_x]]) / zoom
    moved = warped(old, linear, view[:2])
    return with_contrast(moved + np.float32(blur / 2) * cv2.Laplacian(moved, -1), 1 + view[6:])


def _effects(image: np.ndarray, within: np.ndarray) -> np.ndarray:
    """(9, pixels * 3): how the pixels `within` a mask change with each number of a view."""
    y, x = (np.argwhere(within) - (len(image) - 1) / 2).T[..., None].astype("f4")
    dx, dy = (slope[within] for slope in slopes_of(image))
    geometry = [dx, dy, x * dx - y * dy, y * dx + x * dy, x * dy - y * dx, cv2.Laplacian(image, -1)[within] / 2]
    return np.reshape([*geometry, *(image[within] * channel for channel in np.eye(3, dtype="f4"))], (9, -1))


def _centre(darkening: np.ndarray, within: np.ndarray) -> np.ndarray:
    """The x and y of a lesion's centre of darkness, from the picture's middle."""
    weights = np.abs(darkening[within]).sum(1) + 1e-9
    return np.average(np.argwhere(within)[:, ::-1], 0, weights) - (len(darkening) - 1) / 2


def _turned_onto(old: np.ndarray, new: np.ndarray, within: np.ndarray, zoom: float, most: float) -> np.ndarray:
    """The best of the turns about the lesion's own centre, up to `most`, in steps that the fit can bridge."""
    angles = np.linspace(-most, most, 2 * round(most / MOST_TURN / 2) + 1)
    turns = [np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) for angle in angles]
    here, there = (_centre(image, within) for image in (old, new))

    def miss(turn: np.ndarray) -> float:
        return ((warped(old, turn / zoom, here - turn / zoom @ there) - new)[within] ** 2).sum()

    best = min(turns, key=miss)
    return warped(old, best, here - best @ there / zoom)


def overlaid(
    old: np.ndarray, new: np.ndarray, within: np.ndarray, step_mm: float, *, zoom: float, looseness: float
) -> np.ndarray:
    """An earlier darkening as the later view would show it, if the lesion had only been enlarged by `zoom`.

    The view is fitted `within` a mask, by reweighted least squares, so a part that has changed does not pull it.
    `looseness` runs from 0, where the spots around show how the skin is turned and stretched, to 1, where none do.
    """
    stretch = MOST_STRETCH + looseness * LOOSE_STRETCH
    shift_px, blur_px2 = SHIFT_MM / step_mm, MOST_BLUR_MM2 / step_mm**2
    limits = np.array([shift_px, shift_px, stretch, stretch, MOST_TURN, blur_px2, *[MOST_GAIN] * 3])
    view = np.zeros(9)
    if looseness * LOOSE_TURN > MOST_TURN:
        # Where no spot shows the turn, any is allowed. A lesion never turns, so what a turn explains is no change.
        old = _turned_onto(old, new, within, zoom, np.pi if looseness == 1 else looseness * LOOSE_TURN)
    seen = old if zoom == 1 else _viewed(old, view, zoom)
    for _ in range(ROUNDS):
        misses = (new - seen)[within]
        sizes = np.linalg.norm(misses, axis=1)
        weights = np.repeat(1 / (1 + (sizes / (2 * np.median(sizes) + 1e-6)) ** 2), 3)
        effects = _effects(seen, within)
        normal = (effects * weights) @ effects.T
        damped = normal + np.diag(1e-3 * normal.diagonal() + 1e-9)
        view = (view + np.linalg.solve(damped, effects @ (weights * misses.ravel()))).clip(-limits, limits)
        seen = _viewed(old, view, zoom)
    return seen
