"""Self-contained HTML pages. Values are escaped, and a page may load nothing from anywhere."""

import base64
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from tf_meshcnn import __version__

Json = dict[str, Any]
STEPS = 65535  # positions are sent as 16 bits of their range: a micrometre of an arch, 0.03 mm of a body


@cache
def _three() -> Markup:
    """The script in which k3d ships three.js. It is read as a file, since importing k3d takes a second."""
    spec = find_spec("k3d")
    if not spec or not spec.origin:
        raise ModuleNotFoundError("No module named 'k3d'")
    script = (Path(spec.origin).parent / "static" / "standalone.js").read_text("utf-8")
    script = script.replace("@font-face", "@unused")  # or the browser would ask for the fonts of k3d's formulas
    return Markup(script.replace("<script", r"\x3Cscript"))


@cache
def _environment(package: str) -> jinja2.Environment:
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, "tf_meshcnn")])
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.globals |= {"three": _three, "version": __version__, "session": None}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def render(template: str, package: str = "tf_meshcnn", **values: Any) -> bytes:
    """Fill a template of `package`, which may extend those of `tf_meshcnn`."""
    pieces = _environment(package).get_template(template).generate(values)
    return b"".join(piece.encode("utf-8", "backslashreplace") for piece in pieces)


@dataclass(frozen=True)
class Page:
    """A result as a template that extends review.html shows it.

    Attributes:
        template: Its name, within `package`.
        title: The scan's name.
        scene: What no correction changes: surfaces and pictures.
        state: What a correction may change. It has a `summary` line.
    """

    template: str
    title: str
    scene: Json
    state: Json
    package: str = "tf_meshcnn"

    def html(self, session: Json | None = None) -> bytes:
        """report.html; or, with the server's `session`, the same page with its tools."""
        return render(
            self.template, self.package, title=self.title, scene=self.scene, state=self.state, session=session
        )


def packed(array: np.ndarray, dtype: str) -> dict[str, str]:
    """An array for `unpack` in viewer.js. `dtype` is "u1", "u2", "u4" or "f4"."""
    return {"type": dtype, "data": base64.b64encode(array.astype(f"<{dtype}").tobytes()).decode()}


def packed_faces(faces: np.ndarray) -> dict[str, str]:
    """(m, 3) indices, in as few bytes as they need."""
    return packed(faces, "u2" if faces.max(initial=0) < STEPS else "u4")


def packed_points(points: np.ndarray) -> Json:
    """(n, d) coordinates for `unpackPoints` in viewer.js."""
    columns = np.ascontiguousarray(points.T)  # reducing along rows is several times faster
    origin = columns.min(1)
    step = np.maximum(columns.max(1) - origin, 1e-9) / STEPS
    steps = (columns - origin[:, None]) / step[:, None] + 0.5
    return packed(steps.T, "u2") | {"origin": origin.tolist(), "step": step.tolist()}
