"""The skin commands as functions on files."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skin3d_tf.config import DEFAULT, Config
from skin3d_tf.results.current import current_record
from skin3d_tf.results.detect import detect_into, holds
from skin3d_tf.results.study import track_study
from skin3d_tf.results.track import track_files
from skin3d_tf.shipped import DETECTOR_KIND
from skin3d_tf.tracks import Track
from skin3d_tf.visit import Source
from tf_meshcnn.app import stored
from tf_meshcnn.app.batch import Outcome, attempt_all, conclude
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.places import folders_for

__all__ = ["demo", "detect_files", "track_files", "track_study"]


def detect_files(
    sources: Sequence[Source], out: Path, config: Config = DEFAULT, *, mm_per_pixel: float | None = None
) -> list[Outcome]:
    """Find and measure the lesions of scans and photographs. A failure does not stop the rest.

    Args:
        sources: The inputs.
        out: Gets a folder for each, named by its stem.
        config: The settings.
        mm_per_pixel: The scale of the photographs that have none of their own.

    Returns:
        What became of each input.
    """
    stored.read_manifest(config.model, DETECTOR_KIND)
    by_path = {Path(source.path): source for source in sources}
    inputs = [path for source in sources for path in source.files]

    def job(path: Path, folder: Path) -> str:
        source = replace(by_path[path], path=path, mm_per_pixel=by_path[path].mm_per_pixel or mm_per_pixel)
        record = current_record(folder, names.LESIONS, [source], config)
        return record.summary if record else detect_into(source, folder, config, inputs)

    folders = folders_for(list(by_path), Path(out), names.LESIONS, lambda path, folder: holds(folder, by_path[path]))
    return conclude(Path(out), attempt_all(job, list(by_path), folders))


def demo(out: Path) -> list[Track]:
    """Generate two visits of one person, track them, and keep their files in `out/input/`."""
    from skin3d_tf.synthesis.visits import DEMO_DATES, write_visits

    with tempfile.TemporaryDirectory() as folder:
        sources = [Source(path) for path in write_visits(Path(folder))]
        return track_files(sources, out, dates=DEMO_DATES, enclose=Path(folder))
