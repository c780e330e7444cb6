"""A textured surface: from texture pixels to points on the mesh, and back."""

from dataclasses import dataclass

import cv2
import numpy as np

from skin3d_tf.config import CELL_PX
from skin3d_tf.skin.grids import on_grids
from skin3d_tf.skin.light_surface import LightSurface
from tf_meshcnn.app.running.lazy import lazy
from tf_meshcnn.mesh.core import Mesh, dots, tangent_axes, unit
from tf_meshcnn.mesh.surface import Hits, Surface

PIXELS_AT_ONCE = 250_000  # of patches; more would leave the processor's cache
AROUND = np.stack(np.meshgrid(*[np.linspace(-1, 1, 4)] * 2), 2).reshape(-1, 2)  # where normals are averaged


def sample(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Bilinear colours (k, 3) at positions (k, 2), where a pixel's centre is at a half."""
    width = 1024  # OpenCV's maps must be under 32,767 a side
    padded = np.resize((pixels - 0.5).astype("f4"), (-(-len(pixels) // width) or 1, width, 2))
    colours = cv2.remap(image, padded, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return colours.reshape(-1, 3)[: len(pixels)]


def covered(patches: np.ndarray) -> np.ndarray:
    """Which pixels of patches (..., 3) were captured, as the mesh or the frame says, whatever their colour."""
    return patches[..., 0] > 0


def flat_areas(corners_px: np.ndarray) -> np.ndarray:
    """Of triangles (m, 3, 2)."""
    first, second = (corners_px[:, corner] - corners_px[:, 0] for corner in (1, 2))
    return np.abs(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]) / 2


def flat_mesh(corners_px: np.ndarray) -> Mesh:
    """Triangles (m, 3, 2) as a mesh in the plane z = 0."""
    flat = corners_px.reshape(-1, 2)
    return Mesh(np.c_[flat, np.zeros(len(flat))], np.arange(len(flat)).reshape(-1, 3))


@dataclass(frozen=True, eq=False)
class Sheet:
    """One texture image, the mesh's `faces` that it colours, and their corners (k, 3, 2) in its pixels."""

    image: np.ndarray
    faces: np.ndarray
    corners: np.ndarray

    @lazy
    def flat(self) -> LightSurface:
        return LightSurface(flat_mesh(self.corners))

    def release(self) -> None:
        """Free what only the way from pixels to the mesh needs, until that is asked again."""
        vars(self).pop("flat", None)

    def used(self, shape: tuple[int, ...]) -> np.ndarray:
        """Which cells of `CELL_PX` a triangle reaches, when the image is resized to `shape`."""
        cells = -(-np.array(shape[:2]) // CELL_PX)
        zoom = np.divide(shape[:2], self.image.shape[:2])
        middles = (np.indices(cells).reshape(2, -1).T + 0.5) * CELL_PX / zoom
        points = np.c_[middles[:, ::-1], np.zeros(len(middles))]
        return self.flat.reaches(points, CELL_PX / np.sqrt(2) / zoom.min()).reshape(cells)


class Atlas:
    """A mesh with its sheets. Lengths are in the mesh's own units."""

    def __init__(self, mesh: Mesh, sheets: list[Sheet]) -> None:
        self.mesh = mesh
        self.sheets = sheets
        self._sheet_of = np.full(len(mesh.faces), -1)
        self._corners = np.zeros((len(mesh.faces), 3, 2), "f4")
        for index, sheet in enumerate(sheets):
            self._sheet_of[sheet.faces] = index
            self._corners[sheet.faces] = sheet.corners

    @lazy
    def surface(self) -> Surface:
        return Surface(self.mesh)

    def texel_sizes(self, faces: np.ndarray) -> np.ndarray:
        """The side of a texel on each face."""
        return np.sqrt(self.mesh.areas[faces] / np.maximum(flat_areas(self._corners[faces]), 1e-9))

    def usual_texel(self, sheet: Sheet) -> float:
        """The median by area."""
        sizes = self.texel_sizes(sheet.faces)
        order = np.argsort(sizes)
        total = np.cumsum(self.mesh.areas[sheet.faces][order])
        return float(sizes[order][np.searchsorted(total, total[-1] / 2)])

    def to_surface(self, sheet: Sheet, pixels: np.ndarray) -> Hits:
        """Where pixels (k, 2) lie on the mesh. `distances` are in pixels, from the nearest chart."""
        flat = sheet.flat.closest(np.c_[pixels, np.zeros(len(pixels))])
        faces = sheet.faces[flat.faces]
        return Hits(self.mesh.interpolate(self.mesh.vertices, faces, flat.weights), faces, flat.weights, flat.distances)

    def to_pixels(self, hits: Hits) -> tuple[np.ndarray, np.ndarray]:
        """Each surface point's sheet, -1 for none, and its pixel (k, 2)."""
        return self._sheet_of[hits.faces], np.einsum("pk,pkx->px", hits.weights, self._corners[hits.faces])

    def frames_at(self, points: np.ndarray, reach: float | np.ndarray) -> np.ndarray:
        """(k, 3, 3): two tangents and the normal, averaged over `reach` so that a scan's roughness does not tilt it."""
        normals = self.mesh.face_normals[self.surface.closest(points).faces]
        steps = AROUND @ tangent_axes(normals) * np.reshape(reach, (-1, 1, 1))
        nearby = self.surface.closest((points[:, None] + steps).reshape(-1, 3))
        around = self.mesh.face_normals[nearby.faces].reshape(steps.shape)
        same_side = around @ normals[..., None] > 0
        normals = unit(normals + (around * same_side).sum(1))
        return np.concatenate([tangent_axes(normals), normals[:, None]], 1)

    def skin_under(self, points: np.ndarray, normal: np.ndarray, step: float | np.ndarray) -> tuple[Hits, np.ndarray]:
        """The surface closest to points of a tangent plane, and whether it really lies under each, within two steps.

        `normal` and `step` are the plane's, once or for each point.
        """
        hits = self.surface.closest(points)
        # Beyond a rim the closest point is the rim itself, and in a fold it is the skin opposite: neither is this skin.
        normals = self.mesh.face_normals[hits.faces]
        heights = dots(points - hits.points, normals)
        sideways_squared = hits.distances**2 - heights**2
        beneath = sideways_squared <= np.maximum(2 * step, 0.8 * hits.distances) ** 2
        return hits, beneath & (dots(normals, normal) >= -0.3)

    def _some_patches(self, points: np.ndarray, steps: np.ndarray, side: int) -> np.ndarray:
        normals = unit(np.cross(steps[:, 0], steps[:, 1]))
        facing = (normals * self.mesh.face_normals[self.surface.closest(points).faces]).sum(1, keepdims=True)
        normals = np.where(facing < 0, -normals, normals)
        lengths = np.linalg.norm(steps, axis=2).mean(1)
        corners = points - steps.sum(1) * (side - 1) / 2

        def texels(patch: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
            in_plane = corners[patch] + column[:, None] * steps[patch, 0] + row[:, None] * steps[patch, 1]
            hits, shown = self.skin_under(in_plane, normals[patch], lengths[patch])
            sheets, pixels = self.to_pixels(hits)
            return np.c_[pixels - 0.5, sheets + 1] * shown[:, None]

        x, y, owners = on_grids(texels, len(points), side).reshape(3, -1, side)
        colours = np.zeros((*x.shape, 3), np.uint8)
        for number, sheet in enumerate(self.sheets, 1):
            sampled = cv2.remap(sheet.image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            cv2.copyTo(np.maximum(sampled, 1), (owners == number).view(np.uint8), colours)
        return colours.reshape(-1, side, side, 3)

    def patches(self, points: np.ndarray, steps: np.ndarray, side: int) -> np.ndarray:
        """The skin about each point in its tangent plane, free of seams and atlas stretch.

        A pixel is 0 where there is no texture, and nowhere else: the blackest lesion is 1. `covered` reads that.

        Args:
            points: (k, 3), the patches' middles.
            steps: (k, 2, 3), from a pixel to the next along a row, and down a column.
            side: in pixels.

        Returns:
            (k, side, side, 3) uint8.
        """
        found = np.empty((len(points), side, side, 3), np.uint8)
        batch = max(1, PIXELS_AT_ONCE // max(side, 32) ** 2)
        for first in range(0, len(points), batch):
            some = slice(first, first + batch)
            found[some] = self._some_patches(points[some], steps[some], side)
        return found
