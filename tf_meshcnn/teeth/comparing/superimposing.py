"""Find the jaw's own motion between two scans, from what did not move."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from itertools import combinations

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.mesh.core import lengths
from tf_meshcnn.mesh.registration import REACH_MM, Fit, Uncertainty, register, swellings
from tf_meshcnn.mesh.rigid import Frame, best_motion
from tf_meshcnn.teeth.comparing.jaw import GUM, OUTLINE_POINTS, Jaw
from tf_meshcnn.teeth.comparing.pairing import Match

EXACT_MM = 0.003  # crowns that fit this well are copies, as in a plan's stages, and no scanner has bent the arch
STILL_COPIES_MM = 0.01
STILL_MM = 0.13  # how far scanned teeth may seem to move against each other; a whole arch bends by about 0.1 mm
LEAST_BEND_MM = 0.03  # of that bending, this much is assumed even where the reference teeth do not show it
FEWEST_STILL = 3  # two neighbours often move as one
FAR_APART_MM = 20.0  # two teeth that are this far apart do not
CLEAR_OF_TEETH_MM = 5.0  # nearer gum follows the teeth
GUM_SAMPLES = 2500
LEAST_GUM_MM2 = 100.0
SWELLING_MM = 0.1  # gum swells and shrinks by about this much,
SWELLING_WIDTH_MM = 4.0  # over patches that are wider than a palatal ruga
GUM_NOISE_MM = 0.03  # beyond the crowns' noise; gum whose relief fits less well is not the same gum
GUM_RESHAPED_MM = 0.2  # nor is gum that fits no better than this as a rigid body
GUM_AGREES_MM = 0.25  # how far a frame from gum may be from the true one, at the teeth
GUM_ERROR = 2.0  # times the fit's own error, as the validation arches have it
SAME_COORDINATES_MM = 4.0  # how far a plan moves its teeth on average, at the most


class Basis(Enum):
    """What two scans are superimposed on."""

    NAMED = "named teeth"
    TEETH = "unmoved teeth"
    PLAN = "plan's coordinates"
    GUM = "gum"
    BEST_FIT = "best fit"


@dataclass(frozen=True, eq=False)
class Superimposition:
    """The jaw's `motion`, from the first arch's frame to the later one's.

    Attributes:
        basis: What it rests on.
        teeth: The numbers of those that it rests on.
        uncertainty: Of the motion, if the basis really did not move.
        bend_mm: How far a tooth that did not move may be from where the motion puts it.
        doubt: Why the basis may have moved after all. Empty if the frame is certain.
    """

    motion: Frame
    basis: Basis
    teeth: tuple[int, ...]
    uncertainty: Uncertainty
    bend_mm: float
    doubt: str = ""


class _Crowns:
    """Points (t, k, 3) of each matched crown, `before` and `after` its own motion. A group of them is a mask (t,)."""

    def __init__(self, first: Jaw, matches: Mapping[int, Match]) -> None:
        self.numbers = np.array(list(matches))
        self.motions = [match.fit.motion for match in matches.values()]
        self.before = np.array([first.crowns[number].outline for number in matches])
        self.after = np.array([own.apply(points) for own, points in zip(self.motions, self.before)])
        self.noise_mm = float(np.median([match.fit.noise_mm for match in matches.values()]))
        self.copies = self.noise_mm < EXACT_MM
        self.still_mm = STILL_COPIES_MM if self.copies else max(STILL_MM, 4 * self.noise_mm)
        self.least_bend_mm = self.noise_mm if self.copies else max(LEAST_BEND_MM, self.noise_mm)

    def fitted(self, weights: np.ndarray) -> Frame:
        return best_motion(self.before.reshape(-1, 3), self.after.reshape(-1, 3), np.repeat(weights, OUTLINE_POINTS))

    def moved_mm(self, jaw: Frame) -> np.ndarray:
        """(t,): the root mean square over each crown, if the jaw moved so."""
        return np.sqrt((lengths(jaw.apply(self.before) - self.after) ** 2).mean(1))

    def span_mm(self, group: np.ndarray) -> float:
        centres = self.before[group].mean(1)
        return float(lengths(centres[:, None] - centres).max())

    def still_groups(self) -> list[np.ndarray]:
        """The groups that did not move against each other: the largest first and, of equal ones, the tightest."""
        groups = {}
        for pair in combinations(range(len(self.numbers)), 2):
            group = np.isin(np.arange(len(self.numbers)), pair)
            while group.sum() > 1 and group.tobytes() not in groups:
                moved_mm = self.moved_mm(self.fitted(group))
                still = moved_mm < self.still_mm
                settled = np.array_equal(still, group)
                groups[group.tobytes()] = (-group.sum(), moved_mm[group].mean(), group) if settled else None
                group = still
        return [entry[2] for entry in sorted(filter(None, groups.values()), key=lambda entry: entry[:2])]

    def resting_on(self, group: np.ndarray, basis: Basis, doubt: str = "") -> Superimposition:
        jaw = self.fitted(group)
        freedom = max(group.sum() - 2, 1)  # a rigid motion takes up about two teeth's errors
        bend_mm = max(self.least_bend_mm, float(np.sqrt((self.moved_mm(jaw)[group] ** 2).sum() / freedom)))
        teeth = tuple(self.numbers[group].tolist())
        return Superimposition(jaw, basis, teeth, self.uncertainty(group, bend_mm), bend_mm, doubt)

    def uncertainty(self, group: np.ndarray, off_mm: float) -> Uncertainty:
        """Of a fit to teeth that are each off by so much."""
        points = self.before[group].reshape(-1, 3)
        return Uncertainty.of_points(points, np.full(len(points), 1 / OUTLINE_POINTS), off_mm / np.sqrt(3))


def _best_fit(crowns: _Crowns) -> Superimposition:
    """The motion that leaves the least movement in sum, so that the teeth which moved far count for little."""
    everyone = np.ones(len(crowns.numbers), bool)
    jaw = crowns.fitted(everyone)
    for _ in range(20):  # Weiszfeld's iteration
        jaw = crowns.fitted(1 / np.maximum(crowns.moved_mm(jaw), crowns.least_bend_mm))
    uncertainty = crowns.uncertainty(everyone, float(np.median(crowns.moved_mm(jaw))))
    doubt = "nothing was found that did not move, so what all the teeth did together does not show"
    teeth = tuple(crowns.numbers.tolist())
    return Superimposition(jaw, Basis.BEST_FIT, teeth, uncertainty, crowns.least_bend_mm, doubt)


def _far_gum(first: Jaw, later: Jaw, start: Frame, crowns: _Crowns) -> Fit | None:
    """The fit of the gum that is clear of the teeth, if enough of it has kept its shape to settle the frame."""
    if not len(first.gum):
        return None
    gum = first.gum.thinned(4 * GUM_SAMPLES)
    teeth = cKDTree(first.surface.samples.points[first.numbers != GUM][::20])
    far = gum[np.isinf(teeth.query(gum.points, distance_upper_bound=CLEAR_OF_TEETH_MM)[0])].thinned(GUM_SAMPLES)
    if far.areas.sum() < LEAST_GUM_MM2:
        return None
    rigid = register(far.thinned(GUM_SAMPLES // 5), later.surface, start, REACH_MM, rounds=30)
    if not rigid or rigid.noise_mm > GUM_RESHAPED_MM:
        return None
    bumps = swellings(far.points, SWELLING_MM, SWELLING_WIDTH_MM)
    fit = register(far, later.surface, rigid.motion, 4 * rigid.noise_mm, rounds=8, bumps=bumps)
    if not fit or fit.noise_mm > crowns.noise_mm + GUM_NOISE_MM:
        return None
    worst_mm = GUM_ERROR * max(map(fit.uncertainty.shift_mm, crowns.before.mean(1)))
    return fit if far.areas[fit.gaps.met].sum() >= LEAST_GUM_MM2 and worst_mm < GUM_AGREES_MM else None


def _on_gum(gum: Fit, jaw: str, crowns: _Crowns) -> Superimposition:
    uncertainty = Uncertainty(gum.uncertainty.centre, GUM_ERROR**2 * gum.uncertainty.covariance)
    doubt = ""
    if jaw == "lower":
        doubt = "no teeth are known to have stood still, and a lower jaw's gum does not stay in place as a palate does"
    elif crowns.copies and gum.noise_mm >= EXACT_MM:
        doubt = "no teeth are known to have stood still, and the plan's gum was drawn anew"
    return Superimposition(gum.motion, Basis.GUM, (), uncertainty, 2 * crowns.least_bend_mm, doubt)


def _doubt_about(group: np.ndarray, groups: list[np.ndarray], crowns: _Crowns) -> str:
    """Teeth that keep their places among themselves may have moved as a block."""
    rivals = [other for other in groups if not (other & group).any() and other.sum() >= FEWEST_STILL]
    if rivals and 2 * rivals[0].sum() > group.sum():
        others = ", ".join(map(str, crowns.numbers[rivals[0]]))
        return f"{others} kept their places among themselves too, and either group may be the one that moved"
    in_a_row = np.ptp(np.flatnonzero(group)) < group.sum()
    if group.sum() < FEWEST_STILL or (in_a_row and group.mean() <= 0.5):
        return "these few teeth may have moved together"
    return ""


def _named(crowns: _Crowns, reference: Collection[int]) -> Superimposition:
    group = np.isin(crowns.numbers, list(reference))
    apart_mm = crowns.moved_mm(crowns.fitted(group))[group].max()
    doubts = [f"the named teeth moved against each other, by up to {apart_mm:.2f} mm"] * bool(
        apart_mm > crowns.still_mm
    )
    doubts += ["one tooth alone cannot show whether it moved"] * bool(group.sum() == 1)
    doubts += [f"{number} was not found again" for number in reference if number not in crowns.numbers]
    return crowns.resting_on(group, Basis.NAMED, "; ".join(doubts))


def _in_plan(crowns: _Crowns, as_stored: Frame, groups: list[np.ndarray]) -> Superimposition | None:
    """A plan's stages are in one frame, unless most have been carried off together."""
    moved_mm = crowns.moved_mm(as_stored)
    if moved_mm.mean() > SAME_COORDINATES_MM:
        return None
    anchored = (moved_mm < crowns.still_mm).any()
    if not anchored and groups and groups[0].mean() > 0.5:
        return None
    exact = crowns.uncertainty(np.ones(len(moved_mm), bool), crowns.noise_mm)
    doubt = "" if anchored else "no tooth is in the same place in both files, to show that they share coordinates"
    return Superimposition(as_stored, Basis.PLAN, (), exact, crowns.noise_mm, doubt)


def _found(first: Jaw, later: Jaw, crowns: _Crowns) -> Superimposition:
    groups = crowns.still_groups()
    are_stages = crowns.copies or (first.is_plan and later.is_plan)  # some programs mesh each stage anew
    if are_stages and (planned := _in_plan(crowns, first.frame.inverse().then(later.frame), groups)):
        return planned
    if not crowns.copies:
        groups = [group for group in groups if group.sum() >= FEWEST_STILL or crowns.span_mm(group) > FAR_APART_MM]
    on_teeth = (
        crowns.resting_on(groups[0], Basis.TEETH, _doubt_about(groups[0], groups, crowns))
        if groups
        else _best_fit(crowns)
    )
    if not (gum := _far_gum(first, later, on_teeth.motion, crowns)):
        return on_teeth

    exact_gum = gum.noise_mm < EXACT_MM
    off_gum_mm = crowns.moved_mm(gum.motion)
    for group in groups:
        if group.sum() >= FEWEST_STILL and off_gum_mm[group].mean() < (crowns.still_mm if exact_gum else GUM_AGREES_MM):
            return crowns.resting_on(group, Basis.TEETH)
    on_gum = _on_gum(gum, first.name, crowns)
    redrawn = crowns.copies and not exact_gum  # a plan's gum is made to suit its teeth
    teeth_say_more = bool(groups) and (redrawn or (bool(on_gum.doubt) and not on_teeth.doubt))
    return on_teeth if teeth_say_more else on_gum


def superimpose(first: Jaw, later: Jaw, matches: Mapping[int, Match], reference: Collection[int]) -> Superimposition:
    """On the first that there is of: the `reference` teeth, a plan's coordinates, unmoved teeth, gum, and all teeth."""
    crowns = _Crowns(first, matches)
    if set(reference) & set(matches):
        return _named(crowns, reference)
    found = _found(first, later, crowns)
    return replace(found, doubt="none of the named teeth was found again") if reference else found
