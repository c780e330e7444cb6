"""Open a written result again, without its scan or its model."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.app.stored import check_format
from tf_meshcnn.mesh.files import read_scan
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.teeth.correcting.draft import Draft, Verdict
from tf_meshcnn.teeth.result import Segmentation

FILE = "arch.json"
FORMAT = 1


def write_arch(result: Segmentation, folder: Path) -> None:
    """Store what labelled.ply and labels.json do not hold: the units, each jaw's frame, and each tooth's verdict."""
    frames = {
        jaw: {"rotation": frame.rotation.tolist(), "origin": frame.origin.tolist(), "scale": float(frame.scale)}
        for jaw, frame in result.frames.items()
    }
    teeth = {tooth.number: [float(tooth.confidence), tooth.corrected] for tooth in result.teeth}
    content = {"format": FORMAT, "units": result.units, "frames": frames, "teeth": teeth}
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
            verdicts = {int(number): Verdict(*verdict) for number, verdict in content["teeth"].items()}
            unmeasured = Segmentation(
                mesh=scan.mesh,
                units=content["units"],
                frame=next(iter(frames.values())),
                margin=np.array(labels["margin"], bool),
                jaw=labels["jaw"],
                vertex_labels=np.array(labels["labels"]),
                face_labels=np.array(labels["face_labels"]),
                frames=frames,
            )
        draft = Draft.of(unmeasured)
        result = replace(unmeasured, teeth=draft.measured(draft.numbers, verdicts))
        return cls(replace(draft, result=result), scan.space, labels["id_patient"])
