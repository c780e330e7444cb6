"""Give a mesh an atlas of its own, so that vertex colours can be treated as a texture."""

from collections.abc import Callable

import cv2
import numpy as np

from skin3d_tf.skin.atlas import Sheet, flat_mesh
from skin3d_tf.skin.images import MAX_PIXELS
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.clean import weld
from tf_meshcnn.mesh.core import Mesh, components, unit

GAP_PX = 4
TILE_PX = 400  # charts are cut on a grid of this size, so that they pack well
SMOOTHING_ROUNDS = 8  # of the normals, so that a scan's roughness does not break its charts up
TEXELS_AT_ONCE = 200_000


def _charts(mesh: Mesh, texel: float) -> tuple[np.ndarray, np.ndarray]:
    """Each face's chart, and its corners (m, 3, 2) in pixels, as seen along the axis that it faces most."""
    normals = mesh.vertex_normals
    for _ in range(SMOOTHING_ROUNDS):
        normals = unit(normals + mesh.adjacency @ normals)
    facing = normals[mesh.faces].sum(1)
    axis = np.abs(facing).argmax(1)
    corners = np.take_along_axis(mesh.vertices[mesh.faces], (axis[:, None, None] + np.array([1, 2])) % 3, 2) / texel
    kind = np.c_[axis, facing[np.arange(len(axis)), axis] > 0, corners.mean(1) // TILE_PX]
    pairs = mesh.twins // 3
    return components(pairs[(kind[pairs[:, 0]] == kind[pairs[:, 1]]).all(1)], len(axis)), corners


def _shelved(sizes: np.ndarray) -> np.ndarray:
    """The top left corners at which rectangles (k, 2) fill about a square, in rows, the tallest first.

    Ties keep their order on every processor, since people draw boxes on this layout and give them back.
    """
    width = max(np.sqrt(sizes.prod(1).sum()), sizes[:, 0].max())
    places = np.zeros_like(sizes)
    x = y = shelf = 0
    for index in np.argsort(-sizes[:, 1], kind="stable"):
        if x + sizes[index, 0] > width:
            y += shelf
            x = shelf = 0
        places[index] = x, y
        x += sizes[index, 0]
        shelf = max(shelf, sizes[index, 1])
    return places


def unwrap(mesh: Mesh, texel: float) -> tuple[np.ndarray, tuple[int, int]]:
    """Corners (m, 3, 2) in pixels, and the image's height and width. Raises `InputError` if that would be too large."""
    chart, corners = _charts(weld(mesh), texel)
    low = np.full((chart.max() + 1, 2), np.inf)
    high = -low
    np.minimum.at(low, chart, corners.min(1))
    np.maximum.at(high, chart, corners.max(1))
    sizes = np.ceil(high - low).astype(int) + 2 * GAP_PX
    places = _shelved(sizes)
    width, height = (places + sizes).max(0).tolist()
    if width * height > MAX_PIXELS:
        raise InputError("the surface is too large or too broken to lay out as a texture; check --units")
    return corners + (places + GAP_PX - low)[chart, None], (height, width)


def _runs(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pixel whose centre lies in one of some intervals: which interval, and the pixel."""
    firsts = np.ceil(starts - 0.5).astype(int)
    counts = (np.ceil(ends - 0.5).astype(int) - firsts).clip(0)
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (firsts - np.cumsum(counts) + counts)[owners]


def _texels(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The texels that triangles with an area cover: their rows, columns, triangles and barycentric weights."""
    to_weights = np.linalg.inv(np.dstack([corners, np.ones((len(corners), 3))]))
    faces, rows = _runs(corners[..., 1].min(1), corners[..., 1].max(1))
    slopes = to_weights[faces, 0]
    at_left = (rows[:, None] + 0.5) * to_weights[faces, 1] + to_weights[faces, 2]
    crossings = -at_left / np.where(slopes == 0, 1, slopes)  # where each weight passes zero
    lines, columns = _runs(
        np.where(slopes > 0, crossings, -np.inf).max(1), np.where(slopes < 0, crossings, np.inf).min(1)
    )
    return rows[lines], columns, faces[lines], at_left[lines] + (columns[:, None] + 0.5) * slopes[lines]


def bake(
    corners: np.ndarray, shape: tuple[int, int], shade: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """An image whose texels are `shade(faces, weights)`, from 0 to 255, bleeding a little beyond each chart."""
    image = np.zeros((*shape, 3), np.uint8)
    filled = np.zeros(shape, bool)
    areas = flat_mesh(corners).areas
    solid = np.flatnonzero(areas > 1e-6)
    batches = np.cumsum(areas[solid] + 1) // TEXELS_AT_ONCE
    for some in np.split(solid, np.flatnonzero(np.diff(batches)) + 1):
        rows, columns, faces, weights = _texels(corners[some])
        image[rows, columns] = np.rint(shade(some[faces], weights)).clip(0, 255)
        filled[rows, columns] = True
    return np.where(filled[..., None], image, cv2.dilate(image, np.ones((5, 5), np.uint8)))


def sheet_from_colours(mesh: Mesh, colours: np.ndarray, texel: float) -> Sheet:
    """colours: (n, 3) from 0 to 1."""
    corners, shape = unwrap(mesh, texel)
    levels = (255 * colours).astype("f4")
    image = bake(corners, shape, lambda faces, weights: mesh.interpolate(levels, faces, weights))
    return Sheet(image, np.arange(len(corners)), corners)
