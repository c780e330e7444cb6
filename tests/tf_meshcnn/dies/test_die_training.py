import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests import samples
from tests.tf_meshcnn.dies import shapes
from tf_meshcnn.app import stored
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.runtime import tf
from tf_meshcnn.cli import main
from tf_meshcnn.dies import prepare
from tf_meshcnn.dies.data import pipeline
from tf_meshcnn.dies.data.examples import SECTION_SAMPLES
from tf_meshcnn.dies.data.labelled import holds_dies, patient_of, read_labelled
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.dies.shipped import FINISH_LINE_MODEL
from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Scan


def write(path, mesh, line):
    write_scan(path, Scan(mesh))
    np.savetxt(path.with_suffix(".xyz"), line)
    return path


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    for number, edge in enumerate(shapes.EDGES):
        write(folder / f"{number}-16.ply", shapes.die(edge, step=0.3, around=80), shapes.circle())
    write(folder / "0-17.ply", samples.sphere(8), [])
    write(folder / "elsewhere.ply", shapes.die(step=1, around=24), shapes.circle(height=9))
    return folder


@pytest.fixture(scope="module")
def dataset(labelled, tmp_path_factory):
    out = tmp_path_factory.mktemp("built") / "data"
    assert main(["build-dataset", str(labelled), f"--out={out}", "--copies=3"]) == 0
    return out


@pytest.mark.parametrize("order", [1, -1])
def test_a_line_is_read_either_way_round(tmp_path, order):
    path = write(tmp_path / "7-21.stl", shapes.die(step=1, around=48), shapes.circle()[::order])
    assert curves.axis_of(read_labelled(path).line)[2] > 0.99
    assert holds_dies(tmp_path) and patient_of(path) == "7"


@pytest.mark.parametrize(
    "line, cause",
    [
        (shapes.circle(count=4), "at least 8 points"),
        (np.random.default_rng(0).permutation(shapes.circle()), "in order"),
        (shapes.circle()[:, :2], "not a readable line"),
    ],
)
def test_a_bad_line_is_refused(tmp_path, line, cause):
    with pytest.raises(InputError, match=cause):
        read_labelled(write(tmp_path / "die.ply", shapes.die(step=1, around=24), line))


def test_the_dataset_holds_the_line_and_names_what_it_skipped(dataset):
    manifest = json.loads((dataset / stored.MANIFEST).read_text())
    assert [entry["file"] for entry in manifest["skipped"]] == ["elsewhere.ply"]
    counts = {split: entry["examples"] for split, entry in manifest["splits"].items()}
    assert counts["train"] / 4 + counts["val"] == 4
    for record in pipeline.records(dataset, "train").as_numpy_iterator():
        if not len(record["columns"]):
            assert (record["heights"] < 0).all()
            continue
        bends = record["slopes"][:, :-2] - record["slopes"][:, 2:]
        assert np.median(np.abs(bends.argmax(1) + 1 - record["columns"])) < 1.5
        assert 0.1 < np.mean(record["heights"] > 0) < 0.95


def test_a_varied_stretch_keeps_its_label_on_the_bend():
    step = np.where(np.arange(SECTION_SAMPLES) < 55, 1.0, 0.0) + 0.5 * (np.arange(SECTION_SAMPLES) == 55)
    record = {"slopes": tf.constant(np.tile(step, (100, 1)), tf.float32), "columns": tf.fill([100], 55.0)}
    tf.random.set_seed(0)
    for _ in range(5):
        varied = pipeline.varied_stretch(record)
        slopes = varied["slopes"].numpy()
        assert (slopes[:, :-2] - slopes[:, 2:]).argmax(1) + 1 == pytest.approx(varied["columns"].numpy(), abs=1.01)


def test_thickening_moves_the_preparation_outwards_and_leaves_the_line_and_the_base():
    ball = samples.sphere(4)
    heights = ball.vertices[:, 2]
    record = {"vertices": ball.vertices, "faces": ball.faces, "heights": heights}
    record = {name: tf.constant(values, pipeline.SCHEMA[name][0]) for name, values in record.items()}
    tf.random.set_seed(0)
    grown = np.array([np.linalg.norm(pipeline.thickened(record)["vertices"], axis=1) - 4 for _ in range(30)])
    assert grown[:, heights <= 0] == pytest.approx(0, abs=1e-5)
    on_top = grown[:, heights > pipeline.THICKENING_RAMP_MM]
    thickened = on_top[on_top.max(1) > 1e-5]
    assert 0 < len(thickened) < 20 and thickened.min() > 0.25 and thickened.max() < 1
    assert np.ptp(thickened, axis=1).max() < 0.05


def test_fine_tuning_changes_the_weights_and_keeps_the_skill(dataset, tmp_path):
    assert main(["train", f"--data={dataset}", f"--out={tmp_path}", "--network=A"]) == 1
    assert main(["train", f"--data={dataset}", f"--out={tmp_path}", "--steps=5", "--init=shipped"]) == 0
    manifest = json.loads((tmp_path / stored.MANIFEST).read_text())
    assert manifest["kind"] == "finish-line model" and manifest["validation"]["side_accuracy"] > 0.9
    assert (tmp_path / stored.WEIGHTS).read_bytes() != (FINISH_LINE_MODEL / stored.WEIGHTS).read_bytes()


def test_evaluate_scores_dies_and_refusals(labelled, capsys):
    assert main(["evaluate", str(labelled)]) == 1
    printed = capsys.readouterr()
    figures = dict(pair.split("=") for pair in printed.out.split())
    assert [float(figures[name]) for name in ("dies", "within_200um", "unprepared_refused")] == [3, 1, 1]
    assert "elsewhere.ply" in printed.err


def test_the_saved_model_agrees_with_litert_and_hardly_minds_the_pose(tmp_path):
    assert main(["export", "--model=finish-line", f"--out={tmp_path}"]) == 0
    served = tf.saved_model.load(str(tmp_path / "1"))
    model = FinishLineModel()
    coarse = prepare.coarse_mesh(shapes.die())
    logits = model.region(coarse)

    def region(vertices):
        inputs = {"vertices": tf.constant(vertices, tf.float32), "faces": tf.constant(coarse.faces, tf.int32)}
        return served.signatures["serving_default"](**inputs)["region"].numpy()

    assert region(prepare.principal_coordinates(coarse.vertices)) == pytest.approx(logits, abs=0.01)
    turned = region(Rotation.from_rotvec([1, 2, 0]).apply(coarse.vertices.copy()) + 50)
    assert np.mean((turned > 0) == (logits > 0)) > 0.95
    slopes = np.random.default_rng(0).normal(0, 0.3, (40, 57)).astype(np.float32)
    ridge = served.signatures["ridge"](slopes=tf.constant(slopes))["ridge"].numpy()
    assert ridge == pytest.approx(model.ridge(slopes), abs=0.01)
