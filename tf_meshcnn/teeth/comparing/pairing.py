"""Find each crown of the first scan in a later one, by its shape. The later scan's teeth only say where to look."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tf_meshcnn.mesh.core import lengths
from tf_meshcnn.mesh.registration import SEARCH_SIGMAS, TUKEY_SIGMAS, Fit, Samples, register
from tf_meshcnn.mesh.rigid import IDENTITY, Frame, best_motion, motion
from tf_meshcnn.teeth.comparing.jaw import Crown, Jaw


@dataclass(frozen=True)
class _Effort:
    """How many `samples` of a crown are fitted; the rest is as for `register`."""

    samples: int
    width_mm: float
    rounds: int
    sigmas: float


SEARCH = _Effort(samples=200, width_mm=2.0, rounds=18, sigmas=SEARCH_SIGMAS)
FINE = _Effort(samples=2000, width_mm=0.15, rounds=12, sigmas=TUKEY_SIGMAS)
# Set on the validation arches.
SAME_SHAPE_MM = 0.085  # the noise of a crown's fit to itself is below this, and that of another person's above it
LEAST_MET = 0.45  # of a crown; with less, a part of it may fit by chance
LEAST_EVIDENCE_MM2 = 100.0  # about one small crown that fits exactly
LEAST_MET_CLOSED = 0.3  # of a plan's crown, half of which is hidden in a mouth
AS_GOOD = 1.6  # times the pair's usual noise; a crown that fits as well as this needs no second opinion
COPY_MM = 0.01  # so does one that fits as well as this
ANCHORS = 4  # crowns that are enough to say roughly where the jaw is
LIKELIEST = 3  # later crowns that are tried for each of those
FARTHEST_MM = 12.0  # that a tooth is taken to move: a premolar's width, and half as much again
ONE_PLACE_MM = 2.0  # no two crowns' tops are this near
SPINS_DEG = (30, -30, 60, -60)  # the axes of a round crown can be this far off
MIRROR = np.array([-1.0, 1.0, 1.0])  # in an arch's frame


@dataclass(frozen=True, eq=False)
class Match:
    """A first crown's `fit`, and the `number` of the later tooth that it lies on: `GUM` where none was outlined."""

    fit: Fit
    number: int


def _match(crown: Crown, later: Jaw, start: Frame, effort: _Effort) -> Match | None:
    """None unless the crown settles on a surface of its own shape."""
    samples = crown.samples.thinned(effort.samples)
    fit = register(samples, later.surface, start, effort.width_mm, effort.rounds, sigmas=effort.sigmas)
    least_met = LEAST_MET_CLOSED if crown.closed else LEAST_MET
    if not fit or fit.noise_mm > SAME_SHAPE_MM or np.average(fit.gaps.met, weights=samples.areas) < least_met:
        return None
    return Match(fit, int(np.bincount(later.numbers[fit.gaps.nearest[fit.gaps.met]]).argmax()))


def _best(crown: Crown, later: Jaw, starts: Iterable[Frame], enough_mm: float) -> Match | None:
    matches = []
    for start in starts:
        if match := _match(crown, later, start, SEARCH):
            matches.append(match)
            if match.fit.noise_mm <= enough_mm:
                break
    return min(matches, key=lambda match: match.fit.noise_mm, default=None)


def _onto(crown: Crown, other: Crown) -> Frame:
    return crown.pose.then(other.pose.inverse())


def _anchors(first: Jaw, later: Jaw) -> dict[int, Match]:
    """Some crowns, the largest first. Each is tried on its namesake and, should too few fit, on others of its size."""
    crowns = sorted(first.crowns.values(), key=lambda crown: -crown.tooth.area_mm2)

    def namesake(crown: Crown) -> list[Crown]:
        return [other for other in later.crowns.values() if other.number == crown.number]

    def alike(crown: Crown) -> list[Crown]:
        others = [other for other in later.crowns.values() if other.number != crown.number]
        return sorted(others, key=lambda other: np.abs(_sizes(other) - _sizes(crown)).sum())[:LIKELIEST]

    found: dict[int, Match] = {}
    for candidates in (namesake, alike):
        for crown in crowns:
            if len(found) < ANCHORS and crown.number not in found:
                starts = (_onto(crown, other) for other in candidates(crown))
                if match := _best(crown, later, starts, COPY_MM):
                    found[crown.number] = match
    return found


def _sizes(crown: Crown) -> np.ndarray:
    return np.array([crown.tooth.mesiodistal_mm, crown.tooth.buccolingual_mm])


def _rough_motion(first: Jaw, anchors: dict[int, Match]) -> Frame:
    """The jaw's, from the anchors that roughly agree. A crown may have fitted its mirror twin."""
    outlines = np.array([first.crowns[number].outline for number in anchors])
    placed = np.array([match.fit.motion.apply(own) for match, own in zip(anchors.values(), outlines)])
    off_mm = np.array([lengths(match.fit.motion.apply(outlines) - placed).mean(1) for match in anchors.values()])
    agreeing = off_mm[np.minimum(off_mm, 2 * FARTHEST_MM).sum(1).argmin()] < 2 * FARTHEST_MM
    return best_motion(outlines[agreeing].reshape(-1, 3), placed[agreeing].reshape(-1, 3))


def _starts(crown: Crown, others: list[Crown], rough: Frame) -> Iterator[Frame]:
    """Where to look for a crown, the likeliest first: on the later ones near its place, and then at that place."""
    place = rough.apply(crown.top)
    near = sorted(others, key=lambda other: float(lengths(other.top - place)))[:LIKELIEST]
    near = [other for other in near if lengths(other.top - place) < FARTHEST_MM]
    for other in near:
        yield _onto(crown, other)
        yield rough.then(Frame(IDENTITY.rotation, place - other.top))
    yield rough
    for other in near[:1]:
        for spin in np.radians(SPINS_DEG):
            yield _onto(crown, other).then(motion(spin * other.axes[2], other.top, np.zeros(3)))


def _without_doubles(first: Jaw, matches: dict[int, Match]) -> dict[int, Match]:
    """Of two crowns in one place, the one that fits better. Two that share a later outline, side by side, both stay."""
    kept: dict[int, np.ndarray] = {}
    for number in sorted(matches, key=lambda number: matches[number].fit.noise_mm):
        place = matches[number].fit.motion.apply(first.crowns[number].top)
        if all(lengths(place - other) > ONE_PLACE_MM for other in kept.values()):
            kept[number] = place
    return {number: match for number, match in matches.items() if number in kept}


def pair_crowns(first: Jaw, later: Jaw) -> dict[int, Match]:
    """By the first scan's numbers, the crowns that are found again. Each motion leads to the later arch's frame."""
    if not (anchors := _anchors(first, later)):
        return {}
    rough = _rough_motion(first, anchors)
    enough_mm = max(COPY_MM, AS_GOOD * float(np.median([match.fit.noise_mm for match in anchors.values()])))
    matches = {}
    for number, crown in first.crowns.items():
        found = _best(crown, later, _starts(crown, list(later.crowns.values()), rough), enough_mm)
        if found and (fine := _match(crown, later, found.fit.motion, FINE)):
            matches[number] = fine
    return _without_doubles(first, matches)


def lies_on(crown: Crown, other: Jaw, start: Frame) -> bool:
    """Whether the other scan has a surface of the crown's shape, near where `start` puts it."""
    return _match(crown, other, start, SEARCH) is not None


def _mirrored(crown: Crown) -> Crown:
    """Its shape and axes, which is all that a search needs."""
    samples = Samples(crown.samples.points * MIRROR, crown.samples.normals * MIRROR, crown.samples.areas)
    return replace(crown, samples=samples, axes=crown.axes * MIRROR)


def is_mirrored(first: Jaw, later: Jaw, matches: dict[int, Match]) -> bool:
    """A tooth is so like its twin's mirror image that it may fit. In a mirrored scan its own image fits far better."""
    usual_mm = float(np.median([match.fit.noise_mm for match in matches.values()]))
    better = []
    for crown in sorted(first.crowns.values(), key=lambda crown: -crown.tooth.area_mm2)[:ANCHORS]:
        image = _mirrored(crown)
        near = sorted(later.crowns.values(), key=lambda other: float(lengths(other.top - image.top)))[:1]
        match = _best(image, later, (_onto(image, other) for other in near), COPY_MM)
        better.append(match is not None and AS_GOOD * match.fit.noise_mm < usual_mm)
    return sum(better) > 1


def is_same_mouth(first: Jaw, matches: dict[int, Match]) -> bool:
    """Each crown speaks for it by its area and by how well it fits. Strangers' lower incisors can nearly fit."""
    closeness = {number: 1 - match.fit.noise_mm / SAME_SHAPE_MM for number, match in matches.items()}
    evidence_mm2 = sum(first.crowns[number].samples.areas.sum() * share for number, share in closeness.items())
    return len(matches) > 1 and evidence_mm2 >= LEAST_EVIDENCE_MM2
