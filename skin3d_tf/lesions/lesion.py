"""One lesion at one visit."""

from dataclasses import dataclass, field

SIZES = ("diameter_mm", "longest_mm", "area_mm2")
COLOURS = ("lab_l", "lab_a", "lab_b", "skin_l", "skin_a", "skin_b")
MEASURES = (*SIZES, *COLOURS, "contrast", "irregularity", "asymmetry", "texel_mm")


@dataclass(frozen=True)
class Crop:
    """A square JPEG, as base64, that shows `width_mm` of skin; None where there is no scale."""

    jpeg: str
    width_mm: float | None


@dataclass(frozen=True)
class Lesion:
    """`box` is x_min, y_min, x_max, y_max in the pixels of image number `texture`. `point` is in the scan's frame.

    `found_by` is "detector", "second look" or "table". `measures` holds those of `MEASURES` that could be taken.
    """

    id: str
    found_by: str
    score: float | None = None
    texture: int | None = None
    box: list[float] | None = None
    point: list[float] | None = None
    site: str = ""
    measures: dict[str, float] = field(default_factory=dict)
    crop: Crop | None = None
