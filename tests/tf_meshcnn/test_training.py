import json
import os
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import trimesh

from experiments.recipes import crowns, orientation, teeth
from tests import samples
from tf_meshcnn import cli, dataset, jobs, training
from tf_meshcnn.app import stored
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.identity import model_identity
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.dies import evaluation
from tf_meshcnn.export import export
from tf_meshcnn.learning import held_out, loop
from tf_meshcnn.learning.splits import split_patients
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.nets.crowns import load_crowns
from tf_meshcnn.nets.networks import answers, build_network, load_network
from tf_meshcnn.nets.orientation import load_orientation
from tf_meshcnn.nets.table1 import TABLE_1
from tf_meshcnn.predictor import FAR_RINGS, Predictor
from tf_meshcnn.shipped import TEETH_KIND, TEETH_MODEL
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.data import pipeline, variation
from tf_meshcnn.teeth.data.labelled import patient_under, read_labelled
from tf_meshcnn.teeth.finding.band import band
from tf_meshcnn.teeth.finding.prepare import coarse_mesh


@pytest.fixture(scope="module")
def painted(arch, tmp_path_factory):
    """A dataset from red-painted OBJ files, with colours to 1 and to 255."""
    mesh, numbers = arch
    folder = tmp_path_factory.mktemp("painted")
    red = band(mesh, numbers, mesh.vertices)
    for top in (1, 255):
        write_scan(folder / f"patient{top}.obj", Scan(mesh, np.where(red[:, None], [top, 0, 0], 0.8 * top)))
    (folder / "broken.obj").write_text("nothing")
    manifest = dataset.build_dataset(folder, folder / "records", max_vertices=1000)
    assert [entry["file"] for entry in manifest["skipped"]] == ["broken.obj"] and not manifest["tooth_numbers"]
    return folder


def test_painted_bands_reach_the_records(painted):
    for split in ("train", "val"):
        (example,) = pipeline.examples(painted / "records", split)
        assert len(example["vertices"]) <= 1000 and 0.25 < example["margin"].numpy().mean() < 0.7


def test_teeth3ds_and_counted_labels_are_read(arch, tmp_path):
    mesh, numbers = arch
    per_vertex = np.zeros(len(mesh.vertices), int)
    per_vertex[mesh.faces] = numbers[:, None]
    trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).export(tmp_path / "X_lower.obj")
    (tmp_path / "X_lower.json").write_text(json.dumps({"id_patient": "P7", "labels": per_vertex.tolist()}))
    read = read_labelled(tmp_path / "X_lower.obj")
    assert read.patient == "P7" and (read.numbers == numbers).mean() > 0.95
    counted = np.select([numbers > 40, numbers > 30], [48 - numbers, numbers - 23])
    for name in ("Y_Lower.ply", "Y.ply"):
        write_scan(tmp_path / name, Scan(mesh, face_labels=counted))
    assert (read_labelled(tmp_path / "Y_Lower.ply").numbers == numbers).all()
    with pytest.raises(InputError, match="'upper' or 'lower'"):
        read_labelled(tmp_path / "Y.ply")


def test_patients_are_split_whole_and_given_splits_are_kept():
    splits = split_patients((f"p{k // 2}", None) for k in range(60))
    assert sorted(splits.values()) == ["test"] * 3 + ["train"] * 24 + ["val"] * 3
    assert split_patients([("a", "test"), ("b", "val"), ("c", "train")]) == {
        "a": "test",
        "b": "val",
        "c": "train",
    }


@pytest.mark.parametrize("step", dict(variation.CHANCES))
def test_variations_change_the_mesh_and_keep_its_labels_aligned(step, arch):
    slots = fdi.slots_of(arch[1])
    mesh = arch[0].moved(fdi.arch_frame(arch[0], slots).apply(arch[0].vertices))
    varied, own = step(mesh, slots, np.random.default_rng(1))
    assert len(own) == len(varied.faces) and not np.array_equal(varied.vertices, mesh.vertices)
    reach_mm = {variation.close_gaps: 11, variation.cut_short: 6}.get(step, 4)
    for slot in np.unique(own[own >= 0]):
        assert np.linalg.norm(varied.centres[own == slot].mean(0) - mesh.centres[slots == slot].mean(0)) < reach_mm


def test_training_resumes_and_a_band_model_writes_the_margin_alone(painted, tmp_path, capsys):
    model = tmp_path / "model"
    training.train(painted / "records", model, steps=5, network="A")
    (model / "history.csv").write_text((model / "history.csv").read_text() + "9,0.1,1,1,1\n")  # as after a kill
    training.train(painted / "records", model, steps=80, network="A")
    first, last = loop.read_history(model)
    assert (first["step"], last["step"]) == (5, 80) and last["loss"] < first["loss"]
    assert any((model / "logs").glob("events.out.tfevents.*"))
    with pytest.raises(InputError, match="another network"):
        training.train(painted / "records", model, network="B", steps=90)

    assert not cli.main(["segment", str(painted / "patient1.obj"), f"--model={model}", f"--out={tmp_path / 'out'}"])
    assert json.loads((tmp_path / "out/patient1/labels.json").read_text()).keys() == {"id_patient", "margin"}
    assert cli.main(["segment", "x.stl", f"--model={painted / 'records'}", f"--out={tmp_path / 'out'}"])
    assert "this is a teeth dataset, and a teeth model is needed" in capsys.readouterr().err


@pytest.fixture(scope="module")
def relabelled(arch, tmp_path_factory):
    """Two patients whose lower teeth are labelled as the upper ones in their slots, one as a milk tooth; in records."""
    folder = tmp_path_factory.mktemp("relabelled")
    mesh, numbers = arch
    upper = np.r_[fdi.NUMBERS["upper"], 0][fdi.slots_of(numbers)]
    for name, size in (("a.ply", 1), ("b.ply", 1.02)):
        write_scan(folder / name, Scan(mesh.moved(mesh.vertices * size), face_labels=np.where(upper == 25, 65, upper)))
    dataset.build_dataset(folder, folder / "data", copies=1, max_vertices=1500)
    return folder


def test_milk_teeth_reach_the_records(relabelled):
    (example,) = pipeline.examples(relabelled / "data", "val").as_numpy_iterator()
    assert example["upper"] and example["slots"].max() == 14
    np.testing.assert_array_equal(example["milk"], example["slots"] == 12)


def test_fine_tuning_learns_from_the_shipped_model_and_a_run_keeps_to_its_recipe(relabelled, tmp_path):
    data = relabelled / "data"
    model = tmp_path / "model"
    arguments = ["train", f"--data={data}", f"--out={model}", "--init=shipped", "--steps=25", "--batch_size=2"]
    assert not cli.main(arguments)
    (graph,) = pipeline.graphs(pipeline.examples(data, "val"), (1,))
    before, after = (load_network(folder)[0] for folder in (TEETH_MODEL, model))
    on_tooth = graph["faces"].numpy()[graph["slots"].numpy() >= 0, 0]
    assert before(graph)["upper"].numpy()[on_tooth].mean() < 0 < after(graph)["upper"].numpy()[on_tooth].mean()
    assert loop.read_history(model)[-1]["face_accuracy"] > 0.8  # which no fresh network reaches so soon
    manifest = json.loads((model / "manifest.json").read_text())
    assert manifest["architecture"] == after.get_config() and manifest["init"] == model_identity(TEETH_MODEL)

    for changed, options in (("batch_size", {"init": TEETH_MODEL}), ("init", {"batch_size": 2})):
        with pytest.raises(InputError, match=f"another {changed}"):
            training.train(data, model, steps=30, **options)
    dataset.build_dataset(relabelled, tmp_path / "rebuilt", copies=1, seed=1, max_vertices=1500)
    with pytest.raises(InputError, match="another dataset"):
        training.train(tmp_path / "rebuilt", model, steps=30, init=TEETH_MODEL, batch_size=2)


def test_evaluation_leaves_out_what_the_model_was_trained_on(relabelled):
    paths = sorted(relabelled.glob("*.ply"))
    patient = partial(patient_under, relabelled)
    (validated,) = (path for path, split in held_out.split_scans(relabelled, paths, patient).items() if split == "val")
    (trained,) = set(paths) - {validated}
    seen = json.loads((relabelled / "data" / "manifest.json").read_text())[held_out.SEEN]
    for listed in ({held_out.SEEN: seen}, {}):  # format 1 has no list
        assert held_out.unseen_scans(relabelled, paths, listed, patient) == [validated]
        with pytest.raises(InputError, match="trained on all"):
            held_out.unseen_scans(relabelled, [trained], listed, patient)


def test_the_shipped_model_is_not_scored_on_its_training_scans(data):
    with pytest.raises(InputError, match="trained on all"):
        jobs.evaluate(data / "dental" / "train")
    with pytest.raises(InputError, match="trained on all"):
        evaluation.evaluate(data / "dies" / "train")


def test_a_refused_arch_counts_against_the_model_and_an_unreadable_one_is_named(arch, tmp_path):
    write_scan(tmp_path / "good_lower.ply", Scan(arch[0], face_labels=arch[1]))
    write_scan(tmp_path / "too_large_lower.ply", Scan(arch[0].moved(arch[0].vertices * 100), face_labels=arch[1]))
    (tmp_path / "empty.ply").touch()
    figures, (failure,) = jobs.evaluate(tmp_path)
    assert (figures["scans"], figures["refused"], figures["fdi"]) == (2, 0.5, 0.5) and "empty.ply" in str(failure)


def test_splits_do_not_depend_on_how_the_folder_is_spelled(arch, tmp_path, monkeypatch):
    for name in ("upper.ply", "x_lower.ply", "y/lower.ply"):
        (tmp_path / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
        write_scan(tmp_path / "scans" / name, Scan(arch[0], face_labels=arch[1]))
    monkeypatch.chdir(tmp_path / "scans" / "y")
    spellings = [tmp_path / "scans", Path(".."), Path("../y/.."), Path("../../scans")]
    splits = [
        list(held_out.split_scans(folder, sorted(folder.rglob("*.ply")), partial(patient_under, folder)).values())
        for folder in spellings
    ]
    assert sorted(splits[0]) == ["train", "train", "val"] and splits == splits[:1] * 4


@pytest.mark.parametrize(("recipe", "load"), [(orientation, load_orientation), (crowns, load_crowns)])
def test_the_recipes_learn_and_their_models_load(relabelled, tmp_path, recipe, load):
    first = recipe.train(relabelled / "data", tmp_path / "first", steps=1)
    later = recipe.train(relabelled / "data", tmp_path / "later", steps=25)
    assert later["loss"] < 0.9 * first["loss"]
    assert (
        load(tmp_path / "later").get_config()
        == json.loads((tmp_path / "later/manifest.json").read_text())["architecture"]
    )


def test_the_shipped_dataset_has_mended_numbers_and_keeps_the_odd_arches_out(data):
    splits = {path.stem: split for path, split in teeth.scans_by_split(data / "dental").items()}
    accepted = teeth.accepted_numbers(data / "dental")
    assert {splits[name] for name in accepted if name.startswith("t")} == {"test"}
    assert splits["t15_lower"] == "test" and accepted["072_lower"][35] == [75] and accepted["051_upper"][25] == [26]


@pytest.mark.parametrize("name", ["Baseline", "D"])
def test_a_converted_network_of_table_1_agrees_with_keras(name, arch, tmp_path):
    network = build_network(name)
    settings = {"network": name, "features": "curvature", "teeth": False}
    stored.save_model(tmp_path, TEETH_KIND, stored.tensors_of(network), settings)
    coarse = coarse_mesh(arch[0], 0.1)
    expected = answers(network, False, tf.constant(coarse.vertices, tf.float32), tf.constant(coarse.faces, tf.int32))
    assert np.ptp(expected["margin"]) > 0.01
    np.testing.assert_allclose(Predictor(tmp_path).cut(coarse)["margin"], expected["margin"], atol=2e-3)


def test_the_far_rings_are_those_of_table_1():
    far = {
        name: tuple(sorted({ring for rings in column.rings for ring in rings if ring > 1}))
        for name, column in TABLE_1.items()
    }
    assert far == FAR_RINGS | {"Baseline": ()}


def test_the_converted_crowns_model_agrees_with_keras(predictor):
    network = load_crowns()
    drawn = np.random.default_rng(0).random((3, *network.picture_shape), np.float32)
    classes, sound = predictor.judge(drawn)
    np.testing.assert_allclose(classes.reshape(3, -1), network(drawn)["kind"], atol=2e-3)
    np.testing.assert_allclose(sound, network(drawn)["sound"], atol=2e-3)


def test_segmenting_imports_no_tensorflow(tmp_path):
    source = """
import sys
from tf_meshcnn import cli
assert not cli.main(["demo", "--out=" + sys.argv[1]])
assert not {"tensorflow", "open3d"} & set(sys.modules)
"""
    assert "Lower jaw" in samples.run_python(source, tmp_path)


def test_accumulated_parts_make_the_same_update_as_one_batch():
    def weight_after(part, accumulate):
        model = tf_keras.Sequential(
            [tf_keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros", input_shape=[1])]
        )
        task = loop.Task(
            model,
            tf_keras.optimizers.legacy.SGD(0.1),
            None,
            lambda x: tf.reduce_mean((model(x) - 1) ** 2),
            None,
            accumulate,
        )
        loop.step_function(task, tf.distribute.get_strategy())(
            iter(tf.data.Dataset.from_tensor_slices(tf.range(6.0)[:, None]).batch(part))
        )
        return model.get_weights()[0].item()

    assert weight_after(2, 3) == pytest.approx(weight_after(6, 1)) == pytest.approx(0.5)


DISTRIBUTED = """
import os, sys
from pathlib import Path
from tf_meshcnn.app.running.runtime import tf
if "TF_CONFIG" not in os.environ:
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from tf_meshcnn import training
from tf_meshcnn.learning.loop import default_strategy
strategy = default_strategy() if "TF_CONFIG" in os.environ else tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
figures = training.train(Path(sys.argv[1]), Path(sys.argv[2]), network="A", steps=4, strategy=strategy)
print(strategy.num_replicas_in_sync, figures["loss"])
"""


@pytest.fixture(scope="module")
def loss_on_one_device(painted, tmp_path_factory):
    """Every replica sees the dataset's one training arch, so the mean gradient is that of one device."""
    return training.train(painted / "records", tmp_path_factory.mktemp("one"), network="A", steps=4)["loss"]


def test_two_logical_devices(painted, tmp_path, loss_on_one_device):
    assert list(map(float, samples.run_python(DISTRIBUTED, painted / "records", tmp_path).split())) == pytest.approx(
        [2, loss_on_one_device], rel=1e-3
    )


def test_two_workers_on_loopback(painted, tmp_path, loss_on_one_device):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
    settings = [
        {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": k}}), "no_proxy": "127.0.0.1"}
        for k in (0, 1)
    ]
    command = [sys.executable, "-c", DISTRIBUTED, painted / "records", tmp_path]
    workers = [subprocess.Popen(command, env=os.environ | own, stdout=subprocess.PIPE, text=True) for own in settings]
    try:
        for worker in workers:
            assert list(map(float, worker.communicate(timeout=300)[0].split())) == pytest.approx(
                [2, loss_on_one_device], rel=1e-3
            )
    finally:
        for worker in workers:
            worker.kill()
    assert (tmp_path / "weights.safetensors").exists()


def test_the_savedmodel_gives_the_converted_models_numbers_with_tensorflow_alone(arch, predictor, tmp_path):
    coarse = coarse_mesh(arch[0])
    np.savez(tmp_path / "in.npz", vertices=coarse.vertices.astype("f4"), faces=coarse.faces.astype("i4"))
    source = """
import sys, numpy as np, tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
found = model.signatures["serving_default"](**{name: tf.constant(value) for name, value in np.load("in.npz").items()})
np.savez("out.npz", **found)
assert "tf_meshcnn" not in sys.modules
"""
    samples.run_python(source, export(tmp_path / "served"), cwd=tmp_path)
    served = np.load(tmp_path / "out.npz")
    assert served["margin"].shape == (len(coarse.vertices),)
    pose = predictor.locate(coarse)
    assert served["inside_out"] == pose.inside_out
    np.testing.assert_allclose(served["rotation"], pose.frame.rotation, atol=2e-3)
    np.testing.assert_allclose(served["origin"], pose.frame.origin, atol=0.05)
    # In the served frame, so that the two pool the same cells.
    frame = Frame.nearest(served["rotation"], served["origin"])
    converted = predictor.cut(coarse.moved(frame.apply(coarse.vertices)))
    converted["centre"] = frame.undo(converted["centre"])
    assert set(served) == {*converted, "rotation", "origin", "inside_out"}
    for name, expected in converted.items():
        np.testing.assert_allclose(served[name], expected, atol=2e-3)
