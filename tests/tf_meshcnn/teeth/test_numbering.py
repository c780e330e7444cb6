import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

from tf_meshcnn.shipped import CROWN_CLASSES
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.finding import evidence, numbering, pictures

NUMBERS = [number for jaw in fdi.JAWS for number in fdi.ALL_NUMBERS[jaw].tolist()]


def seen(looks, *, gaps_mm=None, backwards=False, widths_mm=None):
    """Evidence on a straight row. Each of `looks` holds the numbers that a crown equally resembles."""
    classes = np.zeros((len(looks), *CROWN_CLASSES))
    for crown, numbers in enumerate(looks):
        for number in numbers:
            kind = number % 10 - 1 + 8 * fdi.is_milk(number)
            low_slot = fdi.slots_of(number) < 8
            classes[crown, fdi.JAWS.index(fdi.jaw_of(number)), kind, int(low_slot != backwards), 1 - backwards] = 14
    widths = np.array(widths_mm or [numbering.WIDTHS_MM[numbers[0] % 10 - 1] for numbers in looks])
    starts = np.cumsum(np.r_[0, widths[:-1] + (gaps_mm or 0)])
    centres = np.outer(starts + widths / 2, [1, 0, 0])
    slots = np.full((len(looks), 16), 1 / 16)
    sound = np.full(len(looks), 8.0)
    return evidence.Evidence(log_softmax(classes, (1, 2, 3, 4)), sound, slots, 0.5, centres, widths * 15, widths)


def read(*looks, jaw_nats=0.0, **row):
    return numbering.number_row(evidence.weigh(seen(looks, **row), jaw_nats))


@pytest.mark.parametrize("row", [[17, 16, 15, 14], [24, 25, 26], [33, 32, 31, 41], [83, 84, 85, 46], [55, 54, 53, 12]])
@pytest.mark.parametrize("backwards", [False, True])
def test_clear_crowns_get_their_numbers_in_either_direction(row, backwards):
    row = row[::-1] if backwards else row
    found = read(*([number] for number in row), backwards=backwards)
    assert found.numbers.tolist() == row and found.jaw == fdi.jaw_of(row[0]) and found.certainty.min() > 0.9


def test_a_molar_beside_a_closed_gap_stays_a_molar_and_the_premolar_is_in_doubt():
    found = read([23], [24, 25], [26], [27])
    assert found.numbers[[0, 2, 3]].tolist() == [23, 26, 27] and found.certainty[[0, 2, 3]].min() > 0.8
    assert found.numbers[1] in (24, 25) and found.certainty[1] < 0.8


@pytest.mark.parametrize(("gaps_mm", "premolar"), [([7, 0], 25), ([0, 7], 24)])
def test_an_open_gap_says_which_tooth_is_missing(gaps_mm, premolar):
    found = read([23], [24, 25], [26], gaps_mm=gaps_mm)
    assert found.numbers[1] == premolar and found.certainty[1] > 0.9


def test_teeth_that_touch_across_a_missing_front_tooth_are_always_for_checking():
    closed = read([11], [21], [23], [24], [25])
    assert closed.numbers.tolist() == [11, 21, 23, 24, 25] and (closed.certainty < 0.8).tolist() == [0, 1, 1, 0, 0]
    assert read([11], [21], [23], [24], [25], gaps_mm=[0, 6, 0, 0]).certainty.min() > 0.8


def test_doubt_of_the_jaw_is_doubt_of_every_tooth_and_a_name_settles_it():
    looks = [[24, 44], [25, 45], [26, 46]]
    assert read(*looks).certainty == pytest.approx(0.5, abs=0.02)
    named = read(*looks, jaw_nats=-4)
    assert named.numbers.tolist() == [44, 45, 46] and named.certainty.min() > 0.95


def test_clear_shapes_overrule_a_name_and_never_a_given_jaw():
    assert read([24], [25], [26], jaw_nats=-4).jaw == "upper"
    assert read([24], [25], [26], jaw_nats=-np.inf).jaw == "lower"


def test_a_molar_is_a_milk_molar_among_milk_teeth_and_permanent_among_adult_ones():
    assert read([63], [64], [65, 26], [26, 27]).numbers.tolist() == [63, 64, 65, 26]
    assert read([23], [24], [25], [26, 65], [26, 27]).numbers.tolist() == [23, 24, 25, 26, 27]


def test_left_and_right_agree_in_width():
    looks = [[13], [12], [11, 12], [21, 11], [22, 21], [23, 22]]
    even = read(*looks, widths_mm=[7.5, 6.5, 8.5, 8.5, 6.5, 7.5])
    readings = numbering._Readings(
        *np.zeros((4, 2), int), np.array([[6, 7, 8, 9], [5, 6, 7, 8]]), np.zeros((2, 4), int)
    )
    centred, shifted = numbering._symmetry_scores(readings, np.array([6.5, 8.5, 8.5, 6.5]))
    assert even.numbers.tolist() == [13, 12, 11, 21, 22, 23] and centred > shifted + 2


@given(st.integers(0, 10**6), st.integers(2, 18))
def test_any_evidence_gives_one_jaw_in_order_with_probabilities(seed, count):
    rng = np.random.default_rng(seed)
    looks = [rng.choice(NUMBERS, 3).tolist() for _ in range(count)]
    found = read(*looks, gaps_mm=rng.uniform(-3, 12, count - 1).tolist())
    numbers = found.numbers[found.numbers > 0]
    steps = np.diff(fdi.slots_of(numbers))
    assert set(numbers) <= set(fdi.ALL_NUMBERS[found.jaw]) and ((steps > 0).all() or (steps < 0).all())
    assert (found.certainty > 0).all() and (found.certainty <= 1 + 1e-9).all()


def test_certainty_against_brute_force():
    rng = np.random.default_rng(0)
    looks = rng.normal(0, 2, (2, 2, 2, 2, 16))
    row = numbering.Row(
        looks, np.full(2, -np.inf), np.array([0, -1.0]), np.array([[0, 0], [9.0, 0]]), np.array([7, 8.0])
    )
    found = numbering.number_row(row, beam=10**5)
    total = first = 0
    for jaw, direction, age, milk in itertools.product(range(2), range(2), numbering.AGES.values(), np.ndindex(2, 2)):
        for places in itertools.combinations(range(16), 2):
            slots = [15 - place if direction else place for place in places]
            odds = [(age.milk if own else age.permanent)[numbering.RANKS[slot]] for own, slot in zip(milk, slots)]
            if not all(odds):
                continue
            reading = numbering._Readings(*np.zeros((4, 1), int), np.array([places]), np.array([milk]))
            score = row.jaws[jaw] + looks[[0, 1], jaw, direction, milk, slots].sum()
            score += numbering.gap_scores(np.array([1.5]), np.array(places[:1]))[0, places[1]]
            weight = age.share * np.prod(odds) * np.exp(score + numbering._symmetry_scores(reading, row.widths_mm)[0])
            total += weight
            first += weight * (fdi.NUMBERS[fdi.JAWS[jaw]][slots[0]] + 40 * milk[0] == found.numbers[0])
    assert found.certainty[0] == pytest.approx(first / total)


def test_names_and_slots_of_milk_teeth():
    assert fdi.name(55) == "upper right second milk molar" and fdi.name(73) == "lower left milk canine"
    assert fdi.slots_of(np.array([55, 15, 61, 85, 0])).tolist() == [3, 3, 8, 12, -1]
    assert [fdi.jaw_of(number) for number in (65, 71)] == ["upper", "lower"] and len(set(NUMBERS)) == 52


@pytest.mark.parametrize("axis", ["x", "y"])
def test_a_mirrored_picture_is_the_picture_of_the_mirrored_crown(axis):
    rng = np.random.default_rng(0)
    normals = rng.normal(size=(3000, 3)).astype("f4")
    cloud = pictures.Cloud(rng.uniform(-7, 7, (3000, 3)).astype("f4"), normals, rng.integers(0, 3, 3000))
    mirror = np.where(np.array(list("xyz")) == axis, -1, 1).astype("f4")
    image = pictures.picture(pictures.Cloud(cloud.points * mirror, normals * mirror, cloud.labels), 1, np.eye(3))
    np.testing.assert_allclose(pictures.mirrored(pictures.picture(cloud, 1, np.eye(3)), axis), image, atol=1e-5)
