"""The default matcher: register the skin, pair the lesions, and look at the skin for those that are left over."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.tracking import bodies
from skin3d_tf.tracking.appearance.likeness import likeness
from skin3d_tf.tracking.appearance.optics import Optics, OpticsField
from skin3d_tf.tracking.appearance.presence import SEARCHED_SPREADS, SIDE_PX, UNDECIDED, Sought, look_for
from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.tracking.close_ups import is_tight, off_lesions, on_their_subjects, subject_of
from skin3d_tf.tracking.pairing import errors_mm, pair_lesions
from skin3d_tf.tracking.placing import one_in_the_other
from skin3d_tf.tracking.register.features import with_grain
from skin3d_tf.tracking.register.growth import darker_by, grow, register
from skin3d_tf.tracking.register.warp import BEYOND_ERROR, OWN_MM, SPOT_ERROR_MM, Guess, Warp, scales_of
from skin3d_tf.tracking.stages import ABSENT, THERE, UNSEEN, Fates, Link, Pair, Side
from tf_meshcnn.mesh.core import tangent_axes

FIRM_MM = 3.0  # the spread below which anchors place a lesion better than the templates do
# On a part, the spreads up to which a lesion may get a partner, and up to which bare skin shows that it has none.
PAIRED_WITHIN_MM = 15.0
MISSED_WITHIN_MM = 7.0
# Between two sides of a body, a warp may lead onto an arm in front. It is followed up to this spread and stretch.
PLAIN_WITHIN_MM = 3.0
PLAIN_STRETCH = 2.2
# Further from its anchors than this, a fifth of such a warp's pairs were wrong: the stretched, and the unlike in size.
AMID_SPACINGS = 3.0
LIKE_SIZE = 1.25
BARE_SPACINGS = 0.5  # further beyond them, two in three of the places that looked bare were other skin
PAIRING_ROUNDS = 3
SURE = 0.95  # a pair of lesions that is this likely is an anchor too
ENOUGH_KNOWN = 100
ENOUGH_SPOTS = 100  # fewer cover a freckled nose and not the cheeks, so the grain goes on from them
NEEDED_WITHIN_MM = 45.0
UNDERSTATED_ODDS = 2.7  # wrong matches over those that the model expects, on generated freckles and on real bodies
OPTICS_SAMPLES = 160
ROUGH_OPTICS_SAMPLES = 30  # for a pair among others. Those in which lesions are compared are measured again
# Two whole bodies are one person's if this many spots agree, or this share of the lesions surely, if there are enough.
PROVING_ANCHORS = 200
LEAST_MATCHED = 0.4
ENOUGH_TO_JUDGE = 10


@dataclass(frozen=True, eq=False)
class _Way:
    """From one visit to the other, with the fates of the first's open lesions, which the steps fill in."""

    first: Side
    second: Side
    fates: Fates

    @classmethod
    def begin(cls, first: Side, second: Side, guess: Guess) -> "_Way":
        count = len(guess)
        undecided = np.full(count, DUMMY), np.full(count, UNSEEN), np.ones(count), np.zeros(count), np.ones(count)
        return cls(first, second, Fates(guess.points, guess.normals, guess.maps, guess.spread, *undecided))

    @property
    def single(self) -> np.ndarray:
        """The rows without a partner."""
        return np.flatnonzero(self.fates.partners == DUMMY)

    def expect(self, rows: np.ndarray, guess: Guess) -> None:
        """Take each guess that is better than the one so far."""
        better = guess.spread < self.fates.spread[rows]
        for name in ("points", "normals", "maps", "spread"):
            getattr(self.fates, name)[rows[better]] = getattr(guess, name)[better]

    def follow(self, warp: Warp) -> None:
        self.expect(np.arange(len(self.fates)), warp.carry(self.first.sites[self.first.open]))

    def doubt(self, warp: Warp, back: Warp) -> None:
        """Widen the guesses for single lesions that lie beyond the anchors, or that the way `back` does not return."""
        rows = self.single
        sites = self.first.sites[self.first.open[rows]]
        guess = self.fates[rows]
        astray_mm = back.carry(guess).misses(sites.points[:, None])[:, 0]
        doubt_mm = np.hypot(warp.doubt_mm(sites), astray_mm) * scales_of(guess.maps)
        self.fates.spread[rows] = np.hypot(guess.spread, doubt_mm)

    def pairs(self, least: float) -> Warp:
        """The matched lesions of at least that confidence, as anchors."""
        rows = np.flatnonzero((self.fates.partners != DUMMY) & (self.fates.confidence >= least))
        sites = self.first.sites[self.first.open[rows]]
        return Warp(
            sites.points, sites.normals, self.second.sites.points[self.fates.partners[rows]], self.fates.maps[rows]
        )


def _join(ways: tuple[_Way, _Way], rows: np.ndarray, other_rows: np.ndarray, confidence: np.ndarray) -> None:
    for way, own, others in zip(ways, (rows, other_rows), (other_rows, rows)):
        way.fates.partners[own] = way.second.open[others]
        way.fates.verdicts[own] = THERE
        way.fates.confidence[own] = confidence


def _with(warp: Warp, more: Warp) -> Warp:
    """With those further anchors that it does not have yet."""
    return warp + more[cKDTree(warp.points).query(more.points)[0] > OWN_MM]


def _unstretched(way: _Way, rows: np.ndarray) -> np.ndarray:
    normals = way.first.sites.normals[way.first.open[rows]]
    most, least = np.linalg.svd(tangent_axes(normals) @ way.fates.maps[rows], compute_uv=False).T
    return most < PLAIN_STRETCH * least


def _amid(warp: Warp, side: Side, lesions: np.ndarray) -> np.ndarray:
    """Which lesions have three anchors within a few times their usual spacing. One or two may rest on the lesion."""
    third_mm = warp.tree.query(side.sites[lesions].keys, 3)[0][:, 2]
    return third_mm < AMID_SPACINGS * warp.spacing_mm + side.diameters[lesions] / 2


def _credible(way: _Way, warp: Warp, rows: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """Far from its anchors, a warp between two sides may lead over an edge, and to another lesion by chance."""
    lesions = way.first.open[rows]
    amid = _amid(warp, way.first, lesions) & _amid(warp.reversed(), way.second, partners)
    ratios = way.second.diameters[partners] / way.first.diameters[lesions] / scales_of(way.fates.maps[rows])
    return amid | _unstretched(way, rows) & (np.maximum(ratios, 1 / ratios) < LIKE_SIZE)


def _pair_by_warp(forward: _Way, backward: _Way, warp: Warp, pair: Pair) -> Warp:
    """Each round's pairs extend the warp for the next. Returns it as it ends."""
    within_mm = FIRM_MM if pair.whole else PAIRED_WITHIN_MM
    given = warp
    for _ in range(PAIRING_ROUNDS if len(warp) else 0):
        forward.follow(warp)
        rows = forward.single[forward.fates.spread[forward.single] < within_mm]
        others = backward.single
        lesions = forward.first.open[rows], forward.second.open[others]
        darker = darker_by(forward.first.pattern, forward.second.pattern, warp)
        partners, confidence = pair_lesions(forward.first, forward.second, lesions, forward.fates[rows], darker)
        found = (partners != DUMMY) & ((forward.fates.spread[rows] < FIRM_MM) | (confidence >= SURE))
        if pair.from_any_side and found.any():
            found[found] = _credible(forward, given, rows[found], lesions[1][partners[found]])
        _join((forward, backward), rows[found], others[partners[found]], confidence[found])
        if not found.any():
            break
        warp = _with(warp, forward.pairs(SURE))
    back = warp.reversed()
    backward.follow(back)
    forward.doubt(warp, back)
    backward.doubt(back, warp)
    return warp


def _ruled_out(way: _Way, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(k, c): whether anchors say that the lesions of `rows` (k,) are not at these points (k, c, 3)."""
    guess = way.fates[rows]
    errors = errors_mm(way.first, way.first.open[rows], guess)
    return (guess.spread < FIRM_MM)[:, None] & (guess.misses(points) > SEARCHED_SPREADS * errors[:, None])


def _pair_on_template(forward: _Way, backward: _Way, sure: Warp, successive: bool) -> None:
    """Pair what is left on skin with too few spots, and place it as well as the templates allow."""
    first, second = forward.first, forward.second
    rows = forward.single
    others = backward.single
    lesions = first.open[rows], second.open[others]

    def bonus(candidates: np.ndarray) -> np.ndarray:
        nats = likeness([first.lesions[k] for k in lesions[0]], [second.lesions[k] for k in lesions[1]], candidates)
        origins = np.repeat(first.sites.points[lesions[0]], candidates.shape[1], 0)[:, None]
        barred = _ruled_out(backward, others[candidates].ravel(), origins).reshape(candidates.shape)
        barred |= _ruled_out(forward, rows, second.sites.points[lesions[1][candidates]])
        barred |= (forward.fates.spread[rows, None] < FIRM_MM) & (backward.fates.spread[others[candidates]] < FIRM_MM)
        return np.where(barred, -np.inf, nats)

    back = bodies.match_on_template(second, first, lesions[::-1], sure.reversed(), successive=successive)
    onward = bodies.match_on_template(first, second, lesions, sure, successive=successive, likeness=bonus, back=back)
    for way, own, loose in ((forward, rows, onward), (backward, others, back)):
        far = way.fates.spread[own] >= FIRM_MM
        way.fates.confidence[own[far]] = np.where(loose.partners == DUMMY, loose.confidence, 1 - loose.confidence)[far]
        way.expect(own[far], loose.guess[far])
    found = onward.partners != DUMMY
    _join((forward, backward), rows[found], others[onward.partners[found]], onward.confidence[found])


def _known_pairs(pair: Pair) -> Warp:
    sites = pair.earlier.sites[pair.known[:, 0]]
    maps = bodies.across(pair.earlier, pair.later, pair.earlier.places[pair.known[:, 0]]).maps
    return Warp(sites.points, sites.normals, pair.later.sites.points[pair.known[:, 1]], maps)


def _grown_near_the_open(pair: Pair, known: Warp) -> Warp:
    first, second = pair.earlier, pair.later
    asked = np.vstack([first.sites.points[first.open], known.reversed().carry(second.sites[second.open]).points])
    near = np.isfinite(cKDTree(asked).query(first.pattern.points, distance_upper_bound=NEEDED_WITHIN_MM)[0])
    return _with(grow(first.pattern[near], second.pattern, known), known)


def _places_the_open(pair: Pair, warp: Warp) -> bool:
    """Whether a warp says firmly where each open lesion is at the other visit."""
    ways = (pair.earlier, warp), (pair.later, warp.reversed())
    return all((way.carry(side.sites[side.open]).spread < FIRM_MM).all() for side, way in ways)


def _anchors(pair: Pair) -> Warp:
    """Where many lesions are joined already, only the skin around the open ones is still needed."""
    if pair.overlap:
        return pair.overlap
    if pair.anchors and _places_the_open(pair, warp := _grown_near_the_open(pair, pair.anchors)):
        return warp
    if not pair.whole:
        warp = register(pair.earlier.pattern, pair.later.pattern)
        return warp if len(warp) >= ENOUGH_SPOTS else with_grain(pair.earlier.skin, pair.later.skin, warp)
    if len(pair.known) < ENOUGH_KNOWN:
        return bodies.register_bodies(pair.earlier, pair.later)
    return _grown_near_the_open(pair, _known_pairs(pair))


def _darkest(side: Side, anchors: Warp, most: int) -> Warp:
    """Anchors on the darkest spots that have one on or beside them."""
    if not len(anchors) or not len(side.pattern):
        return anchors
    spots, own = np.unique(side.pattern.tree.query(anchors.keys)[1], return_index=True)
    darkest = np.argsort(-side.pattern.shades[spots])[:most]
    sites, anchors = side.pattern[spots[darkest]], anchors[own[darkest]]
    reach = anchors.reach + ((sites.points - anchors.points)[:, None] @ anchors.maps)[:, 0]
    return Warp(sites.points, anchors.normals, reach, anchors.maps)


def optics_between(
    first: Side, second: Side, warp: Warp, from_any_side: bool, samples: int = OPTICS_SAMPLES
) -> OpticsField:
    return OpticsField(first.skin, second.skin, _darkest(first, warp, samples), from_any_side)


def _free_of_partners(way: _Way, taken: np.ndarray, centre: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Which pixels of a patch at the other visit are clear of its `taken` lesions."""
    free = np.ones((SIDE_PX, SIDE_PX), bool)
    rows, columns = np.indices(free.shape) - SIDE_PX // 2
    offsets = way.second.sites.points[taken] - centre
    for (x, y), diameter in zip(offsets @ np.linalg.pinv(steps), way.second.diameters[taken]):
        free &= np.hypot(columns - x, rows - y) * np.linalg.norm(steps[0]) > diameter / 2 + OWN_MM
    return free


def _look(way: _Way, rows: np.ndarray, optics: Optics, taken: np.ndarray, occluded: bool) -> None:
    """Let the other visit's skin say whether the lesions of `rows` are there."""
    fates = way.fates
    lesions = way.first.open[rows]
    sites = way.first.sites[lesions]
    spreads = fates.spread[rows] / scales_of(fates.maps[rows])
    sought = [Sought(size, spread, occluded) for size, spread in zip(way.first.diameters[lesions], spreads)]
    steps = tangent_axes(sites.normals) * np.reshape([one.step_mm for one in sought], (-1, 1, 1))
    own = way.first.skin.patches(sites.points, steps, SIDE_PX, hair=False)
    other = way.second.skin.patches(fates.points[rows], steps @ fates.maps[rows], SIDE_PX, hair=False)
    tree = cKDTree(way.second.sites.points[taken])
    for k, row in enumerate(rows):
        there = steps[k] @ fates.maps[row]
        # Where the place is firm, a neighbour's partner at that very place is this lesion too, outlined as one with it.
        near = tree.query_ball_point(fates.points[row], sought[k].reach_mm) if spreads[k] >= FIRM_MM else []
        found = look_for(
            own[k], other[k], sought[k], optics[k], _free_of_partners(way, taken[near], fates.points[row], there)
        )
        fates.verdicts[row] = found.verdict
        fates.confidence[row] = found.confidence
        fates.points[row] += np.array(found.offset_mm) / sought[k].step_mm @ there


def _plainly_placed(way: _Way, rows: np.ndarray) -> np.ndarray:
    guess = way.fates[rows]
    return (guess.spread < PLAIN_WITHIN_MM * np.maximum(scales_of(guess.maps), 1)) & _unstretched(way, rows)


def _judge(way: _Way, back: _Way, optics: Optics, pair: Pair) -> None:
    """Give a verdict on each lesion that has no partner, and join it to a lesion that it is found on."""
    fates = way.fates
    skin = way.second.skin
    fates.blur[:], fates.gain[:] = optics.blur, optics.gain
    rows = way.single[np.isfinite(fates.spread[way.single])]
    rows = rows[pair.whole | (fates.spread[rows] < PAIRED_WITHIN_MM)]
    if pair.from_any_side:
        in_view = (fates.spread[rows] < MISSED_WITHIN_MM) & skin.shows(fates.points[rows], fates.normals[rows])
        fates.confidence[rows[in_view]] = UNDECIDED
        rows = rows[_plainly_placed(way, rows)]
    shown = skin.shows(fates.points[rows], fates.normals[rows])
    firm = fates.spread[rows] < FIRM_MM
    landed = skin.closest(fates.points[rows])
    on_skin = shown | firm & (np.linalg.norm(landed - fates.points[rows], axis=1) < FIRM_MM)
    fates.points[rows[on_skin]] = landed[on_skin]
    fates.confidence[rows[~on_skin]] = 1
    if not (skin.coloured and way.first.skin.coloured):
        fates.verdicts[rows[shown]] = ABSENT
    else:
        others = back.first.open[back.single]
        taken = np.setdiff1d(np.arange(len(way.second.lesions)), others)
        _look(way, rows[on_skin], optics[rows[on_skin]], taken, pair.from_any_side)
        _join_found(way, back)
    too_vague = ~np.array(pair.whole) & (fates.spread > MISSED_WITHIN_MM)
    too_vague &= fates.verdicts == ABSENT
    fates.verdicts[too_vague] = UNSEEN
    fates.confidence[too_vague] = UNDECIDED


def _doubt_beyond(way: _Way, warp: Warp) -> None:
    """Bare skin beyond the last anchors may be that of an arm in front, whose edge is too faint to be seen."""
    rows = np.flatnonzero(way.fates.verdicts == ABSENT)
    beyond_mm = warp.doubt_mm(way.first.sites[way.first.open[rows]]) / BEYOND_ERROR
    rows = rows[beyond_mm > BARE_SPACINGS * warp.spacing_mm]
    way.fates.verdicts[rows], way.fates.confidence[rows] = UNSEEN, UNDECIDED


def _join_found(way: _Way, back: _Way) -> None:
    for row in way.single[way.fates.verdicts[way.single] == THERE]:
        others = back.single
        lesions = back.first.open[others]
        gaps = np.linalg.norm(way.second.sites.points[lesions] - way.fates.points[row], axis=1)
        if (gaps < np.maximum(way.second.diameters[lesions] / 2, OWN_MM)).any():
            _join((way, back), np.array([row]), others[[gaps.argmin()]], way.fates.confidence[[row]])


def _same_person(pair: Pair, forward: _Way) -> bool:
    fewer = min(len(pair.earlier.lesions), len(pair.later.lesions))
    matched = len(pair.known) + len(forward.pairs(SURE))
    return fewer < ENOUGH_TO_JUDGE or matched >= LEAST_MATCHED * fewer


def _calibrated(fates: Fates) -> Fates:
    tempered = fates.confidence / (fates.confidence + UNDERSTATED_ODDS * (1 - fates.confidence))
    return replace(fates, confidence=np.where(fates.verdicts == THERE, tempered, fates.confidence))


def _link_close_ups(forward: _Way, backward: _Way, subjects: list[int | None]) -> Link:
    """Join the two subjects, if both were found, with no confidence. Of other lesions nothing is known."""
    rows = [np.flatnonzero(way.first.open == own) for way, own in zip((forward, backward), subjects)]
    if all(map(len, rows)):
        here, there = (way.first.open[own[0]] for way, own in zip((forward, backward), rows))
        warp, turn_shown = on_their_subjects(forward.first, forward.second, (here, there))
        spread = np.array([SPOT_ERROR_MM if turn_shown else FIRM_MM])
        for way, own, anchor in zip((forward, backward), rows, (warp, warp.reversed())):
            way.expect(own, Guess(anchor.reach, anchor.normals, anchor.maps, spread))
        _join((forward, backward), rows[0], rows[1], np.array([np.nan]))
    return Link(forward.fates, backward.fates, scale=1.0, shares_skin=True, close_ups=True)


def link_by_skin(pair: Pair) -> Link:
    """Match the open lesions of two visits: whole bodies, parts or photographs."""
    first, second = pair.earlier, pair.later
    coloured = first.skin.coloured and second.skin.coloured
    warp = _anchors(pair) if coloured or not pair.whole else Warp.empty()
    if not pair.whole:
        warp = off_lesions(warp, *((side.sites.points, side.diameters) for side in (first, second)))
    forward = _Way.begin(first, second, Warp.empty().carry(first.sites[first.open]))
    backward = _Way.begin(second, first, Warp.empty().carry(second.sites[second.open]))
    subjects = [] if warp else [subject_of(first), subject_of(second)]
    if subjects and all(own is not None or is_tight(side) for own, side in zip(subjects, (first, second))):
        return _link_close_ups(forward, backward, subjects)
    warp = warp or one_in_the_other(first, second, *subjects)
    warp = _pair_by_warp(forward, backward, warp, pair)
    if pair.whole:
        _pair_on_template(forward, backward, _with(warp, _known_pairs(pair)), pair.successive)
        scale = bodies.size_ratio(first, second)
        shares_skin = len(warp) >= PROVING_ANCHORS or _same_person(pair, forward)
    else:
        scale = float(np.median(scales_of(warp.maps))) if len(warp) else 1.0
        shares_skin = bool(len(warp))

    samples = ROUGH_OPTICS_SAMPLES if pair.from_any_side else OPTICS_SAMPLES
    spots = _with(warp, forward.pairs(SURE)) if coloured else Warp.empty()
    optics = optics_between(first, second, spots, pair.from_any_side, samples)
    _judge(forward, backward, optics.forward(first.sites[first.open]), pair)
    _judge(backward, forward, optics.backward(second.sites[second.open]), pair)
    if pair.from_any_side and pair.overlap:
        _doubt_beyond(forward, pair.overlap)
        _doubt_beyond(backward, pair.overlap.reversed())
    return Link(_calibrated(forward.fates), _calibrated(backward.fates), scale, shares_skin)


def link_by_choice(pair: Pair, partners: np.ndarray) -> Link:
    """The link that another matcher's choice gives between whole bodies, without a look at the skin or a confidence.

    Args:
        pair: The visits.
        partners: For each open lesion of the earlier, its partner's place among the later's open ones, or `DUMMY`.
    """
    sides = pair.earlier, pair.later
    forward, backward = (_Way.begin(a, b, bodies.across(a, b, a.places[a.open])) for a, b in (sides, sides[::-1]))
    for way in (forward, backward):
        way.fates.verdicts[way.second.skin.shows(way.fates.points, way.fates.normals)] = ABSENT
        way.fates.confidence[:] = np.nan
    rows = np.flatnonzero(partners != DUMMY)
    _join((forward, backward), rows, partners[rows], np.full(len(rows), np.nan))
    return Link(forward.fates, backward.fates, bodies.size_ratio(*sides), shares_skin=True)
