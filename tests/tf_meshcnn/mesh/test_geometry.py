import copy
import itertools
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components, shortest_path

from tests.samples import plane, sphere
from tf_meshcnn.mesh import clean as cleaning
from tf_meshcnn.mesh import cuts
from tf_meshcnn.mesh.clean import clean, without_scraps
from tf_meshcnn.mesh.core import Mesh, components, join, sorted_with_order
from tf_meshcnn.mesh.geodesics import Geodesics
from tf_meshcnn.mesh.simplify import simplify
from tf_meshcnn.mesh.surface import Surface

SEEDS = st.integers(0, 10**6)


@given(SEEDS)
def test_cleaning_welds_and_rewinds_a_triangle_soup(seed):
    ball, rng = sphere(1, 1), np.random.default_rng(seed)
    faces = np.where(rng.random((80, 1)) < 0.25, ball.faces[:, ::-1], ball.faces)
    faces = np.vstack([faces, faces[:3], [[0, 0, 1]]])
    cleaned, source = clean(Mesh(ball.vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3)))
    assert len(cleaned.vertices) == 42 and source.tolist() == list(range(80))
    np.testing.assert_allclose(cleaned.face_normals, ball.face_normals, atol=1e-12)


def test_far_scraps_go_and_near_pieces_stay():
    ball, crumb = sphere(10), sphere(1, 0)
    keep = without_scraps(join([ball, crumb.moved(crumb.vertices + 8), crumb.moved(crumb.vertices + 40)]))
    assert keep.tolist() == [True] * (len(ball.faces) + 20) + [False] * 20


@pytest.mark.parametrize("radius", [1e-3, 1e3])
def test_simplifying_keeps_the_shape_in_any_units(radius):
    small = simplify(sphere(radius, 5), 1000)
    assert 950 < len(small.vertices) <= 1000
    np.testing.assert_allclose(np.linalg.norm(small.vertices, axis=1), radius, rtol=0.01)


def test_loose_triangles_still_meet_the_budget():
    ball = sphere(1, 4)
    loose = Mesh(
        (0.9 * ball.vertices[ball.faces] + 0.1 * ball.centres[:, None]).reshape(-1, 3),
        np.arange(ball.faces.size).reshape(-1, 3),
    )
    assert len(simplify(loose, 500).vertices) <= 500


def test_geodesics_on_a_sphere_are_arcs():
    ball = sphere(2, 4)
    found = Geodesics(ball).between(np.arange(5), np.arange(len(ball.vertices)))
    np.testing.assert_allclose(
        found, 2 * np.arccos((ball.vertices[:5] @ ball.vertices.T / 4).clip(-1, 1)), rtol=0.06, atol=1e-6
    )


def test_closest_points_stay_exact_far_from_the_origin():
    flat = plane()
    hits = Surface(flat.moved(flat.vertices + 1e6)).closest(1e6 + np.array([[0.31, 0.47, 2], [3, 0.5, 0]]))
    np.testing.assert_allclose(hits.points - 1e6, [[0.31, 0.47, 0], [1, 0.5, 0]], atol=1e-5)


@given(SEEDS)
def test_expansion_is_the_best_of_all_subsets(seed):
    rng = np.random.default_rng(seed)
    pairs = np.array([pair for pair in itertools.combinations(range(8), 2) if rng.random() < 0.5]).reshape(-1, 2)
    labels, costs, unary = np.r_[rng.integers(2, size=6), 2, 1], rng.random(len(pairs)), rng.normal(size=(8, 3))
    nodes = np.arange(6)

    def energy(chosen):
        moved = np.where(np.isin(np.arange(8), chosen), 2, labels)
        return unary[np.arange(8), moved].sum() + costs @ np.not_equal(*moved[pairs.T])

    found = cuts.expand(labels, 2, nodes, unary[nodes, labels[nodes]] - unary[nodes, 2], pairs, costs)
    assert energy(found) == pytest.approx(
        min(energy(s) for k in range(7) for s in itertools.combinations(nodes, k)), abs=1e-4
    )


def test_no_edit_in_place_can_leave_what_was_derived_stale():
    ball = sphere(1, 4)
    own = ball.vertices.copy()
    mesh = Mesh(own, ball.faces)
    assert mesh.face_normals is mesh.face_normals
    own[7] *= 2
    np.testing.assert_array_equal(mesh.vertices, ball.vertices)
    for frozen in (mesh, mesh.flipped(), mesh.moved(own), copy.deepcopy(mesh)):
        for array in (frozen.vertices, frozen.faces):
            with pytest.raises(ValueError, match="read-only"):
                array[7] = 0


def test_a_moved_mesh_keeps_its_topology_and_nothing_of_its_shape():
    mesh = sphere(1, 4)
    area, twins = mesh.areas.sum(), mesh.twins
    doubled = mesh.moved(2 * mesh.vertices)
    assert doubled.twins is twins and doubled.areas.sum() == pytest.approx(4 * area)
    assert mesh.lean().twins is not twins


def test_rings_hold_the_vertices_that_many_edges_away():
    mesh = sphere(1, 2)
    steps = shortest_path(mesh.adjacency.toarray(), unweighted=True)
    for number, pairs in mesh.rings((0, 1, 4)).items():
        assert sorted(pairs.tolist()) == np.argwhere(steps == number).tolist()


@given(SEEDS, st.integers(0, 90))
def test_components_are_scipys(seed, count):
    pairs = np.random.default_rng(seed).integers(60, size=(count, 2))
    graph = np.zeros((60, 60))
    graph[tuple(pairs.T)] = 1
    np.testing.assert_array_equal(components(pairs, 60), connected_components(graph, directed=False)[1])


@given(SEEDS)
def test_unique_rows_tell_apart_rows_that_share_a_hash(seed):
    rows = np.random.default_rng(seed).integers(-1, 2, (50, 3)) * np.where(np.arange(50) % 2, -1.0, 1.0)[:, None]
    expected = [rows.tolist().index(row) for row in rows.tolist()]
    for mixer in (cleaning.MIXER, np.uint64(0)):
        with mock.patch.object(cleaning, "MIXER", mixer):
            first, place = cleaning.unique_rows(rows)
        assert first[place].tolist() == expected


@given(st.lists(st.integers(0, 9)), st.sampled_from([0, 30, 56, 58, 59]))
def test_keys_are_sorted_stably_whether_or_not_their_indices_fit_beside_them(small, shift):
    keys = np.array(small, np.int64) << shift
    ordered, order = sorted_with_order(keys)
    assert order.tolist() == sorted(range(len(small)), key=small.__getitem__)
    assert ordered.tolist() == sorted(keys.tolist())
