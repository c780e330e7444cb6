"""Take turns on a result, between threads, processes, users and the machines that share a folder."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from tf_meshcnn.app.store import names, swap

FOR_EVERY_USER = 0o666
ALIVE = "alive"  # a scratch folder's writer locks this file for as long as it lives


def _lock(path: Path) -> BaseFileLock:
    """A thread may take it again while it holds it."""
    return FileLock(path.resolve(), mode=FOR_EVERY_USER, is_singleton=True)


def _clear_up_after_the_dead(folder: Path) -> None:
    for scratch in folder.glob(f"{names.SCRATCH_PREFIX}*"):
        if os.access(scratch, os.W_OK) and (scratch / swap.OLD).is_dir():
            with suppress(Timeout):
                with FileLock(scratch / ALIVE, timeout=0, mode=FOR_EVERY_USER):
                    swap.undo(scratch, folder)
                swap.delete(scratch)


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Within the block, the folder is whole and no one else changes it. Never take a parent's lock within it."""
    if not os.access(folder, os.W_OK):  # it is absent, or an archive's
        yield
        return
    with _lock(folder / names.LOCK) as lock:
        if lock.lock_counter == 1:
            _clear_up_after_the_dead(folder)
        yield


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """A hidden folder for `swap`, which is cleared away after the block or, if the process dies, by the next one."""
    scratch = folder / f"{names.SCRATCH_PREFIX}{secrets.token_hex(4)}"
    alive = FileLock(scratch / ALIVE, mode=FOR_EVERY_USER)
    try:
        with held(folder):
            (scratch / swap.DRAFT).mkdir(parents=True)
            (scratch / swap.OLD).mkdir()
            alive.acquire()
        yield scratch
    finally:
        alive.release()
        with held(folder):
            swap.undo(scratch, folder)
            swap.delete(scratch)
