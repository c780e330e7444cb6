"""Compare two sightings of a lesion, allowing for the light."""

from dataclasses import dataclass

import numpy as np

from skin3d_tf.lesions.lesion import COLOURS, Lesion
from skin3d_tf.lesions.outline import from_lab, to_lab

# Measurement noise, set so that under 2% of unchanged lesions exceed it on generated scans.
SIZE_NOISE_SHARE, SIZE_NOISE_TEXELS, USUAL_TEXEL_MM = 0.11, 0.8, 0.5
COLOUR_NOISE, COLOUR_NOISE_SHARE = 5.0, 0.25
LIKENESS_NATS = 1.5


@dataclass(frozen=True)
class Change:
    """`kinds` lists what changed beyond the noise. A figure is None where either sighting lacks it."""

    diameter_mm: float | None = None
    colour: float | None = None
    kinds: tuple[str, ...] = ()


def _colours(lesion: Lesion) -> tuple[np.ndarray, np.ndarray] | None:
    if COLOURS[0] not in lesion.measures:
        return None
    own, skin = np.reshape([lesion.measures[name] for name in COLOURS], (2, 3))
    return from_lab(own) + 1e-3, from_lab(skin) + 1e-3


def compare(before: Lesion, after: Lesion) -> Change:
    """The colour change is a CIELAB distance, after scaling the later light so that the surrounding skin agrees."""
    growth = shift = None
    kinds = []
    if "diameter_mm" in before.measures and "diameter_mm" in after.measures:
        first, second = (lesion.measures["diameter_mm"] for lesion in (before, after))
        texel_mm = max(lesion.measures.get("texel_mm", USUAL_TEXEL_MM) for lesion in (before, after))
        growth = round(second - first, 3)
        if abs(growth) > SIZE_NOISE_SHARE * (first + second) / 2 + SIZE_NOISE_TEXELS * texel_mm:
            kinds.append("grew" if growth > 0 else "shrank")
    if (old := _colours(before)) and (new := _colours(after)):
        shift = round(float(np.linalg.norm(to_lab(new[0] * old[1] / new[1]) - to_lab(old[0]))), 2)
        if shift > COLOUR_NOISE + COLOUR_NOISE_SHARE * min(before.measures["contrast"], after.measures["contrast"]):
            kinds.append("colour")
    return Change(growth, shift, tuple(kinds))


def _looks(lesions: list[Lesion]) -> np.ndarray:
    """(k, 4): size and colour against the skin, in units of their noise; NaN where unknown."""
    rows = np.full((len(lesions), 4), np.nan)
    for row, lesion in zip(rows, lesions):
        row[0] = np.log(lesion.measures.get("diameter_mm", np.nan)) / 0.12
        if colours := _colours(lesion):
            row[1:] = colours[0] / colours[1] / 0.07
    return rows


def likeness(earlier: list[Lesion], later: list[Lesion], candidates: np.ndarray) -> np.ndarray:
    """A bonus for candidates that look alike. It is never a penalty, so a changed lesion is not lost."""
    squares = (_looks(earlier)[:, None] - _looks(later)[candidates]) ** 2
    return LIKENESS_NATS * np.nansum(np.exp(-np.stack([squares[..., 0], squares[..., 1:].mean(2)]) / 2), 0)
