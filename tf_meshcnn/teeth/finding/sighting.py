"""Look at one jaw on a coarse mesh: find its crowns, take the frame from them, cut them apart and number them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.mesh.core import Mesh, any_column
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.simplify import cluster
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.predictor import Pose, Predictor
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.finding import evidence, instances
from tf_meshcnn.teeth.finding.evidence import Evidence
from tf_meshcnn.teeth.finding.instances import Instances
from tf_meshcnn.teeth.finding.numbering import Numbering, number_row
from tf_meshcnn.teeth.finding.pictures import UP, crown_centres
from tf_meshcnn.teeth.finding.pieces import Part
from tf_meshcnn.teeth.finding.prepare import coarse_mesh

FEWEST_TEETH = 2
MOST_CROWNS = 40  # twice what a jaw can show, even with milk teeth beside their successors
LEAST_CROWNS_MM2 = 25.0
CROWDED_OUT = 0.4  # crowns usually get over half of the vertices; below this share the rest of the scan is cut off
SLIVER_MM = 0.7  # a grid this fine merges slivers, and keeps the crowns recognisable
CLEARLY_MORE = 1.05
KEPT_MM = 11.0  # around the crowns, when the rest is cut off
MISPLACED_MM = 7.0  # crowns that lay farther than this from their places, on average, are cut again
SAME_CROWN_MM = 5.5  # a crown that is left out this close to a tooth is a part of it
AGREEMENTS = (0.6, 0.95)  # usual on bodies and bumpy spheres, and on the validation arches
LONG_ROW = 12  # so many crowns in a row are an arch even if none looks sound, as with brackets on
NO_CROWNS = Instances(np.empty((0, 3)), np.empty((0, 0)))


@dataclass(frozen=True, eq=False)
class Sighting:
    """The networks' view of one jaw.

    Attributes:
        part: The surface that was looked at, in the scan's millimetres.
        frame: From there to the arch's frame, in which the rest lies.
        inside_out: Whether `part` is wound inside out. `coarse` never is.
        outputs: The teeth model's, for the vertices of `coarse`.
        crowns: In order along the row.
        agreement: The share of the votes that lie close to a crown's centre.
        labels: For each face of `coarse`, its crown from 1, or 0.
        shells: In a set-up, the shell that each crown is.
        evidence, numbering: On the crowns, if there are enough of them.
    """

    part: Part
    frame: Frame
    inside_out: bool
    coarse: Mesh
    outputs: dict[str, np.ndarray]
    crowns: Instances = NO_CROWNS
    agreement: float = 0.0
    labels: np.ndarray | None = None
    shells: np.ndarray | None = None
    evidence: Evidence | None = None
    numbering: Numbering | None = None

    @property
    def quality(self) -> float:
        """From 0 to 1: how well the votes agree, and how much of what they show is sound teeth."""
        if self.evidence is None or self.numbering is None or np.count_nonzero(self.numbering.numbers) < FEWEST_TEETH:
            return 0.0
        sound = np.average(self.evidence.sound * (self.numbering.numbers > 0), weights=self.evidence.areas_mm2)
        count = np.count_nonzero(self.numbering.numbers)
        if count == FEWEST_TEETH:  # any two bumps are in a row, so they must also look like particular teeth
            sound *= np.sqrt(self.numbering.certainty.max())
        return float(np.interp(self.agreement, AGREEMENTS, (0, 1)) * max(sound, min(count / LONG_ROW, 1) ** 2))

    def numbered(self, jaw_nats: float) -> "Sighting":
        """With its crowns numbered afresh. `jaw_nats` is what else speaks for an upper jaw."""
        assert self.evidence is not None
        return replace(self, numbering=number_row(evidence.weigh(self.evidence, jaw_nats)))

    def doubted(self, chance: float) -> "Sighting":
        """With numbers that hold only with this chance."""
        assert self.numbering is not None
        return replace(self, numbering=replace(self.numbering, certainty=self.numbering.certainty * chance))

    def by_its_numbers(self) -> Frame:
        """From its present frame to the one that its numbers give."""
        assert self.numbering is not None
        return fdi.arch_frame(self.coarse, fdi.slots_of(np.r_[0, self.numbering.numbers])[self.labels])


def _crowns_mm2(coarse: Mesh, pose: Pose) -> float:
    return float(coarse.vertex_areas @ (pose.crown > 0.5))


def _located(mesh: Mesh, predictor: Predictor) -> tuple[Mesh, Pose]:
    """A coarse mesh and its pose. The slivers of a base can resist simplifying, and leave the crowns no vertices."""
    coarse = coarse_mesh(mesh)
    pose = predictor.locate(coarse)
    if (pose.crown > 0.5).mean() >= CROWDED_OUT or not len((even := cluster(mesh, SLIVER_MM)).faces):
        return coarse, pose
    even = coarse_mesh(even)
    other = predictor.locate(even)
    return (even, other) if _crowns_mm2(even, other) > CLEARLY_MORE * _crowns_mm2(coarse, pose) else (coarse, pose)


def _near_crowns(part: Part, coarse: Mesh, pose: Pose) -> tuple[Part, Mesh]:
    """Without a base or soft tissue that takes most of the vertex budget."""
    on_crown = pose.crown > 0.5
    if on_crown.mean() >= CROWDED_OUT or part.shells is not None:
        return part, coarse
    gaps = cKDTree(coarse.vertices[on_crown][::2]).query(part.mesh.vertices, distance_upper_bound=KEPT_MM)[0]
    near = any_column(np.isfinite(gaps).take(part.mesh.faces))
    if near.mean() > 0.9 or not near.any():
        return part, coarse
    part = part.subset(near)
    return part, coarse_mesh(part.mesh)


def _with_crowns(seen: Sighting, crowns: Instances) -> Sighting:
    """Label the coarse faces, and forget any crown that wins none."""
    labels = instances.coarse_labels(seen.coarse, crowns, seen.outputs)
    won = np.bincount(labels, seen.coarse.areas, len(crowns.centres) + 1)[1:] > 0
    return replace(seen, crowns=crowns.subset(won), labels=np.r_[0, np.cumsum(won) * won][labels])


def _with_shells(seen: Sighting) -> Sighting:
    """In a set-up the crowns need no cutting."""
    assert seen.part.shells is not None
    shell = seen.part.shells[Surface(seen.part.mesh).closest(seen.frame.undo(seen.coarse.centres)).faces]
    centres, areas = crown_centres(seen.coarse, shell)
    chances = seen.outputs["slot"][seen.coarse.faces[:, 0]]
    crowns = Instances(centres, instances.slot_votes(shell, chances, seen.coarse.areas, len(areas) + 1)[1:])
    shown = np.flatnonzero(areas > instances.SMALLEST_MM2)
    order = shown[instances.row_order(crowns.subset(shown))]
    places = np.zeros(len(areas) + 1, int)
    places[order + 1] = np.arange(len(order)) + 1
    return replace(seen, crowns=crowns.subset(order), agreement=1.0, labels=places[shell], shells=order + 1)


def _judged(seen: Sighting, predictor: Predictor, jaw_nats: float) -> Sighting:
    if seen.labels is None or not FEWEST_TEETH <= len(seen.crowns.centres) <= MOST_CROWNS:
        return replace(seen, evidence=None, numbering=None)
    upper = float(np.average(seen.outputs["upper"], weights=seen.outputs["tooth"] + 1e-9))
    found = evidence.gather(seen.coarse, seen.labels, seen.crowns.votes, upper, predictor)
    return replace(seen, evidence=found).numbered(jaw_nats)


def _fragments(seen: Sighting) -> np.ndarray:
    """Mask of the crowns that got no number and lie on a tooth."""
    if seen.numbering is None or not seen.numbering.numbers.any():
        return np.zeros(len(seen.crowns.centres), bool)
    numbered = seen.numbering.numbers > 0
    return ~numbered & (cKDTree(seen.crowns.centres[numbered]).query(seen.crowns.centres)[0] < SAME_CROWN_MM)


def _cut(seen: Sighting, predictor: Predictor, jaw_nats: float) -> Sighting:
    """Run the teeth model in the sighting's frame, and number what it finds."""
    seen = Sighting(seen.part, seen.frame, seen.inside_out, seen.coarse, predictor.cut(seen.coarse))
    if not predictor.teeth:
        return seen
    if seen.part.shells is not None:
        return _judged(_with_shells(seen), predictor, jaw_nats)
    crowns, agreement = instances.find_instances(seen.coarse, seen.outputs)
    if not len(crowns.centres):
        return seen
    seen = _judged(_with_crowns(replace(seen, agreement=agreement), crowns), predictor, jaw_nats)
    if (fragments := _fragments(seen)).any():
        seen = _judged(_with_crowns(seen, seen.crowns.subset(~fragments)), predictor, jaw_nats)
    return seen


def _moved(seen: Sighting, turn: Frame) -> Sighting:
    return replace(seen, frame=seen.frame.then(turn), coarse=seen.coarse.moved(turn.apply(seen.coarse.vertices)))


def _is_misplaced(seen: Sighting) -> bool:
    points = np.vstack([seen.crowns.centres, seen.crowns.centres + fdi.UP_MM * UP])
    return bool(np.linalg.norm(seen.by_its_numbers().apply(points) - points, axis=1).mean() > MISPLACED_MM)


def look(part: Part, predictor: Predictor, jaw_nats: float = 0.0) -> Sighting | None:
    """Find and number the crowns of one jaw.

    Args:
        part: In millimetres, in any pose and winding.
        predictor: The models.
        jaw_nats: What else speaks for an upper jaw; infinite if the jaw is known.

    Returns:
        None if nothing on it is shaped like a crown.
    """
    coarse, pose = _located(part.mesh, predictor)
    if _crowns_mm2(coarse, pose) < LEAST_CROWNS_MM2:
        return None
    part, coarse = _near_crowns(part, coarse, pose)
    coarse = coarse.moved(pose.frame.apply(coarse.vertices))
    placed = Sighting(part, pose.frame, pose.inside_out, coarse.flipped() if pose.inside_out else coarse, {})
    seen = _cut(placed, predictor, jaw_nats)
    if seen.quality and _is_misplaced(seen):
        again = _cut(_moved(seen, seen.by_its_numbers()), predictor, jaw_nats)
        return again if again.quality else seen
    return seen
