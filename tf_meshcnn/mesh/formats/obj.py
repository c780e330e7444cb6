"""Wavefront OBJ. General readers split or reorder vertices, and results must match the user's file."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.reading.text import decode_text
from tf_meshcnn.mesh.colours import unit_colours
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.formats import mtl, slicer
from tf_meshcnn.mesh.formats.beside import find_beside
from tf_meshcnn.mesh.formats.limits import DAMAGED, NO_FACES, check_count
from tf_meshcnn.mesh.formats.polygons import triangulate
from tf_meshcnn.mesh.formats.rows import Rows, format_rows, line_ends, words_per_line
from tf_meshcnn.mesh.scan import Material, Scan

MAX_TILES = 1000  # ten columns of a hundred rows


class _Statements:
    """The lines of a file, found by their keyword."""

    def __init__(self, path: Path) -> None:
        text = b"\n" + decode_text(path.read_bytes()).encode() + b"\n"
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        text = text.replace(b"\t", b" ")
        if b"\n " in text:
            text = re.sub(rb"\n +", b"\n", text)
        if b"\\\n" in text:  # it continues a line of numbers; elsewhere it ends the name of a Windows folder
            text = re.sub(rb"\n[vf](?:[^\n#]*\\\n)+", lambda found: found[0].replace(b"\\\n", b" "), text)
        self.text = text
        self.codes = np.frombuffer(text, np.uint8)
        ends = line_ends(text)
        self.starts = ends[:-1] + 1
        self.ends = ends[1:]

    def lines(self, keyword: str) -> np.ndarray:
        """The numbers of the lines that begin with `keyword`."""
        lines = np.flatnonzero(self.codes[self.starts] == ord(keyword[0]))
        for place, letter in enumerate(keyword[1:] + " ", 1):
            lines = lines[self.codes[self.starts[lines] + place] == ord(letter)]
        return lines

    def words(self, keyword: str) -> list[str]:
        """What follows the keyword on each of its lines."""
        spans = ((self.starts[line] + len(keyword), self.ends[line]) for line in self.lines(keyword))
        return [self.text[start:end].decode().strip() for start, end in spans]

    def numbers(self, keyword: str) -> bytes:
        """As `words`, but as one text without comments."""
        lines = self.lines(keyword)
        firsts = self.starts[lines[np.diff(lines, prepend=-2) > 1]]
        lasts = self.ends[lines[np.diff(lines, append=len(self.starts) + 1) > 1]]
        text = b"\n" + b"".join(self.text[first : last + 1] for first, last in zip(firsts.tolist(), lasts.tolist()))
        text = text.replace(b"\n" + keyword.encode(), b"\n" + b" " * len(keyword))[1:]
        return re.sub(rb"#.*", b"", text) if b"#" in text else text


def _colours(statements: _Statements, rows: Rows) -> np.ndarray | None:
    """From the three numbers after a position, or from ZBrush's comments: mask, red, green and blue in hexadecimal."""
    if (rows.sizes >= 6).any():
        listed = rows.columns(3, 3, fill=0)
        return np.where(rows.sizes[:, None] >= 6, unit_colours(listed), 1.0)
    painted = "".join(statements.words("#MRGB"))
    if len(painted) == 8 * len(rows.sizes):
        return np.frombuffer(bytes.fromhex(painted), np.uint8).reshape(-1, 4)[:, 1:] / 255
    return None


def _polygons(statements: _Statements) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each polygon's size, and each corner's vertex and texture coordinate, from zero. No coordinate gives -1."""
    text = statements.numbers("f")
    sizes = words_per_line(text)
    rows = Rows.parse(text.replace(b"//", b"/0/").replace(b"/", b" "), int)
    widths, spare = np.divmod(rows.sizes, np.maximum(sizes, 1))
    if spare.any():
        raise InputError(f"the corners of face {np.argmax(spare > 0) + 1} are not written alike; {DAMAGED}")
    widths = np.repeat(widths, sizes)
    places = np.cumsum(widths) - widths
    written = {"v": rows.values[places], "vt": np.where(widths > 1, rows.values[places + (widths > 1)], 0)}
    for keyword, indices in written.items():
        if (indices < 0).any():  # these count back from the last one so far
            so_far = np.searchsorted(statements.lines(keyword), statements.lines("f"))
            written[keyword] = np.where(indices < 0, indices + np.repeat(so_far, sizes) + 1, indices)
    return sizes, written["v"] - 1, written["vt"] - 1


def _texture_coordinates(statements: _Statements, indices: np.ndarray) -> np.ndarray | None:
    """(m, 3, 2), with v upwards as in the file."""
    listed = Rows.parse(statements.numbers("vt")).columns(0, 2, fill=0)
    if not len(listed):
        return None
    if indices.max() >= len(listed) or indices.min() < -1:
        raise InputError(f"a face uses a texture coordinate that the file does not have; {DAMAGED}")
    return np.vstack([listed, [np.nan, np.nan]]).take(indices, axis=0)


def _libraries(statements: _Statements, path: Path) -> list[Path]:
    """The MTL files, which may not exist. A line may name several, or one with spaces in its name."""
    libraries = []
    for written in dict.fromkeys(statements.words("mtllib")):
        whole = find_beside(path.parent, written)
        parts = [find_beside(path.parent, name) for name in written.split()]
        renamed = find_beside(path.parent, path.stem + ".mtl")  # along with the OBJ
        choices = ([whole], parts, [renamed])
        libraries += next((choice for choice in choices if any(file.is_file() for file in choice)), [whole])
    return libraries


def _material_names(statements: _Statements) -> tuple[list[str], np.ndarray]:
    """The names in order of first use, and each polygon's. The first, "", is for those before any `usemtl`."""
    used = ["", *map(mtl.material_name, statements.words("usemtl"))]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(used))}
    in_force = np.searchsorted(statements.lines("usemtl"), statements.lines("f"))
    return list(numbers), np.array([numbers[name] for name in used])[in_force]


def _colour_maps(names: list[str], libraries: list[Path]) -> list[mtl.ColourMap | None]:
    found = [library for library in libraries if library.is_file()]
    maps = {name: colour_map for library in found for name, colour_map in mtl.read(library).items()}
    if libraries and not found:  # the missing library is then reported in place of its images
        return [mtl.ColourMap(libraries[0].parent, libraries[0].name)] * len(names)
    if len(maps) == 1 and not maps.keys() & set(names):  # a lone image needs no `usemtl`
        return [*maps.values()] * len(names)
    return [maps.get(name) for name in names]


def _lay_textures(
    names: list[str], maps: list[mtl.ColourMap | None], uv: np.ndarray, owners: np.ndarray
) -> tuple[Material, ...]:
    """Place each image on its faces, changing `uv` and `owners`. A UDIM tile becomes a material of its own."""
    materials = [entry.material(name) if entry else Material(name, None) for name, entry in zip(names, maps)]
    for index, entry in enumerate(maps):
        if entry is None or entry.is_plain:
            continue
        faces = np.flatnonzero((owners == index) & np.isfinite(uv).all((1, 2)))
        uv[faces] = uv[faces] * entry.scale + entry.offset
        tiles, tile_of = np.unique(np.floor(uv[faces].mean(1)).astype(int), axis=0, return_inverse=True)
        if len(tiles) <= MAX_TILES and entry.is_tiled(tiles):
            uv[faces] -= tiles[tile_of.ravel(), None]
            owners[faces] = len(materials) + tile_of.ravel()
            materials += [entry.tile(column, row).material(names[index]) for column, row in tiles.tolist()]
    return tuple(materials)


def read(path: Path) -> Scan:
    statements = _Statements(path)
    polygon_count = len(statements.lines("f"))
    check_count(polygon_count, "faces")
    if not polygon_count:
        raise InputError(NO_FACES)
    rows = Rows.parse(statements.numbers("v"))
    vertices = rows.columns(0, 3)
    sizes, corners, uv_indices = _polygons(statements)
    places, polygon = triangulate(vertices, corners, sizes)

    uv = _texture_coordinates(statements, uv_indices[places])
    names, owners = _material_names(statements)
    owners = owners[polygon]
    libraries = _libraries(statements, path)
    materials: tuple[Material, ...] = ()
    if uv is not None:
        materials = _lay_textures(names, _colour_maps(names, libraries), uv, owners)
        uv[..., 1] = 1 - uv[..., 1]
    return Scan(
        Mesh(vertices, corners[places]),
        colours=_colours(statements, rows),
        uv=uv,
        face_materials=owners if materials else None,
        materials=materials,
        companions=tuple(library for library in libraries if library.is_file()),
    )


def _textured_faces(scan: Scan, uv: np.ndarray) -> Iterator[str]:
    pairs = np.nan_to_num(uv).astype(np.float32, order="C").view(np.uint64)  # one key for u and v sorts fastest
    keys, index = np.unique(pairs.ravel(), return_inverse=True)
    listed = keys.view(np.float32).reshape(-1, 2).astype(float) * [1, -1] + [0, 1]
    corners = np.stack([scan.mesh.faces, index.reshape(-1, 3)], 2) + 1
    owners = np.zeros(len(corners), int) if scan.face_materials is None else scan.face_materials
    starts = np.flatnonzero(np.diff(owners, prepend=owners[0] - 1))
    yield from format_rows("vt %.7f %.7f\n", listed)
    for start, run in zip(starts, np.split(corners, starts[1:])):
        yield f"usemtl material{owners[start]}\n"
        yield from format_rows("f %d/%d %d/%d %d/%d\n", run)


def write(path: Path, scan: Scan) -> None:
    """Also writes an MTL where the scan has UVs. The materials' images must be files beside `path`."""
    table = scan.mesh.vertices if scan.colours is None else np.c_[scan.mesh.vertices, scan.colours]
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(slicer.declaration(scan.space, "# {}\n"))
        if scan.uv is not None:
            file.write(f"mtllib {path.stem}.mtl\n")
        file.writelines(format_rows("v" + " %.9g" * table.shape[1] + "\n", table))
        if scan.uv is None:
            file.writelines(format_rows("f %d %d %d\n", scan.mesh.faces + 1))
        else:
            file.writelines(_textured_faces(scan, scan.uv))
            mtl.write(path.with_suffix(".mtl"), scan.materials)
