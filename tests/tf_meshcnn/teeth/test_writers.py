import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from experiments.labelled_crowns import is_watertight
from tests import samples
from tests.labelled_teeth import UPRIGHT, segmentation, set_up
from tf_meshcnn.mesh.files import read_scan
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.teeth.results import report
from tf_meshcnn.teeth.results.writers import write_result


@pytest.fixture(scope="module")
def written(arch, tmp_path_factory):
    """An upper set-up over a scanned lower arch with a milk molar, from a file that declares RAS."""
    upper = set_up("upper")[0]
    above = Frame(Rotation.from_euler("y", 180, degrees=True).as_matrix(), np.array([0, 0, 20.0]))
    lower = arch[0], np.where(arch[1] == 45, 85, arch[1]), UPRIGHT
    result = segmentation("both", (upper.mesh, upper.numbers, above), lower)
    folder = tmp_path_factory.mktemp("result")
    write_result(result, folder, "scan", "RAS", 'P "7"')
    return result, folder


def test_labels_table_and_report_hold_both_jaws_and_the_milk_tooth(written):
    result, folder = written
    labels = json.loads((folder / "labels.json").read_text())
    assert (labels["id_patient"], labels["jaw"]) == ('P "7"', "both")
    assert labels["labels"] == result.vertex_labels.tolist() and labels["face_labels"] == result.face_labels.tolist()
    assert labels["margin"] == result.margin.tolist() and set(labels["instances"]) == set(range(28))
    rows = samples.rows(folder / "teeth.csv")
    assert len(rows) == 27 and (rows[-1]["number"], rows[-1]["name"]) == ("85", "lower right second milk molar")
    assert report.summary(result) == "Both jaws, 27 teeth, not whole 85"
    assert "lower right second milk molar" in (folder / "report.html").read_text("utf-8")


def test_crowns_and_gum_make_up_the_scan_and_solids_are_closed(written):
    result, folder = written
    parts = [read_scan(path).mesh for path in (folder / "gum.stl", *(folder / "teeth").glob("*.stl"))]
    assert sum(len(part.faces) for part in parts) == len(result.mesh.faces)
    assert len(parts[0].faces) == np.sum(result.face_labels == 0)
    for tooth in result.teeth:
        solid = read_scan(folder / "solids" / f"{tooth.number}.stl").mesh
        assert is_watertight(solid) and np.linalg.norm(solid.vertices.mean(0) - tooth.centre) < 3


def test_every_mesh_and_markup_declares_the_scans_space(written):
    _, folder = written
    assert {read_scan(path).space for path in (folder / "labelled.ply", *folder.rglob("*.stl"))} == {"RAS"}
    files = [json.loads(path.read_text()) for path in folder.glob("*.mrk.json")]
    assert len(files) == 3 and {node["coordinateSystem"] for file in files for node in file["markups"]} == {"RAS"}


def test_landmarks_are_the_same_points_in_both_layouts(written):
    result, folder = written
    content = json.loads((folder / "landmarks.json").read_text())
    objects = content["objects"]
    assert (content["version"], content["description"], content["key"]) == ("1.1", "landmarks", "scan")
    assert len({each["key"] for each in objects}) == len(objects)
    cusps = sum(len(tooth.landmarks.cusps) for tooth in result.teeth)
    one_each = dict.fromkeys(("Mesial", "Distal", "FacialPoint", "OuterPoint", "InnerPoint"), 27)
    assert Counter(each["class"] for each in objects) == one_each | {"Cusp": cusps}

    nodes = json.loads((folder / "landmarks.mrk.json").read_text())["markups"]
    slicer = {
        f"{node['name'][:2]} {point['label']}": point["position"] for node in nodes for point in node["controlPoints"]
    }
    for each in objects:
        np.testing.assert_allclose(slicer[each["key"]], each["coord"], atol=1e-4)
    lines = {
        node["name"]: node["controlPoints"] for node in json.loads((folder / "axes.mrk.json").read_text())["markups"]
    }
    for tooth in result.teeth:
        np.testing.assert_allclose(slicer[f"{tooth.number} mesial contact"], tooth.landmarks.mesial, atol=1e-4)
        start, end = (point["position"] for point in lines[f"{tooth.number} occlusal"])
        assert (end[2] - start[2]) * (-1 if tooth.number < 30 else 1) > 6


def test_the_gum_of_an_inside_out_scan_faces_outwards_and_no_gum_gives_no_file(arch, tmp_path):
    result = segmentation("lower", (*arch, UPRIGHT))
    write_result(replace(result, mesh=result.mesh.flipped()), tmp_path, "scan")
    assert read_scan(tmp_path / "gum.stl").mesh.area_vectors.sum(0)[2] > 0

    made = set_up("lower")[0]
    loose = made.numbers > 0
    (folder := tmp_path / "loose").mkdir()
    write_result(segmentation("lower", (made.mesh.subset(loose), made.numbers[loose], UPRIGHT)), folder, "scan")
    assert not (folder / "gum.stl").exists() and len(list((folder / "solids").iterdir())) == 14
