"""Do one job for each of several inputs, going on past those that fail."""

import os
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from tf_meshcnn.app.errors import InputError, about, describe
from tf_meshcnn.app.inputs import find_files
from tf_meshcnn.app.running.cores import cores, free_bytes, threads
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.derived import Makers, refresh
from tf_meshcnn.app.store.index import has_index, write_index
from tf_meshcnn.app.store.places import results_in
from tf_meshcnn.app.store.record import is_result
from tf_meshcnn.app.workers import cluster
from tf_meshcnn.app.workers.task import Lost

# What one job may need: about the benchmark's largest peak, and room for a mesh in several forms.
JOB_BYTES = 2 << 30
BYTES_PER_FILE_BYTE = 20
MOST_IN_THREADS = 4  # a process takes a second to start, which so few scans do not repay
_IN_A_TASK = ContextVar("in a task", default=False)

Task = TypeVar("Task")
Value = TypeVar("Value")
Job = Callable[[Path, Path], str]


@dataclass(frozen=True)
class Outcome:
    """What became of one input: a line about its result in `folder`, or an error."""

    path: Path
    folder: Path | None = None
    summary: str = ""
    error: InputError | None = None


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
    room = free_bytes() // (JOB_BYTES + BYTES_PER_FILE_BYTE * largest)
    return max(1, min(cores(), room))


def _in_threads(function: Callable[[Task], Value], tasks: Sequence[Task], count: int) -> Generator[Value, None, None]:
    if count == 1:
        yield from map(function, tasks)
        return
    with threads(count) as pool:
        yield from pool.map(function, tasks)


def run_all(
    function: Callable[[Task], Value], tasks: Sequence[Task], files: Sequence[Path], *, apart: bool
) -> Generator[Value | Lost, None, None]:
    """Each task's value, in order: from the cluster if there is one, or else from the cores that memory allows.

    Args:
        function: Does one task.
        tasks: Its arguments.
        files: What they read, by which their memory is judged.
        apart: Whether they run in processes, so that one which crashes ends no other.
    """
    count = max(1, min(_workers(files), len(tasks)))
    if cluster.CLIENT.get():
        return cluster.on_workers(function, tasks)
    if not apart or _IN_A_TASK.get():
        return _in_threads(function, tasks, count)
    from tf_meshcnn.app.workers.processes import in_processes

    return in_processes(function, tasks, count)


def guarded(work: Callable[[], Value], path: Path | str) -> Value | InputError:
    """What some work gives, or its failure as one line about `path`. A batch within it starts no processes."""
    token = _IN_A_TASK.set(True)
    try:
        with about(path):
            return work()
    except Exception as error:
        if os.environ.get("SURFACE_SCANS_DEBUG"):
            raise
        return describe(error, path)
    finally:
        _IN_A_TASK.reset(token)


def outcome_of(path: Path, folder: Path, value: str | InputError | Lost) -> Outcome:
    """From the line that a job gave about its result, or from its failure."""
    if isinstance(value, Lost):
        return Outcome(path, error=InputError(value.cause, path))
    if isinstance(value, InputError):
        return Outcome(path, error=value)
    if cluster.CLIENT.get() and not folder.is_dir():
        return Outcome(path, error=InputError("its worker wrote to a disk of its own; give a shared --out", path))
    return Outcome(path, folder, value)


def _attempt(job: Job, task: tuple[Path, Path]) -> str | InputError:
    return guarded(partial(job, *task), task[0])


def attempt_all(job: Job, files: Sequence[Path], folders: Sequence[Path]) -> list[Outcome]:
    """`job(file, folder)` writes one result and returns a line about it. `store.places` gives the folders."""
    values = run_all(partial(_attempt, job), list(zip(files, folders)), files, apart=len(files) > MOST_IN_THREADS)
    with closing(values):
        return list(progress(map(outcome_of, files, folders, values), "scans", total=len(files)))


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
