"""What an edit changed, from the case before and after it, so that nothing goes unsaid."""

from collections.abc import Iterator

import numpy as np

from tf_meshcnn.dies.case import Case, Preparation
from tf_meshcnn.dies.measuring.report import degrees_between
from tf_meshcnn.dies.redraw import UNMOVED_MM
from tf_meshcnn.dies.result import FinishLine
from tf_meshcnn.dies.results.facts import shown
from tf_meshcnn.mesh import curves

TURNED_DEG = 0.3  # the search for an axis is about this exact


def _length_mm(line: FinishLine, marked: np.ndarray) -> float:
    return float(marked.mean() * line.length_mm)


def _of_line(old: Preparation, new: Preparation) -> Iterator[str]:
    before, after = old.line, new.line
    moves_mm = curves.distances_to(before.line_mm, after.line_mm)
    if before.corrected and not after.corrected:
        yield f"The line of {new.label} is as the model found it again."
    elif moves_mm.max() < UNMOVED_MM:
        yield f"The line of {new.label} stays where it was."
    else:
        moved_mm = _length_mm(after, moves_mm >= UNMOVED_MM)
        yield f"Moved {moved_mm:.1f} mm of the line of {new.label}, by up to {moves_mm.max():.2f} mm."
    if after.theirs.all():
        yield "All of it counts as yours."
    elif after.corrected:
        yield f"{_length_mm(after, after.theirs):.1f} mm of its {after.length_mm:.1f} mm count as yours."
    if (was := shown(before.confidence)) != (now := shown(after.confidence)):
        yield f"Its confidence went from {was} to {now}."
    if (turn_deg := degrees_between(old.report.seating.axis, new.report.seating.axis)) > TURNED_DEG:
        yield f"Its insertion axis turned by {turn_deg:.1f}°."


def _sentences(before: Case, after: Case) -> Iterator[str]:
    earlier = {one.serial: one for one in before.preparations}
    for new in after.preparations:
        old = earlier.pop(new.serial, None)
        if not old:
            yield f"Added {new.label}, with a confidence of {shown(new.line.confidence)}."
            continue
        if new.number != old.number:
            yield f"{old.label.capitalize()} is now {new.label}."
        elif new.number_chosen and not old.number_chosen:
            yield f"Confirmed the number of {new.label}."
        if new.line is not old.line:
            yield from _of_line(old, new)
    yield from (f"Removed {old.label}." for old in earlier.values())
    if len(after.possible) != len(before.possible):
        yield f"Places that may be prepared: {len(after.possible) or 'none'} now."
    if len(after.bridges) < len(before.bridges):
        yield "There is no common axis in that jaw any more."
    for bridge in after.bridges:
        turn_deg = min((degrees_between(bridge.axis, old.axis) for old in before.bridges), default=180.0)
        if turn_deg > TURNED_DEG:
            yield f"The common axis turned by {turn_deg:.1f}°." if turn_deg < 90 else "There is a common axis now."


def changes(before: Case, after: Case) -> str:
    return " ".join(_sentences(before, after)) or "Nothing changed."
