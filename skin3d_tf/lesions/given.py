"""Lesions that a person gives: a table of points, or boxes from an annotation tool."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import cv2
import numpy as np

from skin3d_tf.annotations.files import is_annotation_file, read_annotations
from skin3d_tf.config import BOX_MARGIN_PX, DEFAULT, MAX_LESIONS
from skin3d_tf.detection.boxes import centres, sizes
from skin3d_tf.detection.search import margin_px
from skin3d_tf.lesions.find import numbered
from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.lesions.measure import measure_all_on_scan, measure_in_photograph
from skin3d_tf.skin.images import read_image
from skin3d_tf.skin.light_surface import LightSurface
from skin3d_tf.skin.scans import USUAL_PHOTOGRAPH_MM, BodyScan, Photograph
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.reading.tables import Table, read_table

FARTHEST_MM = 10.0
LESION_IN_BOX = 0.7  # a lesion's rough diameter, as a share of a drawn box's side
WIDEST_MARGIN = 0.3  # of a box's side, since a person may have drawn it tight
POINT_BOX_MM = 6.0
BOX = ("x_min", "y_min", "x_max", "y_max")
CLEAN_IMAGE = "texture{}.jpg"  # in a result, for annotation tools
JPEG_LEVELS = 40  # of grey, by which that file can differ from the image


def _check_count(count: int, path: Path) -> None:
    if count > MAX_LESIONS:
        raise InputError(f"{count:,} lesions is over the limit of {MAX_LESIONS:,}", path)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _ids(table: Table) -> list[str]:
    _check_count(len(table.rows), table.path)
    first: dict[str, int] = {}
    for index, row in enumerate(table.rows):
        if not row["id"]:
            raise table.error(index, "the id is empty")
        if first.setdefault(row["id"], index) != index:
            raise table.error(index, f"the id '{row['id']}' is already in row {table.lines[first[row['id']]]}")
    return list(first)


def read_points(path: Path) -> tuple[list[Lesion], Table]:
    """A table with id, x, y and z. A `diameter_mm` in it is kept in place of the measured one."""
    table = read_table(path, ("id", "x", "y", "z"))
    ids = _ids(table)
    points = np.stack([table.numbers(axis) for axis in "xyz"], 1)
    diameters, scores = (table.numbers(name, optional=True) for name in ("diameter_mm", "score"))
    if (wrong := (diameters <= 0) | (diameters > 500)).any():
        raise table.error(int(wrong.argmax()), "diameter_mm is not a lesion's size")
    return [
        Lesion(
            name,
            "table",
            None if np.isnan(score) else score,
            point=point,
            measures={} if np.isnan(size) else {"diameter_mm": size},
        )
        for name, point, size, score in zip(ids, points.tolist(), diameters.tolist(), scores.tolist())
    ], table


def check_on_surface(lesions: Sequence[Lesion], table: Table, surface: LightSurface, mm_per_unit: float) -> None:
    points = np.reshape([lesion.point for lesion in lesions], (-1, 3)).clip(-1e15, 1e15)
    gaps_mm = surface.closest(points).distances * mm_per_unit
    if (far := ~(gaps_mm <= FARTHEST_MM)).any():
        index = int(far.argmax())
        hint = "x, y and z must be in the scan's own frame and units"
        raise table.error(index, f"'{lesions[index].id}' lies {gaps_mm[index]:,.0f} mm from the surface; {hint}")


def read_box_table(path: Path) -> list[Lesion]:
    """A photograph's lesions.csv."""
    table = read_table(path, ("id", *BOX))
    ids = _ids(table)
    boxes = np.stack([table.numbers(name) for name in BOX], 1)
    if (empty := (boxes[:, 2:] <= boxes[:, :2]).any(1)).any():
        raise table.error(int(empty.argmax()), "the box has no area")
    return [Lesion(name, "table", None, 0, box) for name, box in zip(ids, boxes.tolist())]


def read_boxes(path: Path, names: Sequence[set[str]], point_px: float) -> list[Lesion]:
    """VIA CSV or COCO JSON. `names` holds the stems by which each of the scan's images may be known.

    A lesion that is marked by a point gets a box of `point_px`.
    """
    entries = [entry.with_points_boxed(point_px) for entry in read_annotations(path)]
    lesions = []
    for entry in entries:
        stem = _folded(PureWindowsPath(entry.name).stem)
        index = (
            0 if len(entries) == len(names) == 1 else next((k for k, known in enumerate(names) if stem in known), None)
        )
        if index is not None:
            lesions += [Lesion(label, "table", None, index, box) for box, label in zip(entry.boxes.tolist(), entry.ids)]
        elif len(entry.boxes) and len(names) > 1:
            raise InputError(f"the image {entry.name} is not one of the scan's", path)
    if not lesions and any(len(entry.boxes) for entry in entries):
        raise InputError("none of its images is this one", path)
    _check_count(len(lesions), path)
    ids, counts = np.unique([lesion.id for lesion in lesions if lesion.id], return_counts=True)
    if (counts > 1).any():
        raise InputError(f"the lesion_id '{ids[counts.argmax()]}' is on more than one box", path)
    return numbered(lesions)


def check_in_image(lesions: Sequence[Lesion], shapes: Sequence[tuple[int, ...]], path: Path) -> None:
    for lesion in lesions:
        middle = centres(np.array([lesion.box]))[0]
        if (middle < 0).any() or (middle > shapes[lesion.texture or 0][1::-1]).any():
            raise InputError(f"the box of '{lesion.id}' lies outside the image", path)


def _check_layout(path: Path, image: np.ndarray) -> None:
    """Refuse boxes whose picture, which lies beside them, is not this `image` of a scan's vertex colours."""
    if not (picture := path.with_name(CLEAN_IMAGE.format(0))).is_file():
        return
    drawn_on, now = (cv2.cvtColor(own, cv2.COLOR_RGB2GRAY) for own in (read_image(picture), image))
    if drawn_on.shape != now.shape or cv2.absdiff(drawn_on, now).max() > JPEG_LEVELS:
        cause = f"{picture.name} beside it shows another scan, other units or another release's layout"
        raise InputError(f"{cause}; give that result's lesions.csv, or draw on a new result's picture", path)


def _boxes_on_scan(path: Path, scan: BodyScan, mm_per_unit: float) -> list[Lesion]:
    own = [{_folded(source.stem)} if isinstance(source, Path) else set() for source in scan.sources or [b""]]
    atlas = scan.atlas(mm_per_unit)
    assert atlas
    if not scan.sources:
        _check_layout(path, atlas.sheets[0].image)
    point_px = POINT_BOX_MM / mm_per_unit / atlas.usual_texel(atlas.sheets[0])
    lesions = read_boxes(path, [stems | {f"texture{index}"} for index, stems in enumerate(own)], point_px)
    check_in_image(lesions, [sheet.image.shape for sheet in atlas.sheets], path)
    placed = list(lesions)
    sides_mm = np.zeros(len(lesions))
    for index, sheet in enumerate(atlas.sheets):
        rows = [row for row, lesion in enumerate(lesions) if lesion.texture == index]
        boxes = np.array([lesions[row].box for row in rows], float).reshape(-1, 4)
        hits = atlas.to_surface(sheet, centres(boxes))
        if (astray := hits.distances > sizes(boxes).max(1)).any():
            name = lesions[rows[astray.argmax()]].id
            raise InputError(f"the box of '{name}' lies on a part of the image that the mesh does not use", path)
        sides_mm[rows] = np.sqrt(sizes(boxes).prod(1)) * atlas.texel_sizes(hits.faces) * mm_per_unit
        for row, point in zip(rows, hits.points.tolist()):
            placed[row] = replace(lesions[row], point=point)
    return measure_all_on_scan(placed, atlas, mm_per_unit, (LESION_IN_BOX * sides_mm).tolist(), recentre=True)


def on_scan(path: Path, scan: BodyScan, mm_per_unit: float) -> list[Lesion]:
    """The lesions of a table of points, VIA CSV or COCO JSON, measured if the scan has colour."""
    if is_annotation_file(path):
        return _boxes_on_scan(path, scan, mm_per_unit)
    lesions, table = read_points(path)
    check_on_surface(lesions, table, scan.surface, mm_per_unit)
    if not (atlas := scan.atlas(mm_per_unit)):
        return lesions
    diameters_mm = [lesion.measures.get("diameter_mm") for lesion in lesions]
    return measure_all_on_scan(lesions, atlas, mm_per_unit, diameters_mm, recentre=False)


def in_photograph(path: Path, photograph: Photograph) -> list[Lesion]:
    """The lesions of a table of boxes, VIA CSV or COCO JSON, measured."""
    names = [{_folded(photograph.path.stem), "texture0"}]
    point_px = POINT_BOX_MM / (photograph.mm_per_pixel or USUAL_PHOTOGRAPH_MM / max(photograph.image.shape))
    lesions = read_boxes(path, names, point_px) if is_annotation_file(path) else read_box_table(path)
    check_in_image(lesions, [photograph.image.shape], path)
    scale = photograph.mm_per_pixel
    usual_px = margin_px(DEFAULT, scale) if scale else BOX_MARGIN_PX  # so that a result's own boxes measure as before
    margins_px = np.minimum(usual_px, WIDEST_MARGIN * sizes(np.reshape([one.box for one in lesions], (-1, 4))).min(1))
    return [measure_in_photograph(one, photograph.image, scale, own) for one, own in zip(lesions, margins_px.tolist())]
