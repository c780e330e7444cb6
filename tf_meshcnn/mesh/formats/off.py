"""Geomview OFF, as text."""

import re
from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.scan import Scan, check_count, fans, unit_colours


def read(path: Path) -> Scan:
    text = re.sub(r"#.*", "", path.read_text("utf-8-sig", "replace"))
    header = re.match(r"\s*((?:ST)?C?N?)OFF\s*(\d+)\s+(\d+)[^\n]*\n", text)
    if not header:
        raise InputError("the file does not begin with an OFF header")
    lines = [line for line in text[header.end() :].splitlines() if line.strip()]
    vertex_count, face_count = int(header[2]), int(header[3])
    check_count(vertex_count, "vertices", room=len(lines))
    check_count(face_count, "faces", room=len(lines) - vertex_count)
    if not vertex_count or not face_count:
        raise InputError("the file has no faces")
    table = np.loadtxt(lines[:vertex_count], ndmin=2)
    sizes, corners = list[int](), list[int]()
    for line in lines[vertex_count : vertex_count + face_count]:
        size, *rest = line.split()
        if not 0 <= int(size) <= len(rest):
            raise InputError(f"the face '{line[:40]}' is cut short")
        sizes.append(int(size))
        corners.extend(map(int, rest[: int(size)]))
    colours = unit_colours(table[:, 6 if "N" in header[1] else 3 :][:, :3]) if "C" in header[1] else None
    return Scan(Mesh(table[:, [0, 1, 2]], np.array(corners, np.int64)[fans(np.array(sizes))[0]]), colours=colours)
