"""The main job: a dental scan to its teeth."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.special import log_expit, logit

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.cores import threads
from tf_meshcnn.mesh.core import Mesh, any_column
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.predictor import Predictor
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.finding import refine
from tf_meshcnn.teeth.finding.band import BAND_MM, boundary_distance
from tf_meshcnn.teeth.finding.instances import memberships
from tf_meshcnn.teeth.finding.jaws import find_jaws
from tf_meshcnn.teeth.finding.prepare import dental_surface
from tf_meshcnn.teeth.finding.sighting import Sighting
from tf_meshcnn.teeth.measuring.measure import measure_teeth
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.tooth import Tooth, Verdict

NATS_PER_MM = 40.0  # how much the final boundaries count for the band, beside the network's own logit
SHARP_ENOUGH = 0.93  # nearly all well cut validation teeth are sharper


@dataclass(frozen=True, eq=False)
class _Arch:
    """One jaw at full resolution. `numbers` follow its `faces` of the surface, and `in_band` their vertices."""

    faces: np.ndarray
    frame: Frame
    in_band: np.ndarray
    numbers: np.ndarray
    teeth: tuple[Tooth, ...] = ()


def _logit(chances: np.ndarray) -> np.ndarray:
    return logit(chances.astype(float).clip(1e-7, 1 - 1e-7))


def _cut_faces(fine: Mesh, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each face's crown, from 1 with 0 for gum; and how sharp each crown's outline is, from 0 to 1.

    scores: for each face, the logit of a tooth and then the memberships of the crowns.
    """
    scores[:, 1:] += log_expit(scores[:, :1]) - np.log(np.exp(scores[:, 1:]).sum(1, keepdims=True) + 1e-30)
    scores[:, 0] = log_expit(-scores[:, 0])
    labels = refine.without_islands(fine, refine.follow_creases(fine, scores))
    count = scores.shape[1]
    own = np.exp(scores[np.arange(len(labels)), labels])
    expected = fine.areas.astype("f4") @ np.exp(scores) + np.bincount(labels, fine.areas, count)
    return labels, (2 * np.bincount(labels, own * fine.areas, count) / np.maximum(expected, 1e-9))[1:]


def _band(fine: Mesh, numbers: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The vertices near a boundary. The network's own `logits` for the band decide close calls."""
    return logits + NATS_PER_MM * (BAND_MM - boundary_distance(fine, numbers, fine.vertices)) > 0


def _measure(fine: Mesh, numbers: np.ndarray, sharpness: np.ndarray, seen: Sighting, frame: Frame) -> tuple[Tooth, ...]:
    """An outline is sound if it holds one crown and is sharp."""
    assert seen.numbering is not None and seen.evidence is not None
    sound = seen.evidence.sound * np.minimum(sharpness / SHARP_ENOUGH, 1) ** 2
    verdicts = map(Verdict, seen.numbering.certainty.tolist(), sound.tolist())
    return measure_teeth(fine, numbers, dict(zip(seen.numbering.numbers.tolist(), verdicts)), frame)


def _unnumbered(seen: Sighting, to_mm: Frame) -> list[np.ndarray]:
    """In the scan's frame, the centres of the sound crowns that got no number."""
    if seen.numbering is None or seen.evidence is None:
        return []
    whole = (seen.evidence.sound > 0.5) & (seen.evidence.areas_mm2 > fdi.WHOLE_CROWN_MM2)
    return list(to_mm.then(seen.frame).undo(seen.evidence.centres[whole & (seen.numbering.numbers == 0)]))


def _outline_set_up(seen: Sighting, turn: Frame, to_mm: Frame) -> _Arch:
    """Each shell is a tooth, with the part that is sunk in the gum."""
    whole = seen.part.whole
    assert whole is not None and whole.shells is not None and seen.numbering is not None
    fine = whole.mesh.moved(seen.frame.then(turn).apply(whole.mesh.vertices))
    frame = to_mm.then(seen.frame).then(turn)
    of_shell = np.zeros(whole.shells.max() + 1, int)
    of_shell[seen.shells] = seen.numbering.numbers
    teeth = _measure(fine, of_shell[whole.shells], np.ones(len(seen.numbering.numbers)), seen, frame)
    curves = cKDTree(frame.apply(np.vstack([tooth.curve for tooth in teeth])))
    in_band = curves.query(fine.vertices, distance_upper_bound=BAND_MM)[0] < BAND_MM
    return _Arch(whole.faces, frame, in_band, of_shell[whole.shells], teeth)


def _outline(seen: Sighting, to_mm: Frame) -> _Arch:
    """Carry a sighting over to the full mesh, in the frame that its numbers give, and measure its teeth."""
    turn = seen.by_its_numbers() if seen.numbering else Frame(np.eye(3), np.zeros(3))
    if seen.shells is not None:
        return _outline_set_up(seen, turn, to_mm)
    fine = seen.part.mesh.flipped() if seen.inside_out else seen.part.mesh
    frame = to_mm.then(seen.frame).then(turn)
    coarse = Surface(seen.coarse.moved(seen.frame.undo(seen.coarse.vertices)))
    margin = _logit(seen.outputs["margin"])
    if seen.numbering is None:
        return _Arch(seen.part.faces, frame, coarse.transfer(margin, fine.vertices) > 0, np.zeros(len(fine.faces), int))

    known = np.c_[margin, _logit(seen.outputs["tooth"]), memberships(seen.crowns, seen.outputs)]
    at_vertices, at_centres = refine.onto_fine_mesh(known.astype("f4"), coarse, fine)
    labels, sharpness = _cut_faces(fine, at_centres[:, 1:])
    numbers = np.r_[0, seen.numbering.numbers][labels]
    placed = fine.moved(seen.frame.then(turn).apply(fine.vertices))
    with threads(1) as beside:
        in_band = beside.submit(_band, fine, numbers, at_vertices[:, 0])
        teeth = _measure(placed, numbers, sharpness, seen, frame)
        return _Arch(seen.part.faces, frame, in_band.result(), numbers, teeth)


def _surface_labels(surface: Mesh, arches: list[_Arch]) -> tuple[np.ndarray, np.ndarray]:
    """Over the whole surface, each face's number and whether each vertex is in the band."""
    numbers = np.zeros(len(surface.faces), int)
    in_band = np.zeros(len(surface.vertices), bool)
    for arch in arches:
        numbers[arch.faces] = arch.numbers
        used = np.zeros(len(in_band), bool)
        used[surface.faces.take(arch.faces, axis=0)] = True
        in_band[used] = arch.in_band
    return numbers, in_band


def on_scan(scan: Mesh, surface: Mesh, per_vertex: np.ndarray) -> np.ndarray:
    """Values (n, c) of the cleaned surface's vertices, for the scan's own; zero on the scraps that were dropped."""
    if np.array_equal(scan.vertices, surface.vertices):
        return per_vertex
    nearest = cKDTree(surface.vertices).query(scan.vertices, distance_upper_bound=1e-9 * np.ptp(surface.vertices))[1]
    return np.vstack([per_vertex, np.zeros_like(per_vertex[:1])])[nearest]


def labels_of_vertices(mesh: Mesh, face_labels: np.ndarray) -> np.ndarray:
    """The label that most of each vertex's faces have; the larger faces settle a tie."""
    corners = face_labels.repeat(3)
    labels = np.zeros(len(mesh.vertices), int)
    labels[mesh.faces.ravel()] = corners
    disputed = np.zeros(len(labels), bool)
    disputed[mesh.faces.ravel()[labels[mesh.faces.ravel()] != corners]] = True
    border = np.flatnonzero(any_column(disputed.take(mesh.faces)))
    if len(border):
        areas = Mesh(mesh.vertices, mesh.faces[border]).areas
        weights = (1 + 1e-3 * areas / max(areas.max(), 1e-300)).repeat(3)
        votes = sparse.csr_array((weights, (mesh.faces[border].ravel(), face_labels[border].repeat(3))))
        labels[disputed] = votes[np.flatnonzero(disputed)].toarray().argmax(1)
    return labels


def segment(
    scan: Mesh, predictor: Predictor, *, jaw: str | None = None, units: str | None = None, name: str = ""
) -> Segmentation:
    """Find, number and measure the teeth on a scan.

    Args:
        scan: One jaw, a part of one, or both as separate surfaces; in any pose, unit and winding.
        predictor: The models.
        jaw: "upper" or "lower", to override what is inferred.
        units: "mm", "cm", "m" or "in", to override what is inferred.
        name: The file's name. A jaw word in it is evidence, which clear shapes overrule.

    Returns:
        Labels for the scan's own vertices and faces, and its teeth.

    Raises:
        InputError: It shows no row of teeth, or more than a pair of jaws. The message says what was seen.
    """
    if jaw not in (None, *fdi.JAWS):
        raise InputError(f"must be upper or lower, not {jaw!r}", "--jaw")
    surface, source = dental_surface(scan)
    jaws = find_jaws(surface, predictor, jaw=jaw, units=units, name=Path(name).stem)
    arches = [_outline(seen, jaws.to_mm) for seen in jaws.sightings]
    numbers, in_band = _surface_labels(surface, arches)
    vertex_labels, in_band = on_scan(scan, surface, np.c_[labels_of_vertices(surface, numbers), in_band]).T
    frame = arches[0].frame
    if not predictor.teeth:
        return Segmentation(scan, jaws.units, frame, in_band > 0)
    face_labels = fdi.by_majority(scan.faces, vertex_labels)
    face_labels[source] = numbers
    frames = {seen.numbering.jaw: arch.frame for seen, arch in zip(jaws.sightings, arches) if seen.numbering}
    teeth = tuple(tooth for arch in arches for tooth in arch.teeth)
    jaw = "both" if len(frames) > 1 else next(iter(frames))
    unnumbered = tuple(centre for seen in jaws.sightings for centre in _unnumbered(seen, jaws.to_mm))
    return Segmentation(
        scan, jaws.units, frame, in_band > 0, jaw, vertex_labels, face_labels, teeth, frames, unnumbered=unnumbered
    )
