import contextlib
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tf_meshcnn.app import stored
from tf_meshcnn.app.errors import InputError, describe, parsing
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.locks import held
from tf_meshcnn.app.store.record import FORMAT, Record, ScanFile
from tf_meshcnn.app.store.writing import current, staging

PRELUDE = """
import os, pathlib, signal, sys, time
from tf_meshcnn.app.store.writing import revising, rewrite, staging
out = pathlib.Path(sys.argv[1])
"""


def write(folder, text, *inputs, source=None, kind="teeth", files=("a.csv",)):
    with staging(folder, kind, [ScanFile.of(source)] if source else [], inputs) as new:
        for name in files:
            (new.folder / name).parent.mkdir(exist_ok=True)
            (new.folder / name).write_text(text)


def contents(folder):
    """Of all but the store's own files."""
    found = (path for path in folder.rglob("*") if path.is_file() and path.name not in (names.LOCK, names.RECORD))
    return {path.relative_to(folder).as_posix(): path.read_text() for path in found}


def start(source, *arguments):
    return subprocess.Popen([sys.executable, "-c", PRELUDE + source, *map(str, arguments)])


def test_a_users_files_are_carried_along_and_our_outdated_ones_go(tmp_path):
    own = dict.fromkeys(["printed.pdf", "._report.html", "~$a.csv", ".~lock.a.csv#", "teeth/notes.txt"], "mine")
    (tmp_path / "teeth").mkdir()
    for name, text in own.items():
        (tmp_path / name).write_text(text)
    write(tmp_path, "one", files=["a.csv", "teeth/37.stl", "crops/1.jpg"])
    write(tmp_path, "two", files=["a.csv", "teeth/38.stl"])
    assert contents(tmp_path) == own | {"a.csv": "two", "teeth/38.stl": "two"}
    assert not (tmp_path / "crops").exists()


def test_an_edited_file_is_set_aside_each_time_with_a_word(tmp_path, capsys):
    for text in ("first edit", "second edit"):
        write(tmp_path, "ours")
        (tmp_path / "a.csv").write_text(text)
    write(tmp_path, "ours")
    assert sorted(contents(tmp_path / names.SET_ASIDE).values()) == ["first edit", "second edit"]
    assert (tmp_path / "a.csv").read_text() == "ours"
    assert capsys.readouterr().err.count("set-aside/a.") == 2


def test_an_input_another_kind_and_an_inner_result_are_never_replaced(tmp_path):
    write(tmp_path, "one")
    write(tmp_path / "inner", "inner")
    with pytest.raises(InputError, match="input would be replaced"):
        write(tmp_path, "two", tmp_path / "a.csv")
    with pytest.raises(InputError, match="another kind"):
        write(tmp_path, "two", kind="finish line")
    with pytest.raises(InputError, match="result of its own"):
        write(tmp_path, "two", files=["inner/a.csv"])
    assert contents(tmp_path) == {"a.csv": "one", "inner/a.csv": "inner"}


def test_a_record_cannot_have_a_file_outside_its_folder_deleted(tmp_path):
    write(tmp_path / "out", "same")
    (tmp_path / "mine.csv").write_text("same")
    record = tmp_path / "out" / names.RECORD
    record.write_text(record.read_text().replace("a.csv", "../mine.csv"))
    write(tmp_path / "out", "two")
    assert (tmp_path / "mine.csv").exists()


def test_a_scan_is_its_content_and_not_its_place(tmp_path):
    scan, copy = tmp_path / "upper.stl", tmp_path / "copy.stl"
    scan.write_text("first patient")
    copy.write_text("first patient")
    write(tmp_path / "out", "one", source=scan)
    write(tmp_path / "out", "two", source=copy)
    scan.write_text("next patient")
    with pytest.raises(InputError, match="another scan"):
        write(tmp_path / "out", "three", source=scan)
    assert (tmp_path / "out" / "a.csv").read_text() == "two"


@pytest.mark.parametrize(("later", "replaced"), [("abc", True), ("cba", True), ("a", False), ("ac", False)])
def test_every_scan_of_a_series_must_still_be_there(tmp_path, later, replaced):
    for name in "abc":
        (tmp_path / name).write_text(name)

    def run(given):
        with staging(tmp_path / "out", "tracks", [ScanFile.of(tmp_path / name) for name in given]) as new:
            (new.folder / "a.csv").write_text(given)

    run("ab")
    with contextlib.suppress(InputError):
        run(later)
    assert (tmp_path / "out" / "a.csv").read_text() == (later if replaced else "ab")


@pytest.mark.skipif(os.name != "posix", reason="permission bits are POSIX's")
def test_the_folder_itself_stays_with_its_permissions(tmp_path):
    """A mount point cannot be renamed, so this also shows that one can be given."""
    (out := tmp_path / "out").mkdir(0o700)
    (out / "lost+found").mkdir()
    before = out.stat()
    write(out, "one")
    (out / "a.csv").chmod(0o600)
    write(out, "two")
    assert (out.stat().st_ino, out.stat().st_mode) == (before.st_ino, before.st_mode)
    assert (out / "a.csv").stat().st_mode & 0o777 == 0o600 and (out / "lost+found").is_dir()


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("failing", range(1, 8))
def test_a_swap_that_stops_at_any_move_is_undone(tmp_path, failing, killed):
    write(tmp_path, "one", files=["a.csv", "old/one.csv", names.CORRECTIONS])
    (tmp_path / "a.csv").write_text("edited")
    before = contents(tmp_path)
    stop = "os._exit(9)" if killed else "raise PermissionError(13, 'open in another program')"
    source = f"""
import itertools
calls, replace = itertools.count(1), pathlib.Path.replace
def move(path, target):
    if next(calls) == {failing}:
        {stop}
    return replace(path, target)
pathlib.Path.replace = move
with staging(out, "teeth") as new:
    for name in ("a.csv", "two.csv", "corrections.json"):
        (new.folder / name).write_text("two")
"""
    assert start(source, tmp_path).wait() == (9 if killed else 1)
    assert (tmp_path / names.CORRECTIONS).is_file()
    with held(tmp_path):
        assert contents(tmp_path) == before


def test_processes_that_race_for_one_result_lose_no_correction(tmp_path):
    """Two rerun, and keep the corrections that they read. Two save, and each Save adds one."""
    write(tmp_path, "", files=[names.CORRECTIONS, "a.csv"])
    source = """
def copy(new, more=""):
    text = (out / "corrections.json").read_text() + more
    time.sleep(0.01)
    for name in ("corrections.json", "a.csv"):
        (new.folder / name).write_text(text)
for _ in range(10):
    if sys.argv[2] == "rerun":
        rewrite(out, "teeth", copy)
    else:
        with revising(out) as new:
            copy(new, sys.argv[2])
"""
    racing = [start(source, tmp_path, role) for role in ("rerun", "a", "rerun", "b")]
    assert [process.wait() for process in racing] == [0] * 4
    found = contents(tmp_path)
    assert sorted(found.pop(names.CORRECTIONS)) == sorted(found.pop("a.csv")) == sorted("ab" * 10) and not found


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="only root can be two users")
def test_a_second_user_can_go_on_with_what_a_first_has_opened(request):
    tmp_path = Path(tempfile.mkdtemp())  # pytest's own folders are closed to other users
    request.addfinalizer(lambda: shutil.rmtree(tmp_path))
    tmp_path.chmod(0o777)
    write(tmp_path, "one")
    source = """
os.setuid(65534)
with revising(out) as new:
    (new.folder / "a.csv").write_text("two")
"""
    assert start(source, tmp_path).wait() == 0
    assert contents(tmp_path) == {"a.csv": "two"}


def test_new_files_are_on_the_disk_before_an_old_one_goes(tmp_path, monkeypatch):
    write(tmp_path, "one")
    seen = []
    monkeypatch.setattr(
        os, "fsync", lambda file: seen.append((os.fstat(file).st_size, (tmp_path / "a.csv").read_text()))
    )
    write(tmp_path, "x" * 12345)
    assert (12345, "one") in seen


def test_a_read_only_file_is_replaced_where_the_system_would_not_delete_it(tmp_path, monkeypatch):
    write(tmp_path, "one")
    (tmp_path / "a.csv").chmod(0o444)
    unlink = os.unlink

    def as_on_windows(path, *, dir_fd=None):
        if not os.stat(path, dir_fd=dir_fd).st_mode & 0o200:
            raise PermissionError(errno.EACCES, "read-only")
        unlink(path, dir_fd=dir_fd)

    monkeypatch.setattr(os, "unlink", as_on_windows)
    write(tmp_path, "two")
    assert contents(tmp_path) == {"a.csv": "two"}


def test_a_result_is_current_only_while_its_recipe_and_its_files_hold(tmp_path):
    with staging(tmp_path, "teeth") as new:
        (new.folder / "a.csv").write_text("one")
        new.recipe = "first"
    assert current(tmp_path, "teeth", [], "first") and not current(tmp_path, "teeth", [], "second")
    (tmp_path / "a.csv").unlink()
    assert not current(tmp_path, "teeth", [], "first")


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="there is no SIGHUP")
def test_a_hang_up_leaves_no_draft(tmp_path):
    source = """
from tf_meshcnn.app.running.process import exit_on_signals
signal.signal(signal.SIGHUP, signal.SIG_DFL)
exit_on_signals()
with staging(out, "teeth") as new:
    (new.folder / "a.csv").write_text("patient")
    os.kill(os.getpid(), signal.SIGHUP)
    time.sleep(30)
"""
    assert start(source, tmp_path / "out").wait() == 128 + signal.SIGHUP
    assert list(tmp_path.iterdir()) == []


def test_a_file_is_flushed_before_it_is_synced(tmp_path, monkeypatch):
    sizes = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: sizes.append(os.fstat(descriptor).st_size))
    stored.replace_file(tmp_path / "a", b"12345")
    assert sizes == [5]


def test_a_full_disk_or_a_kill_leaves_the_earlier_result_and_no_draft(tmp_path):
    write(tmp_path, "one")
    with pytest.raises(InputError, match="No space"), staging(tmp_path, "teeth") as new:
        (new.folder / "a.csv").write_text("tw")
        raise OSError(errno.ENOSPC, "No space left on device")
    source = """
with staging(out, "teeth") as new:
    (new.folder / "a.csv").write_text("tw")
    os._exit(9)
"""
    assert start(source, tmp_path).wait() == 9
    assert (tmp_path / "a.csv").read_text() == "one"
    write(tmp_path, "two")
    assert contents(tmp_path) == {"a.csv": "two"}


def test_a_lack_of_memory_is_not_blamed_on_the_file():
    with pytest.raises(MemoryError) as raised, parsing("scan.ply", "PLY file"):
        raise MemoryError
    assert "not enough memory" in str(describe(raised.value, "scan.ply"))


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / stored.MANIFEST).write_text(json.dumps({"kind": "teeth model", "format": stored.FORMAT + 1}))
    with pytest.raises(InputError, match="newer than this release"):
        stored.read_manifest(tmp_path, "teeth model")
    (tmp_path / names.RECORD).write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(InputError, match="newer than this release"):
        Record.read(tmp_path)


def test_a_run_that_overlooks_the_corrections_sets_them_aside(tmp_path):
    write(tmp_path, "theirs", files=[names.CORRECTIONS])
    write(tmp_path, "ours")
    assert list(contents(tmp_path / names.SET_ASIDE).values()) == ["theirs"]
