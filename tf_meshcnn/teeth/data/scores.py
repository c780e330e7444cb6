"""Compare a result with labels."""

from typing import NamedTuple

import numpy as np

from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.teeth.fdi import NUMBER_LIMIT

SMALLEST_TOOTH_MM2 = 5.0  # a smaller labelled patch is a slip of the brush
SAME_TOOTH_DICE = 0.5


class Matches(NamedTuple):
    """For each true tooth: its number, that of the found tooth that covers most of it, and their Dice by area."""

    true: np.ndarray
    found: np.ndarray
    dice: np.ndarray


def band_scores(true: np.ndarray, found: np.ndarray) -> dict[str, float]:
    """Equations 24 to 26. Both: (n,) bool."""
    hits = int((true & found).sum())
    return {
        "band_accuracy": float((true == found).mean()),
        "band_precision": hits / max(int(found.sum()), 1),
        "band_recall": hits / max(int(true.sum()), 1),
    }


def match_teeth(mesh_mm: Mesh, true: np.ndarray, found: np.ndarray) -> Matches:
    """Both: FDI numbers per face."""
    shared = np.bincount(true * NUMBER_LIMIT + found, mesh_mm.areas, NUMBER_LIMIT**2).reshape(NUMBER_LIMIT, -1)
    teeth = np.flatnonzero(shared.sum(1)[1:] >= SMALLEST_TOOTH_MM2) + 1
    partner = shared[teeth, 1:].argmax(1) + 1
    return Matches(teeth, partner, 2 * shared[teeth, partner] / (shared.sum(1)[teeth] + shared.sum(0)[partner]))


def tooth_scores(mesh_mm: Mesh, true: np.ndarray, found: np.ndarray) -> dict[str, float]:
    """Tooth or gum by face, the true teeth's mean Dice and share with the right number, and the invented teeth."""
    matches = match_teeth(mesh_mm, true, found)
    return {
        "tooth_gum": float(((true > 0) == (found > 0)).mean()),
        "dice": float(matches.dice.mean()),
        "fdi": float(((matches.found == matches.true) & (matches.dice > SAME_TOOTH_DICE)).mean()),
        "extra_teeth": len(set(found[found > 0].tolist()) - set(matches.found.tolist())),
    }
