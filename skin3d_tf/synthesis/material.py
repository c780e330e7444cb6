"""The real pictures from which training images are made, read from their folders."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from skin3d_tf.skin import images
from skin3d_tf.synthesis.backdrops import Backdrop, holds_portraits, read_portraits
from skin3d_tf.synthesis.crops import Crop, Tile, outline_crop, outline_tile
from skin3d_tf.synthesis.stamps import Photographs, read_photographs
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.identity import digest_of
from tf_meshcnn.app.inputs import find_files
from tf_meshcnn.app.reading.tables import read_table
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.learning.splits import SPLIT_NAMES, split_patients

# Each table of crops, with its columns for the name, the patient and malignancy. The second is SLICE-3D's own.
CROP_TABLES = {
    "crops.csv": ("name", "patient", "malignant"),
    "train-metadata.csv": ("isic_id", "patient_id", "target"),
}
TILE_TABLE = "tiles.csv"
MOST_CROPS = 10_000  # of a split, which take 0.6 GB
MALIGNANT_COPIES = 3  # they are the fewest, the least like moles, and the worst to miss


@dataclass(frozen=True)
class Material:
    """`photos` come from close-ups with masks. `pictures` have no lesion, and are used as clutter."""

    photos: Photographs
    crops: list[Crop] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)
    pictures: list[np.ndarray] = field(default_factory=list)
    portraits: list[Backdrop] = field(default_factory=list)


@dataclass(frozen=True)
class Listed:
    path: Path
    malignant: bool


def holds_close_ups(folder: Path) -> bool:
    return (folder / "index.csv").is_file() and any(folder.glob("*_mask.png"))


def holds_material(folder: Path) -> bool:
    """Whether `folder` holds lesions to composite, and not annotated images."""
    return holds_close_ups(folder) or any((folder / name).is_file() for name in CROP_TABLES)


def _listed(table_path: Path, columns: Sequence[str], split: str) -> Iterator[Listed]:
    """The images of one split, found by name anywhere beside or below the table."""
    if not table_path.is_file():
        return
    name, patient, malignant = columns
    table = read_table(table_path, [name])
    paths = {path.stem: path for path in table_path.parent.rglob("*") if path.suffix.lower() in images.SUFFIXES}
    given = [SPLIT_NAMES.get(row.get("split", "").lower()) for row in table.rows]
    patients = [f"{own or ''}/{row.get(patient) or row[name]}" for row, own in zip(table.rows, given)]
    splits = split_patients(zip(patients, given))
    for index, row in enumerate(table.rows):
        if row[name] not in paths:
            raise table.error(index, f"no image is named {row[name]}; add it, or delete the row")
        if (given[index] or splits[patients[index]]) == split:
            yield Listed(paths[row[name]], row.get(malignant) == "1")


def listed_crops(folder: Path, split: str) -> list[Listed]:
    """Up to `MOST_CROPS`. Of more, the malignant ones are kept, and the rest chosen by their names alone."""
    crops = [crop for name, columns in CROP_TABLES.items() for crop in _listed(folder / name, columns, split)]
    if len(crops) > MOST_CROPS:
        crops.sort(key=lambda crop: (not crop.malignant, digest_of(crop.path.stem)))
    return crops[:MOST_CROPS]


def listed_tiles(folder: Path, split: str) -> list[Path]:
    return [tile.path for tile in _listed(folder / TILE_TABLE, CROP_TABLES["crops.csv"], split)]


def read_material(folders: Sequence[Path], split: str, backgrounds: Path | None = None) -> Material:
    """Read and label one split.

    Args:
        folders: each holds portraits, close-ups with masks, or crops that are centred on a lesion and perhaps tiles.
        split: "train", "val" or "test".
        backgrounds: a folder of pictures without lesions.

    Raises:
        InputError: if a folder holds none of these, or the split has no lesion.
    """
    material = Material(Photographs([], [], []))
    for folder in folders:
        if holds_portraits(folder):
            material.portraits.extend(read_portraits(folder, split))
            continue
        if not holds_material(folder):
            raise InputError(f"it has no index.csv with masks, and no {' or '.join(CROP_TABLES)}", folder)
        if holds_close_ups(folder):
            photos = read_photographs(folder, split)
            material.photos.stamps.extend(photos.stamps)
            material.photos.tones.extend(photos.tones)
            material.photos.textures.extend(photos.textures)
            material.photos.whole.extend(photos.whole)
        for listed in progress(listed_crops(folder, split), "crops"):
            crop = outline_crop(images.read_image(listed.path), malignant=listed.malignant)
            if crop.shows_skin:
                material.crops.extend([crop] * (MALIGNANT_COPIES if listed.malignant else 1))
        tiles = (outline_tile(images.read_image(path)) for path in listed_tiles(folder, split))
        material.tiles.extend(tile for tile in tiles if tile.skin.mean() > 0.1)
    if not material.crops and not material.photos.stamps:
        raise InputError(f"no usable lesion is in the '{split}' split", folders[0])
    if backgrounds:
        material.pictures.extend(images.read_image(path) for path in find_files([backgrounds], images.SUFFIXES))
    return material
