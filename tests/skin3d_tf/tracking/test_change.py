"""Two aligned patches of one lesion: what is change, what is not, and what cannot be told."""

import cv2
import numpy as np
import pytest

from experiments import revisited
from experiments.figures.changes import CHANGES, outcomes, pair_of
from skin3d_tf.lesions.outline import find_outline
from skin3d_tf.skin.lines import shaven
from skin3d_tf.synthesis.stamps import drawn_stamp
from skin3d_tf.tracking.appearance import obstacles
from skin3d_tf.tracking.appearance.difference import Viewing, difference_of
from skin3d_tf.tracking.appearance.obstacles import UNDER_CLOTH, Portrait
from skin3d_tf.tracking.appearance.verdict import judge
from tests import samples

STEP_MM = 0.3
SIDE_PX = 65


def patch(diameter_mm):
    return samples.skin_image(SIDE_PX, [(SIDE_PX / 2, SIDE_PX / 2, diameter_mm / STEP_MM)], (185, 135, 110))


def compared(before, after, diameter_mm):
    return judge([difference_of(before, after, Viewing(STEP_MM, diameter_mm))])[0]


@pytest.mark.parametrize("ratio", [1, 1.35])
@pytest.mark.parametrize("ring", [(32, 32, 24), (38, 28, 25), (60, 50, 17)], ids=["around", "off centre", "beside"])
def test_thick_black_ink_near_a_faint_lesion_is_no_change_and_hides_none(ring, ratio):
    *centre, radius = ring
    marked = cv2.circle(patch(5 * ratio), centre, radius, (20, 18, 30), 5, cv2.LINE_AA)
    change = compared(patch(5), marked, 5 * ratio)
    assert change.ratio == pytest.approx(ratio, abs=0.06)
    assert change.kinds == (("grew",) if ratio > 1 else ())


def test_a_lesion_that_is_written_over_is_not_compared():
    crossed = cv2.line(patch(5), (4, 30), (60, 35), (20, 18, 30), 5, cv2.LINE_AA)
    assert not compared(patch(5), crossed, 5).compared


CLOTHS = {"white": (240, 238, 232), "red": (150, 10, 15), "blue": (70, 90, 150), "black": (35, 33, 36)}


@pytest.mark.parametrize("ratio", [1, 1.35])
@pytest.mark.parametrize("colour", CLOTHS)
@pytest.mark.parametrize("ends", [((2, -20), (2, 90)), ((-30, 42), (42, -30))], ids=["beside", "across a corner"])
def test_cloth_near_a_lesion_is_no_change_and_hides_none(ends, colour, ratio):
    clothed = cv2.line(patch(4 * ratio), *ends, CLOTHS[colour], 28, cv2.LINE_AA)
    change = compared(patch(4), clothed, 4 * ratio)
    assert change.ratio == pytest.approx(ratio, abs=0.06)
    assert change.kinds == (("grew",) if ratio > 1 else ())


@pytest.mark.parametrize("colour", CLOTHS)
def test_a_lesion_that_is_partly_under_a_strap_is_not_compared(colour):
    covered = cv2.line(patch(5), (10, -10), (32, 75), CLOTHS[colour], 15, cv2.LINE_AA)
    assert not compared(patch(5), covered, 5).compared


@pytest.mark.parametrize("colour", CLOTHS)
def test_a_broad_lesion_of_any_colour_is_not_cloth(colour):
    lesion = cv2.circle(patch(1), (32, 32), 14, CLOTHS[colour], cv2.FILLED)
    assert not Portrait.of(lesion, STEP_MM, 3).obstacles[UNDER_CLOTH].any()


def test_a_pen_ring_that_runs_along_the_edge_is_not_cloth():
    ringed = cv2.circle(patch(4), (32, 32), 30, (40, 35, 70), 7, cv2.LINE_AA)
    assert not Portrait.of(ringed, STEP_MM, 4).obstacles[UNDER_CLOTH].any()


def mole(colour=(120, 76, 58), diameter_mm=6):
    return samples.skin_image(SIDE_PX, [(SIDE_PX / 2, SIDE_PX / 2, diameter_mm / STEP_MM)], colour)


def painted(image, centre, radius_px, colour):
    return cv2.circle(image, centre, radius_px, colour, cv2.FILLED, cv2.LINE_AA)


@pytest.mark.parametrize(
    ("kind", "centre", "radius_px", "colour"),
    [
        ("dark-dot", (36, 29), 1, (10, 10, 12)),
        ("dark-part", (27, 34), 4, (60, 38, 30)),
        ("pale-patch", (35, 35), 4, (215, 175, 155)),
        ("lobe", (44, 32), 4, (120, 76, 58)),
    ],
)
def test_a_change_in_one_part_is_named_and_outlined_where_it_is(kind, centre, radius_px, colour):
    change = compared(mole(), painted(mole(), centre, radius_px, colour), 6)
    assert set(change.kinds) - {"grew"} == {kind}
    (region,) = (region for region in change.regions if region.kind == kind)
    corners = np.array(region.outline) * SIDE_PX - 0.5
    assert np.linalg.norm((corners.min(0) + corners.max(0)) / 2 - centre) < 2


def test_a_red_halo_is_named():
    inflamed = mole()
    halo = np.abs(np.hypot(*(np.indices((SIDE_PX, SIDE_PX)) - 32)) - 13) < 3
    inflamed[halo] = inflamed[halo] * (1 - revisited.BLOOD)
    assert "red-halo" in compared(mole(), inflamed, 6).kinds


@pytest.mark.parametrize("black", [(1, 1, 1), (12, 16, 40)], ids=["black", "blue-black"])
@pytest.mark.parametrize("before", [(185, 135, 110), (70, 42, 32), (240, 205, 195)], ids=["faint", "dark", "pale"])
@pytest.mark.parametrize("diameter_mm", [2.5, 7])
def test_a_lesion_that_turns_black_has_blackened(diameter_mm, before, black):
    after = mole(black, diameter_mm).clip(1)
    assert "blackened" in compared(mole(before, diameter_mm), after, diameter_mm).kinds


def test_other_lesions_that_turn_black_too_are_no_excuse():
    differences = [difference_of(mole(), mole((5, 5, 5)).clip(1), Viewing(STEP_MM, 6, gain=1.5))] * 20
    assert all("blackened" in change.kinds for change in judge(differences))


@pytest.mark.parametrize(
    ("colour", "reason"), [((0, 0, 0), obstacles.OUT_OF_VIEW), ((255, 255, 255), obstacles.IN_GLARE)]
)
def test_a_hole_or_glare_on_a_lesion_is_given_as_the_reason(colour, reason):
    change = compared(mole(), cv2.circle(mole(), (36, 32), 4, colour, cv2.FILLED), 6)
    assert (change.compared, change.reason, change.kinds) == (False, reason, ())


def test_bare_skin_is_not_called_the_same_lesion():
    bare = samples.skin_image(SIDE_PX, [])
    assert not compared(bare, bare[::-1].copy(), 4).compared


@pytest.mark.parametrize("nuisance", ["none", "pen ring", "hair", "shadow", "goose bumps"])
@pytest.mark.parametrize("tone", ["light", "dark"])
def test_no_random_lesion_that_turned_black_is_stable(tone, nuisance):
    rng = np.random.default_rng(0)
    pairs = [pair_of(drawn_stamp(rng), "blackened", tone, nuisance, rng) for _ in range(6)]
    assert all(change.kinds for change in judge([difference_of(*pair) for pair in pairs]))


@pytest.mark.parametrize("tone", revisited.TONES)
def test_every_kind_of_change_is_found_on_every_tone_with_few_false_alarms(tone):
    rng = np.random.default_rng(1)
    found = outcomes([drawn_stamp(rng) for _ in range(10)], tone, "none", 3, rng)
    for kind in CHANGES:
        assert sum(bool(change.kinds) for truth, change in found if truth == kind) >= 2, kind
    assert sum(bool(change.kinds) for truth, change in found if truth == "none") <= 1


def test_shaving_takes_hairs_and_leaves_a_black_mole():
    bare = samples.skin_image(120, [(60, 60, 12)], (8, 8, 8))
    hairy = bare.copy()
    for ends in (((5, 10), (110, 40)), ((20, 115), (35, 5)), ((50, 110), (115, 80))):
        cv2.line(hairy, *ends, (50, 35, 30), 1, cv2.LINE_AA)
    assert np.abs(shaven(hairy, 0.25).astype(int) - bare).max() < 25


@pytest.mark.parametrize("colour", [(185, 135, 110), (2, 2, 2)], ids=["faint", "black"])
def test_an_outline_does_not_run_out_to_a_pen_ring(colour):
    ringed = cv2.circle(samples.skin_image(72, [(36, 36, 20)], colour), (38, 36), 16, (60, 50, 90), 2, cv2.LINE_AA)
    assert 2 * find_outline(ringed.clip(1), 13, 1, 0.5).radius == pytest.approx(20, abs=1.5)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_where_no_spot_shows_the_turn_a_turned_lesion_is_the_same_and_a_new_lobe_is_not(turns):
    unplaced = Viewing(STEP_MM, 7, spread_mm=5)
    lopsided = painted(mole(), (42, 32), 6, (120, 76, 58))
    turned = np.ascontiguousarray(np.rot90(lopsided, turns))
    same, lobed = (judge([difference_of(before, turned, unplaced)])[0] for before in (lopsided, mole()))
    assert same.compared and not same.kinds
    assert lobed.kinds


def test_a_mole_that_was_mostly_under_a_strap_has_not_grown():
    covered = cv2.line(mole(), (26, -10), (26, 75), CLOTHS["red"], 19, cv2.LINE_AA)
    assert compared(covered, mole(), 6).reason == UNDER_CLOTH


def test_what_glare_had_hidden_is_no_dark_part():
    spotted = painted(mole(), (27, 34), 3, (60, 38, 30))
    assert compared(painted(spotted.copy(), (27, 34), 4, (255, 255, 255)), spotted, 6).reason == obstacles.IN_GLARE


def test_less_colour_in_a_light_of_another_tint_is_not_compared():
    paler = mole((165, 125, 100))
    assert compared(mole(), paler, 6).kinds == ("paled",)
    assert not compared((mole() * [1, 0.85, 0.55]).astype(np.uint8), paler, 6).compared
