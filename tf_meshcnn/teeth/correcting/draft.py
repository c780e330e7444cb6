"""A segmentation whose faces can be given to other teeth, after which it is measured again."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.winding import wound_outwards
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.finding.band import BAND_MM, band
from tf_meshcnn.teeth.finding.prepare import dental_surface
from tf_meshcnn.teeth.measuring.measure import measure_teeth
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.segment import labels_of_vertices
from tf_meshcnn.teeth.tooth import Tooth, Verdict


@dataclass(frozen=True, eq=False)
class Draft:
    """A result with its clean surface, on which paths can be traced.

    Attributes:
        result: Of a model that numbers teeth.
        surfaces: That one surface in each jaw's own frame, in millimetres and wound outwards.
        faces: For each of its faces, the scan's.
        vertices: For each of the scan's vertices, the surface's; or one past its last, on a scrap.
    """

    result: Segmentation
    surfaces: dict[str, Mesh]
    faces: np.ndarray
    vertices: np.ndarray

    @classmethod
    def of(cls, result: Segmentation) -> "Draft":
        assert result.face_labels is not None
        surface, faces = dental_surface(result.mesh)
        numbers = result.face_labels[faces]
        surfaces = {}
        for jaw, frame in result.frames.items():
            own = numbers[np.isin(numbers, fdi.ALL_NUMBERS[jaw])]
            outwards = wound_outwards(surface, numbers == own[0]) if len(own) else surface
            surfaces[jaw] = outwards.moved(frame.apply(surface.vertices))
        welded_within = 1e-9 * np.ptp(surface.vertices)
        vertices = cKDTree(surface.vertices).query(result.mesh.vertices, distance_upper_bound=welded_within)[1]
        return cls(result, surfaces, faces, vertices)

    @property
    def surface(self) -> Mesh:
        """In `result.frame`."""
        return next(iter(self.surfaces.values()))

    @property
    def numbers(self) -> np.ndarray:
        """Of the surface's faces."""
        assert self.result.face_labels is not None
        return self.result.face_labels[self.faces]

    @property
    def verdicts(self) -> dict[int, Verdict]:
        return self.result.verdicts

    def measured(self, numbers: np.ndarray, verdicts: Mapping[int, Verdict]) -> tuple[Tooth, ...]:
        """The teeth that `numbers` give the surface, which all have a verdict."""
        teeth: list[Tooth] = []
        for jaw, surface in self.surfaces.items():
            own = np.where(np.isin(numbers, fdi.ALL_NUMBERS[jaw]), numbers, 0)
            teeth += measure_teeth(surface, own, verdicts, self.result.frames[jaw])
        return tuple(teeth)

    def _margin(self, numbers: np.ndarray) -> np.ndarray:
        """The band, drawn again around the faces that have changed."""
        points = self.result.frame.apply(self.result.mesh.vertices)
        changed = cKDTree(self.surface.centres[numbers != self.numbers])
        near = np.isfinite(changed.query(points, distance_upper_bound=2 * BAND_MM)[0])
        margin = self.result.margin.copy()
        margin[near] = band(self.surface, numbers, points[near])
        return margin

    def relabelled(self, numbers: np.ndarray, verdicts: Mapping[int, Verdict]) -> "Draft":
        """With other `numbers` on the surface's faces. `verdicts` are for the teeth that are new or get a new one."""
        vertex_labels = np.append(labels_of_vertices(self.surface, numbers), 0)[self.vertices]
        face_labels = fdi.by_majority(self.result.mesh.faces, vertex_labels)
        face_labels[self.faces] = numbers
        result = replace(
            self.result,
            margin=self._margin(numbers),
            vertex_labels=vertex_labels,
            face_labels=face_labels,
            teeth=self.measured(numbers, {**self.verdicts, **verdicts}),
        )
        return replace(self, result=result)
