import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from skin3d_tf.skin.spots import find_spots
from skin3d_tf.tracking.register.growth import register
from skin3d_tf.tracking.register.pattern import Pattern
from skin3d_tf.tracking.register.warp import Sites
from tests import samples

SEEDS = st.integers(0, 10**6)


def on_a_limb(flat, radius_mm):
    angles = flat[:, 0] / radius_mm
    normals = np.c_[np.sin(angles), np.zeros(len(flat)), np.cos(angles)]
    return radius_mm * normals + flat[:, 1:] * [0, 1, 0], normals


def seen(flat, shades, rng, radius_mm=80, stretch=(1, 1), facing=1):
    """Three in four of the spots, and a quarter as many false ones, in any frame. Also where any place goes."""
    turn = Rotation.random(rng=rng).as_matrix()

    def place(flat):
        points, normals = on_a_limb(flat * stretch, radius_mm)
        return Sites(points @ turn, facing * normals @ turn)

    kept = rng.random(len(flat)) < 0.75
    spots = np.vstack([flat[kept], rng.uniform(0, 200, (len(flat) // 4, 2))])
    sites = place(spots + rng.normal(0, 0.15, spots.shape))
    own = np.r_[shades[kept], rng.permutation(shades)[: len(flat) // 4] - 0.5]
    return Pattern(sites.points, sites.normals, own + rng.normal(0, 0.15, len(own))), place


@settings(max_examples=12)
@given(SEEDS, st.floats(0.75, 1.3), st.sampled_from([1, -1]))
def test_any_place_is_carried_to_within_its_stated_error(seed, stretch, facing):
    rng = np.random.default_rng(seed)
    flat, shades = rng.uniform(0, 200, (400, 2)), rng.normal(-3, 0.7, 400)
    first, here = seen(flat, shades, rng)
    second, there = seen(flat, shades, rng, 120, (1.2 * stretch, 1.2), facing)
    asked = rng.uniform(20, 180, (100, 2))
    guess = register(first, second).carry(here(asked))
    misses = guess.misses(there(asked).points[:, None])[:, 0]
    assert np.median(misses) < 0.5 and (misses < 3.5 * guess.spread).mean() > 0.97


@settings(max_examples=12)
@given(SEEDS)
def test_other_skin_is_not_registered_though_a_piece_of_its_pattern_recurs(seed):
    rng = np.random.default_rng(seed)
    flat, shades = rng.uniform(0, 200, (2, 400, 2)), rng.normal(-3, 0.7, (2, 400))
    inside = np.linalg.norm(flat - 100, axis=2) < 28
    copied = [np.r_[values[0][inside[0]], values[1][~inside[1]]] for values in (flat, shades)]
    assert not len(register(seen(flat[0], shades[0], rng)[0], seen(*copied, rng)[0]))


@pytest.mark.parametrize("mm_per_pixel", [0.25, 0.5])
def test_spots_are_found_to_a_quarter_of_a_millimetre_even_beside_a_gutter(mm_per_pixel):
    true = np.array([[20.3, 30.6], [50.1, 45.9], [75.5, 70.2]])
    image = samples.skin_image(round(100 / mm_per_pixel), np.c_[true, [2, 3, 2]] / mm_per_pixel, colour=(190, 140, 110))
    image[:, round(80 / mm_per_pixel) :] = 0
    pixels, darkness = find_spots(image, mm_per_pixel)
    clear = pixels[darkness > 0.03] * mm_per_pixel
    assert len(clear) == 3 and cKDTree(clear).query(true)[0].max() < 0.25
