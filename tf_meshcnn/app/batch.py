"""Do one job for each of several inputs, going on past those that fail."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tf_meshcnn.app import pages
from tf_meshcnn.app.errors import InputError, about, describe
from tf_meshcnn.app.output import find_files, result_names
from tf_meshcnn.app.progress import progress

INDEX = "index.html"
SIDE_BY_SIDE_BYTES = 100 << 20  # larger files are done one at a time, to bound memory


@dataclass(frozen=True)
class Outcome:
    """What became of one input: a line about its result in `folder`, or an error."""

    path: Path
    folder: Path | None = None
    summary: str = ""
    error: InputError | None = None


def gather(paths: Iterable[Path], suffixes: Iterable[str]) -> tuple[list[Path], list[Outcome]]:
    """The files that `paths` stand for, and a failure for each folder that has none."""
    files, failures = dict[Path, Path](), []
    for path in paths:
        try:
            files |= {found.resolve(): found for found in find_files([Path(path)], suffixes)}
        except InputError as error:
            failures.append(Outcome(Path(path), error=error))
    return list(files.values()), failures


def run_batch(files: Sequence[Path], out: Path, job: Callable[[Path, Path], str], *, workers: int = 1) -> list[Outcome]:
    """`job(file, folder)` writes one result and returns a line about it. Several results also get an index page."""

    def attempt(path: Path, name: str) -> Outcome:
        try:
            with about(path):
                return Outcome(path, out / name, job(path, out / name))
        except Exception as error:
            if os.environ.get("SURFACE_SCANS_DEBUG"):
                raise
            return Outcome(path, error=describe(error, path))

    names = result_names(files, [INDEX])
    if (
        workers == 1
        or len(files) == 1
        or any(path.is_file() and path.stat().st_size > SIDE_BY_SIDE_BYTES for path in files)
    ):
        outcomes = list(progress(map(attempt, files, names), "scans", total=len(files)))
    else:
        with ThreadPoolExecutor(workers) as pool:
            outcomes = list(progress(pool.map(attempt, files, names), "scans", total=len(files)))
    if len(outcomes) > 1 and any(outcome.folder for outcome in outcomes):
        try:
            pages.replace_own_page(out / INDEX, pages.render("index.html", title="Results", outcomes=outcomes))
        except InputError as error:
            outcomes.append(Outcome(out / INDEX, error=error))
    return outcomes


def say(outcomes: Sequence[Outcome]) -> list[InputError]:
    """Print the results, and return the errors."""
    for outcome in outcomes:
        if outcome.folder:
            print(f"{outcome.path}: {outcome.summary} -> {outcome.folder / 'report.html'}")
    return [outcome.error for outcome in outcomes if outcome.error]
