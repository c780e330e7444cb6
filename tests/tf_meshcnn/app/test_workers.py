"""Workers that die, commands that are killed, and limits. All with real processes."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tf_meshcnn.app.batch import attempt_all
from tf_meshcnn.app.running import cores
from tf_meshcnn.app.workers.cluster import on_cluster

GIB = 1 << 30


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_worker_that_dies_fails_its_own_input_alone(tmp_path, monkeypatch, workers):
    monkeypatch.setattr("tf_meshcnn.app.batch._workers", lambda files: workers)

    def job(path, folder):
        if path.name == "2.stl":
            os.kill(os.getpid(), signal.SIGKILL)
        return path.name

    files = [tmp_path / f"{number}.stl" for number in range(6)]
    outcomes = attempt_all(job, files, files)
    assert [outcome.summary for outcome in outcomes] == ["0.stl", "1.stl", "", "3.stl", "4.stl", "5.stl"]
    assert str(outcomes[2].error).startswith(f"{files[2]}: its worker died")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
def test_a_killed_command_leaves_no_process_and_no_draft(tmp_path, ending):
    source = """
import pathlib, sys, time
from tf_meshcnn.app.batch import attempt_all
from tf_meshcnn.app.running.process import exit_on_signals
from tf_meshcnn.app.store.writing import staging
def job(path, folder):
    with staging(folder, "teeth") as new:
        (new.folder / "patient.csv").touch()
        time.sleep(300)
exit_on_signals()
files = [pathlib.Path(sys.argv[1], str(number)) for number in range(6)]
attempt_all(job, files, files)
"""
    with subprocess.Popen(
        [sys.executable, "-c", source, tmp_path], env=os.environ | {cores.CORES_VARIABLE: "1"}
    ) as run:
        try:
            until(lambda: list(tmp_path.rglob("patient.csv")))
            children = psutil.Process(run.pid).children(recursive=True)
        finally:
            run.send_signal(ending)

    def gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert children
    until(lambda: all(map(gone, children)))
    assert not list(tmp_path.rglob("patient.csv"))


@pytest.mark.parametrize(
    ("group", "files"),
    [
        ("0::/job/step", {"job/cpu.max": "100000 100000", "job/memory.max": 3 * GIB, "job/step/memory.max": "max"}),
        (
            "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": 50000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": 3 * GIB,
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_a_containers_limits_hold(tmp_path, monkeypatch, group, files):
    for name, content in (files | {"own": group}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(cores, "GROUPS", tmp_path)
    monkeypatch.setattr(cores, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: type("Memory", (), {"available": 500 * GIB}))
    assert cores.cores() == 1
    assert cores.free_bytes() == pytest.approx(3 * GIB - psutil.Process().memory_info().rss, abs=GIB / 100)


def test_a_cluster_does_the_job_of_a_worker_that_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")

    def job(path, folder):
        folder.mkdir(exist_ok=True)
        if path.name == "2.stl" and not path.exists():
            path.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return str(os.getpid())

    files = [tmp_path / f"{number}.stl" for number in range(6)]
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**settings) as local, on_cluster(local.scheduler_address):
        outcomes = attempt_all(job, files, [path.with_suffix("") for path in files])
        (elsewhere,) = attempt_all(lambda path, folder: "done", files[:1], [tmp_path / "not shared"])
    assert not any(outcome.error for outcome in outcomes)
    assert outcomes[2].summary not in (files[2].read_text(), str(os.getpid()))
    assert "shared --out" in elsewhere.error.cause
