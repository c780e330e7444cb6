import numpy as np
import pytest

from skin3d_tf.skin import light_surface
from tests import samples
from tf_meshcnn.mesh.surface import Surface


@pytest.mark.parametrize("few", [100, 10**6])
def test_it_answers_as_a_full_surface_does(monkeypatch, few):
    monkeypatch.setattr(light_surface, "FEW_FACES", few)
    mesh = samples.sphere()
    mesh = mesh.moved(mesh.vertices * [1, 2, 0.5])
    rng = np.random.default_rng(0)
    points = np.vstack([rng.uniform(-1.5, 1.5, (500, 3)), mesh.interpolate(mesh.vertices, *mesh.sample(100, rng))])
    light = light_surface.LightSurface(mesh)
    found, exact = light.closest(points), Surface(mesh).closest(points)
    np.testing.assert_allclose(found.distances, exact.distances, atol=1e-9)
    np.testing.assert_allclose(mesh.interpolate(mesh.vertices, found.faces, found.weights), exact.points, atol=1e-6)
    reached = light.reaches(points, 0.2)
    assert reached[exact.distances < 0.2].all() and not reached[exact.distances > 0.4].any()
