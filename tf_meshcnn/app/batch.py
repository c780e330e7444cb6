"""Do one job for each of several inputs, going on past those that fail."""

import os
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

import psutil

from tf_meshcnn.app.command import exit_on_signals, hide_warnings
from tf_meshcnn.app.cores import cores, threads
from tf_meshcnn.app.errors import InputError, about, describe
from tf_meshcnn.app.heap import reuse_freed_memory
from tf_meshcnn.app.inputs import find_files
from tf_meshcnn.app.progress import progress
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.derived import Makers, refresh
from tf_meshcnn.app.store.index import has_index, write_index
from tf_meshcnn.app.store.places import results_in
from tf_meshcnn.app.store.record import is_result

# What one job may need: about the benchmark's largest peak, and room for a mesh in several forms.
JOB_BYTES = 2 << 30
BYTES_PER_FILE_BYTE = 20
JOBS_PER_PROCESS = 2

Job = Callable[[Path, Path], str]


@dataclass(frozen=True)
class Outcome:
    """What became of one input: a line about its result in `folder`, or an error."""

    path: Path
    folder: Path | None = None
    summary: str = ""
    error: InputError | None = None


Attempt = Callable[[Path, Path], Outcome]


def gather(
    paths: Iterable[Path], suffixes: Iterable[str], wanted: Callable[[Path], bool] = Path.is_file
) -> tuple[list[Path], list[Outcome]]:
    """The files that `paths` stand for, and a failure for each folder that has none. `wanted` sifts a folder's."""
    files: dict[Path, Path] = {}
    failures = []
    for path in map(Path, paths):
        try:
            files |= {found.resolve(): found for found in find_files([path], suffixes, wanted)}
        except InputError as error:
            failures.append(Outcome(path, error=error))
    return list(files.values()), failures


def _workers(files: Sequence[Path]) -> int:
    largest = max((path.stat().st_size for path in files if path.is_file()), default=0)
    room = psutil.virtual_memory().available // (JOB_BYTES + BYTES_PER_FILE_BYTE * largest)
    return max(1, min(cores(), len(files), room))


def _attempt(job: Job, path: Path, folder: Path) -> Outcome:
    try:
        with about(path):
            return Outcome(path, folder, job(path, folder))
    except Exception as error:
        if os.environ.get("SURFACE_SCANS_DEBUG"):
            raise
        return Outcome(path, error=describe(error, path))


def _begin_worker() -> None:
    exit_on_signals()
    hide_warnings()
    reuse_freed_memory()


@lru_cache(maxsize=1)
def _unpickled(attempt: bytes) -> Attempt:
    """Once for each process, so that its models are loaded once."""
    return pickle.loads(attempt)


def _attempt_pickled(attempt: bytes, path: Path, folder: Path) -> Outcome:
    return _unpickled(attempt)(path, folder)


@contextmanager
def _shared_out(attempt: Attempt, workers: int, jobs: int) -> Iterator[Attempt]:
    """`attempt` for `workers` threads to call, of which all but one hand it to another process.

    Processes share no interpreter lock, but take a second to start, which a few jobs do not repay.
    """
    if jobs <= JOBS_PER_PROCESS * workers:
        yield attempt
        return
    import cloudpickle
    import loky  # unlike the standard pool, it does not run the caller's script again

    pickled = cloudpickle.dumps(attempt)  # before a first job here fills it with what cannot be sent
    here = threading.Lock()

    def here_or_elsewhere(path: Path, folder: Path) -> Outcome:
        if not here.acquire(blocking=False):
            return processes.submit(_attempt_pickled, pickled, path, folder).result()
        try:
            return attempt(path, folder)
        finally:
            here.release()

    with loky.ProcessPoolExecutor(workers - 1, initializer=_begin_worker) as processes:
        yield here_or_elsewhere


def attempt_all(job: Job, files: Sequence[Path], folders: Sequence[Path]) -> list[Outcome]:
    """`job(file, folder)` writes one result and returns a line about it. `store.places` gives the folders.

    Jobs share the cores that memory allows. In a batch of more than two, they may run in other processes.
    """
    attempt = partial(_attempt, job)
    if (workers := _workers(files)) == 1:
        return list(progress(map(attempt, files, folders), "scans", total=len(files)))
    with _shared_out(attempt, workers, len(files)) as shared, threads(workers) as pool:
        return list(progress(pool.map(shared, files, folders), "scans", total=len(files)))


def conclude(out: Path, outcomes: Sequence[Outcome], makers: Makers | None = None) -> list[Outcome]:
    """Make again what depends on a batch's results, and its index once there are several things to list.

    Returns:
        The outcomes, and a failure for each thing that could not be brought up to date.
    """
    failures = refresh([outcome.folder for outcome in outcomes if outcome.folder], makers or {}, skip_index=out)
    attempts = {outcome.path: outcome.error.cause if outcome.error else None for outcome in outcomes}
    results = len(list(islice(results_in(out), 2)))
    several = results and results + sum(map(bool, attempts.values())) > 1 and not is_result(out)
    try:
        if several or has_index(out):
            write_index(out, attempts)
    except InputError as error:
        failures.append(error)
    return [*outcomes, *(Outcome(Path(error.path or out), error=error) for error in failures)]


def say(outcomes: Sequence[Outcome]) -> list[InputError]:
    """Print the results, and return the errors."""
    for outcome in outcomes:
        if outcome.folder:
            print(f"{outcome.path}: {outcome.summary} -> {outcome.folder / names.REPORT}")
    return [outcome.error for outcome in outcomes if outcome.error]
