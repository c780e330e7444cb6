import pytest

from tests import samples
from tf_meshcnn import cli
from tf_meshcnn.mesh.core import join
from tf_meshcnn.mesh.files import read_scan, write_scan
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.mesh.simplify import simplify
from tf_meshcnn.teeth.jobs.analyse import analyse_files
from tf_meshcnn.teeth.jobs.segment import segment_files


def table(folder):
    return {(row["measure"], row["jaw"]): row for row in samples.rows(folder / "analysis.csv")}


def test_corrections_that_are_stored_reach_the_analysis(arch, tmp_path, capsys):
    scan = tmp_path / "lower.stl"
    write_scan(scan, Scan(arch[0]))
    out = f"--out={tmp_path / 'out'}"
    assert cli.main(["segment", str(scan), out, "--renumber=33:33,43:43"]) == 0
    assert cli.main(["analyse", str(scan), out]) == 0
    rows = table(tmp_path / "out" / "lower-analysis")
    assert 25 < float(rows["intercanine_width", "lower"]["value"]) < 30
    assert rows["bolton_anterior_ratio", "both"]["note"] == "no upper jaw was given"
    assert "No bite (no upper jaw was given), lower crowding" in capsys.readouterr().out

    assert cli.main(["analyse", str(scan), out, "--renumber=43:83"]) == 0
    assert table(tmp_path / "out" / "lower-analysis")["intercanine_width", "lower"]["note"] == "on the milk teeth 83"


def test_the_wrong_jaw_does_not_block_the_right_one(arch, tmp_path):
    small = simplify(arch[0], 6000)
    for name, scale in (("upper", 1.05), ("wrong", 0.9), ("right", 1), ("stranger", 1.1)):
        write_scan(tmp_path / f"{name}.ply", Scan(small.moved(small.vertices * scale)))
    out = tmp_path / "out"
    *_, wrong = analyse_files([tmp_path / "upper.ply", tmp_path / "wrong.ply"], out, jaw="upper")
    narrow = float(table(wrong.folder)["intercanine_width", "lower"]["value"])
    pair = [tmp_path / "upper.ply", tmp_path / "right.ply"]
    *_, right = analyse_files(pair, out, renumber={17: 18, 47: 48})
    assert [right.folder] == list(out.glob("*-analysis")) and {("tip_18", "upper"), ("tip_48", "lower")} < {
        *table(right.folder)
    }
    assert float(table(right.folder)["intercanine_width", "lower"]["value"]) == pytest.approx(narrow / 0.9, abs=0.5)

    written = (right.folder / "analysis.csv").stat().st_ino
    segment_files([tmp_path / "wrong.ply"], out, renumber={37: 0})
    analyse_files(pair, out)
    assert (right.folder / "analysis.csv").stat().st_ino == written
    assert analyse_files(pair[1:], out)[-1].folder.name == "right-analysis"

    *_, stranger = analyse_files([tmp_path / "stranger.ply", pair[1]], out, jaw="upper")
    assert not (right.folder / "analysis.csv").exists() and (stranger.folder / "analysis.csv").exists()
    assert analyse_files(pair, out)[-1].folder == right.folder
    assert (right.folder / "analysis.csv").exists() and not (stranger.folder / "analysis.csv").exists()


@pytest.mark.parametrize(
    ("name", "cause"), [("empty.stl", "the file is empty"), ("again.ply", "two scans show the lower")]
)
def test_a_bad_pair_keeps_the_good_scan_and_gives_no_analysis(arch, tmp_path, capsys, name, cause):
    write_scan(tmp_path / "a.stl", Scan(arch[0]))
    write_scan(tmp_path / "again.ply", Scan(arch[0]))
    (tmp_path / "empty.stl").touch()
    assert cli.main(["analyse", str(tmp_path / "a.stl"), str(tmp_path / name), f"--out={tmp_path / 'out'}"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"{tmp_path / name}: {cause}")
    assert (tmp_path / "out" / "a" / "teeth.csv").exists() and not list((tmp_path / "out").glob("*-analysis"))


def test_a_folder_of_several_patients_is_refused_before_any_work(tmp_path, capsys):
    for name in "abc":
        write_scan(tmp_path / f"{name}.stl", Scan(samples.sphere()))
    assert cli.main(["analyse", str(tmp_path), f"--out={tmp_path / 'out'}"]) == 1
    assert "one of 3 scans" in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_real_pair_and_one_file_of_both_agree(data, tmp_path):
    upper, lower = (data / "dental" / "val" / f"048_{jaw}.ply" for jaw in ("upper", "lower"))
    meshes = [read_scan(path).mesh for path in (upper, lower)]
    write_scan(tmp_path / "both.ply", Scan(join([meshes[0], meshes[1].moved(meshes[1].vertices + 60)])))
    assert cli.main(["analyse", str(lower), str(upper), f"--out={tmp_path}"]) == 0
    assert cli.main(["analyse", str(tmp_path / "both.ply"), f"--out={tmp_path}"]) == 0
    pair = table(tmp_path / "048_upper-analysis")
    both = table(tmp_path / "both-analysis")
    assert 85 < float(pair["bolton_overall_ratio", "both"]["value"]) < 98
    assert "not in occlusion" in pair["overjet_right", "both"]["note"]
    assert [float(row["value"]) for row in list(both.values())[:20]] == pytest.approx(
        [float(row["value"]) for row in list(pair.values())[:20]], abs=1
    )


def test_a_real_bite_is_the_same_when_a_correction_makes_it_again(data, tmp_path):
    pair = [data / "bites" / "test" / f"b4_{jaw}.ply" for jaw in ("upper", "lower")]
    if not pair[0].exists():
        pytest.skip("the real data has no pairs in their bite")
    folder = analyse_files(pair, tmp_path)[-1].folder
    before = table(folder)
    segment_files(pair[1:], tmp_path, renumber={47: 48})
    after = table(folder)
    assert ("tip_48", "lower") in after and before["molar_class_right", "both"]["value"] == "1"
    for key in ("overjet_right", "overbite_left", "midline_shift", "molar_offset_left"):
        assert float(after[key, "both"]["value"]) == pytest.approx(float(before[key, "both"]["value"]), abs=0.1)
