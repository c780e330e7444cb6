"""Generated set-ups that are put together in known ways."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from tests.labelled_teeth import set_up
from tf_meshcnn.mesh.core import join
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.teeth.analysis import analyse_teeth
from tf_meshcnn.teeth.orthodontics import par
from tf_meshcnn.teeth.results.analysis_report import summary, write_analysis

UNTURNED = np.eye(3)
UPSIDE_DOWN = np.diag([-1.0, 1, -1])
KEYS = ("overjet_right", "overbite_left", "midline_shift", "molar_offset_right", "canine_offset_left", "par_index")


def moved(tooth, turn=UNTURNED, shift=(0, 0, 0), *, with_arch=True):
    def move(points):
        return points @ turn + shift

    frame = tooth.arch_frame
    return replace(
        tooth,
        centre=move(tooth.centre),
        crown=tooth.crown.moved(move(tooth.crown.vertices)),
        curve=move(tooth.curve),
        axes=tooth.axes @ turn,
        landmarks=tooth.landmarks.moved(move),
        arch_frame=Frame(turn.T @ frame.rotation, move(frame.origin)) if with_arch else frame,
    )


@cache
def closed(right_mm=0.0, forwards_mm=0.0):
    """The upper set-up, shifted and then lowered onto the lower one until they are 0.1 mm apart."""
    upper, lower = set_up("upper")[1], set_up("lower")[1]
    below = Surface(join([tooth.crown for tooth in lower]))
    points = np.vstack([own.crown.vertices[own.crown.vertices[:, 2] > 0] for own in upper]) @ UPSIDE_DOWN
    shift = np.array([right_mm, forwards_mm, 10])
    while (gap_mm := below.closest(points + shift).distances.min()) > 0.11:
        shift[2] -= gap_mm - 0.1
    return [moved(tooth, UPSIDE_DOWN, shift) for tooth in upper], list(lower)


@cache
def bite(right_mm=0.0, forwards_mm=0.0):
    upper, lower = closed(right_mm, forwards_mm)
    return analyse_teeth(upper + lower)


def test_the_bite_follows_a_known_shift():
    first, forwards, aside = bite(0, 2), bite(0, 6), bite(2.5, 2)
    assert first.value("midline_shift") == pytest.approx(0, abs=0.15)
    assert aside.value("midline_shift") == pytest.approx(2.5, abs=0.15) and aside.measure("midline_shift").outside_norm
    assert (first.value("par_centreline"), aside.value("par_centreline")) == (0, 4)
    for side in ("right", "left"):
        # Offsets run along the arch, which slants.
        for key, step_mm in (
            ("overjet", 4),
            ("molar_offset", 3.85),
            ("canine_offset", 3.4),
        ):
            assert forwards.value(f"{key}_{side}") - first.value(f"{key}_{side}") == pytest.approx(step_mm, abs=0.35)
    assert forwards.value("molar_class_left") == 2 and bite(0, -6).value("molar_class_left") == 3
    assert 3 < forwards.value("overjet_left") < 5 and forwards.measure("overjet_left").outside_norm
    assert (first.value("par_overjet"), forwards.value("par_overjet")) == (0, 6)


def test_the_overbite_is_the_overlap_of_the_edges():
    upper, lower = closed(0, 6)
    lowered = [moved(own, shift=(0, 0, -2 * (own.number == 11)), with_arch=False) for own in upper]
    deeper = analyse_teeth(lowered + lower)
    assert deeper.value("overbite_right") - bite(0, 6).value("overbite_right") == pytest.approx(2, abs=0.01)
    assert deeper.value("overbite_left") == bite(0, 6).value("overbite_left")


def test_crossbites_and_open_bites_are_named_by_tooth():
    analysis = with_moved({16: (-7.5, 0, 0.3), 25: (0, 0, 3), 24: (0, 0, 3)})
    assert "crossbite: 16" in analysis.measure("crossbite").note
    assert "crossbite" not in bite(0, 2).measure("crossbite").note
    assert {"24", "25"} <= set(analysis.measure("open_bite").note.replace(",", "").replace(";", "").split())
    assert "vertical 1" in analysis.measure("par_buccal_left").note
    reverse = bite(0, -6)
    assert reverse.value("overjet_right") < -3 and "11, 21" in reverse.measure("crossbite").note
    assert "crossbite 4" in reverse.measure("par_overjet").note
    parts = [own.value for own in reverse.measures if own.key.startswith("par_")]
    assert len(parts) == 8 and sum(parts[:-1]) == parts[-1]


@pytest.mark.parametrize(
    ("degrees", "shift", "cause"),
    [
        (0, (0, 0, 1.5), "apart where they are nearest"),
        (0, (0, 0, -3), "into each other"),
        (25, (0, 0, 0), "turned by 25°"),
        (180, (0, 0, 0), "turned by 180°"),
        (0, (60, 0, 0), "the arches lie"),
    ],
)
def test_jaws_out_of_occlusion_get_a_reason_and_all_but_the_bite(degrees, shift, cause):
    upper, lower = closed(0, 2)
    turn = Rotation.from_euler("y", degrees, degrees=True).as_matrix()
    analysis = analyse_teeth([moved(tooth, turn, shift) for tooth in upper] + lower)
    assert cause in analysis.no_bite and "no bite" in summary(analysis).lower()
    assert all(analysis.value(key) is None for key in KEYS)
    assert analysis.value("crowding", "upper") == pytest.approx(bite(0, 2).value("crowding", "upper"))


def with_moved(steps, forwards_mm=2):
    """The analysis after some upper teeth are shifted."""
    upper, lower = closed(0, forwards_mm)
    return analyse_teeth([moved(own, shift=steps.get(own.number, 0), with_arch=False) for own in upper] + lower)


def test_a_bite_on_few_teeth_is_doubted_and_refused_if_those_overlap():
    seated = bite(0, 6)
    assert not seated.occlusion.check
    right, left = (dict.fromkeys(row, (0, 0, 2)) for row in ((15, 16, 17), (25, 26, 27)))
    propped = with_moved(right, 6)
    assert "right back teeth" in propped.measure("overjet_left").check and "left" not in propped.occlusion.check
    assert summary(propped).startswith("The bite may not be closed rightly")
    crown = seated.teeth[24].crown.vertices
    below = Surface(join([own.crown for own in closed(0, 6)[1]])).closest(crown)
    inwards = (below.points - crown)[below.distances.argmin()]
    pressed = with_moved(right | left | {24: inwards * (1 + 1.1 / np.linalg.norm(inwards))}, 6)
    assert "though most back teeth do not meet" in pressed.no_bite


def test_a_molar_in_the_embrasure_is_a_full_unit_and_the_summary_names_each_side():
    steps = {16: (0, 4.5 - bite(0, 2).value("molar_offset_right"), 0)}
    steps[26] = (0, -bite(0, 2).value("molar_offset_left"), 0)
    analysis = with_moved({number: np.add(step, [0, 0, 0.8]) for number, step in steps.items()})
    assert analysis.value("molar_offset_right") < 5 and analysis.measure("molar_class_right").note == "full unit"
    assert "Class II right, Class I left" in summary(analysis)


@pytest.mark.parametrize(("open_mm", "score"), [(0.2, 0), (0.45, 1), (1.04, 1), (1.1, 2), (2.1, 3), (3.5, 3), (4, 4)])
def test_par_scores_an_open_bite_by_richmonds_table(open_mm, score):
    assert par._score_mm(open_mm, par.OPEN_BITES_MM) == score


def test_par_takes_the_most_prominent_incisor_and_names_one_that_it_left_out():
    assert " mm at 12) " in with_moved({12: (2, 4, 0)}).measure("par_overjet").note
    upper, lower = closed(0, 2)
    analysis = analyse_teeth([replace(own, partial=own.number == 12) for own in upper] + lower)
    for key in ("par_overjet", "par_overbite", "par_index"):
        assert "leave out 12" in analysis.measure(key).check


@settings(max_examples=3)
@given(st.integers(0, 2**16))
def test_the_bite_is_the_same_in_any_pose(seed):
    turn = Rotation.random(random_state=seed).as_matrix()
    upper, lower = closed(0, 2)
    posed = analyse_teeth(moved(tooth, turn, (40, -7, 3)) for tooth in upper + lower)
    assert list(map(posed.value, KEYS)) == pytest.approx(list(map(bite(0, 2).value, KEYS)), abs=1e-3)


@settings(max_examples=15)
@given(st.integers(0, 2**16), st.sampled_from([0.1, 0.3, 0.7]))
def test_any_teeth_give_a_number_or_a_reason_for_each_measure(tmp_path_factory, seed, lost_share):
    rng = np.random.default_rng(seed)
    upper, lower = closed(0, 2)
    teeth = [
        replace(own, partial=rng.random() < 0.1, number=own.number + 40 * (own.number % 10 < 6 and rng.random() < 0.1))
        for own in upper + lower
        if rng.random() > lost_share
    ]
    analysis = analyse_teeth(teeth)
    assert all(own.note if own.value is None else np.isfinite(own.value) for own in analysis.measures)
    write_analysis(analysis, tmp_path_factory.mktemp("any"), summary(analysis))


def test_tip_torque_and_the_curve_of_spee_follow_a_tooth():
    lower = set_up("lower")[1]
    before = analyse_teeth(lower)

    def after(number, axis=0, degrees=0, sunk_mm=0):
        own = before.teeth[number]
        hinge = np.cross([0, 0, 1], own.axes[axis])
        turn = Rotation.from_rotvec(degrees * hinge / np.linalg.norm(hinge), degrees=True).as_matrix().T
        shift = own.landmarks.tip - own.landmarks.tip @ turn - [0, 0, sunk_mm]
        return analyse_teeth(moved(own, turn, shift, with_arch=False) if each is own else each for each in lower)

    for number in (33, 45):
        for axis, key in enumerate((f"tip_{number}", f"torque_{number}")):
            assert after(number, axis, 10).value(key, "lower") - before.value(key, "lower") == pytest.approx(
                10, abs=1.5
            )
    depths = [after(45, sunk_mm=depth).value("curve_of_spee_right", "lower") for depth in (2, 3)]
    assert depths[1] - depths[0] == pytest.approx(1, abs=0.05)


def test_a_crown_that_has_barely_erupted_has_no_torque():
    analysis = analyse_teeth(replace(own, crown_height_mm=2) if own.number == 47 else own for own in set_up("lower")[1])
    assert analysis.value("torque_47", "lower") is None and analysis.value("torque_46", "lower") is not None


def test_the_report_draws_the_bite_and_prints_on_two_pages(tmp_path, browser):
    write_analysis(analysis := bite(2.5, 2), tmp_path, "a pair")
    with browser.new_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        for view, key in (("right", "overjet_right"), ("left", "molar_offset_left"), ("front", "midline_shift")):
            drawn = page.text_content(f"svg[aria-label='The bite from the {view}'] .{key} text")
            assert drawn.endswith(f" {analysis.value(key):.1f}")
        assert page.locator("tr:has-text('Both sides') + tr").inner_text().startswith("Midline shift")
        assert "no calibrated examiner" in page.inner_text("table") and page.locator(".maps image").count() == 2
        assert [page.pdf(format=paper).count(b"/Type /Page\n") for paper in ("A4", "Letter")] == [2, 2]
