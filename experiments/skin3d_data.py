"""3DBodyTex as it is downloaded, with Skin3D's annotations."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from absl import flags

from experiments.program import DATA
from skin3d_tf.annotations.files import BodyTexScan, bodytex_boxes, read_bodytex
from skin3d_tf.config import DEFAULT, PAPER, Config
from skin3d_tf.detection.boxes import Found
from skin3d_tf.detection.search import boxes_in
from skin3d_tf.shipped import DETECTOR_MODEL
from skin3d_tf.skin.images import read_image
from skin3d_tf.visit import Source
from tf_meshcnn.app.running.progress import progress

ANNOTATIONS = flags.DEFINE_string("annotations", "", "Skin3D's annotations, if they are not in --data.")
MODEL = flags.DEFINE_string("model", str(DETECTOR_MODEL), "The detector.")


def annotations_folder() -> Path:
    return Path(ANNOTATIONS.value or DATA.value)


def has_annotations() -> bool:
    return bool(ANNOTATIONS.value) or (annotations_folder() / "bodytex.csv").is_file()


def configs() -> dict[str, Config]:
    return {name: replace(config, model=Path(MODEL.value)) for name, config in (("paper", PAPER), ("default", DEFAULT))}


def partition(name: str) -> list[BodyTexScan]:
    return [scan for scan in read_bodytex(annotations_folder()) if scan.partition == name]


def annotators_boxes() -> dict[str, list[np.ndarray]]:
    """Each annotator's boxes on each scan of the static test partition."""
    folder = annotations_folder()
    scans = partition("test")
    names = sorted(path.name for path in (folder / "multiple_annotators").iterdir() if path.is_dir())
    return {name: [bodytex_boxes(folder, scan, name).boxes for scan in scans] for name in names}


def detections(root: Path, config: Config) -> list[Found]:
    """On the test partition's textures, at their own resolution, as the paper scores them."""
    return [
        boxes_in(read_image(scan.file(root, ".png")), config, None) for scan in progress(partition("test"), "scans")
    ]


def source(scan: BodyTexScan) -> Source:
    return Source(scan.file(Path(DATA.value), ".obj"), texture=scan.file(Path(DATA.value), ".png"), flip_v=False)


def longitudinal_pairs() -> Iterator[tuple[list[BodyTexScan], list[str], list[np.ndarray]]]:
    """For each subject with two annotated poses: the scans, the lesion ids that both have, and those lesions' boxes."""
    first = {scan.subject: scan for scan in partition("test")}
    for second in partition("long"):
        scans = [first[second.subject], second]
        marked = [bodytex_boxes(annotations_folder(), scan) for scan in scans]
        shared = sorted(set(marked[0].ids) & set(marked[1].ids) - {""}, key=lambda name: (len(name), name))
        yield scans, shared, [entry.boxes[[entry.ids.index(name) for name in shared]] for entry in marked]
