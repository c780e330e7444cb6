"""Each lesion's own picture and mask, with all the detail that its scan or photograph has."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.lesions.measure import FRAME_REACH_MM
from skin3d_tf.skin.atlas import Atlas
from skin3d_tf.skin.images import encode
from skin3d_tf.skin.scans import Capture, Photograph
from skin3d_tf.visit import Visit

WIDTH_MM = 15.0  # that of SLICE-3D's crops
LESIONS_ACROSS = 1.5  # a larger lesion gets a wider crop
UNSCALED_ACROSS = 3.0  # of its box, where there is no scale
SAMPLES_A_TEXEL = 2  # each way, so that laying a scan's skin flat blurs nothing
SIDE_STEP_PX = 8  # crops of one side are taken from a scan together
LARGEST_PX = 2048
QUALITY = 95
SUBPIXEL_BITS = 4
MASK_ZOOM = 5  # `fillPoly` adds half a pixel all round, which is much on a small lesion


@dataclass(frozen=True, eq=False)
class Cut:
    """A lesion's `image`, and its outline `ring` (k, 2) in that image, whose first pixel reaches from 0 to 1."""

    image: np.ndarray
    ring: np.ndarray
    mm_per_pixel: float | None

    @property
    def mask(self) -> np.ndarray:
        """255 where a pixel's middle is inside the outline, and 0 elsewhere."""
        rows, columns = self.image.shape[:2]
        zoom = MASK_ZOOM if max(rows, columns) * MASK_ZOOM <= LARGEST_PX else 1
        corners = np.rint((self.ring * zoom - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
        fine = cv2.fillPoly(np.zeros((rows * zoom, columns * zoom), np.uint8), [corners], 255, shift=SUBPIXEL_BITS)
        return np.ascontiguousarray(fine[zoom // 2 :: zoom, zoom // 2 :: zoom])


@dataclass(frozen=True)
class CropFiles:
    """Paths within a capture's folder. A lesion without an outline has no `mask`."""

    crop: str
    mask: str | None
    mm_per_pixel: float | None


def _edge(lesion: Lesion) -> np.ndarray:
    return np.reshape(lesion.edge, (-1, 3))


def _from_photograph(lesion: Lesion, image: np.ndarray, mm_per_pixel: float | None) -> Cut:
    """The photograph's own pixels, as far as its frame goes."""
    box = np.reshape(np.array(lesion.box), (2, 2))
    across_px = np.ptp(np.vstack([box, _edge(lesion)[:, :2]]), axis=0).max()
    side_px = max(WIDTH_MM / mm_per_pixel, LESIONS_ACROSS * across_px) if mm_per_pixel else UNSCALED_ACROSS * across_px
    size = np.array(image.shape[1::-1])
    low = np.rint(box.mean(0) - side_px / 2).astype(int)
    high = (low + round(side_px)).clip(1, size)
    low = low.clip(0, high - 1)
    return Cut(image[low[1] : high[1], low[0] : high[0]], _edge(lesion)[:, :2] - low, mm_per_pixel)


def _from_scan(visit: Visit, rows: np.ndarray, atlas: Atlas) -> Iterator[tuple[int, Cut]]:
    """The skin laid flat about the lesions in these `rows`, in any order."""
    lesions = [visit.lesions[row] for row in rows]
    hits = atlas.surface.closest(visit.points[rows])
    widths_mm = np.array([max(WIDTH_MM, LESIONS_ACROSS * one.measures.get("longest_mm", 0)) for one in lesions])
    wanted_px = SAMPLES_A_TEXEL * widths_mm / (atlas.texel_sizes(hits.faces) * visit.mm_per_unit)
    sides = (np.ceil(wanted_px / SIDE_STEP_PX) * SIDE_STEP_PX).clip(SIDE_STEP_PX, LARGEST_PX).astype(int)
    steps_mm = widths_mm / sides
    axes = atlas.frames_at(hits.points, FRAME_REACH_MM / visit.mm_per_unit)[:, :2]
    steps = axes * (steps_mm / visit.mm_per_unit)[:, None, None]
    for side in np.unique(sides).tolist():
        own = np.flatnonzero(sides == side)
        for k, image in zip(own, atlas.patches(hits.points[own], steps[own], side)):
            ring = (_edge(lesions[k]) - hits.points[k]) @ axes[k].T * visit.mm_per_unit / steps_mm[k] + side / 2
            yield int(rows[k]), Cut(image, ring, float(steps_mm[k]))


def cuts_of(visit: Visit, scan: Capture) -> Iterator[tuple[int, Cut]]:
    """With each lesion's index. One that lies on no texture has none."""
    rows = np.flatnonzero([bool(lesion.crop) for lesion in visit.lesions])
    if isinstance(scan, Photograph):
        scale = visit.mm_per_unit if visit.scaled else None
        yield from ((row, _from_photograph(visit.lesions[row], scan.image, scale)) for row in rows.tolist())
    elif len(rows) and (atlas := scan.atlas(visit.mm_per_unit)):
        yield from _from_scan(visit, rows, atlas)


def write_crops(folder: Path, visit: Visit, scan: Capture) -> dict[str, CropFiles]:
    """Each lesion's files, by its id. They are named by its row, since an id may be any text."""
    written = {}
    for row, cut in cuts_of(visit, scan):
        files = CropFiles(f"crops/{row + 1}.jpg", f"masks/{row + 1}.png" if len(cut.ring) else None, cut.mm_per_pixel)
        (folder / "crops").mkdir(exist_ok=True)
        (folder / files.crop).write_bytes(encode(cut.image, "JPEG", QUALITY))
        if files.mask:
            (folder / "masks").mkdir(exist_ok=True)
            (folder / files.mask).write_bytes(cv2.imencode(".png", cut.mask)[1].tobytes())
        written[visit.lesions[row].id] = files
    return written
