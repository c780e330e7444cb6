"""The figures of docs/close-ups.md: how rulers are read, and how close-ups are outlined. No detector takes part."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from absl import flags

from experiments import program
from experiments.drawn_rulers import METRIC, OTHER, Graduation, with_reticle, with_ruler
from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.lesions.measure import measure_in_photograph
from skin3d_tf.rulers.reading import read_ruler
from skin3d_tf.skin.images import read_image
from tf_meshcnn.app.reading.tables import read_table

RIGHT = 0.05  # a scale within this share of the true one
DRAWN_EACH = 12
SIDE_PX = 420
USUAL_MM = {"NEV": 6.0, "SEK": 9.0, "MEL": 13.0}  # the length that a lesion is taken to have, for want of a scale
BOX_ERROR = 0.06  # of its sides
MARGIN_MM = 1.3
Row = dict[str, Any]


def _tally(name: str, pictures: Iterator[tuple[np.ndarray, float]]) -> Row:
    """Each picture comes with its true scale, or NaN if any reading is wrong."""
    readings = [(read_ruler(image), true) for image, true in pictures]
    errors = np.array([abs(ruler.mm_per_pixel / true - 1) for ruler, true in readings if ruler])
    right = int((errors <= RIGHT).sum())
    return {
        "Pictures": name,
        "Of": len(readings),
        "Right": right,
        "No scale": len(readings) - len(errors),
        "Wrong": len(errors) - right,
    }


def real_rulers(folder: Path) -> Iterator[Row]:
    """Every second series, by name, guided the reader."""
    rows = read_table(folder / "index.csv", ("series", "name", "mm_per_pixel")).rows
    series = sorted({row["series"] for row in rows})
    for name, own in (("Real rulers that guided the reader", series[::2]), ("Real rulers, held out", series[1::2])):
        chosen = [row for row in rows if row["series"] in own]
        yield _tally(name, ((read_image(folder / f"{row['name']}.jpg"), float(row["mm_per_pixel"])) for row in chosen))


def drawn_rulers(photographs: list[np.ndarray], rng: np.random.Generator) -> Iterator[Row]:
    """On real close-ups, which are also read as they are."""
    yield _tally("Real close-ups without a ruler", ((image, np.nan) for image in photographs))
    skins = [cv2.resize(image, (SIDE_PX, SIDE_PX)) for image in photographs[:DRAWN_EACH]]
    for name, graduation in (METRIC | OTHER).items():
        scales = rng.uniform(0.05, 0.11, len(skins))
        yield _tally(f"Drawn: {name}", ((with_ruler(rng, skin, graduation, mm), mm) for skin, mm in zip(skins, scales)))
    tenths = Graduation(0.1, (5, 10))
    yield _tally("Drawn: a dermoscope's tenths", ((with_reticle(skin, tenths, 0.016), 0.016) for skin in skins))


def _outlined(image: np.ndarray, mask: np.ndarray, longest_mm: float, rng: np.random.Generator) -> tuple[float, float]:
    """The Dice of the outline in a roughly true box, and its longest chord over the mask's."""
    hull = cv2.convexHull(cv2.findNonZero(mask.view(np.uint8)))[:, 0]
    mm_per_pixel = longest_mm / (np.linalg.norm(hull - hull[:, None], axis=2).max() + 1)
    margin_px = MARGIN_MM / mm_per_pixel
    corners = np.array([hull.min(0) - margin_px, hull.max(0) + margin_px])
    corners += rng.normal(0, BOX_ERROR, (2, 2)) * np.ptp(hull, axis=0)
    lesion = measure_in_photograph(Lesion("", "table", box=corners.ravel().tolist()), image, mm_per_pixel, margin_px)
    found = np.zeros(mask.shape, np.uint8)
    if lesion.edge:
        cv2.fillPoly(found, [np.array(lesion.edge)[:, :2].astype(np.int32)], 1)
    return 2 * (found & mask).sum() / (found.sum() + mask.sum()), lesion.measures.get("longest_mm", 0) / longest_mm


def outlines(folder: Path, rows: list[dict[str, str]], rng: np.random.Generator) -> Iterator[Row]:
    for diagnosis, longest_mm in USUAL_MM.items():
        names = [row["name"] for row in rows if row["diagnosis"] == diagnosis]
        pairs = (
            (read_image(folder / f"{name}.jpg"), read_image(folder / f"{name}_mask.png").max(2) > 0) for name in names
        )
        dice, ratios = np.array([_outlined(image, mask, longest_mm, rng) for image, mask in pairs if mask.any()]).T
        lengths = {
            "Median length over the true": float(np.median(ratios)),
            "Within 15%": int((abs(ratios - 1) <= 0.15).sum()),
        }
        yield {"Lesions": diagnosis, "Of": len(dice), "Dice": float(dice.mean())} | lengths


def main(split: str) -> None:
    data = Path(program.DATA.value)
    rng = np.random.default_rng(0)
    table = read_table(data / "lesions/index.csv", ("name", "split", "diagnosis"))
    rows = [row for row in table.rows if row["split"] == split]
    photographs = [read_image(data / "lesions" / f"{row['name']}.jpg") for row in rows]
    program.publish([*real_rulers(data / "close-ups"), *drawn_rulers(photographs, rng)], "rulers.csv")
    program.publish(list(outlines(data / "lesions", rows, rng)), "outlines.csv")


if __name__ == "__main__":
    SPLIT = flags.DEFINE_enum("split", "test", ("val", "test"), "The part of the close-ups with masks to measure.")
    program.run(lambda: main(SPLIT.value))
