"""A person's corrections to an arch, which later runs keep."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.app.store.names import CORRECTIONS as FILE
from tf_meshcnn.app.stored import check_format, replace_file
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.correcting.draft import Draft
from tf_meshcnn.teeth.correcting.outlines import DrawnCrown, faces_within, painted, replaced_by
from tf_meshcnn.teeth.measuring.measure import remeasured
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.tooth import Tooth

FORMAT = 2
GUM = 0
ON_CROWN_MM = 1.0  # a point this close to a crown's vertex is on that tooth
AT_CENTRE_MM = 2.5  # and so is one this close to its centre, which is the point that format 1 stored


@dataclass(frozen=True)
class Corrections:
    """They name places on the scan, so they hold even if a model numbers or cuts differently.

    `teeth` holds (point, number) pairs for teeth that the model cuts out, and `outlines` those that a person has.
    """

    jaw: str | None = None
    units: str | None = None
    teeth: list[tuple[list[float], int]] = field(default_factory=list)
    outlines: list[DrawnCrown] = field(default_factory=list)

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
            teeth = [([float(x), float(y), float(z)], int(number)) for (x, y, z), number in content["teeth"]]
            jaw = content["jaw"]
            if "format" not in content:  # such a result had one jaw, so a corrected number says which
                jaw = jaw or next((fdi.jaw_of(number) for _, number in teeth if number), None)
            return cls(jaw, content["units"], teeth, [DrawnCrown(**own) for own in content.get("outlines", [])])


def parse_renumbering(entries: Sequence[str]) -> dict[int, int]:
    """["14:15", "18:0"] -> {14: 15, 18: 0}. Raises InputError for any other form."""
    pairs = [re.fullmatch(r"\s*(\d\d|0)\s*[:=]\s*(\d\d?)\s*", entry) for entry in entries]
    changes = {int(pair[1]): int(pair[2]) for pair in pairs if pair}
    if len(changes) < len(entries):
        raise InputError(
            "give each tooth once, as OLD:NEW, such as 14:15; 17:0 makes gum, and 0:17 undoes it", "--renumber"
        )
    return changes


def point_on(tooth: Tooth) -> list[float]:
    """The vertex of the crown that is nearest to its centre, and so far from any other tooth."""
    vertices = tooth.crown.vertices
    return vertices[np.linalg.norm(vertices - tooth.centre, axis=1).argmin()].tolist()


def tooth_at(result: Segmentation, point: Sequence[float]) -> Tooth | None:
    """The tooth that a point of the scan is on, if any."""

    def remoteness(tooth: Tooth) -> float:
        from_crown = np.linalg.norm(tooth.crown.vertices - point, axis=1).min() / ON_CROWN_MM
        return result.frame.scale * float(min(from_crown, np.linalg.norm(tooth.centre - point) / AT_CENTRE_MM))

    nearest = min(result.teeth, key=remoteness, default=None)
    return nearest if nearest and remoteness(nearest) < 1 else None


def _check_places(numbers: Iterable[int]) -> None:
    places: dict[int, int] = {}
    for number in filter(None, numbers):
        if other := places.get(fdi.successor(number)):
            clash = f"be number {number}" if other == number else f"have one place, as {other} and {number}"
            raise InputError(f"two teeth would {clash}; renumber the other too")
        places[fdi.successor(number)] = number


def _check(result: Segmentation, changes: Mapping[int, int]) -> None:
    present = [tooth.number for tooth in result.teeth]
    for old, new in changes.items():
        if old not in present:
            raise InputError(f"there is no tooth {old} to renumber")
        if new != GUM and new not in fdi.ALL_NUMBERS[fdi.jaw_of(old)]:
            way_out = "" if result.jaw == "both" else "; --jaw changes the jaw"
            raise InputError(f"{new} is not a tooth of the {fdi.jaw_of(old)} jaw{way_out}")
    _check_places(changes.get(old, old) for old in present)


def renumbered(result: Segmentation, changes: Mapping[int, int]) -> Segmentation:
    """Give teeth other numbers, all at once; 0 turns one into gum.

    Raises:
        InputError: An old number is not there, a new one is not of that jaw, or two teeth would share a place.
    """
    if not changes:
        return result
    if result.vertex_labels is None or result.face_labels is None:
        raise InputError("this model does not number teeth")
    _check(result, changes)
    table = np.arange(fdi.NUMBER_LIMIT)
    table[list(changes)] = list(changes.values())
    teeth = tuple(
        replace(tooth, number=changes[tooth.number], confidence=1.0, corrected=True)
        if tooth.number in changes
        else tooth
        for tooth in result.teeth
        if table[tooth.number]
    )
    vertex_labels = table[result.vertex_labels]
    return replace(result, vertex_labels=vertex_labels, face_labels=table[result.face_labels], teeth=remeasured(teeth))


def _meant(old: int, new: int, result: Segmentation, given: Mapping[int, int]) -> int:
    """The model's number of the tooth that a person calls `old`, after the numbers that were `given` before."""
    removed = [original for original, number in given.items() if number == GUM]
    if old == GUM:
        if new in removed or len(removed) == 1:
            return new if new in removed else removed[0]
        if removed:
            raise InputError(f"several teeth were made gum; name one of {sorted(removed)}, as in {removed[0]}:{new}")
        raise InputError("no tooth was made gum, so there is none to bring back")
    # If a new model gives a corrected tooth's number to another too, that other is the one to change.
    untouched = [tooth.number for tooth in result.teeth if tooth.number not in given]
    corrected = [original for original, number in given.items() if number == old]
    if old not in untouched and corrected:
        return corrected[0]
    if old not in untouched + removed:
        raise InputError(f"there is no tooth {old} to renumber" if result.jaw else "this model does not number teeth")
    return old


def _numbered(
    result: Segmentation, stored: Corrections, changes: Mapping[int, int]
) -> tuple[Segmentation, Corrections]:
    given: dict[int, int] = {}
    points: dict[int, list[float]] = {}
    already_gum = []
    for point, number in stored.teeth:
        if tooth := tooth_at(result, point):
            if given.setdefault(tooth.number, number) != number:
                raise InputError("two teeth that were corrected are now found as one; give another --out")
            points[tooth.number] = point
        elif number == GUM:
            already_gum.append((point, number))
        else:
            raise InputError(f"the tooth that was corrected to {number} is no longer found; give another --out")
    given |= {_meant(old, new, result, given): new for old, new in changes.items()}
    teeth = [
        (points.get(tooth.number) or point_on(tooth), given[tooth.number])
        for tooth in result.teeth
        if tooth.number in given
    ]
    return renumbered(result, given), replace(stored, teeth=teeth + already_gum)


def _renumbered_outlines(
    rest: Segmentation, stored: Corrections, changes: Mapping[int, int]
) -> tuple[list[DrawnCrown], dict[int, int]]:
    """The outlines after the changes that mean them, and the other changes, which mean the `rest` of the teeth."""
    corrected = [tooth_at(rest, point) for point, _ in stored.teeth]
    meant_otherwise = {tooth.number for tooth in rest.teeth if tooth not in corrected}
    meant_otherwise |= {GUM for tooth, (_, number) in zip(corrected, stored.teeth) if tooth and number == GUM}
    others = dict(changes)
    outlines = []
    for outline in stored.outlines:
        if outline.number in others and outline.number not in meant_otherwise:
            outline = replace(outline, number=others.pop(outline.number), confidence=1.0, corrected=True)
        if outline.number != GUM and not any(outline.number in fdi.ALL_NUMBERS[jaw] for jaw in rest.frames):
            raise InputError(f"{outline.number} is not a tooth of the {rest.jaw} jaw; --jaw changes the jaw")
        outlines.append(outline)
    return outlines, others


def apply(result: Segmentation, stored: Corrections, changes: Mapping[int, int]) -> tuple[Segmentation, Corrections]:
    """Apply stored corrections, and then a person's new ones.

    Args:
        result: As the model gives it.
        stored: The corrections of earlier runs.
        changes: From the numbers that the person saw to the right ones. 0 as a new number turns a tooth into gum,
            and as an old one brings such a tooth back.

    Returns:
        The corrected result, and what to store next.

    Raises:
        InputError: A corrected tooth is no longer found, or as for `renumbered`.
    """
    if not stored.outlines:
        return _numbered(result, stored, changes)
    if not result.jaw:
        raise InputError("this model does not number teeth, so the corrected ones would be lost; give another --out")
    draft = Draft.of(result)
    regions = [faces_within(draft, outline) for outline in stored.outlines]
    rest = renumbered(result, dict.fromkeys(replaced_by(draft, regions), GUM))
    outlines, others = _renumbered_outlines(rest, stored, changes)
    rest, stored = _numbered(rest, stored, others)
    _check_places([tooth.number for tooth in rest.teeth] + [outline.number for outline in outlines])
    return painted(draft, rest, outlines, regions), replace(stored, outlines=outlines)
