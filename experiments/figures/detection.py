"""The detector on real pictures: python -m experiments.figures.detection --data=DATA --out=DIR [--split=val]

DATA holds `clinic`, `lesions`, `photos` and `faces`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from absl import flags

from experiments import program
from skin3d_tf.config import DEFAULT, Config
from skin3d_tf.lesions.find import find_in_photograph
from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.lesions.scale import guess_mm_per_pixel
from skin3d_tf.skin.images import read_image
from skin3d_tf.synthesis import marks
from skin3d_tf.synthesis.backdrops import PORTRAIT_MM_PER_PIXEL, listed_portraits, outline_portrait
from skin3d_tf.synthesis.crops import CROP_MM, TILE_MM_PER_PIXEL
from skin3d_tf.synthesis.drawing import to_bytes
from skin3d_tf.synthesis.material import listed_crops
from skin3d_tf.synthesis.stamps import Stamp, read_photographs
from tf_meshcnn.app.reading.tables import read_table
from tf_meshcnn.app.running.progress import progress

Figure = tuple[str, float, int]  # its name, its value, and the count that it is taken over
CROP_PX = 75
CELL_PX = 3 * CROP_PX
CELLS_ACROSS = 7
CROP_MM_PER_PIXEL = CROP_MM / CROP_PX
COUNTED_FROM_MM = 2.0
CUT_PX = 11  # taken off two edges of a tile's second view
MARK_REACH_PX = 30  # from a photograph's marked mole to a box's centre
# Rows of a portrait's points: the outline of each eye, each brow and the lips.
FEATURES = (np.r_[18:23, 28:31], np.r_[23:28, 31:34], np.r_[71:77, 83:85], np.r_[77:83, 85:87], np.r_[87:109])
FEATURE_REACH_PX = 10
STAMPS = 4  # on each portrait
STAMP_MM = (4.0, 6.0)
STAMP_PX = 48  # the square that holds one


def _boxes(lesions: Sequence[Lesion]) -> np.ndarray:
    return np.reshape([lesion.box or [] for lesion in lesions], (-1, 2, 2))


def _boxed(lesions: Sequence[Lesion], points: np.ndarray, widest_px: float) -> np.ndarray:
    """Which points lie in a box no wider than `widest_px`."""
    boxes = _boxes(lesions)
    boxes = boxes[np.ptp(boxes, axis=1).max(1) <= widest_px]
    return ((points[:, None] >= boxes[:, 0]) & (points[:, None] <= boxes[:, 1])).all(2).any(1)


def _cell(path: Path) -> np.ndarray:
    """A crop amid the blurred colours of its own edges, since the skin beyond it was not published."""
    crop = cv2.resize(read_image(path), (CROP_PX, CROP_PX), interpolation=cv2.INTER_AREA).astype("f4") / 255
    sharp = np.pad(crop, [(CROP_PX, CROP_PX), (CROP_PX, CROP_PX), (0, 0)], "edge")
    beyond = np.abs(np.indices(sharp.shape[:2]) - CELL_PX // 2).max(0) - CROP_PX // 2
    return sharp + (cv2.GaussianBlur(sharp, (0, 0), 14) - sharp) * (beyond / 6 + 0.5).clip(0, 1)[..., None].astype("f4")


def _found_in_middle(cells: list[np.ndarray], config: Config) -> np.ndarray:
    hits = []
    for first in progress(range(0, len(cells), CELLS_ACROSS**2), "crops"):
        some = cells[first : first + CELLS_ACROSS**2]
        grid = np.resize(some, (CELLS_ACROSS, CELLS_ACROSS, CELL_PX, CELL_PX, 3))
        sheet = to_bytes(grid.swapaxes(1, 2).reshape(CELLS_ACROSS * CELL_PX, -1, 3))
        middles = CELL_PX * (np.stack(np.divmod(np.arange(len(some)), CELLS_ACROSS)[::-1], 1) + 0.5)
        hits.append(_boxed(find_in_photograph(sheet, config, CROP_MM_PER_PIXEL), middles, 1.2 * CROP_PX))
    return np.hstack(hits)


def on_crops(clinic: Path, split: str, config: Config) -> Iterator[Figure]:
    crops = listed_crops(clinic, split)
    malignant = np.array([crop.malignant for crop in crops])
    cells = [_cell(crop.path) for crop in crops]
    rng = np.random.default_rng(1)
    easels = (marks.Easel(rng, CELL_PX, CROP_MM_PER_PIXEL, 5.0, rng.uniform(0, 7)) for _ in cells)
    bare = _found_in_middle(cells, config)
    inked = _found_in_middle([marks.ink(easel, cell)[0] for easel, cell in zip(easels, cells)], config)
    yield "Malignant lesions found", bare[malignant].mean(), malignant.sum()
    yield "Benign lesions found", bare[~malignant].mean(), (~malignant).sum()
    unscreened = _found_in_middle(cells, replace(config, exhaustive=True))
    yield "Malignant lesions found with `--exhaustive`", unscreened[malignant].mean(), malignant.sum()
    yield "Benign lesions found with `--exhaustive`", unscreened[~malignant].mean(), (~malignant).sum()
    yield "Of those found by default, still found with drawn ink", inked[bare].mean(), bare.sum()


def _counted(lesions: Sequence[Lesion]) -> list[Lesion]:
    return [lesion for lesion in lesions if lesion.measures.get("diameter_mm", 0) >= COUNTED_FROM_MM]


def on_tiles(clinic: Path, split: str, config: Config) -> Iterator[Figure]:
    """The tiles have no validation split, so their training split stands in for it."""
    rows = read_table(clinic / "tiles.csv", ("name", "split", "lesions")).rows
    errors = []
    again: list[bool] = []
    totals = np.zeros(2)
    for row in (row for row in rows if row["split"] == ("test" if split == "test" else "train")):
        tile = read_image(clinic / "tiles" / f"{row['name']}.jpg")
        lesions = find_in_photograph(tile, config, TILE_MM_PER_PIXEL)
        errors.append(abs(len(_counted(lesions)) - int(row["lesions"])))
        turned = find_in_photograph(np.rot90(tile[CUT_PX:, CUT_PX:]).copy(), config, TILE_MM_PER_PIXEL)
        x, y = _boxes(_counted(lesions)).mean(1).T
        shown = np.minimum(x, y) > CUT_PX
        again.extend(_boxed(turned, np.c_[y - CUT_PX, tile.shape[1] - x][shown], np.inf))
        totals += len(find_in_photograph(tile, config)), len(lesions)
    yield "Tiles: mean error of the count from 2 mm", float(np.mean(errors)), len(errors)
    yield "Tiles: found again after a cut and a quarter turn", float(np.mean(again)), len(again)
    yield "Tiles: lesions without a scale, over those with it", totals[0] / totals[1], int(totals[1])


def on_photographs(photos: Path, config: Config) -> Iterator[Figure]:
    hits = []
    counts = []
    for path in sorted(photos.glob("*.jpg")):
        middles = _boxes(find_in_photograph(read_image(path, upright=True), config)).mean(1)
        table = read_table(path.with_suffix(".csv"), ("x", "y"))
        moles = np.c_[table.numbers("x"), table.numbers("y")]
        hits.extend((np.linalg.norm(moles[:, None] - middles, axis=2) < MARK_REACH_PX).any(1))
        counts.append(len(middles))
    yield "Backs: marked moles found", float(np.mean(hits)), len(hits)
    yield "Backs: lesions in each photograph", float(np.mean(counts)), len(counts)


def on_portraits(faces: Path, split: str, config: Config) -> Iterator[Figure]:
    """The front views that have their points marked, with no scale given."""
    counts = []
    for path, _ in listed_portraits(faces, split):
        if not path.with_suffix(".txt").is_file():
            continue
        points = np.loadtxt(path.with_suffix(".txt"), "f4")
        hulls = [cv2.convexHull(points[rows]) for rows in FEATURES]
        middles = _boxes(find_in_photograph(read_image(path), config)).mean(1).tolist()
        depths = [max(cv2.pointPolygonTest(hull, middle, measureDist=True) for hull in hulls) for middle in middles]
        counts.append(sum(depth > -FEATURE_REACH_PX for depth in depths))
    yield "Portraits: boxes on eyes, brows or lips, in each", float(np.mean(counts)), len(counts)


def _with_lesions(rng: np.random.Generator, image: np.ndarray, stamps: list[Stamp]) -> tuple[np.ndarray, np.ndarray]:
    """A portrait with photographed lesions at random places of its even skin, and their x and y."""
    skin = cv2.erode(outline_portrait(image).skin.view(np.uint8), np.ones((STAMP_PX, STAMP_PX), np.uint8))
    free = np.argwhere(skin[::STAMP_PX, ::STAMP_PX]) * STAMP_PX
    places = rng.permutation(free[(free >= STAMP_PX).all(1) & (free < len(image) - STAMP_PX).all(1)])[:STAMPS]
    painted = image / np.float32(255)
    for top, left in places - STAMP_PX // 2:
        diameter_px = rng.uniform(*STAMP_MM) / PORTRAIT_MM_PER_PIXEL
        gain, _ = stamps[rng.integers(len(stamps))].placed(rng, diameter_px, STAMP_PX)
        painted[top : top + STAMP_PX, left : left + STAMP_PX] *= gain
    return to_bytes(painted), places[:, ::-1]


def on_painted_portraits(data: Path, split: str, config: Config) -> Iterator[Figure]:
    """The same front views, with no scale given."""
    rng = np.random.default_rng(0)
    stamps = read_photographs(data / "lesions", split).stamps
    hits: dict[bool, list[bool]] = {False: [], True: []}
    for path, dark in listed_portraits(data / "faces", split):
        if path.with_suffix(".txt").is_file():
            painted, places = _with_lesions(rng, read_image(path), stamps)
            hits[dark].extend(_boxed(find_in_photograph(painted, config), places, STAMP_PX))
    for dark, skin in ((True, "dark"), (False, "other")):
        yield f"Portraits: composited lesions found on {skin} skin", float(np.mean(hits[dark])), len(hits[dark])


def on_guessed_scales(faces: Path, split: str, config: Config) -> Iterator[Figure]:
    """All views of one person were taken from one distance."""
    people = groupby(listed_portraits(faces, split), lambda portrait: portrait[0].parent)
    guesses = [[guess_mm_per_pixel(read_image(path), config) for path, _ in views] for _, views in people]
    ratios = [max(own) / min(own) for own in guesses]
    yield "Portraits: a person's largest guessed scale over the smallest, median", float(np.median(ratios)), len(ratios)
    yield "The same, at worst", max(ratios), len(ratios)


def main(split: str, model: Path) -> None:
    data = Path(program.DATA.value)
    config = replace(DEFAULT, model=model)
    figures = [
        *on_crops(data / "clinic", split, config),
        *on_tiles(data / "clinic", split, config),
        *on_photographs(data / "photos", config),
        *on_portraits(data / "faces", split, config),
        *on_painted_portraits(data, split, config),
        *on_guessed_scales(data / "faces", split, config),
    ]
    program.publish([{"Figure": name, "Value": float(value), "Of": int(count)} for name, value, count in figures])


if __name__ == "__main__":
    SPLIT = flags.DEFINE_enum("split", "test", ("val", "test"), "The part of the data to measure.")
    MODEL = flags.DEFINE_string("model", str(DEFAULT.model), "The detector.")
    program.run(lambda: main(SPLIT.value, Path(MODEL.value)))
