"""Corrections to an arch whose true labels are known, and how they outlive the model that they corrected."""

import json
from contextlib import suppress
from dataclasses import asdict, replace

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
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.correcting import operations
from tf_meshcnn.teeth.correcting.corrections import apply
from tf_meshcnn.teeth.correcting.draft import Draft
from tf_meshcnn.teeth.correcting.stored import FILE, Corrections
from tf_meshcnn.teeth.correcting.work import Work
from tf_meshcnn.teeth.data.labelled import read_labelled
from tf_meshcnn.teeth.results import report
from tf_meshcnn.teeth.results.editor import TeethEditor
from tf_meshcnn.teeth.results.writers import write_result
from tf_meshcnn.teeth.tooth import Verdict


@pytest.fixture(scope="module")
def truth(arch):
    """It lacks 36, 38 and 48."""
    draft = labelled_draft(*arch)
    return draft.relabelled(draft.numbers, dict.fromkeys(draft.verdicts, Verdict(0.9)))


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
        (46, 85, {46: 85, 45: 46}),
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
        {"kind": "restore"},
        {"kind": "confirm", "part": "outline"},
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


def edited(truth, folder, *edits, doubtful=()):
    verdicts = {number: Verdict(0.6) for number in doubtful}
    editor = TeethEditor(written(truth.relabelled(truth.numbers, verdicts).result, folder / "arch"))
    return editor, editor.after(edits)


def chosen(work):
    return {number: verdict.chosen for number, verdict in work.draft.verdicts.items() if verdict.chosen}


def doubts(work):
    return {number: verdict.doubts for number, verdict in work.draft.verdicts.items() if verdict.doubts}


def drag(draft, number, outwards_mm):
    """A margin's facial middle, pulled away from the crown."""
    own = tooth(draft, number)
    middle = np.linalg.norm(own.curve - own.landmarks.outer, axis=1).argmin()
    points = own.curve.take(middle + np.array([-10, 0, 10]), axis=0, mode="wrap")
    points[1] += outwards_mm * (0.5 * own.axes[1] - 0.87 * own.axes[2])
    return {"kind": "redraw", "tooth": number, "points": points.tolist(), "snap": True}


def test_a_renumbering_vouches_for_one_number_and_says_what_it_moved(truth, tmp_path):
    edit = {"kind": "renumber", "tooth": 45, "number": 46}
    editor, work = edited(truth, tmp_path, edit, doubtful=[33])
    assert chosen(work) == {46: ("number",)}
    assert doubts(work) == dict.fromkeys([33, 47, 48], ("number",))
    assert editor.shown([edit])["said"] == "Renumbered 45 to 46. This also renumbered 46 to 47, 47 to 48. Check 47, 48."


def test_a_merge_and_a_split_give_the_molars_their_numbers_back_for_a_look(truth, tmp_path):
    between = (tooth(truth, 46).centre + tooth(truth, 47).centre) / 2
    across = between + np.outer([1, -1], 5 * tooth(truth, 46).axes[1])
    split = {"kind": "split", "tooth": 47, "points": across.tolist(), "snap": True}
    _, work = edited(truth, tmp_path, {"kind": "merge", "tooth": 47, "other": 46}, split)
    assert wrong_mm2(work.draft, truth) < 0.05 * tooth(truth, 46).area_mm2
    assert chosen(work) == {46: ("outline",), 47: ("outline",)} and doubts(work) == {46: ("number",), 47: ("number",)}


@pytest.mark.parametrize("outwards_mm", [1, -1])
def test_a_short_snapped_drag_moves_the_margin_and_leaves_the_number_in_doubt(truth, tmp_path, outwards_mm):
    editor, _ = edited(truth, tmp_path, doubtful=(33, 41, 46))
    for number in (33, 41, 46):
        work = editor.after([drag(truth, number, outwards_mm)])
        assert 0.5 < outwards_mm * (tooth(work.draft, number).area_mm2 - tooth(truth, number).area_mm2) < 8
        assert chosen(work) == {number: ("outline",)} and doubts(work)[number] == ("number",)


def test_one_tooth_or_all_go_back_to_the_model_in_a_later_sitting(truth, tmp_path):
    edits = [{"kind": "merge", "tooth": 44, "other": 45}, {"kind": "remove", "tooth": 31}, drag(truth, 33, 1)]
    editor, work = edited(truth, tmp_path, *edits, {"kind": "renumber", "tooth": 46, "number": 47})
    editor.write(work)
    later = TeethEditor(editor.folder)
    for number, back in ((44, [44, 45]), (31, [31]), (47, [46, 47])):
        one = later.after([{"kind": "restore", "tooth": number}])
        expected = np.where(np.isin(truth.numbers, back), truth.numbers, work.draft.numbers)
        np.testing.assert_array_equal(one.draft.numbers, expected)
        np.testing.assert_array_equal(apply(truth.result, one.corrections(), {})[0].face_labels, expected)
    later.write(everything := later.after([{"kind": "restore"}]))
    assert wrong_mm2(everything.draft, truth) == 0 and everything.draft.verdicts == truth.verdicts
    assert not (editor.folder / FILE).exists()


@pytest.mark.parametrize("number", [31, 43, 45, 46])
def test_one_click_finds_a_crown(truth, number):
    missed = operations.renumbered(truth, {number: 0})
    above = tooth(truth, number).centre[None] + [0, 0, 4]
    found = operations.added(missed, number, Surface(truth.surface).closest(above).points, snap=True)
    assert wrong_mm2(found, truth) < 0.1 * tooth(truth, number).area_mm2
    assert (found.verdicts[number].chosen, found.verdicts[number].doubts) == (("number",), ("outline",))


@pytest.mark.parametrize(("number", "verdict"), [(46, Verdict(0.9)), (48, Verdict().number_chosen())])
def test_a_redrawn_crown_of_format_2_is_a_persons_in_number_only_if_that_differs(truth, tmp_path, number, verdict):
    (outline,) = begin(truth).reshaped(leaking(truth, 46)).corrections().outlines
    old = {key: value for key, value in asdict(outline).items() if key != "verdict"}
    old |= {"number": number, "confidence": 1.0, "corrected": True}
    content = {"format": 2, "scan": "abc", "jaw": None, "units": None, "teeth": [], "outlines": [old]}
    (tmp_path / FILE).write_text(json.dumps(content))
    result, _ = apply(truth.result, Corrections.read(tmp_path, "abc"), {})
    assert result.verdicts[number] == verdict.outline_chosen()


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
