"""Stanford PLY, text or binary."""

import io
import re
import warnings
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElementParseError

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.reading.text import decode_text
from tf_meshcnn.mesh.colours import spread_to_vertices, unit_colours
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.formats import slicer
from tf_meshcnn.mesh.formats.beside import find_beside
from tf_meshcnn.mesh.formats.limits import DAMAGED, NO_FACES, check_corners, check_count
from tf_meshcnn.mesh.formats.polygons import strips, triangulate
from tf_meshcnn.mesh.scan import LABEL_NAMES, Material, Scan

MAX_HEADER_BYTES = 1 << 20
CORNER_LISTS = ("vertex_indices", "vertex_index")
TRIANGLE_LISTS = {"face": dict.fromkeys(CORNER_LISTS, 3) | {"texcoord": 6}}
CHANNELS = ("red", "green", "blue")
TYPES = {"float": "<f4", "double": "<f8", "int": "<i4", "uchar": "u1"}
ASCII_ONLY = bytes(range(128)) + b"?" * 128
warnings.filterwarnings("ignore", "loadtxt: input contained no data", module="plyfile")  # an empty list is sound


class _AsciiHeader(io.BufferedReader):
    """A file whose header reads as ASCII, as plyfile needs, while its body can still be mapped."""

    def __init__(self, path: Path, header: bytes) -> None:
        super().__init__(io.FileIO(path))
        self.header_end = len(header)
        self.seek(header.index(b"ply"))

    def read(self, size: int | None = -1, /) -> bytes:
        if self.tell() < self.header_end:
            return super().read(size).translate(ASCII_ONLY)
        self.read = super().read  # type: ignore[method-assign]  # the body may take millions of small reads
        return self.read(size)


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        header, end, _ = file.read(MAX_HEADER_BYTES).partition(b"end_header")
    if not end or b"ply" not in header[:8]:
        raise InputError(f"the file has no PLY header; {DAMAGED}")
    for name, count in re.findall(rb"[\r\n]\s*element\s+(\S+)\s+(-?\d+)", header):
        check_count(int(count), "faces" if name == b"face" else "vertices", room=path.stat().st_size)
    return header


def _load(path: Path, header: bytes) -> PlyData:
    try:  # lists of a known length are mapped at once; polygons are read one by one
        with _AsciiHeader(path, header) as file:
            return PlyData.read(file, known_list_len=TRIANGLE_LISTS)
    except PlyElementParseError:
        with _AsciiHeader(path, header) as file:
            return PlyData.read(file)


def _column(table: np.ndarray, names: tuple[str, ...]) -> np.ndarray | None:
    return next((np.array(table[name]) for name in table.dtype.names or () if name.lower() in names), None)


def _flat(lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A list property's values in one row, and each list's length."""
    if lists.ndim == 2:
        return lists.ravel(), np.full(len(lists), lists.shape[1])
    return np.concatenate(list(lists)), np.array([len(row) for row in lists])


def _colours(table: np.ndarray) -> np.ndarray | None:
    channels = [_column(table, (name, name[0], f"diffuse_{name}")) for name in CHANNELS]
    found = [channel for channel in channels if channel is not None]
    return unit_colours(np.stack(found, 1)) if len(found) == 3 else None


def _strip_faces(data: PlyData) -> np.ndarray:
    """The triangles of a `tristrips` element, in whose lists -1 begins a new strip."""
    lists = _column(data["tristrips"].data, CORNER_LISTS) if "tristrips" in data else None
    if lists is None or not len(lists):
        raise InputError(NO_FACES)
    marked = np.concatenate([np.append(row.astype(np.int64), -1) for row in lists])
    corners = marked[marked != -1]
    sizes = np.diff(np.flatnonzero(marked == -1), prepend=-1) - 1
    return corners[strips(corners, sizes)[0]]


def _vertex_uv(vertex: np.ndarray, faces: np.ndarray) -> np.ndarray | None:
    u = _column(vertex, ("s", "u", "texture_u", "texture_s"))
    v = _column(vertex, ("t", "v", "texture_v", "texture_t"))
    return None if u is None or v is None else np.c_[u, 1 - v.astype(float)][faces]


def _corner_uv(face: np.ndarray, sizes: np.ndarray, places: np.ndarray) -> np.ndarray | None:
    """From MeshLab's `texcoord`, which is empty for a face without a texture."""
    lists = _column(face, ("texcoord",))
    if lists is None:
        return None
    values, lengths = _flat(lists)
    mapped = lengths == 2 * sizes
    uv = np.full((sizes.sum(), 2), np.nan)
    uv[np.repeat(mapped, sizes)] = values[np.repeat(mapped, lengths)].reshape(-1, 2)
    return (uv * [1, -1] + [0, 1])[places]


def _materials(path: Path, header: bytes) -> tuple[Material, ...]:
    lines = re.findall(rb"(?i)[\r\n]\s*comment\s+TextureFile[ \t]+([^\r\n]+)", header)
    names = decode_text(b"\n".join(lines)).splitlines() if lines else []
    return tuple(Material(name, find_beside(path.parent, name)) for name in names)


def read(path: Path) -> Scan:
    header = _header(path)
    data = _load(path, header)
    vertex = data["vertex"].data
    vertices = np.stack([vertex[axis] for axis in "xyz"], 1).astype(float)
    colours = _colours(vertex)
    vertex_labels = _column(vertex, LABEL_NAMES)
    materials = _materials(path, header)
    lists = _column(data["face"].data, CORNER_LISTS) if "face" in data else None
    if lists is None or not len(lists):
        faces = _strip_faces(data)
        check_corners(faces, len(vertices))
        return Scan(Mesh(vertices, faces), colours, vertex_labels, uv=_vertex_uv(vertex, faces), materials=materials)

    face = data["face"].data
    corners, sizes = _flat(lists)
    corners = corners.astype(np.int64)
    places, polygon = triangulate(vertices, corners, sizes)
    mesh = Mesh(vertices, corners[places])
    if colours is None and (face_colours := _colours(face)) is not None:
        colours = spread_to_vertices(mesh, face_colours[polygon])
    labels = _column(face, LABEL_NAMES)
    images = _column(face, ("texnumber",))
    uv = _corner_uv(face, sizes, places)
    return Scan(
        mesh,
        colours=colours,
        vertex_labels=vertex_labels,
        face_labels=None if labels is None else labels[polygon],
        uv=_vertex_uv(vertex, mesh.faces) if uv is None else uv,
        face_materials=None if images is None else images[polygon].astype(int),
        materials=materials,
    )


def _packed(columns: list[tuple[str, str, np.ndarray]], count: int) -> bytes:
    """plyfile writes lists row by row, which takes seconds on a full scan."""
    table = np.empty(count, [(name, TYPES[kind]) for name, kind, _ in columns])
    for name, _, values in columns:
        table[name] = values
    return table.tobytes()


def write(path: Path, scan: Scan) -> None:
    """Binary PLY with the scan's colours and labels. Positions are doubles only where floats would change them."""
    mesh = scan.mesh
    exact = (mesh.vertices.astype("f4") == mesh.vertices).all()
    vertex = [(axis, "float" if exact else "double", mesh.vertices[:, k]) for k, axis in enumerate("xyz")]
    if scan.colours is not None:
        vertex += [(name, "uchar", np.rint(255 * scan.colours[:, k])) for k, name in enumerate(CHANNELS)]
    if scan.vertex_labels is not None:
        vertex.append(("label", "int", scan.vertex_labels))
    corners = [("size", "uchar", np.array(3)), *((f"corner{k}", "int", mesh.faces[:, k]) for k in range(3))]
    face = [] if scan.face_labels is None else [("label", "int", scan.face_labels)]

    header = ["ply", "format binary_little_endian 1.0", slicer.declaration(scan.space, "comment {}")]
    header += [f"element vertex {len(mesh.vertices)}", *(f"property {kind} {name}" for name, kind, _ in vertex)]
    header += [f"element face {len(mesh.faces)}", "property list uchar int vertex_indices"]
    header += [*(f"property {kind} {name}" for name, kind, _ in face), "end_header"]
    with path.open("wb") as file:
        file.write("".join(f"{line}\n" for line in header if line).encode())
        file.write(_packed(vertex, len(mesh.vertices)))
        file.write(_packed(corners + face, len(mesh.faces)))
