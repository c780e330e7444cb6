import numpy as np
import pytest
from PIL import Image

from experiments.drawn_rulers import METRIC, OTHER, Graduation, at_the_frame, with_reticle, with_ruler
from skin3d_tf import cli
from skin3d_tf.rulers.drawing import COLOUR, with_reading
from skin3d_tf.rulers.reading import read_ruler
from skin3d_tf.skin.scans import Photograph, ScaleFrom
from skin3d_tf.synthesis import clutter
from skin3d_tf.synthesis.drawing import to_bytes
from tests import samples

SKIN = samples.skin_image(480, [])
MILLIMETRES = METRIC["millimetres"]


@pytest.mark.parametrize("kind", METRIC)
@pytest.mark.parametrize(("seed", "mm_per_pixel"), [(0, 0.04), (1, 0.06), (4, 0.08), (3, 0.11)])
def test_a_metric_ruler_gives_its_scale_at_any_angle(kind, seed, mm_per_pixel):
    ruler = read_ruler(with_ruler(np.random.default_rng(seed), SKIN, METRIC[kind], mm_per_pixel))
    assert ruler.mm_per_pixel == pytest.approx(mm_per_pixel, rel=0.01)
    along_mm = np.linalg.norm(ruler.ticks.mean(1) - ruler.ticks[0].mean(0), axis=1) * mm_per_pixel
    np.testing.assert_allclose(along_mm[6:], (ruler.millimetres - ruler.millimetres[0])[6:], atol=0.5)


def test_ticks_so_short_and_thin_that_they_may_be_tenths_of_an_inch_give_no_scale():
    assert read_ruler(with_ruler(np.random.default_rng(2), SKIN, MILLIMETRES, 0.08)) is None  # 1.45 by 0.12 mm


@pytest.mark.parametrize("kind", OTHER)
@pytest.mark.parametrize("seed", range(3))
def test_inches_and_plain_combs_give_no_scale(kind, seed):
    assert read_ruler(with_ruler(np.random.default_rng(seed), SKIN, OTHER[kind], 0.09)) is None


def test_cloth_hair_and_tiny_pictures_give_no_scale():
    rng = np.random.default_rng(0)
    pictures = [to_bytes(draw(rng, 256)) for draw in (clutter.cloth, clutter.scalp) * 6] + [SKIN[:1, :1], SKIN[:3]]
    assert not any(map(read_ruler, pictures))


def test_two_rulers_that_disagree_give_no_scale():
    halves = [with_ruler(np.random.default_rng(1), SKIN, Graduation(pitch, (5, 10)), 0.08) for pitch in (1, 1.4)]
    assert all(map(read_ruler, halves))
    assert read_ruler(np.hstack(halves)) is None


def test_of_millimetres_and_tenths_of_an_inch_on_one_ruler_the_millimetres_count():
    tenths, millimetres = (with_reticle(SKIN[:120], Graduation(pitch, (5, 10)), 0.16) for pitch in (2.54, 1))
    assert read_ruler(np.vstack([tenths, millimetres])).mm_per_pixel == pytest.approx(0.16, rel=0.01)


@pytest.mark.parametrize("lesion_px", [120, 250])
def test_a_dermoscopes_tenths_give_no_scale_and_a_clear_ruler_by_a_small_mole_does(lesion_px):
    near, far = (samples.skin_image(480, [(240, 200, width)]) for width in (lesion_px, lesion_px / 10))
    assert read_ruler(with_reticle(near, Graduation(0.1, (5, 10)), 0.016)) is None
    assert read_ruler(with_reticle(far, MILLIMETRES, 0.16)).mm_per_pixel == pytest.approx(0.16, rel=0.01)


@pytest.mark.parametrize("seed", range(2))
def test_a_ruler_that_the_frame_cuts_is_read_with_a_doubt_unless_it_may_be_another(seed):
    def read(pitch_mm, picture=SKIN[:360]):
        return read_ruler(at_the_frame(np.random.default_rng(seed), picture, Graduation(pitch_mm, ()), 0.055))

    assert read(1).glimpsed and read(1).mm_per_pixel == pytest.approx(0.055, rel=0.01)
    assert not any(map(read, (0.5, 25.4 / 16, 2.54)))
    assert not read(1, np.full_like(SKIN, 120))


def test_blinds_and_striped_sleeves_give_no_scale():
    for pitch_px, share in ((9, 0.5), (16, 0.3), (24, 0.25)):
        stripes = np.where(np.arange(480) % pitch_px < share * pitch_px, 40, 235)[:, None]
        for height in (120, 480):
            picture = SKIN.copy()
            picture[-height:] = stripes
            assert read_ruler(picture) is None


def test_detect_measures_by_a_ruler_unless_a_scale_is_given(tmp_path):
    picture = np.hstack(
        [samples.skin_image(480, [(200, 240, 60)]), with_ruler(np.random.default_rng(1), SKIN, MILLIMETRES, 0.08)]
    )
    Image.fromarray(picture).save(path := tmp_path / "a.png")
    for out, flags, diameter_mm in (("read", [], 4.8), ("given", ["--mm_per_pixel=0.1"], 6)):
        assert not cli.main(["detect", str(path), f"--out={tmp_path / out}", *flags])
        (row,) = samples.rows(tmp_path / out / "a/lesions.csv")
        assert float(row["diameter_mm"]) == pytest.approx(diameter_mm, abs=0.2)
        assert float(row["texel_mm"]) == pytest.approx(diameter_mm / 60, rel=0.01)
    assert [Photograph(path, given).scale_from for given in (None, 0.1)] == [ScaleFrom.RULER, ScaleFrom.PERSON]
    ruler = Photograph(path).ruler
    x, y = np.rint(ruler.ticks.mean(1)).astype(int).T
    assert np.abs(with_reading(picture, ruler)[y, x].astype(int) - COLOUR).mean() < 30
