"""One lesion at one visit."""

from dataclasses import dataclass, field

SIZES = ("diameter_mm", "longest_mm", "area_mm2")
COLOURS = ("lab_l", "lab_a", "lab_b", "skin_l", "skin_a", "skin_b")
MEASURES = (*SIZES, *COLOURS, "contrast", "irregularity", "asymmetry", "texel_mm")


@dataclass(frozen=True)
class Crop:
    """A square JPEG, as base64, that shows `width_mm` of skin; None where there is no scale.

    `outline` has the lesion's corners, if they are known, as x and y in shares of the side.
    """

    jpeg: str
    width_mm: float | None
    outline: list[list[float]] = field(default_factory=list)


@dataclass(frozen=True)
class Lesion:
    """`box` is x_min, y_min, x_max, y_max in the pixels of image number `texture`. `point` is in the scan's frame.

    `found_by` is "detector", "second look", "table" or "correction". `measures` holds those of `MEASURES` that could be
    taken. `isic_site` is the ISIC Archive's general term for the `site`. A person may have `confirmed` it, said that it
    was `excised` after this visit, or left a `note`.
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
    isic_site: str = ""
    confirmed: bool = False
    excised: bool = False
    note: str = ""
    confirmed_through: int | None = None  # the latest visit that there was when it was confirmed
    drawn: list[list[float]] = field(default_factory=list)  # the outline that a person gave it, in the frame of `point`
    traced: list[list[float]] = field(default_factory=list)  # likewise, the one that it was measured by

    @property
    def edge(self) -> list[list[float]]:
        """Its outline. Empty if it is too faint to have one."""
        return self.drawn or self.traced
