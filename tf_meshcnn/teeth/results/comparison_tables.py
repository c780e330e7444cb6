"""A comparison as files that programs read, and as a line."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from tf_meshcnn.app.reading.tables import write_table
from tf_meshcnn.teeth.comparing.compare import Change, Series, Visit
from tf_meshcnn.teeth.comparing.enamel import Enamel
from tf_meshcnn.teeth.comparing.fates import Fate
from tf_meshcnn.teeth.comparing.movement import Movement
from tf_meshcnn.teeth.comparing.reading import Reading, Unmeasured
from tf_meshcnn.teeth.comparing.recession import ANGLES, CLEFT_MM, Recession
from tf_meshcnn.teeth.comparing.superimposing import Basis, Superimposition

# Each figure's column, and the part of a `Change` and the field that hold it.
FIGURES = {
    "moved_mm": ("movement", "moved_mm"),
    "mesial_mm": ("movement", "mesial_mm"),
    "buccal_mm": ("movement", "buccal_mm"),
    "vertical_mm": ("movement", "vertical_mm"),
    "turned_deg": ("movement", "turned_deg"),
    "tip_deg": ("movement", "tip_deg"),
    "torque_deg": ("movement", "torque_deg"),
    "rotation_deg": ("movement", "rotation_deg"),
    "recession_mm": ("recession", "facial_mm"),
    "lingual_recession_mm": ("recession", "lingual_mm"),
    "greatest_recession_mm": ("recession", "greatest_mm"),
    "wear_mm": ("enamel", "wear_mm"),
    "wear_mm3": ("enamel", "wear_mm3"),
    "gain_mm": ("enamel", "gain_mm"),
    "gain_mm3": ("enamel", "gain_mm3"),
}
NOISES = {column: "{}_noise_{}".format(*column.rsplit("_", 1)) for column in FIGURES}
# Each finding, its sign, and the figures of which one must go that way beyond its noise.
FINDINGS = {
    "moved": (1, ("moved_mm", "turned_deg")),
    "receded": (1, ("recession_mm", "lingual_recession_mm", "greatest_recession_mm")),
    "covered": (-1, ("recession_mm", "lingual_recession_mm")),
    "worn": (1, ("wear_mm",)),
    "gained": (1, ("gain_mm",)),
}
COLUMNS = (
    *("scan", "number", "later_number", "date", "status", "findings", "x", "y", "z"),
    *FIGURES,
    *NOISES.values(),
    *("frame", "frame_certain", "note"),
)
MARGIN_COLUMNS = ("scan", "number", "angle_deg", "x", "y", "z", "recession_mm", "recession_noise_mm")
UNCHECKED = (Fate.UNMATCHED, Fate.NOT_OUTLINED)  # a person can settle these
COPIED = "check the files, since one scan is an earlier one saved again"
MOST_NAMED = 4  # teeth for each finding in the summary; more are counted


@dataclass(frozen=True)
class Scan:
    """What a scan is called, and its day if that is known."""

    name: str
    day: date | None = None


def readings(change: Change) -> dict[str, Reading | Unmeasured]:
    """By column."""
    parts = {column: (getattr(change, part), field) for column, (part, field) in FIGURES.items()}
    return {
        column: own if isinstance(own, Unmeasured) else getattr(own, field) for column, (own, field) in parts.items()
    }


def findings(change: Change) -> list[str]:
    found = readings(change).items()
    signs = {column: np.sign(own.value) for column, own in found if isinstance(own, Reading) and own.beyond_noise}
    return [finding for finding, (sign, columns) in FINDINGS.items() if sign in map(signs.get, columns)]


def _lacks(change: Change, column: str) -> bool:
    """Whether a tooth was compared, and has no such figure."""
    return change.fate is Fate.COMPARED and isinstance(readings(change)[column], Unmeasured)


def note(change: Change) -> str:
    """Why figures are missing, and what else a reader should know."""
    if isinstance(change.movement, Unmeasured):
        return change.movement.reason
    found = readings(change)
    missing = {"wear": "wear_mm", "recession": "recession_mm", "lingual recession": "lingual_recession_mm"}
    reasons: dict[str, str] = {}
    for name, column in missing.items():
        if isinstance(own := found[column], Unmeasured):
            reasons.setdefault(own.reason, name)
    notes = [f"{name} not measured: {reason}" for reason, name in reasons.items()]
    if isinstance(change.enamel, Enamel) and change.enamel.on_side and change.enamel.wear_mm.beyond_noise:
        notes.append("the deepest loss is on its side, as when an attachment has come off")
    if isinstance(change.recession, Recession) and (slip_mm := change.recession.slip_mm) > CLEFT_MM:
        notes.append(f"a short piece of its outline lies {slip_mm:.1f} mm lower, which is a cleft or a bad outline")
    if change.later_number not in (None, change.first_number):
        notes.append(f"the later scan numbers it {change.later_number}")
    return "; ".join(notes)


def basis_in_words(jaw: Superimposition) -> str:
    """What follows "superimposed on"."""
    teeth = ", ".join(map(str, jaw.teeth))
    return {
        Basis.NAMED: f"the named teeth ({teeth})",
        Basis.TEETH: f"the teeth that did not move against each other ({teeth})",
        Basis.PLAN: "the coordinates that the plan's files share",
        Basis.GUM: "the gum that is clear of the teeth",
        Basis.BEST_FIT: "the best fit of all the teeth",
    }[jaw.basis]


def _summary(series: Series) -> str:
    visit = series.visits[-1]
    compared = sum(change.fate is Fate.COMPARED for change in visit.changes)
    words: dict[str, list[int]] = {finding: [] for finding in FINDINGS}
    for change in visit.changes:
        for word in findings(change) if change.fate is Fate.COMPARED else [change.fate.value]:
            words.setdefault(word, []).append(change.number)
    parts = [
        f"{word}: " + (f"{len(teeth)} teeth" if len(teeth) > MOST_NAMED else ", ".join(map(str, sorted(teeth))))
        for word, teeth in words.items()
        if teeth
    ]
    if any(own.copied for own in series.visits):
        parts.append(COPIED)
    parts = parts or ["no change beyond the noise"]
    for name in ("wear", "recession"):
        if lacking := sum(_lacks(change, f"{name}_mm") for change in visit.changes):
            parts.append(f"{name} not measured on {lacking} of them")
    if any(own.superimposition.doubt for own in series.visits):
        parts.append("check the frame, which is not certain" + " at every visit" * (not visit.superimposition.doubt))
    return f"{series.first.name.capitalize()} jaw, {compared} teeth compared; " + "; ".join(parts)


def summary(comparison: Sequence[Series]) -> str:
    """Of each jaw's last visit, such as "Upper jaw, 14 teeth compared; moved: 11, 21; worn: 16"."""
    return ". ".join(map(_summary, comparison))


def _needs_a_look(change: Change) -> bool:
    harmed = bool({"worn", "receded", "covered"} & {*findings(change)})
    return harmed or _lacks(change, "wear_mm") or change.fate in UNCHECKED


def doubts(comparison: Sequence[Series]) -> int:
    """Doubted frames and copied scans; and at each jaw's last visit, teeth that need a look and unmeasured gum."""
    visits = sum(bool(visit.superimposition.doubt) + visit.copied for series in comparison for visit in series.visits)
    last = [series.visits[-1].changes for series in comparison]
    gums = sum(any(_lacks(own, "recession_mm") for own in jaw) for jaw in last)
    return visits + gums + sum(_needs_a_look(change) for jaw in last for change in jaw)


def _place(series: Series, point: np.ndarray) -> dict[str, float]:
    return dict(zip("xyz", series.first.frame.undo(point).tolist()))


def _row(series: Series, visit: Visit, change: Change, scan: Scan) -> dict[str, Any]:
    row = _place(series, change.centre) | {
        "scan": visit.scan,
        "number": change.number,
        "later_number": change.later_number,
        "date": scan.day and scan.day.isoformat(),
        "status": change.fate.value,
        "findings": " ".join(findings(change)),
        "frame": visit.superimposition.basis.value,
        "frame_certain": not visit.superimposition.doubt,
        "note": note(change),
    }
    for column, reading in readings(change).items():
        if isinstance(reading, Reading):
            row |= {column: round(reading.value, 3) + 0.0, NOISES[column]: round(reading.noise, 3)}
    return row


def _margin_rows(series: Series, visit: Visit, number: int, recession: Recession) -> list[dict[str, Any]]:
    return [
        _place(series, recession.before[station])
        | {
            "scan": visit.scan,
            "number": number,
            "angle_deg": round(np.degrees(ANGLES[station])),
            "recession_mm": recession.along_mm[station].round(2) + 0.0,
            "recession_noise_mm": recession.noise_mm[station].round(2),
        }
        for station in np.flatnonzero(np.isfinite(recession.before[:, 0]))
    ]


def _transforms(comparison: Sequence[Series], scans: Sequence[Scan]) -> dict[str, Any]:
    """A scan of both jaws has a frame for each, and its own `to_first` is the upper jaw's."""
    visits: list[dict[str, Any]] = [{"name": scan.name, "teeth": {}, "jaws": {}} for scan in scans]
    same = np.eye(4).tolist()
    for series in comparison:
        visits[series.scan]["teeth"] |= dict.fromkeys(series.first.crowns, same)
        visits[series.scan]["jaws"][series.first.name] = {"first": series.scan, "to_first": same}
        for visit in series.visits:
            jaw = visit.superimposition
            visits[visit.scan]["jaws"][series.first.name] = {
                "first": series.scan,
                "to_first": series.to_first(visit).matrix.tolist(),
                "frame": jaw.basis.value,
                "reference": list(jaw.teeth),
                "certain": not jaw.doubt,
                "doubt": jaw.doubt,
                "noise_mm": round(visit.noise_mm, 4),
            }
            for change in visit.changes:
                if isinstance(change.movement, Movement):
                    visits[visit.scan]["teeth"][change.number] = series.in_first_scan(change.movement).matrix.tolist()
    return {"visits": [{"to_first": next(iter(own["jaws"].values()))["to_first"]} | own for own in visits]}


def write_tables(comparison: Sequence[Series], scans: Sequence[Scan], folder: Path) -> None:
    """Write changes.csv, recession.csv and transforms.json."""
    visits = sorted(((series, visit) for series in comparison for visit in series.visits), key=lambda own: own[1].scan)
    rows = []
    margin_rows = []
    for series, visit in visits:
        for change in visit.changes:
            rows.append(_row(series, visit, change, scans[visit.scan]))
            if isinstance(change.recession, Recession):
                margin_rows += _margin_rows(series, visit, change.number, change.recession)
    write_table(folder / "changes.csv", COLUMNS, rows)
    write_table(folder / "recession.csv", MARGIN_COLUMNS, margin_rows)
    (folder / "transforms.json").write_text(json.dumps(_transforms(comparison, scans)), "utf-8")
