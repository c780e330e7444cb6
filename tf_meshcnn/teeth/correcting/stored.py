"""The file of a person's corrections to an arch."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.app.store.names import CORRECTIONS as FILE
from tf_meshcnn.app.stored import check_format, replace_file
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.correcting.outlines import DrawnCrown
from tf_meshcnn.teeth.tooth import GUESS, Author, Verdict

FORMAT = 3
GUM = 0


class Mark(NamedTuple):
    """What was decided of the model's tooth at a point of the scan. A number that is by the model binds nothing."""

    point: list[float]
    number: int
    number_by: Author = "person"
    outline_by: Author = "model"

    def applied_to(self, verdict: Verdict) -> Verdict:
        if self.number_by == "person":
            verdict = verdict.number_chosen()
        if self.number_by == "edit":
            verdict = verdict.number_guessed()
        return verdict.outline_chosen() if self.outline_by == "person" else verdict


def _mark(entry: list[Any]) -> Mark:
    """Formats 1 and 2 had no authors, and showed such a tooth as a person's altogether."""
    (x, y, z), number, *authors = entry
    return Mark([float(x), float(y), float(z)], int(number), *(authors or ("person", "person")))


def _outline(entry: dict[str, Any]) -> DrawnCrown:
    """Format 2 had one `confidence`, and called a crown `corrected` whether it was redrawn or renumbered."""
    if "verdict" in entry:
        verdict = Verdict(**entry["verdict"])
    elif entry["corrected"]:
        verdict = Verdict(GUESS, number_by="unrecorded", outline_by="person")
    else:
        verdict = Verdict(entry["confidence"])
    return DrawnCrown(entry["number"], verdict, entry["border"], entry["inside"], entry["area_mm2"])


@dataclass(frozen=True)
class Corrections:
    """They name places on the scan, so they hold even if a model numbers or cuts differently.

    `teeth` are about the crowns that the model cuts out, and `outlines` are those that a person has.
    """

    jaw: str | None = None
    units: str | None = None
    teeth: list[Mark] = field(default_factory=list)
    outlines: list[DrawnCrown] = field(default_factory=list)

    def in_jaw(self, jaw: str) -> "Corrections":
        """For a scan of that jaw. A number of the other one goes to the same place in this one, to be checked."""

        def is_foreign(number: int) -> bool:
            return number != GUM and fdi.jaw_of(number) != jaw

        teeth = [
            mark._replace(number=fdi.in_other_jaw(mark.number), number_by="edit")
            if is_foreign(mark.number) and mark.number_by != "model"
            else mark
            for mark in self.teeth
        ]
        outlines = [
            replace(own, number=fdi.in_other_jaw(own.number), verdict=own.verdict.number_guessed())
            if is_foreign(own.number)
            else own
            for own in self.outlines
        ]
        return replace(self, jaw=jaw, teeth=teeth, outlines=outlines)

    def write(self, folder: Path, scan_digest: str) -> None:
        """Store them in a result's folder, unless there are none."""
        if self != Corrections():
            replace_file(folder / FILE, json.dumps({"format": FORMAT, "scan": scan_digest} | asdict(self)).encode())

    @classmethod
    def read(cls, folder: Path, scan_digest: str) -> "Corrections":
        """What an earlier run stored in `folder`. Raises InputError if that is damaged or is for another scan."""
        if not (folder / FILE).is_file():
            return cls()
        with parsing(folder / FILE, "corrections file"):
            content = json.loads((folder / FILE).read_bytes())
            check_format(content.get("format", 1), FORMAT)
            if content["scan"] != scan_digest:
                raise InputError("these corrections are for a different scan, and would be lost; give another --out")
            teeth = list(map(_mark, content["teeth"]))
            jaw = content["jaw"]
            if "format" not in content:  # such a result had one jaw, so a corrected number says which
                jaw = jaw or next((fdi.jaw_of(mark.number) for mark in teeth if mark.number), None)
            return cls(jaw, content["units"], teeth, list(map(_outline, content.get("outlines", []))))
