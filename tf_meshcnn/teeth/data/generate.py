"""Synthetic arches of known sizes, for the demo and for tests. No shipped model was trained on them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import ConvexHull

from tf_meshcnn.mesh.core import Mesh, grid_faces, join, unit
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.measuring.hidden import spread_directions
from tf_meshcnn.teeth.measuring.landmarks import EDGE_ENDS
from tf_meshcnn.teeth.tooth import Tooth

# From the central incisor backwards, in millimetres: width, thickness, and height above the gum's crest.
CROWNS_MM = np.array(
    [
        [5.6, 6, 7.2],
        [6.1, 6.3, 7.2],
        [7.2, 7.5, 7.8],
        [7.4, 7.8, 6.4],
        [7.5, 8.4, 5.6],
        [11.4, 10.6, 5],
        [10.8, 10.2, 4.4],
    ]
)
UPPER_CROWNS_MM = np.array(
    [
        [8.5, 7.0, 8.4],
        [7.0, 6.4, 7.2],
        [7.9, 8.0, 8.0],
        [7.4, 9.4, 6.2],
        [7.0, 9.2, 5.4],
        [10.5, 11.2, 5],
        [9.8, 11.0, 4.4],
    ]
)
# Cusps by tooth digit: their place along and across the arch, as shares of the crown's half size, and their size.
_MOLAR = [(along, across, 1.1) for along in (-0.45, 0.45) for across in (-0.52, 0.48)]
CUSPS = {4: [(0.0, 0.3, 1.4), (0.0, -0.5, 0.2)], 5: [(0.0, 0.42, 1.1), (0.0, -0.48, 0.7)], 6: _MOLAR, 7: _MOLAR}
WIDEST_AT = 0.65  # of a crown's height
LEAN_MM = 0.8  # towards the lip, of a front tooth over its height
OVERLAP = 1.06  # crowns of a scanned arch are this much wider than their room, so that they merge at their contacts
RAY_STEP_MM = 0.05
RAY_ORIGIN_MM = 3.0  # under the gum's crest
HALF_ARCH_MM = 61.0  # along the ridge, from the midline to behind the last molar
SHELL_VERTICES = 1200
SHELL_DEPTH_MM = 3.0  # to which a set-up's crowns are sunk in its gum


def _crown(digit: int, size_mm: np.ndarray, along: np.ndarray, across: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Below one inside a tooth whose axis is at the origin. `across` grows towards the cheek."""
    width, thickness, height = size_mm
    rise = (up / height).clip(-0.5, 1.2)
    u = along / (width / 2 * (1 - 0.32 * (rise - WIDEST_AT) ** 2))
    if digit <= 3:
        thinning = 0.55 if digit == 3 else 0.68
        v = (across - LEAN_MM * rise) / (thickness / 2 * (1 - thinning * rise.clip(0) ** 1.1))
        top = height - (1.8 if digit == 3 else 0.3) * u**2
        return (np.abs(u) ** 2.6 + np.abs(v) ** 2.4 + (up / top.clip(1)).clip(0) ** 14) ** 0.4
    v = across / (thickness / 2 * (1 - 0.45 * (rise - 0.2) ** 2))
    top = height - 0.9 + sum(1.5 * size * np.exp(-((u - a) ** 2 + (v - b) ** 2) / 0.17) for a, b, size in CUSPS[digit])
    power = 3.0 if digit > 5 else 2.3
    return (np.abs(u) ** power + np.abs(v) ** power + (up / top).clip(0) ** 9) ** (1 / power)


def _gum(along: np.ndarray, across: np.ndarray, up: np.ndarray, middles: np.ndarray) -> np.ndarray:
    """Below one inside the ridge, which rises in a papilla between the teeth at `middles`."""
    ridge = np.interp(np.abs(along), middles, CROWNS_MM[:, 1]) / 2 + 1.5
    place = np.interp(np.abs(along), [-middles[0], *middles, HALF_ARCH_MM], np.arange(-1, 8))
    sideways = np.abs(across / (ridge - 0.12 * up.clip(max=0)))
    upwards = (up + 4).clip(0) / (5.5 - 1.1 * np.cos(2 * np.pi * place))
    return (sideways**2.3 + upwards**2.3) ** 0.43


def _exits(field: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where rays along the last axis rise above one for the last time: the radius, and the last index inside."""
    last = len(radii) - 1 - (field[..., ::-1] < 1).argmax(-1)[..., None]
    inner, outer = (np.take_along_axis(field, np.minimum(last + k, len(radii) - 1), -1)[..., 0] for k in (0, 1))
    return radii[last[..., 0]] + RAY_STEP_MM * ((1 - inner) / (outer - inner + 1e-9)).clip(0, 1), last


def _tangents(arc_mm: np.ndarray, front_mm: float = 19.0) -> np.ndarray:
    """(k, 3): the arch's direction at distances from the midline. It has mostly turned after `front_mm`."""
    heading = 1.3 * np.tanh(arc_mm / front_mm)
    return np.c_[np.cos(heading), -np.sin(heading), np.zeros_like(heading)]


def _swept(line: np.ndarray, tangents: np.ndarray, angles: np.ndarray, radii: np.ndarray) -> Mesh:
    """The surface that lies `radii` (k, a) from a `line` (k, 3), at `angles` (a,) from straight up."""
    outwards = unit(np.cross([0, 0, 1], tangents))
    rays = np.sin(angles)[:, None] * outwards[:, None] + np.outer(np.cos(angles), [0, 0, 1])
    return Mesh((line[:, None] + radii[..., None] * rays).reshape(-1, 3), grid_faces(*radii.shape)[:, ::-1])


def generate_arch(step_mm: float = 0.3, missing: tuple[int, ...] = ()) -> tuple[Mesh, np.ndarray]:
    """A lower arch as a scanner sees it: one open surface, with the sizes of `CROWNS_MM`.

    Args:
        step_mm: About the length of an edge.
        missing: FDI numbers, which leave gaps.

    Returns:
        The mesh in millimetres, and its FDI number per face.
    """
    middles = np.cumsum(CROWNS_MM[:, 0]) - CROWNS_MM[:, 0] / 2
    arc = np.arange(-HALF_ARCH_MM, HALF_ARCH_MM, step_mm)
    angles = np.linspace(-2.05, 2.05, int(36 / step_mm))
    radii = np.arange(2, 14, RAY_STEP_MM)
    # Rays fan out from a line under the teeth. Each stops where it leaves the gum and the teeth for the last time.
    along = arc[:, None, None]
    across = radii * np.sin(angles)[:, None]
    up = radii * np.cos(angles)[:, None] - RAY_ORIGIN_MM
    field = np.maximum(_gum(along, across, up, middles), radii / 11)
    owner = np.zeros(field.shape, np.int8)
    for number in set(fdi.NUMBERS["lower"][1:-1].tolist()) - set(missing):
        digit = number % 10
        middle = middles[digit - 1] * (1 if number > 40 else -1)
        rows = np.abs(arc - middle) < 7
        tooth = _crown(digit, CROWNS_MM[digit - 1] * [OVERLAP, 1, 1], along[rows] - middle, across, up)
        owner[rows] = np.where(tooth < field[rows], number, owner[rows])
        field[rows] = np.minimum(field[rows], tooth)
    reach, last = _exits(field, radii)

    line = np.cumsum(_tangents(arc), 0) * step_mm
    mesh = _swept(line - line.mean(0), _tangents(arc), angles, reach)
    return mesh, fdi.by_majority(mesh.faces, np.take_along_axis(owner, last, 2).ravel().astype(int))


@dataclass(frozen=True, eq=False)
class SetUp:
    """A generated aligner set-up in its arch's frame, in millimetres, with what is known of it by FDI number.

    Attributes:
        mesh: The gum, and a closed shell for each tooth.
        numbers: Per face.
        contacts: Each tooth's mesial and distal contact point, (2, 3). They are as far apart as it is wide.
        tips: The highest point of each tooth's mesial and facial quarter, or of a front tooth as a whole.
    """

    mesh: Mesh
    numbers: np.ndarray
    contacts: dict[int, np.ndarray]
    tips: dict[int, np.ndarray]

    def as_made(self, tooth: Tooth) -> Tooth:
        """One of its measured teeth, with the known width, contacts and main cusp in place of those found."""
        mesial, distal = self.contacts[tooth.number]
        cusps = tooth.landmarks.cusps | dict.fromkeys(list(tooth.landmarks.cusps)[:1], self.tips[tooth.number])
        edge = dict.fromkeys(tooth.landmarks.incisal_edge, self.tips[tooth.number])
        if edge:
            edge["mesial"] = edge["middle"] + (EDGE_ENDS["mesial"] - 0.5) * (mesial - distal)
        points = {"mesial": mesial, "distal": distal, "contacts": self.contacts[tooth.number]}
        landmarks = replace(tooth.landmarks, cusps=cusps, incisal_edge=edge, **points)
        return replace(tooth, mesiodistal_mm=float(np.linalg.norm(mesial - distal)), landmarks=landmarks)


def _relief(digit: int, places: np.ndarray) -> np.ndarray:
    """Pointed cusps and the fissure between them, in millimetres, at `places` (n, 2) as `CUSPS` gives them."""
    if digit <= 3:
        return (digit == 3) * 0.6 * np.exp(-np.linalg.norm(places, axis=1) / 0.3)
    peaks = [np.exp(-np.linalg.norm(places - cusp[:2], axis=1) / 0.3) * cusp[2] for cusp in CUSPS[digit]]
    fissure = np.exp(-(((places[:, 1] + 0.25 * (digit == 4)) / 0.3) ** 2))
    return np.sum(peaks, 0) - 0.9 * fissure


def _shell(digit: int, size_mm: np.ndarray) -> Mesh:
    """A closed crown that is exactly as wide as `size_mm` says, with its contacts on the x axis."""
    directions = spread_directions(SHELL_VERTICES)
    faces = ConvexHull(directions).simplices
    inwards = np.linalg.det(directions[faces]) < 0
    middle = np.array([0, LEAN_MM * WIDEST_AT * (digit <= 3), WIDEST_AT * size_mm[2]])
    start = middle * 0.5
    radii = np.arange(0, 10, RAY_STEP_MM)
    along, across, up = np.moveaxis(start + directions[:, None] * radii[:, None], 2, 0)
    field = np.maximum(_crown(digit, size_mm, along, across, up), -up / SHELL_DEPTH_MM)
    points = start + directions * _exits(field, radii)[0][:, None] - middle
    points[:, 0] *= size_mm[0] / np.ptp(points[:, 0])
    points[:, 2] += _relief(digit, points[:, :2] / (size_mm[:2] / 2)) * (points[:, 2] / 0.8).clip(0, 1)
    return Mesh(points, np.where(inwards[:, None], faces[:, ::-1], faces))


def generate_set_up(
    jaw: str, *, widths_mm: Mapping[int, float] | None = None, overlaps_mm: Mapping[int, float] | None = None
) -> SetUp:
    """Fourteen rigid crowns, each set from contact to contact on a smooth arch.

    Args:
        jaw: "upper" or "lower".
        widths_mm: By FDI number, where they differ from `UPPER_CROWNS_MM` or `CROWNS_MM`.
        overlaps_mm: By FDI number, how much less room than its width a tooth gets. It keeps its middle on the arch
            and turns until it fits. A negative value leaves that much space, half on either side.
    """
    arc = np.arange(0, HALF_ARCH_MM + 10, 0.01)
    tangents = _tangents(arc, 25.0 if jaw == "upper" else 19.0)
    line = np.cumsum(tangents, 0) * 0.01 + [0, fdi.SLOT_CENTRES_MM[:, 1].max(), 0]
    shells = {}
    contacts = {}
    tips = {}
    for side, row in ((-1, fdi.NUMBERS[jaw][7:0:-1]), (1, fdi.NUMBERS[jaw][8:-1])):
        start = 0
        for number, usual in zip(row.tolist(), UPPER_CROWNS_MM if jaw == "upper" else CROWNS_MM):
            width = (widths_mm or {}).get(number, usual[0])
            room = width - (overlaps_mm or {}).get(number, 0.0)
            end = start + int(np.searchsorted(np.linalg.norm(line[start:] - line[start], axis=1), room))
            ends = line[[start, end]] * [side, 1, 1]
            axes = _turned_axes(unit(ends[0] - ends[1]), side, np.arccos(min(1, room / width)))
            shell = _shell(number % 10, np.r_[width, usual[1:]])
            quarter = shell.vertices[(shell.vertices[:, :2] > 0).all(1) | (number % 10 <= 3)]
            placed = shell.moved(shell.vertices @ axes + ends.mean(0))
            shells[number] = placed.flipped() if side > 0 else placed
            contacts[number] = ends.mean(0) + np.outer([0.5, -0.5], width * axes[0])
            tips[number] = quarter[quarter[:, 2].argmax()] @ axes + ends.mean(0)
            start = end

    ridge = np.s_[: start + 300 : 100]
    both_sides = np.vstack([line[ridge][:0:-1] * [-1, 1, 1], line[ridge]])
    angles = np.linspace(-1.8, 1.8, 25)
    gum = _swept(both_sides - [0, 0, 10.5], np.gradient(both_sides, axis=0), angles, np.full((len(both_sides), 25), 8))
    pieces = {0: gum} | shells
    numbers = np.repeat(list(pieces), [len(piece.faces) for piece in pieces.values()])
    return SetUp(join(list(pieces.values())), numbers, contacts, tips)


def _turned_axes(mesial: np.ndarray, side: int, angle: float) -> np.ndarray:
    """Rows: mesial, facial and occlusal, for a tooth whose mesial end is turned outwards by `angle`."""
    facial = side * np.cross(mesial, [0, 0, 1])
    cosine = np.cos(angle)
    sine = np.sin(angle)
    return np.array([cosine * mesial + sine * facial, cosine * facial - sine * mesial, [0, 0, 1]])
