import numpy as np
import pytest
from PIL import Image

from experiments.drawn_rulers import METRIC, OTHER, Graduation, with_ruler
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
@pytest.mark.parametrize(("seed", "mm_per_pixel"), list(enumerate([0.04, 0.06, 0.08, 0.11])))
def test_a_metric_ruler_gives_its_scale_at_any_angle(kind, seed, mm_per_pixel):
    ruler = read_ruler(with_ruler(np.random.default_rng(seed), SKIN, METRIC[kind], mm_per_pixel))
    assert ruler.mm_per_pixel == pytest.approx(mm_per_pixel, rel=0.01)
    along_mm = np.linalg.norm(ruler.ticks.mean(1) - ruler.ticks[0].mean(0), axis=1) * mm_per_pixel
    np.testing.assert_allclose(along_mm[6:], (ruler.millimetres - ruler.millimetres[0])[6:], atol=0.5)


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
