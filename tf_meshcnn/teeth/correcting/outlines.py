"""A tooth whose shape a person has set, as points on the scan. It holds whatever a model makes of that place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.teeth.correcting.draft import Draft
from tf_meshcnn.teeth.correcting.strokes import border_of, pieces
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.tooth import Verdict

SAME_EDGE_MM = 1e-4  # points are stored ten times as finely
SAME_AREA = 0.05  # as a share; an outline that has a gap holds far more
REPLACED_FROM = 0.25  # of the smaller one's area: a model's tooth that shares more with an outline is that tooth


@dataclass(frozen=True)
class DrawnCrown:
    """Points are in the scan's own frame and units.

    Attributes:
        number: The FDI number, or 0 for a tooth that was made gum.
        verdict: A neighbour whose border was moved keeps the one that it had.
        border: The middles of the edges around it.
        inside: A point in each of its pieces.
        area_mm2: By which a damaged outline is noticed.
    """

    number: int
    verdict: Verdict
    border: list[list[float]]
    inside: list[list[float]]
    area_mm2: float


def _edge_middles(draft: Draft) -> np.ndarray:
    surface = draft.surface
    start, end = surface.sides[surface.twins[:, 0]].T
    return (surface.vertices.take(start, axis=0) + surface.vertices.take(end, axis=0)) / 2


def _pieces_within(draft: Draft, border_mm: np.ndarray) -> np.ndarray:
    gaps = cKDTree(border_mm).query(_edge_middles(draft), distance_upper_bound=SAME_EDGE_MM)[0]
    return pieces(draft.surface, np.isfinite(gaps))


def outline_of(draft: Draft, number: int) -> DrawnCrown:
    """The outline of one of a draft's teeth."""
    frame = draft.result.frame
    digits = 5 + int(np.ceil(np.log10(frame.scale)))
    own = draft.numbers == number
    border_mm = _edge_middles(draft)[border_of(draft.surface, own)]
    first_faces = np.unique(_pieces_within(draft, border_mm)[own], return_index=True)[1]
    return DrawnCrown(
        number=number,
        verdict=draft.verdicts[number],
        border=frame.undo(border_mm).round(digits).tolist(),
        inside=frame.undo(draft.surface.centres[own][first_faces]).round(digits).tolist(),
        area_mm2=round(float(draft.surface.areas[own].sum()), 3),
    )


def faces_within(draft: Draft, outline: DrawnCrown) -> np.ndarray:
    """A mask of the surface's faces. Raises `InputError` if the outline does not close on this surface."""
    frame = draft.result.frame
    piece = _pieces_within(draft, frame.apply(np.reshape(outline.border, (-1, 3))))
    gaps, points = cKDTree(frame.apply(np.array(outline.inside))).query(draft.surface.centres, distance_upper_bound=1)
    seeds = [np.where(points == point, gaps, np.inf).argmin() for point in range(len(outline.inside))]
    within = np.isin(piece, piece[seeds])
    if not np.isclose(draft.surface.areas[within].sum(), outline.area_mm2, rtol=SAME_AREA):
        raise InputError(f"the corrected outline of {outline.number} no longer fits the scan; give another --out")
    return within


def replaced_by(draft: Draft, regions: Sequence[np.ndarray]) -> list[int]:
    """The numbers of the teeth whose place some masks of faces take."""
    numbers = draft.numbers
    areas = np.bincount(numbers, draft.surface.areas)
    replaced = np.zeros(len(areas), bool)
    for region in regions:
        shared = np.bincount(numbers, draft.surface.areas * region)
        replaced |= shared > REPLACED_FROM * np.minimum(areas, shared.sum())
    return (np.flatnonzero(replaced[1:]) + 1).tolist()


def with_author(outline: DrawnCrown, model: Draft, region: np.ndarray) -> DrawnCrown:
    """Where it was not recorded who numbered a crown: the model, if it gives that number there, and else a person."""
    if outline.verdict.number_by != "unrecorded":
        return outline
    if outline.number and outline.number in replaced_by(model, [region]):
        verdict = replace(outline.verdict, number=model.verdicts[outline.number].number, number_by="model")
        return replace(outline, verdict=verdict)
    return replace(outline, verdict=outline.verdict.number_chosen())


def painted(
    draft: Draft, rest: Segmentation, outlines: Sequence[DrawnCrown], regions: Sequence[np.ndarray]
) -> Segmentation:
    """A draft's scan with the `rest` of its teeth, and with each outline's number on its region, a mask of faces."""
    others = replace(draft, result=rest)
    numbers = others.numbers
    for outline, region in zip(outlines, regions):
        if outline.number:
            numbers[region] = outline.number
    verdicts = {outline.number: outline.verdict for outline in outlines}
    return draft.relabelled(numbers, others.verdicts | verdicts).result
