import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from experiments.recipes import finish_line as recipe
from experiments.recipes import mouths
from tests import samples
from tests.browsing import opened
from tests.tf_meshcnn.dies import shapes
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.dies.data.examples import closed, examples_of
from tf_meshcnn.dies.data.labelled import holds_dies, patient_of, read_labelled
from tf_meshcnn.dies.evaluation import WRONG_MM, score_die
from tf_meshcnn.dies.find import find_finish_line
from tf_meshcnn.dies.finding import tracing
from tf_meshcnn.dies.finding.outline import outlines, views_of
from tf_meshcnn.dies.jobs import finish_line_files
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.prepare import prepare
from tf_meshcnn.dies.redraw import redraw
from tf_meshcnn.dies.regions import heights_above
from tf_meshcnn.dies.sections import Slicer
from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.core import Mesh, join
from tf_meshcnn.mesh.files import read_scan, write_scan
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.mesh.surface import Surface

TURN = Rotation.from_rotvec([1.0, -2.0, 0.5])
SHIFT = np.array([40.0, -70.0, 15.0])


@pytest.fixture(scope="module")
def model():
    return FinishLineModel()


@pytest.fixture(scope="module")
def found(model):
    return find_finish_line(shapes.die(), model)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A turned die in metres, and a ball, through the command line in a process that has no TensorFlow yet."""
    folder = tmp_path_factory.mktemp("dies")
    mesh = shapes.die()
    write_scan(folder / "die.stl", Scan(mesh.moved((TURN.apply(mesh.vertices.copy()) + SHIFT) / 1000)))
    write_scan(folder / "ball.stl", Scan(samples.sphere(8)))
    source = "import sys; from tf_meshcnn.cli import main; print(main(sys.argv[1:]), 'tensorflow' in sys.modules)"
    printed = samples.run_python(
        source, "finish-line", folder / "ball.stl", folder / "die.stl", f"--out={folder / 'out'}"
    )
    return folder / "out", printed


@pytest.mark.parametrize("edge", shapes.EDGES)
@pytest.mark.parametrize("form", ["open", "closed", "inside out", "coarse"])
def test_the_line_is_the_known_circle(model, edge, form):
    mesh = shapes.die(edge, step=0.8, around=48) if form == "coarse" else shapes.die(edge)
    mesh = {"closed": closed(mesh, np.array([0, 0, -4.0])), "inside out": mesh.flipped()}.get(form, mesh)
    result = find_finish_line(mesh.moved(TURN.apply(mesh.vertices.copy()) + SHIFT), model)
    assert shapes.off_the_circle(TURN.inv().apply(result.points - SHIFT)).max() < 0.12
    assert result.length_mm == pytest.approx(2 * np.pi * shapes.RADIUS, rel=0.02)
    assert result.axis @ TURN.apply([0, 0, 1]) > np.cos(np.radians(4))


@pytest.mark.parametrize("edge", ["shoulder", "chamfer"])
def test_a_wall_that_the_region_network_leaves_in_doubt_is_searched_too(model, edge):
    die = prepare(shapes.die(edge)).die(0)
    (outline,) = outlines(*views_of(die, model))
    x, _, z = outline.coarse.mesh.vertices.T
    doubted = replace(outline, logits=np.where((x > 1) & (z < 3.5), outline.logits.clip(max=-2), outline.logits))
    misled = replace(doubted, line=doubted.line_at(0))
    assert shapes.off_the_circle(misled.line).max() > 3
    assert shapes.off_the_circle(tracing.trace_outline(Slicer(die.mesh), misled, model).line).max() < 0.12


def test_a_nudge_moves_the_doubtful_stretch_both_ways_and_no_other():
    line = curves.resampled(shapes.circle(), tracing.STEP_MM)
    trace = tracing.Trace(line, np.where(line[:, 1] > 0.95 * shapes.RADIUS, 0.5, 0), strength=0)
    up, down = tracing._nudged(Slicer(shapes.die("knife")), trace, np.array([0, 0, 1.0]))
    for nudged, way in ((up, 1), (down, -1)):
        moved = shapes.off_the_circle(nudged)
        assert moved.max() == pytest.approx(tracing.NUDGE_MM, abs=0.05)
        assert nudged[moved.argmax(), 0] == pytest.approx(0, abs=0.3) and way * nudged[moved.argmax(), 2] > 0
        assert moved[nudged[:, 1] < 0].max() < 0.02


def test_the_command_writes_every_file_in_the_scans_own_frame(written):
    out, printed = written
    assert printed.split()[-2:] == ["1", "False"]
    assert not (out / "ball").exists()
    line = TURN.inv().apply(1000 * np.loadtxt(out / "die" / "finish_line.xyz") - SHIFT)
    assert np.linalg.norm(line - np.roll(line, 1, 0), axis=1).max() <= 0.05
    assert Surface(shapes.die()).closest(line).distances.max() < 1e-3
    assert curves.axis_of(line)[2] > 0.99

    facts = json.loads((out / "die" / "finish_line.json").read_text())
    assert facts["units"] == "m" and facts["confidence"] >= 0.8 and not facts["doubtful"]
    assert facts["length_mm"] == pytest.approx(2 * np.pi * shapes.RADIUS, rel=0.02)
    assert facts["insertion_axis"] == pytest.approx(TURN.apply([0, 0, 1]), abs=0.07)

    preparation = read_scan(out / "die" / "preparation.stl").mesh
    above = shapes.turned([shapes.BASE[-1], *shapes.EDGES["chamfer"], *shapes.TOP])
    assert 1e6 * preparation.areas.sum() == pytest.approx(above.areas.sum(), rel=0.03)
    (curve,) = json.loads((out / "die" / "finish_line.mrk.json").read_text())["markups"]
    controls = np.array([point["position"] for point in curve["controlPoints"]])
    assert curve["type"] == "ClosedCurve"
    assert curves.distances_to(line, TURN.inv().apply(1000 * controls - SHIFT)).max() < 0.005


def test_a_result_serves_as_a_labelled_die(written):
    result = written[0] / "die"
    labelled = read_labelled(result / "labelled.ply")
    assert holds_dies(result) and patient_of(result / "labelled.ply") == "die"
    assert shapes.off_the_circle(TURN.inv().apply(labelled.line - SHIFT)).max() < 0.12


def test_a_hole_in_the_line_is_doubtful_and_only_there(model):
    mesh = shapes.die()
    hole = np.array([shapes.RADIUS, 0, 0])
    result = find_finish_line(mesh.subset(np.linalg.norm(mesh.centres - hole, axis=1) > 0.8), model)
    gaps = np.linalg.norm(result.points[np.concatenate(result.doubtful)] - hole, axis=1)
    assert result.confidence < 0.8
    assert gaps.min() < 1 and gaps.max() < 3


def test_a_bulge_is_an_undercut_that_no_axis_removes(model, found):
    waisted = [(3.9, 0.35), (3.2, 1.0), (3.0, 1.8), (3.2, 3.3)]
    result = find_finish_line(shapes.turned(shapes.BASE + waisted + shapes.TOP), model)
    band_mm2 = 2 * np.pi * 3.1 * 1.5
    assert 0.4 * band_mm2 < result.undercut_mm2 - found.undercut_mm2 < 1.05 * band_mm2


@pytest.mark.parametrize(
    "mesh", [samples.sphere(8), samples.plane(30, 20), shapes.turned([(5, 0), (5, 15), (0.01, 15)])]
)
def test_a_mesh_with_no_preparation_is_refused(model, mesh):
    with pytest.raises(InputError, match="no prepared tooth"):
        find_finish_line(mesh, model)


def test_an_arch_of_whole_teeth_is_refused_with_or_without_a_point(model, arch):
    mesh, numbers = arch
    with pytest.raises(InputError, match="no prepared tooth was found; "):
        find_finish_line(mesh, model)
    with pytest.raises(InputError, match="no prepared tooth was found at --near"):
        find_finish_line(mesh, model, near=mesh.centres[numbers == 46].mean(0))


def test_near_chooses_between_two_preparations(model):
    one = shapes.die(step=0.3, around=80)
    both = join([one, one.moved(one.vertices + np.array([17, 0, 0]))])
    with pytest.raises(InputError, match="2 preparations; choose one with --near="):
        find_finish_line(both, model)
    result = find_finish_line(both, model, near=[17, 1, 4.6])
    assert shapes.off_the_circle(result.points - [17, 0, 0]).max() < 0.12


def test_near_is_for_one_scan(tmp_path):
    with pytest.raises(InputError, match="one scan at a time"):
        finish_line_files([tmp_path / "a.stl", tmp_path / "b.stl"], tmp_path, near=[0, 0, 0])


@pytest.mark.parametrize("order", [1, -1])
def test_a_stretch_is_redrawn_and_snaps_back(model, found, order):
    ends = shapes.circle(count=12)[[11, 1]]
    dipped = redraw(found, np.array([ends[0], [4.18, 0, -0.8], ends[1]])[::order])
    far_side = found.points[found.points[:, 0] < 3]
    assert dipped.points[:, 2].min() == pytest.approx(-0.8, abs=0.05)
    assert curves.distances_to(dipped.line_mm, far_side).max() < 0.01
    assert dipped.preparation_mm.areas.sum() > found.preparation_mm.areas.sum() + 1

    mended = redraw(dipped, shapes.circle(count=10)[[9, 1]][::order], model)
    assert shapes.off_the_circle(mended.points).max() < 0.12
    assert curves.distances_to(mended.line_mm, far_side).max() < 0.01


@pytest.mark.parametrize("points", [[[4.5, 0, 0]], [[4.5, 0, 0], [40, 0, 0]], [[4.5, 0, 0], [4.5, 0, 0]]])
def test_points_that_make_no_stretch_are_refused(found, points):
    with pytest.raises(InputError, match="points"):
        redraw(found, points)


def test_the_report_draws_the_die(written, browser):
    with opened(browser, (written[0] / "die" / "report.html").as_uri()) as page:
        assert page.locator("canvas").count()
        assert "Undercut" in page.inner_text("body")


def test_whole_crowns_are_refused_however_smooth(model, data):
    arch = mouths.read_arch(sorted((data / "dental" / "val").glob("*.ply"))[0])
    smooth = trimesh.Trimesh(arch.mesh.vertices, arch.mesh.faces).subdivide()
    trimesh.smoothing.filter_taubin(smooth)
    mesh = Mesh(np.array(smooth.vertices), np.array(smooth.faces))
    for number in np.unique(arch.numbers)[1::3]:
        with pytest.raises(InputError, match="no prepared tooth"):
            find_finish_line(mesh, model, near=arch.mesh.centres[arch.numbers == number].mean(0))


def test_the_labels_of_a_die_in_an_arch_cover_the_preparation_alone(data):
    rng = np.random.default_rng(1)
    die = read_labelled(data / "dies" / "train" / "6731-26.ply")
    heights = heights_above(Surface(die.mesh), die.line)
    for _ in range(3):
        for example in examples_of(mouths.set_into_arch(die, heights, 6, recipe.training_arches(data), rng), 1, rng):
            area_mm2 = Mesh(example["vertices"], example["faces"]).vertex_areas @ (example["heights"] > 0)
            assert area_mm2 == pytest.approx(die.mesh.vertex_areas @ (heights > 0), rel=0.15)


def test_a_real_die_alone_and_set_into_an_arch_that_does_not_bulge_as_a_whole(model, data, tmp_path):
    die = read_labelled(data / "dies" / "test" / "6252-37.ply")
    heights = heights_above(Surface(die.mesh), die.line)
    arches = [data / "dental" / "test" / "003_lower.ply"]
    seated = mouths.set_into_arch(die, heights, 7, arches, np.random.default_rng(0))
    write_scan(tmp_path / "arch.ply", Scan(seated.mesh))
    np.savetxt(tmp_path / "arch.xyz", seated.line)
    for scan in (die, read_labelled(tmp_path / "arch.ply")):
        score = score_die(scan, model)
        assert score.mean_mm < 0.08 and score.hausdorff_mm < WRONG_MM


def test_a_real_knife_edge_on_a_lower_incisor(model, data):
    assert score_die(read_labelled(data / "dies" / "test" / "6016-41.ply"), model).hausdorff_mm < 0.2
