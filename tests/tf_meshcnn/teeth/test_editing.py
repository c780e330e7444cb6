"""Corrections to an arch whose true labels are known, and how they outlive the model that they corrected."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.labelled_draft import labelled_draft
from tests import labelled_teeth
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.store.record import Record, ScanFile
from tf_meshcnn.app.store.writing import staging
from tf_meshcnn.learning.labelled import find_labelled
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.correcting import operations
from tf_meshcnn.teeth.correcting.corrections import Corrections, apply
from tf_meshcnn.teeth.correcting.draft import Draft, Verdict
from tf_meshcnn.teeth.data.labelled import read_labelled
from tf_meshcnn.teeth.results import report
from tf_meshcnn.teeth.results.editor import TeethEditor, Work
from tf_meshcnn.teeth.results.writers import write_result


@pytest.fixture(scope="module")
def truth(arch):
    """It lacks 36, 38 and 48."""
    draft = labelled_draft(*arch)
    return draft.relabelled(draft.numbers, dict.fromkeys(draft.verdicts, Verdict(0.9, corrected=False)))


def tooth(draft, number):
    return next(own for own in draft.result.teeth if own.number == number)


def begin(draft):
    return Work(draft, np.zeros(len(draft.faces), bool), Corrections())


def leaking(truth, number):
    """The gum within 2.5 mm of a tooth's facial gum line is called that tooth."""
    near = np.linalg.norm(truth.surface.centres - tooth(truth, number).landmarks.outer, axis=1) < 2.5
    return truth.relabelled(np.where(near & (truth.numbers == 0), number, truth.numbers), {})


def wrong_mm2(draft, truth):
    return truth.surface.areas[draft.numbers != truth.numbers].sum()


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        (37, 36, {37: 36}),
        (45, 46, {45: 46, 46: 47, 47: 48}),
        (41, 31, {41: 31, 31: 32, 32: 33, 33: 34, 34: 35, 35: 36}),
        (44, 46, {44: 46, 46: 44}),
        (45, 85, {45: 85}),
    ],
)
def test_a_row_makes_room_for_a_number(truth, old, new, changes):
    assert operations.renumbering(truth, old, new) == changes


@given(st.sampled_from([31, 35, 37, 41, 43, 47]), st.sampled_from(fdi.ALL_NUMBERS["lower"].tolist()))
def test_no_renumbering_gives_two_teeth_one_place(truth, old, new):
    changes = operations.renumbering(truth, old, new)
    places = [fdi.successor(changes.get(own.number, own.number)) for own in truth.result.teeth]
    assert changes[old] == new and len(set(places)) == len(places)


def test_rough_clicks_snap_to_the_crease(truth):
    wrong = leaking(truth, 46)
    curve = tooth(truth, 46).curve
    middle = np.linalg.norm(curve - tooth(truth, 46).landmarks.outer, axis=1).argmin()
    clicks = curve.take(middle + np.array([-15, -5, 5, 15]), axis=0, mode="wrap") + np.array([0, 0, 0.6])
    snapped, free = (operations.redrawn(wrong, tooth(wrong, 46), clicks, snap=snap) for snap in (True, False))
    assert wrong_mm2(snapped, truth) < 1 < wrong_mm2(free, truth) < wrong_mm2(wrong, truth)
    assert (snapped.result.margin != wrong.result.margin).any()


def test_outlines_outlive_a_model_that_cuts_and_numbers_otherwise(truth):
    fused = operations.merged(truth, tooth(truth, 44), tooth(truth, 45))
    between = (tooth(truth, 44).centre + tooth(truth, 45).centre) / 2
    cut = operations.split(
        fused, tooth(fused, 44), between + np.outer([1, -1], 4 * tooth(truth, 44).axes[1]), snap=True
    )
    assert wrong_mm2(cut, truth) < 0.05 * tooth(truth, 45).area_mm2
    stored = begin(fused).reshaped(cut).corrections()

    swapped = operations.renumbered(truth, {44: 45, 45: 44})
    for model in (fused, truth, swapped, leaking(truth, 45), operations.renumbered(truth, {44: 0, 45: 0})):
        np.testing.assert_array_equal(apply(model.result, stored, {})[0].face_labels, cut.result.face_labels)

    clashing = operations.renumbered(truth, {45: 0, 46: 45}).result
    clashing = replace(clashing, teeth=tuple(replace(own, corrected=False) for own in clashing.teeth))
    with pytest.raises(InputError, match="two teeth would be number 45"):
        apply(clashing, stored, {})
    np.testing.assert_array_equal(apply(clashing, stored, {45: 46})[0].face_labels, cut.result.face_labels)

    removed, later = apply(truth.result, stored, {45: 0})
    assert 45 not in removed.face_labels
    assert 85 in apply(truth.result, later, {0: 85})[0].face_labels
    damaged = replace(stored, outlines=[replace(own, border=own.border[5:]) for own in stored.outlines])
    with pytest.raises(InputError, match="no longer fits"):
        apply(truth.result, damaged, {})


def written(result, folder):
    (folder.parent / "scan.stl").write_bytes(b"a scan")
    with staging(folder, "teeth", [ScanFile.of(folder.parent / "scan.stl")]) as new:
        write_result(result, new.folder, folder.name)
    return folder


def some_edit(draft, rng):
    teeth = draft.result.teeth
    place = rng.integers(len(teeth) - 1)
    own, other = teeth[place : place + 2]
    stretch = own.curve.take(rng.integers(len(own.curve)) + np.array([0, 8, 16]), axis=0, mode="wrap")
    stretch[1] += 0.35 * (own.centre - stretch[1]) * rng.choice([-1, 1])
    across = [own.landmarks.outer.tolist(), own.landmarks.inner.tolist()]
    edits = [
        {"kind": "remove"},
        {"kind": "renumber", "number": other.number},
        {"kind": "merge", "other": other.number},
        {"kind": "split", "points": across},
        {"kind": "redraw", "points": stretch.tolist()},
    ]
    return edits[rng.integers(len(edits))] | {"tooth": own.number, "snap": False}


@settings(max_examples=5)
@given(st.integers(0, 2**16))
def test_any_edits_over_two_sittings_are_made_again_from_the_stored_corrections(truth, tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    folder = written(truth.result, tmp_path_factory.mktemp("edits") / "arch")
    for _ in range(2):
        editor = TeethEditor(folder)
        work = editor.after([])
        for _ in range(4):
            with suppress(InputError):
                work = editor.apply(work, some_edit(work.draft, rng))
        editor.write(work)
    again = apply(truth.result, Corrections.read(folder, Record.read(folder).digests[0]), {})[0]
    assert (again.face_labels != truth.result.face_labels).any()
    np.testing.assert_array_equal(again.face_labels, work.draft.result.face_labels)
    assert replace(truth, result=again).verdicts == work.draft.verdicts


def test_corrected_results_are_training_data_and_others_are_not(truth, tmp_path):
    written(truth.result, tmp_path / "unchecked")
    editor = TeethEditor(written(truth.result, tmp_path / "patient7_lower"))
    editor.write(editor.after([{"kind": "renumber", "tooth": 37, "number": 38}]))
    (tmp_path / "scan.stl").unlink()
    (path,) = find_labelled(tmp_path)
    arch = read_labelled(path)
    assert arch.patient == "patient7"
    np.testing.assert_array_equal(arch.numbers, np.where(truth.numbers == 37, 38, truth.numbers))
    assert find_labelled(tmp_path / "unchecked") == [tmp_path / "unchecked" / "labelled.ply"]


def test_each_of_two_jaws_is_edited_and_shown_by_itself(arch):
    mesh, numbers = arch
    upper = np.r_[0, fdi.NUMBERS["upper"]][fdi.slots_of(numbers) + 1]
    above = Frame(np.diag([-1.0, 1, -1]), np.array([0.0, 0, 25]))
    result = labelled_teeth.segmentation("both", (mesh, upper, above), (mesh, numbers, labelled_teeth.UPRIGHT))
    draft = Draft.of(result)
    fused = operations.merged(draft, tooth(draft, 44), tooth(draft, 45))
    assert tooth(fused, 24).mesiodistal_mm == pytest.approx(tooth(draft, 24).mesiodistal_mm, abs=1e-6)
    assert tooth(fused, 44).area_mm2 == pytest.approx(tooth(draft, 44).area_mm2 + tooth(draft, 45).area_mm2)
    first, second = report.page(result, "both").scene["parts"]
    assert len(first["faces"]["data"]) == len(second["faces"]["data"])
    np.testing.assert_allclose([first["right"], first["cusps"]], [second["right"], np.negative(second["cusps"])])
