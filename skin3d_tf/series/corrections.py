"""What a person has decided about a result. Each edit names points on scans, so it outlives ids, order and models."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from skin3d_tf.series.pins import Pin
from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.app.stored import check_format

FILE = "corrections.json"
FORMAT = 4
KINDS = ("add", "remove", "join", "part", "confirm", "excised", "note", "outline", "align")
MOST_PAIRS = 3  # of points that align two photographs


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
    | join | It is the lesion at `other`, on another scan. If it `adds`, it was a spot that nothing had listed |
    | part | It is no lesion of an earlier visit |
    | confirm | It is right as it stands, joined to `other` and `earlier`, when the latest visit was the scan `as_of` |
    | excised | It was cut out after this visit |
    | note | `text` is its note, in place of any earlier one |
    | outline | Its edge runs through the points of `outline`, which are in the frame of `at` |
    | align | It is about no lesion: `at` and `other` are one place in two photographs, as is each `further` pair |
    """

    kind: str
    at: Mark
    other: Mark | None = None
    text: str = ""
    adds: bool = False
    earlier: tuple[Mark, ...] = ()
    as_of: str = ""
    outline: tuple[tuple[float, float, float], ...] = ()
    further: tuple[tuple[Mark, Mark], ...] = ()

    def __post_init__(self) -> None:
        if self.kind not in KINDS or (self.kind == "join" and not self.other):
            raise InputError(f"an edit is one of {', '.join(KINDS)}, and a join has two points")
        if self.kind == "outline" and len(self.outline) < 3:
            raise InputError("an outline needs at least three points")
        if self.kind == "align":
            scans = {(here.scan, there.scan) for here, there in self.pairs}
            if not 2 <= len(self.pairs) <= MOST_PAIRS or len(scans) > 1 or len(set(*scans)) < 2:
                raise InputError("an alignment needs the same two or three places in each of two pictures")

    @property
    def pairs(self) -> list[tuple[Mark, Mark]]:
        """The places that are the same."""
        return [(self.at, self.other), *self.further] if self.other else []

    @property
    def marks(self) -> list[Mark]:
        """The lesions that it names."""
        return [] if self.kind == "align" else [mark for mark in (*self.earlier, self.other, self.at) if mark]

    @property
    def row(self) -> dict[str, Any]:
        """As JSON, without the fields that its kind leaves empty."""
        return {name: value for name, value in json.loads(json.dumps(asdict(self))).items() if value}

    @classmethod
    def of(cls, row: dict[str, Any]) -> "Edit":
        at = Mark(**row["at"])
        return cls(
            kind=row["kind"],
            at=at,
            other=Mark(**row["other"]) if row.get("other") else None,
            text=str(row.get("text", "")),
            adds=bool(row.get("adds")),
            earlier=tuple(Mark(**mark) for mark in row.get("earlier", ())),
            as_of=str(row.get("as_of", "")),
            outline=tuple(Mark(at.scan, point).point for point in row.get("outline", ())),
            further=tuple((Mark(**here), Mark(**there)) for here, there in row.get("further", ())),
        )


@dataclass(frozen=True)
class Heading:
    """The names on a printout. The `reviewer` has seen the scans with the identities in `reviewed`."""

    patient: str = ""
    reviewer: str = ""
    reviewed: tuple[str, ...] = ()

    def over(self, identities: Sequence[str]) -> "Heading":
        """A reviewer's name does not stand over a visit that came later."""
        return self if set(identities) <= set(self.reviewed) else Heading(self.patient)


NO_HEADING = Heading()


def _from_format_2(edits: list[Edit]) -> list[Edit]:
    """It kept `as_of` in a confirmation's `text`, and joined an unlisted spot by adding it first."""
    adding = {
        place
        for place, (first, second) in enumerate(pairwise(edits))
        if (first.kind, second.kind, first.at) == ("add", "join", second.at)
    }
    joined = [replace(edit, adds=place - 1 in adding) for place, edit in enumerate(edits) if place not in adding]
    return [replace(edit, text="", as_of=edit.text) if edit.kind == "confirm" else edit for edit in joined]


@dataclass(frozen=True)
class Corrections:
    """`edits` are in order. `last_pins` are the rows of the latest table of pins, which are already among them.

    Given again they are passed over, since their numbers and ids may by then mean other lesions.
    """

    edits: tuple[Edit, ...] = ()
    last_pins: tuple[Pin, ...] = ()
    heading: Heading = NO_HEADING

    @classmethod
    def read(cls, folder: Path) -> "Corrections":
        """A result's corrections, if it has any. Raises `InputError` if their file is damaged or too new."""
        path = folder / FILE
        if not path.is_file():
            return cls()
        with parsing(path, "list of corrections"):
            content = json.loads(path.read_bytes())
            check_format(content["format"], FORMAT)
            edits = list(map(Edit.of, content["edits"]))
            pins = tuple(Pin(**row) for row in content["last_pins"])
            if content["format"] < 3:
                return cls(tuple(_from_format_2(edits)), pins)
            heading = Heading(**content["heading"])
            return cls(tuple(edits), pins, replace(heading, reviewed=tuple(heading.reviewed)))

    def write(self, folder: Path) -> None:
        content = {"format": FORMAT} | asdict(self) | {"edits": [edit.row for edit in self.edits]}
        (folder / FILE).write_text(json.dumps(content, indent=1), "utf-8")
