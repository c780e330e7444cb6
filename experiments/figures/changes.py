"""How often each kind of change is found: python -m experiments.figures.changes --data=DATA --out=DIR

The lesions are photographed ones from DATA/lesions. Their changes, skin, light and nuisances are generated, and the two
patches come aligned, so this measures the comparison alone.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
from absl import flags

from experiments import program, revisited
from skin3d_tf.series.portraits import DIAMETERS_ACROSS, NARROWEST_MM
from skin3d_tf.synthesis.drawing import Random, noise
from skin3d_tf.synthesis.stamps import Stamp, read_photographs
from skin3d_tf.tracking.appearance.change import Change
from skin3d_tf.tracking.appearance.difference import Viewing, difference_of
from skin3d_tf.tracking.appearance.verdict import judge
from tf_meshcnn.app.running.progress import progress

PATIENTS = flags.DEFINE_enum("patients", "test", ("train", "val", "test"), "The split whose lesions are used.")
EACH = flags.DEFINE_integer("each", 12, "Lesions for each change, tone and nuisance.", lower_bound=1)
CHANGES = ("grew", "blackened", "dark-part", "dark-dot", "lobe", "pale-patch", "red-halo")
UNCHANGED_TIMES = 7  # as many lesions stay the same as change
NUISANCES = ("none", "pen ring", "hair", "shadow", "goose bumps")
DIAMETERS_MM = (3.0, 9.0)

Pair = tuple[np.ndarray, np.ndarray, Viewing]


def pair_of(stamp: Stamp, change: str, tone: str, nuisance: str, rng: Random) -> Pair:
    """The nuisance is at the second visit. The diameter that is handed on is a tenth off, as an outline's is."""
    diameter_mm = rng.uniform(*DIAMETERS_MM)
    later_mm = diameter_mm * (revisited.GROWTH if change == "grew" else 1)
    width_mm = max(NARROWEST_MM, DIAMETERS_ACROSS * later_mm)
    diameter_px = diameter_mm / width_mm * revisited.FINE_PX
    skin = 1 + 0.015 * noise(rng, revisited.FINE_PX, 12)[..., None]
    before = skin * revisited.lesion(stamp, diameter_px, "none", rng)
    after = skin * revisited.lesion(stamp, diameter_px, change, rng) * revisited.nuisance(nuisance, diameter_px, rng)
    first, second = (revisited.captured(gain, revisited.TONES[tone], rng) for gain in (before, after))
    return first, second, Viewing(width_mm / revisited.PATCH_PX, later_mm * np.exp(rng.normal(0, 0.1)))


def outcomes(stamps: list[Stamp], tone: str, nuisance: str, each: int, rng: Random) -> list[tuple[str, Change]]:
    """For one pair of visits: each lesion's true change, and the verdict."""
    truths = [*CHANGES, *["none"] * UNCHANGED_TIMES] * each
    pairs = [pair_of(stamps[rng.integers(len(stamps))], truth, tone, nuisance, rng) for truth in truths]
    return list(zip(truths, judge([difference_of(*pair) for pair in pairs])))


def _row(name: str, found: list[tuple[str, Change]]) -> dict[str, object]:
    row: dict[str, object] = {"Pairs": name}
    for truth in CHANGES:
        row[truth] = float(np.mean([bool(change.kinds) for own, change in found if own == truth]))
    changed = [(truth, change) for truth, change in found if truth != "none"]
    return row | {
        "Named rightly": float(np.mean([truth in change.kinds for truth, change in changed if change.kinds])),
        "Changed, but stable": float(np.mean([change.compared and not change.kinds for _, change in changed])),
        "False alarms": float(np.mean([bool(change.kinds) for truth, change in found if truth == "none"])),
        "Not compared": float(np.mean([not change.compared for _, change in found])),
    }


def main() -> None:
    stamps = read_photographs(Path(program.DATA.value) / "lesions", PATIENTS.value).stamps
    rng = np.random.default_rng(0)
    groups: dict[str, list[tuple[str, Change]]] = defaultdict(list)
    for tone, nuisance in progress([(tone, own) for tone in revisited.TONES for own in NUISANCES], "pairs of visits"):
        found = outcomes(stamps, tone, nuisance, EACH.value, rng)
        groups[tone] += found
        groups[nuisance] += found
    program.publish([_row(f"{tone} skin", groups[tone]) for tone in revisited.TONES], "changes-by-tone.csv")
    program.publish([_row(f"nuisance: {own}", groups[own]) for own in NUISANCES], "changes-by-nuisance.csv")


if __name__ == "__main__":
    program.run(main)
