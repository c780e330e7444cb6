"""What makes two things the same. Records, caches, recipes and corrections all ask here.

A scan is its content, a model is its weights, and a dataset is its records. Names and places do not count.
"""

import hashlib
import json
from functools import lru_cache
from pathlib import Path

from tf_meshcnn import __version__

BLOCK_BYTES = 1 << 20


def digest(path: Path) -> str:
    """The SHA-256 of a file's content."""
    state = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            state.update(block)
    return state.hexdigest()


def digest_of(*values: object) -> str:
    """The SHA-256 of plain values: numbers, text, lists and dictionaries."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


@lru_cache
def _digest_while(path: Path, *unchanged: int) -> str:
    return digest(path)


def model_identity(folder: Path) -> str:
    """A run asks many times, so weights are read again only if their file has been touched."""
    files = [(path.absolute(), path.stat()) for path in sorted(folder.glob("*.safetensors"))]
    return digest_of([_digest_while(path, own.st_ino, own.st_size, own.st_mtime_ns) for path, own in files])


def dataset_identity(folder: Path) -> str:
    """A shard's name is part of it, because that holds its split."""
    return digest_of({path.name: digest(path) for path in folder.glob("*.tfrecord")})


def recipe_of(*values: object) -> str:
    """The digest of all that decides a result's files: this release, and `values` such as a model's identity."""
    return digest_of(__version__, *values)
