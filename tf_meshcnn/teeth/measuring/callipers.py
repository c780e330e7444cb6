"""The width of a crown that stands in its own axes: x to the mesial, y to the facial, z to the cusps, in mm."""

import numpy as np
from scipy.spatial.distance import cdist

from tf_meshcnn.mesh.core import Mesh, lengths

X, Y, Z = range(3)
# Neighbours touch over an area. These breadths of it, by `shapes.kind_of`, agreed best with the labelled borders of the
# training arches and the third scanner's.
CONTACT_AREAS_MM = (
    *(3.0, 3.0, 2.6, 2.8, 2.8, 2.8, 2.8),
    *(2.75, 2.75, 2.6, 2.8, 2.8, 2.8, 2.8),
)
CONTACT_SECTIONS = 10
CONTACT_DEPTH_MM = 3.0  # what lies farther below the contact's usual level is neck, root or gum
FREE_ENAMEL_MM = 4.0  # from the rim; nearer, the surface turns into the crease and counts for that much less
JAW_RADIUS_MM = 15.0  # the jaws curve away from the contact, so that they do not catch on a corner of the crown
CREST_MM = 0.1  # a flat crest's middle is taken over what lies about this close to it


def crossings(points: np.ndarray, segments: np.ndarray, axis: int, levels: np.ndarray) -> list[np.ndarray]:
    """For each of the rising `levels` along an axis, the points (k, 3) where segments (e, 2) cross that plane."""
    passed = np.searchsorted(levels, points[:, axis]).astype(np.int8)[segments]
    cut = np.flatnonzero(passed[:, 0] != passed[:, 1])
    level, which = np.nonzero(np.not_equal(*(passed[cut].T[:, None] > np.arange(len(levels))[:, None])))
    start, end = points[segments[cut[which]].T]
    shares = (levels[level] - start[:, axis]) / (end - start)[:, axis]
    return np.split(start + shares[:, None] * (end - start), np.searchsorted(level, np.arange(1, len(levels))))


def sections(crown: Mesh, axis: int, levels: np.ndarray) -> list[np.ndarray]:
    """The crown's sections. A plane that misses it gives the nearest vertex."""
    found = crossings(crown.vertices, crown.sides, axis, levels)
    return [
        points if len(points) else crown.vertices[[np.abs(crown.vertices[:, axis] - level).argmin()]]
        for points, level in zip(found, levels)
    ]


def _at_reach(outline: np.ndarray, x_mm: float) -> np.ndarray:
    """The point on a calliper's jaw, in the midst of the outline's points that are nearest to it."""
    gaps = np.abs(outline[:, X] - x_mm)
    return np.r_[x_mm, np.average(outline[:, Y:], 0, np.exp((gaps.min() - gaps) / CREST_MM))]


def _contact(outline: np.ndarray, rim: np.ndarray, usual: np.ndarray, sign: int) -> np.ndarray:
    """Where callipers stop on one side, from the outermost point (k, 3) of each section through the contact area.

    On free enamel that is the crest. Where the neighbour hides the contact, the outline is the border between the
    two, which zigzags about the plane in which they touch, so its mean counts. A set-up's shell has no rim to tell the
    two apart, and may keep that border as its wall, so its median counts.
    """
    reaches = sign * outline[:, X]
    if not len(rim):
        return _at_reach(outline, sign * np.median(reaches))
    from_rim = cdist(outline, rim).min(1)
    aside = lengths(outline[:, Y:] - usual[Y:])
    crest = np.max(reaches - (FREE_ENAMEL_MM - from_rim).clip(0) - aside**2 / (2 * JAW_RADIUS_MM))
    if crest < reaches.mean():
        return np.array([outline[:, X].mean(), usual[Y], usual[Z]])
    return _at_reach(outline, sign * crest)


def contacts_of(crown: Mesh, rim: np.ndarray, usual: np.ndarray, area_mm: float) -> np.ndarray:
    """(2, 3): where callipers, their jaws along the tooth, close on the mesial and on the distal contact area."""
    across = (np.arange(CONTACT_SECTIONS) + 0.5) / CONTACT_SECTIONS - 0.5
    ends = []
    for section in sections(crown, Y, usual[:, Y].mean() + area_mm * across):
        lowest = min(usual[:, Z].mean(), section[:, Z].max()) - CONTACT_DEPTH_MM
        upper = section[section[:, Z] > lowest]
        ends.append(upper[[upper[:, X].argmax(), upper[:, X].argmin()]])
    mesial, distal = np.stack(ends, 1)
    return np.array([_contact(mesial, rim, usual[0], 1), _contact(distal, rim, usual[1], -1)])
