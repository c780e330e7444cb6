"""What a technician can do to an arch. Points are in millimetres, in the frame of the tooth's own jaw.

Each function gives a new draft, or raises `InputError` with a line for the person who clicked.
"""

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import lengths
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.correcting.draft import Draft, Verdict
from tf_meshcnn.teeth.correcting.strokes import border_of, cut_off, pieces, trace
from tf_meshcnn.teeth.tooth import Tooth

CROWN_MM2 = (4.0, 600.0)  # from the tip of an erupting tooth to twice a large molar
ON_MARGIN_MM = 2.5  # a stretch that is redrawn starts and ends this near to the old one
LEAN_MM = 7.0  # how far a tipped crown can reach beyond its margin, seen from above
GUESSED = Verdict(0.5, corrected=False)  # for the number that a split gives, which a person has yet to look at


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

    A tooth that has the next place moves on, and so does the rest of its row, as a whole row is usually one off. Any
    other tooth in the way changes places with it.
    """
    jaw = fdi.jaw_of(old)
    if new not in fdi.ALL_NUMBERS[jaw]:
        raise InputError(f"{new} is not a tooth of the {jaw} jaw")
    step = _slot(new) - _slot(old)
    other = _in_slot(draft, jaw).get(_slot(new), old)
    if other == old:
        return {old: new}
    return {old: new} | ((abs(step) == 1 and _room_at(draft, jaw, _slot(new), step)) or {other: old})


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
    path = trace(surface, points, snap=snap, ends_on=margin)
    heights = surface.centres[:, 2] - surface.centres[own, 2].max()
    changed = cut_off(surface, own, path, surface.areas * np.exp(heights * own))  # the piece with the cusps stays
    if not changed.any():
        raise InputError("the margin stays where it is" + ("; to leave this crease, turn snapping off" if snap else ""))
    beside = surface.twins[border_of(surface, own)].ravel() // 3
    beside = beside[~own[beside]]
    numbers[changed & own] = numbers[beside[cKDTree(surface.centres[beside]).query(surface.centres[changed & own])[1]]]
    numbers[changed & ~own] = tooth.number
    _check_crown(draft, numbers == tooth.number, "that stretch would leave no crown of a tooth's size")
    return draft.relabelled(numbers, {tooth.number: Verdict()})


def _check_crown(draft: Draft, faces: np.ndarray, cause: str) -> None:
    if not CROWN_MM2[0] < draft.surface.areas[faces].sum() < CROWN_MM2[1]:
        raise InputError(cause)


def _table(changes: dict[int, int]) -> np.ndarray:
    table = np.arange(fdi.NUMBER_LIMIT)
    table[list(changes)] = list(changes.values())
    return table


def split(draft: Draft, tooth: Tooth, points: np.ndarray, *, snap: bool) -> Draft:
    """With a tooth cut in two along `points`, as seen from above. One part takes the nearest free place beside it."""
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
    step = min(possible, key=lambda step: len(possible[step]))
    slot = _slot(tooth.number) + step
    onwards = fdi.SLOT_CENTRES_MM[slot] - fdi.SLOT_CENTRES_MM[slot - step]
    if (surface.centres[part].mean(0) - surface.centres[own].mean(0)) @ onwards < 0:
        part = own & ~part
    numbers = _table(possible[step])[draft.numbers]
    numbers[part] = fdi.NUMBERS[jaw][slot]
    guessed = dict.fromkeys([int(fdi.NUMBERS[jaw][slot]), *possible[step].values()], GUESSED)
    return draft.relabelled(numbers, guessed | {tooth.number: Verdict()})


def merged(draft: Draft, tooth: Tooth, other: Tooth) -> Draft:
    """With `other` as a part of `tooth`."""
    gap_mm = draft.result.frame.scale * cKDTree(tooth.crown.vertices).query(other.crown.vertices)[0].min()
    if other is tooth or fdi.jaw_of(other.number) != fdi.jaw_of(tooth.number) or gap_mm > ON_MARGIN_MM:
        raise InputError(f"click a tooth that touches {tooth.number}")
    return draft.relabelled(_table({other.number: tooth.number})[draft.numbers], {tooth.number: Verdict()})


def added(draft: Draft, number: int, points: np.ndarray, *, snap: bool) -> Draft:
    """With a tooth inside the loop through `points`."""
    jaw = fdi.jaw_of(number)
    surface = draft.surfaces[jaw]
    path = trace(surface, np.vstack([points, points[:1]]), snap=snap)
    # A crown can reach over the loop to touch its neighbour, so the other teeth's margins close it too.
    inside = cut_off(surface, draft.numbers > 0, path, surface.areas)
    piece = pieces(surface, path | border_of(surface, draft.numbers > 0))
    off_centre = lengths(surface.centres[:, :2] - points[:, :2].mean(0))
    too_far = off_centre > lengths(points[:, :2] - points[:, :2].mean(0)).max() + LEAN_MM
    inside &= ~np.isin(piece, piece[too_far])  # on a short scan, the row also parts the gum's two sides
    _check_crown(draft, inside, "those points do not go round a crown; click more of them, in order")
    if other := _in_slot(draft, jaw).get(_slot(number)):
        raise InputError(f"{other} has that place; renumber it first")
    return draft.relabelled(np.where(inside, number, draft.numbers), {number: Verdict()})


def renumbered(draft: Draft, changes: dict[int, int]) -> Draft:
    """With other numbers, all at once, which then count as a person's. 0 makes gum."""
    return draft.relabelled(_table(changes)[draft.numbers], dict.fromkeys(changes.values(), Verdict()))
