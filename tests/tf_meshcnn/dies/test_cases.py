"""Scans with several preparations: their folders, later runs, and edits."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from experiments.recipes import mouths
from tests import samples
from tests.tf_meshcnn.dies import shapes
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.cli import main
from tf_meshcnn.dies.data.labelled import holds_dies, read_labelled
from tf_meshcnn.dies.evaluation import compare
from tf_meshcnn.dies.find import find_case
from tf_meshcnn.dies.jobs import finish_line_files
from tf_meshcnn.editors import open_editor
from tf_meshcnn.mesh.core import join, tangent_axes, unit
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.prepared_teeth import numbers_of

APART = np.array([18.0, 0, 0])
CIRCLE = shapes.circle(count=36)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    one = shapes.die("shoulder", step=0.3, around=80)
    write_scan(folder / "two.stl", Scan(join([one, shapes.shifted(one, APART)])))
    assert main(["finish-line", str(folder / "two.stl"), f"--out={folder / 'out'}"]) == 0
    return folder


@pytest.fixture
def case(original, tmp_path):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    return tmp_path / "out" / "two"


@pytest.fixture(scope="module")
def editor(original):
    return open_editor(original / "out" / "two")


def rerun(case, **options):
    (case / "report.html").unlink(missing_ok=True)  # or it might be passed over
    (outcome,) = finish_line_files([case.parents[1] / "two.stl"], case.parent, **options)
    assert not outcome.error
    return outcome.summary


def saved(case, *edits):
    editor = open_editor(case)
    editor.write(editor.after(edits))


def lines_in(case):
    return {path.parent.name: np.loadtxt(path) for path in case.rglob("finish_line.xyz")}


def stroke(points, snap=False, kind="redraw"):
    return {"kind": kind, "serial": 1, "points": np.asarray(points).tolist(), "snap": snap}


def test_each_preparation_gets_a_folder_and_the_case_a_common_axis(case):
    lines = lines_in(case)
    assert shapes.off_the_circle(np.vstack([lines["preparation-1"], lines["preparation-2"] - APART])).max() < 0.12
    (bridge,) = json.loads((case / "case.json").read_bytes())["bridges"]
    assert bridge["insertion_axis"][2] > 0.999 and set(bridge["preparations"]) == set(lines)

    own = case / "preparation-1"
    assert np.array_equal(np.loadtxt(own / "finish_line.pts"), lines["preparation-1"])
    _, *vertices, loop = (row.split() for row in (own / "finish_line.obj").read_text().splitlines())
    assert np.array_equal(np.array(vertices)[:, 1:].astype(float), lines["preparation-1"])
    assert loop == ["l", *map(str, range(1, len(vertices) + 1)), "1"]
    assert len(samples.rows(own / "walls.csv")) == 72


def test_a_current_result_is_passed_over_but_one_from_a_point_is_searched(case):
    command = ["finish-line", str(case.parents[1] / "two.stl"), f"--out={case.parent}"]
    written = (case / "report.html").stat().st_mtime_ns
    assert not main(command) and (case / "report.html").stat().st_mtime_ns == written
    shutil.rmtree(case)
    assert not main([*command, "--near=18,0,4.6"]) and len(lines_in(case)) == 1
    assert not main(command) and len(lines_in(case)) == 2


def test_a_second_point_adds_its_preparation_and_keeps_the_first(case):
    shutil.rmtree(case)
    rerun(case, near=[18, 0, 4.6])
    (first,) = lines_in(case).values()
    assert "2 finish lines" in rerun(case, near=[0, 0, 4.6])
    lines = lines_in(case)
    assert set(lines) == {"preparation-1", "preparation-2"} and np.allclose(lines["preparation-1"], first)


def test_what_a_person_decided_outlives_a_rerun_and_deleted_files(case):
    moved = stroke([CIRCLE[-3], 0.88 * CIRCLE[0], CIRCLE[3]])
    saved(case, moved, {"kind": "number", "serial": 1, "number": 36}, {"kind": "remove", "serial": 2})
    (before,) = lines_in(case).values()
    (case / "finish_line.xyz").unlink()
    assert "on tooth 36, corrected" in rerun(case)
    (after,) = lines_in(case).values()
    assert np.allclose(after, before) and shapes.off_the_circle(after).max() > 0.4

    saved(case, {"kind": "restore all"})
    assert not (case / "corrections.json").exists()
    lines = lines_in(case)
    assert len(lines) == 2 and shapes.off_the_circle(lines["preparation-1"]).max() < 0.12


def test_an_antagonist_from_its_own_file_stays_through_a_save_and_a_rerun(case):
    write_scan(case.parents[1] / "upper.stl", Scan(shapes.shifted(samples.sphere(12, 4), [0, 0, 18])))
    rerun(case, antagonist=case.parents[1] / "upper.stl")
    saved(case, {"kind": "confirm", "serial": 2})
    write_scan(astray := case.parents[1] / "astray.stl", Scan(shapes.shifted(samples.sphere(12, 2), [0, 90, 18])))
    (refused,) = finish_line_files([case.parents[1] / "two.stl"], case.parent, antagonist=astray)
    assert "over no preparation" in refused.error.cause
    rerun(case)
    first, second = json.loads((case / "case.json").read_bytes())["preparations"].values()
    assert first["clearance_mm"] == pytest.approx(np.hypot(2.2, 13.2) - 12, abs=0.05) and first["bite"] == "unproven"
    assert second["clearance_mm"] is None and second["bite"] == "no antagonist"


def test_a_corrected_case_serves_for_training_with_all_its_lines(case):
    saved(case, {"kind": "confirm", "serial": 2})
    labelled = read_labelled(case / "labelled.ply")
    assert holds_dies(case)
    assert shapes.off_the_circle(np.vstack([labelled.line - APART, *labelled.others])).max() < 0.12


def test_a_drag_without_snap_is_round_and_only_its_middle_is_the_persons(editor):
    edit = stroke([CIRCLE[-3], 0.87 * CIRCLE[0], CIRCLE[3]], kind="drag")
    line = editor.after([edit]).preparations[0].line
    steps = np.diff(line.line_mm[::5], axis=0)
    steps /= np.linalg.norm(steps, axis=1, keepdims=True)
    assert np.degrees(np.arccos(np.sum(steps[1:] * steps[:-1], 1))).max() < 12
    assert np.linalg.norm(line.line_mm[line.theirs] - 0.87 * CIRCLE[0], axis=1).max() == pytest.approx(1, abs=0.05)
    assert "count as yours" in editor.shown([edit])["said"]


@pytest.mark.parametrize(
    "edit, cause",
    [
        (stroke([CIRCLE[-3], 0.88 * CIRCLE[0], CIRCLE[3]], True, "drag"), "pulled the line back"),
        (stroke([CIRCLE[-4], 0.9 * CIRCLE[2], 0.83 * CIRCLE[0], CIRCLE[-2], CIRCLE[4]]), "cross itself"),
        (stroke(CIRCLE[[0, 17]]), "9 mm apart"),
        ({"kind": "restore", "serial": 1}, "as the model found it"),
        ({"kind": "add", "points": [[0, 0, 4.6]]}, "has its line already"),
        ({"kind": "number", "serial": 1, "number": 19}, "no FDI number"),
        ({"kind": "confirm"}, "choose one"),
    ],
)
def test_an_edit_that_cannot_do_what_was_meant_is_refused(editor, edit, cause):
    with pytest.raises(InputError, match=cause):
        editor.after([edit])


def test_quick_clicks_down_a_list_decide_what_was_clicked_though_the_list_shifts(editor):
    case = editor.after([])
    one = case.preparations[0]
    rows = np.arange(len(one.line.risks))
    risks = np.where(np.isin(rows // 20, [1, 5, 9]), 0.5, 0)
    places = tuple(APART * step for step in (2, 3, 4))
    case = replace(case.with_changed(replace(one, line=replace(one.line, risks=risks))), possible=places)
    clicks = [{"kind": "confirm", "serial": one.serial, "points": [one.line.line_mm[row]]} for row in (30, 110)]
    clicks += [{"kind": "dismiss", "points": [place]} for place in places[:2]]
    for click in clicks:
        case = editor.apply(case, click)
    np.testing.assert_array_equal(case.preparations[0].line.theirs, np.isin(rows // 20, [1, 5]))
    np.testing.assert_array_equal(case.possible, places[2:])
    for click in clicks:
        with pytest.raises(InputError, match=r"no longer doubtful|decided already"):
            editor.apply(case, click)
    with pytest.raises(InputError, match="yours already"):
        editor.after([{"kind": "confirm", "serial": 1}] * 2)


@pytest.mark.parametrize("order, snap", [(1, False), (-1, True)])
def test_a_whole_line_is_drawn_either_way_round(editor, order, snap):
    edits = [{"kind": "remove", "serial": 1}, stroke(CIRCLE[::3][::order], snap, "draw")]
    new = editor.after(edits).preparations[-1]
    assert new.serial == 3 and new.line.axis[2] > 0.99 and shapes.off_the_circle(new.line.line_mm).max() < 0.12


def test_a_die_in_the_gap_of_a_row_gets_the_missing_number_and_one_beside_the_arch_none(arch):
    mesh, numbers = arch
    up = unit(mesh.area_vectors[numbers > 0].sum(0))
    site = mesh.centres[numbers == 46].mean(0) - 2.5 * up
    die = shapes.die(step=0.3, around=80)
    die = die.moved(die.vertices @ np.vstack([*tangent_axes(up[None]), up]))
    case = find_case(join([mesh.subset(numbers != 46), shapes.shifted(die, site), shapes.shifted(die, site + 30 * up)]))
    assert {one.number for one in case.numbered(numbers_of).preparations} == {46, None}


@pytest.mark.parametrize("loose", [True, False])
def test_a_real_die_is_found_and_named_in_an_arch(data, loose):
    die = read_labelled(data / "dies" / "train" / "6085-36.ply")
    setting = die, die.heights_of(Surface(die.mesh)), 6, sorted((data / "dental" / "val").glob("*lower.ply"))[:1]
    rng = np.random.default_rng(0)
    scan = (
        mouths.set_in_loose(*setting, rng)
        if loose
        else mouths.set_into_arch(*setting, rng, mouths.TRAINED["at the gum"])
    )
    case = find_case(scan.mesh.moved(scan.mesh.vertices / 25.4))
    (one,) = case.numbered(numbers_of).preparations
    assert case.cast.units == "in" and one.number in (36, 46)
    assert compare(scan.line, one.line.line_mm, 1).mean_mm < 0.08
