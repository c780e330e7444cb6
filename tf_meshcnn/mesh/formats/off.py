"""Geomview OFF, text or binary."""

import re
from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.reading.text import decode_text
from tf_meshcnn.mesh.colours import spread_to_vertices, unit_colours
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.formats.limits import DAMAGED, check_count
from tf_meshcnn.mesh.formats.polygons import triangulate
from tf_meshcnn.mesh.formats.rows import Rows
from tf_meshcnn.mesh.scan import Scan

# The letters before OFF say what follows a vertex's position, and how many numbers that is, in this order.
EXTRAS = {"N": 3, "C": 4, "ST": 2}
BINARY_HEADER = re.compile(rb"\s*((?:ST)?C?N?)OFF[ \t]+BINARY[^\n]*\n")
TEXT_HEADER = re.compile(r"\s*(?:((?:ST)?C?N?)OFF)?\s*(\d+)\s+(\d+)[^\n]*\n")


def _text(text: str) -> tuple[str, Rows, Rows]:
    """The header's letters, the vertices' lines and the faces' lines."""
    text = re.sub(r"#.*", "", text.replace("\r", "\n"))
    header = TEXT_HEADER.match(text)
    if not header:
        raise InputError("the file does not begin with the header of a 3D OFF mesh; export it as PLY or STL")
    rows = Rows.parse(text[header.end() :].encode() + b"\n")
    sizes = rows.sizes[rows.sizes > 0]
    vertex_count = int(header[2])
    face_count = int(header[3])
    check_count(vertex_count, "vertices", room=len(sizes))
    check_count(face_count, "faces", room=len(sizes) - vertex_count)
    vertices = Rows(rows.values, sizes[:vertex_count])
    faces = Rows(rows.values[vertices.sizes.sum() :], sizes[vertex_count:][:face_count])
    return header[1] or "", vertices, faces


def _binary(letters: str, body: bytes) -> tuple[str, Rows, Rows]:
    """As `_text`. Every word is big-endian, and a face ends with a count of colour values and those values."""
    words = np.frombuffer(body, ">i4", len(body) // 4)
    vertex_count, face_count, _ = words[:3].tolist()
    width = 3 + sum(count for letter, count in EXTRAS.items() if letter in letters)
    check_count(vertex_count, "vertices", room=len(words) // width)
    check_count(face_count, "faces", room=(len(words) - width * vertex_count) // 5)
    vertices = Rows(words[3:][: width * vertex_count].view(">f4").astype(float), np.full(vertex_count, width))
    rest = words[3 + width * vertex_count :]
    values: list[float] = []
    sizes = []
    for _ in range(face_count):
        size = max(int(rest[0]), 0)
        colours = max(int(rest[size + 1]), 0)
        values += rest[: size + 1].tolist() + rest[size + 2 :][:colours].view(">f4").tolist()
        sizes.append(size + 1 + colours)
        rest = rest[size + 2 + colours :]
    return letters, vertices, Rows(np.array(values), np.array(sizes, int))


def read(path: Path) -> Scan:
    data = path.read_bytes()
    binary = BINARY_HEADER.match(data)
    letters, points, faces = _binary(binary[1].decode(), data[binary.end() :]) if binary else _text(decode_text(data))
    sizes = faces.values[faces.starts].astype(np.int64)
    if ((sizes < 0) | (sizes >= faces.sizes)).any():
        raise InputError(f"a face lacks some of its corners; {DAMAGED}")
    shifts = faces.starts + 1 - (np.cumsum(sizes) - sizes)
    corners = faces.values[np.arange(sizes.sum()) + np.repeat(shifts, sizes)].astype(np.int64)
    vertices = points.columns(0, 3)
    places, polygon = triangulate(vertices, corners, sizes)
    mesh = Mesh(vertices, corners[places])

    if "C" in letters:
        return Scan(mesh, unit_colours(points.columns(6 if "N" in letters else 3, 3, fill=0)))
    if (faces.sizes >= sizes + 4).all():
        face_colours = unit_colours(faces.values[(faces.starts + sizes)[:, None] + [1, 2, 3]])
        return Scan(mesh, spread_to_vertices(mesh, face_colours[polygon]))
    return Scan(mesh)
