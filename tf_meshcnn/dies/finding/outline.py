"""Which ridge is meant: the rough outline of the preparation, from the region network."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from tf_meshcnn.dies.insertion import insertion_axis, top_of
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.prepare import Die, coarse_mesh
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
LEAST_RECOGNITION = 0.5  # below this, not even a person's click makes it a preparation
RECOGNISED = 0.75  # a less likely preparation is only pointed out, until a person asks for it
VIEW_VERTICES = (1900, 1650, 1450, 1250, 1100)  # each network errs differently on each simplification of a die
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

    @property
    def top(self) -> np.ndarray:
        """The point of the preparation that is nearest to the middle of its upper half."""
        return top_of(self.surface, self.axis)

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


def views_of(die: Die, model: FinishLineModel) -> tuple[Mesh, np.ndarray]:
    """The finest coarse mesh, and on its vertices the logits (views, n) that each member gives for each."""
    meshes = [coarse_mesh(die.mesh, VIEW_VERTICES[0])]
    logits = [model.regions(meshes[0]).T]
    for vertices in VIEW_VERTICES[1:]:
        meshes.append(simplify(meshes[-1], vertices))
        logits.append(Surface(meshes[-1]).transfer(model.regions(meshes[-1]).T, meshes[0].vertices))
    return meshes[0], np.hstack(logits).T


def outlines(coarse: Mesh, views: np.ndarray) -> list[RoughLine]:
    """Every preparation that the network recognises in the `views_of` a die."""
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
            alone = np.where(own, logits, -np.abs(logits))  # a prepared neighbour lies outside this line
            found.append(RoughLine(line, insertion_axis(surface), recognition, surface, Surface(coarse), alone, own))
    return found
