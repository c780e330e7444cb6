from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from absl import flags
from absl.testing import flagsaver
from PIL import Image

from experiments import annotator_agreement, lesion_detection, lesion_tracking, skin3d_data, teeth_networks
from skin3d_tf.annotations.files import BODYTEX_STEM
from skin3d_tf.detection import dataset
from skin3d_tf.paper import correspond
from skin3d_tf.synthesis.visits import write_visits
from tests.samples import rows
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Scan


def run(experiment, out, **values):
    flags.FLAGS.mark_as_parsed()
    with flagsaver.flagsaver(out=str(out), **values):
        experiment.main()
    assert any(out.glob("*.png"))
    return rows(out / "results.csv")


@pytest.fixture(scope="module")
def bodytex(tmp_path_factory):
    """Generated scans laid out as 3DBodyTex is, with annotations laid out as Skin3D's."""
    root, lines = tmp_path_factory.mktemp("bodytex"), ["subject_id,scan_name,scan_id,sex,pose,partition,selected"]
    for index, path in enumerate(write_visits(root, lesions=20, atlas_px=4096, vertices=5000)):
        name = f"00{index}-f-run"
        (root / name).mkdir()
        Image.open(path.with_suffix(".jpg")).save(root / name / f"{BODYTEX_STEM}.png", compress_level=1)
        path.rename(root / name / f"{BODYTEX_STEM}.obj")
        lines.append(f"000-001,{name},00{index},f,run,{('test', 'long')[index]},TRUE")
        boxes = path.with_suffix(".via.csv").read_text().splitlines()
        for folder, kept in (("annotations", 21), ("multiple_annotators/A1", 21), ("multiple_annotators/A2", 11)):
            (root / "skin3d" / folder).mkdir(parents=True, exist_ok=True)
            (root / "skin3d" / folder / f"00{index}.csv").write_text("\n".join(boxes[:kept]))
    (root / "skin3d" / "bodytex.csv").write_text("\n".join(lines))
    return {"data": str(root), "annotations": str(root / "skin3d")}


def test_detection_against_each_annotator(bodytex, tmp_path):
    table = {
        (row["config"], row["truth"]): row
        for row in run(lesion_detection, tmp_path, **bodytex)
        if row["criterion"] == "centroid"
    }
    assert float(table["paper", "A1"]["recall"]) > 0.8
    assert float(table["paper", "A2"]["precision"]) < 0.6 < float(table["paper", "A1"]["precision"])


def test_a_model_joins_the_annotators(bodytex, tmp_path):
    table = run(annotator_agreement, tmp_path, data=bodytex["annotations"], scans=bodytex["data"])
    f1 = {(row["truth"], row["found"]): float(row["f1"]) for row in table if row["criterion"] == "centroid"}
    assert f1["A1", "A2"] == pytest.approx(2 / 3) and f1["A1", "model"] > 0.75


def test_tracking_by_every_loss(bodytex, tmp_path, monkeypatch):
    monkeypatch.setattr(correspond, "LATENT_STEPS", 300)
    table = {(row["distance"], row["terms"]): row for row in run(lesion_tracking, tmp_path, **bodytex)}
    assert len(table) == 7 and float(table["geodesic", "default"]["matching_all"]) == 1
    assert float(table["geodesic", "default"]["longitudinal_all"]) > 0.75
    assert float(table["geodesic", "both"]["matching_all"]) > 0.6


def test_alpha_is_chosen_without_the_person_who_is_reported():
    right = {0.25: {"a": 9, "b": 1, "c": 1}, 0.75: {"a": 0, "b": 2, "c": 2}}
    counts = {alpha: {who: Counter({("all", "right"): n}) for who, n in own.items()} for alpha, own in right.items()}
    assert lesion_tracking.chosen_alphas(counts) == {"a": 0.75, "b": 0.25, "c": 0.25}


def test_the_layout_becomes_a_dataset(bodytex, tmp_path):
    manifest = dataset.build_dataset(
        Path(bodytex["data"]), tmp_path / "records", annotations=Path(bodytex["annotations"])
    )
    assert manifest["splits"].keys() == {"test"} and manifest["splits"]["test"]["examples"] == 16


def test_table_2_keeps_finished_classifiers(arch, tmp_path, monkeypatch):
    monkeypatch.setattr(teeth_networks, "TABLE_2", teeth_networks.TABLE_2[:1])
    for split in ("train", "val", "test"):
        (tmp_path / "scans" / split).mkdir(parents=True)
        write_scan(tmp_path / "scans" / split / "a.ply", Scan(arch[0], face_labels=arch[1]))
    options, weights = (
        {"data": str(tmp_path / "scans"), "steps": 3, "max_vertices": 3000},
        tmp_path / "classifier1/weights.safetensors",
    )
    baseline, shipped = run(teeth_networks, tmp_path, **options)
    written = weights.stat().st_mtime_ns
    assert float(baseline["test_accuracy"]) < 0.8 < float(shipped["test_accuracy"])
    assert run(teeth_networks, tmp_path, **options) == [baseline, shipped] and weights.stat().st_mtime_ns == written


def test_the_real_annotators_agree_as_known(data, tmp_path):
    table = run(annotator_agreement, tmp_path, data=str(data / "skin3d-annotations"))
    found = [float(row["f1"]) for row in table if row["truth"] < row["found"]]
    np.testing.assert_allclose(found, [0.676, 0.517, 0.637, 0.106, 0.320, 0.324], atol=5e-4)
    with flagsaver.flagsaver(data=str(data / "skin3d-annotations")):
        assert sum(len(ids) for _, ids, _ in skin3d_data.longitudinal_pairs()) == 195
