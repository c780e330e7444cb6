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


def _viewed(old: np.ndarray, view: np.ndarray, zoom: float) -> np.ndarray:
    """`view` has a shift (2), a stretch (2), a turn, a blur in square pixels, and the gains (3)."""
    along_x, diagonal, turn, blur = view[2:6]
    linear = np.array([[1 + along_x, diagonal - turn], [diagonal + turn, 1 - along_x]]) / zoom
    moved = warped(old, linear, view[:2])
    return (moved + np.float32(blur / 2) * cv2.Laplacian(moved, -1)) * (1 + view[6:]).astype("f4")


def _effects(image: np.ndarray, within: np.ndarray) -> np.ndarray:
    """(9, pixels * 3): how the pixels `within` a mask change with each number of a view."""
    y, x = (np.argwhere(within) - (len(image) - 1) / 2).T[..., None].astype("f4")
    dx, dy = (slope[within] for slope in slopes_of(image))
    geometry = [dx, dy, x * dx - y * dy, y * dx + x * dy, x * dy - y * dx, cv2.Laplacian(image, -1)[within] / 2]
    return np.reshape([*geometry, *(image[within] * channel for channel in np.eye(3, dtype="f4"))], (9, -1))


def overlaid(old: np.ndarray, new: np.ndarray, within: np.ndarray, step_mm: float, zoom: float = 1.0) -> np.ndarray:
    """An earlier darkening as the later view would show it, if the lesion had only been enlarged by `zoom`.

    The view is fitted `within` a mask, by reweighted least squares, so a part that has changed does not pull it.
    """
    limits = np.array([SHIFT_MM / step_mm] * 2 + [MOST_STRETCH] * 2 + [MOST_TURN, MOST_BLUR_MM2 / step_mm**2])
    limits = np.r_[limits, [MOST_GAIN] * 3]
    view = np.zeros(9)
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
