"""The main job: a dental scan to its teeth."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.special import log_expit, logit

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.mesh.units import MM_PER_UNIT
from tf_meshcnn.teeth import fdi, refine
from tf_meshcnn.teeth.band import BAND_MM, boundary_distance
from tf_meshcnn.teeth.instances import Instances, find_instances, memberships
from tf_meshcnn.teeth.measure import measure_teeth
from tf_meshcnn.teeth.prepare import candidate_units, coarse_mesh, surface_of
from tf_meshcnn.teeth.result import Segmentation

if TYPE_CHECKING:
    from tf_meshcnn.predictor import Predictor

NATS_PER_MM = 40.0  # how much the final boundaries count for the band, beside the network's own logit
AGREEMENT_MM, FEWEST_TEETH = 1.5, 2
LEAST_AGREEMENT = 0.68  # validation arches score over 0.85; bodies, heads and bumpy spheres under this


@dataclass(frozen=True, eq=False)
class Sighting:
    """The network's view of a scan in one unit. `coarse` and the votes are in the arch's frame."""

    units: str
    frame: Frame
    inside_out: bool
    coarse: Mesh
    outputs: dict[str, np.ndarray]
    teeth: Instances | None = None
    agreement: float = 1.0


def _logit(chances: np.ndarray) -> np.ndarray:
    return logit(chances.astype(float).clip(1e-7, 1 - 1e-7))


def look(surface: Mesh, units: str, predictor: "Predictor") -> Sighting:
    to_mm = Frame(np.eye(3), surface.vertices.mean(0), MM_PER_UNIT[units])
    coarse = coarse_mesh(surface.moved(to_mm.apply(surface.vertices)))
    outputs = predictor(coarse)
    turn = Frame.nearest(outputs["rotation"], outputs["origin"])
    seen = Sighting(
        units, to_mm.then(turn), bool(outputs["inside_out"]), coarse.moved(turn.apply(coarse.vertices)), outputs
    )
    if not predictor.teeth:
        return seen
    outputs["centre"], on_tooth = turn.apply(outputs["centre"]), outputs["tooth"] > 0.5
    votes, areas = outputs["centre"][on_tooth], coarse.vertex_areas[on_tooth]
    teeth = find_instances(votes, outputs["slot"][on_tooth], areas)
    if len(teeth.slots) < FEWEST_TEETH:
        return replace(seen, agreement=0.0)
    # On a real arch nearly every vertex of a crown points at the same centre. On anything else the votes scatter.
    united = np.average(cKDTree(teeth.centres).query(votes)[0] < AGREEMENT_MM, None, areas)
    return replace(seen, teeth=teeth, agreement=float(united * (1 + teeth.certainty.mean()) / 2))


def recognise(surface: Mesh, units: str | None, predictor: "Predictor") -> Sighting:
    """Look at the scan in each unit that gives it an arch's size, until it shows teeth."""
    for name in candidate_units(surface, units):
        if (seen := look(surface, name, predictor)).agreement >= LEAST_AGREEMENT:
            return seen
    raise InputError("not a dental arch: no row of teeth was found on it")


def label_faces(fine: Mesh, seen: Sighting, coarse: Surface) -> tuple[np.ndarray, np.ndarray]:
    """Each face's tooth, from 1 with 0 for gum; and how sharp each tooth's outline is, from 0 to 1."""
    assert seen.teeth is not None
    shares = memberships(seen.teeth, seen.outputs["centre"], seen.outputs["slot"])
    scores = coarse.transfer(np.c_[_logit(seen.outputs["tooth"]), shares].astype("f4"), fine.centres)
    scores[:, 1:] += log_expit(scores[:, :1]) - np.log(np.exp(scores[:, 1:]).sum(1, keepdims=True) + 1e-30)
    scores[:, 0] = log_expit(-scores[:, 0])
    labels = refine.without_islands(fine, refine.follow_creases(fine, scores))
    count, own = scores.shape[1], np.exp(scores[np.arange(len(labels)), labels])
    expected = fine.areas.astype("f4") @ np.exp(scores) + np.bincount(labels, fine.areas, count)
    return labels, (2 * np.bincount(labels, own * fine.areas, count) / np.maximum(expected, 1e-9))[1:]


def _on_scan(scan: Mesh, surface: Mesh, per_vertex: np.ndarray) -> np.ndarray:
    """Values (n, c) of the cleaned surface's vertices, for the scan's own; zero on the scraps that were dropped."""
    if np.array_equal(scan.vertices, surface.vertices):
        return per_vertex
    nearest = cKDTree(surface.vertices).query(scan.vertices, distance_upper_bound=1e-9 * np.ptp(surface.vertices))[1]
    return np.vstack([per_vertex, np.zeros_like(per_vertex[:1])])[nearest]


def _vertex_labels(mesh: Mesh, face_labels: np.ndarray) -> np.ndarray:
    """The label that most of each vertex's faces have."""
    chosen = sparse.csr_array((1 + mesh.areas * 1e-3, face_labels, np.arange(len(face_labels) + 1)))
    return (mesh.incidence @ chosen).toarray().argmax(1)


def segment(scan: Mesh, predictor: "Predictor", *, jaw: str | None = None, units: str | None = None) -> Segmentation:
    """Find the teeth on a scan in any pose. `jaw` and `units` override what is inferred."""
    surface, source = surface_of(scan)
    seen = recognise(surface, units, predictor)
    fine = surface.moved(seen.frame.apply(surface.vertices))
    fine, coarse = (fine.flipped(), seen.coarse.flipped()) if seen.inside_out else (fine, seen.coarse)
    search = Surface(coarse)
    margin = search.transfer(_logit(seen.outputs["margin"]), fine.vertices)
    if seen.teeth is None:
        return Segmentation(scan, seen.units, seen.frame, _on_scan(scan, surface, np.c_[margin > 0])[:, 0], coarse)

    labels, sharpness = label_faces(fine, seen, search)
    jaw = jaw or ("upper" if np.average(seen.outputs["upper"], weights=seen.outputs["tooth"]) > 0.5 else "lower")
    numbers = np.r_[0, fdi.NUMBERS[jaw][seen.teeth.slots]]
    teeth = measure_teeth(fine, numbers[labels], dict(zip(numbers[1:], seen.teeth.certainty * sharpness)), seen.frame)
    margin += NATS_PER_MM * (BAND_MM - boundary_distance(fine, labels, fine.vertices))
    vertex_labels, in_band = _on_scan(scan, surface, np.c_[numbers[_vertex_labels(fine, labels)], margin > 0]).T
    face_labels = fdi.by_majority(scan.faces, vertex_labels)
    face_labels[source] = numbers[labels]
    return Segmentation(scan, seen.units, seen.frame, in_band > 0, coarse, jaw, vertex_labels, face_labels, teeth)
