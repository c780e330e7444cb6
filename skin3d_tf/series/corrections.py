"""What a person has decided about a result. Each edit names points on scans, so it outlives ids, order and models."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from skin3d_tf.series.pins import Pin
from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.app.stored import check_format

FILE = "corrections.json"
FORMAT = 2
KINDS = ("add", "remove", "join", "part", "confirm", "excised", "note")


@dataclass(frozen=True)
class Mark:
    """A `point` of the scan with one of `Series.identities`, in the scan's own frame; in a photograph, x, y and 0."""

    scan: str
    point: tuple[float, float, float]

    def __post_init__(self) -> None:
        if np.shape(self.point) != (3,) or not np.isfinite(self.point).all():
            raise InputError("a point needs three finite coordinates")
        object.__setattr__(self, "point", tuple(map(float, self.point)))

    def visit(self, identities: Sequence[str]) -> int | None:
        """Which of some scans it lies on, if any. A mesh whose texture was replaced is still that mesh."""
        if self.scan in identities:
            return identities.index(self.scan)
        same_mesh = [k for k, identity in enumerate(identities) if identity.split("/")[0] == self.scan.split("/")[0]]
        return same_mesh[0] if len(same_mesh) == 1 else None


@dataclass(frozen=True)
class Edit:
    """One decision about the lesion `at` a point. Later edits overrule earlier ones.

    | `kind` | Means |
    |---|---|
    | add | There is a lesion here |
    | remove | It is no lesion, at any visit |
    | join | It is the lesion at `other`, on another scan |
    | part | It is no lesion of an earlier visit |
    | confirm | It is right as it stands, joined to `other` if that is given |
    | excised | It was cut out after this visit |
    | note | `text` is its note, in place of any earlier one |
    """

    kind: str
    at: Mark
    other: Mark | None = None
    text: str = ""

    def __post_init__(self) -> None:
        if self.kind not in KINDS or (self.kind == "join" and not self.other):
            raise InputError(f"an edit is one of {', '.join(KINDS)}, and a join has two points")


@dataclass(frozen=True)
class Corrections:
    """`edits` are in order. `last_pins` are the rows of the latest table of pins, which are already among them.

    Given again they are passed over, since their numbers and ids may by then mean other lesions.
    """

    edits: tuple[Edit, ...] = ()
    last_pins: tuple[Pin, ...] = ()

    @classmethod
    def read(cls, folder: Path) -> "Corrections":
        """A result's corrections, if it has any. Raises `InputError` if their file is damaged or too new."""
        path = folder / FILE
        if not path.is_file():
            return cls()
        with parsing(path, "list of corrections"):
            content = json.loads(path.read_bytes())
            check_format(content["format"], FORMAT)
            edits = [
                Edit(row["kind"], Mark(**row["at"]), row["other"] and Mark(**row["other"]), str(row["text"]))
                for row in content["edits"]
            ]
            return cls(tuple(edits), tuple(Pin(**row) for row in content["last_pins"]))

    def write(self, folder: Path) -> None:
        (folder / FILE).write_text(json.dumps({"format": FORMAT} | asdict(self), indent=1), "utf-8")
