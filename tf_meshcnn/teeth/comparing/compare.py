"""The main job: segmented scans of one mouth to what has changed since the first."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.comparing.copies import is_copy
from tf_meshcnn.teeth.comparing.enamel import Enamel, measure_enamel
from tf_meshcnn.teeth.comparing.fates import WHY, Fate, fates
from tf_meshcnn.teeth.comparing.jaw import GUM, Jaw
from tf_meshcnn.teeth.comparing.movement import Movement, measure_movement
from tf_meshcnn.teeth.comparing.pairing import Match, is_mirrored, is_same_mouth, pair_crowns
from tf_meshcnn.teeth.comparing.reading import Unmeasured
from tf_meshcnn.teeth.comparing.recession import Recession, measure_recession
from tf_meshcnn.teeth.comparing.superimposing import Superimposition, superimpose
from tf_meshcnn.teeth.result import Segmentation


@dataclass(frozen=True, eq=False)
class Change:
    """One tooth at a later visit, against the first.

    Attributes:
        first_number, later_number: Its number in each scan; None where it has no outline.
        centre: (3,), in the first arch's frame.
    """

    first_number: int | None
    later_number: int | None
    centre: np.ndarray
    fate: Fate
    movement: Movement | Unmeasured
    enamel: Enamel | Unmeasured
    recession: Recession | Unmeasured

    @classmethod
    def unmeasured(cls, first_number: int | None, later_number: int | None, centre: np.ndarray, fate: Fate) -> "Change":
        why = Unmeasured(WHY[fate])
        return cls(first_number, later_number, centre, fate, why, why, why)

    @property
    def number(self) -> int:
        return self.first_number or self.later_number or GUM


@dataclass(frozen=True, eq=False)
class Visit:
    """A later `jaw`, in the `scan` with that index.

    Attributes:
        noise_mm: How well its crowns fit the first scan's.
        copied: It is the first scan or the one before it, saved again.
    """

    scan: int
    jaw: Jaw
    superimposition: Superimposition
    noise_mm: float
    changes: tuple[Change, ...]
    copied: bool


@dataclass(frozen=True, eq=False)
class Series:
    """One jaw over time: as it was `first`, in the `scan` with that index, and at the later `visits`."""

    scan: int
    first: Jaw
    visits: tuple[Visit, ...]

    def to_first(self, visit: Visit) -> Frame:
        """From a later scan's own frame and units to the first scan's."""
        return visit.jaw.frame.then(visit.superimposition.motion.inverse()).then(self.first.frame.inverse())

    def in_first_scan(self, movement: Movement) -> Frame:
        """A crown's motion in the first scan's own frame and units."""
        return self.first.frame.then(movement.motion).then(self.first.frame.inverse())


def _visit(
    first: Jaw, later: Jaw, scan: int, matches: Mapping[int, Match], reference: Collection[int], previous: Visit | None
) -> Visit:
    jaw = superimpose(first, later, matches, reference)
    enamel = measure_enamel(first, later, matches)
    recession = measure_recession(first, later, matches)
    if copied := is_copy(first, later, jaw.motion):
        recession = dict.fromkeys(matches, Unmeasured("it is the first scan, saved again"))
    elif previous:
        copied = is_copy(previous.jaw, later, previous.superimposition.motion.inverse().then(jaw.motion))
    lost, new = fates(first, later, matches, jaw.motion)

    changes = []
    for number, crown in first.crowns.items():
        if match := matches.get(number):
            measured = measure_movement(crown, match.fit, jaw), enamel[number], recession[number]
            changes.append(Change(number, match.number or None, crown.centre, Fate.COMPARED, *measured))
        else:
            changes.append(Change.unmeasured(number, None, crown.centre, lost[number]))
    for number, fate in new.items():
        changes.append(Change.unmeasured(None, number, jaw.motion.undo(later.crowns[number].centre), fate))
    noise_mm = float(np.median([match.fit.noise_mm for match in matches.values()]))
    return Visit(scan, later, jaw, noise_mm, tuple(changes), copied)


def _refusal(row: Sequence[tuple[int, str]], scan: int, names: Sequence[str]) -> InputError:
    """Of a scan whose crowns are not the first one's; or of the first, if it is the odd jaw out."""
    (first, first_jaw), *later = row
    jaw = dict(later)[scan]
    if jaw == first_jaw:
        cause = "its crowns do not have the shapes of the first scan's, so it seems to be another person's"
        return InputError(f"{cause}, another part of the mouth, or mirrored; leave it out", names[scan])
    odd, odd_jaw = (first, first_jaw) if len(later) > 1 and first_jaw not in dict(later).values() else (scan, jaw)
    return InputError(f"it seems to be the only scan of the {odd_jaw} jaw; add another, or leave it out", names[odd])


def _scans_by_jaw(results: Sequence[Segmentation]) -> list[list[tuple[int, str]]]:
    """The scans of each jaw that has several. One that is left over may have been taken for the other jaw."""
    present = [{fdi.jaw_of(tooth.number) for tooth in result.teeth} for result in results]
    rows = [[(scan, jaw) for scan, jaws in enumerate(present) if jaw in jaws] for jaw in fdi.JAWS]
    shorter, longer = sorted(rows, key=len)
    if len(shorter) == 1 and len(present[shorter[0][0]]) == 1:
        return [sorted(shorter + longer)]
    return [row for row in rows if len(row) > 1]


def compare(
    results: Sequence[Segmentation], reference: Collection[int] = (), names: Sequence[str] | None = None
) -> list[Series]:
    """Measure what moved, what wore and where the gum receded, from each jaw's first scan to each later one.

    Args:
        results: Two or more, oldest first, each of one jaw or both.
        reference: Teeth to superimpose on, by their numbers in the first scan. By default, those that did not move.
        names: What errors call the scans.

    Returns:
        A series for each jaw that is in more than one scan.

    Raises:
        InputError: A scan has no teeth or is another person's, or a reference tooth is not in the first scan.
    """
    names = names or [f"scan {scan}" for scan in range(len(results))]
    for name, result in zip(names, results):
        if not result.teeth:
            raise InputError("it has no numbered teeth to compare; use a model that numbers them", name)
    rows = _scans_by_jaw(results)
    firsts = [Jaw.of(results[scan], jaw) for (scan, jaw), *_ in rows]
    if absent := sorted(set(reference).difference(*(first.crowns for first in firsts))):
        raise InputError(
            f"the first scan has no tooth {absent[0]}; name others, or give --reference=auto", "--reference"
        )

    found = []
    for first, row in zip(firsts, rows):
        own = [number for number in reference if number in first.crowns]
        visits: list[Visit] = []
        for scan, jaw in progress(row[1:], "visits"):
            later = Jaw.of(results[scan], jaw)
            matches = pair_crowns(first, later)
            if not is_same_mouth(first, matches):
                raise _refusal(row, scan, names)
            if is_mirrored(first, later, matches):
                raise InputError("it is a mirror image of the first scan; export one of them again", names[scan])
            visits.append(_visit(first, later, scan, matches, own, visits[-1] if visits else None))
        found.append(Series(row[0][0], first, tuple(visits)))
    return found
