"""The method, on known labels."""

from functools import cache

import numpy as np
import pytest

from tests.labelled_teeth import UPRIGHT, segmentation
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import join, lengths
from tf_meshcnn.mesh.rigid import Frame, motion
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.comparing.compare import compare
from tf_meshcnn.teeth.comparing.fates import Fate
from tf_meshcnn.teeth.comparing.reading import Unmeasured
from tf_meshcnn.teeth.comparing.superimposing import Basis
from tf_meshcnn.teeth.data.generate import generate_arch, generate_set_up
from tf_meshcnn.teeth.data.later_visit import Happened, later_visit
from tf_meshcnn.teeth.data.variation import waves
from tf_meshcnn.teeth.results.comparison_tables import findings, summary

POSE = motion(np.array([1.0, -2.0, 0.5]), np.zeros(3), np.array([30.0, -12.0, 7.0]))
ROW = fdi.NUMBERS["lower"][1:-1].tolist()


@cache
def arch(missing=()):
    """With bumps of its own, since no mouth is symmetric or has a smooth gum."""
    mesh, numbers = generate_arch(0.4, missing)
    whole, labels = generate_arch(0.4) if missing else (mesh, numbers)
    mesh = mesh.moved(fdi.arch_frame(whole, fdi.slots_of(labels)).apply(mesh.vertices))
    return mesh.moved(mesh.vertices + 0.12 * waves(mesh.vertices, 4, np.random.default_rng(0))), numbers


def scanned(mesh, numbers, frame=POSE, jaw="lower", seed=1):
    noise = np.random.default_rng(seed).normal(0, 0.008, mesh.vertices.shape)
    return segmentation(jaw, (mesh.moved(mesh.vertices + noise), numbers, frame))


@cache
def first(jaw="lower"):
    mesh, numbers = arch()
    return scanned(mesh, numbers if jaw == "lower" else as_upper(numbers), UPRIGHT, jaw, seed=0)


def as_upper(numbers):
    return np.where(numbers > 0, numbers - 20, 0)


def after(happened):
    return later_visit(*arch(), happened)


def changes_of(*results, **options):
    (series,) = compare(results, **options)
    visit = series.visits[-1]
    return series, visit, {change.number: change for change in visit.changes}


def everything_moves(teeth=ROW):
    rng = np.random.default_rng(3)
    return {number: Happened(tuple(rng.normal(0, 0.4, 3)), tuple(rng.normal(0, 3, 3))) for number in teeth}


def error_mm(series, change, happened, crown):
    found = series.in_first_scan(change.movement)
    return lengths(found.apply(crown.vertices) - happened.motion_of(crown).apply(crown.vertices)).max()


def test_each_change_is_measured_on_its_own_tooth_and_no_other():
    mesh, numbers = arch()
    happened = {
        41: Happened((0, 0.8, 0.3), (-6, 0, 0)),
        44: Happened((0.6, 0, 0), (0, 0, 8), attachment_mm=0.8),
        36: Happened(wear_mm=0.4),
        34: Happened(recession_mm=1.2),
    }
    in_metres = Frame(POSE.rotation, POSE.origin / 1000, 1000.0)
    series, visit, changes = changes_of(first(), scanned(after(happened), numbers, in_metres))
    found = {number: own for number, change in changes.items() if (own := findings(change))}
    assert found == {41: ["moved"], 44: ["moved", "gained"], 36: ["worn"], 34: ["receded"]}
    assert summary([series]) == "Lower jaw, 14 teeth compared; moved: 41, 44; receded: 34; worn: 36; gained: 44"
    assert set(visit.superimposition.teeth) == set(ROW) - {41, 44} and not visit.superimposition.doubt
    np.testing.assert_allclose(series.to_first(visit).matrix[:3, :3] / 1000, POSE.matrix[:3, :3], atol=1e-3)
    for number in (41, 44, 36):
        assert error_mm(series, changes[number], happened[number], mesh.subset(numbers == number)) < 0.04
    assert changes[44].enamel.gain_mm.value == pytest.approx(0.8, abs=0.1)
    assert changes[34].recession.facial_mm.value == pytest.approx(1.2, abs=0.15)
    assert not changes[34].recession.lingual_mm.beyond_noise
    crown = mesh.subset(numbers == 36).subdivided()
    ground_off = (crown.centres[:, 2] - (crown.vertices[:, 2].max() - 0.4)).clip(0) @ crown.area_vectors[:, 2]
    assert changes[36].enamel.wear_mm.value == pytest.approx(0.4, abs=0.04)
    assert changes[36].enamel.wear_mm3.value == pytest.approx(ground_off, rel=0.25)


def test_clinical_parts_have_the_same_signs_on_both_sides():
    """At 46, mesial is about (-0.3, 0.95, 0) and buccal (0.95, 0.3, 0). Its top leans by 5° to +x and 4° to +y."""
    happened = {46: Happened((0.5, 0.6, 0.4), (-4, 5, -6)), 36: Happened((-0.5, 0.6, 0.4), (-4, -5, 6))}
    _, _, changes = changes_of(first(), scanned(after(happened), arch()[1]))
    for number in happened:
        own = changes[number].movement
        shifts = [own.mesial_mm.value, own.buccal_mm.value, own.vertical_mm.value]
        turns = [own.tip_deg.value, own.torque_deg.value, own.rotation_deg.value]
        assert shifts == pytest.approx([0.45, 0.65, 0.4], abs=0.2) and turns == pytest.approx([2.3, 6, 6], abs=1.5)
        assert np.linalg.norm(shifts) == pytest.approx(own.moved_mm.value)
        assert np.linalg.norm(turns) == pytest.approx(own.turned_deg.value) == pytest.approx(77**0.5, abs=0.3)


def test_teeth_are_paired_by_shape_whatever_their_numbers():
    mesh, numbers = arch()
    shifted = np.zeros(fdi.NUMBER_LIMIT, int)
    shifted[ROW] = fdi.NUMBERS["lower"][2:]
    shifted[45] = 0  # and this one was taken for gum
    askew = motion(np.array([0, 0, 0.2]), np.zeros(3), np.array([4.0, 0, 0]))
    later = scanned(mesh.moved(askew.apply(mesh.vertices)), shifted[numbers])
    _, _, changes = changes_of(first(), later)
    assert {number: own.later_number for number, own in changes.items()} == {n: shifted[n] or None for n in ROW}
    assert not any(change.movement.moved_mm.beyond_noise for change in changes.values())
    assert isinstance(changes[45].enamel, Unmeasured) and isinstance(changes[45].recession, Unmeasured)


def test_a_tooth_that_is_in_one_scan_only_is_named_for_what_became_of_it():
    mesh, numbers = arch((34,))
    crowned = mesh.vertices.copy()
    own = np.unique(mesh.faces[numbers == 46])
    crowned[own] += 0.35 * waves(crowned[own], 3, np.random.default_rng(5))
    reached = (mesh.centres[:, 0] > 0) | (mesh.centres[:, 1] > mesh.centres[numbers == 36, 1].min() + 1)
    reached &= numbers != 37
    later = scanned(mesh.moved(crowned).subset(reached), numbers[reached])
    for order, word in ((1, Fate.EXTRACTED), (-1, Fate.ERUPTED)):
        _, _, changes = changes_of(*[first(), later][::order])
        lacking = {number: change.fate for number, change in changes.items() if change.fate is not Fate.COMPARED}
        assert lacking == {34: word, 37: Fate.NOT_SCANNED, 46: Fate.UNMATCHED}
        assert all(isinstance(changes[number].movement, Unmeasured) for number in lacking)


def test_where_all_teeth_moved_only_a_palate_is_a_certain_frame():
    mesh, numbers = arch()
    happened = everything_moves()
    beneath = mesh.subset(numbers == 0)
    vault = beneath.moved(beneath.vertices * [0.6, 0.6, 0.5] - [0, 0, 14])  # stands in for a palate
    labels = np.r_[as_upper(numbers), np.zeros(len(vault.faces), int)]
    before = scanned(join([mesh, vault]), labels, UPRIGHT, "upper", seed=0)
    series, visit, changes = changes_of(before, scanned(join([after(happened), vault]), labels, jaw="upper"))
    assert (visit.superimposition.basis, visit.superimposition.doubt) == (Basis.GUM, "")
    assert max(error_mm(series, changes[n - 20], happened[n], mesh.subset(numbers == n)) for n in ROW) < 0.1

    series, visit, _ = changes_of(first(), scanned(after(happened), numbers))
    assert visit.superimposition.doubt and "not certain" in summary([series])


def test_a_block_that_moved_as_one_is_doubted_and_named_teeth_settle_it():
    mesh, numbers = arch()
    front = [n for n in ROW if n % 10 <= 4]
    trimmed = mesh.centres[:, 2] > mesh.centres[numbers > 0, 2].min() - 1
    later = scanned(after(dict.fromkeys(front, Happened((0, -0.8, 0)))).subset(trimmed), numbers[trimmed])
    assert "either group" in changes_of(first(), later)[1].superimposition.doubt
    _, visit, changes = changes_of(first(), later, reference=[36, 46])
    assert (visit.superimposition.basis, visit.superimposition.doubt) == (Basis.NAMED, "")
    moved_mm = {number: change.movement.moved_mm.value for number, change in changes.items()}
    assert moved_mm == pytest.approx({number: 0.8 * (number in front) for number in ROW}, abs=0.04)
    assert "against each other" in changes_of(first(), later, reference=[36, 41])[1].superimposition.doubt
    with pytest.raises(InputError, match="has no tooth 18"):
        compare([first(), later], reference=[18])


@pytest.mark.parametrize(
    ("still", "frame", "basis", "certain"),
    [((), UPRIGHT, Basis.PLAN, False), ((37,), UPRIGHT, Basis.PLAN, True), ((37, 33, 46), POSE, Basis.TEETH, True)],
)
def test_a_plan_s_stages_are_measured_exactly(still, frame, basis, certain):
    plan = generate_set_up("lower")
    crowns = {number: plan.mesh.subset(plan.numbers == number) for number in ROW}
    happened = everything_moves() | dict.fromkeys(still, Happened()) | {41: Happened((0, 0.05, 0))}
    numbers = np.repeat(ROW, [len(crown.faces) for crown in crowns.values()])
    moved = [crown.moved(happened[number].motion_of(crown).apply(crown.vertices)) for number, crown in crowns.items()]
    stages = (join(list(crowns.values())), numbers, UPRIGHT), (join(moved), numbers, frame)
    series, visit, changes = changes_of(*(segmentation("lower", stage) for stage in stages))
    assert (visit.superimposition.basis, not visit.superimposition.doubt) == (basis, certain)
    assert max(error_mm(series, changes[number], happened[number], crowns[number]) for number in ROW) < 0.005
    assert [findings(changes[number]) for number in ROW] == [["moved"] * (number not in still) for number in ROW]
    assert isinstance(changes[41].recession, Unmeasured) and "recession not measured" in summary([series])


def test_each_of_two_jaws_has_a_frame_of_its_own():
    mesh, numbers = arch()
    above = motion(np.array([0, np.pi, 0]), np.zeros(3), np.array([0, 0, 9.0]))
    lower = after({31: Happened((0, 0.7, 0))})
    before = segmentation("both", (mesh, as_upper(numbers), above), (mesh, numbers, UPRIGHT))
    opened = motion(np.array([0.1, 0, 0]), np.zeros(3), np.array([0, 2.0, 3.0]))
    noisy = mesh.moved(mesh.vertices + np.random.default_rng(0).normal(0, 0.008, mesh.vertices.shape))
    together = segmentation("both", (noisy, as_upper(numbers), above), (lower, numbers, opened))
    comparison = compare([before, together, scanned(lower, numbers)])
    assert [[visit.scan for visit in series.visits] for series in comparison] == [[1], [1, 2]]
    expected = "Upper jaw, 14 teeth compared; no change beyond the noise. Lower jaw, 14 teeth compared; moved: 31"
    assert summary(comparison) == expected


def test_another_mouth_is_refused():
    mesh, numbers = arch()
    other = mesh.moved(1.05 * mesh.vertices + 0.3 * waves(mesh.vertices, 4, np.random.default_rng(9)))
    with pytest.raises(InputError, match=r"b\.stl: .* another person's"):
        compare([first(), scanned(other, numbers)], names=["a.stl", "b.stl"])
