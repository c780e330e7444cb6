"""Open a written result again, without its scan or its model."""

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.app.stored import check_format
from tf_meshcnn.mesh.files import read_scan
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.teeth.correcting.draft import Draft
from tf_meshcnn.teeth.result import Segmentation, Uncorrected
from tf_meshcnn.teeth.tooth import Verdict

FILE = "arch.json"
FORMAT = 2


def _listed(verdicts: Mapping[int, Verdict]) -> dict[int, dict[str, Any]]:
    return {number: asdict(verdict) for number, verdict in verdicts.items()}


def _verdict(entry: dict[str, Any] | list[Any]) -> Verdict:
    """Format 1 had one confidence, and whether a person had set anything."""
    if isinstance(entry, dict):
        return Verdict(**entry)
    confidence, corrected = entry
    return Verdict().number_chosen().outline_chosen() if corrected else Verdict(confidence)


def _verdicts(entries: dict[str, Any]) -> dict[int, Verdict]:
    return {int(number): _verdict(entry) for number, entry in entries.items()}


def _packed(found: Uncorrected) -> dict[str, Any]:
    labels = zlib.compress(found.face_labels.astype(np.uint8).tobytes())
    return {"face_labels": base64.b64encode(labels).decode(), "teeth": _listed(found.verdicts)}


def _unpacked(entry: dict[str, Any]) -> Uncorrected:
    labels = np.frombuffer(zlib.decompress(base64.b64decode(entry["face_labels"])), np.uint8)
    return Uncorrected(labels.astype(int), _verdicts(entry["teeth"]))


def write_arch(result: Segmentation, folder: Path) -> None:
    """Store what labelled.ply and labels.json do not hold: the units, frames, verdicts and what the model found."""
    frames = {
        jaw: {"rotation": frame.rotation.tolist(), "origin": frame.origin.tolist(), "scale": float(frame.scale)}
        for jaw, frame in result.frames.items()
    }
    content = {
        "format": FORMAT,
        "units": result.units,
        "frames": frames,
        "teeth": _listed(result.verdicts),
        "uncorrected": result.uncorrected and _packed(result.uncorrected),
        "unnumbered": [centre.tolist() for centre in result.unnumbered],
    }
    (folder / FILE).write_text(json.dumps(content), "utf-8")


@dataclass(frozen=True, eq=False)
class StoredResult:
    """A result's teeth, with the `space` and the `patient` that `write_result` was given."""

    draft: Draft
    space: str | None
    patient: str

    @classmethod
    def read(cls, folder: Path) -> "StoredResult":
        """Raises `InputError` if the folder holds no teeth, or an earlier release wrote it."""
        if not (folder / "teeth.csv").is_file():
            raise InputError("its model finds the margin band alone, so there are no teeth to correct; see report.html")
        if not (folder / FILE).is_file():
            raise InputError("an earlier release made this result; run meshcnn segment again with the same --out first")
        scan = read_scan(folder / "labelled.ply")
        with parsing(folder / FILE, "record of an arch"):
            labels = json.loads((folder / "labels.json").read_bytes())
            content = json.loads((folder / FILE).read_bytes())
            check_format(content["format"], FORMAT)
            frames = {
                jaw: Frame(np.array(frame["rotation"]), np.array(frame["origin"]), frame["scale"])
                for jaw, frame in content["frames"].items()
            }
            verdicts = _verdicts(content["teeth"])
            unmeasured = Segmentation(
                mesh=scan.mesh,
                units=content["units"],
                frame=next(iter(frames.values())),
                margin=np.array(labels["margin"], bool),
                jaw=labels["jaw"],
                vertex_labels=np.array(labels["labels"]),
                face_labels=np.array(labels["face_labels"]),
                frames=frames,
                uncorrected=_unpacked(content["uncorrected"]) if content.get("uncorrected") else None,
                unnumbered=tuple(map(np.array, content.get("unnumbered", []))),
            )
        draft = Draft.of(unmeasured)
        result = replace(unmeasured, teeth=draft.measured(draft.numbers, verdicts))
        return cls(replace(draft, result=result), scan.space, labels["id_patient"])
