"""Examine one scan or photograph into a result folder, as a series of one, so that it can be corrected alike."""

from collections.abc import Sequence
from pathlib import Path

from skin3d_tf.config import Config
from skin3d_tf.lesions.memo import Memo
from skin3d_tf.methods import method_of
from skin3d_tf.results import isic, report, writers
from skin3d_tf.results.current import recipe_for
from skin3d_tf.results.earlier import Earlier
from skin3d_tf.results.recorded import VISITS, RunRecord, record_visits, settings_of
from skin3d_tf.series.correct import correct
from skin3d_tf.series.corrections import Corrections, Edit, Heading
from skin3d_tf.series.numbers import Ledger
from skin3d_tf.series.record import Series
from skin3d_tf.visit import Source, examine
from tf_meshcnn.app.store import names as kinds
from tf_meshcnn.app.store.record import ScanFile
from tf_meshcnn.app.store.writing import Staging, rewrite


def detect_into(
    source: Source,
    folder: Path,
    config: Config,
    inputs: Sequence[Path] = (),
    edits: Sequence[Edit] | None = None,
    ledger: Ledger | None = None,
    heading: Heading | None = None,
) -> str:
    """Write one input's result, taking over the work and the corrections of an earlier one there.

    Args:
        source: The scan or photograph.
        folder: The result's.
        config: The settings.
        inputs: Files that must not be replaced.
        edits: All the corrections, in place of those that the earlier result holds.
        ledger: Likewise, the lesions' numbers.
        heading: Likewise, the names on the printout.

    Returns:
        A line about the result.

    Raises:
        InputError: If the input cannot be used, or something in `folder` would be lost.
    """

    def work(new: Staging) -> None:
        earlier = Earlier.read(folder, [source])
        completed = earlier.completed(0, source)
        series = Series(method_of(config), Memo(folder))
        series.add(examine(completed, series.open(completed), series.method, series.memo))
        series.ledger = ledger or earlier.numbers(series.identities)
        correct(series, earlier.edits(series.identities) if edits is None else edits)
        series.number_lesions()
        view = writers.write_skin(new.folder, series.visits[0], series.scan(0))
        named = heading or earlier.stored.heading
        crops = writers.write_findings(new.folder, folder.name, series.kept(0), series.scan(0), view, named)
        isic.write_for_capture(new.folder, folder.name, series.kept(0).lesions, crops, source.is_photograph)
        series.memo.write(new.folder)
        series.ledger.write(new.folder)
        RunRecord(record_visits(new.folder, series, [folder.name]), config, same_person=False).write(new.folder)
        Corrections(tuple(series.edits), heading=named).write(new.folder)
        new.settings, new.recipe = settings_of(config), recipe_for(folder, config)
        new.summary = report.visit_summary(series.kept(0))

    return rewrite(folder, kinds.LESIONS, work, [ScanFile.of(Path(source.path))], inputs)[1].summary


def holds(folder: Path, source: Source) -> bool:
    """Whether a result of this mesh is also of this texture."""
    if not (folder / VISITS).is_file():
        return True
    (visit,) = RunRecord.read(folder).visits
    return Earlier.read(folder, [source]).completed(0, source).open().identity in visit.identity
