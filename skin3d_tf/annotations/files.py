"""Lesions from an annotation tool's file, and from the Skin3D paper's annotations of 3DBodyTex."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from skin3d_tf.annotations import coco, via
from skin3d_tf.annotations.coco import write_coco
from skin3d_tf.annotations.regions import Annotated, annotated
from skin3d_tf.annotations.via import write_via
from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.app.reading.tables import has_columns, read_table
from tf_meshcnn.app.reading.text import decode_text

__all__ = ["Annotated", "BodyTexScan", "bodytex_boxes", "is_annotation_file", "read_annotations", "read_bodytex"]
__all__ += ["BODYTEX_STEM", "write_coco", "write_via"]

BODYTEX_STEM = "model_highres_0_normalized"
MAX_JSON_BYTES = 256 << 20
# How spreadsheets in the usual languages write a true cell, and how people tick one.
YES = ("true", "1", "1.0", "yes", "y", "x", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar")
NO = ("false", "0", "0.0", "no", "n", "", "falsch", "faux", "falso", "onwaar")


def _read_json(path: Path) -> list[Annotated]:
    with parsing(path, "COCO or VIA file"):
        if path.stat().st_size > MAX_JSON_BYTES:
            raise InputError(f"the file is over the limit of {MAX_JSON_BYTES >> 20} MiB; split it by image")
        content = json.loads(decode_text(path.read_bytes()))
        if isinstance(content, dict) and {"images", "annotations"} <= content.keys():
            return coco.from_json(content)
        images = via.from_json(content) if isinstance(content, dict) else None
        if images is None:
            raise InputError("it is neither COCO JSON nor the JSON of VIA 1 or 2; export the boxes as COCO")
        return images


def read_annotations(path: Path) -> list[Annotated]:
    """Read the lesions that were marked in an annotation tool.

    Args:
        path: COCO JSON, or VIA's CSV, JSON or project.

    Returns:
        An entry for each image that the file lists, with or without lesions.

    Raises:
        InputError: The file is none of those, or it is not clear which of its categories are lesions.
    """
    return _read_json(path) if path.suffix.lower() == ".json" else via.read_csv(path)


def is_annotation_file(path: Path) -> bool:
    """Whether a file is for `read_annotations`, as opposed to a table of points or boxes."""
    return path.suffix.lower() == ".json" or has_columns(path, [via.SHAPE])


@dataclass(frozen=True)
class BodyTexScan:
    """A row of bodytex.csv. The partition "long" holds the second pose of a test subject."""

    subject: str
    name: str
    scan_id: str
    partition: str

    def file(self, root: Path, suffix: str) -> Path:
        return root / self.name / (BODYTEX_STEM + suffix)


def read_bodytex(annotations: Path) -> list[BodyTexScan]:
    """The annotated scans that bodytex.csv in the folder `annotations` lists."""
    table = read_table(annotations / "bodytex.csv", ("subject_id", "scan_name", "partition", "selected"))
    scans = []
    for index, row in enumerate(table.rows):
        if row["selected"].lower() not in (*YES, *NO):
            raise table.error(index, f"selected is '{row['selected'][:40]}'; write True or False")
        if row["selected"].lower() in YES:
            scan_id = re.split(r"\D", row["scan_name"])[0]  # a spreadsheet strips the zeros from the id's own column
            scans.append(BodyTexScan(row["subject_id"], row["scan_name"], scan_id, row["partition"].lower()))
    return scans


def bodytex_boxes(annotations: Path, scan: BodyTexScan, annotator: str | None = None) -> Annotated:
    """One scan's boxes: the paper's, or those of one of its further annotators."""
    folder = annotations / "multiple_annotators" / annotator if annotator else annotations / "annotations"
    images = via.read_csv(folder / f"{scan.scan_id}.csv")
    return images[0] if images else annotated(scan.name, [])
