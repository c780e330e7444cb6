"""`meshcnn evaluate` on arches, as a function."""

from functools import partial
from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.app.stored import read_manifest
from tf_meshcnn.learning.held_out import unseen_scans
from tf_meshcnn.learning.labelled import find_labelled
from tf_meshcnn.mesh.clean import weld
from tf_meshcnn.predictor import Predictor
from tf_meshcnn.shipped import TEETH_KIND, TEETH_MODEL
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.data import scores
from tf_meshcnn.teeth.data.labelled import LabelledArch, patient_under, read_labelled
from tf_meshcnn.teeth.finding.band import band
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.segment import segment


def _refused(arch: LabelledArch) -> dict[str, float]:
    band_shares = ("band_accuracy", "band_precision", "band_recall")
    tooth_shares = () if arch.numbers is None else ("tooth_gum", "dice", "fdi", "jaw")
    return dict.fromkeys((*band_shares, *tooth_shares), 0.0) | {"refused": 1.0}


def _figures(arch: LabelledArch, result: Segmentation) -> dict[str, float]:
    if arch.numbers is None:
        assert arch.painted is not None
        return scores.band_scores(arch.painted, result.margin)
    mesh_mm = arch.mesh.moved(result.frame.apply(arch.mesh.vertices))
    figures = scores.band_scores(band(weld(mesh_mm), arch.numbers, mesh_mm.vertices), result.margin)
    if result.face_labels is not None:
        figures |= scores.tooth_scores(mesh_mm, arch.numbers, result.face_labels)
        figures["jaw"] = result.jaw == fdi.jaw_of(arch.numbers.max())
    return figures


def evaluate(folder: Path, *, model: Path = TEETH_MODEL) -> tuple[dict[str, float], list[InputError]]:
    """Score a model on the labelled scans under a folder, but never on those that it was trained on.

    Args:
        folder: Holds the scans, at any depth.
        model: A teeth model's folder.

    Returns:
        The mean figures, with the counts of `scans` and of those `left_out`; and the files that could not be read.
        A scan that the model refuses counts as one on which it found nothing, and `refused` is their share.

    Raises:
        InputError: `model` is not a teeth model, or the folder holds no scan that is new to it.
    """
    predictor = Predictor(model)
    paths = find_labelled(folder)
    unseen = unseen_scans(folder, paths, read_manifest(Path(model), TEETH_KIND), partial(patient_under, folder))
    rows = []
    failures = []
    for path in progress(unseen, "scans"):
        try:
            arch = read_labelled(path)
        except InputError as error:
            failures.append(error)
            continue
        try:
            rows.append(_figures(arch, segment(arch.mesh, predictor)) | {"refused": 0.0})
        except InputError:
            rows.append(_refused(arch))
    names = dict.fromkeys(name for row in rows for name in row)
    means = {name: float(np.mean([row[name] for row in rows if name in row])) for name in names}
    return {"scans": len(rows), "left_out": len(paths) - len(unseen)} | means, failures
