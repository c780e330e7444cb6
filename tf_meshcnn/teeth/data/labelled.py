"""Read a dental scan with its labels: a red band, Teeth3DS JSON, or labels inside the mesh file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tf_meshcnn.app.errors import InputError, about, parsing
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.files import read_scan
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.data.conventions import as_fdi
from tf_meshcnn.teeth.file_names import jaw_in_name, patient_of, without_jaw


@dataclass(frozen=True, eq=False)
class LabelledArch:
    """The file's mesh with either FDI numbers per face, or the paper's band per vertex."""

    mesh: Mesh
    patient: str
    numbers: np.ndarray | None = None
    painted: np.ndarray | None = None


def _red_band(scan: Scan) -> np.ndarray:
    if scan.colours is None:
        raise InputError("it has no labels; add a Teeth3DS JSON beside it, a 'label' property or a painted red band")
    red = (scan.colours[:, 0] > 0.5) & (scan.colours[:, 1:].max(1) < 0.3 * scan.colours[:, 0])
    if red.all() or not red.any():
        raise InputError("it has colours but no red band; paint the gum line pure red, or add tooth labels")
    return red


def _notes_beside(path: Path) -> dict[str, Any]:
    """The Teeth3DS label file of the same name, or nothing."""
    for notes in (path.with_suffix(".json"), path.with_suffix(".JSON")):
        if notes.is_file():
            with parsing(notes, "Teeth3DS label file"):
                content = json.loads(notes.read_bytes())
                if "labels" not in content:
                    raise InputError("it has no 'labels', so it is not a Teeth3DS label file; move it away")
                return content | {"labels": np.array(content["labels"], float)}
    return {}


def _face_labels(scan: Scan, notes: dict[str, Any]) -> np.ndarray | None:
    if not notes and scan.face_labels is not None:
        return scan.face_labels
    labels = notes.get("labels", scan.vertex_labels)
    if labels is None:
        return None
    if labels.shape != (len(scan.mesh.vertices),):
        counts = f"{len(scan.mesh.vertices):,} vertices but {labels.size:,} labels"
        raise InputError(f"it has {counts}; use the very mesh that was labelled")
    return fdi.by_majority(scan.mesh.faces, labels)


def read_labelled(path: Path) -> LabelledArch:
    """Read one jaw for training or scoring.

    Args:
        path: A mesh file. A JSON file of the same name takes the place of the labels in it.

    Returns:
        The arch. Its `numbers` are FDI numbers, 51 to 85 for milk teeth, however the file counts.

    Raises:
        InputError: The file cannot be read, has no labels, or has labels whose meaning is in doubt.
    """
    scan = read_scan(path)
    notes = _notes_beside(path)
    patient = without_jaw(str(notes.get("id_patient") or "")) or patient_of(path)
    names = (str(notes.get("jaw", "")), path.stem, path.absolute().parent.name)
    jaw = next(filter(None, map(jaw_in_name, names)), None)
    with about(path):
        labels = _face_labels(scan, notes)
        if labels is None:
            return LabelledArch(scan.mesh, patient, painted=_red_band(scan))
        return LabelledArch(scan.mesh, patient, numbers=as_fdi(scan.mesh, labels, jaw))


def patient_under(folder: Path, path: Path) -> str:
    """Whose a labelled scan is, however its folder is spelled. Raises InputError if it cannot be read."""
    return read_labelled(folder.resolve() / path.relative_to(folder)).patient
