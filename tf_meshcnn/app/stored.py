"""Versioned folders: models and datasets."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from tf_meshcnn.app.errors import InputError, parsing

FORMAT = 1
MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"


def replace_file(path: Path, content: bytes) -> None:
    """Write so that `path` holds either its old content or all of the new."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_manifest(folder: Path, kind: str, content: dict[str, Any]) -> None:
    replace_file(folder / MANIFEST, json.dumps({"kind": kind, "format": FORMAT} | content, indent=1).encode())


def read_manifest(folder: Path, kind: str) -> dict[str, Any]:
    """The manifest of a folder that must be a `kind`, such as "teeth model"."""
    if not (folder / MANIFEST).is_file():
        raise InputError(f"not a {kind}: " + (f"it has no {MANIFEST}" if folder.is_dir() else "no such folder"), folder)
    with parsing(folder / MANIFEST, "manifest"):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["kind"] != kind:
            raise InputError(f"this is a {manifest['kind']}, and a {kind} is needed", folder)
        if manifest["format"] > FORMAT:
            raise InputError(f"its format {manifest['format']} is newer than this release reads; upgrade", folder)
    return manifest


def save_model(folder: Path, kind: str, weights: Sequence[np.ndarray], settings: dict[str, Any]) -> None:
    """Weights are stored by their place in the Keras model, as safetensors, which run no code when loaded."""
    folder.mkdir(parents=True, exist_ok=True)
    replace_file(folder / WEIGHTS, save({f"{k:04d}": np.array(array, order="C") for k, array in enumerate(weights)}))
    write_manifest(folder, kind, settings)


def load_weights(folder: Path, model: Any) -> None:
    """Fill a built Keras model."""
    with parsing(folder / WEIGHTS, "weights file for this network"):
        model.set_weights([array for _, array in sorted(load_file(folder / WEIGHTS).items())])
