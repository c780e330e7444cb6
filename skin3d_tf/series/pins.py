"""Matches that a person has decided, as a table of ids. `corrections` ties them to points."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from tf_meshcnn.app.reading.tables import read_table, write_table

FILE = "pins.csv"
COLUMNS = ("scan", "id", "earlier_scan", "earlier_id")


@dataclass(frozen=True)
class Pin:
    """Lesion `id` of `scan` is lesion `earlier_id` of `earlier_scan`; or without those, no earlier lesion at all."""

    scan: int
    id: str
    earlier_scan: int | None = None
    earlier_id: str = ""


def read_pins(path: Path, scans: int) -> list[Pin]:
    """`earlier_scan` may be left out where it is the scan before. Raises `InputError` at a row that cannot hold."""
    table = read_table(path, ("scan", "id", "earlier_id"))
    pins: list[Pin] = []
    later_ends = set()
    earlier_ends = set()
    for index, (scan, earlier) in enumerate(zip(table.numbers("scan"), table.numbers("earlier_scan", optional=True))):
        row = table.rows[index]
        earlier = earlier if row.get("earlier_scan") else scan - 1
        if scan not in range(1, scans) or earlier not in range(int(scan)):
            raise table.error(index, f"scans count from 0 to {scans - 1}, and earlier_scan must come before scan")
        if (scan, row["id"]) in later_ends:
            raise table.error(index, f"'{row['id']}' is pinned twice")
        if row["earlier_id"] and (scan, earlier, row["earlier_id"]) in earlier_ends:
            raise table.error(index, f"two lesions of scan {scan:.0f} are pinned to '{row['earlier_id']}'")
        later_ends.add((scan, row["id"]))
        earlier_ends.add((scan, earlier, row["earlier_id"]))
        pins.append(Pin(int(scan), row["id"], int(earlier) if row["earlier_id"] else None, row["earlier_id"]))
    return pins


def write_pins(path: Path, pins: Sequence[Pin]) -> None:
    write_table(path, COLUMNS, map(asdict, pins))
