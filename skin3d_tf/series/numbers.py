"""A lesion's number is for life. It follows the lesion through reruns and corrections, and is never reused.

A number is tied to the points where its lesion was seen when it was given. It stays in the ledger after its lesion is
removed or joined to another, so that it comes back if that is undone.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.series.corrections import Mark
from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.tracking.register.warp import OWN_MM
from skin3d_tf.visit import Visit
from tf_meshcnn.app.errors import parsing
from tf_meshcnn.app.stored import check_format

FILE = "numbers.json"
FORMAT = 1


def _owners(visit: Visit, points: Mapping[int, Sequence[float]]) -> dict[int, int]:
    """Lesion -> number, for the lesions that the numbers' points lie on. Of several, the nearest point's counts."""
    if not points or not visit.lesions:
        return {}
    gaps, lesions = cKDTree(visit.points).query(list(points.values()))
    on_it = gaps * visit.mm_per_unit <= np.maximum(visit.diameters_mm[lesions] / 2, OWN_MM)
    claims = sorted(zip(gaps[on_it], np.array(list(points))[on_it], lesions[on_it]), reverse=True)
    return {int(lesion): int(number) for _, number, lesion in claims}


@dataclass(frozen=True)
class Ledger:
    """Every number that was ever given, with its `marks`, the earliest sighting first."""

    marks: Mapping[int, Sequence[Mark]] = field(default_factory=dict)

    def _points(self, identities: Sequence[str]) -> list[dict[int, Sequence[float]]]:
        """For each visit, the numbers whose first mark among these scans lies on it."""
        points: list[dict[int, Sequence[float]]] = [{} for _ in identities]
        for number, marks in self.marks.items():
            for mark in marks:
                if (index := mark.visit(identities)) is not None:
                    points[index][number] = mark.point
                    break
        return points

    def numbered(
        self, visits: Sequence[Visit], identities: Sequence[str], members: np.ndarray
    ) -> tuple[list[int], "Ledger"]:
        """Each track's number, and the ledger with those that are new. Two tracks that are joined keep the older one.

        `members` is (visits, tracks), as `History.members` gives it.
        """
        owners = [_owners(visit, points) for visit, points in zip(visits, self._points(identities))]
        marks = dict(self.marks)
        latest = max(marks, default=0)
        numbers = []
        for track in members.T.tolist():
            seen = [(index, lesion) for index, lesion in enumerate(track) if lesion != DUMMY]
            if not (number := min((owners[index][one] for index, one in seen if one in owners[index]), default=0)):
                number = latest = latest + 1
                marks[number] = [Mark(identities[index], tuple(visits[index].points[one])) for index, one in seen]
            numbers.append(number)
        return numbers, Ledger(marks)

    @classmethod
    def read(cls, folder: Path) -> "Ledger | None":
        """None for a result of format 1 or 2, which has no such file. Raises `InputError` if it is damaged."""
        if not (folder / FILE).is_file():
            return None
        with parsing(folder / FILE, "list of lesions' numbers"):
            content = json.loads((folder / FILE).read_bytes())
            check_format(content["format"], FORMAT)
            scans = content["scans"]
            listed = content["numbers"].items()
            return cls({int(number): [Mark(scans[scan], point) for scan, point in own] for number, own in listed})

    def write(self, folder: Path) -> None:
        scans = list(dict.fromkeys(mark.scan for own in self.marks.values() for mark in own))
        numbers = {number: [[scans.index(mark.scan), mark.point] for mark in own] for number, own in self.marks.items()}
        (folder / FILE).write_text(json.dumps({"format": FORMAT, "scans": scans, "numbers": numbers}), "utf-8")
