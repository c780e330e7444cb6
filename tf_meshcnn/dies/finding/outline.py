"""Which ridge is meant: the rough outline of the preparation, from the region network."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.dies.measuring.insertion import insertion_axis
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.prepare import NEAR_ENOUGH_MM, Die, coarse_mesh
from tf_meshcnn.dies.sections import SAMPLE_MM, Sections
from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.clipping import clipped
from tf_meshcnn.mesh.core import Mesh, components
from tf_meshcnn.mesh.curves import length, rim_curve
from tf_meshcnn.mesh.simplify import simplify
from tf_meshcnn.mesh.surface import Surface

SMALLEST_MM2 = 25.0  # the smallest public preparation, a lateral incisor, has 57 mm²
SHORTEST_LINE_MM = 10.0
CORE_MM = 1.0  # nearer the line than this, a probability says where the line is and not whether there is one
LEAST_RECOGNITION = 0.75
VIEW_VERTICES = (1900, 1650, 1450, 1250, 1100)  # the network errs differently on each simplification of a die
VOTE_MM = 1.0  # the length of a section that counts as one verdict of the network
SURE_LOGIT = 5.0  # no one view may outvote the others


@dataclass(frozen=True, eq=False)
class RoughLine:
    """`line` is a few tenths of a millimetre from the finish line, and `axis` near the insertion axis.

    `recognition` is the mean probability, away from that line, that the `surface` within it is a preparation.
    `logits` are the network's, on the vertices of the whole `coarse` mesh, of which it holds those in `own`.
    """

    line: np.ndarray
    axis: np.ndarray
    recognition: float
    surface: Mesh
    coarse: Surface
    logits: np.ndarray
    own: np.ndarray

    def prior(self, sections: Sections) -> np.ndarray:
        """(s, w): the log-probability, but for a constant, that a section is on the preparation up to each sample."""
        logits = self.coarse.transfer(self.logits, sections.points.reshape(-1, 3)).reshape(sections.slopes.shape)
        return (logits.cumsum(1) - logits / 2) * SAMPLE_MM / VOTE_MM

    def line_at(self, logit: float) -> np.ndarray:
        """The outline as it would be with another threshold: wider for a lower one, where the network is unsure."""
        coarse = self.coarse.mesh
        pieces = _pieces(coarse, self.logits - logit)
        held = np.bincount(pieces, coarse.vertex_areas * self.own * (self.logits > logit))
        if held.max() < SMALLEST_MM2:
            return self.line
        line = _region(coarse, self.logits - logit, pieces == held.argmax())[1]
        return line if len(line) else self.line


def _pieces(coarse: Mesh, logits: np.ndarray) -> np.ndarray:
    """Each vertex's connected piece. One with a negative logit is a piece by itself."""
    return components(coarse.edges[(logits > 0)[coarse.edges].all(1)], len(logits))


def _region(coarse: Mesh, logits: np.ndarray, own: np.ndarray) -> tuple[Mesh, np.ndarray]:
    """The surface of the piece whose vertices are `own`, and its anticlockwise border: empty if that is too short."""
    surface = clipped(coarse, np.where(own, logits, -np.abs(logits)))
    line = rim_curve(surface)
    if length(line) < SHORTEST_LINE_MM:
        return surface, line[:0]
    return surface, line if curves.axis_of(line) @ surface.area_vectors.sum(0) > 0 else line[::-1]


def _views(die: Die, model: FinishLineModel) -> tuple[Mesh, np.ndarray]:
    """The finest coarse mesh, and on its vertices the logits (views, n) that the network gives for each."""
    meshes = [coarse_mesh(die.mesh, VIEW_VERTICES[0])]
    logits = [model.region(meshes[0])]
    for vertices in VIEW_VERTICES[1:]:
        meshes.append(simplify(meshes[-1], vertices))
        logits.append(Surface(meshes[-1]).transfer(model.region(meshes[-1]), meshes[0].vertices))
    return meshes[0], np.array(logits)


def outlines(die: Die, model: FinishLineModel) -> list[RoughLine]:
    """Every preparation that the network recognises."""
    coarse, views = _views(die, model)
    logits = views.clip(-SURE_LOGIT, SURE_LOGIT).mean(0)
    piece = _pieces(coarse, logits)
    found = []
    for number in np.flatnonzero(np.bincount(piece, coarse.vertex_areas * (logits > 0)) > SMALLEST_MM2):
        own = piece == number
        surface, line = _region(coarse, logits, own)
        if not len(line):
            continue
        core = curves.distances_to(line, coarse.vertices[own], CORE_MM) == CORE_MM
        areas = coarse.vertex_areas[own] * core
        recognition = float(areas @ expit(logits[own]) / max(areas.sum(), 1.0))
        if recognition >= LEAST_RECOGNITION:
            found.append(RoughLine(line, insertion_axis(surface), recognition, surface, Surface(coarse), logits, own))
    return found


def _top(outline: RoughLine, die: Die) -> str:
    """A point on the preparation, as --near takes it."""
    vertices = outline.surface.vertices
    return ",".join(f"{value:.5g}" for value in vertices[(vertices @ outline.axis).argmax()] / die.mm_per_unit)


def the_outline(die: Die, model: FinishLineModel) -> RoughLine:
    """The one preparation of a die, or the one at its `near_mm`.

    Raises:
        InputError: if there is none, or there are several and no point chooses.
    """
    found = outlines(die, model)
    choices = " or ".join(f"--near={_top(outline, die)}" for outline in found)
    if die.near_mm is None:
        if not found:
            raise InputError(
                "no prepared tooth was found; give a die, or --near=x,y,z on a preparation in a larger scan"
            )
        if len(found) > 1:
            raise InputError(f"it has {len(found)} preparations; choose one with {choices}")
        return found[0]

    gaps = [Surface(outline.surface).closest(die.near_mm[None]).distances[0] for outline in found]
    if min(gaps, default=np.inf) > NEAR_ENOUGH_MM:
        way_out = f"there is one at {choices}" if found else "give a point on the preparation"
        raise InputError(f"no prepared tooth was found at --near; {way_out}")
    return found[int(np.argmin(gaps))]
