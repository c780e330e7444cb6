"""What a crown has lost and gained, measured on the crown registered to itself."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.mesh.core import dots
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.teeth.comparing.jaw import Crown, Jaw
from tf_meshcnn.teeth.comparing.pairing import Match
from tf_meshcnn.teeth.comparing.reading import Reading, Unmeasured

LOSS_SAMPLES = 5000  # about 0.17 mm apart, so that one is near each cusp's tip
GAIN_SAMPLES = 1200
DEEPEST_MM = 3.0
CLEAR_OF_MARGIN_MM = 1.0  # nearer to the gum or a neighbour, what differs is mostly theirs
WELL_WITHIN_MM = 1.5  # and so is a difference that nowhere reaches this far from them
JOINED_MM = 1.0  # the outskirts count within this of a difference that lies farther in
RAISED = 0.8  # the quantile of heights above which spikes are looked for
NEIGHBOURS = 5
SPIKE_MM = 0.015  # a sample counts for no more than this above its neighbours' median; a cusp's tip is that high
NOISE_SIGMAS = 6.0  # the greatest of a crown's several hundred independent errors stays below this many
ROUGHNESS = 1.5  # times the greatest gain of the plainest crowns, which shows what two meshes of one shape differ by
PLAINEST = 0.25  # their quantile, since most teeth may have got an attachment
ROUGHEST_MM = 0.2  # more than this is brackets on every tooth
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
    """How far a crown stands out of the same tooth at the other visit, at some places.

    Attributes:
        points: (k, 3).
        heights, areas: (k,), the latter as projected on the other surface.
        upness: (k,), the cosine between the surface's normal and the long axis.
        from_margin_mm: (k,), up to `WELL_WITHIN_MM`.
        seen: The share of the biting surface that both scans show.
    """

    points: np.ndarray
    heights: np.ndarray
    areas: np.ndarray
    upness: np.ndarray
    from_margin_mm: np.ndarray
    seen: float

    @property
    def greatest_mm(self) -> float:
        return float(self.heights.max(initial=0))

    def of_the_crown(self, noise_mm: float) -> "_Excess":
        """Without its outskirts, but for those beside a place farther in that rises beyond the noise."""
        inner = self.from_margin_mm >= WELL_WITHIN_MM
        risen = cKDTree(self.points[inner & (self.heights > noise_mm)])
        joined = np.isfinite(risen.query(self.points, distance_upper_bound=JOINED_MM)[0])
        return replace(self, heights=self.heights * (inner | joined))

    def volume_mm3(self, noise_mm: float) -> Reading:
        """Its noise is a layer of half the depth's noise, over the same area or a square millimetre."""
        counted = (self.heights > noise_mm / 2) & (self.greatest_mm > noise_mm)
        areas = self.areas[counted]
        return Reading(float(areas @ self.heights[counted]), max(float(areas.sum()), 1.0) * noise_mm / 2)


def from_margins_mm(points: np.ndarray, crown: Crown, twin: Crown, onto_twin: Frame) -> np.ndarray:
    """From a crown's points to its outline or its `twin`'s at the other visit, up to `WELL_WITHIN_MM`."""
    margins = cKDTree(np.vstack([crown.margin, onto_twin.undo(twin.margin)]))
    return np.minimum(margins.query(points, distance_upper_bound=WELL_WITHIN_MM)[0], WELL_WITHIN_MM)


def _without_spikes(points: np.ndarray, heights: np.ndarray) -> np.ndarray:
    if len(points) < NEIGHBOURS:
        return heights
    raised = np.flatnonzero(heights > np.quantile(heights, RAISED))
    around = cKDTree(points, balanced_tree=False).query(points[raised], NEIGHBOURS)[1]
    ceiling = np.full(len(heights), np.inf)
    ceiling[raised] = np.median(heights[around], axis=1) + SPIKE_MM
    return np.minimum(heights, ceiling)


def _within_distance(points: np.ndarray, heights: np.ndarray, twin: Crown) -> np.ndarray:
    """At a sharp edge the nearest sample's plane can be the other side's, and pass farther off than the surface."""
    frame = twin.tooth.arch_frame
    raised = np.flatnonzero(heights > LEAST_NOISE_MM)
    ceiling = np.full(len(heights), np.inf)
    if len(raised):
        ceiling[raised] = frame.scale * Surface(twin.tooth.crown).closest(frame.undo(points[raised])).distances
    return np.minimum(heights, ceiling)


def _excess(own: tuple[Jaw, int], other: tuple[Jaw, int], onto_other: Frame, count: int, sign: int = 1) -> _Excess:
    """Each tooth is given by its jaw and number. Against a scan, a plan's crown is measured only where the scan is."""
    crown, twin = (jaw.crowns[number] for jaw, number in (own, other))
    if crown.closed and not twin.closed:
        return _excess(other, own, onto_other.inverse(), count, -sign)
    jaw, number = other
    samples = crown.samples.thinned(count)
    apart_mm = from_margins_mm(samples.points, crown, twin, onto_other)
    clear = apart_mm > CLEAR_OF_MARGIN_MM
    samples, apart_mm = samples[clear], apart_mm[clear]
    placed = samples.moved(onto_other)
    gaps = jaw.surface.gaps(placed, DEEPEST_MM)
    facing = dots(placed.normals, jaw.surface.samples.normals[gaps.nearest])
    seen = gaps.over & (facing > 0) & (jaw.numbers[gaps.nearest] == number)
    upness = samples.normals @ crown.axes[2]
    biting = samples.areas * (upness > BITING_COSINE)
    points = placed.points[seen]
    heights = _without_spikes(points, _within_distance(points, sign * gaps.heights[seen], twin))
    share = float(biting[seen].sum() / max(biting.sum(), 1e-9))
    return _Excess(points, heights, (facing * samples.areas)[seen], upness[seen], apart_mm[seen], share)


def measure_enamel(first: Jaw, later: Jaw, matches: Mapping[int, Match]) -> dict[int, Enamel | Unmeasured]:
    """For each matched crown, by its first number."""
    found: dict[int, Enamel | Unmeasured] = {}
    excesses = {}
    for number, match in matches.items():
        before, after = (first, number), (later, match.number)
        if match.number not in later.crowns:
            found[number] = Unmeasured("it has no outline in the later scan")
        elif (loss := _excess(before, after, match.fit.motion, LOSS_SAMPLES)).seen < LEAST_SEEN:
            found[number] = Unmeasured("too little of its biting surface is in both scans")
        else:
            excesses[number] = loss, _excess(after, before, match.fit.motion.inverse(), GAIN_SAMPLES)
    roughness_mm = float(np.quantile([gain.greatest_mm for _, gain in excesses.values()] or [0], PLAINEST))
    roughness_mm = min(roughness_mm, ROUGHEST_MM)
    for number, (loss, gain) in excesses.items():
        noise_mm = max(LEAST_NOISE_MM, NOISE_SIGMAS * matches[number].fit.noise_mm, ROUGHNESS * roughness_mm)
        loss, gain = loss.of_the_crown(noise_mm), gain.of_the_crown(noise_mm)
        found[number] = Enamel(
            wear_mm=Reading(loss.greatest_mm, noise_mm),
            wear_mm3=loss.volume_mm3(noise_mm),
            gain_mm=Reading(gain.greatest_mm, noise_mm),
            gain_mm3=gain.volume_mm3(noise_mm),
            on_side=bool(loss.upness[loss.heights.argmax()] < BITING_COSINE / 2),
        )
    return found
