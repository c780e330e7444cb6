import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from safetensors.numpy import save_file

from skin3d_tf.config import DEFAULT
from skin3d_tf.detection import screened
from skin3d_tf.detection.boxes import Found, centres
from skin3d_tf.detection.looks import LOOK_TILE_PX, SIDES_PX, VIEW_COUNT, Look, looked_at, shelved
from skin3d_tf.detection.screen import screen_for, tile_screen
from skin3d_tf.detection.screen_marks import marks_of, peaks
from skin3d_tf.detection.search import boxes_in, steady_boxes_in
from tests import samples

SPOTS = np.array([(3, 200, 10), (120, 90, 6), (300, 310, 14), (490, 500, 9), (520, 150, 44)])


class WhiteBoxes:
    """A detector of whatever is white."""

    def prepared(self, tile):
        return tile.astype("f4")

    def judged(self, pixels):
        extents = cv2.connectedComponentsWithStats((pixels[..., 0] > 128).view(np.uint8))[2][1:]
        return Found(np.c_[extents[:, :2], extents[:, :2] + extents[:, 2:4]].astype(float), np.ones(len(extents)))


def test_every_look_gives_its_own_box_where_it_is():
    image = np.zeros((200, 300, 3), np.uint8)
    image[30:37, 1:5] = image[30:35, 22:26] = 255
    looks = [Look(np.array([4.3, 32]), 8, side, view) for side in SIDES_PX for view in range(VIEW_COUNT)]
    finds = looked_at(image, looks, cv2.BORDER_CONSTANT, WhiteBoxes(), WhiteBoxes())
    assert [found.boxes.tolist() for found in finds] == [[[1, 30, 5, 37]]] * len(looks)


@pytest.mark.parametrize("seed", range(5))
def test_every_look_gets_room_of_its_own_and_little_is_wasted(seed):
    sides = np.random.default_rng(seed).choice(SIDES_PX, 200, p=[0.7, 0.15, 0.08, 0.05, 0.02]).tolist()
    tiles = shelved(sides)
    assert sorted(slot.number for slots in tiles for slot in slots) == list(range(len(sides)))
    for slots in tiles:
        taken = np.zeros((LOOK_TILE_PX, LOOK_TILE_PX), bool)
        for number, left, top, side in slots:
            assert side >= sides[number]
            taken[top : top + side, left : left + side] = True
        assert taken.sum() == sum(slot.side**2 for slot in slots)
    assert np.square(sides).sum() > 0.8 * len(tiles) * LOOK_TILE_PX**2


def found_places(config):
    found = boxes_in(samples.skin_image(600, SPOTS), config, 0.4)
    places = centres(found.boxes[found.scores >= config.threshold])
    return places[np.argsort(places[:, 0])]


@pytest.mark.parametrize("exhaustive", [False, True])
def test_the_screen_loses_no_plain_lesion_at_an_edge_or_between_tiles(exhaustive):
    np.testing.assert_allclose(found_places(replace(DEFAULT, exhaustive=exhaustive)), SPOTS[:, :2], atol=2.5)


@pytest.mark.parametrize("colour", [(190, 125, 110), (0, 0, 0)])
def test_the_screen_marks_a_lesion_in_a_charts_corner_as_it_does_in_the_middle(colour):
    spots = np.array([(60, 160, 9), (240, 160, 9)])
    image = samples.skin_image(320, spots, colour)
    chart = cv2.fillPoly(np.zeros((320, 320), np.uint8), [np.array([(40, 160), (320, 0), (320, 320)])], 1)
    image *= chart[..., None]
    used = chart.reshape(40, 8, 40, 8).any((1, 3))
    marks = screened.marked(tile_screen(), image, cv2.BORDER_CONSTANT, used)
    sure = centres(marks.boxes[marks.scores > 0.7])
    np.testing.assert_allclose(sure[np.argsort(sure[:, 0])], spots[:, :2], atol=3)


def test_a_crowded_picture_is_searched_whole(monkeypatch):
    monkeypatch.setattr(screened, "CROWDED", 0)
    monkeypatch.setattr(screened, "looked_at", None)
    np.testing.assert_allclose(found_places(DEFAULT), SPOTS[:, :2], atol=2.5)


def test_plain_skin_never_reaches_the_detector(monkeypatch):
    monkeypatch.setattr(screened, "tile_detector", None)
    assert not len(boxes_in(samples.skin_image(600, []), DEFAULT, 0.4).scores)


@pytest.mark.parametrize(("screens_score", "lesions"), [(0.8, 1), (0.3, 0)])
def test_what_the_screen_is_sure_of_and_a_narrow_look_misses_gets_a_wide_one(monkeypatch, screens_score, lesions):
    box = np.array([[90.0, 90, 110, 110]])

    def only_with_room(_image, looks, *_):
        return [Found(box, np.array([0.9 if look.side_px >= 128 else 0.1])) for look in looks]

    monkeypatch.setattr(screened, "looked_at", only_with_room)
    search = screened.ScreenedSearch(lambda _: Found(box, np.array([screens_score])), DEFAULT, needed_odds=1.0)
    found = search(samples.skin_image(200, []), np.ones((25, 25), bool))
    assert np.count_nonzero(found.scores >= 0.5) == lesions


def test_a_box_that_is_half_mirror_image_has_to_be_surer(monkeypatch):
    """The third is whole, and the last only touches the frame."""
    boxes = np.array([[40.0, 0, 60, 9], [190, 190, 200, 200], [90, 90, 110, 99], [180, 40, 200, 60]])
    found = Found(boxes, np.full(4, 0.7))
    monkeypatch.setattr(screened.ScreenedSearch, "_judged", lambda self, *_: found[np.full(4, not self.least_px)])
    kept = steady_boxes_in(np.full((200, 200, 3), 150, np.uint8), DEFAULT, 0.4)
    np.testing.assert_array_equal(kept.boxes[kept.scores >= 0.5], boxes[2:])


@pytest.mark.parametrize("middle", [(100, 0), (100, 2), (100, 200), (0, 100), (200, 100)])
def test_a_plain_mole_that_the_frame_halves_is_found(middle):
    found = steady_boxes_in(samples.skin_image(200, [(*middle, 14)]), DEFAULT, 0.4)
    np.testing.assert_allclose(centres(found.boxes[found.scores >= 0.5]), [np.clip(middle, 5, 195)], atol=2)


def test_only_the_detector_that_taught_the_screen_is_screened(tmp_path):
    shutil.copy(DEFAULT.model / "manifest.json", tmp_path)
    save_file({"other": np.zeros(1)}, tmp_path / "weights.safetensors")
    assert screen_for(DEFAULT.model) and screen_for(tmp_path) is None


def test_marks_are_read_back_as_their_boxes_and_a_screen_learns_them(tmp_path):
    from experiments.recipes.screen import save_screen

    found = Found(np.array([[24.0, 36, 36, 48], [70, 70, 94, 94]]), np.array([0.6, 1.0]))
    read = peaks(*marks_of(found, 128).transpose(2, 0, 1).copy())
    np.testing.assert_allclose(np.c_[read.boxes, read.scores], np.c_[found.boxes, found.scores], atol=1e-4)
    image = samples.skin_image(128, [(30, 42, 8), (82, 82, 20)])
    save_screen([image], [found], 80, tmp_path)
    learned = tile_screen(tmp_path)(np.pad(image, [(0, 384), (0, 384), (0, 0)], "edge"))
    np.testing.assert_allclose(centres(learned.boxes)[learned.scores.argmax()], [82, 82], atol=6)
