"""From a folder of labelled scans to a dataset: split by patient, and skip with a cause what cannot be used."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tf_meshcnn.app import stored
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.app.store.writing import staging
from tf_meshcnn.learning import shards
from tf_meshcnn.learning.held_out import SEEN, shape_identity
from tf_meshcnn.learning.splits import splits_of
from tf_meshcnn.mesh.files import read_scan

Records = Iterable[tuple[str, Mapping[str, Any]]]  # (split, example) pairs


def build(
    folder: Path,
    paths: Sequence[Path],
    out: Path,
    kind: str,
    schema: shards.Schema,
    *,
    patient_of: Callable[[Path], str],
    records_of: Callable[[Path, str], Records],
    settings: Callable[[], dict[str, Any]] = dict,
) -> dict[str, Any]:
    """Write the scans under `folder` as the dataset `out`.

    Folders named train, val and test are kept as splits; otherwise the scans are split by patient.

    Args:
        folder: Where the labelled scans are.
        paths: Those scans.
        out: The dataset's folder.
        kind: Its kind, for the manifest.
        schema: Its records' fields.
        patient_of: Whose a scan is. An `InputError` from this or from `records_of` skips the scan.
        records_of: A scan's records, given its split.
        settings: More for the manifest, asked for once all is written.

    Returns:
        The manifest.

    Raises:
        InputError: if no scan can be used, or `out` holds other files.
    """
    causes: dict[Path, str] = {}
    seen: dict[str, list[str]] = {"train": [], "val": []}

    def attempt(step: Callable[[Path], Any], path: Path) -> Any:
        try:
            with about(path):
                return step(path)
        except InputError as error:
            causes[path] = error.cause
            return None

    named = {path: attempt(patient_of, path) for path in progress(paths, "reading")}
    splits = splits_of(folder, {path: patient for path, patient in named.items() if path not in causes})

    def own_records(path: Path) -> Records:
        if not (split := splits[path]):
            raise InputError("outside the train, val and test folders")
        own = list(records_of(path, split))
        seen.get(split, []).append(shape_identity(read_scan(path).mesh))
        return own

    def records() -> Iterator[tuple[str, Mapping[str, Any]]]:
        for path in progress(splits, "writing"):
            yield from attempt(own_records, path) or ()

    with staging(out, kind, inputs=paths) as new:
        written = shards.write_shards(new.folder, schema, records())
        skipped = [{"file": path.relative_to(folder).as_posix(), "cause": cause} for path, cause in causes.items()]
        if not written:
            raise InputError(f"no scan can be used; {skipped[0]['file']}: {skipped[0]['cause']}", folder)
        manifest = {"splits": written, **settings(), SEEN: seen, "skipped": skipped}
        stored.write_manifest(new.folder, kind, manifest)
    return manifest
