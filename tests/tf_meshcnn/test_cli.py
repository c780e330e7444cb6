import json

import numpy as np
import pytest

from tests import samples
from tf_meshcnn import cli
from tf_meshcnn.app import batch
from tf_meshcnn.mesh.files import read_scan, write_scan
from tf_meshcnn.mesh.scan import Scan


def test_the_demo_is_quiet_and_writes_every_file(teeth_demo):
    out, done = teeth_demo
    assert (done.returncode, done.stderr) == (0, "") and "Lower jaw, 14 teeth" in done.stdout
    folder = out / "generated_arch"
    labels, mesh = json.loads((folder / "labels.json").read_text()), read_scan(folder / "labelled.ply")
    assert labels["labels"] == mesh.vertex_labels.tolist() and labels["face_labels"] == mesh.face_labels.tolist()
    assert len(labels["margin"]) == len(labels["instances"]) == len(mesh.mesh.vertices)
    numbers = [row["number"] for row in samples.rows(folder / "teeth.csv")]
    markups = json.loads((folder / "margins.mrk.json").read_text())["markups"]
    assert sorted(curve["name"] for curve in markups) == numbers and {curve["type"] for curve in markups} == {
        "ClosedCurve"
    }
    for curve in markups:
        points = [point["position"] for point in curve["controlPoints"]]
        np.testing.assert_allclose(np.loadtxt(folder / "teeth" / f"{curve['name']}.xyz"), points, atol=1e-3)
        assert len(read_scan(folder / "teeth" / f"{curve['name']}.stl").mesh.faces) == labels["face_labels"].count(
            int(curve["name"])
        )


def test_a_batch_keeps_namesakes_apart_and_goes_on_past_bad_files(arch, tmp_path, capsys):
    for patient in ("Müller", "李"):
        (tmp_path / "in" / patient).mkdir(parents=True)
        write_scan(tmp_path / "in" / patient / "Jaw.STL", Scan(arch[0]))
    (tmp_path / "in" / "<b>empty.ply").touch()
    assert cli.main(["segment", str(tmp_path / "in"), f"--out={tmp_path / 'out'}"]) == 1
    assert (
        capsys.readouterr().err == f"{tmp_path / 'in' / '<b>empty.ply'}: the file is empty; copy or export it again\n"
    )
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == [
        "Müller_Jaw",
        "index-record.json",
        "index.html",
        "teeth.csv",
        "teeth.excel.csv",
        "李_Jaw",
    ]
    assert "&lt;b&gt;empty.ply" in (tmp_path / "out" / "index.html").read_text("utf-8")


def test_a_large_batch_in_other_processes_gives_what_one_scan_gives(arch, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(batch, "cores", lambda: 2)
    (tmp_path / "in").mkdir()
    for name in "abcd":
        write_scan(tmp_path / "in" / f"{name}.stl", Scan(arch[0]))
    (tmp_path / "in" / "e.stl").touch()
    assert cli.main(["segment", str(tmp_path / "in"), f"--out={tmp_path / 'all'}"]) == 1
    assert capfd.readouterr().err == f"{tmp_path / 'in' / 'e.stl'}: the file is empty; copy or export it again\n"
    assert cli.main(["segment", str(tmp_path / "in" / "a.stl"), f"--out={tmp_path / 'one'}"]) == 0
    assert samples.rows(tmp_path / "all" / "d" / "teeth.csv") == samples.rows(tmp_path / "one" / "a" / "teeth.csv")


def test_a_renumbered_tooth_survives_a_rerun(arch, tmp_path, capsys):
    write_scan(tmp_path / "a.stl", Scan(arch[0]))

    def run(*flags):
        status = cli.main(["segment", str(tmp_path / "a.stl"), f"--out={tmp_path}", *flags])
        return status, [row["number"] for row in samples.rows(tmp_path / "a" / "teeth.csv") if row["corrected"] == "1"]

    assert run("--renumber=37:38") == run() == (0, ["38"])
    assert run("--renumber=38:35") == (1, ["38"]) and "two teeth would be number 35" in capsys.readouterr().err
    assert run("--renumber=38:36,47:0") == run() == (0, ["36"])
    assert not {37, 38, 47} & set(json.loads((tmp_path / "a" / "labels.json").read_text())["labels"])


@pytest.mark.parametrize(
    "arguments", [["nonsense"], ["segment", "--out=x"], ["segment", "a.stl"], ["demo", "--out=x", "--what"]]
)
def test_misuse_is_one_line(arguments, capsys):
    assert cli.main(arguments) == 1
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_a_missing_flag_is_named_and_a_tilde_is_the_home_folder(arch, tmp_path, monkeypatch, capsys):
    assert cli.main(["segment", "a.stl"]) == 1
    assert capsys.readouterr().err == "meshcnn segment: give --out=DIR, the folder to write\n"
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    write_scan(tmp_path / "a.stl", Scan(arch[0]))
    assert cli.main(["segment", "~/*.stl", "--out=~/x"]) == 0
    assert (tmp_path / "x" / "a" / "teeth.csv").is_file()


def test_a_scan_that_cannot_be_read_is_named_when_it_lies_in_a_folder(tmp_path, capsys):
    (tmp_path / "upper.dcm").write_text('<HPS version="1.1"></HPS>')
    assert cli.main(["segment", str(tmp_path), f"--out={tmp_path / 'out'}"]) == 1
    assert capsys.readouterr().err.startswith(f"{tmp_path / 'upper.dcm'}: ")


def test_help_imports_nothing_heavy():
    source = """
import sys, skin3d_tf.cli, tf_meshcnn.cli
for program in (skin3d_tf.cli, tf_meshcnn.cli):
    for command in program.COMMANDS:
        assert not program.main([command.name, "--help"])
assert "numpy" not in sys.modules
import tf_meshcnn.jobs, skin3d_tf.jobs
assert "tensorflow" not in sys.modules
"""
    assert "--renumber" in samples.run_python(source)
