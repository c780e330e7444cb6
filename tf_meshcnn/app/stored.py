"""Versioned folders: models and datasets."""

import json
import os
import secrets
import shutil
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors.numpy import load_file, save

from tf_meshcnn.app.errors import InputError, parsing

FORMAT = 2
MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"

Network = TypeVar("Network")


def replace_file(path: Path, content: bytes) -> None:
    """Write so that `path` holds either its old content or all of the new, and keeps its permissions."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_format(found: int, newest: int, path: Path | None = None) -> None:
    """Raise `InputError` if a later release wrote something."""
    if found > newest:
        raise InputError(f"its format {found} is newer than this release reads; upgrade", path)


def write_manifest(folder: Path, kind: str, content: dict[str, Any]) -> None:
    replace_file(folder / MANIFEST, json.dumps({"kind": kind, "format": FORMAT} | content, indent=1).encode())


def kind_of(folder: Path) -> str | None:
    """What a folder's manifest says it is, or None if it has none."""
    if not (folder / MANIFEST).is_file():
        return None
    with parsing(folder / MANIFEST, "manifest"):
        return json.loads((folder / MANIFEST).read_bytes())["kind"]


def read_manifest(folder: Path, kind: str) -> dict[str, Any]:
    """The manifest of a folder that must be a `kind`, such as "teeth model"."""
    if not (folder / MANIFEST).is_file():
        raise InputError(f"not a {kind}: " + (f"it has no {MANIFEST}" if folder.is_dir() else "no such folder"), folder)
    with parsing(folder / MANIFEST, "manifest"):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["kind"] != kind:
            raise InputError(f"this is a {manifest['kind']}, and a {kind} is needed", folder)
        check_format(manifest["format"], FORMAT, folder)
    return manifest


def named_variables(model: Any) -> dict[str, Any]:
    """A built Keras model's variables, each under the shortest path of attributes that leads to it."""
    from tf_meshcnn.app.running.runtime import tf

    paths = {id(model): ""}
    visited = [model]  # keeps each alive, so that no id is used twice
    waiting = deque([model])
    while waiting:
        parent = waiting.popleft()
        for name, child in tf.train.TrackableView.children(parent).items():
            if id(child) not in paths and not isinstance(parent, tf.Variable):
                paths[id(child)] = f"{paths[id(parent)]}/{name}".lstrip("/")
                waiting.append(child)
                visited.append(child)
    return {paths[id(variable)]: variable for variable in model.weights}


def tensors_of(model: Any) -> dict[str, np.ndarray]:
    """Reading a distributed model is a collective, so every worker must call this together."""
    return dict(zip(named_variables(model), model.get_weights()))


def save_model(folder: Path, kind: str, tensors: Mapping[str, np.ndarray], settings: dict[str, Any]) -> None:
    """Tensors are stored as safetensors, which run no code when loaded. `settings` go into the manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    replace_file(folder / WEIGHTS, save({name: np.array(array, order="C") for name, array in tensors.items()}))
    write_manifest(folder, kind, settings)


def load_network(folder: Path, kind: str, build: Callable[..., Network]) -> Network:
    """The trained model in `folder`, which `build` makes from its manifest's architecture."""
    manifest = read_manifest(folder, kind)
    with parsing(folder, kind):
        network = build(**manifest["architecture"])
    load_weights(folder, network)
    return network


def load_weights(folder: Path, model: Any) -> None:
    """Fill a built Keras model. Format 1 numbered its tensors by their place in the model."""
    with parsing(folder / WEIGHTS, "weights file for this network"):
        tensors = load_file(folder / WEIGHTS)
        names = sorted(tensors) if all(map(str.isdigit, tensors)) else list(named_variables(model))
        if odd := set(names) ^ set(tensors):
            raise InputError(f"these weights are for another network; they differ in {min(odd)}")
        model.set_weights([tensors[name] for name in names])
