"""Sections II-A and II-B: detect lesions on the texture as it is, and put each on its nearest vertex."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.config import BOX_MARGIN_PX, Config
from skin3d_tf.detection.boxes import Found, centres, sizes
from skin3d_tf.detection.search import tiled_boxes
from skin3d_tf.lesions.find import lesions_in_boxes, numbered
from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.lesions.measure import measure_all_on_scan
from skin3d_tf.skin.atlas import Atlas, Sheet

LESION_SHARE = 0.7  # of its box's side: where measuring starts from, which the paper does not do


def boxes_on(texture: np.ndarray, config: Config) -> Found:
    """Equation 1: the Faster R-CNN's confident boxes on the texture's tiles, at its own resolution."""
    found = tiled_boxes(texture, config)
    return found[found.scores >= config.threshold]


def find_in_picture(image: np.ndarray, mm_per_pixel: float | None, config: Config) -> list[Lesion]:
    """A photograph is searched as a texture is."""
    return lesions_in_boxes(boxes_on(image, config), image, mm_per_pixel, BOX_MARGIN_PX)


def nearest_vertices(atlas: Atlas, sheet: Sheet, pixels: np.ndarray) -> np.ndarray:
    """Equations 2 and 3: for each pixel (k, 2), the vertex whose texture coordinates are nearest in the L1 norm."""
    size = np.array(sheet.image.shape[1::-1])
    corners = cKDTree(sheet.corners.reshape(-1, 2) / size, balanced_tree=False).query(pixels / size, p=1)[1]
    return atlas.mesh.vertices[atlas.mesh.faces[sheet.faces].ravel()[corners]]


def find_lesions(atlas: Atlas, mm_per_unit: float, config: Config) -> list[Lesion]:
    """The lesions of a scan, by falling score. A box on a part of the texture that the mesh does not use is dropped."""
    boxed = []
    rough_mm = []
    on_vertices = []
    for index, sheet in enumerate(atlas.sheets):
        found = boxes_on(sheet.image, config)
        vertices = nearest_vertices(atlas, sheet, centres(found.boxes))
        hits = atlas.to_surface(sheet, centres(found.boxes))
        sides_mm = np.sqrt(sizes(found.boxes).prod(1)) * atlas.texel_sizes(hits.faces) * mm_per_unit
        for k in np.flatnonzero(hits.distances <= sizes(found.boxes).min(1) / 2):
            box = found.boxes[k].tolist()
            boxed.append(Lesion("", "detector", float(found.scores[k]), index, box, hits.points[k].tolist()))
            rough_mm.append(LESION_SHARE * sides_mm[k])
            on_vertices.append(vertices[k].tolist())
    measured = measure_all_on_scan(boxed, atlas, mm_per_unit, rough_mm, recentre=False)
    lesions = [replace(lesion, point=vertex) for lesion, vertex in zip(measured, on_vertices)]
    return numbered(sorted(lesions, key=lambda lesion: -(lesion.score or 0)))
