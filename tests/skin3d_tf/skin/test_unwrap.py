import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skin3d_tf.skin.unwrap import _shelved, bake
from tests import samples


@given(st.integers(0, 10**6))
def test_each_texel_is_shaded_from_the_point_that_it_shows(seed):
    mesh = samples.plane(6, 60)
    inner = ((mesh.vertices > 0) & (mesh.vertices < 60))[:, :2]
    places = mesh.vertices[:, :2] + inner * np.random.default_rng(seed).uniform(-2.5, 2.5, inner.shape)
    image = bake(places[mesh.faces], (60, 60), lambda *at: 2 * mesh.interpolate(places, *at)[:, [0, 1, 1]])
    np.testing.assert_array_equal(image[..., :2], 2 * np.dstack(np.indices((60, 60))[::-1]) + 1)


@given(st.integers(0, 10**6))
def test_charts_of_one_height_are_laid_in_their_own_order(seed):
    sizes = np.random.default_rng(seed).integers(9, 13, (300, 2))
    places = _shelved(sizes)
    for height in range(9, 13):
        rows_and_columns = places[sizes[:, 1] == height, ::-1].tolist()
        assert rows_and_columns == sorted(rows_and_columns)
