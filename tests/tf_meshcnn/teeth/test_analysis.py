from dataclasses import replace
from datetime import date
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests import samples
from tests.labelled_teeth import measured, set_up
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.teeth.analysis import analyse, analyse_teeth
from tf_meshcnn.teeth.data.generate import CROWNS_MM, UPPER_CROWNS_MM, generate_arch, generate_set_up
from tf_meshcnn.teeth.results.analysis_report import summary, write_analysis
from tf_meshcnn.teeth.tooth import Verdict

UPPER_MM = 2 * UPPER_CROWNS_MM[:, 0].cumsum()  # from the midline to each tooth, on both sides
LOWER_MM = 2 * CROWNS_MM[:, 0].cumsum()


def as_made(jaw, **changes):
    made = generate_set_up(jaw, **changes) if changes else set_up(jaw)[0]
    return [made.as_made(tooth) for tooth in set_up(jaw)[1]]


@pytest.fixture(scope="module")
def teeth():
    return [*set_up("upper")[1], *set_up("lower")[1]]


def test_known_points_give_the_known_analysis():
    analysis = analyse_teeth(as_made("upper") + as_made("lower"))
    assert analysis.value("bolton_anterior_ratio") == pytest.approx(100 * 37.8 / 46.8)
    assert analysis.value("bolton_anterior_excess") == pytest.approx(37.8 - 0.772 * 46.8)
    assert analysis.value("bolton_overall_ratio") == pytest.approx(100 * 90.4 / 96.6)
    assert analysis.value("bolton_overall_excess") == pytest.approx(90.4 - 0.913 * 96.6)
    assert analysis.measures[1].note == "in the lower teeth"
    for jaw, total_mm, quadrant in (("upper", UPPER_MM, 20), ("lower", LOWER_MM, 40)):
        tips = set_up(jaw)[0].tips
        assert analysis.value("space_required", jaw) == pytest.approx(total_mm[4])
        assert analysis.value("space_available", jaw) == pytest.approx(total_mm[4], abs=0.1)
        assert analysis.value("irregularity_index", jaw) < 0.05
        assert analysis.value("intercanine_width", jaw) == pytest.approx(2 * tips[quadrant + 3][0])
        assert analysis.value("intermolar_width", jaw) == pytest.approx(2 * tips[quadrant + 6][0])
        mesial, distal = set_up(jaw)[0].contacts[quadrant + 1]
        front = tips[quadrant + 1] + 0.35 * (mesial - distal)
        assert analysis.value("arch_length", jaw) == pytest.approx(front[1] - tips[quadrant + 6][1])


def test_wide_upper_teeth_are_the_excess():
    analysis = analyse_teeth(as_made("upper", widths_mm={11: 10.5, 21: 10.5}) + as_made("lower"))
    assert analysis.value("bolton_anterior_excess") == pytest.approx(50.8 - 37.8 / 0.772)
    assert analysis.measures[1].note == "in the upper teeth"


@pytest.mark.parametrize(
    "overlaps_mm", [{31: 0.8, 42: 1, 44: 0.5}, dict.fromkeys((33, 32, 31, 41, 42, 43), 0.7), {31: -1.5, 45: -1}]
)
def test_crowding_is_the_room_that_was_taken_away(overlaps_mm):
    analysis = analyse_teeth(as_made("lower", overlaps_mm=overlaps_mm))
    assert analysis.value("crowding", "lower") == pytest.approx(sum(overlaps_mm.values()), abs=0.25)


def test_littles_index_adds_horizontal_displacements_only():
    def shifted(tooth, step):
        step = np.array(step) * (tooth.number == 41)
        return replace(tooth, landmarks=tooth.landmarks.moved(lambda point: point + step))

    for step, index_mm, grade in (([0, 0, 2], 0, "perfect"), ([0, 2.5, 2], 5, "moderate")):
        measure = analyse_teeth(shifted(tooth, step) for tooth in as_made("lower")).measure(
            "irregularity_index", "lower"
        )
        assert (measure.value, measure.note) == (pytest.approx(index_mm, abs=0.05), grade)


def test_spacing_is_not_irregularity():
    analysis = analyse_teeth(as_made("lower", overlaps_mm={31: -1.5, 41: -1.5, 42: -1}))
    assert analysis.value("irregularity_index", "lower") < 0.3 and analysis.value("crowding", "lower") < -3.5


def test_the_meshes_of_a_set_up_give_nearly_its_known_analysis(teeth):
    known = analyse_teeth(as_made("upper") + as_made("lower"))
    for found, truth in zip(analyse_teeth(teeth).measures[:18], known.measures):
        slack = {"irregularity_index": 1.2, "crowding": 0.4}.get(found.key, 0.9)  # Little's errors cannot cancel
        assert found.value == pytest.approx(truth.value, abs=slack), (found.key, found.jaw)


def test_a_scanned_arch_in_line_has_no_crowding_in_any_pose():
    arch = generate_arch(0.45)
    analysis = analyse_teeth(measured(*arch))
    assert analysis.value("space_required", "lower") == pytest.approx(LOWER_MM[4], abs=0.5)
    assert abs(analysis.value("crowding", "lower")) < 0.5 and analysis.value("irregularity_index", "lower") < 1.5
    posed = analyse_teeth(measured(*arch, Frame(Rotation.random(random_state=0).as_matrix(), np.ones(3), 25.4)))
    assert [measure.value for measure in posed.measures] == pytest.approx([each.value for each in analysis.measures])


def changed(teeth, changes):
    """By number, a tooth's new fields, or None to leave it out."""
    return [replace(tooth, **own) for tooth in teeth if (own := changes.get(tooth.number, {})) is not None]


@pytest.fixture(scope="module")
def known():
    return as_made("upper") + as_made("lower")


def test_the_gaps_of_four_premolars_are_spare_room(known):
    analysis = analyse_teeth(changed(known, dict.fromkeys((14, 24, 34, 44))))
    for jaw in ("upper", "lower"):
        assert analysis.value("crowding", jaw) == pytest.approx(-2 * 7.4, rel=0.03)
    assert analysis.measure("crowding", "upper").note == "space is spare; without 14, 24"
    ratio = analysis.measure("bolton_overall_ratio")
    assert (ratio.value, ratio.norm) == (pytest.approx(100 * (90.4 - 14.8) / (96.6 - 14.8)), "87 to 89")
    lopsided = analyse_teeth(changed(known, {15: None}))
    assert {own.key: own.note for own in lopsided.measures[:18] if own.value is None} == dict.fromkeys(
        ("bolton_overall_ratio", "bolton_overall_excess"), "absent: 15"
    )


def test_an_arch_without_a_first_molar_ends_at_its_premolar_and_a_short_one_has_no_crowding(known):
    assert analyse_teeth(changed(known, {46: None})).value("crowding", "lower") == pytest.approx(0, abs=0.15)
    short = analyse_teeth(changed(known, dict.fromkeys((45, 46, 47))))
    assert short.value("crowding", "lower") is short.value("space_required", "lower") is None


def test_unerupted_teeth_are_predicted_by_tanaka_and_johnston(known):
    milk = {number: {"number": number + 40} for number in (13, 14, 15, 25, 33, 34, 35, 44, 45)}
    analysis = analyse_teeth(changed(known, milk | {43: None}))
    assert analysis.value("space_required", "lower") == pytest.approx(23.4 + 2 * (11.7 + 10.5))
    assert analysis.value("space_required", "upper") == pytest.approx(31 + 2 * (11.7 + 11))
    assert analysis.value("crowding", "upper") == pytest.approx(76.4 - UPPER_MM[4], abs=0.15)
    assert analysis.measure("intercanine_width", "upper").note == "on the milk teeth 53"
    alone = analyse_teeth(changed(as_made("upper"), milk)).measure("crowding", "upper")
    assert alone.value is None and "lower incisors" in alone.note


def test_a_broken_crown_never_gives_its_own_width(known):
    broken = {"partial": True, "mesiodistal_mm": 6.0}
    ratio = analyse_teeth(changed(known, {26: broken})).measure("bolton_overall_ratio")
    assert (ratio.value, ratio.check) == (pytest.approx(100 * 90.4 / 96.6), "26 is not whole, and has the width of 16")
    ratio = analyse_teeth(changed(known, {16: broken, 26: broken})).measure("bolton_overall_ratio")
    assert (ratio.value, ratio.note) == (None, "not whole: 16, 26")


def test_a_doubt_reaches_just_the_measures_that_rest_on_it(known):
    analysis = analyse_teeth(changed(known, {15: {"verdict": Verdict(0.79)}}))
    keys = ["bolton_overall_ratio", "bolton_overall_excess", "space_available", "space_required", "crowding"]
    assert {own.key: own.check for own in analysis.measures if own.check} == dict.fromkeys(
        [*keys, "tip_15", "torque_15"], "doubtful: 15"
    )
    assert summary(analysis).endswith("5 to check")
    confirmed = analyse_teeth(changed(known, {15: {"verdict": Verdict(0.1).number_chosen()}}))
    assert not any(own.check for own in confirmed.measures)


def test_jaws_of_unlike_sizes_are_remarked_on(known):
    assert not analyse_teeth(known).misfits
    large = {own.number: {"mesiodistal_mm": 1.2 * own.mesiodistal_mm} for own in known if own.number > 30}
    analysis = analyse_teeth(changed(known, large))
    assert "too large" in analysis.misfits[0] and summary(analysis).startswith("The jaws may not be one person's")


def test_small_signs_of_two_people_add_up_and_one_alone_does_not(known):
    def misfits(**shares):
        lower = [own for own in known if own.number > 30]
        scaled = {own.number: {size: share * getattr(own, size) for size, share in shares.items()} for own in lower}
        return analyse_teeth(changed(known, scaled)).misfits

    signs = {"mesiodistal_mm": 1.03, "buccolingual_mm": 1.12, "crown_height_mm": 0.7}
    assert not any(misfits(**{size: share}) for size, share in signs.items())
    assert [sign.split()[-1] for sign in misfits(**signs)] == ["large", "thick", "short"]


def test_a_milk_tooth_that_an_adult_has_kept_predicts_nothing_in_the_other_jaw(known):
    analysis = analyse_teeth(changed(known, {14: None, 24: None, 45: {"number": 85}}))
    assert analysis.value("space_required", "upper") == pytest.approx(UPPER_MM[4] - 2 * 7.4)
    assert analysis.measure("crowding", "lower").check == "no tooth may come for 85"


@pytest.mark.parametrize(("absent", "coming"), [((13, 23), "13, 23"), ((15, 17, 27), "15"), ((15,), None)])
def test_spare_room_is_doubted_where_a_tooth_may_be_yet_to_erupt(known, absent, coming):
    check = analyse_teeth(changed(known, dict.fromkeys(absent))).measure("crowding", "upper").check
    assert check == (f"no room is counted for {coming}, which may be yet to erupt" if coming else "")


def test_jaws_come_in_either_order_together_or_alone_but_not_twice(teeth):
    upper, lower = (SimpleNamespace(jaw=jaw, teeth=set_up(jaw)[1]) for jaw in ("upper", "lower"))
    both = SimpleNamespace(jaw="both", teeth=teeth)
    assert len({summary(analyse(results)) for results in ([upper, lower], [lower, upper], [both])}) == 1
    alone = analyse([lower])
    assert alone.measures[0].note == "no upper jaw was given" and alone.value("crowding", "lower") is not None
    for results in ([upper, upper], [both, upper]):
        with pytest.raises(InputError, match="two scans show the upper jaw"):
            analyse(results)
    with pytest.raises(InputError, match="does not number teeth"):
        analyse([SimpleNamespace(jaw=None, teeth=())])


def test_the_table_and_the_page_give_each_number_or_the_reason(teeth, tmp_path, browser):
    analysis = analyse_teeth(tooth for tooth in teeth if tooth.number != 45)
    write_analysis(analysis, tmp_path, "<i>Müller")
    rows = samples.rows(tmp_path / "analysis.csv")
    assert [float(row["value"]) if row["value"] else row["note"] for row in rows] == [
        measure.note if measure.value is None else round(measure.value, 2) for measure in analysis.measures
    ]
    with browser.new_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert page.inner_text("h1") == "Model analysis: <i>Müller"
        assert date.fromisoformat(page.inner_text("time")) and "not in occlusion" in page.inner_text(".warning")
        assert page.inner_text("table").count("No number. Absent: 45") == 2
        assert f"{analysis.value('crowding', 'lower'):.1f} mm" in page.locator("td .outside").all_inner_texts()
        for measure in analysis.measures[4:18]:
            drawn = page.locator(f"svg[aria-label$='{measure.jaw} arch'] .{measure.key} text").all_text_contents()
            assert [text.split()[-1] for text in drawn] == [f"{measure.value:.1f}"]
        assert [page.pdf(format=paper).count(b"/Type /Page\n") for paper in ("A4", "Letter")] == [1, 1]
