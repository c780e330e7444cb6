import json
from dataclasses import replace

import numpy as np
import pytest

from tests import samples
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.teeth.correcting.corrections import apply, parse_renumbering, renumbered
from tf_meshcnn.teeth.correcting.stored import FILE, Corrections
from tf_meshcnn.teeth.jobs.segment import segment_files
from tf_meshcnn.teeth.segment import segment


@pytest.fixture(scope="module")
def result(arch, predictor):
    return segment(arch[0], predictor)


def after(result, *runs):
    stored = Corrections()
    for entries in runs:
        corrected, stored = apply(result, stored, parse_renumbering(entries.split(",")))
    return corrected, stored


@pytest.mark.parametrize(
    "runs",
    [
        ("47:0", "0:47"),
        ("47:0", "47:47"),
        ("47:48", "48:0", "0:47"),
        ("47:0,37:0", "0:47", "0:37"),
        ("45:85", "85:45"),
    ],
)
def test_every_correction_can_be_undone(result, runs):
    assert not np.array_equal(after(result, *runs[:-1])[0].face_labels, result.face_labels)
    np.testing.assert_array_equal(after(result, *runs)[0].face_labels, result.face_labels)


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        (["0:47"], "no tooth was made gum"),
        (["47:0,46:0", "0:48"], r"name one of \[46, 47\]"),
        (["36:38"], "no tooth 36"),
        (["47:17"], "not a tooth of the lower jaw"),
        (["47:86"], "not a tooth of the lower jaw"),
        (["44:85"], "one place, as 85 and 45"),
        (["47:48", "47:46"], "no tooth 47"),
    ],
)
def test_a_correction_that_does_not_fit_is_refused(result, runs, cause):
    with pytest.raises(InputError, match=cause):
        after(result, *runs)


def test_a_correction_is_a_point_on_the_scan_and_follows_its_tooth_under_another_model(result):
    corrected, stored = after(result, "37:38")
    ((point, *_),) = stored.teeth
    assert np.linalg.norm(result.mesh.vertices[result.vertex_labels == 37] - point, axis=1).min() < 1e-6
    other_model = renumbered(result, {37: 36})
    np.testing.assert_array_equal(apply(other_model, stored, {})[0].face_labels, corrected.face_labels)


def test_a_clash_with_another_model_can_be_mended_and_nothing_is_dropped(result):
    stored = after(result, "37:36,47:0")[1]
    other_model = renumbered(result, {35: 36, 47: 0})
    with pytest.raises(InputError, match="two teeth would be number 36"):
        apply(other_model, stored, {})
    mended, kept = apply(other_model, stored, {36: 35})
    np.testing.assert_array_equal(mended.face_labels, apply(result, stored, {})[0].face_labels)
    assert sorted(mark.number for mark in kept.teeth) == [0, 35, 36]
    with pytest.raises(InputError, match="corrected to 36 is no longer found"):
        apply(replace(result, teeth=result.teeth[1:]), stored, {})


def test_corrections_of_format_1_hold_centres_and_still_apply(result, tmp_path):
    teeth = [[result.teeth[0].centre.tolist(), 38], [result.teeth[-1].centre.tolist(), 0]]
    (tmp_path / FILE).write_text(json.dumps({"scan": "abc", "jaw": None, "units": "mm", "teeth": teeth}))
    stored = Corrections.read(tmp_path, "abc")
    numbers = {tooth.number for tooth in apply(result, stored, {})[0].teeth}
    assert numbers ^ {tooth.number for tooth in result.teeth} == {37, 38, 47} and stored.jaw == "lower"
    stored.write(tmp_path, "abc")
    assert Corrections.read(tmp_path, "abc") == stored
    with pytest.raises(InputError, match="different scan"):
        Corrections.read(tmp_path, "other")


def test_the_jaw_can_be_changed_after_a_correction(arch, tmp_path):
    write_scan(scan := tmp_path / "arch.ply", Scan(arch[0]))
    segment_files([scan], tmp_path / "out", renumber={37: 38, 47: 0})
    (outcome,) = segment_files([scan], tmp_path / "out", jaw="upper")
    rows = {row["number"]: row for row in samples.rows(outcome.folder / "teeth.csv")}
    assert len(rows) == 12 and "number" in rows["18"]["check"] and not rows["18"]["confirmed"]
