"""An edit of lesions in words: what was done, and what else it changed."""

from collections.abc import Iterator, Mapping

from skin3d_tf.results.ranking import needs_look, state_of
from skin3d_tf.tracks import Track

MOST_EFFECTS = 4  # more would cover the view
DONE = {
    "add": "Added lesion {after}.",
    "remove": "Removed lesion {before}.",
    "join": "Joined the two as lesion {after}.",
    "part": "Parted lesion {before}.",
    "confirm": "Confirmed lesion {after}.",
    "unconfirm": "Took back the confirmation of lesion {before}.",
    "excised": "Marked lesion {after} as excised.",
    "unexcised": "Took back the excision of lesion {before}.",
    "note": "Changed the note of lesion {after}.",
    "outline": "Drew the outline of lesion {after}.",
    "align": "Aligned the two pictures on your points.",
    "unalign": "Took back the points that aligned the two pictures.",
    "as found": "Went back to what the model found for lesion {name}.",
    "all as found": "Went back to what the model found for all lesions.",
    "patient": "Changed the patient's name.",
    "reviewer": "Changed the reviewer's name.",
}


def _size_mm(track: Track) -> list[float | None]:
    return [seen.diameter_mm for seen in track if seen.lesion]


def _drawn(track: Track) -> list[bool]:
    return [bool(seen.lesion.drawn) for seen in track if seen.lesion]


def _differences(before: Track | None, after: Track | None, kind: str) -> Iterator[str]:
    """Of one lesion, but for what an edit of this `kind` says by itself."""
    if not before or not after:
        if after:
            yield f"is listed as {state_of(after)}" if len(after) > 1 else "is listed"
        elif before and kind != "remove":
            yield "is no longer listed"
        return
    if state_of(before) != state_of(after) and kind != "excised":
        yield f"was {state_of(before)} and is now {state_of(after)}"
    if before[-1].confirmed and not after[-1].confirmed and kind != "unconfirm":
        yield "is no longer confirmed" + (", and needs a look" if needs_look(after) else "")
    if len(_drawn(before)) == len(_drawn(after)) and (any(_drawn(before)) or any(_drawn(after))):
        sizes = zip(_size_mm(before), _size_mm(after))
        yield from (f"measured {old:.1f} mm and now {new:.1f} mm" for old, new in sizes if old and new and old != new)


def _losses(kind: str, before: Mapping[str, Track], after: Mapping[str, Track]) -> Iterator[str]:
    """The notes and excisions that went with a sighting, since nobody chose to lose those."""
    left = [seen for track in after.values() for seen in track]
    notes, excisions = {seen.note for seen in left}, sum(seen.excised for seen in left)
    earlier = [(label, seen) for label, track in before.items() for seen in track]
    if kind != "note":
        gone = ((label, seen.note) for label, seen in earlier if seen.note and seen.note not in notes)
        yield from (f"The note of lesion {label}, “{note}”, is gone." for label, note in gone)
    if kind != "unexcised" and excisions < sum(seen.excised for _, seen in earlier):
        yield "The record of an excision is gone."


def said(kind: str, named: tuple[str, str], before: Mapping[str, Track], after: Mapping[str, Track]) -> str:
    """`named` has the label of the lesion that was edited, before and after. The tracks go by their labels."""
    sentences = [DONE[kind].format(before=named[0], after=named[1], name=named[1] or named[0])]
    if kind == "add" and named[1] in before:
        sentences = [f"The spot is lesion {named[1]}."]
    effects = []
    for label in sorted({**before, **after}, key=lambda label: label not in named):
        if differences := list(_differences(before.get(label), after.get(label), kind if label in named else "")):
            effects.append(f"Lesion {label} {', and '.join(differences)}.")
    sentences += effects[:MOST_EFFECTS]
    if more := len(effects[MOST_EFFECTS:]):
        sentences.append(f"{more} more changed.")
    if kind == "align" and not effects:
        sentences.append("That changed no lesion's match.")
    if kind == "outline" and not all(_drawn(track := after[named[1]])) and not any(seen.assumed for seen in track):
        sentences.append("Its growth is still judged from the pictures, until it is drawn at the other visit too.")
    return " ".join([*sentences, *_losses(kind, before, after)])
