"""Apply a person's corrections, stored and new, to what the model found."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.correcting.draft import Draft
from tf_meshcnn.teeth.correcting.outlines import DrawnCrown, faces_within, painted, replaced_by, with_author
from tf_meshcnn.teeth.correcting.stored import GUM, Corrections, Mark
from tf_meshcnn.teeth.measuring.measure import remeasured
from tf_meshcnn.teeth.result import Segmentation, Uncorrected
from tf_meshcnn.teeth.tooth import Tooth

ON_CROWN_MM = 1.0  # a point this close to a crown's vertex is on that tooth
AT_CENTRE_MM = 2.5  # and so is one this close to its centre, which is the point that format 1 stored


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
    """Give teeth other numbers, all at once; 0 turns one into gum. Their verdicts stay.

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
    teeth = [replace(tooth, number=int(table[tooth.number])) for tooth in result.teeth if table[tooth.number]]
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


def _marks_by_tooth(result: Segmentation, stored: Corrections) -> tuple[dict[int, Mark], list[Mark]]:
    """The marks by the model's number of their tooth; and those that ask for gum where the model finds gum."""
    marks: dict[int, Mark] = {}
    already_gum = []
    for mark in stored.teeth:
        if tooth := tooth_at(result, mark.point):
            if marks.setdefault(tooth.number, mark).number != mark.number:
                raise InputError("two teeth that were corrected are now found as one; give another --out")
        elif mark.number == GUM:
            already_gum.append(mark)
        else:
            raise InputError(f"the tooth that was corrected to {mark.number} is no longer found; give another --out")
    return marks, already_gum


def _given(marks: Mapping[int, Mark]) -> dict[int, int]:
    return {original: mark.number for original, mark in marks.items() if mark.number_by != "model"}


def _numbered(
    result: Segmentation, stored: Corrections, changes: Mapping[int, int]
) -> tuple[Segmentation, Corrections]:
    marks, already_gum = _marks_by_tooth(result, stored)
    chosen = {_meant(old, new, result, _given(marks)): new for old, new in changes.items()}
    for tooth in result.teeth:
        if tooth.number in chosen:
            mark = marks.get(tooth.number) or Mark(point_on(tooth), tooth.number)
            marks[tooth.number] = mark._replace(number=chosen[tooth.number], number_by="person")
    teeth = tuple(
        replace(tooth, verdict=marks[tooth.number].applied_to(tooth.verdict)) if tooth.number in marks else tooth
        for tooth in result.teeth
    )
    corrected = renumbered(replace(result, teeth=teeth), _given(marks))
    return corrected, replace(stored, teeth=[*marks.values(), *already_gum])


def _renumbered_outlines(
    rest: Segmentation, stored: Corrections, changes: Mapping[int, int]
) -> tuple[list[DrawnCrown], dict[int, int]]:
    """The outlines after the changes that mean them, and the other changes, which mean the `rest` of the teeth."""
    given = _given(_marks_by_tooth(rest, stored)[0])
    meant_otherwise = {tooth.number for tooth in rest.teeth if tooth.number not in given} | ({GUM} & {*given.values()})
    others = dict(changes)
    outlines = []
    for outline in stored.outlines:
        if outline.number in others and outline.number not in meant_otherwise:
            outline = replace(outline, number=others.pop(outline.number), verdict=outline.verdict.number_chosen())
        if outline.number != GUM and not any(outline.number in fdi.ALL_NUMBERS[jaw] for jaw in rest.frames):
            raise InputError(f"{outline.number} is not a tooth of the {rest.jaw} jaw; --jaw changes the jaw")
        outlines.append(outline)
    return outlines, others


def _outlined(
    result: Segmentation, stored: Corrections, changes: Mapping[int, int]
) -> tuple[Segmentation, Corrections]:
    if not result.jaw:
        raise InputError("this model does not number teeth, so the corrected ones would be lost; give another --out")
    draft = Draft.of(result)
    regions = [faces_within(draft, outline) for outline in stored.outlines]
    stored = replace(
        stored, outlines=[with_author(own, draft, region) for own, region in zip(stored.outlines, regions)]
    )
    rest = renumbered(result, dict.fromkeys(replaced_by(draft, regions), GUM))
    outlines, others = _renumbered_outlines(rest, stored, changes)
    rest, stored = _numbered(rest, stored, others)
    _check_places([tooth.number for tooth in rest.teeth] + [outline.number for outline in outlines])
    return painted(draft, rest, outlines, regions), replace(stored, outlines=outlines)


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
    corrected, stored = (_outlined if stored.outlines else _numbered)(result, stored, changes)
    if result.face_labels is None or not (stored.teeth or stored.outlines):
        return corrected, stored
    return replace(corrected, uncorrected=Uncorrected(result.face_labels, result.verdicts)), stored
