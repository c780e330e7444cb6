"""Matches that a person has decided, as a table of ids. `corrections` ties them to points."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from skin3d_tf.series.album import Album
from tf_meshcnn.app.reading.tables import Table, read_table, write_table

FILE = "pins.csv"
COLUMNS = ("scan", "id", "earlier_scan", "earlier_id")
PICTURES = ("picture", "earlier_picture")  # where a visit has several files, an id holds within one


@dataclass(frozen=True)
class Pin:
    """Lesion `id` of `scan` is lesion `earlier_id` of `earlier_scan`; or without those, no earlier lesion at all.

    Both scans count captures. In the table they count visits.
    """

    scan: int
    id: str
    earlier_scan: int | None = None
    earlier_id: str = ""


def _capture(table: Table, index: int, column: str, visit: int, album: Album | None) -> int:
    """The one of a visit that a row names, with or without its folders."""
    if not album:
        return visit
    captures = album.captures(visit)
    name = "/" + table.rows[index].get(column, "").replace("\\", "/")
    named = [capture for capture in captures if len(captures) == 1 or f"/{album.pictures[capture]}".endswith(name)]
    if len(named) != 1:
        raise table.error(index, f"its {column} must name one file of scan {visit}, as tracks.csv does")
    return named[0]


def read_pins(path: Path, scans: int, album: Album | None = None) -> list[Pin]:
    """`earlier_scan` may be left out where it is the scan before. Raises `InputError` at a row that cannot hold."""
    table = read_table(path, ("scan", "id", "earlier_id"))
    pins: list[Pin] = []
    later_ends = set()
    earlier_ends = set()
    for index, (scan, earlier) in enumerate(zip(table.numbers("scan"), table.numbers("earlier_scan", optional=True))):
        row = table.rows[index]
        earlier = earlier if row.get("earlier_scan") else scan - 1
        within_a_visit = bool(row.get("earlier_picture")) and earlier == scan
        if scan not in range(scans) or not (within_a_visit or earlier in range(int(scan))):
            raise table.error(index, f"scans count from 0 to {scans - 1}, and earlier_scan must come before scan")
        here = _capture(table, index, "picture", int(scan), album)
        there = _capture(table, index, "earlier_picture", int(earlier), album) if row["earlier_id"] else None
        if (here, row["id"], within_a_visit) in later_ends:
            raise table.error(index, f"'{row['id']}' is pinned twice")
        if row["earlier_id"] and (here, there, row["earlier_id"]) in earlier_ends:
            raise table.error(index, f"two lesions of scan {scan:.0f} are pinned to '{row['earlier_id']}'")
        later_ends.add((here, row["id"], within_a_visit))
        earlier_ends.add((here, there, row["earlier_id"]))
        pins.append(Pin(here, row["id"], there, row["earlier_id"]))
    return pins


def write_pins(path: Path, pins: Sequence[Pin], album: Album) -> None:
    def row(pin: Pin) -> dict[str, object]:
        own = asdict(pin)
        for scan, picture, capture in zip(("scan", "earlier_scan"), PICTURES, (pin.scan, pin.earlier_scan)):
            if capture is not None and album.has_several:
                own |= {scan: album.visit_of[capture], picture: album.pictures[capture]}
        return own

    write_table(path, (*COLUMNS, *PICTURES) if album.has_several else COLUMNS, map(row, pins))
