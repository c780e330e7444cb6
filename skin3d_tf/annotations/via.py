"""The VGG Image Annotator's CSV and JSON, of versions 1 and 2."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skin3d_tf.annotations.regions import Annotated, Region, annotated, bounds, lesion_id, text_of
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.reading.tables import read_table, write_table

SHAPE = "region_shape_attributes"
ATTRIBUTES = "region_attributes"
COLUMNS = ("filename", "file_size", "file_attributes", "region_count", "region_id", SHAPE, ATTRIBUTES)
UNSET = re.compile(r'(?<=":)\s*undefined(?=\s*[,}])')  # VIA's CSV has this for an attribute that was never filled in
NOT_A_SHAPE = "is not a rectangle, circle, ellipse, polygon or point; export the file from VIA again"
BAD_SHAPE = (ValueError, KeyError, TypeError, AttributeError)


def _place(shape: dict[str, Any]) -> list[float]:
    def number(key: str) -> float:
        return float(shape[key])

    if shape["name"] == "point":
        return [number("cx"), number("cy")]
    if shape["name"] == "rect":
        left = number("x")
        top = number("y")
        return bounds([left, left + number("width")], [top, top + number("height")])
    if shape["name"] in ("circle", "ellipse"):
        radii = np.array([number(key) for key in (("r", "r") if shape["name"] == "circle" else ("rx", "ry"))])
        turn = float(shape.get("theta", 0))
        reach = np.hypot(radii * np.cos(turn), radii[::-1] * np.sin(turn))
        centre = np.array([number("cx"), number("cy")])
        return [*(centre - reach), *(centre + reach)]
    return bounds(shape["all_points_x"], shape["all_points_y"])


def _cell_json(cell: str | None) -> dict[str, Any]:
    return json.loads(UNSET.sub("null", cell or "{}"), strict=False)


def read_csv(path: Path) -> list[Annotated]:
    """Each image's regions. Raises `InputError` with the row that cannot be read."""
    table = read_table(path, ("filename", SHAPE))
    images: dict[str, list[Region]] = {}
    patients = {}
    for index, row in enumerate(table.rows):
        name = row["filename"]
        if not name:
            raise table.error(index, "the filename is empty; fill it in on every row")
        if not row[SHAPE] and row.get("region_count", "") not in ("", "0"):
            raise table.error(index, f"{SHAPE} is empty, though region_count is not 0; export the file from VIA again")
        regions = images.setdefault(name, [])
        try:
            patients[name] = text_of(_cell_json(row.get("file_attributes")).get("patient"))
            if shape := _cell_json(row[SHAPE]):
                regions.append(Region(_place(shape), lesion_id(_cell_json(row.get(ATTRIBUTES)))))
        except BAD_SHAPE as error:
            raise table.error(index, f"the region {NOT_A_SHAPE}") from error
    with about(path):
        return [annotated(name, regions, patients[name]) for name, regions in images.items()]


def _image(entry: dict[str, Any]) -> Annotated:
    listed = entry["regions"].values() if isinstance(entry["regions"], dict) else entry["regions"]  # version 1, or 2
    try:
        regions = [
            Region(_place(region["shape_attributes"]), lesion_id(region.get(ATTRIBUTES) or {}))
            for region in listed
            if region["shape_attributes"]
        ]
    except BAD_SHAPE as error:
        raise InputError(f"a region of {entry['filename']} {NOT_A_SHAPE}") from error
    return annotated(entry["filename"], regions, text_of((entry.get("file_attributes") or {}).get("patient")))


def from_json(content: dict[str, Any]) -> list[Annotated] | None:
    """The images of exported annotations or of a saved project. None if `content` is neither."""
    entries = content.get("_via_img_metadata", content).values()
    if not all(isinstance(entry, dict) and {"filename", "regions"} <= entry.keys() for entry in entries):
        return None
    return [_image(entry) for entry in entries]


def write_via(path: Path, images: Sequence[Annotated]) -> None:
    """Write the boxes as CSV. The images must lie beside `path`, because VIA knows an image by its name and size."""
    rows = []
    for image in images:
        of_file = [image.name, (path.parent / image.name).stat().st_size, "{}", len(image.ids)]
        regions = [
            (
                json.dumps({"name": "rect", "x": x, "y": y, "width": right - x, "height": bottom - y}),
                json.dumps({"lesion_id": label}),
            )
            for (x, y, right, bottom), label in zip(np.rint(image.boxes).astype(int).tolist(), image.ids)
        ]
        rows += [[*of_file, index, *region] for index, region in enumerate(regions or [("{}", "{}")])]
    write_table(path, COLUMNS, (dict(zip(COLUMNS, row)) for row in rows))
