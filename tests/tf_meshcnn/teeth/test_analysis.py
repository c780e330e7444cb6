from dataclasses import replace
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
        measure = analyse_teeth(shifted(tooth, step) for tooth in as_made("lower")).measures[-1]
        assert (measure.value, measure.note) == (pytest.approx(index_mm, abs=0.05), grade)


def test_the_meshes_of_a_set_up_give_nearly_its_known_analysis(teeth):
    # Generated crowns are symmetric and nearly round, so their axes are less certain than those of real ones.
    slack = {"space_required": 1.2, "crowding": 1.8, "irregularity_index": 3.5}
    known = analyse_teeth(as_made("upper") + as_made("lower"))
    for found, truth in zip(analyse_teeth(teeth).measures, known.measures):
        assert found.value == pytest.approx(truth.value, abs=slack.get(found.key, 0.9)), (found.key, found.jaw)


def test_a_scanned_arch_in_line_has_no_crowding_in_any_pose():
    arch = generate_arch(0.45)
    analysis = analyse_teeth(measured(*arch))
    assert analysis.value("space_required", "lower") == pytest.approx(LOWER_MM[4], abs=1)
    assert abs(analysis.value("crowding", "lower")) < 1.2 and analysis.value("irregularity_index", "lower") < 2.5
    posed = analyse_teeth(measured(*arch, Frame(Rotation.random(random_state=0).as_matrix(), np.ones(3), 25.4)))
    assert [measure.value for measure in posed.measures] == pytest.approx([each.value for each in analysis.measures])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (None, "absent: 15"),
        ({"number": 55}, "milk tooth: 55"),
        ({"verdict": Verdict(0.79)}, "doubtful: 15"),
        ({"partial": True}, "partly seen or of unusual shape: 15"),
    ],
)
def test_a_tooth_that_cannot_be_used_withholds_just_the_measures_that_need_it(teeth, change, reason):
    changed = [tooth for tooth in teeth if tooth.number != 15]
    changed += [replace(tooth, **change) for tooth in teeth if tooth.number == 15 and change]
    withheld = {(each.key, each.jaw): each.note for each in analyse_teeth(changed).measures if each.value is None}
    needing = [("bolton_overall_ratio", "both"), ("bolton_overall_excess", "both")]
    needing += [(key, "upper") for key in ("space_available", "space_required", "crowding")]
    assert withheld == dict.fromkeys(needing, reason)


def test_a_tooth_that_a_person_confirmed_is_used(teeth):
    confirmed = [replace(tooth, verdict=Verdict(0.1).number_chosen()) for tooth in teeth]
    assert all(measure.value is not None for measure in analyse_teeth(confirmed).measures)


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
        "absent: 45" if measure.value is None else round(measure.value, 2) for measure in analysis.measures
    ]
    with browser.new_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert page.inner_text("h1") == "Model analysis: <i>Müller"
        assert page.inner_text("table").count("No number. Absent: 45") == 5
        for measure in analysis.measures[4:]:
            drawn = page.locator(f"svg[aria-label$='{measure.jaw} arch'] text.{measure.key}").all_text_contents()
            assert [text.split()[-1] for text in drawn] == ([] if measure.value is None else [f"{measure.value:.1f}"])
        assert page.pdf(format="A4").count(b"/Type /Page\n") == 1
