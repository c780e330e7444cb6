"""A labelled arch with known changes, for the demo, tests and figures. It is in its arch's frame, in millimetres."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu
from scipy.spatial import cKDTree

from tf_meshcnn.mesh.core import Mesh, lengths, unit
from tf_meshcnn.mesh.rigid import Frame, motion

UP = np.array([0.0, 0.0, 1.0])
GUM_FOLLOWS_MM = 6.0  # from the teeth; farther gum stays
RECESSION_MM = np.array([3.0, 2.0, 3.0])  # how far it reaches along the arch, across it, and down the gum
RECESSION_ABOVE_MM = 0.6  # of the crown, which is drawn out to become the uncovered root
ATTACHMENT_RADIUS_MM = 1.4


@dataclass(frozen=True)
class Happened:
    """To one tooth.

    Attributes:
        shift_mm, turn_deg: Along and about the arch's axes, at the crown's centre.
        wear_mm: Its top is ground flat by this much.
        recession_mm: The middle of its facial margin sinks by this much.
        attachment_mm: The height of a button on its facial side.
    """

    shift_mm: tuple[float, ...] = (0, 0, 0)
    turn_deg: tuple[float, ...] = (0, 0, 0)
    wear_mm: float = 0.0
    recession_mm: float = 0.0
    attachment_mm: float = 0.0

    def motion_of(self, crown: Mesh) -> Frame:
        return motion(np.radians(self.turn_deg), _centre(crown), np.array(self.shift_mm))


def _centre(crown: Mesh) -> np.ndarray:
    return np.average(crown.centres, 0, crown.areas)


def _outwards(crown: Mesh) -> np.ndarray:
    x, y, _ = _centre(crown)
    return unit(np.array([x, 1.5 * max(y - 5, 0), 0]))


def _most_facial(points: np.ndarray, crown: Mesh) -> np.ndarray:
    """Of a ring, as seen from its own middle. The centre of a leaning crown can lie in front of all its margin."""
    middle = (points.min(0) + points.max(0)) / 2
    return points[(unit((points - middle) * [1, 1, 0]) @ _outwards(crown)).argmax()]


def _sinking(vertices: np.ndarray, crown: Mesh) -> np.ndarray:
    """(n,): each vertex's share of the recession."""
    margin = crown.vertices[np.unique(crown.rim)]
    outwards = _outwards(crown)
    low = margin[margin[:, 2] <= np.median(margin[:, 2])]  # the rest runs over the contacts
    offsets = (vertices - _most_facial(low, crown)) @ np.array([np.cross(outwards, UP), outwards, UP]).T
    reach = np.exp(-((lengths(offsets / RECESSION_MM)) ** 4))
    off_crown = cKDTree(crown.vertices).query(vertices, distance_upper_bound=1e-6)[0] > 1e-6
    from_margin_mm = cKDTree(margin).query(vertices, distance_upper_bound=RECESSION_ABOVE_MM)[0]
    return reach * np.where(off_crown, 1, (1 - from_margin_mm / RECESSION_ABOVE_MM).clip(0))


def _button(vertices: np.ndarray, crown: Mesh) -> np.ndarray:
    """(n,): each vertex's share of the attachment's height."""
    level = np.abs(crown.vertices[:, 2] - _centre(crown)[2] + 1) < 0.5
    middle = _most_facial(crown.vertices[level], crown)
    return np.exp(-((lengths(vertices - middle) / ATTACHMENT_RADIUS_MM) ** 6))


def _followed(mesh: Mesh, steps: np.ndarray, on_tooth: np.ndarray) -> np.ndarray:
    """The teeth's steps (n, 3), carried into the gum near them as a membrane would."""
    apart_mm = cKDTree(mesh.vertices[on_tooth]).query(mesh.vertices, distance_upper_bound=GUM_FOLLOWS_MM)[0]
    free = np.flatnonzero(~on_tooth & np.isfinite(apart_mm))
    laplacian = csgraph.laplacian(mesh.adjacency).tocsr()[free]
    stiffness = laplacian[:, free].tocsc()
    stiffness.setdiag(stiffness.diagonal() + 1e-9)  # for loose scraps
    followed = steps.copy()
    followed[free] = splu(stiffness).solve(-(laplacian @ steps))
    return followed


def later_visit(mesh: Mesh, numbers: np.ndarray, happened: Mapping[int, Happened]) -> Mesh:
    """The same faces, with `numbers` (m,), after what has `happened` to some teeth."""
    owners = np.zeros(len(mesh.vertices), int)
    np.maximum.at(owners, mesh.faces.ravel(), numbers.repeat(3))
    vertices = mesh.vertices.copy()
    crowns = {number: mesh.subset(numbers == number) for number in happened}
    for number, own in happened.items():
        rows = owners == number
        vertices[rows, 2] = np.minimum(vertices[rows, 2], vertices[rows, 2].max() - own.wear_mm)
        if own.attachment_mm:
            vertices[rows] += own.attachment_mm * np.outer(
                _button(vertices[rows], crowns[number]), _outwards(crowns[number])
            )
        if own.recession_mm:
            rows |= owners == 0
            vertices[rows, 2] -= own.recession_mm * _sinking(mesh.vertices[rows], crowns[number])
    steps = np.zeros_like(vertices)
    for number, own in happened.items():
        rows = owners == number
        steps[rows] = own.motion_of(crowns[number]).apply(vertices[rows]) - vertices[rows]
    return mesh.moved(vertices + _followed(mesh, steps, owners > 0))
