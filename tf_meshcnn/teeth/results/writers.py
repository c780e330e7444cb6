"""The files of one segmented scan."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tf_meshcnn.app.reading.tables import write_table
from tf_meshcnn.app.running.cores import threads
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.markups import Markup, write_markups
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.mesh.winding import is_inside_out
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.results import report
from tf_meshcnn.teeth.results.stored_result import write_arch
from tf_meshcnn.teeth.solids import closed_crowns
from tf_meshcnn.teeth.tooth import Tooth

MEASURES = ("mesiodistal_mm", "buccolingual_mm", "crown_height_mm", "area_mm2", "margin_length_mm")
COLUMNS = ("number", "name", "confidence", "x", "y", "z", *MEASURES, "corrected", "partial", "check", "confirmed")
AXES = ("mesial", "facial", "occlusal")
AXIS_MM = 7.0  # as drawn in Slicer: long enough to stand out of a molar
TEETHLAND_VERSION = "1.1"
# Each label as three characters of a JSON list. Looking them up is ten times faster than `json.dumps`.
_LISTED = np.array([f"{label:2}," for label in range(fdi.NUMBER_LIMIT)], "S3")


def _write_labels(path: Path, result: Segmentation, patient: str) -> None:
    """Teeth3DS's keys and ours. A model that knows only the band gives `margin` alone."""
    words = {"id_patient": patient}
    lists = {"margin": result.margin.astype(int)}
    if result.jaw and result.vertex_labels is not None and result.face_labels is not None:
        instance = np.zeros(fdi.NUMBER_LIMIT, int)
        instance[[tooth.number for tooth in result.teeth]] = np.arange(1, len(result.teeth) + 1)
        words["jaw"] = result.jaw
        lists["labels"] = result.vertex_labels
        lists["instances"] = instance[result.vertex_labels]
        lists["face_labels"] = result.face_labels
    entries = [f'"{key}":{json.dumps(word)}'.encode() for key, word in words.items()]
    entries += [b'"%s":[%s]' % (key.encode(), _LISTED.take(labels).tobytes()[:-1]) for key, labels in lists.items()]
    path.write_bytes(b"{%s}" % b",".join(entries))


def tooth_row(tooth: Tooth) -> dict[str, Any]:
    """A tooth's line of `teeth.csv`, by `COLUMNS`."""
    return {
        "number": tooth.number,
        "name": fdi.name(tooth.number),
        "confidence": round(float(tooth.confidence), 3),
        **dict(zip("xyz", tooth.centre)),
        **{measure: round(getattr(tooth, measure), 2) for measure in MEASURES},
        "corrected": tooth.corrected,
        "partial": tooth.partial,
        "check": " and ".join(tooth.verdict.doubts),
        "confirmed": " and ".join(tooth.verdict.chosen),
    }


def _named_landmarks(tooth: Tooth) -> Iterator[tuple[str, str | None, np.ndarray]]:
    """Each landmark's name, its class in 3DTeethLand if it has one, and its place."""
    landmarks = tooth.landmarks
    yield "mesial contact", "Mesial", landmarks.mesial
    yield "distal contact", "Distal", landmarks.distal
    yield "facial axis point", "FacialPoint", landmarks.facial
    yield "outer gum point", "OuterPoint", landmarks.outer
    yield "inner gum point", "InnerPoint", landmarks.inner
    for name, point in landmarks.cusps.items():
        yield f"{name} cusp", "Cusp", point
    for name, point in landmarks.incisal_edge.items():
        yield f"{name} incisal edge", None, point


def _teethland(result: Segmentation, name: str) -> dict[str, Any]:
    """The layout of the 3DTeethLand challenge. What it has no class for is under our own key, `teeth`."""
    objects = [
        {
            "key": f"{tooth.number} {label}",
            "class": kind,
            "coord": point.tolist(),
            "score": round(float(tooth.confidence), 3),
            "instance_id": instance,
            "fdi": tooth.number,
        }
        for instance, tooth in enumerate(result.teeth, 1)
        for label, kind, point in _named_landmarks(tooth)
        if kind
    ]
    teeth = [
        {
            "fdi": tooth.number,
            "centre": tooth.centre.tolist(),
            "axes": dict(zip(AXES, tooth.axes.tolist())),
            "incisal_edge": [point.tolist() for point in tooth.landmarks.incisal_edge.values()],
            "partial": tooth.partial,
        }
        for tooth in result.teeth
    ]
    return {"version": TEETHLAND_VERSION, "description": "landmarks", "key": name, "objects": objects, "teeth": teeth}


def _write_markups(result: Segmentation, folder: Path, space: str | None) -> None:
    files: dict[str, list[Markup]] = {"margins": [], "landmarks": [], "axes": []}
    for tooth in result.teeth:
        labels, _, points = zip(*_named_landmarks(tooth))
        files["margins"].append(Markup("ClosedCurve", str(tooth.number), tooth.curve))
        files["landmarks"].append(Markup("Fiducial", f"{tooth.number} landmarks", np.array(points), labels))
        for name, end in zip(AXES, tooth.centre + tooth.axes * AXIS_MM / result.frame.scale):
            files["axes"].append(Markup("Line", f"{tooth.number} {name}", np.array([tooth.centre, end])))
    for name, markups in files.items():
        write_markups(folder / f"{name}.mrk.json", markups, space=space, mm_per_unit=result.frame.scale)


def _gum(result: Segmentation) -> Mesh:
    """The scan's faces that are on no tooth, wound outwards as the crowns are."""
    gum = result.mesh.subset(np.flatnonzero(result.face_labels == 0))
    if not result.teeth or result.face_labels is None:
        return gum
    inside_out = is_inside_out(result.mesh, result.face_labels == result.teeth[0].number)
    return gum.flipped() if inside_out else gum


def _write_meshes(result: Segmentation, folder: Path, space: str | None) -> None:
    (folder / "teeth").mkdir()
    for tooth in result.teeth:
        write_scan(folder / "teeth" / f"{tooth.number}.stl", Scan(tooth.crown, space=space))
        lines = "%.9g %.9g %.9g\n" * len(tooth.curve) % tuple(tooth.curve.ravel().tolist())
        (folder / "teeth" / f"{tooth.number}.xyz").write_text(lines)
    if len((gum := _gum(result)).faces):
        write_scan(folder / "gum.stl", Scan(gum, space=space))


def _write_solids(result: Segmentation, folder: Path, space: str | None) -> None:
    (folder / "solids").mkdir()
    for number, solid in closed_crowns(result.teeth).items():
        write_scan(folder / "solids" / f"{number}.stl", Scan(solid, space=space))


def _write_whole_scan(result: Segmentation, folder: Path, name: str, space: str | None, patient: str) -> None:
    _write_labels(folder / "labels.json", result, patient)
    colours = report.vertex_colours(result) / 255
    painted = Scan(result.mesh, colours, result.vertex_labels, result.face_labels, space=space)
    write_scan(folder / "labelled.ply", painted)
    (folder / "report.html").write_bytes(report.page(result, name).html())
    if result.jaw:
        _write_meshes(result, folder, space)


def _write_teeth(result: Segmentation, folder: Path, name: str, space: str | None) -> None:
    write_table(folder / "teeth.csv", COLUMNS, map(tooth_row, sorted(result.teeth, key=lambda tooth: tooth.number)))
    (folder / "landmarks.json").write_text(json.dumps(_teethland(result, name)))
    write_arch(result, folder)
    _write_markups(result, folder, space)
    _write_solids(result, folder, space)


def write_result(
    result: Segmentation, folder: Path, name: str, space: str | None = None, patient: str | None = None
) -> None:
    """Write every file of a result.

    Args:
        result: One jaw or both. That of a model which knows only the band has no teeth, and fewer files.
        folder: An existing, empty folder.
        name: The scan's, for the report's title.
        space: The `Scan.space` that its file declares, which every mesh and markup then declares too.
        patient: The `id_patient` of `labels.json`, if it is not `name`.
    """
    with threads(1) as beside:  # large arrays leave the interpreter free for the many small steps of the teeth
        whole = beside.submit(_write_whole_scan, result, folder, name, space, patient or name)
        if result.jaw:
            _write_teeth(result, folder, name, space)
        whole.result()
