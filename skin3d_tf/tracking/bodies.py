"""Relate two whole bodies through their fitted templates, which brings them within a centimetre or two."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.body.model import AREA_M2
from skin3d_tf.body.places import Places, concatenate, locate
from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.tracking.register.constellations import find_seeds
from skin3d_tf.tracking.register.drift import looseness
from skin3d_tf.tracking.register.growth import agreeing, grow, with_islands
from skin3d_tf.tracking.register.matching import TURNOVER, USUAL_SPREAD_M, Likeness, Match, match
from skin3d_tf.tracking.register.warp import Guess, Sites, Warp
from skin3d_tf.tracking.stages import Side
from tf_meshcnn.mesh.core import Mesh, unit
from tf_meshcnn.mesh.rigid import nearest_orthogonal

SEEDS_WITHIN_MM = 40.0
PATTERNED = 100  # anchors. A body with fewer has no pattern in which to find more
GUIDES = 10  # the sure pairs around a lesion that steer the drift field
RETURNING = 0.3  # the chance that a lesion which the last visit lacked is there at this one


def _templates(first: Side, second: Side) -> tuple[Mesh, Mesh]:
    assert first.template and second.template
    return first.template, second.template


def size_ratio(first: Side, second: Side) -> float:
    """How much larger the second body is."""
    own, other = _templates(first, second)
    return float(np.sqrt(other.areas.sum() / own.areas.sum()))


def _frames(template: Mesh, places: Places) -> np.ndarray:
    """(k, 3, 3): two sides of each place's face, and a normal of their length."""
    corners = template.vertices[template.faces[places.faces]]
    lifted = template.face_normals[places.faces] * np.sqrt(template.areas[places.faces, None])
    return np.concatenate([corners[:, 1:] - corners[:, :1], lifted[:, None]], 1)


def across(first: Side, second: Side, places: Places, spread_mm: np.ndarray | float = 1000 * USUAL_SPREAD_M) -> Guess:
    """Places of the template on the second body. The maps only turn and enlarge, since a fit's own stretch is noise."""
    own, other = _templates(first, second)
    turns = nearest_orthogonal(np.linalg.pinv(_frames(own, places)) @ _frames(other, places))
    normals = unit(places.of(other.vertex_normals))
    maps = turns * size_ratio(first, second)
    return Guess(places.of(other.vertices), normals, maps, np.full(len(places), spread_mm))


def _places(template: Mesh | None, sites: Sites) -> Places:
    assert template
    return locate(template, sites.points, sites.normals)


def register_bodies(first: Side, second: Side) -> Warp:
    """Anchors from the pattern of spots, grown from the seeds that the templates bear out."""

    def roughly(sites: Sites) -> Guess:
        return across(first, second, _places(first.template, sites))

    own, other = _templates(first, second)
    nearest = cKDTree(Sites(own.vertices, own.vertex_normals).keys).query(first.pattern.keys)[1]
    places = other.vertices[nearest], second.pattern.points
    seeds = find_seeds(first.pattern, second.pattern, places, place_error_mm=SEEDS_WITHIN_MM)[0]
    warp = grow(first.pattern, second.pattern, seeds[agreeing(seeds, roughly(seeds))])
    return with_islands(first.pattern, second.pattern, warp, roughly) if len(warp) >= PATTERNED else warp


@dataclass(frozen=True, eq=False)
class Loose:
    """For each of some lesions: its partner among the others or `DUMMY`, that choice's probability, and its place."""

    partners: np.ndarray
    confidence: np.ndarray
    guess: Guess
    match: Match


def match_on_template(
    first: Side,
    second: Side,
    lesions: tuple[np.ndarray, np.ndarray],
    sure: Warp,
    *,
    successive: bool,
    likeness: Likeness | None = None,
    back: Loose | None = None,
) -> Loose:
    """Match some `lesions` of each visit by their places on the template, with `sure` pairs to show how it drifts.

    `back` is the result for the same lesions the other way, whose evidence counts as much.
    """
    own, other = _templates(first, second)
    sites = first.sites[lesions[0]]
    if len(sure):
        sure = sure[np.unique(sure.tree.query(sites.keys, np.arange(1, min(GUIDES, len(sure)) + 1))[1])]
    earlier = concatenate([first.places[lesions[0]], _places(own, sure)])
    later = concatenate([second.places[lesions[1]], _places(other, sure.reversed())])
    count, others = map(len, lesions)

    def bonus(candidates: np.ndarray) -> np.ndarray:
        nats = np.zeros(candidates.shape)
        if likeness and others:
            nats[:count] = likeness(candidates[:count].clip(max=others - 1))
        return nats

    def way_back(candidates: np.ndarray) -> np.ndarray:
        gains = np.full(candidates.shape, np.nan)
        if back:
            rows, columns = np.nonzero(candidates[:count] < others)
            gains[rows, columns] = back.match.gains_of(candidates[rows, columns], rows)
        return gains

    found = match(
        earlier,
        later,
        present=1 - TURNOVER if successive else RETURNING,
        looseness=earlier.of(looseness(own, other)),
        likeness=bonus,
        pins={others + k: count + k for k in range(len(sure))},
        way_back=way_back,
    )
    asked = np.arange(count)
    spread_mm = found.spread_m[asked] * np.sqrt(other.areas.sum() / AREA_M2)
    partners = np.where(found.partners[asked] < others, found.partners[asked], DUMMY)
    return Loose(partners, found.confidence[asked], across(first, second, found.expected[asked], spread_mm), found)
