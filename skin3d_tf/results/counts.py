"""visits.csv: for each visit, the counts that studies of naevi report."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from skin3d_tf.tracks import Sighting, Track
from tf_meshcnn.app.reading.tables import write_table

FILE = "visits.csv"
FROM_MM = (2, 5)  # the sizes from which the IARC protocol counts naevi
SINCE_EARLIER = ("new", "changed", "unchanged", "not_compared", "vanished", "unseen")
COLUMNS = ("scan", "date", "lesions", *(f"from_{least}mm" for least in FROM_MM), "not_sized", *SINCE_EARLIER)


def _fate(seen: Sighting) -> str | None:
    if seen.status != "matched":
        return seen.status
    return "changed" if seen.change.kinds else "not_compared" if seen.not_compared else "unchanged"


def _counts(sightings: Sequence[Sighting], first: bool) -> dict[str, Any]:
    """A count that could not be made is left empty, and is never 0."""
    sizes = [seen.diameter_mm for seen in sightings if seen.lesion]
    known = [size for size in sizes if size]
    row = {"lesions": len(sizes), "not_sized": len(sizes) - len(known)}
    if known or not sizes:
        row |= {f"from_{least}mm": sum(size >= least for size in known) for least in FROM_MM}
    fates = Counter(map(_fate, sightings))
    return row if first else row | {fate: fates[fate] for fate in SINCE_EARLIER}


def write_counts(folder: Path, tracks: Sequence[Track], dates: Sequence[date | None]) -> None:
    """`dates` has an entry for each visit."""
    rows = [
        {"scan": scan, "date": day and day.isoformat()} | _counts([track[scan] for track in tracks], first=not scan)
        for scan, day in enumerate(dates)
    ]
    write_table(folder / FILE, COLUMNS, rows)
