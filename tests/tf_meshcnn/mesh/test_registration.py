import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tf_meshcnn.mesh.core import Mesh, grid_faces, lengths
from tf_meshcnn.mesh.registration import SEARCH_SIGMAS, Target, Uncertainty, register, samples_of, swellings
from tf_meshcnn.mesh.rigid import IDENTITY, Frame, best_motion, motion

SEEDS = st.integers(0, 1000)


def hills(side, lift=lambda x, y: 0, size_mm=8):
    x, y = (axis.ravel() for axis in np.meshgrid(*[np.linspace(-size_mm, size_mm, side)] * 2))
    return Mesh(np.c_[x, y, np.sin(0.9 * x) * np.cos(0.7 * y + 0.02 * x**2) + lift(x, y)], grid_faces(side, side))


def target_of(mesh, pose=IDENTITY):
    return Target(samples_of(mesh.moved(pose.apply(mesh.vertices)))[0])


@given(SEEDS)
def test_a_frame_agrees_with_its_matrix_its_inverse_and_its_fit(seed):
    rng = np.random.default_rng(seed)
    turn, centre, shift = rng.uniform(-1, 1, 3), *rng.normal(0, 20, (2, 3))
    points = rng.normal(0, 10, (9, 3))
    rigid = motion(turn, centre, shift)
    scaled = Frame(rigid.rotation, rigid.origin, 25.4)
    np.testing.assert_allclose(rigid.apply(centre), centre + shift, atol=1e-9)
    np.testing.assert_allclose(rigid.turn, turn, atol=1e-9)
    np.testing.assert_allclose(best_motion(points, rigid.apply(points)).matrix, rigid.matrix, atol=1e-9)
    np.testing.assert_allclose(np.c_[points, np.ones(9)] @ scaled.matrix[:3].T, scaled.apply(points), atol=1e-9)
    np.testing.assert_allclose(scaled.inverse().matrix, np.linalg.inv(scaled.matrix), atol=1e-9)


def test_a_quarter_turn_about_z_takes_x_to_y():
    quarter = motion(np.array([0, 0, np.pi / 2]), np.zeros(3), np.zeros(3))
    np.testing.assert_allclose(quarter.apply(np.array([1.0, 0, 0])), [0, 1, 0], atol=1e-12)


def test_gaps_have_a_sign_and_end_at_the_edge():
    floor = Mesh(np.array([[0.0, 0, 0], [3, 0, 0], [0, 3, 0], [3, 3, 0]]), grid_faces(2, 2))
    target = target_of(floor)
    assert target.samples.areas.sum() == pytest.approx(9) and target.samples.thinned(50).areas.sum() == pytest.approx(9)
    probes = target.samples[:3]
    probes.points[:] = [[1, 1, 0.5], [2, 1, -0.25], [4, 1, 0]]
    gaps = target_of(floor).gaps(probes)
    assert gaps.heights[:2].tolist() == [0.5, -0.25] and gaps.met.tolist() == [True, True, False]


@pytest.mark.parametrize("seed", range(3))
def test_a_bracket_on_a_quarter_of_a_crown_does_not_disturb_its_fit(seed, arch):
    rng = np.random.default_rng(seed)
    crown = arch[0].subset(arch[1] == 46).subdivided()
    source = samples_of(crown)[0].thinned(1500)
    covered = crown.vertices[:, 0] > np.quantile(source.points[:, 0], 0.75)
    true = motion(rng.normal(0, 0.05, 3), source.centre, rng.normal(0, 0.3, 3))
    target = target_of(crown.moved(crown.vertices + 0.5 * covered[:, None] * crown.vertex_normals), true)
    fit = register(source, target, IDENTITY, 2.0, 30, sigmas=SEARCH_SIGMAS)
    assert lengths(fit.motion.apply(source.points) - true.apply(source.points)).max() < 0.01
    assert fit.noise_mm < 0.01


def test_surfaces_that_do_not_meet_have_no_fit():
    assert register(samples_of(hills(20))[0], target_of(hills(20, lambda x, y: 9)), IDENTITY, 2.0) is None


def test_a_swollen_surface_is_placed_by_its_relief():
    ridged = hills(120, lambda x, y: 0.4 * np.sin(2.5 * x) * np.sin(2.5 * y), size_mm=12)
    swelling = 0.1 * np.sin(ridged.vertices[:, :1] / 5) * ridged.vertex_normals  # a rigid fit takes this for a tilt
    source = samples_of(ridged)[0].thinned(2000)
    target = target_of(ridged.moved(ridged.vertices + swelling))
    errors_mm = [
        lengths(register(source, target, IDENTITY, 0.5, bumps=bumps).motion.apply(source.points) - source.points).mean()
        for bumps in (None, swellings(source.points, 0.1, 4.0))
    ]
    assert errors_mm[1] < 0.75 * errors_mm[0]


def test_the_uncertainty_of_a_fit_is_what_repeated_fits_show():
    rng = np.random.default_rng(0)
    points, far = rng.normal(0, 5, (12, 3)), np.array([30.0, 0, 0])
    fits = [best_motion(points, points + rng.normal(0, 0.1, points.shape)) for _ in range(400)]
    expected = Uncertainty.of_points(points, np.ones(12), 0.1)
    shift_mm, turn = np.sqrt(np.mean([[lengths(fit.apply(far) - far) ** 2, lengths(fit.turn) ** 2] for fit in fits], 0))
    assert (shift_mm, np.degrees(turn)) == pytest.approx((expected.shift_mm(far), expected.turn_deg), rel=0.1)
