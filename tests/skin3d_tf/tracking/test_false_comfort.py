"""What differs, but not clearly enough to be named, is neither "stable" nor "baseline"."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from skin3d_tf.tracking.appearance import presence, verdict
from skin3d_tf.tracking.appearance.change import Change
from skin3d_tf.tracking.appearance.difference import Difference
from skin3d_tf.tracking.appearance.optics import Optics
from skin3d_tf.tracking.appearance.parts import GLINT
from skin3d_tf.tracking.appearance.shading import radii
from skin3d_tf.tracking.stages import ABSENT, UNSEEN

BROWN = np.array([0.4, 0.5, 0.6])
SAME = Difference(growth_noise=0.01, densities=[BROWN.tolist()] * 2, density_noise=0.005, roughness=1)


def recoloured(*factors):
    return {"densities": [BROWN.tolist(), (BROWN * factors).tolist()]}


@pytest.mark.parametrize(
    ("measured", "reason"),
    [
        ({"growth": 0.1, "growth_noise": 0.08}, verdict.MAY_HAVE_GROWN),
        ({"growth": -0.09}, verdict.MAY_HAVE_SHRUNK),
        (recoloured(1.25, 1, 0.75), verdict.OTHER_COLOUR),
        (recoloured(0.65, 0.65, 0.65), verdict.OTHER_COLOUR),
        ({"parts": [("dark-dot", 2.4, [])]}, verdict.UNCLEAR),
        ({"parts": [("pale-patch", 3.0, [])]}, verdict.UNCLEAR),
        ({"parts": [(GLINT, 9.0, [])], "roughness": 9.0}, verdict.UNCLEAR),
    ],
    ids=["growth in noise", "smaller", "bluer", "fading", "faint dot", "pale patch", "glint"],
)
def test_a_difference_short_of_a_change_is_not_compared(measured, reason):
    doubtful, *peers = verdict.judge([replace(SAME, **measured), *[SAME] * 10])
    assert (doubtful.kinds, doubtful.reason) == ((), reason)
    assert all(change.compared and not change.kinds for change in peers)


def test_growth_that_is_suspected_only_since_the_first_visit_is_not_stable():
    same = Change(ratio=1.06)
    assert not verdict.added_up(same, Change(reason=verdict.MAY_HAVE_GROWN)).compared
    assert verdict.added_up(same, Change(reason=verdict.TOO_FAINT)) == same
    assert verdict.added_up(same, Change(kinds=("grew",))).kinds == ("grew",)


SOUGHT = presence.Sought(diameter_mm=10, spread_mm=0.6)
TONES = pytest.mark.parametrize("tone", [(225, 185, 165), (90, 62, 48)], ids=["light", "dark"])


def patch(colour, *, lesion):
    body = cv2.GaussianBlur((radii(presence.SIDE_PX) * SOUGHT.step_mm < 5).astype("f4"), (0, 0), 0.7)[..., None]
    grain = np.random.default_rng(int(lesion)).normal(0, 1, body.shape)
    return (colour * (1 - lesion * BROWN * body) + grain).clip(1, 255).astype(np.uint8)


def finding(own, other):
    same_optics = Optics(np.array(0.0), np.array(1.0), np.zeros(3))
    return presence.look_for(own, other, SOUGHT, same_optics, np.ones(own.shape[:2], bool))


@TONES
@pytest.mark.parametrize("light", [0.45, 0.3, 0.2])
def test_a_large_lesion_in_a_deep_shadow_is_new_if_the_other_visit_shows_its_skin_clear(tone, light):
    assert finding(patch(np.multiply(tone, light), lesion=True), patch(tone, lesion=False)).verdict == ABSENT


@TONES
@pytest.mark.parametrize(("own", "other"), [(1, 0.2), ((0.36, 0.27, 0.24), 1)], ids=["other dark", "own reddened"])
def test_a_shadow_that_leaves_it_open_leaves_it_uncertain(tone, own, other):
    found = finding(patch(np.multiply(tone, own), lesion=True), patch(np.multiply(tone, other), lesion=False))
    assert (found.verdict, found.confidence) == (UNSEEN, presence.UNDECIDED)


@TONES
def test_a_large_lesion_that_the_frame_cuts_is_uncertain_if_the_other_visit_lacks_it(tone):
    cut = patch(tone, lesion=True)
    cut[:, 42:] = 0
    assert finding(cut, patch(tone, lesion=False)) == presence.Finding(UNSEEN, presence.UNDECIDED)


@TONES
@pytest.mark.parametrize("cloth", [(225, 230, 245), (33, 33, 38), (70, 90, 150)], ids=["white", "black", "blue"])
def test_skin_under_clothing_is_plainly_unseen(tone, cloth):
    assert finding(patch(tone, lesion=True), patch(cloth, lesion=False)) == presence.Finding(UNSEEN)
