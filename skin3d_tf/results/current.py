"""Whether making a skin result again would change nothing, so that a batch or a study can pass over it."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from skin3d_tf.config import Config
from skin3d_tf.results.recorded import Recorded, RunRecord, settings_of
from skin3d_tf.visit import Source
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.identity import digest, recipe_of
from tf_meshcnn.app.store.record import Record, ScanFile
from tf_meshcnn.app.store.writing import current


def recipe_for(folder: Path, config: Config) -> str:
    return recipe_of(folder.resolve().name, settings_of(config))


def _is_as_recorded(source: Source, visit: Recorded, folder: Path) -> bool:
    """What a run does not say of a source is taken from the result, and so is no difference."""
    kept = visit.source(folder)
    said = [(getattr(source, name), getattr(kept, name)) for name in ("units", "flip_v", "mm_per_pixel")]
    said += [
        (own and Path(own).absolute(), other)
        for own, other in [(source.path, kept.path), (source.texture, kept.texture)]
    ]
    said += [(source.lesions and digest(Path(source.lesions)), kept.lesions and digest(kept.lesions))]
    return all(own in (None, other) for own, other in said) and kept.open().identity in visit.identity


def current_record(
    folder: Path, kind: str, sources: Sequence[Source], config: Config, dates: Sequence[date] | None = None
) -> Record | None:
    """The result's record, if it is whole and of these scans, textures, model and settings. `dates` go by source."""
    if not (
        record := current(folder, kind, [ScanFile.of(Path(one.path)) for one in sources], recipe_for(folder, config))
    ):
        return None
    visits = RunRecord.read(folder).visits
    with suppress(InputError, OSError):  # the run meets the same fault, and reports it
        same_days = not dates or list(dates) == [visit.day for visit in visits]
        if same_days and all(_is_as_recorded(source, visit, folder) for source, visit in zip(sources, visits)):
            return record
    return None
