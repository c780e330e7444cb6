"""Aligner set-ups whose shells share vertex positions with their gum and with each other."""

import numpy as np
import pytest

from tests import samples
from tests.labelled_teeth import measured
from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.clean import weld
from tf_meshcnn.mesh.core import Mesh, components, join
from tf_meshcnn.teeth.finding.pieces import Pieces
from tf_meshcnn.teeth.finding.prepare import dental_surface
from tf_meshcnn.teeth.segment import segment
from tf_meshcnn.teeth.solids import closed_crowns


def as_stl(mesh):
    return Mesh(mesh.vertices[mesh.faces].reshape(-1, 3), np.arange(mesh.faces.size).reshape(-1, 3))


@pytest.mark.parametrize("stored", [lambda mesh: mesh, weld, as_stl])
def test_two_shells_with_a_common_wall_stay_two(stored):
    ball = samples.sphere(4, 2)
    half = ball.moved(np.minimum(ball.vertices, [2, 9, 9]) - [2, 0, 0])
    surface, source = dental_surface(stored(join([half, half.moved(half.vertices * [-1, 1, 1] + 0.0).flipped()])))
    np.testing.assert_array_equal(components(surface.twins // 3, len(source)), np.repeat([0, 1], len(ball.faces)))


@pytest.mark.parametrize("gum_first", [True, False])
def test_closed_crowns_that_sit_on_the_rim_of_their_gum_are_found_whole(arch, predictor, gum_first):
    mesh, numbers = arch
    scanned = {tooth.number: tooth for tooth in measured(mesh, numbers)}
    shells = closed_crowns(list(scanned.values()))
    gum = {0: mesh.subset(numbers == 0)}
    pieces = gum | shells if gum_first else shells | gum
    found = segment(as_stl(join(list(pieces.values()))), predictor)
    truth = np.repeat(list(pieces), [len(own.faces) for own in pieces.values()])
    np.testing.assert_array_equal(found.face_labels[truth > 0], truth[truth > 0])
    for tooth in found.teeth:
        own = scanned[tooth.number]
        assert "outline" not in tooth.verdict.doubts and tooth.margin_length_mm > 15
        assert curves.distances_to(tooth.curve, np.array([own.landmarks.outer, own.landmarks.inner])).max() < 0.4


def test_a_crumb_among_crowns_without_gum_hides_none_and_gives_no_margin():
    ball, crumb = samples.sphere(4, 2), samples.plane(2, 0.5)
    crowns = [ball.moved(ball.vertices + np.array([0, place, -9])) for place in (-15, -5, 5, 15)]
    whole = join([crumb, *crowns])
    part = Pieces(whole).part([0])
    assert np.count_nonzero(part.shells) == 4 * len(ball.faces)
    numbers = np.repeat([0, 34, 33, 32, 31], [len(own.faces) for own in (crumb, *crowns)])
    assert not any(len(own.curve) for own in measured(whole.moved(whole.vertices * [1, 1, -1]).flipped(), numbers))


@pytest.mark.parametrize("flipped", [False, True])
def test_a_gum_that_is_hollow_towards_its_crowns_still_faces_them(flipped):
    sheet = samples.plane(20, 60)
    x, y, _ = (sheet.vertices - sheet.vertices.mean(0)).T
    gum = sheet.moved(np.c_[x, y, 2 * np.exp(-(x**2) / 50) + y**2 / 100])
    ball = samples.sphere(4, 2)
    crowns = [ball.moved(ball.vertices + np.array([0, place, 4 + place**2 / 100])) for place in (-25, -16, 16, 25)]
    whole = join([gum, *crowns])
    part = Pieces(whole.flipped() if flipped else whole).part([0])
    assert part.mesh.area_vectors[part.shells == 0, 2].sum() > 0 < part.mesh.area_vectors[part.shells > 0, 2].sum()
