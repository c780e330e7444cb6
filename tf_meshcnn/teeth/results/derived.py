"""The kinds of result that are made from segmented scans, and so are made again when one of those changes.

Each is imported when it is needed, which most runs of `segment` are spared.
"""

from pathlib import Path

from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.derived import Makers
from tf_meshcnn.app.store.writing import Staging
from tf_meshcnn.teeth.results.segmented import Segmented


def _analysis(new: Staging, folder: Path, sources: list[Path]) -> None:
    from tf_meshcnn.teeth.results import analysis_report

    analysis_report.stage(new, folder, list(map(Segmented.read, sources)))


def _comparison(new: Staging, folder: Path, sources: list[Path]) -> None:
    from tf_meshcnn.teeth.results import comparison

    comparison.stage(new, folder, list(map(Segmented.read, sources)), comparison.Choices.of(new.settings))


MAKERS: Makers = {names.ANALYSIS: _analysis, names.COMPARISON: _comparison}
