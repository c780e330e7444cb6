"""Find the same few spots at two visits with no idea where to look, as a star tracker finds its place in the sky."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.tracking.register.pattern import Pattern, evidence
from skin3d_tf.tracking.register.warp import SPOT_ERROR_MM, Guess, Warp, bend_mm, completed
from tf_meshcnn.app.running.cores import cores
from tf_meshcnn.mesh.core import tangent_axes

# a constellation is a bright spot and this many of its nearest bright neighbours
NEAREST = 7
ARMS = 4
BRIGHT_SHARE = 0.35  # of the spots around it, that a bright spot is among the darkest of
FEW_SPOTS = 150  # up to this many, all count as bright
MOST_CENTRES = 700
MOST_TRIED = 2500
SHADE_WEIGHT = 0.08  # of a log darkness in a code, whose coordinates are about a half
PLACE_WEIGHT = 0.12  # of the error of a rough place, where one is known
CODE_REACH = 0.25
MOST_STRETCH = 1.9  # of one direction against the other: skin seen at 58 degrees
MOST_ZOOM = 3.0
CONVINCING_NATS = 5.0


@dataclass(frozen=True, eq=False)
class _Figures:
    """spots: (f, 1 + ARMS), the centre first. arms: (f, ARMS, 2), in its tangent plane. codes: (f, c)."""

    spots: np.ndarray
    arms: np.ndarray
    codes: np.ndarray


def _bright(pattern: Pattern, share: float) -> np.ndarray:
    darker = pattern.shades[pattern.around[1]] > pattern.shades[:, None]
    return np.flatnonzero((darker.mean(1) < share) | (len(pattern) <= FEW_SPOTS))


def _figures(
    pattern: Pattern, bright: np.ndarray, places: np.ndarray, *, asking: bool, mirrored: bool = False
) -> _Figures:
    """Codes that no linear map changes. The side that is `asking` takes fewer centres, and starts from every arm."""
    centres = bright[:: -(-len(bright) // MOST_CENTRES)] if asking else bright
    count = min(NEAREST, len(bright) - 1)
    near = bright[cKDTree(pattern.keys[bright]).query(pattern.keys[centres], np.arange(2, count + 2))[1]]
    offsets = pattern.points[near] - pattern.points[centres, None]
    flat = (offsets @ tangent_axes(pattern.normals[centres]).transpose(0, 2, 1)) @ [1, 1j]
    order = np.argsort(np.angle(flat) * (-1 if mirrored else 1), 1)
    subsets = np.array(list(combinations(range(count), ARMS)))
    near, flat = (np.take_along_axis(values, order, 1)[:, subsets].reshape(-1, ARMS) for values in (near, flat))
    centres = np.repeat(centres, len(subsets))

    starts = np.argsort(-pattern.shades[near], 1)[:, : 2 if asking else 1]
    rows = np.repeat(np.arange(len(near)), starts.shape[1])
    turned = rows[:, None], (starts.reshape(-1, 1) + np.arange(ARMS)) % ARMS
    spots = np.c_[centres[rows], near[turned]]
    arms = flat[turned]

    # Taking a multiple of their mirror image from the arms makes their scatter round.
    skew = (arms**2).sum(1, keepdims=True) / ((np.abs(arms) ** 2).sum(1, keepdims=True) + 1e-12)
    shape = arms - skew / (1 + np.sqrt((1 - np.abs(skew) ** 2).clip(0))) * arms.conj()
    shape *= np.exp(-1j * np.angle(shape[:, :1])) / (np.linalg.norm(shape, axis=1, keepdims=True) + 1e-12)
    shades = pattern.shades[spots] - pattern.shades[spots].mean(1, keepdims=True)
    across = shape.imag[:, 1:] * (-1 if mirrored else 1)
    codes = np.c_[shape.real, across, SHADE_WEIGHT * shades, places[spots[:, 0]]]
    return _Figures(spots, np.dstack([arms.real, arms.imag]), codes)


def _proposals(
    first: Pattern, second: Pattern, asked: _Figures, known: _Figures
) -> tuple[np.ndarray, np.ndarray, Warp]:
    """The spots (p, 1 + ARMS) of the likeliest pairs of figures, and each pair as one anchor."""
    tree = cKDTree(known.codes, balanced_tree=False, compact_nodes=False)
    gaps, twins = tree.query(asked.codes, eps=1, distance_upper_bound=CODE_REACH, workers=cores())
    own = np.flatnonzero(np.isfinite(gaps))
    own = own[np.argsort(gaps[own])]
    arms = asked.arms[own].transpose(0, 2, 1)
    linear = np.linalg.solve(arms @ asked.arms[own] + 1e-9 * np.eye(2), arms @ known.arms[twins[own]])
    most, least = np.linalg.svd(linear, compute_uv=False).T
    possible = (most < MOST_STRETCH * least) & (most < MOST_ZOOM) & (least > 1 / MOST_ZOOM)
    own = own[possible]
    linear = linear[possible]

    pairs = asked.spots[own, 0] * len(second) + known.spots[twins[own], 0]
    _, best, votes = np.unique(pairs, return_index=True, return_counts=True)
    best = best[np.lexsort([best, -votes])][:MOST_TRIED]
    here = asked.spots[own[best]]
    there = known.spots[twins[own[best]]]
    sites = first[here[:, 0]]
    ends = second[there[:, 0]]
    maps = completed(sites, linear[best] @ tangent_axes(ends.normals), ends.normals)[0]
    return here, there, Warp(sites.points, sites.normals, ends.points, maps)


def _support(first: Pattern, second: Pattern, here: np.ndarray, there: np.ndarray, seeds: Warp) -> np.ndarray:
    """In nats: how well each seed foretells the spots around it that its constellation did not use."""
    distances, near = (values[here[:, 0], 1:] for values in first.around)
    points = seeds.reach[:, None] + (first.points[near] - seeds.points[:, None]) @ seeds.maps
    normals = np.repeat(second.normals[there[:, 0]], near.shape[1], 0)
    spread = np.hypot(2 * SPOT_ERROR_MM, 0.7 * bend_mm(distances))
    guess = Guess(points.reshape(-1, 3), normals, np.empty((near.size, 0)), spread.ravel())
    darker = (second.shades[there] - first.shades[here]).mean(1, keepdims=True)
    nats = evidence(second.rivals(guess, (first.shades[near] + darker).ravel())[1]).reshape(near.shape)
    return (nats * (near[..., None] != here[:, None]).all(2)).sum(1)


def find_seeds(
    first: Pattern,
    second: Pattern,
    places: tuple[np.ndarray, np.ndarray] | None = None,
    *,
    place_error_mm: float = 1.0,
    bright_share: float = BRIGHT_SHARE,
    mirrored: bool = False,
) -> tuple[Warp, np.ndarray]:
    """Anchors whose surroundings agree at the two visits. Where a pattern recurs, some are wrong.

    Args:
        first: the visit with fewer spots, for speed.
        second: the other.
        places: each visit's spots in one frame, if that is roughly known, to look only nearby.
        place_error_mm: how far off those may be.
        bright_share: how many of the spots make constellations.
        mirrored: whether one of the two is seen from within, as a part of a body with its faces reversed is.

    Returns:
        The anchors, and the evidence for each in nats.
    """
    if min(len(first), len(second)) <= ARMS:
        return Warp.empty(), np.empty(0)
    bright = _bright(first, bright_share), _bright(second, bright_share)
    places = places or (np.empty((len(first), 0)), np.empty((len(second), 0)))
    here_roughly, there_roughly = (PLACE_WEIGHT * own / place_error_mm for own in places)
    asked = _figures(first, bright[0], here_roughly, asking=True, mirrored=mirrored)
    known = _figures(second, bright[1], there_roughly, asking=False)
    here, there, seeds = _proposals(first, second, asked, known)
    nats = _support(first, second, here, there, seeds)
    return seeds[nats > CONVINCING_NATS], nats[nats > CONVINCING_NATS]
