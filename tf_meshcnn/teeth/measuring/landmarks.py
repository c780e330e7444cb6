"""The landmarks of a crown that stands in its own axes: x to the mesial, y to the facial, z to the cusps, in mm."""

import numpy as np
from scipy.spatial.distance import cdist

from tf_meshcnn.mesh.core import Mesh, lengths
from tf_meshcnn.teeth.measuring.axes import is_closed
from tf_meshcnn.teeth.tooth import Landmarks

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
EDGE_ENDS = {"mesial": 0.85, "middle": 0.5, "distal": 0.15}  # shares of the width; the corners beyond are rounded
CUSP_RADIUS_MM = 2.0  # of the bowl that is lowered onto the crown; a cusp is sharper than this
CUSP_STEPS = 4
CUSP_REACH_MM = 2.0  # a climb that ends farther from the usual place has found another cusp
OCCLUSAL_DEPTH_MM = 5.0  # no cusp is lower than this under the highest

# Where cusps lie on the mean crowns, as shares of the half width and the half thickness. The main one is first.
_CANINE = {"main": (0.05, 0.0)}
_UPPER_PREMOLAR = {"buccal": (0.0, 0.5), "lingual": (0.15, -0.55)}
_UPPER_MOLAR = {
    "mesiobuccal": (0.45, 0.6),
    "distobuccal": (-0.4, 0.55),
    "mesiolingual": (0.25, -0.5),
    "distolingual": (-0.6, -0.6),
}
_LOWER_MOLAR = {
    "mesiobuccal": (0.45, 0.5),
    "distobuccal": (-0.3, 0.55),
    "mesiolingual": (0.5, -0.6),
    "distolingual": (-0.45, -0.6),
}
CUSPS: tuple[dict[str, tuple[float, float]], ...] = (  # by `shapes.kind_of`
    *({}, {}, _CANINE, _UPPER_PREMOLAR, _UPPER_PREMOLAR, _UPPER_MOLAR, _UPPER_MOLAR),
    *({}, {}, _CANINE),
    {"buccal": (0.0, 0.2), "lingual": (0.0, -0.6)},
    {"buccal": (0.0, 0.35), "lingual": (0.2, -0.6)},
    _LOWER_MOLAR | {"distal": (-0.7, 0.3)},
    _LOWER_MOLAR,
)
OFTEN_LACKING = ("distal", "distolingual")  # given only where they are peaks


def _crossings(points: np.ndarray, segments: np.ndarray, axis: int, levels: np.ndarray) -> list[np.ndarray]:
    """For each of the rising `levels` along an axis, the points (k, 3) where segments (e, 2) cross that plane."""
    passed = np.searchsorted(levels, points[:, axis]).astype(np.int8)[segments]
    cut = np.flatnonzero(passed[:, 0] != passed[:, 1])
    level, which = np.nonzero(np.not_equal(*(passed[cut].T[:, None] > np.arange(len(levels))[:, None])))
    start, end = points[segments[cut[which]].T]
    shares = (levels[level] - start[:, axis]) / (end - start)[:, axis]
    return np.split(start + shares[:, None] * (end - start), np.searchsorted(level, np.arange(1, len(levels))))


def _sections(crown: Mesh, axis: int, levels: np.ndarray) -> list[np.ndarray]:
    """The crown's sections. A plane that misses it gives the nearest vertex."""
    found = _crossings(crown.vertices, crown.sides, axis, levels)
    return [
        points if len(points) else crown.vertices[[np.abs(crown.vertices[:, axis] - level).argmin()]]
        for points, level in zip(found, levels)
    ]


def _contact(outline: np.ndarray, rim: np.ndarray, usual: np.ndarray, sign: int) -> np.ndarray:
    """Where callipers stop on one side, from the outermost point (k, 3) of each section through the contact area.

    On free enamel that is the crest. Where the neighbour hides the contact, the outline is the border between the
    two, which zigzags about the plane in which they touch, so its mean counts.
    """
    reaches = sign * outline[:, X]
    from_rim = cdist(outline, rim).min(1, initial=np.inf)
    aside = lengths(outline[:, Y:] - usual[Y:])
    crest = np.max(reaches - (FREE_ENAMEL_MM - from_rim).clip(0) - aside**2 / (2 * JAW_RADIUS_MM))
    if crest < reaches.mean():
        return np.array([outline[:, X].mean(), usual[Y], usual[Z]])
    nearness = np.exp(-np.abs(reaches - crest) / CREST_MM)
    return np.array([sign * crest, np.average(outline[:, Y], weights=nearness), usual[Z]])


def _contacts(crown: Mesh, rim: np.ndarray, usual: np.ndarray, area_mm: float) -> np.ndarray:
    """(2, 3): where callipers, their jaws along the tooth, close on the mesial and on the distal contact area."""
    across = (np.arange(CONTACT_SECTIONS) + 0.5) / CONTACT_SECTIONS - 0.5
    ends = []
    for section in _sections(crown, Y, usual[:, Y].mean() + area_mm * across):
        lowest = min(usual[:, Z].mean(), section[:, Z].max()) - CONTACT_DEPTH_MM
        upper = section[section[:, Z] > lowest]
        ends.append(upper[[upper[:, X].argmax(), upper[:, X].argmin()]])
    mesial, distal = np.stack(ends, 1)
    return np.array([_contact(mesial, rim, usual[0], 1), _contact(distal, rim, usual[1], -1)])


def _cusps(crown: Mesh, kind: int, contacts: np.ndarray) -> dict[str, np.ndarray]:
    """Climb from each cusp's usual place to a peak. A worn cusp, which is no peak, stays near its place."""
    top = crown.vertices[crown.vertices[:, Z] > crown.vertices[:, Z].max() - OCCLUSAL_DEPTH_MM]
    low = np.array([contacts[1, X], crown.vertices[:, Y].min()])
    high = np.array([contacts[0, X], crown.vertices[:, Y].max()])
    usual = (low + high) / 2 + np.reshape(list(CUSPS[kind].values()), (-1, 2)) * (high - low) / 2
    heights = top[:, Z] - (top[:, X] ** 2 + top[:, Y] ** 2) / (2 * CUSP_RADIUS_MM)
    climb = [usual]
    for _ in range(CUSP_STEPS):  # the first vertex that a bowl about the last place touches
        climb.append(top[(heights + climb[-1][:, :Z] @ top[:, :Z].T / CUSP_RADIUS_MM).argmax(1)])

    found: dict[str, np.ndarray] = {}
    for name, start, first, peak in zip(CUSPS[kind], usual, climb[1], climb[-1]):
        apart = all(lengths(peak - other) > CUSP_REACH_MM for other in found.values())
        if apart and lengths(peak[:Z] - start) < CUSP_REACH_MM:
            found[name] = peak
        elif name not in OFTEN_LACKING:
            found[name] = first
    return found


def _incisal_edge(crown: Mesh, contacts: np.ndarray) -> dict[str, np.ndarray]:
    names = sorted(EDGE_ENDS, key=EDGE_ENDS.__getitem__)
    levels = np.interp([EDGE_ENDS[name] for name in names], [0, 1], contacts[::-1, X])
    tops = {name: section[section[:, Z].argmax()] for name, section in zip(names, _sections(crown, X, levels))}
    return {name: tops[name] for name in EDGE_ENDS}


def _side(section: np.ndarray, gum_line: np.ndarray, divide: float, sign: int) -> tuple[np.ndarray, np.ndarray]:
    """One side of a crown's middle section, facial (1) or lingual (-1), and its point at the gum."""
    outwards = sign * (section[:, Y] - divide)
    side = section[outwards >= min(0, outwards.max())]
    at_gum = gum_line[sign * (gum_line[:, Y] - divide) > 0]
    lowest = at_gum if len(at_gum) else side
    return side, lowest[lowest[:, Z].argmin()]


def _at_height(side: np.ndarray, height: float) -> np.ndarray:
    """The point of a side's profile at a height, or its end. The occlusal slope behind its crest is no part of it."""
    profile = side[side[:, Y] >= side[side[:, Z].argmax(), Y] - 1e-9]
    profile = profile[np.argsort(profile[:, Z])]
    return np.array([np.interp(height, profile[:, Z], column) for column in profile.T])


def find_landmarks(crown: Mesh, curve: np.ndarray, kind: int, usual_contacts: np.ndarray, size: float) -> Landmarks:
    """Place a crown's landmarks.

    Args:
        crown: The scanned surface, open or closed, in the tooth's own axes.
        curve: (p, 3), its closed margin; it may be empty.
        kind: From `shapes.kind_of`.
        usual_contacts: (2, 3), those of the mean crown as it was fitted.
        size: The crown's thickness over the mean crown's.

    Returns:
        The landmarks in the same axes.
    """
    rim = curve[:0] if is_closed(crown) else curve
    contacts = _contacts(crown, rim, usual_contacts, CONTACT_AREAS_MM[kind] * size)
    cusps = _cusps(crown, kind, contacts) if CUSPS[kind] else {}
    edge = {} if CUSPS[kind] else _incisal_edge(crown, contacts)
    tip = next(iter(cusps.values())) if cusps else edge["middle"]

    middle = contacts.mean(0)
    (section,) = _sections(crown, X, middle[[X]])
    along_curve = np.c_[np.arange(len(curve)), np.roll(np.arange(len(curve)), -1)]
    (gum_line,) = _crossings(curve, along_curve, X, middle[[X]])
    facial_side, outer = _side(section, gum_line, middle[Y], 1)
    _, inner = _side(section, gum_line, middle[Y], -1)
    facial = _at_height(facial_side, (outer[Z] + tip[Z]) / 2)
    return Landmarks(contacts[0], contacts[1], facial, outer, inner, cusps, edge)
