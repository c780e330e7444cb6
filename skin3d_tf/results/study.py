"""`skin3d track --study`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from skin3d_tf.config import DEFAULT, Config
from skin3d_tf.results import counts, isic
from skin3d_tf.results.current import current_record
from skin3d_tf.results.recorded import TRACKS
from skin3d_tf.results.track import track_files
from skin3d_tf.series.album import Album
from skin3d_tf.shipped import DETECTOR_KIND
from skin3d_tf.visit import Source
from tf_meshcnn.app import stored
from tf_meshcnn.app.batch import Outcome
from tf_meshcnn.app.reading.tables import Table
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.record import Record
from tf_meshcnn.app.study import Entry, Made, Patient, path_in, read_study, run_study


def _listed_source(table: Table, entry: Entry, scale: float) -> Source:
    row = table.rows[entry.index]
    lesions, texture = (path_in(table, row[name]) if row.get(name) else None for name in ("lesions", "texture"))
    if scale <= 0:
        raise table.error(entry.index, "mm_per_pixel must be above zero")
    return Source(
        entry.path, lesions, texture, row.get("units") or None, mm_per_pixel=None if np.isnan(scale) else float(scale)
    )


def _track_patient(config: Config, same_person: bool, sources: Mapping[int, Source], patient: Patient) -> list[Made]:
    album = Album.of([[sources[entry.index] for entry in entries] for entries in patient.visits.values()])
    dates = list(patient.visits)
    days = [dates[visit] for visit in album.visit_of]
    if record := current_record(patient.folder, names.TRACKS, album.sources, config, days):
        return [Made(patient.folder, record.summary)]
    track_files(album, patient.folder, config, dates=dates, same_person=same_person, patient=patient.name)
    return [Made(patient.folder, (Record.read(patient.folder) or Record(None)).summary)]


def track_study(
    table: Path, out: Path, config: Config = DEFAULT, *, usual: Source | None = None, same_person: bool = False
) -> list[Outcome]:
    """Track each patient's lesions, as `track_files` does. A patient whose result is current is passed over.

    Args:
        table: Has the columns patient, date and file, and may have mm_per_pixel, units, texture and lesions.
            All files and folders of one patient and date are one visit.
        out: Gets a folder for each patient, and tracks.csv, visits.csv and isic.csv for all of them.
        config: The settings.
        usual: Its `units`, `flip_v` and `mm_per_pixel` hold for the rows that give none.
        same_person: Whether to go on when a patient's visits share no skin that can be recognised.

    Returns:
        What became of each patient.

    Raises:
        InputError: The table or the model cannot be used.
    """
    stored.read_manifest(config.model, DETECTOR_KIND)
    rows, patients = read_study(Path(table), Path(out))
    scales = rows.numbers("mm_per_pixel", optional=True)
    usual = usual or Source(Path())
    sources = {}
    for entry in (entry for patient in patients for visit in patient.visits.values() for entry in visit):
        own = _listed_source(rows, entry, scales[entry.index])
        scale = own.mm_per_pixel or usual.mm_per_pixel
        sources[entry.index] = replace(own, units=own.units or usual.units, flip_v=usual.flip_v, mm_per_pixel=scale)
    return run_study(
        rows,
        patients,
        Path(out),
        partial(_track_patient, config, same_person, sources),
        [TRACKS, counts.FILE, isic.FILE],
    )
