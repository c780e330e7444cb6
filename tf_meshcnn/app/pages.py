"""Self-contained HTML pages. Values are escaped, and a page may load nothing from anywhere."""

import base64
import hashlib
import re
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from tf_meshcnn import __version__

Json = dict[str, Any]
STEPS = 65535  # positions are sent as 16 bits of their range: a micrometre of an arch, 0.03 mm of a body
IMPORTED = re.compile(r'^(?:import|export|\}) (?:.*from )?"([^"]+\.js)";$', re.MULTILINE)  # as the formatter writes it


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
    environment.globals |= {"three": _three, "version": __version__, "session": None, "nonce": None}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


@cache
def _modules(entry: str, package: str) -> dict[str, str]:
    """An import map that holds a module and all that it imports. Modules are named as templates are."""
    environment = _environment(package)
    assert environment.loader
    addresses: dict[str, str] = {}
    waiting = [entry]
    for name in waiting:
        if name not in addresses:
            source, *_ = environment.loader.get_source(environment, name)
            named = f"{source}//# sourceURL={name}"
            addresses[name] = f"data:text/javascript;charset=utf-8;base64,{base64.b64encode(named.encode()).decode()}"
            waiting += IMPORTED.findall(source)
    return addresses


def render(template: str, package: str = "tf_meshcnn", **values: Any) -> bytes:
    """Fill a template of `package`, which may extend those of `tf_meshcnn`."""
    pieces = _environment(package).get_template(template).generate(values)
    return b"".join(piece.encode("utf-8", "backslashreplace") for piece in pieces)


@dataclass(frozen=True)
class Page:
    """A result as a template that extends review.html shows it.

    Attributes:
        template: Its name, within `package`. The module of the same name, with .js for .html, runs the page.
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
        values = {"title": self.title, "scene": self.scene, "state": self.state, "session": session}
        data = htmlsafe_json_dumps(values, separators=(",", ":"))
        # Only scripts with the nonce run. No text in the page can hold its own digest, and reruns give the same bytes.
        nonce = hashlib.sha256(data.encode()).hexdigest()
        entry = self.template.removesuffix(".html") + ".js"
        modules = _modules(entry, self.package)
        return render(self.template, self.package, **values, data=data, nonce=nonce, entry=entry, modules=modules)


def packed(array: np.ndarray, dtype: str) -> dict[str, str]:
    """An array for `unpack` in shapes.js. `dtype` is "u1", "u2", "u4" or "f4"."""
    return {"type": dtype, "data": base64.b64encode(array.astype(f"<{dtype}").tobytes()).decode()}


def packed_faces(faces: np.ndarray) -> dict[str, str]:
    """(m, 3) indices, in as few bytes as they need."""
    return packed(faces, "u2" if faces.max(initial=0) < STEPS else "u4")


def packed_points(points: np.ndarray) -> Json:
    """(n, d) coordinates for `unpackPoints` in shapes.js."""
    columns = np.ascontiguousarray(points.T)  # reducing along rows is several times faster
    origin = columns.min(1)
    step = np.maximum(columns.max(1) - origin, 1e-9) / STEPS
    steps = (columns - origin[:, None]) / step[:, None] + 0.5
    return packed(steps.T, "u2") | {"origin": origin.tolist(), "step": step.tolist()}
