"""STL, text or binary. The format has no shared vertices, so equal corners are welded in order of appearance."""

import re
from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.clean import weld
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.scan import Scan, check_count

HEADER_BYTES = 84
FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read(path: Path) -> Scan:
    with path.open("rb") as file:
        start = file.read(1024)
    count, room = int.from_bytes(start[80:HEADER_BYTES], "little"), (path.stat().st_size - HEADER_BYTES) // 50
    # Binary files may begin with "solid" too, but their face count always has a byte that is not text.
    if re.match(rb"(?is)(\xef\xbb\xbf)?\s*solid.*facet", start) and count > room and b"\0" not in start:
        text = path.read_bytes().lower()
        rows = re.findall(rb"(?m)^\s*vertex\s+(.*)", text)
        if b"endsolid" not in text[-1024:] or len(rows) % 3 or not rows:
            raise InputError("the text STL has no end; it is cut short")
        check_count(len(rows) // 3, "faces")
        corners = np.loadtxt(rows, ndmin=2, usecols=(0, 1, 2))
    else:
        check_count(count, "faces", room=max(room, 0))
        corners = np.fromfile(path, FACET, count, offset=HEADER_BYTES)["corners"].reshape(-1, 3)
    mesh = weld(Mesh(corners, np.arange(len(corners)).reshape(-1, 3)))
    with np.errstate(invalid="ignore"):
        return Scan(mesh.moved(mesh.vertices.astype(float)))


def write(path: Path, scan: Scan) -> None:
    facets = np.zeros(len(scan.mesh.faces), FACET)
    facets["normal"], facets["corners"] = scan.mesh.face_normals, scan.mesh.vertices[scan.mesh.faces]
    path.write_bytes(bytes(80) + len(facets).to_bytes(4, "little") + facets.tobytes())
