"""What a technician can do to an arch. Points are in millimetres, in the frame of the tooth's own jaw.

Each function gives a new draft, or raises `InputError` with a line for the person who clicked.
"""

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import Mesh, lengths
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.correcting.draft import Draft
from tf_meshcnn.teeth.correcting.growing import crown_at
from tf_meshcnn.teeth.correcting.strokes import border_of, cut_off, pieces, trace
from tf_meshcnn.teeth.tooth import Tooth, Verdict

CROWN_MM2 = (4.0, 600.0)  # from the tip of an erupting tooth to twice a large molar
ON_MARGIN_MM = 2.5  # a stretch that is redrawn starts and ends this near to the old one
DRAG_POINTS = 3  # two on the margin, and between them the place to which it is pulled
THINNEST_MM = 2.0  # the edge of an erupting incisor
LEAN_MM = 7.0  # how far a tipped crown can reach beyond its margin, seen from above
DRAWN = Verdict().outline_chosen()


def _in_slot(draft: Draft, jaw: str) -> dict[int, int]:
    numbers = [tooth.number for tooth in draft.result.teeth if fdi.jaw_of(tooth.number) == jaw]
    return dict(zip(fdi.slots_of(np.array(numbers, int)).tolist(), numbers))


def _slot(number: int) -> int:
    return int(fdi.slots_of(np.array(number)))


def _room_at(draft: Draft, jaw: str, slot: int, step: int) -> dict[int, int] | None:
    """The new numbers that free a slot, as each tooth from there to the next gap moves by `step`. None if no gap."""
    taken = _in_slot(draft, jaw)
    changes = {}
    while slot in taken and 0 <= slot + step < len(fdi.NUMBERS[jaw]):
        number = int(fdi.NUMBERS[jaw][slot + step])
        stays_milk = fdi.is_milk(taken[slot]) and number + fdi.MILK_OFFSET in fdi.MILK_NUMBERS[jaw]
        changes[taken[slot]] = number + fdi.MILK_OFFSET * stays_milk
        slot += step
    return changes if slot not in taken and 0 <= slot < len(fdi.NUMBERS[jaw]) else None


def renumbering(draft: Draft, old: int, new: int) -> dict[int, int]:
    """All that changes when one tooth gets a number.

    A tooth that has the next place moves on, and so does its row, if a gap takes that up within the quadrant. Any other
    tooth in the way changes places with it.
    """
    jaw = fdi.jaw_of(old)
    if new not in fdi.ALL_NUMBERS[jaw]:
        raise InputError(f"{new} is not a tooth of the {jaw} jaw")
    step = _slot(new) - _slot(old)
    other = _in_slot(draft, jaw).get(_slot(new), old)
    if other == old:
        return {old: new}
    row = (abs(step) == 1 and _room_at(draft, jaw, _slot(new), step)) or {}
    quadrants = {fdi.successor(number) // 10 for number in (new, *row.values())}
    return {old: new} | (row if row and len(quadrants) == 1 else {other: old})


def _shifted(draft: Draft, changes: dict[int, int]) -> dict[int, Verdict]:
    """By their new numbers, the verdicts of teeth that an edit of another has moved."""
    return {new: draft.verdicts[old].number_guessed() for old, new in changes.items() if new}


def _margin_vertices(draft: Draft, own: np.ndarray) -> np.ndarray:
    surface = draft.surface
    vertices = np.unique(surface.sides[surface.twins[border_of(surface, own), 0]])
    if not len(vertices):
        raise InputError("this crown is a shell of its own, with no margin on the gum")
    return vertices


def redrawn(draft: Draft, tooth: Tooth, points: np.ndarray, *, snap: bool) -> Draft:
    """With a stretch of a tooth's margin along `points`. What it lets go of joins the gum or the tooth beside it."""
    surface = draft.surfaces[fdi.jaw_of(tooth.number)]
    numbers = draft.numbers
    own = numbers == tooth.number
    margin = _margin_vertices(draft, own)
    if cKDTree(surface.vertices[margin]).query(points[[0, -1]])[0].max() > ON_MARGIN_MM:
        raise InputError(f"start and end the stretch on the margin of {tooth.number}")
    is_drag = len(points) == DRAG_POINTS
    path = trace(surface, points, snap=snap, ends_on=margin, leaving=margin if is_drag else None)
    heights = surface.centres[:, 2] - surface.centres[own, 2].max()
    changed = cut_off(surface, own, path, surface.areas * np.exp(heights * own))  # the piece with the cusps stays
    if not changed.any() and snap:
        return redrawn(draft, tooth, points, snap=False)
    if not changed.any():
        raise InputError("the margin stays where it is, as the scan has no nearer edge; move it farther")
    beside = surface.twins[border_of(surface, own)].ravel() // 3
    beside = beside[~own[beside]]
    numbers[changed & own] = numbers[beside[cKDTree(surface.centres[beside]).query(surface.centres[changed & own])[1]]]
    numbers[changed & ~own] = tooth.number
    _check_crown(draft, numbers == tooth.number, "that stretch would leave no crown of a tooth's size")
    return draft.relabelled(numbers, {tooth.number: tooth.verdict.outline_chosen()})


def _check_crown(draft: Draft, faces: np.ndarray, cause: str) -> None:
    if not CROWN_MM2[0] < draft.surface.areas[faces].sum() < CROWN_MM2[1]:
        raise InputError(cause)


def _table(changes: dict[int, int]) -> np.ndarray:
    table = np.arange(fdi.NUMBER_LIMIT)
    table[list(changes)] = list(changes.values())
    return table


def split(draft: Draft, tooth: Tooth, points: np.ndarray, *, snap: bool) -> Draft:
    """With a tooth cut in two along `points`, as seen from above. One part takes the nearest free place beside it.

    A gap within the row is filled before the row is made longer. Nobody has chosen either part's number.
    """
    jaw = fdi.jaw_of(tooth.number)
    surface = draft.surfaces[jaw]
    own = draft.numbers == tooth.number
    path = trace(surface, points, snap=snap, ends_on=_margin_vertices(draft, own), within=own, axes=2)
    part = cut_off(surface, own, path, surface.areas)
    _check_crown(draft, part, "that does not cut the crown in two; click right across it, from cheek to tongue")

    distal = 1 if _slot(tooth.number) >= len(fdi.NUMBERS[jaw]) / 2 else -1
    rooms = {step: _room_at(draft, jaw, _slot(tooth.number) + step, step) for step in (distal, -distal)}
    possible = {step: changes for step, changes in rooms.items() if changes is not None}
    if not possible:
        raise InputError("all sixteen places are taken; remove or merge another tooth first")
    taken = _in_slot(draft, jaw)
    free = {step: _slot(tooth.number) + step * (1 + len(changes)) for step, changes in possible.items()}
    step = min(possible, key=lambda step: (len(possible[step]), not min(taken) < free[step] < max(taken)))
    slot = _slot(tooth.number) + step
    onwards = fdi.SLOT_CENTRES_MM[slot] - fdi.SLOT_CENTRES_MM[slot - step]
    if (surface.centres[part].mean(0) - surface.centres[own].mean(0)) @ onwards < 0:
        part = own & ~part
    numbers = _table(possible[step])[draft.numbers]
    numbers[part] = fdi.NUMBERS[jaw][slot]
    parts = dict.fromkeys([tooth.number, int(fdi.NUMBERS[jaw][slot])], DRAWN.number_guessed())
    return draft.relabelled(numbers, _shifted(draft, possible[step]) | parts)


def merged(draft: Draft, tooth: Tooth, other: Tooth) -> Draft:
    """With `other` as a part of `tooth`."""
    gap_mm = draft.result.frame.scale * cKDTree(tooth.crown.vertices).query(other.crown.vertices)[0].min()
    if other is tooth or fdi.jaw_of(other.number) != fdi.jaw_of(tooth.number) or gap_mm > ON_MARGIN_MM:
        raise InputError(f"click a tooth that touches {tooth.number}")
    numbers = _table({other.number: tooth.number})[draft.numbers]
    return draft.relabelled(numbers, {tooth.number: tooth.verdict.outline_chosen()})


def _within_loop(draft: Draft, surface: Mesh, points: np.ndarray, *, snap: bool) -> np.ndarray:
    path = trace(surface, np.vstack([points, points[:1]]), snap=snap)
    # A crown can reach over the loop to touch its neighbour, so the other teeth's margins close it too.
    inside = cut_off(surface, draft.numbers > 0, path, surface.areas)
    piece = pieces(surface, path | border_of(surface, draft.numbers > 0))
    off_centre = lengths(surface.centres[:, :2] - points[:, :2].mean(0))
    too_far = off_centre > lengths(points[:, :2] - points[:, :2].mean(0)).max() + LEAN_MM
    inside &= ~np.isin(piece, piece[too_far])  # on a short scan, the row also parts the gum's two sides
    _check_crown(draft, inside, "those points do not go round a crown; click more of them, in order")
    return inside


def added(draft: Draft, number: int, points: np.ndarray, *, snap: bool) -> Draft:
    """With a tooth inside the loop through `points`, or on the crown that a single point is on.

    An outline that is found from one point is not a person's, and is marked for a look.
    """
    jaw = fdi.jaw_of(number)
    surface = draft.surfaces[jaw]
    if other := _in_slot(draft, jaw).get(_slot(number)):
        raise InputError(f"{other} has that place; renumber it first")
    if len(points) == 1:
        inside = crown_at(surface, draft.numbers, points[0])
        verdict = Verdict(outline_by="edit").outline_doubted()
        _check_crown(draft, inside, "no crown stands out there; click its middle, or several points round it")
    else:
        inside = _within_loop(draft, surface, points, snap=snap)
        verdict = DRAWN
    if np.ptp(surface.centres[inside] @ _thinnest_across(surface.centres[inside])) < THINNEST_MM:
        raise InputError("that gives a sliver and no crown; click once, on the middle of the crown")
    return draft.relabelled(np.where(inside, number, draft.numbers), {number: verdict.number_chosen()})


def _thinnest_across(points: np.ndarray) -> np.ndarray:
    """The direction in the occlusal plane in which points spread least."""
    return np.r_[np.linalg.eigh(np.cov(points[:, :2].T, bias=True))[1][:, 0], 0]


def renumbered(draft: Draft, changes: dict[int, int], chosen: int | None = None) -> Draft:
    """With other numbers, all at once; 0 makes gum. Only the tooth that was `chosen` has its number from a person."""
    verdicts = _shifted(draft, changes)
    if chosen:
        verdicts[changes[chosen]] = draft.verdicts[chosen].number_chosen()
    return draft.relabelled(_table(changes)[draft.numbers], verdicts)
