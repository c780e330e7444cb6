"""What users stored with a release must open in every later one. Each folder of `stored` is one format."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from skin3d_tf.config import Config
from skin3d_tf.detection import records
from skin3d_tf.detection.search import detector_of
from skin3d_tf.jobs import detect_files, track_files
from skin3d_tf.results.editor import SkinEditor
from skin3d_tf.skin.images import read_image
from skin3d_tf.visit import Source
from tests import samples
from tests.tf_meshcnn.dies import shapes
from tf_meshcnn import jobs
from tf_meshcnn.dies.data import pipeline as die_pipeline
from tf_meshcnn.dies.find import find_finish_line
from tf_meshcnn.dies.jobs import finish_line_files
from tf_meshcnn.dies.model import FinishLineModel
from tf_meshcnn.editors import open_editor
from tf_meshcnn.nets.networks import load_network
from tf_meshcnn.predictor import Predictor
from tf_meshcnn.teeth.data import pipeline
from tf_meshcnn.teeth.segment import segment

FORMATS = sorted((Path(__file__).parent / "stored").iterdir())
SINCE_2 = FORMATS[1:]
COPIES = pytest.mark.parametrize("hidden", [True, False], ids=["whole", "without-hidden-files"])


def unpack(folder, name, target, hidden=True):
    (archive,) = folder.glob(f"{name}.*")
    shutil.unpack_archive(archive, target)
    for path in [] if hidden else list(target.rglob(".*")):
        path.unlink()


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_dataset_and_model_give_the_stored_answer(folder):
    model, _ = load_network(folder / "teeth-model")
    (graph,) = pipeline.graphs(pipeline.examples(folder / "teeth-dataset", "train"), model.ring_numbers)
    np.testing.assert_allclose(model(graph)["margin"], np.load(folder / "margin.npy"), atol=1e-2)


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_lesion_dataset_opens(folder):
    ((image, boxes, _),) = records.tiles(folder / "lesion-dataset", "train").as_numpy_iterator()
    assert image.shape == (24, 32, 3) and boxes.tolist() == [[4, 6, 14, 18]]


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_default_network_gives_the_stored_answer(folder):
    model, _ = load_network(folder / "default-network")
    (graph,) = pipeline.graphs(pipeline.examples(folder / "teeth-dataset", "train"), model.ring_numbers)
    np.testing.assert_allclose(model(graph)["slot"], np.load(folder / "default-network-slot.npy"), atol=0.1)


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_default_network_segments(folder, arch):
    numbers = [tooth.number for tooth in segment(arch[0], Predictor(folder / "default-network")).teeth]
    assert set(numbers) == set(arch[1]) - {0}


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_detector_finds_the_stored_boxes(folder):
    found = detector_of(Config(model=folder / "detector", tile_px=128))(read_image(folder / "detector-tile.png"))
    sure = found[found.scores > 0.5]
    expected = np.load(folder / "detector-found.npy")
    np.testing.assert_allclose(sure.boxes[np.argsort(-sure.boxes[:, 0])], expected[:, :4], atol=1)


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_teeth_result_keeps_its_corrections_and_its_neighbour(folder, tmp_path):
    """Its tooth 37 was renumbered to 38, and 47 made gum."""
    unpack(folder, "teeth-result", tmp_path)
    (outcome,) = jobs.segment_files([tmp_path / "arch.ply"], tmp_path / "out")
    teeth = {row["number"]: row["corrected"] for row in samples.rows(outcome.folder / "teeth.csv")}
    assert teeth["38"] == "1" and len(teeth) == 12
    assert {row["scan"] for row in samples.rows(tmp_path / "out" / "teeth.csv")} == {"arch", "other"}
    assert not (tmp_path / "out/set-aside").exists() and not (outcome.folder / "set-aside").exists()
    (tmp_path / "other.ply").write_bytes((tmp_path / "arch.ply").read_bytes().replace(b"ply\n", b"ply\ncomment x\n", 1))
    assert "another scan" in jobs.segment_files([tmp_path / "other.ply"], tmp_path / "out")[0].error.cause


@COPIES
@pytest.mark.parametrize("folder", SINCE_2, ids=lambda folder: folder.name)
def test_a_stored_outline_is_kept_and_its_stale_analysis_made_again(folder, hidden, tmp_path):
    """34 and 35 were merged after the analysis, which that release left as it was."""
    unpack(folder, "teeth-result", tmp_path, hidden)
    assert 35 not in [tooth.number for tooth in open_editor(tmp_path / "out/other").after([]).draft.result.teeth]
    stale = (analysis := tmp_path / "out/other-analysis/analysis.csv").read_text()
    scan = (tmp_path / "other.ply").rename(tmp_path / "renamed.ply")
    outcomes = jobs.segment_files([scan], tmp_path / "out") if hidden else jobs.analyse_files([scan], tmp_path / "out")
    assert outcomes[0].folder.name == "other" and not any(outcome.error for outcome in outcomes)
    assert {"34", "35"} & {row["number"] for row in samples.rows(outcomes[0].folder / "teeth.csv")} == {"34"}
    assert analysis.read_text() != stale


@COPIES
@pytest.mark.parametrize("folder", SINCE_2, ids=lambda folder: folder.name)
def test_a_stored_finish_line_that_was_corrected_is_kept(folder, hidden, tmp_path):
    unpack(folder, "die-result", tmp_path, hidden)
    drawn = np.loadtxt(tmp_path / "out/die/finish_line.xyz")
    assert open_editor(tmp_path / "out/die")
    (outcome,) = finish_line_files([tmp_path / "die.ply"], tmp_path / "out")
    np.testing.assert_allclose(np.loadtxt(outcome.folder / "finish_line.xyz"), drawn, atol=1e-6)


@pytest.mark.parametrize("folder", SINCE_2, ids=lambda folder: folder.name)
def test_a_stored_finish_line_model_and_dataset_open(folder, tmp_path):
    (record,) = die_pipeline.records(folder / "dies-dataset", "train").as_numpy_iterator()
    assert len(record["heights"]) == len(record["vertices"])
    line = find_finish_line(shapes.die(step=0.3, around=80), FinishLineModel(folder / "finish-line-model")).line_mm
    assert shapes.off_the_circle(line).max() < 0.1


@COPIES
@pytest.mark.parametrize("folder", SINCE_2, ids=lambda folder: folder.name)
def test_stored_tracks_keep_their_numbers_decisions_dates_and_scale(folder, hidden, tmp_path):
    """One track was removed, one has a note, one was confirmed and one excised."""

    def marked(out):
        rows = samples.rows(out / "tracks.csv")
        said = [row for row in rows if row["note"] or row["confirmed"] or row["excised"]]
        return {(row["track"], row["date"], row["note"], row["confirmed"], row["excised"]) for row in said}

    unpack(folder, "skin-result", tmp_path, hidden)
    before = marked(out := tmp_path / "out")
    for spoil in (lambda table: None, Path.unlink, lambda table: table.write_text("track;scan")):
        spoil(out / "tracks.csv")
        track_files([Source(tmp_path / "2025.jpg"), Source(tmp_path / "2026.jpg")], out)
        assert marked(out) == before and len(before) == 3
    assert {row["texel_mm"] for row in samples.rows(out / "2026/lesions.csv")} <= {"0.25", ""}
    assert any(row["diameter_mm"] for row in samples.rows(out / "tracks.csv"))
    assert SkinEditor(out).saved[0]["kind"] == "remove"


@pytest.mark.parametrize("folder", SINCE_2, ids=lambda folder: folder.name)
def test_stored_lesions_keep_their_ids_and_notes(folder, tmp_path):
    unpack(folder, "skin-result", tmp_path)

    def noted():
        return [(row["id"], row["note"]) for row in samples.rows(tmp_path / "detected/2026/lesions.csv") if row["note"]]

    before = noted()
    (outcome,) = detect_files([Source(tmp_path / "2026.jpg")], tmp_path / "detected")
    assert not outcome.error and noted() == before != []
