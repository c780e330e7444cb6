"""Wavefront OBJ with its MTL. General readers split or reorder vertices, and results must match the user's file."""

import os
import re
from array import array
from collections import defaultdict
from pathlib import Path, PureWindowsPath

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.scan import MAX_FACES, Material, Scan, check_count, fans, unit_colours

MAP_OPTIONS = re.compile(r"^(-[a-z]+(\s+(on|off|[-+.\d]+)(?=\s))+\s+)+")


def find_beside(folder: Path, written: str) -> Path:
    """The file that an OBJ or MTL names, allowing for another machine's folders, backslashes and letter case."""
    parts = PureWindowsPath(written.strip().strip('"')).parts
    for skip in range(len(parts)):
        path = folder
        for part in parts[skip:]:
            names = sorted(os.listdir(path)) if path.is_dir() else []
            path /= part if part in names else next((n for n in names if n.casefold() == part.casefold()), part)
        if path.is_file():
            return path
    return folder / (parts[-1] if parts else "")


def _images(library: Path) -> dict[str, Path]:
    images, name = {}, ""
    for line in library.read_text("utf-8-sig", "surrogateescape").splitlines():
        key, value = [*line.split(None, 1), "", ""][:2]
        if key.lower() == "newmtl":
            name = value.strip()
        elif key.lower() == "map_kd":
            images[name] = find_beside(library.parent, MAP_OPTIONS.sub("", value))
    return images


def _corners(lines: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each polygon's size, and (corners, 2) vertex and UV indices as written; 0 stands for no UV."""
    shapes = defaultdict(list)
    for row, line in enumerate(lines):
        shapes[len(line.split()), line.count("/")].append(row)
    sizes = np.zeros(len(lines), np.int64)
    for (size, _), rows in shapes.items():
        sizes[rows] = size
    corners, starts = np.zeros((sizes.sum(), 2), np.int64), np.cumsum(sizes) - sizes
    for (size, slashes), rows in shapes.items():
        if not size or slashes % size:
            raise InputError(f"the face 'f {lines[rows[0]][:40]}' is cut short or damaged")
        numbers = np.loadtxt((lines[row].replace("//", "/0/").replace("/", " ") for row in rows), np.int64, ndmin=2)
        numbers = numbers.reshape(len(rows) * size, -1)[:, :2]
        corners[(starts[rows][:, None] + np.arange(size)).ravel(), : numbers.shape[1]] = numbers
    return sizes, corners


def read(path: Path) -> Scan:
    positions: list[str] = []
    coordinates: list[str] = []
    polygons: list[str] = []
    libraries, used, material = [], {"": 0}, 0
    context = array("q")  # per polygon: the vertices and UVs so far, which negative indices count from; its material
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for line in file:
            while line.endswith("\\\n"):
                line = line[:-2] + " " + next(file, "")
            key, _, value = line.strip().replace("\t", " ").partition(" ")
            if key == "f":
                polygons.append(value.partition("#")[0])
                context.extend((len(positions), len(coordinates), material))
                if len(polygons) > MAX_FACES:
                    check_count(len(polygons), "faces")
            elif key == "v":
                positions.append(value or "?")
            elif key == "vt":
                coordinates.append(value or "?")
            elif key == "usemtl":
                material = used.setdefault(value.strip(), len(used))
            elif key == "mtllib":
                whole = find_beside(path.parent, value)
                libraries += [whole] if whole.is_file() else [find_beside(path.parent, name) for name in value.split()]
    if not polygons or not positions:
        raise InputError("the file has no faces; it is not an OBJ mesh, or it is a point cloud")

    coloured = all(len(row.partition("#")[0].split()) >= 6 for row in positions)
    table = np.loadtxt(positions, ndmin=2, usecols=range(6 if coloured else 3))
    sizes, written = _corners(polygons)
    corners, polygon = fans(sizes)
    state = np.array(context).reshape(-1, 3)
    index = np.where(written < 0, written + np.repeat(state[:, :2], sizes, axis=0), written - 1)[corners]
    uv = None
    if coordinates:
        if index[..., 1].max() >= len(coordinates) or index[..., 1].min() < -1:
            raise InputError("a face uses a texture coordinate that the file does not have")
        listed = np.loadtxt(coordinates, ndmin=2, usecols=(0, 1)) * [1, -1] + [0, 1]
        uv = np.vstack([listed, [np.nan, np.nan]])[index[..., 1]]

    found = [library for library in libraries if library.is_file()]
    images = {name: image for library in found for name, image in _images(library).items()}
    # Without its MTL, a material's image is reported as that missing file. A lone image needs no `usemtl`.
    fallback = libraries[0] if libraries and not found else None
    if len(images) == 1 and not images.keys() & used.keys():
        fallback = next(iter(images.values()))
    return Scan(
        Mesh(table[:, :3], index[..., 0]),
        colours=unit_colours(table[:, 3:]) if coloured else None,
        uv=uv,
        face_materials=state[polygon, 2],
        materials=tuple(Material(name, images.get(name, fallback)) for name in used),
        companions=tuple(found),
    )


def _rows(pattern: str, table: np.ndarray) -> str:
    return pattern * len(table) % tuple(table.ravel().tolist())


def write(path: Path, scan: Scan) -> None:
    """Also writes an MTL where the scan has UVs. The materials' images must be files beside `path`."""
    mesh = scan.mesh
    table = mesh.vertices if scan.colours is None else np.c_[mesh.vertices, scan.colours]
    with path.open("w", encoding="utf-8") as file:
        if scan.uv is not None:
            file.write(f"mtllib {path.stem}.mtl\n")
        file.write(_rows("v" + " %.9g" * table.shape[1] + "\n", table))
        if scan.uv is None:
            file.write(_rows("f %d %d %d\n", mesh.faces + 1))
            return
        listed, index = np.unique(np.nan_to_num(scan.uv).reshape(-1, 2) @ [1, 1j], return_inverse=True)
        file.write(_rows("vt %.7f %.7f\n", np.c_[listed.real, 1 - listed.imag]))
        corners = np.stack([mesh.faces, index.reshape(-1, 3)], 2) + 1
        materials = np.zeros(len(corners), int) if scan.face_materials is None else scan.face_materials
        starts = np.flatnonzero(np.diff(materials, prepend=materials[0] - 1))
        for start, run in zip(starts, np.split(corners, starts[1:])):
            file.write(f"usemtl material{materials[start]}\n" + _rows("f %d/%d %d/%d %d/%d\n", run))
    library = [
        f"newmtl material{k}\nKd 1 1 1\n" + (f"map_Kd {entry.image.name}\n" if isinstance(entry.image, Path) else "")
        for k, entry in enumerate(scan.materials)
    ]
    path.with_suffix(".mtl").write_text("".join(library), "utf-8")
