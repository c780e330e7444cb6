import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from tests import samples
from tf_meshcnn import jobs
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.core import Mesh, components, join
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.data import variation
from tf_meshcnn.teeth.data.generate import CROWNS_MM
from tf_meshcnn.teeth.data.labelled import read_labelled
from tf_meshcnn.teeth.data.placing import in_arch_frame
from tf_meshcnn.teeth.data.scores import tooth_scores
from tf_meshcnn.teeth.finding import refine
from tf_meshcnn.teeth.finding.band import boundary_points
from tf_meshcnn.teeth.segment import segment

LOWER = np.r_[fdi.NUMBERS["lower"], 0]  # by slot


@pytest.fixture(scope="module")
def placed(arch):
    slots = fdi.slots_of(arch[1])
    return arch[0].moved(fdi.arch_frame(arch[0], slots).apply(arch[0].vertices)), slots


@pytest.fixture(scope="module")
def result(arch, predictor):
    return segment(arch[0], predictor)


def test_teeth_are_numbered_across_a_gap_each_in_one_piece(arch, result):
    mesh, numbers = arch
    scores = tooth_scores(mesh, numbers, result.face_labels)
    assert (result.jaw, scores["fdi"], scores["extra_teeth"]) == ("lower", 1, 0) and scores["dice"] > 0.92
    assert all(components(tooth.crown.sides, len(tooth.crown.vertices)).max() == 0 for tooth in result.teeth)


def test_curves_lie_on_the_surface_along_the_boundaries(arch, result):
    points = np.vstack([tooth.curve for tooth in result.teeth])
    assert Surface(arch[0]).closest(points).distances.max() < 1e-3
    assert cKDTree(boundary_points(*arch)).query(points)[0].mean() < 0.35


def test_widths_are_those_of_the_generated_crowns(result):
    for tooth in result.teeth:
        np.testing.assert_allclose(
            [tooth.mesiodistal_mm, tooth.buccolingual_mm], CROWNS_MM[tooth.number % 10 - 1, :2], atol=1.6
        )


@pytest.mark.parametrize(("units", "mm"), [("cm", 10), ("m", 1000), ("in", 25.4)])
def test_pose_units_winding_order_and_scraps_do_not_matter(arch, predictor, result, units, mm):
    mesh, rng = arch[0], np.random.default_rng(int(mm))
    order, scrap = rng.permutation(len(mesh.vertices)), samples.sphere(3, 1)
    shuffled = join(
        [Mesh(mesh.vertices[order], np.argsort(order)[mesh.faces[:, ::-1]]), scrap.moved(scrap.vertices + 200)]
    )
    other = segment(shuffled.moved(Rotation.random(random_state=rng).apply(shuffled.vertices + 500) / mm), predictor)
    assert other.units == units and not other.face_labels[-80:].any()
    assert (other.face_labels[:-80] == result.face_labels).mean() > 0.98
    assert (other.vertex_labels[:-42] == result.vertex_labels[order]).mean() > 0.98


@pytest.mark.parametrize(
    "step",
    [variation.add_base, variation.add_soft_tissue, variation.punch_holes, variation.trim_gum, variation.cut_away],
)
def test_casts_cheeks_holes_trims_and_quadrants(placed, predictor, step):
    mesh, slots = step(*placed, np.random.default_rng(0))
    scores = tooth_scores(mesh, LOWER[slots], segment(mesh, predictor, jaw="lower").face_labels)
    assert scores["dice"] > 0.85 and scores["fdi"] > 0.8


@pytest.mark.parametrize("mesh", [samples.sphere(30), samples.plane(40, 60), samples.body(0), samples.sphere(4000, 1)])
def test_what_is_not_an_arch_is_refused(mesh, predictor):
    for size in (1, 35):
        with pytest.raises(InputError, match="not a dental arch"):
            segment(mesh.moved(size * mesh.vertices), predictor)


def test_a_refusal_says_what_was_seen_and_what_to_try(placed, predictor):
    mesh, slots = placed
    toothless = variation.make_set_up(mesh, slots, np.random.default_rng(0))
    with pytest.raises(InputError, match=r"nothing on it is shaped like a crown.*meshcnn finish-line"):
        segment(toothless[0].subset(toothless[1] < 0), predictor)
    alone = np.linalg.norm(mesh.centres - mesh.centres[slots == 1].mean(0), axis=1) < 9
    with pytest.raises(InputError, match=r"one crown.*meshcnn finish-line"):
        segment(mesh.subset(alone), predictor, units="mm")
    with pytest.raises(InputError, match=r"mm across.*check --units"):
        segment(mesh, predictor, units="m")


def test_a_given_jaw_and_units_override_what_is_seen(arch, predictor, result):
    upper = segment(arch[0], predictor, jaw="upper")
    assert upper.jaw == "upper" and {fdi.jaw_of(tooth.number) for tooth in upper.teeth} == {"upper"}
    in_inches = arch[0].moved(arch[0].vertices / 25.4)
    assert segment(in_inches, predictor, units="in").units == segment(in_inches, predictor).units == "in"
    with pytest.raises(InputError, match="not a dental arch"):
        segment(in_inches, predictor, units="cm")


def test_a_set_up_has_each_whole_shell_as_a_tooth(placed, predictor):
    mesh, slots = variation.make_set_up(*placed, np.random.default_rng(0))
    for wound in (mesh, mesh.flipped()):
        np.testing.assert_array_equal(segment(wound, predictor).face_labels, LOWER[slots])


def test_an_arch_in_two_pieces_is_one_jaw_and_two_of_a_jaw_are_refused(placed, predictor):
    mesh, slots = placed
    keep = np.abs(mesh.centres[:, 0] - mesh.centres[slots == 10, 0].min()) > 0.4
    found = segment(mesh.subset(keep), predictor)
    assert found.jaw == "lower" and tooth_scores(mesh.subset(keep), LOWER[slots[keep]], found.face_labels)["fdi"] == 1
    with pytest.raises(InputError, match="two lower arches"):
        segment(join([mesh, mesh.moved(mesh.vertices + 90 * np.eye(3)[0])]), predictor)


def real_arch(data, name):
    return in_arch_frame(read_labelled(data / "dental" / "val" / f"{name}.ply"))


def test_both_jaws_in_a_bite_make_one_result(data, predictor):
    lower, lower_numbers = real_arch(data, "048_lower")
    upper, upper_numbers = real_arch(data, "048_upper")
    both = join([lower, upper.moved(upper.vertices * [-1, 1, -1] + 4 * np.eye(3)[2])])
    found = segment(both, predictor, name="upper.stl")
    scores = tooth_scores(both, np.r_[lower_numbers, upper_numbers], found.face_labels)
    assert (found.jaw, scores["fdi"], len(found.teeth)) == ("both", 1, 28) and scores["dice"] > 0.98
    assert found.frames["upper"].rotation[2, 2] < -0.95 < 0.95 < found.frames["lower"].rotation[2, 2]
    with pytest.raises(InputError, match="both jaws"):
        segment(both, predictor, jaw="upper")


@pytest.mark.parametrize("row", [(14, 15, 16, 17), (24, 25, 26), (35, 36, 37), (12, 11, 21, 22)])
def test_a_short_real_scan_gets_its_jaw_and_side(data, predictor, row):
    mesh, numbers = real_arch(data, f"048_{fdi.jaw_of(row[0])}")
    nearest = numbers[numbers > 0][cKDTree(mesh.centres[numbers > 0]).query(mesh.centres)[1]]
    short = mesh.subset(np.isin(nearest, row))
    found = segment(short.moved(Rotation.random(random_state=1).apply(short.vertices.copy())), predictor)
    assert {tooth.number for tooth in found.teeth} == set(row)


def test_molars_behind_real_closed_gaps_are_molars(data, predictor):
    mesh, counted = real_arch(data, "068_lower")  # its labels count along the row
    labels = segment(mesh, predictor).face_labels
    assert [np.bincount(labels[counted == label]).argmax() for label in (35, 36, 44, 45)] == [36, 37, 46, 47]


def test_a_scan_body_is_no_confident_tooth(data, predictor):
    mesh, numbers = real_arch(data, "048_lower")
    mesh, slots = variation.place_scan_body(mesh, fdi.slots_of(numbers), np.random.default_rng(3))
    sure = {tooth.number for tooth in segment(mesh, predictor).teeth if not tooth.doubtful}
    assert len(sure) >= 11 and sure <= set(LOWER[slots]) != set(numbers)


def test_a_vague_boundary_moves_into_the_crease():
    flat = samples.plane(41, 10)
    valley = flat.moved(flat.vertices + np.outer(np.abs(flat.vertices[:, 0] - 5), [0, 0, 0.5]))
    leaning = 0.8 * (valley.centres[:, 0] - 5.6)
    np.testing.assert_array_equal(refine.follow_creases(valley, np.c_[-leaning, leaning] / 2), valley.centres[:, 0] > 5)


def test_islands_and_holes_are_absorbed_and_a_disc_has_a_circle_for_its_curve():
    flat = samples.plane(81, 20)
    radius = np.linalg.norm(flat.centres - [10, 10, 0], axis=1)
    noisy = ((radius < 5) & (radius > 1)) | (flat.centres.sum(1) < 2)
    np.testing.assert_array_equal(refine.without_islands(flat, noisy.astype(int)), radius < 5)
    assert curves.length(curves.rim_curve(flat.subset(radius < 5))) == pytest.approx(10 * np.pi, rel=0.02)


def test_real_arches_of_another_scanner(data):
    figures, failures = jobs.evaluate(data / "dental" / "other-scanner")
    assert not failures and figures["tooth_gum"] > 0.95 and figures["dice"] > 0.95 and figures["jaw"] == 1


def test_a_flap_on_the_rim_does_not_open_the_curve():
    square = samples.plane(11, 10)
    flaps = [[0, 1, 121], [0, 1, 122]]  # the edge from 0 to 1 now has three faces
    flawed = Mesh(np.vstack([square.vertices, [[0.5, 0, 0.1], [0.5, 0, -0.1]]]), np.vstack([square.faces, flaps]))
    assert curves.length(curves.rim_curve(flawed)) == pytest.approx(40, rel=0.04)


def test_a_very_dense_scan_gives_the_same_teeth(arch, predictor):
    dense = arch[0].subdivided().subdivided()
    scores = tooth_scores(dense, np.tile(arch[1], 16), segment(dense, predictor).face_labels)
    assert scores["fdi"] == 1 and scores["dice"] > 0.92
