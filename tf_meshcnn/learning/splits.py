"""Divide data into train, val and test, by patient."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation"), "val"
)


def given_split(path: Path, root: Path) -> str | None:
    """The split that a folder between `root` and the file names."""
    return next((SPLIT_NAMES[p.lower()] for p in path.relative_to(root).parts[:-1] if p.lower() in SPLIT_NAMES), None)


def split_patients(given: Iterable[tuple[str, str | None]]) -> dict[str, str]:
    """A split for every patient, from (patient, given split or None) pairs.

    Given splits are kept. Without any, a tenth each goes to validation and test, as in the mesh CNN paper. If none
    is for validation, a tenth of the training patients are. The choice depends on the names alone.
    """
    pairs = list(given)
    known = {patient: split for patient, split in pairs if split}
    splits = {patient: known.get(patient, "train") for patient, _ in pairs}
    pool = sorted((p for p in splits if splits[p] == "train"), key=lambda p: hashlib.sha256(p.encode()).digest())
    if "val" not in splits.values() and len(pool) > 1:
        count = max(1, len(pool) // 10)
        splits |= dict.fromkeys(pool[:count], "val")
        if not known and len(pool) >= 10:
            splits |= dict.fromkeys(pool[count : 2 * count], "test")
    return splits


def splits_of(folder: Path, patients: Mapping[Path, str]) -> dict[Path, str | None]:
    """Each file's split, or None for one that lies outside the split folders, if there are any."""
    given = {path: given_split(path, folder) for path in patients}
    has_folders = any(given.values())
    keys = {path: f"{split or ''}/{patients[path]}" for path, split in given.items() if split or not has_folders}
    splits = split_patients((key, given[path]) for path, key in keys.items())
    return {path: splits[keys[path]] if path in keys else None for path in patients}
