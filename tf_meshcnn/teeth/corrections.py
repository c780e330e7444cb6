"""A person's corrections to an arch, which later runs keep."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.result import Segmentation

FILE = "corrections.json"
SAME_TOOTH_MM = 2.5


@dataclass(frozen=True)
class Corrections:
    """`teeth` holds (centre in the scan's frame, number) pairs, so they hold even if a model numbers differently."""

    jaw: str | None = None
    units: str | None = None
    teeth: list[tuple[list[float], int]] = field(default_factory=list)

    def write(self, folder: Path, scan_digest: str) -> None:
        if self != Corrections():
            (folder / FILE).write_text(json.dumps({"scan": scan_digest} | asdict(self)))

    @classmethod
    def read(cls, folder: Path, scan_digest: str) -> "Corrections":
        """What an earlier run stored in `folder`."""
        if not (folder / FILE).is_file():
            return cls()
        with parsing(folder / FILE, "corrections file"):
            content = json.loads((folder / FILE).read_bytes())
            if content.pop("scan") != scan_digest:
                raise InputError("these corrections are for a different scan, and would be lost; give another --out")
            return cls(**content)


def parse_renumbering(entries: Sequence[str]) -> dict[int, int]:
    """["14:15", "18:0"] -> {14: 15, 18: 0}."""
    pairs = [re.fullmatch(r"\s*(\d\d)\s*[:=]\s*(\d\d?)\s*", entry) for entry in entries]
    changes = {int(pair[1]): int(pair[2]) for pair in pairs if pair}
    if len(changes) < len(entries):
        raise InputError("give each tooth once, as OLD:NEW, such as 14:15; 0 makes it gum", "--renumber")
    return changes


def renumbered(result: Segmentation, changes: Mapping[int, int]) -> Segmentation:
    """Give teeth other numbers, all at once; 0 turns one into gum."""
    if not changes:
        return result
    if result.jaw is None or result.vertex_labels is None or result.face_labels is None:
        raise InputError("this model does not number teeth")
    table, present = np.arange(49), [tooth.number for tooth in result.teeth]
    for old, new in changes.items():
        if old not in present:
            raise InputError(f"there is no tooth {old} to renumber")
        if new and new not in fdi.NUMBERS[result.jaw]:
            raise InputError(f"{new} is not a tooth of the {result.jaw} jaw; --jaw changes the jaw")
        table[old] = new
    kept = table[present][table[present] > 0]
    if len(set(kept)) < len(kept):
        raise InputError(f"two teeth would be number {np.bincount(kept).argmax()}; renumber the other too")
    teeth = tuple(
        replace(tooth, number=changes[tooth.number], confidence=1.0, corrected=True)
        if tooth.number in changes
        else tooth
        for tooth in result.teeth
        if table[tooth.number]
    )
    return replace(
        result, vertex_labels=table[result.vertex_labels], face_labels=table[result.face_labels], teeth=teeth
    )


def apply(result: Segmentation, stored: Corrections, changes: Mapping[int, int]) -> tuple[Segmentation, Corrections]:
    """Apply stored corrections, then `changes` to the numbers that they give. Returns what to store next."""
    total = {}
    for centre, number in stored.teeth:
        gaps = [result.frame.scale * np.linalg.norm(tooth.centre - centre) for tooth in result.teeth]
        if gaps and min(gaps) < SAME_TOOTH_MM:
            total[result.teeth[int(np.argmin(gaps))].number] = number
        elif number:
            raise InputError(f"the tooth that was corrected to {number} is no longer found; give another --out")
    renumbered(renumbered(result, total), changes)  # raises if `changes` do not fit the numbers that the person saw
    shown = {tooth.number: total.get(tooth.number, tooth.number) for tooth in result.teeth}
    total |= {original: changes[number] for original, number in shown.items() if number in changes}
    teeth = [(tooth.centre.tolist(), total[tooth.number]) for tooth in result.teeth if tooth.number in total]
    return renumbered(result, total), replace(stored, teeth=teeth)
