"""Do one job for each of several inputs, going on past those that fail."""

import os
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import psutil

from tf_meshcnn.app import index
from tf_meshcnn.app.command import exit_on_signals, hide_warnings
from tf_meshcnn.app.errors import InputError, about, describe
from tf_meshcnn.app.heap import reuse_freed_memory
from tf_meshcnn.app.identity import digest
from tf_meshcnn.app.output import Receipt, find_files, is_result, result_names
from tf_meshcnn.app.progress import progress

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


def results_in(out: Path) -> list[Path]:
    return sorted(folder for folder in out.glob("*") if is_result(folder))


def folders_for(files: Sequence[Path], out: Path) -> list[Path]:
    """Each file's result folder.

    A folder's name depends on the namesakes in its batch. So that corrections are found in any company, a scan goes
    back to the folder that it had under another such name.
    """
    folders = [out / name for name in result_names(files, index.NAMES)]
    earlier = results_in(out)
    for place, path in enumerate(files):
        namesakes = [folder for folder in earlier if f"_{path.stem}_" in f"_{folder.name}_" and folder not in folders]
        if namesakes and path.is_file():
            with suppress(InputError, OSError):  # the job meets the same fault, and reports it
                identity = [digest(path)]
                own = (folder for folder in (folders[place], *namesakes) if Receipt.read(folder).scans == identity)
                folders[place] = next(own, folders[place])
    return folders


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """A pool whose waiting jobs are dropped at the end of the block, so that an error is reported at once."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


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


def _attempt_all(job: Job, files: Sequence[Path], folders: Sequence[Path]) -> list[Outcome]:
    attempt = partial(_attempt, job)
    if (workers := _workers(files)) == 1:
        return list(progress(map(attempt, files, folders), "scans", total=len(files)))
    with _shared_out(attempt, workers, len(files)) as shared, threads(workers) as pool:
        return list(progress(pool.map(shared, files, folders), "scans", total=len(files)))


def refresh_index(out: Path, outcomes: Sequence[Outcome] = ()) -> list[Outcome]:
    """List the results in `out`, once there are several things to list. Returns the failure, if that fails."""
    results = results_in(out)
    failures = [(outcome.path.name, outcome.error.cause) for outcome in outcomes if outcome.error]
    try:
        if results and (len(results) + len(failures) > 1 or (out / index.PAGE).exists()):
            index.write_index(out, results, failures)
    except InputError as error:
        return [Outcome(out / index.PAGE, error=error)]
    return []


def run_batch(files: Sequence[Path], out: Path, job: Job) -> list[Outcome]:
    """`job(file, folder)` writes one result and returns a line about it.

    Jobs share the cores that memory allows. In a batch of more than two, they may run in other processes.
    """
    outcomes = _attempt_all(job, files, folders_for(files, out))
    return outcomes + refresh_index(out, outcomes) if any(outcome.folder for outcome in outcomes) else outcomes


def say(outcomes: Sequence[Outcome]) -> list[InputError]:
    """Print the results, and return the errors."""
    for outcome in outcomes:
        if outcome.folder:
            print(f"{outcome.path}: {outcome.summary} -> {outcome.folder / 'report.html'}")
    return [outcome.error for outcome in outcomes if outcome.error]
