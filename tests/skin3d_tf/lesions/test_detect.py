from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from skin3d_tf import cli
from skin3d_tf.config import DEFAULT, PAPER
from skin3d_tf.detection.boxes import Found
from skin3d_tf.lesions import scale
from skin3d_tf.lesions.find import find_in_photograph, find_on_scan
from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.lesions.measure import measure_in_photograph
from skin3d_tf.lesions.outline import find_outline, shape_measures, to_lab
from skin3d_tf.paper.find import find_lesions
from skin3d_tf.skin.atlas import Atlas, Sheet
from skin3d_tf.skin.images import read_image
from skin3d_tf.skin.scans import BodyScan
from skin3d_tf.synthesis import marks
from skin3d_tf.synthesis.drawing import to_bytes
from skin3d_tf.synthesis.skin import add_sun_damage
from skin3d_tf.synthesis.stamps import drawn_stamp
from tests import samples
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Material, Scan

SIZE_MM = 200
SPOTS_MM = np.array([[40, 50, 4], [100, 120, 7], [160, 60, 10]])  # the second lies on the seam
FLAT = samples.plane(21, SIZE_MM)


def picture(mm_per_pixel):
    return samples.skin_image(round(SIZE_MM / mm_per_pixel), SPOTS_MM / mm_per_pixel)


def cut_atlas(mm_per_pixel):
    """The right half of the skin comes first in the image, and a spot lies on unused atlas below it."""
    image, corners = picture(mm_per_pixel), FLAT.vertices[FLAT.faces, :2] / mm_per_pixel
    half = len(image) // 2
    corners[..., 0] += np.where(FLAT.centres[:, :1] < SIZE_MM / 2, half, -half)
    spare = samples.skin_image(len(image), [(half, half / 2, 6 / mm_per_pixel)])[:half]
    return Atlas(FLAT, [Sheet(np.vstack([np.roll(image, half, 1), spare]), np.arange(len(corners)), corners)])


def assert_spots(points, diameters):
    order = np.argsort(np.array(points)[:, 0])
    np.testing.assert_allclose(np.array(points)[order, :2], SPOTS_MM[:, :2], atol=0.7)
    np.testing.assert_allclose(np.array(diameters)[order], SPOTS_MM[:, 2], atol=0.6)


def assert_lesions(lesions):
    assert_spots([lesion.point for lesion in lesions], [lesion.measures["diameter_mm"] for lesion in lesions])


@pytest.mark.parametrize("mm_per_pixel", [0.1, 0.4, 0.8])
def test_one_row_for_each_lesion_across_a_seam_at_any_resolution(mm_per_pixel):
    assert_lesions(find_on_scan(cut_atlas(mm_per_pixel), 1, DEFAULT))


def test_the_papers_points_are_vertices():
    lesions = find_lesions(cut_atlas(0.5), 1, PAPER)
    assert {tuple(lesion.point[:2]) for lesion in lesions} == {tuple(spot) for spot in SPOTS_MM[:, :2]}


def test_two_materials(tmp_path):
    image, right = picture(0.5), FLAT.centres[:, 0] > SIZE_MM / 2
    for k, part in enumerate(np.hsplit(image, 2)):
        Image.fromarray(part).save(tmp_path / f"{k}.png")
    uv = FLAT.vertices[FLAT.faces, :2] / [SIZE_MM / 2, SIZE_MM]  # the right half repeats, from 1 to 2
    materials = tuple(Material("", tmp_path / f"{k}.png") for k in (0, 1))
    write_scan(tmp_path / "a.obj", Scan(FLAT, uv=uv, face_materials=right.astype(int), materials=materials))
    assert_lesions(find_on_scan(BodyScan(tmp_path / "a.obj").atlas(1), 1, DEFAULT))
    (tmp_path / "1.png").unlink()
    with pytest.raises(InputError, match=r"a\.obj: its texture needs .*1\.png"):
        BodyScan(tmp_path / "a.obj")


def write_vertex_colours(path):
    colours = cv2.resize(picture(0.2), (251, 251), interpolation=cv2.INTER_AREA).reshape(-1, 3) / 255
    write_scan(path, Scan(samples.plane(251, SIZE_MM), colours))


@pytest.mark.parametrize("laid_otherwise", [np.fliplr, lambda image: image[:-4]])
def test_boxes_on_another_layout_of_vertex_colours_are_refused(tmp_path, capsys, laid_otherwise):
    write_vertex_colours(tmp_path / "a.ply")
    assert not cli.main(["detect", str(tmp_path / "a.ply"), f"--out={tmp_path / 'one'}"])
    Image.fromarray(laid_otherwise(read_image(texture := tmp_path / "one/a/texture0.jpg"))).save(texture, quality=95)
    again = ["detect", str(tmp_path / "a.ply"), f"--out={tmp_path / 'two'}"]
    assert cli.main([*again, f"--lesions={tmp_path / 'one/a/lesions.via.csv'}"])
    assert "texture0.jpg beside it shows another scan" in capsys.readouterr().err
    assert not cli.main([*again, f"--lesions={tmp_path / 'one/a/lesions.csv'}"])
    table = samples.rows(tmp_path / "two/a/lesions.csv")
    assert_spots(samples.points(table), [float(row["diameter_mm"]) for row in table])


def test_vertex_colours_through_the_command_and_boxes_read_back(tmp_path, capsys):
    write_vertex_colours(tmp_path / "a.ply")
    tables = []
    for out, flags in (("one", []), ("two", [f"--lesions={tmp_path / 'one/a/lesions.via.csv'}"])):
        assert not cli.main(["detect", str(tmp_path / "a.ply"), f"--out={tmp_path / out}", *flags])
        tables.append(table := samples.rows(tmp_path / out / "a/lesions.csv"))
        assert_spots(samples.points(table), [float(row["diameter_mm"]) for row in table])
    assert [row["id"] for row in tables[0]] == [row["id"] for row in tables[1]]
    assert "units are assumed to be mm" in capsys.readouterr().out
    assert (BodyScan(tmp_path / "one/a/boxes.obj").atlas(1).sheets[0].image[..., 0] < 60).any()


def test_a_photograph_with_its_orientation_and_scale(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(picture(0.25))).save(tmp_path / "a.JPG", exif=exif, quality=95)
    assert not cli.main(["detect", str(tmp_path), "--mm_per_pixel=0.25", f"--out={tmp_path / 'out'}"])
    table = samples.rows(tmp_path / "out/a/lesions.csv")
    middles = [[(float(row[f"{axis}_min"]) + float(row[f"{axis}_max"])) / 8 for axis in "xy"] for row in table]
    assert_spots(middles, [float(row["diameter_mm"]) for row in table])


@pytest.mark.parametrize(
    "pixels",
    [
        np.full((2, 2), 0x6464, "u2"),
        np.full((2, 2), 100, "u1"),
        np.full((2, 2, 4), 100, "u1"),
        np.full((2, 2, 3), 0x6464, "u2"),
    ],
)
def test_16_bit_grey_and_alpha_images(pixels, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), pixels)
    assert read_image(tmp_path / "a.png").tolist() == [[[100] * 3] * 2] * 2


def test_measures_of_known_shapes():
    disc = find_outline(samples.skin_image(72, [(36, 36, 24)]), 11, 1)
    assert (
        2 * disc.radius == pytest.approx(24, abs=0.7)
        and np.linalg.norm(to_lab(disc.colour) - to_lab(np.array([120, 76, 58]) / 255)) < 1
    )
    assert shape_measures(disc) == pytest.approx({"longest": 24, "irregularity": 1, "asymmetry": 0}, rel=0.04, abs=0.04)
    x, y = np.mgrid[-36:36, -36:36] + 0.5
    assert shape_measures(replace(disc, mask=np.hypot(x / 20, y / 8) < 1))["longest"] == pytest.approx(40, abs=1)
    corner = shape_measures(replace(disc, mask=(np.hypot(x, y) < 16) & ~((x > -3) & (y > -3))))
    assert corner["irregularity"] > 1.4 and corner["asymmetry"] > 0.15
    assert find_outline(samples.skin_image(72, []), 11, 1) is None


@pytest.mark.parametrize("units", [["--units=45"], []], ids=["life size", "guessed"])
def test_the_real_head_has_its_texture_turned_over_and_no_lesion_on_its_features(units, data, tmp_path):
    mesh, texture = data / "head-scan/LeePerrySmith.glb", data / "head-scan/Map-COL.jpg"
    atlas = BodyScan(mesh, texture).atlas(1)
    assert atlas.sheets[0].corners[atlas.mesh.centres[:, 2].argmax(), 0, 1] < 512  # the nose is in the upper half
    assert not cli.main(["detect", str(mesh), f"--texture={texture}", f"--out={tmp_path}", *units])
    table = samples.rows(tmp_path / mesh.stem / "lesions.csv")
    boxes = np.array([[float(row[name]) for name in ("x_min", "y_min", "x_max", "y_max")] for row in table])
    centres = boxes.reshape(-1, 2, 2).mean(1)
    assert (np.abs(centres - [136, 581]) < 4).all(1).any()  # the mole behind the ear
    features = {"eyes": (390, 270, 635, 320), "nostrils": (465, 390, 555, 435), "lips": (445, 450, 575, 495)}
    for name, extent in features.items():
        for places in (centres, boxes[:, :2]):
            assert not ((places > extent[:2]) & (places < extent[2:])).all(1).any(), name


def flat_atlas(mesh, image):
    return Atlas(mesh, [Sheet(image, np.arange(len(mesh.faces)), mesh.vertices[mesh.faces, :2] * len(image) / SIZE_MM)])


@pytest.mark.parametrize("colour", [(120, 76, 58), (28, 20, 18)])
@pytest.mark.parametrize("diameter_mm", [5, 12, 24, 40])
def test_a_large_or_black_lesion_is_one_row(diameter_mm, colour):
    image = samples.skin_image(400, [(190, 210, 2 * diameter_mm)], colour)
    (lesion,) = find_on_scan(flat_atlas(FLAT, image), 1, DEFAULT)
    assert lesion.measures["diameter_mm"] == pytest.approx(diameter_mm, rel=0.1)


def on_a_ridge(radius, diameter_mm):
    plane = samples.plane(101, SIZE_MM)
    x, y, _ = plane.vertices.T
    angles = ((x - 100) / radius).clip(-1, 1)
    beyond = x - 100 - radius * angles
    across = radius * np.sin(angles) + beyond * np.cos(angles)
    ridge = plane.moved(np.c_[across, y, radius * np.cos(angles) - beyond * np.sin(angles)])
    return Atlas(ridge, flat_atlas(plane, samples.skin_image(400, [(200, 200, 2 * diameter_mm)])).sheets)


def test_a_large_lesion_on_a_ridge_is_kept():
    (lesion,) = find_on_scan(on_a_ridge(15, 16), 1, DEFAULT)
    np.testing.assert_allclose(lesion.point, [0, 100, 15], atol=1)


@pytest.mark.parametrize(("radius", "diameter_mm"), [(3, 16), (4, 12), (5, 14), (7, 16), (7, 30)])
def test_a_large_lesion_that_wraps_round_a_sharp_ridge_is_one_row(radius, diameter_mm):
    (lesion,) = find_on_scan(on_a_ridge(radius, diameter_mm), 1, DEFAULT)
    assert np.linalg.norm(np.subtract(lesion.point, [0, 100, radius])) < diameter_mm / 2


def test_dark_lesions_with_jagged_pixel_edges():
    image = samples.skin_image(400, [])
    for x, y, diameter in 2 * SPOTS_MM:
        image[np.hypot(*(np.mgrid[:400, :400] + 0.5 - [[[y]], [[x]]])) < diameter / 2] = (24, 17, 14)
    assert_lesions(find_on_scan(flat_atlas(FLAT, image), 1, DEFAULT))


def test_a_large_lesion_in_a_photograph_is_one_row():
    stamp = drawn_stamp(np.random.default_rng(0)).placed(np.random.default_rng(0), 44, 400)[0]
    (lesion,) = find_in_photograph((samples.skin_image(400, []) * stamp).astype(np.uint8), DEFAULT, 0.5)
    assert lesion.measures["diameter_mm"] == pytest.approx(22, rel=0.1)


@pytest.mark.parametrize("diameter_mm", [4, 8, 16])
def test_a_hole_in_the_scan_is_no_lesion_whatever_the_texture_shows_there(diameter_mm):
    fine, image = samples.plane(201, SIZE_MM), samples.skin_image(400, [(200, 200, 2 * diameter_mm)])
    pierced = fine.subset(np.linalg.norm(fine.centres[:, :2] - 100, axis=1) > diameter_mm / 2)
    assert [len(find_on_scan(flat_atlas(mesh, image), 1, DEFAULT)) for mesh in (fine, pierced)] == [1, 0]


def middles(lesions):
    return np.reshape([lesion.box for lesion in lesions], (-1, 2, 2)).mean(1)


@pytest.mark.parametrize("pen", [(70, 40, 140), (25, 25, 30), (30, 70, 160)])
def test_a_pen_ring_neither_hides_a_lesion_nor_is_one(pen):
    image = samples.skin_image(500, [(130, 130, 25)])
    for centre in ((130, 130), (360, 350)):
        cv2.ellipse(image, centre, (45, 38), 20, 0, 350, pen, 5, cv2.LINE_AA)
    (lesion,) = find_in_photograph(image, DEFAULT, 0.2)
    np.testing.assert_allclose(middles([lesion]), [[130, 130]], atol=3)
    assert lesion.measures["diameter_mm"] == pytest.approx(5, abs=0.3)


@pytest.mark.parametrize("seed", range(9))
def test_a_ruler_sticker_or_dressing_beside_a_lesion_is_none(seed):
    mark = (marks.ruler, marks.sticker, marks.dressing)[seed % 3]
    easel = marks.Easel(np.random.default_rng(seed), 150, 0.4, 2.5, seed)
    image, _ = mark(easel, samples.skin_image(150, [(75, 75, 11)]).astype("f4") / 255)
    np.testing.assert_allclose(middles(find_in_photograph(to_bytes(image), DEFAULT, 0.4)), [[75, 75]], atol=2)


@pytest.mark.parametrize("colour", [(84, 92, 112), (95, 100, 110)])
@pytest.mark.parametrize("diameter_mm", [3.5, 7])
def test_a_blue_grey_lesion_is_not_taken_for_ink(colour, diameter_mm):
    image = samples.skin_image(300, [(150, 150, diameter_mm / 0.2)], colour)
    np.testing.assert_allclose(middles(find_in_photograph(image, DEFAULT, 0.2)), [[150, 150]], atol=2)


@pytest.mark.parametrize("diameter_mm", [18, 30])
def test_a_large_smooth_pink_patch_is_one_row(diameter_mm):
    image = samples.skin_image(400, [(190, 210, 2 * diameter_mm)], (212, 132, 122))
    (lesion,) = find_in_photograph(cv2.GaussianBlur(image, (0, 0), 1.5), DEFAULT, 0.5)
    assert lesion.measures["diameter_mm"] == pytest.approx(diameter_mm, rel=0.1)


def test_a_mole_on_sun_damaged_skin_is_the_only_row():
    rng = np.random.default_rng(0)
    image = add_sun_damage(rng, samples.skin_image(256, [(100, 140, 10)]).astype("f4") / 255, 0.4)
    np.testing.assert_allclose(middles(find_in_photograph(to_bytes(image), DEFAULT, 0.4)), [[100, 140]], atol=2)


def test_two_moles_side_by_side_are_two_rows():
    lesions = find_in_photograph(samples.skin_image(300, [(138, 150, 20), (163, 150, 20)]), DEFAULT, 0.2)
    assert [lesion.measures["diameter_mm"] for lesion in lesions] == pytest.approx([4, 4], abs=0.3)


@pytest.mark.parametrize("pale", [(190, 140, 112), (220, 148, 138)])
@pytest.mark.parametrize("core", [0, 20, 32])
def test_a_pale_or_two_tone_lesion_is_one_row_and_outlined_whole(pale, core):
    image = samples.skin_image(300, [(150, 150, 50)], pale)
    if core:
        cv2.circle(image, (157, 150), core // 2, (70, 44, 36), -1, cv2.LINE_AA)
    (lesion,) = find_in_photograph(cv2.GaussianBlur(image, (0, 0), 0.8), DEFAULT, 0.2)
    assert lesion.measures["diameter_mm"] == pytest.approx(10, abs=0.6)


@pytest.mark.parametrize("width_mm", [10, 20, 40])
def test_shading_is_no_lesion(width_mm):
    hollow = np.exp(-((np.hypot(*np.mgrid[-200:200, -200:200]) / (2 * width_mm)) ** 2))
    image = samples.skin_image(400, []) * (1 - 0.2 * hollow[..., None])
    assert find_in_photograph(image.astype(np.uint8), DEFAULT, 0.5) == []


def test_a_real_tile_gives_the_same_lesions_when_turned_and_about_as_many_without_its_scale(data):
    tile = read_image(data / "clinic/tiles/0231.jpg")
    lesions = find_in_photograph(tile, DEFAULT, 0.1)
    turned = find_in_photograph(tile[::-1, ::-1].copy(), DEFAULT, 0.1)
    places = tile.shape[1::-1] - middles(turned), middles(lesions)
    orders = [np.argsort(own[:, 0]) for own in places]
    np.testing.assert_allclose(*(own[order] for own, order in zip(places, orders)), atol=1)
    scores = ([own[k].score for k in order] for own, order in zip((turned, lesions), orders))
    np.testing.assert_allclose(*scores, atol=0.005)
    for picture in (tile, cv2.resize(tile, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA)):
        unscaled = find_in_photograph(picture, DEFAULT)
        assert len(unscaled) == pytest.approx(len(lesions), rel=0.4)
        assert not any("diameter_mm" in lesion.measures for lesion in unscaled)


def test_a_whole_back_without_a_scale_keeps_its_smaller_moles():
    spots = [(200 + 250 * k, 300 + 400 * (k % 3), (3 + k % 5) / 0.26) for k in range(7)]
    assert len(find_in_photograph(samples.skin_image(2000, spots), DEFAULT)) == 7


def test_one_doubtful_box_on_a_shadow_hardly_moves_the_guess_of_the_scale(monkeypatch):
    spots = np.array([(100 + 90 * k, 100, 14) for k in range(6)] + [(300, 400, 60)])
    boxes = np.hstack([spots[:, :2] - spots[:, 2:] / 2 - 2, spots[:, :2] + spots[:, 2:] / 2 + 2])
    guesses = []
    for score in (0.49, 0.51):
        monkeypatch.setattr(scale, "rough_boxes_in", lambda *_, last=score: Found(boxes, np.r_[np.full(6, 0.99), last]))
        guesses.append(scale.guess_mm_per_pixel(samples.skin_image(700, spots), DEFAULT))
    assert guesses == pytest.approx([scale.PLAIN_SPOT_MM / 14] * 2, rel=0.15)


@pytest.mark.parametrize("flag", ["--flip_v", "--noflip_v"])
def test_flip_v_says_which_way_up_the_texture_is(flag, tmp_path):
    image = picture(0.5)
    Image.fromarray(image).save(tmp_path / "a.png")
    uv = FLAT.vertices[FLAT.faces, :2] / SIZE_MM
    write_scan(tmp_path / "a.obj", Scan(FLAT, uv=uv, materials=(Material("", tmp_path / "a.png"),)))
    assert not cli.main(["detect", str(tmp_path / "a.obj"), flag, f"--out={tmp_path / 'out'}"])
    points = samples.points(samples.rows(tmp_path / "out/a/lesions.csv"))
    expected = SIZE_MM - SPOTS_MM[:, 1] if flag == "--flip_v" else SPOTS_MM[:, 1]
    np.testing.assert_allclose(points[np.argsort(points[:, 0]), 1], expected, atol=0.7)


@pytest.mark.parametrize(("side", "diameter", "mm_per_pixel"), [(300, 200, None), (1000, 700, None), (750, 500, 0.16)])
def test_a_lesion_that_fills_its_picture_is_one_row(side, diameter, mm_per_pixel):
    image = samples.skin_image(side, [(0.48 * side, side / 2, diameter)])
    (lesion,) = find_in_photograph(image, DEFAULT, mm_per_pixel)
    assert lesion.box[2] - lesion.box[0] == pytest.approx(diameter, rel=0.15)


def test_handwriting_beside_a_lesion_is_none():
    image = samples.skin_image(400, [(200, 100, 25)])
    cv2.putText(image, "no 8, 20.6.09", (20, 260), cv2.FONT_HERSHEY_SCRIPT_SIMPLEX, 1.6, (30, 28, 40), 4, cv2.LINE_AA)
    np.testing.assert_allclose(middles(find_in_photograph(image, DEFAULT, 0.2)), [[200, 100]], atol=2)


def test_a_lesion_that_the_frame_cuts_is_measured_only_as_far_as_it_shows():
    cut = Lesion("", "table", None, 0, [0, 120, 36, 180])
    lesion = measure_in_photograph(cut, samples.skin_image(300, [(8, 150, 50)]), 0.2, 3)
    shown_px = (np.hypot(*(np.mgrid[:300, :300] + 0.5 - [[[150]], [[8]]])) < 25).sum()
    assert lesion.measures["area_mm2"] == pytest.approx(0.2**2 * shown_px, rel=0.1)


def test_a_photographs_own_boxes_measure_the_same_when_they_are_given_back(tmp_path):
    image = cv2.GaussianBlur(samples.skin_image(700, [(150, 200, 40), (500, 250, 70), (300, 520, 110)]), (0, 0), 7)
    Image.fromarray(image).save(tmp_path / "a.png")
    sizes_mm = []
    for out, flags in (("one", []), ("two", [f"--lesions={tmp_path / 'one/a/lesions.coco.json'}"])):
        assert not cli.main(
            ["detect", str(tmp_path / "a.png"), "--mm_per_pixel=0.05", f"--out={tmp_path / out}", *flags]
        )
        sizes_mm.append([float(row["diameter_mm"]) for row in samples.rows(tmp_path / out / "a/lesions.csv")])
    assert len(sizes_mm[0]) == 3 and sizes_mm[1] == pytest.approx(sizes_mm[0], rel=0.01)


def test_a_head_has_one_scale_whatever_spots_it_shows():
    guesses = []
    for spots in ([], [(400, 600, 18)], [(400, 600, 18), (620, 640, 26)]):
        head = np.hypot(*((np.mgrid[:1000, :1000] - 500) / [[[400]], [[280]]])) < 1
        image = np.where(head[..., None], samples.skin_image(1000, spots), np.uint8(235))
        guesses.append(scale.guess_mm_per_pixel(image, DEFAULT))
    assert guesses == pytest.approx([scale.BREADTH_MM / 560] * 3, rel=0.05)
