"""How alike lesions look, from their measures alone."""

import numpy as np

from skin3d_tf.lesions.lesion import COLOURS, Lesion
from skin3d_tf.lesions.outline import from_lab

LIKENESS_NATS = 1.5
# between two sightings: of the log diameter, and of a channel over the skin's
SIZE_NOISE = 0.12
COLOUR_NOISE = 0.07


def looks(lesions: list[Lesion]) -> np.ndarray:
    """(k, 4): size and colour against the skin, in units of their noise; NaN where unknown."""
    rows = np.full((len(lesions), 4), np.nan)
    for row, lesion in zip(rows, lesions):
        row[0] = np.log(lesion.measures.get("diameter_mm", np.nan)) / SIZE_NOISE
        if COLOURS[0] in lesion.measures:
            own, skin = np.reshape([lesion.measures[name] for name in COLOURS], (2, 3))
            row[1:] = (from_lab(own) + 1e-3) / (from_lab(skin) + 1e-3) / COLOUR_NOISE
    return rows


def likeness(earlier: list[Lesion], later: list[Lesion], candidates: np.ndarray) -> np.ndarray:
    """A bonus for candidates that look alike. It is never a penalty, so a changed lesion is not lost."""
    squares = (looks(earlier)[:, None] - looks(later)[candidates]) ** 2
    return LIKENESS_NATS * np.nansum(np.exp(-np.stack([squares[..., 0], squares[..., 1:].mean(2)]) / 2), 0)


def darkness_of(lesions: list[Lesion]) -> np.ndarray:
    """(k,): how much darker each is than its skin, in log brightness; NaN where unknown."""
    return -np.log(looks(lesions)[:, 1:].mean(1) * COLOUR_NOISE)
