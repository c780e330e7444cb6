"""The files of one segmented arch."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tf_meshcnn.app.tables import write_table
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.teeth import fdi, report
from tf_meshcnn.teeth.result import Segmentation

SLICER_SCHEMA = "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
MEASURES = ("mesiodistal_mm", "buccolingual_mm", "crown_height_mm", "area_mm2", "margin_length_mm")
COLUMNS = ("number", "name", "confidence", "x", "y", "z", *MEASURES, "corrected")


def labels(result: Segmentation, name: str) -> dict[str, Any]:
    """Teeth3DS's keys and ours. A model that knows only the band gives `margin` alone."""
    margin = {"margin": result.margin.astype(int).tolist()}
    if result.vertex_labels is None or result.face_labels is None:
        return {"id_patient": name} | margin
    instance = np.zeros(49, int)
    instance[[tooth.number for tooth in result.teeth]] = np.arange(1, len(result.teeth) + 1)
    return margin | {
        "id_patient": name,
        "jaw": result.jaw,
        "labels": result.vertex_labels.tolist(),
        "instances": instance[result.vertex_labels].tolist(),
        "face_labels": result.face_labels.tolist(),
    }


def markups(result: Segmentation) -> dict[str, Any]:
    """Slicer takes a mesh file's coordinates as LPS millimetres, so curves declared the same way lie on the mesh."""
    digits = 4 + int(np.log10(result.frame.scale))
    curves = [
        {
            "type": "ClosedCurve",
            "name": str(tooth.number),
            "coordinateSystem": "LPS",
            "controlPoints": [
                {"position": point, "positionStatus": "defined"} for point in tooth.curve.round(digits).tolist()
            ],
            "display": {"glyphScale": 0.5, "pointLabelsVisibility": False},
        }
        for tooth in result.teeth
        if len(tooth.curve)
    ]
    return {"@schema": SLICER_SCHEMA, "markups": curves}


def write_result(result: Segmentation, folder: Path, name: str) -> None:
    """Write every file into an existing, empty `folder`."""
    (folder / "labels.json").write_text(json.dumps(labels(result, name), separators=(",", ":")))
    painted = Scan(result.mesh, report.vertex_colours(result) / 255, result.vertex_labels, result.face_labels)
    write_scan(folder / "labelled.ply", painted)
    (folder / "report.html").write_bytes(report.page(result, name))
    if not result.jaw:
        return
    (folder / "margins.mrk.json").write_text(json.dumps(markups(result)))
    (folder / "teeth").mkdir()
    rows = []
    for tooth in sorted(result.teeth, key=lambda tooth: tooth.number):
        write_scan(folder / "teeth" / f"{tooth.number}.stl", Scan(tooth.crown))
        np.savetxt(folder / "teeth" / f"{tooth.number}.xyz", tooth.curve, "%.9g")
        row = {"number": tooth.number, "name": fdi.name(tooth.number), "confidence": round(float(tooth.confidence), 3)}
        row |= {measure: round(getattr(tooth, measure), 2) for measure in MEASURES}
        rows.append(row | dict(zip("xyz", tooth.centre)) | {"corrected": tooth.corrected})
    write_table(folder / "teeth.csv", COLUMNS, rows)
