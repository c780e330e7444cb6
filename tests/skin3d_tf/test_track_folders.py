"""Visits that are folders of overlapping photographs."""

import shutil

import numpy as np
import pytest

from skin3d_tf import cli
from skin3d_tf.results import pictures
from skin3d_tf.results.editor import SkinEditor
from skin3d_tf.series.corrections import Corrections
from tests import freckles, samples
from tests.browsing import click, opened, press, run, save, served, settle
from tests.freckles import MOLES, boxes, photograph, pixels, skin, view

NEW, GONE, GROWN, STABLE, LEFT_BEHIND = (70, 80), (110, 80), (110, 130), (70, 130), (190, 180)
LATER = {centre: size for centre, size in MOLES.items() if centre != GONE} | {GROWN: 5.4}
SKINS = {"2025-03-04": {centre: size for centre, size in MOLES.items() if centre != NEW}, "2026-03-10": LATER}
# Each shows 125 to 150 mm. The later visit leaves out the far corner.
CAMERAS = {
    "2025-03-04/b.jpg": view(0, 1.6, (-35, -20)),
    "2025-03-04/a.jpg": view(0.1, 1.5, (25, -20)),
    "2025-03-04/c.jpg": view(0, 1.8, (62, 62)),
    "2026-03-10/x.jpg": view(1.6, 1.5, (-30, -25)),
    "2026-03-10/more/y.jpg": view(0, 1.7, (5, -35)),
}


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("folders")
    (folder / "2026-03-10/more").mkdir(parents=True)
    (folder / "2025-03-04").mkdir()
    moles = [SKINS[name[:10]] for name in CAMERAS]
    views = enumerate(zip(CAMERAS.items(), moles))
    paths = [photograph(folder / name, skin(own), camera, seed=k) for k, ((name, camera), own) in views]
    shutil.copyfile(paths[0], folder / "2026-03-10/again.jpg")
    (folder / "2026-03-10/cut.jpg").write_bytes(paths[3].read_bytes()[:5000])
    with pytest.MonkeyPatch.context() as patch:
        freckles.detect_as(patch, paths, list(map(boxes, CAMERAS.values(), moles)))
        run(cli, "track", *(folder / name for name in SKINS), f"--out={folder / 'out'}")
        yield folder / "out"


def rows_by_place(out):
    rows = {}
    for row in (row for row in samples.rows(out / "tracks.csv") if row["id"]):
        place = pixels(np.linalg.inv(CAMERAS[row["picture"]]), [[float(row["x"]), float(row["y"])]])[0]
        (centre,) = [centre for centre in MOLES if np.linalg.norm(place - centre) < 1]
        assert rows.setdefault((centre, int(row["scan"])), row) is row
    return rows


def test_each_lesion_has_one_row_a_visit_and_the_right_verdict(tracked):
    rows = rows_by_place(tracked)
    later = {row["track"]: row for row in samples.rows(tracked / "tracks.csv") if row["scan"] == "1"}
    verdicts = {
        centre: (later[row["track"]]["status"], later[row["track"]]["change"]) for (centre, _), row in rows.items()
    }
    assert len(later) == len(verdicts)
    assert verdicts.pop(NEW) == ("new", "") and verdicts.pop(GONE) == ("vanished", "")
    assert verdicts.pop(GROWN) == ("matched", "grew") and verdicts[LEFT_BEHIND] == ("unseen", "")
    assert set(verdicts.values()) == {("matched", ""), ("unseen", "")} and rows[STABLE, 1]["changed"] == "0"
    assert {row["date"] for row in rows.values()} == set(SKINS)


def test_the_result_says_what_became_of_each_picture(tracked):
    remarks = {row["picture"]: row["remark"] for row in samples.rows(tracked / "pictures.csv")}
    assert remarks.pop("2026-03-10/again.jpg") == "of no use: it is a copy of 2025-03-04/b.jpg"
    assert remarks.pop("2026-03-10/cut.jpg").startswith("of no use")
    assert "photographed again" in remarks.pop("2025-03-04/c.jpg")
    assert len(remarks) == 4 and not any(remarks.values())


def test_a_study_takes_a_folder_or_several_rows_as_a_visit(tracked, tmp_path):
    files = [("2025-03-04", "2025-03-04/a.jpg"), ("2026-03-10", "2026-03-10/more"), ("2025-03-04", "2025-03-04/c.jpg")]
    rows = "".join(f"P,{day},{tracked.parent / name}\n" for day, name in files)
    (tmp_path / "study.csv").write_text(f"patient,date,file\n{rows}")
    run(cli, "track", f"--study={tmp_path / 'study.csv'}", f"--out={tmp_path / 'out'}")
    found = {(row["scan"], row["picture"]) for row in samples.rows(tmp_path / "out/tracks.csv") if row["id"]}
    assert found == {("0", "a.jpg"), ("0", "c.jpg"), ("1", "more/y.jpg")}


def test_a_visit_is_corrected_on_its_sheet_of_pictures(browser, tracked, tmp_path):
    out = shutil.copytree(tracked, tmp_path / "out")
    before = rows_by_place(out)
    with served(out, SkinEditor) as address, opened(browser, address) as page:
        place = "(label) => state.lesions.find((one) => one.label === label).sightings[1].point"
        click(page, page.evaluate(place, before[GROWN, 1]["track"]), view="panes[1].view")
        assert page.inner_text("#name") == f"Lesion {before[GROWN, 1]['track']}"
        press(page, "Part")
        page.evaluate("choose(state.lesions.find((one) => one.state === 'stable'))")
        settle(page)
        confirmed = page.evaluate("chosen().label")
        press(page, "Confirm")
        save(page)
    after = rows_by_place(out)
    assert [edit.kind for edit in Corrections.read(out).edits] == ["part", "confirm"]
    assert after[GROWN, 1]["status"] == "new" and after[GROWN, 0]["track"] == before[GROWN, 0]["track"]
    assert after.keys() == before.keys() and len(samples.rows(out / "pictures.csv")) == len(CAMERAS) + 2
    assert [row["track"] for row in after.values() if row["confirmed"]] == [confirmed] * 2


def test_another_person_and_a_stray_picture_are_named_and_give_no_verdict(tmp_path, monkeypatch):
    wall = np.full_like(skin(), (90, 120, 160))
    skins = {"a/own.jpg": skin(), "b/own.jpg": skin(), "b/other.jpg": skin(seed=5), "b/wall.jpg": wall}
    for folder in "ab":
        (tmp_path / folder).mkdir()
    paths = [photograph(tmp_path / name, own, view(), seed=k) for k, (name, own) in enumerate(skins.items())]
    freckles.detect_as(monkeypatch, paths, [boxes(view(), MOLES)] * 3 + [[]])
    run(cli, "track", tmp_path / "a", tmp_path / "b", f"--out={tmp_path / 'out'}")
    remarks = {row["picture"]: row["remark"] for row in samples.rows(tmp_path / "out/pictures.csv")}
    assert [name for name, remark in remarks.items() if remark] == ["b/other.jpg", "b/wall.jpg"]
    assert {remarks["b/other.jpg"], remarks["b/wall.jpg"]} == {pictures.ALONE}
    rows = [row for row in samples.rows(tmp_path / "out/tracks.csv") if row["scan"] == "1"]
    assert {(row["picture"], row["status"], row["changed"], row["diameter_mm"]) for row in rows} == {
        ("b/own.jpg", "matched", "0", ""),
        ("b/other.jpg", "baseline", "", ""),
    }
