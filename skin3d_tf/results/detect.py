"""Examine one scan or photograph into a result folder, as a series of one, so that it can be corrected alike."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skin3d_tf.config import Config
from skin3d_tf.lesions.memo import Memo
from skin3d_tf.methods import method_of
from skin3d_tf.results import report, writers
from skin3d_tf.results.earlier import Earlier
from skin3d_tf.results.recorded import Record, record_visits
from skin3d_tf.series.correct import correct
from skin3d_tf.series.record import Series
from skin3d_tf.tracking.corrections import Corrections, Edit
from skin3d_tf.visit import Source, examine
from tf_meshcnn.app.output import check_replaceable, result_folder


def detect_into(
    source: Source, folder: Path, config: Config, inputs: Sequence[Path] = (), edits: Sequence[Edit] | None = None
) -> str:
    """Write one input's result, taking over the work and the corrections of an earlier one there.

    Args:
        source: The scan or photograph.
        folder: The result's.
        config: The settings.
        inputs: Files that must not be replaced.
        edits: All the corrections, in place of those that the earlier result holds.

    Returns:
        A line about the result.

    Raises:
        InputError: If the input cannot be used, or something in `folder` would be lost.
    """
    check_replaceable(folder, inputs, [source.path])
    earlier = Earlier.read(folder, [source])
    source = replace(source, lesions=source.lesions or earlier.tables.get(0))
    series = Series(method_of(config), Memo(folder))
    series.add(examine(source, series.open(source), series.method, series.memo))
    correct(series, earlier.edits(series.identities) if edits is None else edits)
    summary = report.visit_summary(series.kept(0))
    with result_folder(folder, [*inputs, *series.scan(0).files], [source.path], summary) as draft:
        view = writers.write_skin(draft, series.visits[0], series.scan(0))
        writers.write_findings(draft, folder.name, series.kept(0), series.scan(0), view)
        series.memo.write(draft)
        Record(record_visits(draft, series, [folder.name]), config, same_person=False).write(draft)
        Corrections(tuple(series.edits)).write(draft)
    return summary
