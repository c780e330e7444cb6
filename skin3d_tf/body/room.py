"""Find the person in a scan of a whole room, in any units."""

import numpy as np

from skin3d_tf.body.floor import FLATNESS, FLOOR_SHARE, PROBES, largest_plane
from tf_meshcnn.mesh.core import Mesh, components

MOST_PLANES = 12  # a floor, a ceiling, walls and some furniture
MOST_OF_THE_SCAN = 0.5  # a person who is more of it stands on a mere patch of floor, if on anything
LEAST_OF_THE_SCAN = 0.005
WALL_SHARE = 0.2  # of a plane's area, in one piece. Smaller pieces are of things that the plane passes through
PIECES_TRIED = 12
# A person's proportions, in the square root of the skin's area. An upright adult is 1.3 long and holds 0.03.
LENGTH = (0.9, 1.8)
VOLUME = (0.018, 0.042)
OPEN = 0.2  # the length of the mean normal: 0 if closed
REACH = 0.02  # of a person's length, within which a loose piece may be a hand


def _largest_wall(mesh: Mesh) -> np.ndarray:
    """Mask of the faces of the largest flat surface, if there is a large one."""
    tolerance = FLATNESS * np.sqrt(mesh.areas.sum())
    patch = largest_plane(mesh, tolerance)
    if len(patch) < FLOOR_SHARE * PROBES:
        return np.zeros(len(mesh.faces), bool)
    variances, axes = np.linalg.eigh(np.cov(patch.T))
    thickness = max(4 * np.sqrt(abs(variances[0])), tolerance / 4)
    heights = (mesh.centres - patch.mean(0)) @ axes[:, 0]
    level = (np.abs(heights) < thickness) & (np.abs(mesh.face_normals @ axes[:, 0]) > 0.7)
    a, b = mesh.twins.T // 3
    piece = components(np.c_[a, b][level[a] & level[b]], len(level))
    areas = np.bincount(piece, mesh.areas * level)
    return areas[piece] >= WALL_SHARE * areas.max()


def _has_a_persons_shape(piece: Mesh) -> bool:
    area = piece.areas.sum()
    offsets = (piece.centres - np.average(piece.centres, 0, piece.areas)) / np.sqrt(area)
    length = np.ptp(offsets @ np.linalg.eigh(offsets.T @ (offsets * piece.areas[:, None]))[1][:, -1])
    volume = abs(np.vdot(offsets, piece.area_vectors)) / 3 / area
    closed = np.linalg.norm(piece.area_vectors.sum(0)) < OPEN * area
    return bool(closed and LENGTH[0] < length < LENGTH[1] and VOLUME[0] < volume < VOLUME[1])


def _person(mesh: Mesh, scan_area: float) -> np.ndarray | None:
    """Mask of the largest piece that has a person's shape, with the pieces that lie within its box."""
    piece = components(mesh.twins // 3, len(mesh.faces))
    shares = np.bincount(piece, mesh.areas) / scan_area
    for index in np.argsort(-shares)[:PIECES_TRIED]:
        if LEAST_OF_THE_SCAN < shares[index] < MOST_OF_THE_SCAN and _has_a_persons_shape(mesh.subset(piece == index)):
            points = mesh.centres[piece == index]
            slack = REACH * np.ptp(points, axis=0).max()
            outside = ((mesh.centres < points.min(0) - slack) | (mesh.centres > points.max(0) + slack)).any(1)
            return np.bincount(piece, outside)[piece] == 0
    return None


def person_in_room(mesh: Mesh) -> np.ndarray | None:
    """The indices of the person's faces in a welded scan. None unless it shows a room with a person in it.

    Floor, walls and the tops of furniture are taken away, the largest first, until a person stands free.
    """
    left = np.arange(len(mesh.faces))
    rest = mesh
    for _ in range(MOST_PLANES):
        wall = _largest_wall(rest)
        if wall.all() or not wall.any():
            break
        left = left[~wall]
        rest = rest.subset(~wall)
        if (person := _person(rest, mesh.areas.sum())) is not None:
            return left[person]
    return None
