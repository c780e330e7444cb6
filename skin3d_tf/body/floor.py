"""Take the floor or the turntable, and loose scraps, off a body scan."""

import numpy as np

from tf_meshcnn.mesh.clean import clean, without_scraps
from tf_meshcnn.mesh.core import Mesh, components
from tf_meshcnn.mesh.winding import wound_outwards

PROBES = 3000
FLOOR_SHARE = 0.04  # of the area in one plane; two soles are half of that
SOLE_SHARE = 0.02  # of the body's area, which one sole stays under
FLATNESS = 0.002  # of the square root of the area: about 3 mm


def largest_plane(mesh: Mesh, tolerance: float) -> np.ndarray:
    """Points on the plane that holds most of the surface."""
    faces = mesh.sample(PROBES, np.random.default_rng(0))[0]
    points = mesh.centres[faces]
    normals = mesh.face_normals[faces]
    level = np.abs(points @ normals[::10].T - (points * normals)[::10].sum(1)) < tolerance
    flat = level & (np.abs(normals @ normals[::10].T) > 0.97)
    return points[flat[:, flat.sum(0).argmax()]]


def _floor(mesh: Mesh) -> np.ndarray:
    """Mask of the faces in a large flat patch on which the body stands, and of those beneath it."""
    none = np.zeros(len(mesh.faces), bool)
    tolerance = FLATNESS * np.sqrt(mesh.areas.sum())
    patch = largest_plane(mesh, tolerance)
    if len(patch) < FLOOR_SHARE * PROBES:
        return none
    normal = np.linalg.eigh(np.cov(patch.T))[1][:, 0]
    heights = (mesh.centres - patch.mean(0)) @ normal
    heights *= np.sign(heights[np.abs(heights).argmax()])
    facing = mesh.face_normals @ normal
    level = (np.abs(heights) < 3 * tolerance) & (np.abs(facing) > 0.8)
    body_area = mesh.areas[~level].sum()
    if heights.max() <= 0.5 * np.sqrt(body_area):  # a flat back has its body close behind it
        return none
    # Soles lie in the floor's plane too, but are small, and face the other way where they are joined to it.
    a, b = mesh.twins.T // 3
    piece = components(np.c_[a, b][level[a] & level[b] & (facing[a] * facing[b] > 0)], len(level))
    return (level & (np.bincount(piece, mesh.areas)[piece] > SOLE_SHARE * body_area)) | (heights < -3 * tolerance)


def body_surface(scan: Mesh) -> Mesh:
    """The scan, welded, without scraps or floor, and wound outwards."""
    return off_the_floor(clean(scan)[0])


def off_the_floor(mesh: Mesh) -> Mesh:
    """The same, of a scan that is welded already."""
    for _ in ("underside", "top"):  # a turntable has both
        floor = _floor(mesh)
        if floor.all() or not floor.any():
            break
        mesh = mesh.subset(~floor)
    if not (keep := without_scraps(mesh)).all():
        mesh = mesh.subset(keep)
    return wound_outwards(mesh)
