"""A scan or a photograph as a page draws it: in millimetres, with its own pixels, and small enough to send."""

import base64

import cv2
import numpy as np

from skin3d_tf.rulers.drawing import with_reading
from skin3d_tf.skin.atlas import Sheet
from skin3d_tf.skin.scans import BodyScan, Capture, Photograph
from skin3d_tf.skin.skins import TOWARDS_CAMERA
from skin3d_tf.visit import Visit
from tf_meshcnn.app import pages
from tf_meshcnn.app.pages import Json
from tf_meshcnn.mesh.core import Mesh, components, grid_faces, lengths, sum_by
from tf_meshcnn.mesh.simplify import cluster

MOST_VERTICES = 45_000  # 6 mm apart on a body, and 2 MB of the page; the texture holds the detail
LONGEST_SIDE_PX = 8192  # the largest texture that nearly all graphics cards take
JPEG = (cv2.IMWRITE_JPEG_QUALITY, 86)  # 2 to 4 MB for 4096² of freckled skin
ONE_SIDED = 0.2  # a surface whose mean normal is longer than this has a front


def _picture(image: np.ndarray) -> str:
    if (zoom := LONGEST_SIDE_PX / max(image.shape)) < 1:
        image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return base64.b64encode(cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), JPEG)[1].tobytes()).decode()


def _part(mesh_mm: Mesh) -> Json:
    return {"points": pages.packed_points(mesh_mm.vertices), "faces": pages.packed_faces(mesh_mm.faces)}


def _textured(mesh_mm: Mesh, pixels: np.ndarray, image: np.ndarray) -> Json:
    return _part(mesh_mm) | {"uv": pages.packed_points(pixels / image.shape[1::-1]), "jpeg": _picture(image)}


def cut_at_seams(mesh: Mesh, sheet: Sheet) -> tuple[Mesh, np.ndarray]:
    """A sheet's faces, with a vertex for each place that one has in the image; and those places, (n, 2)."""
    own = mesh.subset(sheet.faces)
    corners = own.faces.flatten()
    wanted = sheet.corners.reshape(-1, 2)
    pixels = np.zeros((len(own.vertices), 2))
    pixels[corners] = wanted
    elsewhere = np.flatnonzero((pixels[corners] != wanted).any(1))
    copies, copy_of = np.unique(np.c_[corners[elsewhere], wanted[elsewhere]], axis=0, return_inverse=True)
    corners[elsewhere] = len(own.vertices) + copy_of.ravel()
    vertices = np.vstack([own.vertices, own.vertices[copies[:, 0].astype(int)]])
    return Mesh(vertices, corners.reshape(-1, 3)), np.vstack([pixels, copies[:, 1:]])


def thinned(mesh: Mesh, pixels: np.ndarray, cell: float) -> tuple[Mesh, np.ndarray]:
    """Merge the vertices in each cube of a grid, within each piece of the texture.

    Places in the image are averaged as those on the skin are, so a mole stays where it is. Seams keep their vertices,
    so they do not open.
    """
    count = len(mesh.vertices)
    pieces = components(mesh.sides, count)
    on_seam = mesh.rim.ravel()
    pieces[on_seam] = count + on_seam
    cubes = ((mesh.vertices - mesh.vertices.min(0)) // cell).astype(np.int64)
    keys = np.ravel_multi_index((*cubes.T, pieces), (*(cubes.max(0) + 1), 2 * count))
    group = np.unique(keys, return_inverse=True)[1]
    means = sum_by(group, np.c_[mesh.vertices, pixels], group.max() + 1) / np.bincount(group)[:, None]
    faces = group[mesh.faces]
    return Mesh(means[:, :3], faces[(faces != np.roll(faces, 1, 1)).all(1)]), means[:, 3:]


def _scan_parts(scan: BodyScan, mm_per_unit: float) -> list[Json]:
    """One for each texture, and one for the faces that have none."""
    atlas = scan.atlas(mm_per_unit)
    mesh = atlas.mesh if atlas else scan.body
    mesh = mesh.moved(mesh.vertices * mm_per_unit)
    too_fine = len(mesh.vertices) > 2 * MOST_VERTICES
    cell_mm = float(np.sqrt(1.5 * mesh.areas.sum() / MOST_VERTICES)) if too_fine else 0.0
    bare = np.ones(len(mesh.faces), bool)
    parts = []
    for sheet in atlas.sheets if atlas else ():
        bare[sheet.faces] = False
        piece = cut_at_seams(mesh, sheet)
        parts.append(_textured(*(thinned(*piece, cell_mm) if too_fine else piece), sheet.image))
    if bare.any():
        rest = mesh.subset(bare)
        parts.append(_part(cluster(rest, cell_mm) if too_fine and not atlas else rest))
    return parts


def _front_and_top(visit: Visit, scan: BodyScan) -> tuple[np.ndarray, np.ndarray]:
    """A fitted body stands upright. A part is seen from where it faces, with the file's y on top."""
    if visit.fit:
        return visit.fit.upright.rotation[:, 2], visit.fit.upright.rotation[:, 1]
    outwards = scan.body.area_vectors.sum(0) / scan.body.areas.sum()
    front = outwards if lengths(outwards) > ONE_SIDED and outwards[1] ** 2 < 0.8 * outwards @ outwards else np.eye(3)[2]
    return front, np.eye(3)[1]


def view_of(visit: Visit, scan: Capture) -> Json:
    """A visit for skin.js: its `parts`, and the directions of its `front` and `top`."""
    if isinstance(scan, Photograph):
        corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * scan.image.shape[1::-1]
        plane = Mesh(np.c_[corners * visit.mm_per_unit, np.zeros(4)], grid_faces(2, 2))
        parts = [_textured(plane, corners, with_reading(scan.image, visit.ruler))]
        front = np.array(TOWARDS_CAMERA)
        top = np.array([0, -1, 0])
    else:
        parts = _scan_parts(scan, visit.mm_per_unit)
        front, top = _front_and_top(visit, scan)
    return {
        "parts": parts,
        "front": front.tolist(),
        "top": top.tolist(),
        "flat": visit.source.is_photograph,
        "whole": bool(visit.fit),
        "scaled": visit.scaled,
        "mm_per_unit": visit.mm_per_unit,
    }
