"""Results of slow steps, kept in the output folder so that adding a visit does not repeat them."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from skin3d_tf.lesions.lesion import Crop, Lesion
from tf_meshcnn import __version__

FOLDER = "cache"


class Memo:
    """JSON values under the digest of all that they depend on. A missing or damaged one is worked out again."""

    def __init__(self, earlier: Path | None = None) -> None:
        self._earlier, self._used = earlier, dict[str, str]()
        self.computed: list[str] = []

    def get(self, step: str, inputs: object, compute: Callable[[], Any]) -> Any:
        name = f"{step}-{hashlib.sha256(repr((__version__, inputs)).encode()).hexdigest()[:24]}.json"
        try:
            text = (
                self._used.get(name) or (self._earlier / FOLDER / name).read_text()
                if self._earlier
                else self._used[name]
            )
            value = json.loads(text)
        except (OSError, KeyError, ValueError):
            text = json.dumps(compute())
            value = json.loads(text)
            self.computed.append(step)
        self._used[name] = text
        return value

    def lesions(self, step: str, inputs: object, compute: Callable[[], list[Lesion]]) -> list[Lesion]:
        rows = self.get(step, inputs, lambda: [asdict(lesion) for lesion in compute()])
        return [Lesion(**row | {"crop": row["crop"] and Crop(**row["crop"])}) for row in rows]

    def write(self, out: Path) -> None:
        (out / FOLDER).mkdir()
        for name, text in self._used.items():
            (out / FOLDER / name).write_text(text)
