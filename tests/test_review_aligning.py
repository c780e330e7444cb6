"""Photographs that nothing aligns are refused, and a person's points then align them, for good and honestly."""

import json
import shutil

import numpy as np
import pytest

from skin3d_tf import cli
from skin3d_tf.results.editor import SkinEditor
from skin3d_tf.series.corrections import FILE, Corrections
from tests import freckles, samples
from tests.browsing import click, opened, press, run, save, served
from tests.freckles import boxes, photograph, pixels, plain_skin, view
from tf_meshcnn.app.errors import InputError

MOLES = dict.fromkeys([(110, 105), (150, 115), (125, 150)], 4.0)
PLACES = [(95, 95), (165, 105), (125, 170)]  # bare skin
CAMERAS = [view(), view(1.0, 1.2), view(0.9, 1.1)]
SEEDS = [0, 1, 1]  # the first has other pores, so nothing aligns it


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unaligned")
    made = [photograph(folder / f"{k}.jpg", plain_skin(MOLES, SEEDS[k]), CAMERAS[k], seed=k) for k in range(3)]
    with pytest.MonkeyPatch.context() as patch:
        freckles.detect_as(patch, made, [boxes(camera, MOLES) for camera in CAMERAS])
        run(cli, "track", *made[:2], "--same_person", f"--out={folder / 'out'}")
        yield made


@pytest.fixture
def out(paths, tmp_path):
    return shutil.copytree(paths[0].parent / "out", tmp_path / "out")


def aligning(editor, here=PLACES, there=PLACES, captures=(0, 1)):
    identities = editor.after([]).identities
    marks = [
        [{"scan": identities[k], "point": [*point, 0]} for point in pixels(CAMERAS[k], places)]
        for k, places in zip(captures, (here, there))
    ]
    (at, other), *further = zip(*marks)
    return {"kind": "align", "at": at, "other": other, "further": further}


def states(state):
    return sorted(lesion["state"] for lesion in state["lesions"])


def test_the_refusal_says_what_to_do(paths, tmp_path, capsys):
    assert cli.main(["track", *map(str, paths[:2]), f"--out={tmp_path / 'out'}"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert all(word in line for word in ("--same_person", "skin3d review", "Align"))
    assert not (tmp_path / "out/tracks.csv").exists()


def test_points_are_checked_replaced_and_taken_back(out):
    editor = SkinEditor(out)
    apart = states(editor.shown([]))
    for places, cause in ((PLACES[::-1], "do not fit"), ([PLACES[0]] * 3, "coincide"), (PLACES[:1], "two or three")):
        with pytest.raises(InputError, match=cause):
            editor.shown([aligning(editor, there=places)])
    wrong, right = aligning(editor, PLACES[:2], PLACES[1:]), aligning(editor, PLACES[:2], PLACES[:2])
    misled = editor.shown([wrong])
    told = [lesion["confidence"] for lesion in misled["lesions"] if lesion["state"] not in ("baseline", "unseen")]
    assert "stable" not in states(misled) and max(told) <= 0.8
    state = editor.shown([wrong, right])
    assert len(state["alignments"]) == 1
    assert [[seen["id"] for seen in lesion["sightings"]].count(None) for lesion in state["lesions"]] == [0] * 3
    for back in (right | {"kind": "unalign"}, {"kind": "all as found"}):
        assert states(editor.shown([wrong, right, back])) == apart


def test_points_align_the_pictures_of_folders(paths, tmp_path):
    for name, own in (("a", paths[:1]), ("b", paths[1:])):
        (tmp_path / name).mkdir()
        for path in own:
            shutil.copy(path, tmp_path / name)
    run(cli, "track", tmp_path / "a", tmp_path / "b", "--same_person", f"--out={tmp_path / 'out'}")
    editor = SkinEditor(tmp_path / "out")
    assert editor.shown([])["unaligned"] == [0]
    state = editor.shown([aligning(editor, captures=(2, 0))])
    assert len(state["lesions"]) == len(MOLES) and "stable" not in states(state) and not state["unaligned"]


def test_clicked_points_match_the_lesions_and_outlive_a_further_visit(browser, paths, out):
    with served(out, SkinEditor) as address, opened(browser, address) as page:
        assert "0.jpg, 1.jpg" in page.inner_text("#unaligned")
        press(page, "Align")
        press(page, "Apply", "two or three places")
        for place in PLACES:
            for visit in range(2):
                mm_per_pixel = page.evaluate(f"pictures.get({visit}).mm_per_unit")
                click(page, [*pixels(CAMERAS[visit], [place])[0] * mm_per_pixel, 0], view=f"panes[{visit}].view")
        press(page, "Apply")
        assert states(page.evaluate("state")) == ["uncertain"] * len(MOLES)
        press(page, "Undo")
        assert page.locator(".card").count() == 2 * len(MOLES)
        press(page, "Redo")
        save(page)
    run(cli, "track", *paths, f"--out={out}")
    rows = samples.rows(out / "tracks.csv")
    assert [row["status"] for row in rows] == ["baseline", "matched", "matched"] * len(MOLES)
    assert np.max([float(row["confidence"]) for row in rows[1::3]]) <= 0.8


def test_corrections_from_before_alignments_are_read_as_they_are(tmp_path):
    at = {"scan": "a/a/0", "point": [1.0, 2.0, 0.0]}
    edits = [{"kind": "confirm", "at": at, "as_of": "a/a/0"}]
    heading = {"patient": "A", "reviewer": "B", "reviewed": ["a/a/0"]}
    (tmp_path / FILE).write_text(json.dumps({"format": 3, "edits": edits, "last_pins": [], "heading": heading}))
    stored = Corrections.read(tmp_path)
    assert [edit.row for edit in stored.edits] == edits and stored.heading.reviewer == "B"
