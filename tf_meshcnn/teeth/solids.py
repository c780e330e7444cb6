"""Crowns as closed solids, for a virtual set-up.

The scanned surface stays as it is. Under its rim hang the sides that neighbours and gum hid, narrowing to a neck with
a rounded floor. Where two crowns meet, both stop at one wall through their common border.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.caps import manifold_part, rim_loops, with_fan, with_patch
from tf_meshcnn.mesh.core import Mesh, lengths, tangent_axes, unit
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.winding import wound_outwards
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.measuring.hidden import OUTLINE_POINTS, hidden_surface
from tf_meshcnn.teeth.tooth import Tooth

SMALL_HOLE_MM = 10.0  # a rim shorter than this is a flaw in the scan, and not the way to the root
NEIGHBOURS_WITHIN_MM = 3.0  # of each other's margins
BORDER_SLACK_MM = 0.8  # margins that are this much farther apart than at their nearest still guide the wall
WALL_BEND_MM = 2.0  # the length over which a wall follows the border
CLEARANCE_MM = 0.02  # between a hidden side and the wall


@dataclass(eq=False)
class _Closing:
    """A closed crown in its arch's frame. Its vertices from `scanned` on are made up, and are moved in place."""

    solid: Mesh
    scanned: int
    margin: np.ndarray
    centre: np.ndarray


def _closed(tooth: Tooth) -> _Closing:
    frame = tooth.arch_frame
    centre = frame.apply(tooth.centre)
    own = Frame((tooth.axes @ frame.rotation).T, centre)
    solid = manifold_part(tooth.crown.moved(frame.apply(tooth.crown.vertices)))
    scanned = len(solid.vertices)
    loops = sorted(rim_loops(solid), key=lambda loop: curves.length(solid.vertices[loop]))
    for loop in loops:
        rim = own.apply(solid.vertices[loop])
        to_root = loop is loops[-1] and curves.length(rim) > SMALL_HOLE_MM
        if to_root and (hidden := hidden_surface(rim)):
            solid = with_patch(solid, loop, hidden.moved(own.undo(hidden.vertices)), OUTLINE_POINTS)
        else:
            solid = with_fan(solid, loop)
    solid = wound_outwards(solid)  # a scrap's axes may point the wrong way
    return _Closing(solid, scanned, frame.apply(tooth.curve), centre)


def _border(first: _Closing, second: _Closing) -> tuple[np.ndarray, np.ndarray]:
    """Points midway between two margins where they are nearest, and the gap at each. There are none if they are far."""
    gaps = cdist(first.margin[::2], second.margin)
    if not gaps.size or gaps.min() > NEIGHBOURS_WITHIN_MM:
        return np.empty((0, 3)), np.empty(0)
    near = np.flatnonzero(gaps.min(1) < gaps.min() + BORDER_SLACK_MM)
    return (first.margin[::2][near] + second.margin[gaps[near].argmin(1)]) / 2, gaps[near].min(1)


def _wall_heights(border: np.ndarray, gaps: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The smoothest wall z(x, y) through `border` (k, 3), at `places` (n, 2): Gaussian-process regression.

    It is held more loosely where the crowns are farther apart.
    """

    def covariance(points: np.ndarray) -> np.ndarray:
        bends = np.exp(-cdist(points, border[:, :2], "sqeuclidean") / (2 * WALL_BEND_MM**2))
        return 0.25 * bends + 0.1 * points @ border[:, :2].T

    noise = np.diag(0.05**2 + (gaps / 2) ** 2)
    return covariance(places) @ np.linalg.solve(covariance(border[:, :2]) + noise, border[:, 2])


def _part(first: _Closing, second: _Closing) -> None:
    """Push both crowns' made-up vertices back to their own side of the wall between them."""
    border, gaps = _border(first, second)
    if not len(border):
        return
    towards = unit(second.centre - first.centre)
    wall = Frame(np.vstack([tangent_axes(towards[None])[0], towards]).T, border.mean(0))
    for closing, side in ((first, -1), (second, 1)):
        vertices = closing.solid.vertices.copy()
        hidden = vertices[closing.scanned :]
        local = wall.apply(hidden)
        room = side * (local[:, 2] - _wall_heights(wall.apply(border), gaps, local[:, :2]))
        hidden += np.outer(side * (CLEARANCE_MM - room).clip(0), towards)
        closing.solid = closing.solid.moved(vertices)


def closed_crowns(teeth: Sequence[Tooth]) -> dict[int, Mesh]:
    """Complete each crown to a watertight solid.

    A crown that is closed already is kept. Faces at a flaw, such as an edge with three faces, are replaced, and
    loose pieces are dropped.

    Args:
        teeth: All the teeth of a scan, since each must keep clear of the others.

    Returns:
        By FDI number, a mesh in the scan's own frame and units, wound outwards. A tooth of a few faces, none
        of them sound, has none.
    """
    closings = {tooth: _closed(tooth) for tooth in teeth}
    for (one, first), (other, second) in combinations(closings.items(), 2):
        reach = (max(one.mesiodistal_mm, one.buccolingual_mm) + max(other.mesiodistal_mm, other.buccolingual_mm)) / 2
        near = lengths(first.centre - second.centre) < reach + NEIGHBOURS_WITHIN_MM
        if near and fdi.jaw_of(one.number) == fdi.jaw_of(other.number):
            _part(first, second)
    return {
        tooth.number: closing.solid.moved(tooth.arch_frame.undo(closing.solid.vertices))
        for tooth, closing in closings.items()
        if len(closing.solid.faces)
    }
