"""Compare a result with labels."""

import numpy as np

from tf_meshcnn.mesh.core import Mesh

SMALLEST_TOOTH_MM2 = 5.0  # a smaller labelled patch is a slip of the brush


def band_scores(true: np.ndarray, found: np.ndarray) -> dict[str, float]:
    """Equations 24 to 26. Both: (n,) bool."""
    hits = int((true & found).sum())
    return {
        "band_accuracy": float((true == found).mean()),
        "band_precision": hits / max(int(found.sum()), 1),
        "band_recall": hits / max(int(true.sum()), 1),
    }


def tooth_scores(mesh_mm: Mesh, true: np.ndarray, found: np.ndarray) -> dict[str, float]:
    """Both: FDI numbers per face. Each true tooth is compared, by area, with the found tooth that covers most of it."""
    shared = np.bincount(true * 49 + found, mesh_mm.areas, 49 * 49).reshape(49, 49)
    teeth = np.flatnonzero(shared.sum(1)[1:] >= SMALLEST_TOOTH_MM2) + 1
    partner = shared[teeth, 1:].argmax(1) + 1
    dice = 2 * shared[teeth, partner] / (shared.sum(1)[teeth] + shared.sum(0)[partner])
    return {
        "tooth_gum": float(((true > 0) == (found > 0)).mean()),
        "dice": float(dice.mean()),
        "fdi": float(((partner == teeth) & (dice > 0.5)).mean()),
        "extra_teeth": len(set(found[found > 0].tolist()) - set(partner.tolist())),
    }
