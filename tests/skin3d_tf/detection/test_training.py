from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file
from scipy.signal import correlate2d

from experiments.recipes import detector as recipe
from skin3d_tf.annotations import files
from skin3d_tf.config import DEFAULT
from skin3d_tf.detection import backbone, dataset, losses, records, training
from skin3d_tf.detection.architecture import ARCHITECTURES, Architecture, read_architecture
from skin3d_tf.detection.boxes import Found, centres
from skin3d_tf.detection.evaluation import evaluate
from skin3d_tf.detection.export import export
from skin3d_tf.detection.network import Detector, anchors, load_detector
from skin3d_tf.detection.runner import tile_detector
from skin3d_tf.shipped import DETECTOR_MODEL
from tests import samples
from tests.skin3d_tf.detection.test_datasets import write_crops
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.runtime import tf
from tf_meshcnn.learning import loop, schedule

SPOTS = np.array([[30, 40, 10], [90, 70, 16], [50, 100, 8]])
BOXES = np.hstack([SPOTS[:, :2] - SPOTS[:, 2:] / 2 - 2, SPOTS[:, :2] + SPOTS[:, 2:] / 2 + 2])
GREEN = (20, 190, 90)  # as a sticker is, and no lesion


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Green spots: a VIA file for training that names a missing image, and a COCO file for validation."""
    root = tmp_path_factory.mktemp("annotated")
    entries = [files.Annotated(name, BOXES, [""] * 3) for name in ("a.png", "b.png")]
    for split in ("train", "valid"):
        (root / split).mkdir()
        for entry in entries:
            Image.fromarray(samples.skin_image(128, SPOTS, GREEN)).save(root / split / entry.name)
    files.write_via(root / "train" / "boxes.csv", entries)
    files.write_coco(root / "valid" / "boxes.json", entries, [(128, 128)] * 2)
    (root / "train" / "b.png").unlink()
    manifest = dataset.build_dataset(root, root / "records")
    assert {name: split["examples"] for name, split in manifest["splits"].items()} == {"train": 1, "val": 2}
    assert len(manifest["skipped"]) == 1
    return root


def test_the_anchors_and_the_full_backbone_are_the_papers():
    boxes = anchors(range(2, 4), 64)["3"].numpy()[0, 0].reshape(-1, 4)
    sides = boxes[:, 2:] - boxes[:, :2]
    np.testing.assert_allclose(np.sqrt(sides.prod(1)), np.repeat([8, 16, 24, 32], 3), rtol=1e-5)
    np.testing.assert_allclose(sides[:, 1] / sides[:, 0], [0.75, 1, 1.25] * 4, rtol=1e-5)
    # ResNet-50 has 23,454,912 convolution weights; folding its normalisation adds one bias for each of 26,560 filters.
    assert backbone.resnet50(ARCHITECTURES["paper"].last_level).count_params() == 23_454_912 + 26_560


def test_coco_weights_give_what_the_convolution_and_its_normalisation_gave(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    model = backbone.resnet50(2)
    tensors = {}
    for layer in (layer for layer in model.layers if layer.weights):
        norm = layer.name[:-1] + "1" if "downsample" in layer.name else layer.name.replace("conv", "bn")
        tensors[f"{layer.name}.weight"] = rng.normal(size=np.array(layer.kernel.shape)[[3, 2, 0, 1]])
        for name in ("weight", "bias", "running_mean", "running_var"):
            tensors[f"{norm}.{name}"] = rng.uniform(0.5, 2, layer.filters)
    save_file({backbone.COCO_PREFIX + name: value for name, value in tensors.items()}, tmp_path / "coco")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: tmp_path / "coco")
    backbone.load_coco_weights(model)
    planes = rng.normal(size=(3, 15, 15))
    convolved = sum(correlate2d(plane, kernel, "valid") for plane, kernel in zip(planes, tensors["conv1.weight"][5]))
    weight, bias, mean, variance = (tensors[f"bn1.{n}"][5] for n in ("weight", "bias", "running_mean", "running_var"))
    expected = ((convolved[::2, ::2] - mean) / np.sqrt(variance + 1e-5) * weight + bias).clip(0)
    np.testing.assert_allclose(
        model.get_layer("conv1")(planes.transpose(1, 2, 0)[None])[0, ..., 5], expected, atol=1e-3
    )


def test_labels_stay_on_their_lesions_through_crops_flips_and_another_view(folder):
    tf.random.set_seed(0)
    seen = 0
    for images, labels in records.training_batches(folder / "records", 96, 1, 0).take(20):
        for image, own in ((images[0], labels[0]), losses.another_view(images[0], labels[0])):
            boxes = own.numpy()[own[:, 4] == records.LESION, :4]
            whole = ((boxes > 0) & (boxes < 96)).all(1)
            rows, columns = centres(boxes[whole]).astype(int).T
            assert (image.numpy()[rows, columns, 0] < 100).all()
            for top, left, bottom, right in boxes[~whole].astype(int):  # a cut box's centre is not its lesion's
                assert image.numpy()[top:bottom, left:right, 0].min() < 100
            seen += len(rows)
    assert seen > 40


def test_the_papers_configuration_has_no_augmentation_and_its_loss_falls(folder):
    regime = training.REGIMES["paper"]
    batches = records.training_batches(folder / "records", 128, 1, 0, varied=regime.varied)
    for images, _ in batches.take(4):
        np.testing.assert_array_equal(images[0], samples.skin_image(128, SPOTS, GREEN))
    tf.random.set_seed(0)
    detector = Detector(Architecture(last_level=2, filters=16, hidden=16, roi_cells=2), 128)
    task = loop.Task(detector.model, schedule.adam(1e-3, 40), None, lambda batch: regime.loss(detector, *batch), None)
    step = loop.step_function(task, tf.distribute.get_strategy())
    stream = iter(batches)
    values = [float(step(stream)) for _ in range(20)]
    assert np.mean(values[-3:]) < 0.6 * values[0]


def test_fine_tuning_learns_what_the_shipped_model_rejects_and_refuses_a_changed_recipe(folder, tmp_path):
    assert evaluate(folder, split="val")[0]["centroid_recall"] < 0.5
    options = {"steps": 24, "crop_px": 64, "batch_size": 5, "init": DETECTOR_MODEL}
    assert training.train(folder / "records", tmp_path, **options)["step"] == 24
    assert len(list(tmp_path.glob("*.tflite"))) == 3
    assert read_architecture(tmp_path) == read_architecture(DETECTOR_MODEL)
    assert evaluate(folder, replace(DEFAULT, model=tmp_path), split="val")[0]["centroid_f1"] == 1
    for name, value in (("crop_px", 96), ("batch_size", 4), ("init", tmp_path)):
        with pytest.raises(InputError, match=f"another {name}"):
            training.train(folder / "records", tmp_path, **options | {name: value})


def test_the_recipe_makes_a_model_like_the_shipped_one(tmp_path, monkeypatch):
    for name in ("clinic", "lesions"):
        write_crops(tmp_path / name)
    (tmp_path / "faces/a").mkdir(parents=True)
    (tmp_path / "faces/index.csv").write_text("person,split\na,train\n")
    Image.fromarray(samples.skin_image(400, SPOTS)).save(tmp_path / "faces/a/neutral_front.jpg")
    started = []
    monkeypatch.setattr(training, "load_coco_weights", started.append)
    monkeypatch.setattr(recipe, "CALIBRATION_SCENES", 4)
    assert recipe.make(tmp_path, tmp_path / "out", scenes=8, steps=11, tile_sizes=(256,))["step"] == 2
    assert len(started) == 1 and len(list((tmp_path / "out/detector").glob("*256-*.tflite"))) == 3
    assert read_architecture(tmp_path / "out/detector") == read_architecture(DETECTOR_MODEL)


def by_place(found):
    sure = found[found.scores > 0.5]
    return sure[np.argsort(sure.boxes[:, 0])]


def test_the_converted_model_agrees_with_keras_and_that_with_official_visions_own_call():
    tile = samples.skin_image(512, np.vstack([SPOTS * [4, 4, 1], [[300, 60, 30], [440, 440, 6]]]))
    detector = load_detector(DETECTOR_MODEL, 512)
    outputs = detector.detect_one(tf.constant(tile))
    keras = by_place(Found(outputs["boxes"].numpy(), outputs["scores"].numpy()))
    converted = by_place(tile_detector(DETECTOR_MODEL, 512)(tile))
    assert len(keras.scores) == 5
    np.testing.assert_allclose(converted.scores, keras.scores, atol=0.03)
    np.testing.assert_allclose(converted.boxes, keras.boxes, atol=1)
    grids = {level: grid[None] for level, grid in detector.anchors.items()}
    # Its own suppression of proposals is milder than ours, and so can drop one that we keep.
    detector.model.roi_generator._config_dict["test_nms_iou_threshold"] = 1.0
    whole = detector.model(detector.prepared(tile[None]), tf.fill([1, 2], 512.0), anchor_boxes=grids, training=False)
    boxes = whole["decoded_boxes"].numpy().reshape(-1, 4)[:, [1, 0, 3, 2]]
    scores = whole["decoded_box_scores"].numpy().ravel()
    for box, score in zip(keras.boxes, keras.scores):
        assert np.abs(np.c_[boxes - box, scores - score]).max(1).min() < 1e-2


def test_the_savedmodel_gives_the_commands_numbers_with_tensorflow_alone(tmp_path):
    image = samples.skin_image(1024, 7 * SPOTS * [1, 1, 0.2])
    Image.fromarray(image).save(tmp_path / "a.png")
    source = """
import sys, numpy as np, tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
image = tf.io.decode_png(tf.io.read_file("a.png"))
np.savez("out.npz", **model.signatures["serving_default"](image=tf.stack([image] * 2)))
assert "skin3d_tf" not in sys.modules and "official" not in sys.modules
"""
    samples.run_python(source, export(tmp_path / "served"), cwd=tmp_path)
    source = """
import sys
from skin3d_tf import cli
assert not cli.main(["detect", sys.argv[1], "--config=paper", "--out=" + sys.argv[2]])
assert "tensorflow" not in sys.modules
"""
    samples.run_python(source, tmp_path / "a.png", tmp_path / "out")
    table = samples.rows(tmp_path / "out/a/lesions.csv")
    boxes = np.array([[float(row[name]) for name in ("x_min", "y_min", "x_max", "y_max")] for row in table])
    written = by_place(Found(boxes, np.array([float(row["score"]) for row in table])))
    outputs = np.load(tmp_path / "out.npz")
    served = by_place(Found(outputs["boxes"][1], outputs["scores"][1]))
    assert len(table) == 3
    # The command's backbone is in 8 bits.
    np.testing.assert_allclose(written.scores, served.scores, atol=0.03)
    np.testing.assert_allclose(written.boxes, served.boxes, atol=1)
