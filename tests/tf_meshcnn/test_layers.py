import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

from tests.samples import plane, sphere
from tf_meshcnn import rings
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.layers import ExpandLayer
from tf_meshcnn.mesh.core import Mesh, grid_faces
from tf_meshcnn.nets import features
from tf_meshcnn.nets.graph import make_graph, merge
from tf_meshcnn.nets.networks import build_network
from tf_meshcnn.shipped import NETWORKS


def adjacencies(mesh, numbers):
    count = len(mesh.vertices)
    pairs = rings.ring_pairs(rings.mesh_edges(mesh.faces, count), count, numbers)
    return [rings.adjacency(pairs[ring], count) for ring in numbers if ring]


def graph_of(mesh, numbers=(1, 2, 4, 8)):
    return make_graph(tf.constant(mesh.vertices, tf.float32), tf.constant(mesh.faces, tf.int32), numbers)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([(0, 1, 2), (0, 2, 4), (0, 4, 8)]))
def test_expand_is_equations_16_to_18_done_densely(seed, numbers):
    rng, flat = np.random.default_rng(seed), plane(9)
    mesh = Mesh(flat.vertices, flat.faces[rng.random(len(flat.faces)) < 0.6])  # with holes and lone vertices
    x = rng.normal(size=(81, 3)).astype("f4")
    a = shortest_path(mesh.adjacency.toarray(), unweighted=True) == np.reshape(numbers, (-1, 1, 1))
    b = np.einsum("kin,nm->kimn", a, x)
    c = b.sum(3) / np.maximum(a.sum(2), 1)[..., None]
    np.testing.assert_allclose(
        ExpandLayer(rings=numbers)([tf.constant(x), *adjacencies(mesh, numbers)]), c.transpose(1, 0, 2), atol=1e-5
    )


def test_the_gradient_agrees_with_finite_differences():
    layer, given_rings = ExpandLayer(rings=(0, 1, 3), dtype="float64"), adjacencies(plane(4), (0, 1, 3))
    x = tf.constant(np.random.default_rng(0).normal(size=(16, 2)))
    exact, numeric = tf.test.compute_gradient(lambda values: tf.sin(layer([values, *given_rings])), [x], delta=1e-5)
    np.testing.assert_allclose(exact, numeric, atol=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_is_right_on_an_asymmetric_adjacency(seed):
    rng = np.random.default_rng(seed)
    members, x, upstream = rng.random((12, 12)) < 0.2, tf.constant(rng.normal(size=(12, 2))), rng.normal(size=(12, 2))
    with tf.GradientTape() as tape:
        tape.watch(x)
        means = ExpandLayer(rings=(1,), dtype="float64")([x, rings.adjacency(np.argwhere(members), 12)])[:, 0]
    averaging = members / np.maximum(members.sum(1, keepdims=True), 1)
    np.testing.assert_allclose(tape.gradient(means, x, tf.constant(upstream)), averaging.T @ upstream, atol=1e-12)


def test_the_layer_saves_and_reloads(tmp_path):
    inputs = [tf_keras.Input([3]), tf_keras.Input([None], sparse=True)]
    model = tf_keras.Model(inputs, tf_keras.layers.Dense(2)(ExpandLayer(rings=(0, 2))(inputs)))
    model.save(tmp_path / "model.keras")
    values = [tf.random.normal([25, 3]), *adjacencies(plane(5), (2,))]
    np.testing.assert_array_equal(tf_keras.models.load_model(tmp_path / "model.keras")(values), model(values))


def test_curvatures_of_a_sphere_and_a_cylinder():
    def measured(mesh):
        vertices, faces = tf.constant(mesh.vertices, tf.float32), mesh.faces.astype("i4")
        return features.vertex_features(
            vertices, features.vertex_normals(vertices, faces), rings.mesh_edges(faces, len(vertices))
        ).numpy()

    ball = sphere(4)
    np.testing.assert_allclose(np.median(measured(ball)[:, 3:7], 0), [1 / 4, 1 / 4, 1 / 4, 1 / 16], rtol=0.05)
    assert measured(ball)[0, 7] == pytest.approx(
        np.linalg.norm(ball.vertices[ball.adjacency[[0]].indices] - ball.vertices[0], axis=1).mean()
    )
    angle, height = (values.ravel() for values in np.meshgrid(np.linspace(0, 1, 11), np.linspace(0, 2, 11)))
    tube = Mesh(np.c_[2 * np.cos(angle), 2 * np.sin(angle), height], grid_faces(11, 11))
    np.testing.assert_allclose(measured(tube)[60, 3:7], [1 / 2, 0, 1 / 4, 0], atol=0.02)


def test_network_d_and_e_have_table_1s_layers():
    d, e = build_network("D"), build_network("E")
    assert [layer.units for layer in d.convolutions] == [16, 16, 32, 32, 32, 64, 64, 64, 32, 32, 32, 16, 16, 4, 4, 2]
    assert [layer.rings[1] for layer in d.expands] == [1, 1, 2, 2, 2, 4, 4, 4, 2, 2, 2, 1, 1, 1, 1, 1]
    assert [layer.units for layer in e.convolutions[13:]] == [128, 512, 128, 2]
    assert d.convolutions[0].kernel.shape == (3 * 5, 16)


def test_the_loss_is_equation_23():
    model, graph = build_network("Baseline"), graph_of(sphere(3, 1))
    target, chance = np.arange(42) % 2, tf.sigmoid(model(graph)["margin"]).numpy()
    expected = -np.mean(3 * target * np.log(chance) + (1 - target) * np.log(1 - chance))
    assert model.objective(graph | {"margin": tf.constant(target, tf.float32)}).numpy() == pytest.approx(
        expected, rel=1e-4
    )


@pytest.mark.parametrize("name", NETWORKS)
def test_a_batch_gives_each_mesh_its_own_answer(name):
    model, graphs = build_network(name), [graph_of(sphere(5, 2)), graph_of(plane(10, 9))]
    batch = merge(
        {
            key: tf.RaggedTensor.from_row_lengths(tf.concat([g[key] for g in graphs], 0), [len(g[key]) for g in graphs])
            for key in graphs[0]
        }
    )
    np.testing.assert_allclose(
        model(batch)["margin"], np.hstack([model(graph)["margin"] for graph in graphs]), atol=2e-3
    )
