"""Find the annotated images in a folder, and divide them into splits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path, PureWindowsPath

import numpy as np

from skin3d_tf.annotations.files import bodytex_boxes, read_annotations, read_bodytex
from skin3d_tf.detection.boxes import centres
from skin3d_tf.skin import images
from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.app.store.names import INDEX_RECORD, RECORD
from tf_meshcnn.app.store.record import is_result
from tf_meshcnn.learning.splits import SPLIT_NAMES, split_patients
from tf_meshcnn.mesh.formats.beside import find_beside

BODYTEX_SPLITS = {"train": "train", "valid": "val", "test": "test"}
OF_A_RESULT = "lesions.coco.json"  # the one file of a result that is read


@dataclass(frozen=True, eq=False)
class Source:
    """An image with its boxes, in pixels or, if `relative`, as shares of its width and height."""

    image: Path
    boxes: np.ndarray
    patient: str
    split: str | None
    relative: bool = False

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The image and its boxes in pixels. Raises InputError if they do not fit each other."""
        image = images.read_image(self.image, upright=True)
        size = image.shape[1::-1]
        boxes = self.boxes * np.tile(size, 2) if self.relative else self.boxes
        if ((centres(boxes) < 0) | (centres(boxes) >= size)).any():
            raise InputError("a box lies outside the image", self.image)
        return image, boxes


def read_yolo(path: Path) -> np.ndarray:
    """Lines of `class x y width height`, or of a class and a polygon, as relative boxes. Every class is a lesion."""
    boxes = []
    with parsing(path, "YOLO label file"):
        for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
            if not line.strip():
                continue
            values = np.array(line.replace(",", " ").split()[1:], float)
            if len(values) < 4 or len(values) % 2 or not ((values >= -0.01) & (values <= 1.01)).all():
                raise InputError(f"line {number} is not 'class x y width height' in shares of the image, from 0 to 1")
            points = values.reshape(-1, 2)
            corners = points[0] + np.outer([-0.5, 0.5], points[1]) if len(points) == 2 else points
            boxes.append([*corners.min(0), *corners.max(0)])
    found = np.reshape(boxes, (-1, 4))
    return found[(found[:, 2:] > found[:, :2]).all(1)]


def _yolo_labels(image: Path, folder: Path) -> Path | None:
    """Under `labels` where the image is under `images`, or beside it. In `labels`, no file means no lesion."""
    parts = image.relative_to(folder).with_suffix(".txt").parts
    for depth in reversed(range(len(parts) - 1)):
        labels = folder.joinpath(*parts[:depth], "labels", *parts[depth + 1 :])
        if parts[depth] == "images" and labels.parent.is_dir():
            return labels
    return image.with_suffix(".txt") if image.with_suffix(".txt").is_file() else None


def _files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return [path for path in folder.rglob("*") if path.suffix.lower() in suffixes and not path.name.startswith(".")]


def _given_split(path: Path, folder: Path) -> str | None:
    """iToBoS names its folders `_train` and `_test`."""
    names = (part.lower().strip("_") for part in path.relative_to(folder).parts[:-1])
    return next((SPLIT_NAMES[name] for name in names if name in SPLIT_NAMES), None)


def _result_of(path: Path, folder: Path) -> Path | None:
    """The outermost result of `detect` or `track` that holds a file. It is one person's."""
    results = [parent for parent in path.parents if parent.is_relative_to(folder) and is_result(parent)]
    return results[-1] if results else None


def _unnamed_patient(image: Path, folder: Path) -> str:
    """An image's place within the folder, which does not depend on where that is or how it was typed."""
    return image.relative_to(folder).as_posix() if image.is_relative_to(folder) else image.name


def _named_image(name: str, places: Sequence[Path]) -> Path:
    """The name as it is written comes first, since a loose search lists a whole folder for each image."""
    as_written = (place.joinpath(*PureWindowsPath(name).parts) for place in places)
    loosely = (find_beside(place, name) for place in places)
    return next((path for path in chain(as_written, loosely) if path.is_file()), places[0] / name)


def _in_listing(path: Path, folder: Path, failures: list[InputError]) -> Iterator[Source]:
    split = _given_split(path, folder) or SPLIT_NAMES.get(path.stem.lower().rpartition("_")[2])
    for entry in read_annotations(path):
        places = (path.parent, folder, path.parent / "images", folder / "images")
        image = _named_image(entry.name, places)
        if len(entry.points):
            failures.append(InputError("a lesion is marked by a point, and would train as skin; draw its box", image))
            continue
        yield Source(
            image, entry.boxes, entry.patient or _unnamed_patient(_result_of(path, folder) or image, folder), split
        )


def _labelled(folder: Path, failures: list[InputError]) -> list[Source]:
    sources: dict[Path, Source] = {}
    listings = [
        path for path in _files(folder, (".csv", ".json")) if path.name == OF_A_RESULT or not _result_of(path, folder)
    ]
    listings = [path for path in listings if path.name not in (RECORD, INDEX_RECORD)]
    for path in sorted(listings, key=lambda path: (-path.stat().st_mtime_ns, path)):
        try:
            for source in _in_listing(path, folder, failures):
                if sources.setdefault(source.image, source) is not source:
                    raise InputError(f"a newer file also describes {source.image.name}")
        except InputError as error:
            failures.append(InputError(error.cause, path))
    for image in _files(folder, images.SUFFIXES):
        if image not in sources and (labels := _yolo_labels(image, folder)):
            try:
                boxes = read_yolo(labels) if labels.is_file() else np.empty((0, 4))
                sources[image] = Source(
                    image, boxes, _unnamed_patient(image, folder), _given_split(image, folder), True
                )
            except InputError as error:
                failures.append(error)
    return sorted(sources.values(), key=lambda source: source.image)


def annotated_sources(folder: Path, annotations: Path | None, failures: list[InputError]) -> list[Source]:
    """The images that VIA, COCO or YOLO files under `folder` describe, or the scans of 3DBodyTex with Skin3D's boxes.

    Label files that cannot be read are added to `failures`. A source's split is the one that the data gives, if any.
    """
    skin3d = annotations or (folder if (folder / "bodytex.csv").is_file() else None)
    if not skin3d:
        return _labelled(folder, failures)
    return [
        Source(scan.file(folder, ".png"), bodytex_boxes(skin3d, scan).boxes, scan.subject, split)
        for scan in read_bodytex(skin3d)
        if (split := BODYTEX_SPLITS.get(scan.partition))
    ]


def divided(sources: list[Source]) -> list[Source]:
    """Every source with a split. Building a dataset and evaluating both ask here, so that they agree."""
    keys = [f"{source.split or ''}/{source.patient}" for source in sources]
    splits = split_patients(zip(keys, (source.split for source in sources)))
    return [replace(source, split=splits[key]) for key, source in zip(keys, sources)]
