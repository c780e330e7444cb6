"""What a crown has lost and gained, measured on the crown registered to itself."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.mesh.core import dots
from tf_meshcnn.mesh.registration import Samples
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.teeth.comparing.jaw import Crown, Jaw
from tf_meshcnn.teeth.comparing.pairing import Match
from tf_meshcnn.teeth.comparing.reading import Reading, Unmeasured

LOSS_SAMPLES = 5000  # about 0.17 mm apart, so that one is near each cusp's tip
GAIN_SAMPLES = 1200
DEEPEST_MM = 3.0
CLEAR_OF_MARGIN_MM = 1.2  # nearer to the gum or a neighbour, what differs is mostly theirs
NEIGHBOURS = 5
SPIKE_MM = 0.015  # a sample counts for no more than this above its neighbours' median; a cusp's tip is that high
NOISE_SIGMAS = 6.0  # the greatest of a crown's several hundred independent errors stays below this many
ROUGHNESS = 1.5  # times the greatest gain of the plainest crowns, which shows what two meshes of one shape differ by
LEAST_NOISE_MM = 0.02
LEAST_SEEN = 0.6  # of a crown's biting surface
BITING_COSINE = 0.5  # between the long axis and the normal of a biting surface


@dataclass(frozen=True, eq=False)
class Enamel:
    """The greatest depth and the volume of what is lost, and of what is gained, such as an attachment or a filling.

    `on_side` says that the deepest loss is not on the biting surface, as when an attachment has been taken off.
    """

    wear_mm: Reading
    wear_mm3: Reading
    gain_mm: Reading
    gain_mm3: Reading
    on_side: bool


@dataclass(frozen=True, eq=False)
class _Excess:
    """How far, `heights` (k,), some of a crown's `samples` stand out of the same tooth at the other visit."""

    samples: Samples
    heights: np.ndarray

    @property
    def greatest_mm(self) -> float:
        return float(self.heights.max(initial=0))

    def volume_mm3(self, noise_mm: float) -> Reading:
        """Its noise is a layer of half the depth's noise, over the same area or a square millimetre."""
        counted = self.heights > noise_mm / 2 if self.greatest_mm > noise_mm else np.zeros(len(self.heights), bool)
        areas = self.samples.areas[counted]
        return Reading(float(areas @ self.heights[counted]), max(float(areas.sum()), 1.0) * noise_mm / 2)


def clear_of_margins(points: np.ndarray, crown: Crown, twin: Crown, onto_twin: Frame) -> np.ndarray:
    """The mask of a crown's points that are well within its outline, and within its `twin`'s at the other visit."""
    margins = cKDTree(np.vstack([crown.margin, onto_twin.undo(twin.margin)]))
    return np.isinf(margins.query(points, distance_upper_bound=CLEAR_OF_MARGIN_MM)[0])


def _excess(crown: Crown, count: int, other: Jaw, number: int, onto_other: Frame) -> tuple[_Excess, float]:
    """Also the share of its biting surface that the other scan shows."""
    samples = crown.samples.thinned(count)
    samples = samples[clear_of_margins(samples.points, crown, other.crowns[number], onto_other)]
    placed = samples.moved(onto_other)
    gaps = other.surface.gaps(placed, DEEPEST_MM)
    facing = dots(placed.normals, other.surface.samples.normals[gaps.nearest]) > 0
    seen = gaps.over & facing & (other.numbers[gaps.nearest] == number)
    biting = samples.normals @ crown.axes[2] > BITING_COSINE
    share = samples.areas[seen & biting].sum() / max(samples.areas[biting].sum(), 1e-9)
    samples = samples[seen]
    heights = gaps.heights[seen]
    if len(samples) < NEIGHBOURS:
        return _Excess(samples, heights), 0.0
    raised = np.flatnonzero(heights > np.quantile(heights, 0.8))
    around = cKDTree(samples.points, balanced_tree=False).query(samples.points[raised], NEIGHBOURS)[1]
    heights[raised] = np.minimum(heights[raised], np.median(heights[around], axis=1) + SPIKE_MM)
    return _Excess(samples, heights), float(share)


def measure_enamel(first: Jaw, later: Jaw, matches: Mapping[int, Match]) -> dict[int, Enamel | Unmeasured]:
    """For each matched crown, by its first number."""
    found: dict[int, Enamel | Unmeasured] = {}
    excesses = {}
    for number, match in matches.items():
        if match.number not in later.crowns:
            found[number] = Unmeasured("it has no outline in the later scan")
            continue
        loss, seen = _excess(first.crowns[number], LOSS_SAMPLES, later, match.number, match.fit.motion)
        if seen < LEAST_SEEN:
            found[number] = Unmeasured("too little of its biting surface is in both scans")
        else:
            gain, _ = _excess(later.crowns[match.number], GAIN_SAMPLES, first, number, match.fit.motion.inverse())
            excesses[number] = loss, gain
    roughness_mm = np.quantile([gain.greatest_mm for _, gain in excesses.values()] or [0], 0.25)
    for number, (loss, gain) in excesses.items():
        noise_mm = max(LEAST_NOISE_MM, NOISE_SIGMAS * matches[number].fit.noise_mm, ROUGHNESS * float(roughness_mm))
        deepest = loss.samples.normals[loss.heights.argmax()]
        found[number] = Enamel(
            wear_mm=Reading(loss.greatest_mm, noise_mm),
            wear_mm3=loss.volume_mm3(noise_mm),
            gain_mm=Reading(gain.greatest_mm, noise_mm),
            gain_mm3=gain.volume_mm3(noise_mm),
            on_side=bool(deepest @ first.crowns[number].axes[2] < BITING_COSINE / 2),
        )
    return found
