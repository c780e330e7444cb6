import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from skin3d_tf.annotations import files
from skin3d_tf.detection.boxes import Found, averaged, centroids_overlap, detection_scores, iou, suppress, without_parts
from skin3d_tf.detection.tiles import Tiling, find_boxes
from tf_meshcnn.app.errors import InputError


def test_the_two_criteria():
    big, others = np.array([[0.0, 0, 20, 20]]), np.array([[8.0, 8, 12, 12], [0, 0, 4, 4], [5, 0, 25, 20]])
    assert centroids_overlap(big, others).tolist() == [[True, False, True]]
    np.testing.assert_allclose(iou(big, others), [[0.04, 0.04, 0.6]])


def test_scores_by_hand():
    true = np.array([[0.0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]])
    found = Found(true[[0, 0, 1]], np.array([0.9, 0.8, 0.3]))
    assert detection_scores([(true, found)], "iou") == pytest.approx(
        {"ap": (1 + 2 / 3) / 3, "precision": 0.5, "recall": 1 / 3, "f1": 0.4}
    )


@given(st.integers(0, 10**6))
def test_suppression_against_the_plain_method(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (25, 2))
    found, kept = Found(np.hstack([corners, corners + rng.uniform(1, 20, (25, 2))]), rng.random(25)), []
    for index in np.argsort(-found.scores):
        if (iou(found.boxes[[index]], found.boxes[kept]) <= 0.01).all():
            kept.append(index)
    np.testing.assert_array_equal(suppress(found, 0.01).boxes, found.boxes[kept])


def test_views_are_averaged_and_a_view_without_the_box_counts_as_zero():
    first = Found(np.array([[0.0, 0, 10, 10], [50, 0, 60, 10]]), np.array([0.9, 0.8]))
    second = Found(np.array([[3.0, 0, 13, 10], [2, 0, 12, 10]]), np.array([0.45, 0.1]))
    mean = averaged([first, second], 0.25)
    np.testing.assert_allclose(mean.boxes, [[1, 0, 11, 10], [50, 0, 60, 10]])
    np.testing.assert_allclose(mean.scores, [0.675, 0.4])


@pytest.mark.parametrize(("outer_score", "kept"), [(0.96, [0.96, 0.7]), (0.5, [0.99, 0.7])])
def test_a_box_within_another_is_its_part_unless_that_is_less_sure(outer_score, kept):
    boxes = np.array([[2.0, 2, 8, 8], [0, 0, 30, 30], [28, 0, 38, 10]])
    assert without_parts(Found(boxes, np.array([0.99, outer_score, 0.7]))).scores.tolist() == kept


def bright_spots(tile):
    boxes = [[c.start, r.start, c.stop, r.stop] for r, c in ndimage.find_objects(ndimage.label(tile[..., 0])[0])]
    return Found(np.reshape(boxes, (-1, 4)), np.ones(len(boxes)))


@given(st.integers(0, 190), st.integers(0, 140))
def test_a_spot_anywhere_is_one_whole_box_across_tiles(x, y):
    image = np.zeros((150, 200, 3), np.uint8)
    image[y : y + 10, x : x + 10] = 1
    assert find_boxes(bright_spots, image, Tiling(64, 16)).boxes.tolist() == [[x, y, x + 10, y + 10]]


@given(st.integers(0, 10**6))
def test_packed_tiles_find_each_spot_of_the_used_cells_in_its_place(seed):
    rng, image, spots = np.random.default_rng(seed), np.zeros((301, 403, 3), np.uint8), []
    used = ndimage.gaussian_filter(rng.normal(size=(38, 51)), 2) > 0
    for x, y in rng.integers(2, [395, 293], (60, 2)):
        around, cells = np.s_[y - 2 : y + 9, x - 2 : x + 9], np.s_[(y - 2) // 8 : (y + 16) // 8]
        under = used[cells, (x - 2) // 8 : (x + 16) // 8]
        if not image[around].any() and (under.all() or not under.any()):
            image[y : y + 7, x : x + 7] = 1
            spots += [[x, y, x + 7, y + 7]] * bool(under.all())
    assert sorted(find_boxes(bright_spots, image, Tiling(128, 16), used).boxes.tolist()) == sorted(spots)


def test_scattered_charts_share_tiles():
    used, tiles = np.zeros((32, 32), bool), []
    used[np.ix_(*[np.arange(32) % 8 < 4] * 2)] = True  # a quarter of each of sixteen windows

    def detect(tile):
        tiles.append(tile)
        return Found(np.empty((0, 4)), np.empty(0))

    find_boxes(detect, np.ones((256, 256, 3), np.uint8), Tiling(64, 0), used)
    assert len(tiles) == 4 and np.all(tiles)


def test_via_and_coco_read_back(tmp_path):
    written = [
        files.Annotated("a.jpg", np.array([[1.0, 2, 11, 22]]), ['x "1"']),
        files.Annotated("b.jpg", np.empty((0, 4)), []),
    ]
    for image in written:
        (tmp_path / image.name).touch()
    files.write_via(tmp_path / "via.csv", written)
    files.write_coco(tmp_path / "coco.json", written, [(30, 40)] * 2)
    assert json.loads((tmp_path / "coco.json").read_text())["annotations"][0]["bbox"] == [1, 2, 10, 20]
    for name in ("via.csv", "coco.json"):
        read = files.read_annotations(tmp_path / name)
        assert [(e.name, e.boxes.tolist(), e.ids) for e in read] == [(e.name, e.boxes.tolist(), e.ids) for e in written]
    (tmp_path / "via.csv").write_text((tmp_path / "via.csv").read_text().replace("rect", "point"))
    with pytest.raises(InputError, match="row 2"):
        files.read_annotations(tmp_path / "via.csv")
