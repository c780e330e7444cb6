import os
import shutil
import threading
import time

import pytest

from tests import samples
from tf_meshcnn.app.batch import attempt_all, conclude
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.reading.tables import write_table
from tf_meshcnn.app.store.places import folders_for
from tf_meshcnn.app.store.record import ScanFile
from tf_meshcnn.app.store.writing import staging


def run_batch(files, out, job):
    return conclude(out, attempt_all(job, files, folders_for(files, out, "lesions")))


def job(path, folder):
    if not (text := path.read_text()):
        raise InputError("the file is empty")
    with staging(folder, "lesions", [ScanFile.of(path)]) as new:
        new.summary = f"about {text}"
        (new.folder / "report.html").write_text(text)
        write_table(
            new.folder / "lesions.csv", ("id", "x", "crop"), [{"id": f"={text}", "x": -1.5, "crop": "crops/1.jpg"}]
        )
    return text


@pytest.fixture
def batch(tmp_path):
    def run(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text("" if "empty" in name else name)
        return run_batch([tmp_path / name for name in names], tmp_path / "out", job)

    return run


def test_a_second_batch_keeps_the_first_in_the_index_and_the_table(batch, tmp_path):
    batch("a.stl", "b.stl")
    batch("c.stl", "empty.stl")
    page = (tmp_path / "out" / "index.html").read_text()
    assert all(text in page for text in ("about a.stl", "about b.stl", "about c.stl", "the file is empty"))
    assert samples.rows(tmp_path / "out" / "lesions.csv") == [
        {"scan": name, "id": f"'={name}.stl", "x": "-1.5", "crop": f"{name}/crops/1.jpg"} for name in "abc"
    ]


@pytest.mark.parametrize("name", ["index.html", "lesions.csv"])
def test_an_edited_index_or_table_is_set_aside_and_the_batch_goes_on(batch, tmp_path, name):
    batch("a.stl", "b.stl")
    edited = (tmp_path / "out" / name).read_bytes().replace(b"a.stl", b"mine")
    (tmp_path / "out" / name).write_bytes(edited)
    (done,) = batch("c.stl")
    assert done.folder and "c.stl" in (tmp_path / "out" / name).read_text()
    assert [path.read_bytes() for path in (tmp_path / "out/set-aside").iterdir()] == [edited]


def test_a_deleted_index_is_written_again_and_a_failure_stays_listed_until_it_is_mended(batch, tmp_path):
    batch("a.stl", "empty.stl")
    (page := tmp_path / "out/index.html").unlink()
    assert not batch("b.stl")[-1].error and "the file is empty" in page.read_text()
    (tmp_path / "empty.stl").write_text("mended")
    run_batch([tmp_path / "empty.stl"], tmp_path / "out", job)
    assert "Failed" not in page.read_text()


def test_a_renamed_scan_finds_its_renamed_result(batch, tmp_path):
    batch("a.stl", "b.stl")
    (tmp_path / "out/2026").mkdir()
    moved = (tmp_path / "out/a").rename(tmp_path / "out/2026/smith")
    (outcome,) = run_batch([(tmp_path / "a.stl").rename(tmp_path / "renamed.stl")], tmp_path / "out", job)
    assert outcome.folder == moved
    assert [row["scan"] for row in samples.rows(tmp_path / "out/lesions.csv")] == ["2026/smith", "b"]


def test_a_scan_keeps_its_folder_with_or_without_its_namesake(batch):
    def folders(*names):
        return [outcome.folder.name for outcome in batch(*names)]

    assert folders("x/jaw.stl", "y/jaw.stl") == ["x_jaw", "y_jaw"]
    assert folders("y/jaw.stl") == ["y_jaw"]
    assert folders("z/top.stl") == ["top"]
    assert folders("z/top.stl", "y/top.stl") == ["top", "y_top"]


def test_a_large_batch_shares_out_a_job_whose_loaded_models_cannot_be_sent(tmp_path, monkeypatch):
    monkeypatch.setattr("tf_meshcnn.app.batch._workers", lambda files: 2)
    files = [tmp_path / f"{number}.stl" for number in range(8)]
    models = {}

    def job(path, folder):
        models.setdefault("loaded", threading.Lock())
        deadline = time.monotonic() + 60
        (tmp_path / f"{os.getpid()}.pid").touch()
        while len(list(tmp_path.glob("*.pid"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        return f"{path.name} {os.getpid()}"

    names, processes = zip(*(outcome.summary.split() for outcome in run_batch(files, tmp_path / "out", job)))
    assert list(names) == [path.name for path in files]
    assert len(set(processes)) == 2 and str(os.getpid()) not in processes


def test_a_backup_is_neither_counted_nor_taken_for_the_result_in_use(batch, tmp_path):
    batch("a.stl", "b.stl")
    shutil.copytree(tmp_path / "out/a", tmp_path / "out/0-backup/a")
    batch("a.stl")
    renamed = (tmp_path / "out/a").rename(tmp_path / "out/smith")
    assert batch("a.stl")[0].folder == renamed
    assert [row["scan"] for row in samples.rows(tmp_path / "out/lesions.csv")] == ["b", "smith"]
    assert "It is a copy of smith" in (tmp_path / "out/index.html").read_text()
