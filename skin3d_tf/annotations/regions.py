"""The lesions marked on one image, whichever tool marked them."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tf_meshcnn.app.errors import InputError

ID_KEYS = ("lesion_id", "lesion")  # Skin3D's files use both


@dataclass(frozen=True, eq=False)
class Annotated:
    """One image's lesions, in its pixels.

    Attributes:
        name: The image's file, as the tool wrote it, with composed accents.
        boxes: (k, 4) x_min, y_min, x_max, y_max.
        ids: Each box's id, or "".
        patient: An id, or "".
        points: (j, 2) lesions that were marked with a click, and so have no size.
        point_ids: Each point's id, or "".
        outlines: To be written: the corners (c, 2) of each box's lesion, which may be none.
    """

    name: str
    boxes: np.ndarray
    ids: list[str]
    patient: str = ""
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    point_ids: list[str] = field(default_factory=list)
    outlines: list[np.ndarray] = field(default_factory=list)

    def with_points_boxed(self, side_px: float) -> "Annotated":
        """The same lesions, with a square around each point after the boxes."""
        squares = np.hstack([self.points - side_px / 2, self.points + side_px / 2])
        return Annotated(self.name, np.vstack([self.boxes, squares]), self.ids + self.point_ids, self.patient)


@dataclass(frozen=True)
class Region:
    """`place` is a box's four numbers or a point's two."""

    place: Sequence[float]
    id: str


def text_of(value: Any) -> str:
    return "" if value is None else unicodedata.normalize("NFC", str(value).strip())


def lesion_id(attributes: dict[str, Any]) -> str:
    return text_of(next((attributes[key] for key in ID_KEYS if key in attributes), None))


def bounds(xs: Sequence[float], ys: Sequence[float]) -> list[float]:
    corners = np.array([xs, ys], float)
    return [*corners.min(1), *corners.max(1)]


def annotated(name: str, regions: Sequence[Region], patient: str = "") -> Annotated:
    """Boxes without area are left out: a stray click makes them."""
    if not all(np.isfinite(region.place).all() for region in regions):
        raise InputError(f"a region of {name} has a corner that is not a number; draw it again")
    points = [region for region in regions if len(region.place) == 2]
    boxes = [region for region in regions if len(region.place) == 4]
    boxes = [box for box in boxes if box.place[2] > box.place[0] and box.place[3] > box.place[1]]
    return Annotated(
        text_of(name),
        np.array([box.place for box in boxes], float).reshape(-1, 4),
        [box.id for box in boxes],
        patient,
        np.array([point.place for point in points], float).reshape(-1, 2),
        [point.id for point in points],
    )
