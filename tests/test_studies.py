from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skin3d_tf import cli as skin3d
from tests import freckles, samples
from tf_meshcnn import cli as meshcnn
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.reading.tables import write_table
from tf_meshcnn.app.reviewing.review import Asked, Review
from tf_meshcnn.app.store.record import Record
from tf_meshcnn.app.study import folder_name, read_study
from tf_meshcnn.editors import open_editor
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Scan


def written(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("*/**/*.csv")}


def test_a_table_as_a_spreadsheet_saves_it_gives_visits_in_order(tmp_path):
    rows = [
        "Cohort A;;",
        "Patient;Date;File",
        "b;03/04/2025;b\\late.obj",
        ";;",
        "007;31/01/2024;a.obj",
        "b;01/02/2025;x.obj",
    ]
    (tmp_path / "study.csv").write_text("\r\n".join(rows), "utf-8-sig")
    _, (first, second) = read_study(tmp_path / "study.csv", tmp_path / "out")
    assert first.folder == tmp_path / "out/007" and list(second.visits) == [date(2025, 2, 1), date(2025, 4, 3)]
    assert second.visits[date(2025, 4, 3)][0].path == tmp_path / "b/late.obj"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",2025-01-01,b.obj", "row 3: patient is empty"),
        ("b,March,b.obj", "row 3: 'March' is not a date"),
        ("b,01/02/2025,b.obj", "could be 2025-01-02 or 2025-02-01"),
        ("b,2025-01-01,./a.obj", "row 3: row 2 has the same file"),
        ("A,2025-01-01,b.obj", "differ only by case"),
    ],
)
def test_a_table_in_doubt_is_refused_by_its_row(tmp_path, row, cause):
    (tmp_path / "study.csv").write_text(f"patient,date,file\na,2024-01-01,a.obj\n{row}\n")
    with pytest.raises(InputError, match=cause):
        read_study(tmp_path / "study.csv", tmp_path)


@given(
    st.sets(
        st.text("a/\\._:", min_size=1, max_size=4) | st.sampled_from(["NUL", "index.html", "set-aside"]), max_size=9
    )
)
def test_any_patient_gets_a_plain_folder_of_their_own(patients):
    names = set(map(folder_name, patients))
    assert len(names) == len(patients) and not names & {"NUL", "index.html", "set-aside"}
    assert not any(set(name) & set("/\\:") or name.startswith(".") or name.endswith(".") for name in names)


def test_a_dental_study_goes_on_past_a_failure_and_follows_visits_and_corrections(arch, tmp_path, capfd):
    for shift, visit in enumerate(("first", "second")):
        (tmp_path / visit).mkdir()
        write_scan(tmp_path / visit / "lower.ply", Scan(arch[0].moved(arch[0].vertices + shift)))
    table = tmp_path / "study.csv"
    out = tmp_path / "out"
    table.write_text("patient,date,file\nZoë,2025-01-01,first\n=lost,2025-01-01,nowhere.stl\n", "utf-8")
    assert meshcnn.main(["analyse", f"--study={table}", f"--out={out}"]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("patient =lost: ") and "nowhere.stl" in line
    assert samples.rows(out / "worklist.csv")[0]["patient"] == "'=lost"
    assert (out / "analysis.excel.csv").read_text("utf-8") == "\ufeff" + (out / "analysis.csv").read_text("utf-8")

    before = written(out)
    table.write_text("patient,date,file\nZoë,2026-01-01,second/lower.ply\nZoë,2025-01-01,first\n", "utf-8")
    assert meshcnn.main(["analyse", f"--study={table}", f"--out={out}"]) == 0
    assert before[out / "Zoë/lower/teeth.csv"] == written(out)[out / "Zoë/lower/teeth.csv"]
    assert "Failed" not in (out / "index.html").read_text("utf-8")

    later = out / "Zoë/2026-01-01/lower"
    Review(later, open_editor).save(Asked(Record.read(later).revision, [{"kind": "remove", "tooth": 43}]))
    widths = [
        row
        for row in samples.rows(out / "analysis.csv")
        if (row["measure"], row["jaw"]) == ("intercanine_width", "lower")
    ]
    assert [(row["patient"], row["date"], bool(row["value"])) for row in widths] == [
        ("Zoë", "2025-01-01", True),
        ("Zoë", "2026-01-01", False),
    ]

    assert meshcnn.main(["compare", f"--study={table}", f"--out={out}"]) == 1
    assert meshcnn.main(["compare", f"--study={table}", f"--out={tmp_path / 'changes'}"]) == 0
    assert {(row["patient"], row["date"]) for row in samples.rows(tmp_path / "changes/changes.csv")} == {
        ("Zoë", "2026-01-01")
    }
    table.write_text(table.read_text("utf-8").replace("Zoë", "Zoe"), "utf-8")
    assert meshcnn.main(["analyse", f"--study={table}", f"--out={out}"]) == 1
    errors = capfd.readouterr().err
    assert "a study of another command" in errors and "rename that folder to 'Zoe'" in errors


def test_a_skin_study_counts_each_visit_and_does_again_only_what_has_changed(tmp_path, monkeypatch):
    _, *others = freckles.MOLES
    visits = [{centre: freckles.MOLES[centre] for centre in others}, freckles.MOLES]
    cameras = [freckles.view(), freckles.view(0.1)]
    paths = [
        freckles.photograph(tmp_path / f"{k}.jpg", freckles.skin(moles), camera, seed=k)
        for k, (moles, camera) in enumerate(zip(visits, cameras))
    ]
    freckles.detect_as(monkeypatch, paths, [freckles.boxes(*visit) for visit in zip(cameras, visits)])

    def run(later_day):
        days = ("2025-01-01", later_day)
        rows = [
            {"patient": "p", "date": day, "file": path.name, "mm_per_pixel": 0.25} for day, path in zip(days, paths)
        ]
        write_table(tmp_path / "study.csv", list(rows[0]), rows[::-1])
        assert not skin3d.main(["track", f"--study={tmp_path / 'study.csv'}", f"--out={tmp_path / 'out'}"])
        return written(tmp_path / "out")

    first = run("2026-01-01")
    counts = [
        (row["patient"], int(row["lesions"]), row["from_2mm"], row["new"])
        for row in samples.rows(tmp_path / "out/visits.csv")
    ]
    assert counts == [("p", len(others), str(len(others)), ""), ("p", len(others) + 1, str(len(others) + 1), "1")]
    crops, sightings = (samples.rows(tmp_path / "out" / name) for name in ("isic.csv", "tracks.csv"))
    days = [(f"p_{row['track']}", ("1", "366")[int(row["scan"])]) for row in sightings if row["id"]]
    assert [(row["lesion_id"], row["acquisition_day"]) for row in crops] == days
    assert len(
        {(tmp_path / "out" / row[name]).stat().st_ino for row in crops for name in ("filename", "mask")}
    ) == 2 * len(days)
    assert run("2026-01-01") == first
    assert run("2026-06-01") != first
    assert {row["date"] for row in samples.rows(tmp_path / "out/tracks.csv")} == {"2025-01-01", "2026-06-01"}
