"""isic.csv: a row for each crop, in the columns of the ISIC Archive and of its SLICE-3D dataset."""

import math
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.results.crops import CropFiles
from skin3d_tf.series.album import Album
from skin3d_tf.tracks import Track
from tf_meshcnn.app.reading.tables import write_table

FILE = "isic.csv"
OF_A_SCAN = "TBP tile: close-up"  # a photograph does not say whether it is clinical or dermoscopic
COLUMNS = (
    *("filename", "patient_id", "lesion_id", "acquisition_day", "image_type", "anatom_site_general"),
    *("clin_size_long_diam_mm", "tbp_lv_areaMM2"),
    *(f"tbp_lv_{name}{side}" for name in "LABCH" for side in ("", "ext")),
    *(f"tbp_lv_delta{name}" for name in "LAB"),
    *("mask", "mask_by", "mm_per_pixel"),
)
Crops = Mapping[str, CropFiles]  # of one capture, by the lesion's id


def _colours(measures: Mapping[str, float]) -> dict[str, float]:
    """CIELAB with chroma and hue, of the lesion and of its skin, and the lesion's less the skin's."""
    row: dict[str, float] = {}
    for side, prefix in (("", "lab"), ("ext", "skin")):
        lightness, a, b = (measures.get(f"{prefix}_{name}", math.nan) for name in "lab")
        values = lightness, a, b, math.hypot(a, b), math.degrees(math.atan2(b, a))
        row |= {f"tbp_lv_{name}{side}": value for name, value in zip("LABCH", values)}
    row |= {f"tbp_lv_delta{name}": row[f"tbp_lv_{name}"] - row[f"tbp_lv_{name}ext"] for name in "LAB"}
    return {column: round(value, 3) for column, value in row.items()}


def _row(lesion: Lesion, files: CropFiles, is_photograph: bool, folder: str = "") -> dict[str, Any]:
    return _colours(lesion.measures) | {
        "filename": folder + files.crop,
        "image_type": None if is_photograph else OF_A_SCAN,
        "anatom_site_general": lesion.isic_site,
        "clin_size_long_diam_mm": round(lesion.measures.get("longest_mm", math.nan), 2),  # the Archive takes no more
        "tbp_lv_areaMM2": lesion.measures.get("area_mm2"),
        "mask": files.mask and folder + files.mask,
        "mask_by": files.mask and ("person" if lesion.drawn else "model"),
        "mm_per_pixel": files.mm_per_pixel and float(f"{files.mm_per_pixel:.4g}"),
    }


def write_for_capture(folder: Path, name: str, lesions: Sequence[Lesion], crops: Crops, is_photograph: bool) -> None:
    """One scan does not say whose it is. Its result's `name` keeps the lesions' ids apart from others'."""
    rows = [
        _row(lesion, crops[lesion.id], is_photograph) | {"lesion_id": f"{name}_{lesion.id}"}
        for lesion in lesions
        if lesion.id in crops
    ]
    write_table(folder / FILE, COLUMNS, rows)


def write_for_series(
    folder: Path,
    name: str,
    tracks: Sequence[Track],
    album: Album,
    crops: Sequence[tuple[str, Crops]],
    dates: Sequence[date | None],
) -> None:
    """A row for each lesion at each visit that shows it.

    Args:
        folder: Where to write.
        name: The result's, which stands for the patient.
        tracks: Each keeps one `lesion_id` through the visits.
        album: The captures.
        crops: Each capture's folder, and its files.
        dates: Each visit's. Only the days from the first are written, which is day 1.
    """
    days = [(day - dates[0]).days + 1 if day and dates[0] else None for day in dates]
    rows = []
    for track in sorted(tracks, key=lambda track: track[0].number):
        for seen, day in zip(track, days):
            subfolder, files = crops[seen.capture]
            if seen.lesion and seen.lesion.id in files:
                is_photograph = album.sources[seen.capture].is_photograph
                row = _row(seen.lesion, files[seen.lesion.id], is_photograph, f"{subfolder}/")
                rows.append(row | {"patient_id": name, "lesion_id": f"{name}_{seen.number}", "acquisition_day": day})
    write_table(folder / FILE, COLUMNS, rows)
