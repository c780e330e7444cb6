import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from skin3d_tf.annotations import files
from skin3d_tf.detection import dataset, records
from skin3d_tf.detection.boxes import centres
from skin3d_tf.detection.evaluation import evaluate, held_out
from skin3d_tf.detection.sources import annotated_sources, divided, read_yolo
from skin3d_tf.shipped import DETECTOR_MODEL
from skin3d_tf.synthesis import crops, marks, material
from tests import samples
from tf_meshcnn.app.errors import InputError

OWN_MODEL = Path(__file__).parents[2] / "stored/format1/detector"


def write_crops(folder, table="crops.csv", header="name,patient,malignant", count=12):
    (folder / "image").mkdir(parents=True)
    for k in range(count):
        Image.fromarray(samples.skin_image(130, [(65, 65, 30 + 2 * k)])).save(folder / "image" / f"c{k}.jpg")
    (folder / table).write_text("\n".join([header, *(f"c{k},p{k // 2},{k % 2}" for k in range(count))]))
    return folder


def test_yolo_labels_as_itobos_ships_them_are_shrunk_to_the_detectors_scale(tmp_path):
    for kind in ("images", "labels"):
        (tmp_path / "_train" / kind).mkdir(parents=True)
    for name, spots in (("a", [(165, 495, 50)]), ("b", []), ("c", [])):
        Image.fromarray(samples.skin_image(660, spots)[:, :330]).save(tmp_path / f"_train/images/{name}.png")
    (tmp_path / "_train/labels/a.txt").write_text(f"0 0.5 0.75 {50 / 330} {50 / 660}\n")
    (tmp_path / "_train/labels/c.txt").write_text("0 165 495 50 50\n")
    manifest = dataset.build_dataset(tmp_path, tmp_path / "out", mm_per_pixel=0.11)
    assert [entry["file"] for entry in manifest["skipped"]] == ["_train/labels/c.txt"]
    stored = [tile for split in ("train", "val") for tile in records.tiles(tmp_path / "out", split).as_numpy_iterator()]
    (_, none, _), (image, boxes, _) = sorted(stored, key=lambda tile: len(tile[1]))
    assert not len(none) and image.shape == (220, 110, 3)
    np.testing.assert_allclose(centres(boxes), [[55, 165]], atol=1e-3)
    figures, _ = evaluate(tmp_path, split="train" if len(stored[0][1]) else "val", mm_per_pixel=0.11)
    assert figures["centroid_f1"] == 1


def test_a_yolo_polygon_gives_its_box(tmp_path):
    (tmp_path / "a.txt").write_text("3 0.1 0.2 0.5 0.1 0.3 0.6\n\n")
    assert read_yolo(tmp_path / "a.txt").tolist() == [[0.1, 0.1, 0.5, 0.6]]


def test_splits_depend_on_no_spelling_and_a_users_model_is_scored_on_the_test_split_alone(tmp_path, monkeypatch):
    (first := tmp_path / "first").mkdir()
    entries = [files.Annotated(f"{k}.png", np.array([[1.0, 1, 5, 5]]), [""]) for k in range(20)]
    for entry in entries:
        (first / entry.name).touch()
    files.write_via(first / "boxes.csv", entries)
    shutil.copytree(first, tmp_path / "second")
    monkeypatch.chdir(tmp_path)
    splits = [
        {source.image.name: source.split for source in divided(annotated_sources(folder, None, []))}
        for folder in (first, Path("second"), Path("second/../first"))
    ]
    assert splits[0] == splits[1] == splits[2]
    sources = annotated_sources(first, None, [])
    assert [splits[0][source.image.name] for source in held_out(sources, "test", OWN_MODEL)] == ["test"] * 2
    assert len(held_out(sources, "test", DETECTOR_MODEL)) == 20


@pytest.mark.parametrize("colour", [(120, 76, 58), (222, 150, 140)])
@pytest.mark.parametrize("diameter_mm", [2.5, 5, 9])
def test_a_crop_is_outlined_and_its_other_spot_is_unlabelled(diameter_mm, colour):
    image = samples.skin_image(150, [(75, 75, 10 * diameter_mm)], colour)
    image = np.minimum(image, samples.skin_image(150, [(130, 20, 20)]))
    crop = crops.outline_crop((image * np.linspace(0.85, 1, 150)[:, None, None]).astype(np.uint8))
    assert 2 * np.sqrt(crop.lesion.sum() / np.pi) * crops.MM_PER_PIXEL == pytest.approx(diameter_mm, abs=0.6, rel=0.1)
    assert crop.spots[8, 55] and not crop.spots[32:, :32].any()


@pytest.mark.parametrize(("diameter_mm", "contrast"), [(2, 0.2), (2, 0.4), (4, 0.2)])
def test_plainness_is_diameter_times_contrast_and_a_freckle_is_not_even_unlabelled(diameter_mm, contrast):
    colour = ((np.array(samples.SKIN) + 4) * np.exp(-contrast) - 4).tolist()
    crop = crops.outline_crop(samples.skin_image(150, [(75, 75, 10 * diameter_mm), (30, 40, 10 * diameter_mm)], colour))
    assert 0.75 < crop.plainness_mm / (diameter_mm * contrast) <= 1  # the outline's own pixels are half as dark
    assert crop.spots[17, 13] == (diameter_mm * contrast > crops.FRECKLE_MM)


def test_slice_3ds_own_table_is_split_by_patient(tmp_path):
    write_crops(tmp_path, "train-metadata.csv", "isic_id,patient_id,target")
    train, val = (
        {int(crop.path.stem[1:]) // 2 for crop in material.listed_crops(tmp_path, s)} for s in ("train", "val")
    )
    assert len(train) == 5 and train | val == set(range(6))
    (tmp_path / "image/c3.jpg").unlink()
    with pytest.raises(InputError, match="row 5: no image is named c3"):
        material.listed_crops(tmp_path, "train")


def test_the_shipped_detector_finds_the_lesions_of_composites(tmp_path):
    clinic = write_crops(tmp_path / "clinic")
    Image.fromarray(samples.skin_image(150, [(75, 75, 40)])).save(tmp_path / "a.jpg")
    Image.fromarray(np.hypot(*np.mgrid[-75:75, -75:75]) < 20).save(tmp_path / "a_mask.png")
    (tmp_path / "index.csv").write_text("name,split\na,VAL")
    figures, _ = evaluate(clinic, split="val", count=10, also=[tmp_path])
    assert figures["centroid_recall"] > 0.8 and figures["centroid_precision"] > 0.8


@pytest.mark.parametrize("mark", [marks.ruler, marks.sticker, marks.dressing], ids=lambda mark: mark.__name__)
def test_things_laid_on_skin_leave_the_marked_place_clear(mark):
    for seed in range(10):
        easel = marks.Easel(np.random.default_rng(seed), 160, 0.4, 4.0, seed)
        _, cover = mark(easel, np.full((160, 160, 3), 0.7, "f4"))
        assert cover.sum() > 20 and not cover[np.hypot(*np.mgrid[-80:80, -80:80]) < 8].any()
