"""Stanford PLY, text or binary."""

import re
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElementParseError

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.scan import LABEL_NAMES, Material, Scan, check_count, fans, unit_colours

CORNER_LISTS = ("vertex_indices", "vertex_index")


def _column(table: np.ndarray, names: tuple[str, ...]) -> np.ndarray | None:
    return next((np.array(table[name]) for name in table.dtype.names or () if name.lower() in names), None)


def _load(path: Path) -> PlyData:
    with path.open("rb") as file:
        header = file.read(1 << 16).partition(b"end_header")[0]
    for name, count in re.findall(rb"(?m)^\s*element\s+(\S+)\s+(-?\d+)", header):
        check_count(int(count), "faces" if name == b"face" else "vertices", room=path.stat().st_size)
    try:  # lists of a known length are mapped at once; polygons are read one by one
        return PlyData.read(str(path), known_list_len={"face": dict.fromkeys(CORNER_LISTS, 3) | {"texcoord": 6}})
    except PlyElementParseError:
        return PlyData.read(str(path))


def read(path: Path) -> Scan:
    data = _load(path)
    lists = _column(data["face"].data, CORNER_LISTS) if "face" in data else None
    if lists is None or not len(lists):
        raise InputError("the file has no faces; a point cloud has to be meshed first")
    vertex, face = data["vertex"].data, data["face"].data
    corners, polygon = fans(np.full(len(lists), 3) if lists.ndim == 2 else np.array([len(row) for row in lists]))
    faces = (lists.ravel() if lists.ndim == 2 else np.concatenate(list(lists))).astype(np.int64)[corners]
    channels = [_column(vertex, (name, f"diffuse_{name}")) for name in ("red", "green", "blue")]
    colours = [channel for channel in channels if channel is not None]
    labels = _column(face, LABEL_NAMES)

    uv, u, v = None, _column(vertex, ("s", "u", "texture_u")), _column(vertex, ("t", "v", "texture_v"))
    if (per_corner := _column(face, ("texcoord",))) is not None:
        uv = np.concatenate(list(per_corner)).reshape(-1, 2)[corners] * [1, -1] + [0, 1]
    elif u is not None and v is not None:
        uv = np.c_[u, 1 - v][faces]
    images = [line.split(None, 1)[1] for line in data.comments if line.lower().startswith("texturefile ")]
    numbers = _column(face, ("texnumber",))
    return Scan(
        Mesh(np.stack([vertex[axis] for axis in "xyz"], 1).astype(float), faces),
        colours=unit_colours(np.stack(colours, 1)) if len(colours) == 3 else None,
        vertex_labels=_column(vertex, LABEL_NAMES),
        face_labels=None if labels is None else labels[polygon],
        uv=uv,
        face_materials=None if numbers is None else numbers[polygon].astype(int),
        materials=tuple(Material(name, path.parent / name) for name in images),
    )


def write(path: Path, scan: Scan) -> None:
    """Binary PLY with the scan's colours and labels. Positions are doubles only where floats would change them."""
    mesh = scan.mesh
    exact = (mesh.vertices.astype("f4") == mesh.vertices).all()
    vertex = [(axis, "float" if exact else "double", mesh.vertices[:, k]) for k, axis in enumerate("xyz")]
    face = [("size", "uchar", np.array(3)), *((f"corner{k}", "int", mesh.faces[:, k]) for k in range(3))]
    if scan.colours is not None:
        vertex += [(c, "uchar", np.rint(255 * scan.colours[:, k])) for k, c in enumerate(("red", "green", "blue"))]
    for columns, labels in ((vertex, scan.vertex_labels), (face, scan.face_labels)):
        if labels is not None:
            columns.append(("label", "int", labels))
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(mesh.vertices)}"]
    header += [f"property {kind} {name}" for name, kind, _ in vertex]
    header += [f"element face {len(mesh.faces)}", "property list uchar int vertex_indices"]
    header += [f"property {kind} {name}" for name, kind, _ in face[4:]]
    # plyfile writes lists row by row, which takes seconds on a full scan.
    types = {"float": "<f4", "double": "<f8", "int": "<i4", "uchar": "u1"}
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        for columns, count in ((vertex, len(mesh.vertices)), (face, len(mesh.faces))):
            table = np.empty(count, [(name, types[kind]) for name, kind, _ in columns])
            for name, _, values in columns:
                table[name] = values
            file.write(table.tobytes())
