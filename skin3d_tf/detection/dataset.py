"""Annotated images, or composites of real lesions, to TFRecords."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skin3d_tf.config import BOX_MARGIN_PX, DEFAULT, FINEST_MM_PER_PIXEL
from skin3d_tf.config import DETECTOR_MM_PER_PIXEL as COARSEST_MM_PER_PIXEL
from skin3d_tf.detection import records
from skin3d_tf.detection.boxes import centres, iou
from skin3d_tf.detection.runner import tile_detector
from skin3d_tf.detection.sources import Source, annotated_sources, divided
from skin3d_tf.detection.tiles import Tiling, find_boxes, resized
from skin3d_tf.skin import images
from skin3d_tf.synthesis.material import holds_material, read_material
from skin3d_tf.synthesis.scenes import Scene, make_scene
from tf_meshcnn.app import stored
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.app.store.writing import staging
from tf_meshcnn.learning import shards

Examples = Iterator[tuple[str, dict[str, Any]]]
HELD_OUT_SCENES = 120
ALARM_SCORE = 0.4
NO_BOXES = np.empty((0, 4))


def scenes(
    folders: Sequence[Path], split: str, count: int, backgrounds: Path | None = None, seed: int = 0
) -> Iterator[Scene]:
    """Generated images whose lesions and skin come from one split of `folders`, as `read_material` takes them."""
    material = read_material(folders, split, backgrounds)
    rng = np.random.default_rng([seed, *split.encode()])
    return (make_scene(rng, material) for _ in progress(range(count), f"generating {split}"))


def _record(image: np.ndarray, boxes: np.ndarray, unlabelled: np.ndarray = NO_BOXES) -> dict[str, Any]:
    return {"image": images.encode(image, "PNG"), "boxes": boxes, "unlabelled": unlabelled}


def _shrunk(image: np.ndarray, boxes: np.ndarray, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    """Shrinking leaves a box almost none of its margin, so it gets the usual one."""
    small = resized(image, zoom)
    size = np.tile(small.shape[1::-1], 2)
    margin = BOX_MARGIN_PX * (1 - zoom) * np.array([-1, -1, 1, 1])
    return small, (boxes * size / np.tile(image.shape[1::-1], 2) + margin).clip(0, size)


def _tiles(sources: list[Source], zoom: float, failures: list[InputError]) -> Examples:
    side = records.TILE_PX
    for source in progress(sources, "writing"):
        try:
            image, boxes = source.read()
        except InputError as error:
            failures.append(error)
            continue
        if zoom < 1:
            image, boxes = _shrunk(image, boxes, zoom)
        for x, y in Tiling(side, 0).corners(*image.shape[:2]):
            moved = boxes - [x, y, x, y]
            inside = ((centres(moved) >= 0) & (centres(moved) < side)).all(1)
            yield str(source.split), _record(image[y : y + side, x : x + side], moved[inside].clip(0, side))


def _mined(candidates: Iterator[Scene], model: Path) -> Iterator[Scene]:
    """Every other image as it comes. The rest only if the model raises a false alarm on them, and then twice."""
    detect = tile_detector(model, DEFAULT.tile_px)
    for index, scene in enumerate(candidates):
        if index % 2:
            yield scene
            continue
        found = find_boxes(detect, scene.image, Tiling(DEFAULT.tile_px, 0))
        on_nothing = iou(found.boxes, np.vstack([scene.boxes, scene.unlabelled])).max(1, initial=0) == 0
        if on_nothing[found.scores > ALARM_SCORE].any():
            yield from (scene, scene)


def _composites(folders: list[Path], count: int, backgrounds: Path | None, mine: Path | None, seed: int) -> Examples:
    for split, number, own_seed in (("train", count, seed), ("val", min(count, HELD_OUT_SCENES), 0)):
        chosen = scenes(folders, split, number, backgrounds, own_seed)
        if mine and split == "train":
            chosen = _mined(chosen, mine)
        yield from ((split, _record(scene.image, scene.boxes, scene.unlabelled)) for scene in chosen)


def _skipped(error: InputError, folder: Path) -> dict[str, str]:
    path = Path(str(error.path))
    return {
        "file": (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix(),
        "cause": error.cause,
    }


def build_dataset(
    folder: Path,
    out: Path,
    *,
    annotations: Path | None = None,
    mm_per_pixel: float | None = None,
    also: Sequence[Path] = (),
    count: int = 4000,
    mine: Path | None = None,
    backgrounds: Path | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Write a dataset for `train`.

    Args:
        folder: images with VIA, COCO or YOLO labels; or 3DBodyTex; or lesions to composite, which are close-ups
            with masks or crops that are centred on a lesion.
        out: the dataset's folder.
        annotations: Skin3D's files, where `folder` is 3DBodyTex.
        mm_per_pixel: the scale of annotated images. Finer ones are shrunk to the detector's.
        also: more folders of lesions to composite.
        count: how many training images to composite.
        mine: a model whose false alarms choose among the composites.
        backgrounds: pictures without lesions, pieces of which become clutter.
        seed: chooses the composites.

    Returns:
        The manifest, with each split's count and the files that were skipped.

    Raises:
        InputError: if nothing in `folder` can be used.
    """
    if not folder.is_dir():
        raise InputError("no such folder", folder)
    failures: list[InputError] = []
    synthetic = holds_material(folder)
    if synthetic:
        scales = [FINEST_MM_PER_PIXEL, COARSEST_MM_PER_PIXEL]
        examples = _composites([folder, *also], count, backgrounds, mine, seed)
    elif also:
        raise InputError("it holds no close-ups or crops, which alone can be combined; leave out --also", folder)
    else:
        scales = [max(mm_per_pixel, FINEST_MM_PER_PIXEL)] if mm_per_pixel else []
        zoom = mm_per_pixel / scales[0] if mm_per_pixel else 1
        examples = _tiles(divided(annotated_sources(folder, annotations, failures)), zoom, failures)
    with staging(out, records.KIND) as new:
        written = shards.write_shards(new.folder, records.SCHEMA, examples)
        skipped = [_skipped(error, folder) for error in failures]
        if not written:
            detail = f"; {skipped[0]['file']}: {skipped[0]['cause']}" if skipped else ""
            raise InputError(f"no annotated image can be used{detail}", folder)
        manifest: dict[str, Any] = {"splits": written, "fields": list(records.SCHEMA), "mm_per_pixel": scales}
        manifest |= {"synthetic": synthetic, "seed": seed, "skipped": skipped}
        stored.write_manifest(new.folder, records.KIND, manifest)
    return manifest
