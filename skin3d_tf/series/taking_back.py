"""Which decisions are left when a person goes back to what the model found."""

from skin3d_tf.series.correct import Seen, aligned_in, lesion_at, sightings_with
from skin3d_tf.series.corrections import Edit, Mark
from skin3d_tf.series.record import Series

FACTS = ("note", "excised")  # these say something of the patient, and correct nothing that the model found


def _about(series: Series, edit: Edit) -> set[Seen]:
    return {seen for mark in edit.marks if (seen := lesion_at(series, mark))}


def _is_a_fact(found: Series, edit: Edit) -> bool:
    """One about a lesion that a person added goes with that lesion."""
    return edit.kind in FACTS and lesion_at(found, edit.at) is not None


def corrected_lesions(series: Series, found: Series) -> set[Seen]:
    """Those that `as_found` would take a decision from. `found` is the series without any."""
    return {seen for edit in series.edits if not _is_a_fact(found, edit) for seen in _about(series, edit)}


def alignments(series: Series) -> list[Edit]:
    """Those that are in force."""
    return [edit for edit in series.edits if edit.kind == "align" and aligned_in(series, edit)]


def without_alignment(series: Series, here: Mark, there: Mark) -> list[Edit]:
    """The edits without the points that align the pictures of two marks."""
    meant = [edit for edit in alignments(series) if {mark.scan for mark in edit.pairs[0]} == {here.scan, there.scan}]
    return [edit for edit in series.edits if edit not in meant]


def as_found(series: Series, found: Series, mark: Mark | None) -> list[Edit]:
    """The edits without the corrections of the lesion at a mark, or of all lesions."""
    if mark is None:
        made = [edit for edit in series.edits if _about(series, edit)] + alignments(series)
        return [edit for edit in series.edits if _is_a_fact(found, edit) or edit not in made]
    own = sightings_with(series, lesion_at(series, mark))
    own |= {other for seen in own for other in sightings_with(found, seen)}
    return [edit for edit in series.edits if _is_a_fact(found, edit) or not own & _about(series, edit)]


def without(series: Series, kind: str, mark: Mark) -> list[Edit]:
    """The edits without those of one kind about a lesion. Confirmations from before the latest visit stay."""
    own = sightings_with(series, lesion_at(series, mark))

    def is_meant(edit: Edit) -> bool:
        outdated = edit.kind == "confirm" and series.identities[-1] not in (edit.as_of, edit.at.scan)
        return edit.kind == kind and not outdated and lesion_at(series, edit.at) in own

    return [edit for edit in series.edits if not is_meant(edit)]
