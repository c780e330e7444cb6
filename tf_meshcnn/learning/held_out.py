"""Keep the scans that a model learned from out of its evaluation."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.learning.splits import SPLIT_NAMES, splits_of
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.files import read_scan

SEEN = "seen_scans"  # the key, in a dataset's and a model's manifest, of the training and validation scans


def shape_identity(mesh: Mesh) -> str:
    """The same for a scan under any name, and however it is labelled."""
    return hashlib.sha256(np.ascontiguousarray(mesh.vertices, "<f4").tobytes()).hexdigest()[:16]


def split_scans(folder: Path, paths: list[Path], patient_of: Callable[[Path], str]) -> dict[Path, str | None]:
    """The split that a dataset would give each readable scan under `folder`."""
    patients = {}
    for path in progress(paths, "reading"):
        with suppress(InputError):
            patients[path] = patient_of(path)
    return splits_of(folder, patients)


def _was_seen(path: Path, seen: set[str]) -> bool:
    try:
        return shape_identity(read_scan(path).mesh) in seen
    except InputError:  # scoring it will say why
        return False


def unseen_scans(folder: Path, paths: list[Path], manifest: dict, patient_of: Callable[[Path], str]) -> list[Path]:
    """Those of `paths`, under `folder`, on which the model of a `manifest` was neither trained nor chosen.

    A model lists those scans. For one that does not, such as one of format 1, `folder` is split as it would have been
    for training, unless its own name says that it is a split. If only validation scans are left, they are returned.

    Raises:
        InputError: There are none.
    """
    if (seen := manifest.get(SEEN)) is not None:
        unseen = [path for path in paths if not _was_seen(path, {*seen["train"], *seen["val"]})]
        unseen = unseen or [path for path in paths if not _was_seen(path, set(seen["train"]))]
    else:
        if SPLIT_NAMES.get(folder.resolve().name.lower()) in ("val", "test"):
            return paths
        splits = split_scans(folder, paths, patient_of)
        wanted = "test" if "test" in splits.values() else "val"
        unseen = [path for path in paths if splits.get(path, wanted) == wanted]  # scoring names the unreadable ones
    if not unseen:
        raise InputError("the model may have been trained on all of these scans; give a test folder of others", folder)
    return unseen


def seen_in_training(dataset: dict, init: dict) -> dict[str, list[str]] | None:
    """The scans behind a new model, from the manifests of its `dataset` and of any model that it starts from."""
    if (own := dataset.get(SEEN)) is None:
        return None
    earlier = init.get(SEEN) or {}
    return {split: sorted({*scans, *earlier.get(split, [])}) for split, scans in own.items()}
