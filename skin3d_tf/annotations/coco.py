"""COCO JSON, as CVAT, Label Studio, Roboflow and VIA write it."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from skin3d_tf.annotations.regions import Annotated, Region, annotated, bounds, lesion_id, text_of
from tf_meshcnn.app.errors import InputError

Json = dict[str, Any]

# Words in the names of categories. The short ones are the diagnosis codes of ISIC and PAD-UFES-20.
ANY_LESION = re.compile(r"l[eéä]sion", re.I)
A_DIAGNOSIS = re.compile(
    r"\b(moles?|spots?|na?ev(us|i)|nv|nev|mel|bcc|scc|ack?|akiec|ak|sek|sk|bkl|df|vasc|benign|malignant)\b"
    r"|melano|carcinoma|kerato|lentig|fibroma|angioma|freckle|macule|papule",
    re.I,
)
NO_LESION = re.compile(
    r"\b(non?|not|ruler|scale|sticker|marker|ink|pen|tattoo|hair|nipple|navel|background|ignore|arte?i?fact)s?\b", re.I
)


def _lesion_categories(content: Json) -> set[str]:
    """The ids, among those in use, of the categories that are lesions."""
    used = {str(note.get("category_id")) for note in content["annotations"]}
    listed = {str(category["id"]): category for category in content.get("categories", [])}
    names = {key: re.sub(r"[\W_]+", " ", str(listed.get(key, {}).get("name", ""))) for key in used}
    possible = {key for key in used if not NO_LESION.search(names[key])}
    general = {key for key in possible if ANY_LESION.search(names[key])}
    lesions = general | {key for key in possible if A_DIAGNOSIS.search(names[key])}
    if general:  # then whatever has another name is something else
        return lesions
    lesions |= {key for key in possible if ANY_LESION.search(str(listed.get(key, {}).get("supercategory")))}
    has_own_category = any(ANY_LESION.fullmatch(str(category.get("name"))) for category in listed.values())
    if has_own_category or lesions == possible:
        return lesions
    if len(possible) == 1:
        return possible
    unknown = ", ".join(sorted(f"'{names[key] or key}'" for key in possible - lesions)[:5])
    way_out = "give those that are the supercategory 'lesion', and delete the boxes of the rest"
    raise InputError(f"it is not clear which of the categories {unknown} are lesions; {way_out}")


def _box(note: Json) -> list[float]:
    """CVAT gives a turned box as it was before the turn, with the degrees about its centre."""
    if not note.get("bbox"):
        outline = np.concatenate(note["segmentation"])
        return bounds(outline[::2].tolist(), outline[1::2].tolist())
    left, top, width, height = map(float, note["bbox"])
    turn = np.radians(float((note.get("attributes") or {}).get("rotation") or 0))
    if not turn:
        return bounds([left, left + width], [top, top + height])
    half = np.array([width, height]) / 2
    reach = np.abs(half * np.cos(turn)) + np.abs(half[::-1] * np.sin(turn))
    centre = half + np.array([left, top])
    return np.r_[centre - reach, centre + reach].round(6).tolist()


def _region(note: Json) -> Region:
    try:
        return Region(_box(note), lesion_id(note.get("attributes") or {}))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"annotation {note.get('id')} has no bbox of four numbers; correct or delete it") from error


def from_json(content: Json) -> list[Annotated]:
    """Each image's lesions. A crowd, which is an area of many objects, is left out."""
    lesions = _lesion_categories(content)
    regions: dict[str, list[Region]] = {str(image["id"]): [] for image in content["images"]}
    if len(regions) < len(content["images"]):
        raise InputError("two of its images have the same id; export it again")
    for note in content["annotations"]:
        if str(note["image_id"]) not in regions:
            raise InputError(f"a box is on image {note['image_id']}, which the file does not list; export it again")
        is_crowd = str(note.get("iscrowd")).lower() in ("1", "1.0", "true")
        if str(note.get("category_id")) in lesions and not is_crowd:
            regions[str(note["image_id"])].append(_region(note))
    return [
        annotated(image["file_name"], regions[str(image["id"])], text_of(image.get("patient")))
        for image in content["images"]
    ]


def _annotation(box: np.ndarray, label: str, outline: np.ndarray) -> Json:
    """A lesion without an outline has its box for one, and says so."""
    left, top, right, bottom = box.astype(float).round(2).tolist()
    width = round(right - left, 2)
    height = round(bottom - top, 2)
    outlined = len(outline) >= 3
    ring = outline.round(2) if outlined else np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    return {
        "category_id": 1,
        "bbox": [left, top, width, height],
        "segmentation": [ring.ravel().tolist()],
        "area": round(cv2.contourArea((ring - ring[0]).astype("f4")), 2),
        "iscrowd": 0,
        "attributes": {"lesion_id": label, "outlined": outlined},
    }


def write_coco(path: Path, images: Sequence[Annotated], shapes: Sequence[tuple[int, ...]]) -> None:
    """Write the lesions of `images`, whose arrays have `shapes`. VIA 2 needs info, supercategory and segmentation."""
    notes: list[Json] = []
    listed = []
    for number, (image, shape) in enumerate(zip(images, shapes), 1):
        listed.append({"id": number, "file_name": image.name, "height": shape[0], "width": shape[1]})
        outlines = image.outlines or [np.empty((0, 2))] * len(image.boxes)
        for box, label, outline in zip(image.boxes, image.ids, outlines):
            notes.append(
                {"id": len(notes) + 1, "image_id": number} | _annotation(box, label, outline.clip(0, shape[1::-1]))
            )
    content = {
        "info": {"description": "Skin lesions"},
        "licenses": [],
        "images": listed,
        "annotations": notes,
        "categories": [{"id": 1, "name": "lesion", "supercategory": "skin"}],
    }
    path.write_text(json.dumps(content), "utf-8")
