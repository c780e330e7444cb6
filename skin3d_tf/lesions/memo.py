"""Results of slow steps, kept in the output folder so that adding a visit does not repeat them."""

import base64
import io
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from skin3d_tf.lesions.lesion import Crop, Lesion
from tf_meshcnn import __version__
from tf_meshcnn.app.identity import digest_of

FOLDER = "cache"
KEY_DIGITS = 24
ARRAY = ".npy"  # the one name in a JSON object that stands for an array


def _key(inputs: object) -> bytes:
    return digest_of(__version__, inputs)[:KEY_DIGITS].encode()


def _plain(value: np.ndarray | np.generic) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    np.save(content := io.BytesIO(), value)
    return {ARRAY: base64.b64encode(content.getvalue()).decode()}


def _with_arrays(entry: dict[str, Any]) -> Any:
    return np.load(io.BytesIO(base64.b64decode(entry[ARRAY]))) if ARRAY in entry else entry


class Memo:
    """JSON values and arrays, by the digest of all that they depend on. A missing or damaged one is worked out again.

    `earlier` is a result folder whose values may be taken over. Inputs are plain values, as JSON has them. A step's
    file has a line for each value, after its key, so that one which is taken over is written back as it was read.
    """

    def __init__(self, earlier: Path | None = None) -> None:
        self._earlier = earlier
        self._stored: dict[str, dict[bytes, bytes]] = {}
        self._used: dict[str, dict[bytes, bytes]] = {}

    def _texts(self, step: str) -> dict[bytes, bytes]:
        if step not in self._stored:
            lines = []
            if self._earlier:
                with suppress(OSError):
                    lines = (self._earlier / FOLDER / f"{step}.txt").read_bytes().split(b"\n")
            self._stored.setdefault(step, {line[:KEY_DIGITS]: line[KEY_DIGITS + 1 :] for line in lines})
        return self._stored[step]

    def each(self, step: str, inputs: Sequence[object], compute: Callable[[list[int]], Sequence[Any]]) -> list[Any]:
        """A value for each of `inputs`. `compute` is given the indices of those that are not known yet."""
        texts = self._texts(step)
        keys = [_key(own) for own in inputs]
        values = {}
        for key in keys:
            with suppress(KeyError, ValueError, EOFError):
                values[key] = json.loads(texts[key], object_hook=_with_arrays)
        if missing := [index for index, key in enumerate(keys) if key not in values]:
            for index, value in zip(missing, compute(missing)):
                values[keys[index]] = value
                texts[keys[index]] = json.dumps(value, default=_plain).encode()
        self._used.setdefault(step, {}).update({key: texts[key] for key in keys})
        return [values[key] for key in keys]

    def get(self, step: str, inputs: object, compute: Callable[[], Any]) -> Any:
        return self.each(step, [inputs], lambda _: [compute()])[0]

    def lesions(self, step: str, inputs: object, compute: Callable[[], list[Lesion]]) -> list[Lesion]:
        rows = self.get(step, inputs, lambda: [vars(one) | {"crop": one.crop and vars(one.crop)} for one in compute()])
        return [Lesion(**row | {"crop": row["crop"] and Crop(**row["crop"])}) for row in rows]

    def write(self, out: Path) -> None:
        """Keep the values that this run used, in `out`."""
        (out / FOLDER).mkdir()
        for step, texts in self._used.items():
            (out / FOLDER / f"{step}.txt").write_bytes(b"".join(b"%s %s\n" % entry for entry in texts.items()))
