"""The landmarks of a crown that stands in its own axes: x to the mesial, y to the facial, z to the cusps, in mm.

Each is the crown's farthest point in some direction, near a usual place. It is a mean over the surface that comes
close to being farthest, so it hardly depends on where the mesh has its vertices.
"""

from dataclasses import dataclass

import numpy as np

from tf_meshcnn.mesh.core import Mesh, lengths
from tf_meshcnn.teeth.measuring.axes import is_closed, sampled
from tf_meshcnn.teeth.measuring.callipers import CONTACT_AREAS_MM, X, Y, Z, contacts_of, sections
from tf_meshcnn.teeth.measuring.facial import enamel_at
from tf_meshcnn.teeth.tooth import Landmarks

SAMPLES = 2000  # about 0.3 mm apart
SOFT_MM = 0.12  # what lies about this close to the farthest point shares in it
EDGE_ENDS = {"mesial": 0.85, "middle": 0.5, "distal": 0.15}  # shares of the width; the corners beyond are rounded
CUSP_STEPS = 6  # of a climb that asks whether a cusp is a peak
CUSP_REACH_MM = 2.0  # a climb that ends farther from the usual place has found another cusp


@dataclass(frozen=True)
class Convention:
    """Where the field puts its landmarks, as learnt from four annotated arches of Teeth3DS.

    A slope is how far a direction leans from the long axis, as a tangent. A radius is that of the bowl which holds a
    point near its usual place: the smaller, the nearer.
    """

    corner_slopes: tuple[float, float] = (1.5, 0.9)  # mesial and distal, on incisors and canines
    ridge_slopes: tuple[float, float] = (0.8, 0.7)  # on back teeth
    ridge_radius_mm: float = 0.25
    cusp_slope: float = 0.1  # away from the middle of the crown
    cusp_radius_mm: float = 2.0
    gum_radius_mm: float = 4.0
    gum_soft_mm: float = 0.5
    facial_heights: tuple[float, float] = (0.57, 0.52)  # from the gum point to the tip, on front and back teeth
    facial_mesial_mm: float = 0.2


CONVENTION = Convention()

# Where cusps usually lie, as shares of the half width and the half thickness. The main one is first.
_CANINE = {"main": (0.05, 0.0)}
_UPPER_PREMOLAR = {"buccal": (0.1, 0.5), "lingual": (0.05, -0.55)}
_UPPER_MOLAR = {
    "mesiobuccal": (0.5, 0.55),
    "distobuccal": (-0.35, 0.5),
    "mesiolingual": (0.25, -0.4),
    "distolingual": (-0.6, -0.5),
}
_LOWER_MOLAR = {
    "mesiobuccal": (0.55, 0.45),
    "distobuccal": (-0.35, 0.5),
    "mesiolingual": (0.45, -0.65),
    "distolingual": (-0.5, -0.65),
}
CUSPS: tuple[dict[str, tuple[float, float]], ...] = (  # by `shapes.kind_of`
    *({}, {}, _CANINE, _UPPER_PREMOLAR, _UPPER_PREMOLAR, _UPPER_MOLAR, _UPPER_MOLAR),
    *({}, {}, _CANINE),
    {"buccal": (0.1, 0.1), "lingual": (0.0, -0.85)},
    {"buccal": (0.0, 0.35), "lingual": (0.1, -0.7), "distolingual": (-0.6, -0.6)},
    _LOWER_MOLAR | {"distal": (-0.75, 0.3)},
    _LOWER_MOLAR,
)
EXTRA_CUSPS = {(11, "distolingual"), (12, "distal"), (6, "distolingual")}  # by kind; given only where they are peaks
# Where the central fissure meets the mesial and the distal marginal ridge, as shares of the half thickness, by kind.
RIDGES = {
    **dict.fromkeys((3, 4), (-0.1, 0.05)),
    **dict.fromkeys((5, 6), (0.1, -0.05)),
    10: (-0.15, -0.35),
    **dict.fromkeys((11, 12, 13), (-0.15, -0.1)),
}


@dataclass(frozen=True, eq=False)
class _Crown:
    """Samples (n, 3) of a crown with their normals, and its `middle` and `half` size (2,) as seen from above."""

    points: np.ndarray
    normals: np.ndarray
    middle: np.ndarray
    half: np.ndarray

    def farthest(self, reaches_mm: np.ndarray) -> np.ndarray:
        """The point of the surface in the midst of the samples that reach farthest."""
        near = np.flatnonzero(reaches_mm > reaches_mm.max() - 6 * SOFT_MM)
        mean = _soft_mean(self.points[near], reaches_mm[near], SOFT_MM)
        nearest = near[lengths(self.points[near] - mean).argmin()]
        return mean - self.normals[nearest] * ((mean - self.points[nearest]) @ self.normals[nearest])

    def under_bowl(self, place: np.ndarray, slope: np.ndarray, radius_mm: float) -> np.ndarray:
        """Where a bowl about `place` (2,), tilted by `slope` (2,), comes to rest."""
        x, y, z = self.points.T
        along, across = x - place[X], y - place[Y]
        return self.farthest(z + along * slope[X] + across * slope[Y] - (along**2 + across**2) / (2 * radius_mm))


def _soft_mean(points: np.ndarray, reaches_mm: np.ndarray, soft_mm: float) -> np.ndarray:
    weights = np.exp((reaches_mm - reaches_mm.max()) / soft_mm)
    return weights @ points / weights.sum()


def _is_peak(crown: _Crown, cusp: np.ndarray, slope: np.ndarray, others: list[np.ndarray]) -> bool:
    peak = cusp
    for _ in range(CUSP_STEPS):
        peak = crown.under_bowl(peak[:Z], slope, CONVENTION.cusp_radius_mm)
    is_apart = all(lengths(peak - other) > CUSP_REACH_MM for other in others)
    return is_apart and bool(lengths(peak - cusp) < CUSP_REACH_MM)


def _cusps(crown: _Crown, kind: int, rule: Convention) -> dict[str, np.ndarray]:
    """A worn cusp, which is no peak, stays near its usual place."""
    found: dict[str, np.ndarray] = {}
    for name, shares in CUSPS[kind].items():
        slope = rule.cusp_slope * np.array(shares) / max(np.hypot(*shares), 0.5)
        cusp = crown.under_bowl(crown.middle + shares * crown.half, slope, rule.cusp_radius_mm)
        if name == "main":  # a canine has no other cusp to stray to
            cusp = crown.under_bowl(cusp[:Z], slope, rule.cusp_radius_mm)
        if (kind, name) not in EXTRA_CUSPS or _is_peak(crown, cusp, slope, list(found.values())):
            found[name] = cusp
    return found


def _incisal_edge(crown: Mesh, contacts: np.ndarray) -> dict[str, np.ndarray]:
    names = sorted(EDGE_ENDS, key=EDGE_ENDS.__getitem__)
    levels = np.interp([EDGE_ENDS[name] for name in names], [0, 1], contacts[::-1, X])
    tops = {name: section[section[:, Z].argmax()] for name, section in zip(names, sections(crown, X, levels))}
    return {name: tops[name] for name in EDGE_ENDS}


def _ends(crown: _Crown, kind: int, rule: Convention) -> list[np.ndarray]:
    """The mesial and the distal point: a front tooth's corners, and the middles of a back tooth's marginal ridges."""
    x, y, z = crown.points.T
    if kind not in RIDGES:
        return [crown.farthest(z + sign * slope * x) for sign, slope in zip((1, -1), rule.corner_slopes)]
    fissure = crown.middle[Y] + np.array(RIDGES[kind]) * crown.half[Y]
    return [
        crown.farthest(z + sign * slope * x - (y - across) ** 2 / (2 * rule.ridge_radius_mm))
        for sign, slope, across in zip((1, -1), rule.ridge_slopes, fissure)
    ]


def _gum_point(line: np.ndarray, middle: np.ndarray, sign: int, rule: Convention) -> np.ndarray:
    """The lowest and outermost point of a gum line near the crown's middle, on its facial (1) or lingual (-1) side."""
    outwards = sign * (line[:, Y] - middle[Y])
    side = line[outwards >= min(0, outwards.max())]
    reaches = sign * side[:, Y] - side[:, Z] - (side[:, X] - middle[X]) ** 2 / (2 * rule.gum_radius_mm)
    return side[lengths(side - _soft_mean(side, reaches, rule.gum_soft_mm)).argmin()]


def _at_height(section: np.ndarray, height: float) -> np.ndarray:
    """The facial point of a section at a height, or its end. The slope behind the crest is no part of that side."""
    divide = max(section[section[:, Z].argmax(), Y], np.mean([section[:, Y].min(), section[:, Y].max()]))
    profile = section[section[:, Y] >= divide - 1e-9]
    profile = profile[np.argsort(profile[:, Z])]
    return np.array([np.interp(height, profile[:, Z], column) for column in profile.T])


def find_landmarks(
    crown: Mesh, curve: np.ndarray, kind: int, usual_contacts: np.ndarray, size: float, rule: Convention = CONVENTION
) -> Landmarks:
    """Place a crown's landmarks.

    Args:
        crown: The scanned surface, open or closed, in the tooth's own axes.
        curve: (p, 3), its closed margin; it may be empty.
        kind: From `shapes.kind_of`.
        usual_contacts: (2, 3), those of the mean crown as it was fitted.
        size: The crown's thickness over the mean crown's.
        rule: Where landmarks belong.

    Returns:
        The landmarks in the same axes.
    """
    rim = curve[:0] if is_closed(crown) else curve
    contacts = contacts_of(crown, rim, usual_contacts, CONTACT_AREAS_MM[kind] * size)
    low = np.array([contacts[1, X], crown.vertices[:, Y].min()])
    high = np.array([contacts[0, X], crown.vertices[:, Y].max()])
    (points,), (normals,) = sampled([crown], SAMPLES)
    samples = _Crown(np.asfortranarray(points), normals, (low + high) / 2, (high - low) / 2)

    cusps = _cusps(samples, kind, rule)
    edge = {} if cusps else _incisal_edge(crown, contacts)
    tip = next(iter(cusps.values())) if cusps else edge["middle"]
    mesial, distal = _ends(samples, kind, rule)
    outer, inner = (_gum_point(curve if len(curve) else points, samples.middle, sign, rule) for sign in (1, -1))

    (section,) = sections(crown, X, np.array([(samples.middle[X] + outer[X]) / 2 + rule.facial_mesial_mm]))
    on_surface = _at_height(section, outer[Z] + rule.facial_heights[kind in RIDGES] * (tip[Z] - outer[Z]))
    facial_side = points[:, Y] > tip[Y]
    facial, facing = enamel_at(points[facial_side], normals[facial_side], on_surface)
    return Landmarks(mesial, distal, facial, outer, inner, cusps, edge, contacts, facial + facing)
