"""A comparison as a result that is made from its scans' results."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from tf_meshcnn.app.identity import recipe_of
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.record import Record
from tf_meshcnn.app.store.writing import Staging
from tf_meshcnn.teeth.comparing.compare import compare
from tf_meshcnn.teeth.results import comparison_report, comparison_tables
from tf_meshcnn.teeth.results.comparison_tables import Scan
from tf_meshcnn.teeth.results.segmented import Segmented


@dataclass(frozen=True)
class Choices:
    """What a person said: the `reference` teeth, if any, and each scan's day, where it is known."""

    reference: tuple[int, ...]
    days: tuple[date | None, ...]

    @classmethod
    def of(cls, settings: dict[str, Any]) -> "Choices":
        days = (date.fromisoformat(day) if day else None for day in settings.get("dates", ()))
        return cls(tuple(settings.get("reference", ())), tuple(days))

    @property
    def settings(self) -> dict[str, Any]:
        return {"reference": list(self.reference), "dates": [day and day.isoformat() for day in self.days]}

    def recipe(self, sources: Sequence[tuple[Path, Record]]) -> str:
        return recipe_of(self.settings, [(folder.name, record.revision) for folder, record in sources])


def stage(
    new: Staging, folder: Path, visits: Sequence[Segmented], choices: Choices, files: Sequence[Path] = ()
) -> None:
    """Compare some results, as the next revision of `folder`. Errors name the `files`, or else the results."""
    called = [str(path) for path in files or [visit.folder for visit in visits]]
    comparison = compare([visit.result for visit in visits], choices.reference, called)
    scans = [Scan(visit.folder.name, day) for visit, day in zip(visits, choices.days, strict=True)]
    comparison_tables.write_tables(comparison, scans, new.folder)
    (new.folder / names.REPORT).write_bytes(comparison_report.page(comparison, scans).html())
    new.sources = [visit.origin_for(folder) for visit in visits]
    new.settings = choices.settings
    new.recipe = choices.recipe([(visit.folder, visit.record) for visit in visits])
    new.summary = comparison_tables.summary(comparison)
    new.doubts = comparison_tables.doubts(comparison)
