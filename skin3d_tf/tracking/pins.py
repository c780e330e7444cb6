"""Matches that a person has decided."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.tables import read_table, write_table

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
    """`earlier_scan` may be left out where it is the scan before."""
    table, pins = read_table(path, ("scan", "id", "earlier_id")), {}
    for index, (row, scan, earlier) in enumerate(
        zip(table.rows, table.numbers("scan"), table.numbers("earlier_scan", optional=True))
    ):
        earlier = earlier if row.get("earlier_scan") else scan - 1
        if scan not in range(1, scans) or earlier not in range(int(scan)):
            raise table.error(index, f"scans count from 0 to {scans - 1}, and earlier_scan must come before scan")
        if (scan, row["id"]) in pins:
            raise table.error(index, f"'{row['id']}' is pinned twice")
        pins[scan, row["id"]] = Pin(
            int(scan), row["id"], int(earlier) if row["earlier_id"] else None, row["earlier_id"]
        )
    return list(pins.values())


def write_pins(path: Path, pins: Sequence[Pin]) -> None:
    write_table(path, COLUMNS, map(asdict, pins))


def index_of(ids: Sequence[str], name: str, scan: int) -> int:
    if name not in ids:
        raise InputError(f"scan {scan} has no lesion '{name}'", "pins")
    return ids.index(name)
