"""Run a converted model with LiteRT, which loads in a fiftieth of TensorFlow's time.

A shipped model has its conversions beside its weights. Any other is converted at its first use, which needs
TensorFlow, and kept in the user's cache folder.
"""

import contextlib
import hashlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
import platformdirs
from ai_edge_litert.interpreter import Interpreter

from tf_meshcnn import __version__
from tf_meshcnn.app.identity import model_identity
from tf_meshcnn.app.running.quiet import native_logs_hidden
from tf_meshcnn.app.stored import replace_file

CHECKSUM_BYTES = 32  # a SHA-256 ends each file, so that a damaged one is converted again and never run
_LOADING = threading.Lock()
_MODELS: "WeakSet[LiteModel]" = WeakSet()


class LiteModel:
    """Named arrays in, named arrays out. Any number of threads may call it at once.

    `threads` is how many each call may use.
    """

    def __init__(self, flatbuffer: bytes, threads: int = 1) -> None:
        self._flatbuffer = flatbuffer
        self._threads = threads
        self._idle: list[Any] = []  # an interpreter serves one call at a time
        _MODELS.add(self)

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        try:
            runner = self._idle.pop()
        except IndexError:
            runner = self._new_runner()
        outputs = runner(**inputs)
        self._idle.append(runner)
        return outputs

    def _new_runner(self) -> Any:
        with native_logs_hidden():
            interpreter = Interpreter(model_content=self._flatbuffer, num_threads=self._threads)
            interpreter.allocate_tensors()
        return interpreter.get_signature_runner()


def rest() -> None:
    """Free the memory of the interpreters that are idle. A model's next call makes a new one."""
    with _LOADING:
        for model in _MODELS:
            model._idle.clear()


def _file_name(model: Path, name: str) -> str:
    return f"{name}-{model_identity(model)[:16]}.tflite"


def _read(path: Path) -> bytes | None:
    content = path.read_bytes() if path.is_file() else b""
    flatbuffer, checksum = content[:-CHECKSUM_BYTES], content[-CHECKSUM_BYTES:]
    return flatbuffer if hashlib.sha256(flatbuffer).digest() == checksum else None


def _write(path: Path, flatbuffer: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, flatbuffer + hashlib.sha256(flatbuffer).digest())


def load(model: Path, name: str, convert: Callable[[], bytes], threads: int = 1) -> LiteModel:
    """One conversion of a model.

    Args:
        model: The model's folder.
        name: Tells its conversions apart. It must hold whatever they depend on besides the weights.
        convert: Makes the flatbuffer, and is called only if none is kept.
        threads: As for `LiteModel`.
    """
    file_name = _file_name(model, name)
    cached = platformdirs.user_cache_path("surface-scans", appauthor=False, version=__version__) / file_name
    with _LOADING:
        flatbuffer = _read(model / file_name) or _read(cached)
        if not flatbuffer:
            flatbuffer = convert()
            with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
                _write(cached, flatbuffer)
        return LiteModel(flatbuffer, threads)


def ship(model: Path, name: str, flatbuffer: bytes) -> None:
    """Put a conversion beside the model's weights, in place of those of earlier weights."""
    for stale in model.glob(f"{name}-{'?' * 16}.tflite"):
        stale.unlink()
    _write(model / _file_name(model, name), flatbuffer)
