"""The FDI numbers of prepared teeth, from the row of teeth in which they stand."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.dies.prepare import LARGEST_DIE_MM, Cast, size_of
from tf_meshcnn.dies.result import FinishLine
from tf_meshcnn.mesh.core import join, lengths
from tf_meshcnn.mesh.simplify import cluster
from tf_meshcnn.predictor import Predictor
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.finding.jaws import find_jaws

CELL_MM = 0.4  # finer than the teeth's networks see
SMALLEST_ROW_MM2 = 600.0  # three teeth with their gum
SURE = 0.8  # of the numbers from which a preparation's follows
SAME_TOOTH_MM = 3.0
OFF_ITS_PLACE_MM = 4.5  # about half a tooth
CLEARLY_NEARER_MM = 2.0
BESIDE_MM = 16.0  # a numbered tooth stands this near, with at most one between
LEVEL_MM = 8.0  # between a stump's top and the crowns of its own jaw


@cache
def _predictor() -> Predictor:
    return Predictor()


def _number_in_row(centre: np.ndarray, places: np.ndarray, numbers: np.ndarray, chances: np.ndarray) -> int | None:
    """The number at `centre`, among teeth at `places`. All are in the arch's frame."""
    gaps_mm = lengths((places - centre)[:, :2])
    nearest = gaps_mm.argmin()
    if gaps_mm[nearest] < SAME_TOOTH_MM:  # the stump was itself taken for a tooth
        return int(numbers[nearest]) if chances[nearest] >= SURE else None
    weights = 1 / gaps_mm**4
    if gaps_mm[nearest] > BESIDE_MM or chances[np.argsort(gaps_mm)[:2]].min() < SURE:
        return None
    slots = fdi.slots_of(numbers)
    expected = fdi.SLOT_CENTRES_MM + np.average(places - fdi.SLOT_CENTRES_MM[slots], 0, weights)
    misses_mm = lengths((expected - centre)[:, :2])
    misses_mm[slots] = np.inf
    best, second = np.argsort(misses_mm)[:2]
    if misses_mm[best] > min(OFF_ITS_PLACE_MM, misses_mm[second] - CLEARLY_NEARER_MM):
        return None
    return int(fdi.NUMBERS[fdi.jaw_of(numbers[nearest])][best])


def numbers_of(cast: Cast, lines: Sequence[FinishLine]) -> list[int | None]:
    """For each line of a cast its tooth's number, or None where the teeth beside it leave that in doubt."""
    numbers: list[int | None] = [None] * len(lines)
    holders = {line.die.shell for line in lines}
    rows = [
        shell
        for index, shell in enumerate(cast.shells)
        if size_of(shell) > LARGEST_DIE_MM or (index not in holders and shell.areas.sum() > SMALLEST_ROW_MM2)
    ]
    if not rows:
        return numbers
    try:
        jaws = find_jaws(join([cluster(shell, CELL_MM) for shell in rows]), _predictor(), jaw=None, units="mm", name="")
    except InputError:
        return numbers
    for seen in jaws.sightings:
        if seen.numbering is None or seen.evidence is None:
            continue
        turn = seen.by_its_numbers()
        frame = jaws.to_mm.then(seen.frame).then(turn)
        known = seen.numbering.numbers > 0
        places = turn.apply(seen.crowns.centres[known])
        for index, line in enumerate(lines):
            centre = frame.apply((line.top_mm + line.line_mm.mean(0)) / 2)
            if line.axis @ frame.rotation[:, 2] > 0 and abs(centre[2] - places[:, 2].mean()) < LEVEL_MM:
                numbers[index] = _number_in_row(
                    centre, places, seen.numbering.numbers[known], seen.numbering.certainty[known]
                )
    return numbers
