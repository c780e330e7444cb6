import json
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.samples import plane
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import join
from tf_meshcnn.mesh.files import read_scan, write_scan
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.teeth.data.conventions import as_fdi
from tf_meshcnn.teeth.data.labelled import read_labelled
from tf_meshcnn.teeth.file_names import jaw_in_name, patient_of

LOWER = [37, 36, 35, 34, 33, 32, 31, 41, 42, 43, 44, 45, 46, 47]
UPPER = [17, 16, 15, 14, 13, 12, 11, 21, 22, 23, 24, 25, 26, 27]
COUNTS = {
    "MeshSegNet": range(1, 15),
    "from the other end": range(14, 0, -1),
    "Mesh Labeler 4": range(2, 16),
    "Universal": range(18, 32),
    "by quadrant": [*range(7, 0, -1), *range(9, 16)],
}


def relabel(numbers, old, new):
    table = np.zeros(100, int)
    table[old] = list(new)
    return table[numbers]


@pytest.mark.parametrize("missing", [0, 37, 47])
@pytest.mark.parametrize("convention", COUNTS)
def test_the_arch_tells_the_convention_in_any_pose(arch, convention, missing):
    mesh, numbers = arch
    numbers = np.where(numbers == missing, 0, numbers)
    mesh = mesh.moved(Rotation.random(random_state=missing).apply(mesh.vertices.copy()) / 1000)
    mesh = mesh.flipped() if missing == 37 else mesh
    assert (as_fdi(mesh, relabel(numbers, LOWER, COUNTS[convention]), "lower") == numbers).all()


def test_universal_numbers_need_no_name_and_may_call_gum_33(arch):
    mesh, numbers = arch
    labels = np.where(numbers == 0, 33, relabel(numbers, LOWER, COUNTS["Universal"]))
    assert (as_fdi(mesh, labels, None) == numbers).all()


def test_milk_teeth_keep_their_numbers(arch):
    mesh, numbers = arch
    mixed = np.where(np.isin(numbers % 10, (3, 4, 5)), numbers + 40, numbers)
    assert (as_fdi(mesh, mixed, None) == mixed).all()


def test_mirrored_fdi_numbers_and_doubtful_counts_are_refused(arch):
    mesh, numbers = arch
    with pytest.raises(InputError, match="left and right swapped"):
        as_fdi(mesh, relabel(numbers, LOWER, LOWER[::-1]), "lower")
    with pytest.raises(InputError, match="could mean teeth"):
        as_fdi(mesh, relabel(numbers, [32, 31, 41], [6, 7, 8]), "lower")
    with pytest.raises(InputError, match="not the teeth of one jaw"):
        as_fdi(mesh, np.where(numbers > 40, numbers - 30, numbers), "lower")


@pytest.mark.parametrize(
    ("jaw", "labels", "expected"),
    [("lower", range(1, 15), LOWER), ("upper", range(2, 16), UPPER), ("upper", range(2, 14), UPPER[1:-1])],
)
def test_without_an_arch_the_legends_hold(jaw, labels, expected):
    square = plane(2)
    row = join([square.moved(square.vertices + np.array([k, 0, 0])) for k in labels])
    assert as_fdi(row, np.repeat(labels, 2), jaw)[::2].tolist() == expected


@pytest.mark.parametrize(
    ("name", "patient", "jaw"),
    [
        ("a/007_lower.ply", "007", "lower"),
        ("a/Maxillary-P7.stl", "P7", "upper"),
        ("a/P7_U.vtp", "P7", "upper"),
        ("P7/LowerJawScan.stl", "P7", "lower"),
        ("P7/upper/upper.stl", "P7", "upper"),
        ("P7_lower/labelled.ply", "P7", None),
        ("a/Paul.ply", "Paul", None),
    ],
)
def test_names_give_patient_and_jaw(name, patient, jaw):
    assert patient_of(Path(name)) == patient
    assert jaw_in_name(Path(name).stem) == jaw


def test_the_patient_in_a_label_file_loses_its_jaw(arch, tmp_path):
    mesh, numbers = arch
    labels = np.zeros(len(mesh.vertices), int)
    labels[mesh.faces] = relabel(numbers, LOWER, COUNTS["MeshSegNet"])[:, None]
    write_scan(tmp_path / "a.ply", Scan(mesh))
    (tmp_path / "a.json").write_text(json.dumps({"id_patient": "P7_lower", "jaw": "lower", "labels": labels.tolist()}))
    read = read_labelled(tmp_path / "a.ply")
    assert read.patient == "P7"
    assert (read.numbers == numbers).mean() > 0.95


def test_a_real_meshsegnet_file_counts_from_17(data):
    path = data / "dental" / "formats" / "012_upper.vtp"
    counted = read_scan(path).face_labels.astype(int)
    assert (read_labelled(path).numbers == np.array([0, *UPPER])[counted]).all()
