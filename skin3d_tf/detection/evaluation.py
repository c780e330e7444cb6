"""Score a detector on annotated images, or on composites of held-out lesions."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from skin3d_tf.config import BOX_MARGIN_PX, DEFAULT, Config
from skin3d_tf.detection import dataset
from skin3d_tf.detection.architecture import read_architecture
from skin3d_tf.detection.boxes import CRITERIA, Found, detection_scores, off_unlabelled, partners, sizes
from skin3d_tf.detection.search import boxes_in, detector_of
from skin3d_tf.detection.sources import Source, annotated_sources, divided
from skin3d_tf.detection.tiles import Tiling, find_boxes
from skin3d_tf.shipped import DETECTOR_MODEL
from skin3d_tf.synthesis.material import holds_material
from skin3d_tf.synthesis.scenes import Scene
from skin3d_tf.synthesis.skin import TONES
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.identity import model_identity
from tf_meshcnn.app.running.progress import progress

SIZE_STEPS_MM = (0, 3, 5, 8, 15, 40)
Pair = tuple[np.ndarray, Found]  # an image's true boxes and its found ones


def _recall_by_group(scenes: list[Scene], pairs: list[Pair], threshold: float) -> dict[str, float]:
    hits = []
    tones = []
    diameters = []
    for scene, (true, found) in zip(scenes, pairs):
        hits.append(np.isin(np.arange(len(true)), partners(true, found[found.scores >= threshold], "centroid")))
        tones.append(np.full(len(true), scene.tone))
        diameters.append(np.sqrt((sizes(true) - 2 * BOX_MARGIN_PX).clip(1).prod(1)) * scene.mm_per_pixel)
    hit, tone, size = map(np.hstack, (hits, tones, diameters))
    groups = {f"recall_tone_{k + 1}": tone == k for k in range(len(TONES))}
    groups |= {f"recall_{low}_to_{high}_mm": (size > low) & (size <= high) for low, high in pairwise(SIZE_STEPS_MM)}
    return {name: float(hit[members].mean()) for name, members in groups.items() if members.any()}


def _on_scene(scene: Scene, config: Config) -> Pair:
    found = find_boxes(detector_of(config), scene.image, Tiling(config.tile_px, 0, config.max_iou))
    return scene.boxes, off_unlabelled(found, scene.boxes, scene.unlabelled)


def held_out(sources: list[Source], split: str, model: Path) -> list[Source]:
    """The images of `split`, as `build_dataset` divides them, so that a model trained on the folder never saw them.

    The shipped model saw no one's folder, so it is scored on all of one that has no splits of its own.
    """
    if not any(source.split for source in sources) and model_identity(model) == model_identity(DETECTOR_MODEL):
        return sources
    return [source for source in divided(sources) if source.split == split]


def evaluate(
    folder: Path,
    config: Config = DEFAULT,
    *,
    split: str = "test",
    count: int = 500,
    annotations: Path | None = None,
    mm_per_pixel: float | None = None,
    also: Sequence[Path] = (),
) -> tuple[dict[str, float], list[InputError]]:
    """Average precision, and precision, recall and F1 at the threshold, by both of the paper's criteria.

    Args:
        folder: as for `build_dataset`, and so are `annotations`, `mm_per_pixel` and `also`.
        config: the model and the threshold.
        split: the part of the data to score.
        count: how many images to composite.

    Returns:
        The figures, and the images and label files that could not be read.

    Raises:
        InputError: if there is nothing to score.
    """
    read_architecture(config.model)
    failures: list[InputError] = []
    groups = {}
    if holds_material(folder):
        scenes = list(dataset.scenes([folder, *also], split, count))
        pairs = [_on_scene(scene, config) for scene in progress(scenes, "images")]
        groups = _recall_by_group(scenes, pairs, config.threshold)
    else:
        pairs = []
        for source in progress(
            held_out(annotated_sources(folder, annotations, failures), split, config.model), "images"
        ):
            try:
                image, boxes = source.read()
                pairs.append((boxes, boxes_in(image, config, mm_per_pixel)))
            except InputError as error:
                failures.append(error)
    if not pairs:
        way_out = f"put held-out ones in a folder named {split}, or give another --split"
        raise (
            failures[0] if failures else InputError(f"no annotated image is in the '{split}' split; {way_out}", folder)
        )
    figures: dict[str, float] = {"images": len(pairs)}
    for criterion in CRITERIA:
        scores = detection_scores(pairs, criterion, config.threshold)
        figures |= {f"{criterion}_{name}": value for name, value in scores.items()}
    return figures | groups, failures
