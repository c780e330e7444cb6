"""The method, on known labels."""

from functools import cache

import numpy as np
import pytest

from tests.labelled_teeth import UPRIGHT, segmentation
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import join, lengths
from tf_meshcnn.mesh.rigid import Frame, motion
from tf_meshcnn.mesh.smoothing import relaxed
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.comparing.compare import compare
from tf_meshcnn.teeth.comparing.fates import Fate
from tf_meshcnn.teeth.comparing.reading import Unmeasured
from tf_meshcnn.teeth.comparing.superimposing import Basis
from tf_meshcnn.teeth.data import later_visit as generator
from tf_meshcnn.teeth.data.generate import generate_arch, generate_set_up
from tf_meshcnn.teeth.data.later_visit import Happened, later_visit
from tf_meshcnn.teeth.data.variation import waves
from tf_meshcnn.teeth.results.comparison_tables import doubts, findings, summary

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
    assert "one tooth alone" in changes_of(first(), later, reference=[41])[1].superimposition.doubt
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
    (unread,) = (own for own in comparison[0].visits[0].changes if isinstance(own.recession.facial_mm, Unmeasured))
    assert unread.number == 24 and doubts(comparison) == 1  # a lower crown does not quite take an upper one's axes
    assert summary(comparison) == (
        "Upper jaw, 14 teeth compared; no change beyond the noise; recession not measured on 1 of them. "
        "Lower jaw, 14 teeth compared; moved: 31"
    )


def test_another_mouth_is_refused():
    mesh, numbers = arch()
    other = mesh.moved(1.05 * mesh.vertices + 0.3 * waves(mesh.vertices, 4, np.random.default_rng(9)))
    with pytest.raises(InputError, match=r"b\.stl: .* another person's"):
        compare([first(), scanned(other, numbers)], names=["a.stl", "b.stl"])


@pytest.mark.parametrize(("drop_mm", "finding"), [(1.0, "receded"), (-1.0, "covered")])
def test_a_change_of_the_whole_gum_is_not_taken_for_noise(drop_mm, finding):
    mesh, numbers = arch()
    on_gum = (mesh.incidence @ (numbers == 0) > 0).astype(float)
    ramp = relaxed(mesh.moved(np.outer(on_gum, [0, 0, 1])), [0.5] * 4).vertices
    later = mesh.moved(mesh.vertices - drop_mm * np.maximum(ramp, np.outer(on_gum, [0, 0, 1])))
    series, _, changes = changes_of(first(), scanned(later, numbers))
    assert all(finding in findings(change) for change in changes.values()) and doubts([series]) >= len(ROW)
    assert changes[34].recession.facial_mm.value == pytest.approx(drop_mm, abs=0.15)


def test_a_narrow_cleft_on_a_molar_is_recession(monkeypatch):
    monkeypatch.setattr(generator, "RECESSION_MM", np.array([0.7, 2.0, 3.0]))
    _, _, changes = changes_of(first(), scanned(after({36: Happened(recession_mm=2.5)}), arch()[1]))
    own = changes[36].recession
    assert findings(changes[36]) == ["receded"] and 1.5 < own.facial_mm.value <= own.greatest_mm.value < 2.5


def test_the_generator_uncovers_the_facial_side_of_a_leaning_incisor():
    mesh, numbers = arch()
    leaning = after({41: Happened(turn_deg=(-40, 0, 0))})
    drops_mm = (leaning.vertices - later_visit(leaning, numbers, {41: Happened(recession_mm=1.0)}).vertices)[:, 2]
    margin = np.flatnonzero((mesh.incidence @ (numbers == 41) > 0) & (mesh.incidence @ (numbers == 0) > 0))
    across_mm, forwards_mm, _ = leaning.vertices[margin[drops_mm[margin].argmax()]] - leaning.vertices[margin].mean(0)
    assert drops_mm[margin].max() == pytest.approx(1) and abs(across_mm) < 1 and forwards_mm > 1


def test_a_scan_that_was_saved_again_is_no_sign_that_nothing_changed():
    mesh, numbers = arch()
    half = mesh.centres[:, 0] > 0
    series, _, changes = changes_of(first(), segmentation("lower", (first().mesh.subset(half), numbers[half], POSE)))
    assert "saved again" in summary([series]) and isinstance(changes[46].recession, Unmeasured)
    second = scanned(mesh, numbers)
    series, _, _ = changes_of(first(), second, second)
    assert [visit.copied for visit in series.visits] == [False, True] and "no change" not in summary([series])


def test_a_tooth_that_stands_or_was_cut_out_of_the_scan_is_not_extracted():
    mesh, numbers = arch()
    vertices = mesh.vertices.copy()
    for number in (46, 33):
        own = np.unique(mesh.faces[numbers == number])
        vertices[own] += 0.35 * waves(vertices[own], 3, np.random.default_rng(5))
    vertices[own] += [-4.5, 2, 0]
    kept = lengths((mesh.centres - mesh.centres[numbers == 36].mean(0))[:, :2]) > 5.5
    kept &= numbers != 36
    _, _, changes = changes_of(first(), scanned(mesh.moved(vertices).subset(kept), (numbers * (numbers != 46))[kept]))
    lacking = {number: change.fate for number, change in changes.items() if change.fate is not Fate.COMPARED}
    assert lacking == {46: Fate.UNMATCHED, 33: Fate.UNMATCHED, 36: Fate.NOT_SCANNED}


def test_a_mirrored_scan_is_refused_though_its_teeth_fit_their_twins():
    mesh, numbers = generate_arch(0.4)
    mesh = mesh.moved(fdi.arch_frame(mesh, fdi.slots_of(numbers)).apply(mesh.vertices))
    mesh = mesh.moved(mesh.vertices + 0.04 * waves(mesh.vertices, 4, np.random.default_rng(0)))
    twins = np.where(numbers > 40, numbers - 10, (numbers + 10) * (numbers > 0))
    with pytest.raises(InputError, match="scan 1: it is a mirror image"):
        compare([scanned(mesh, numbers, seed=0), scanned(mesh.moved(mesh.vertices * [-1, 1, 1]).flipped(), twins)])


def test_the_scan_of_the_other_jaw_is_the_one_that_is_named():
    mesh, numbers = arch()
    upper = scanned(mesh.moved(1.3 * mesh.vertices), as_upper(numbers), jaw="upper")
    with pytest.raises(InputError, match="scan 0: it seems to be the only scan of the upper jaw"):
        compare([upper, first(), first()])


def test_stages_that_were_meshed_anew_share_their_coordinates():
    plan = generate_set_up("lower")
    crowns = {number: plan.mesh.subset(plan.numbers == number) for number in ROW}
    happened = everything_moves()
    moved = [crown.moved(happened[number].motion_of(crown).apply(crown.vertices)) for number, crown in crowns.items()]
    numbers = np.repeat(ROW, [len(crown.faces) for crown in moved])
    stages = scanned(join(list(crowns.values())), numbers, UPRIGHT, seed=0), scanned(join(moved), numbers, UPRIGHT)
    series, visit, changes = changes_of(*stages)
    assert visit.superimposition.basis is Basis.PLAN and all(findings(own) == ["moved"] for own in changes.values())
    assert max(error_mm(series, changes[number], happened[number], crowns[number]) for number in ROW) < 0.05


def test_a_sharp_edge_is_not_worn_by_being_meshed_another_way():
    mesh, numbers = arch()
    ridged = mesh.vertices.copy()
    own = np.unique(mesh.faces[numbers == 36])
    ridged[own[ridged[own, 2].argsort()[-40::4]], 2] += 0.8
    sharp = mesh.moved(ridged)
    stages = (sharp.subdivided().subdivided(), np.tile(numbers, 16), UPRIGHT), (sharp, numbers, POSE)
    _, _, changes = changes_of(*(segmentation("lower", stage) for stage in stages))
    assert changes[36].enamel.wear_mm.value <= 0.02
