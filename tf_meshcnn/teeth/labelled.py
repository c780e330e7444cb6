"""Read a dental scan with its labels: a red band, Teeth3DS JSON, or labels inside the mesh file."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError, about, parsing
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.files import read_scan
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.teeth import fdi

JAW_WORDS = {"upper": "upper|maxilla(?:ry)?", "lower": "lower|mandib(?:le|ular)"}


@dataclass(frozen=True, eq=False)
class LabelledArch:
    """The file's mesh with either FDI numbers per face, or the paper's band per vertex."""

    mesh: Mesh
    patient: str
    numbers: np.ndarray | None = None
    painted: np.ndarray | None = None


def _as_fdi(labels: np.ndarray, name: str) -> np.ndarray:
    """FDI numbers as they are, or 1 to 14 from one second molar to the other, as MeshSegNet's files count."""
    if not (labels == np.rint(labels)).all():
        raise InputError("its labels are not whole numbers")
    labels = labels.astype(int)
    used = set(np.unique(labels).tolist()) - {0}
    if not used:
        raise InputError("no face is labelled as a tooth")
    if any(used <= set(numbers) for numbers in fdi.NUMBERS.values()):
        return labels
    if len(used) < 3 or not used <= set(range(1, 15)):
        raise InputError(f"labels {sorted(used)[:20]} are not the FDI numbers of one jaw's permanent teeth")
    jaws = [jaw for jaw, words in JAW_WORDS.items() if re.search(words, name, re.I)]
    if len(jaws) != 1:
        raise InputError("its labels count from 1 to 14, so its name must say 'upper' or 'lower'")
    return np.where(labels > 0, fdi.from_right(jaws[0])[labels], 0)


def _red(scan: Scan) -> np.ndarray:
    if scan.colours is None:
        raise InputError("it has no labels: no JSON beside it, no label property and no vertex colours")
    red = (scan.colours[:, 0] > 0.5) & (scan.colours[:, 1:].max(1) < 0.3 * scan.colours[:, 0])
    if red.all() or not red.any():
        raise InputError("it has colours but no red band")
    return red


def read_labelled(path: Path) -> LabelledArch:
    scan = read_scan(path)
    mesh, face_labels, vertex_labels = scan.mesh, scan.face_labels, scan.vertex_labels
    # One patient's jaws differ by a word in the name, or have only that word and share a folder.
    patient = (
        re.sub(rf"(?i)[-_ ]*({'|'.join(JAW_WORDS.values())})(jaw)?", "", path.stem).strip("-_ ") or path.parent.name
    )
    for notes in (path.with_suffix(suffix) for suffix in (".json", ".JSON")):
        if notes.is_file():
            with parsing(notes, "Teeth3DS label file"):
                content = json.loads(notes.read_bytes())
                face_labels, vertex_labels = None, np.array(content["labels"], float)
                patient = str(content.get("id_patient") or patient)
    with about(path):
        if face_labels is None and vertex_labels is not None:
            if vertex_labels.shape != (len(mesh.vertices),):
                raise InputError(f"it has {len(mesh.vertices):,} vertices but {vertex_labels.size:,} labels")
            face_labels = fdi.by_majority(mesh.faces, vertex_labels)
        if face_labels is None:
            return LabelledArch(mesh, patient, painted=_red(scan))
        return LabelledArch(mesh, patient, numbers=_as_fdi(face_labels, path.name))
