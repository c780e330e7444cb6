import json
import shutil

import numpy as np
import pytest

from tests import browsing, samples
from tf_meshcnn import cli
from tf_meshcnn.app.store.record import Record
from tf_meshcnn.jobs import compare_files, segment_files
from tf_meshcnn.mesh.files import read_scan, write_scan
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.teeth.data.variation import waves
from tf_meshcnn.teeth.jobs.demo import HAPPENED, VISITS


def table(folder, scan):
    return {int(row["number"]): row for row in samples.rows(folder / "changes.csv") if row["scan"] == str(scan)}


def carried(matrix, points):
    return points @ np.array(matrix)[:3, :3].T + np.array(matrix)[:3, 3]


def test_the_demo_s_files_hold_what_was_done_to_its_arch(teeth_demo):
    out, done = teeth_demo
    folder = out / "comparison"
    assert "moved: 32, 41, 43; receded: 34, 41; worn: 33, 36, 46; gained: 43 ->" in done.stdout
    visits = json.loads((folder / "transforms.json").read_text())["visits"]
    first, *later = (read_scan(out / "input" / f"{day}.stl").mesh for day in VISITS)
    numbers = np.array(json.loads((folder / str(min(VISITS)) / "labels.json").read_text())["face_labels"])
    assert np.array_equal(visits[0]["to_first"], np.eye(4))
    for scan, (mesh, share) in enumerate(zip(later, list(VISITS.values())[1:]), 1):
        rows = table(folder, scan)
        assert len(rows) == 14
        for number, happened in HAPPENED.items():
            row = rows[number]
            assert float(row["moved_mm"]) == pytest.approx(share * np.linalg.norm(happened.shift_mm), abs=0.06)
            assert float(row["turned_deg"]) == pytest.approx(share * np.linalg.norm(happened.turn_deg), abs=0.4)
            assert float(row["recession_mm"]) == pytest.approx(share * happened.recession_mm, abs=0.2)
            assert float(row["wear_mm"]) == pytest.approx(share * happened.wear_mm, abs=0.1)
            own = numbers == number  # the scans have the same faces
            superimposed = carried(visits[scan]["to_first"], mesh.centres[own])
            moved = carried(visits[scan]["teeth"][str(number)], first.centres[own])
            assert np.median(np.linalg.norm(superimposed - moved, axis=1)) < 0.04
            centre = np.average(first.centres[own], 0, first.areas[own])
            assert [float(row[axis]) for axis in "xyz"] == pytest.approx(centre, abs=0.01)
    margin = [row for row in samples.rows(folder / "recession.csv") if (row["scan"], row["number"]) == ("2", "34")]
    along = {int(row["angle_deg"]): row["recession_mm"] for row in margin}
    assert float(along[0]) > 1 and abs(float(along[180])) < 0.2 and along[90] == ""


def test_corrections_and_choices_last_through_reruns(teeth_demo, tmp_path):
    scans = [tmp_path / year / "lower.stl" for year in ("2024", "2026")]
    for path, day in zip(scans, (min(VISITS), max(VISITS))):
        path.parent.mkdir()
        shutil.copy(teeth_demo[0] / "input" / f"{day}.stl", path)
    out = tmp_path / "out"
    segment_files(scans[:1], out, renumber={47: 48})
    options = "--reference=36,37,48", "--dates=2024-03-04,2 March 2026"
    browsing.run(cli, "compare", *(path.parent for path in scans), f"--out={out}", *options)
    assert table(out, 1)[48]["later_number"] == "47" and (out / "2026_lower" / "teeth.csv").is_file()

    written = (out / "changes.csv").stat().st_ino
    assert not compare_files(scans, out)[-1].error and (out / "changes.csv").stat().st_ino == written
    segment_files(scans[1:], out, renumber={47: 48})
    row = table(out, 1)[48]
    assert (row["later_number"], row["frame"], row["date"]) == ("48", "named teeth", "2026-03-02")

    assert "has no tooth 48" in segment_files(scans[:1], out, renumber={48: 47})[-1].error.cause
    assert not (out / "changes.csv").exists()
    browsing.run(cli, "compare", *scans, f"--out={out}", "--reference=auto")
    assert Record.read(out).settings == {"reference": [], "dates": ["2024-03-04", "2026-03-02"]}


def test_a_stranger_is_named_and_leaves_no_table(teeth_demo, tmp_path):
    first = teeth_demo[0] / "input" / f"{min(VISITS)}.stl"
    shutil.copytree(teeth_demo[0] / "comparison" / first.stem, tmp_path / "out" / first.stem)
    mesh = read_scan(first).mesh
    other = mesh.moved(1.08 * mesh.vertices + 0.3 * waves(mesh.vertices, 6, np.random.default_rng(0)))
    write_scan(tmp_path / "other.stl", Scan(other))
    error = compare_files([first, tmp_path / "other.stl"], tmp_path / "out")[-1].error
    assert "other.stl: " in str(error) and "another person's" in str(error)
    assert not (tmp_path / "out" / "changes.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.stl"], "two or more"),
        (["a.stl", "a.stl"], "only once"),
        (["a.stl", "b.stl", "--dates=2025-01-02"], "1 dates for 2 scans"),
        (["a.stl", "b.stl", "--dates=2025-01-02,2024-01-02"], "oldest first"),
        (["a.stl", "b.stl", "--reference=molars"], "FDI numbers"),
    ],
)
def test_misuse_is_one_line(arguments, cause, tmp_path, capsys):
    assert cli.main(["compare", *arguments, f"--out={tmp_path}"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_the_report_plays_colours_plots_and_prints(browser, teeth_demo):
    def painted(page):
        red, green, blue = browsing.picture(page, "#view").T
        return [((red > 150) & (red > 2.5 * blue)).sum() > 30, ((blue > 200) & (green < 60)).sum() > 30]

    with browsing.opened(browser, (teeth_demo[0] / "comparison" / "report.html").as_uri()) as page:
        assert painted(page) == [True, True] and "Frame certain" in page.inner_text("#frame")
        browsing.press(page, "41")
        assert page.inner_text("#verdict").startswith("moved, receded") and page.locator("#plots .chosen").count() == 3
        page.focus("#time")
        for _ in VISITS:
            page.keyboard.press("ArrowLeft")
        browsing.settle(page)
        assert page.inner_text("#when") == "2024-03-04" and painted(page) == [False, False]
        page.get_by_role("button", name="Play").click()
        page.locator("#when", has_text="2026-03-02").wait_for()
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        page.emulate_media(media="print")
        assert page.locator("#sheets canvas:visible").count() == 2 and "Torque" in page.inner_text("#sheets")
