"""VTK's XML PolyData: text, inline base64 or appended data, plain or compressed with zlib."""

import base64
import zlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.scan import LABEL_NAMES, Scan, check_count, fans

MAX_CORNERS_PER_FACE = 64


class _Arrays:
    """Decodes the DataArray elements of one file."""

    def __init__(self, data: bytes) -> None:
        head, found, tail = data.partition(b"<AppendedData")
        tag, _, appended = tail.partition(b">")
        self.appended, self.raw = memoryview(appended)[appended.find(b"_") + 1 :], b"raw" in tag
        self.root = ElementTree.fromstring(head + b"</VTKFile>" if found else head)
        self.order = ">" if self.root.get("byte_order") == "BigEndian" else "<"
        self.word = self._type(self.root.get("header_type", "UInt32"))
        self.compressor = self.root.get("compressor")
        if self.compressor not in (None, "", "vtkZLibDataCompressor"):
            raise InputError(f"{self.compressor} is not supported; save it with zlib or no compression")

    def _type(self, name: str) -> np.dtype:
        return np.dtype(name.lower()).newbyteorder(">" if self.order == ">" else "<")

    def _payload(self, source: memoryview, raw: bool, most: int) -> bytes:
        def span(size: int) -> int:
            return size if raw else -(-size // 3) * 4

        def take(start: int, size: int) -> bytes:
            piece = source[start : start + span(size)]
            return bytes(piece) if raw else base64.b64decode(piece)[:size]

        word = self.word.itemsize
        first = int(np.frombuffer(take(0, word), self.word)[0])
        if not self.compressor:  # the length and the data are encoded together, or the length is padded apart
            apart = not raw and source[span(word) - 1 : span(word)] == b"="
            return take(span(word), first) if apart else take(0, word + first)[word:]
        header = np.frombuffer(take(0, (3 + first) * word), self.word).tolist()
        packed, start, blocks = take(span(len(header) * word), sum(header[3:])), 0, []
        for size in header[3:]:
            blocks.append(zlib.decompressobj().decompress(packed[start : start + size], most + 1))
            start, most = start + size, most - len(blocks[-1])
            if most < 0:
                raise InputError("an array is longer than its header claims")
        return b"".join(blocks)

    def read(self, element: ElementTree.Element | None, most: int) -> np.ndarray:
        """The values of one DataArray, of which there may be `most`."""
        if element is None:
            raise InputError("the file has no polygons")
        kind, form = self._type(element.attrib["type"]), element.get("format")
        if form == "ascii":
            return np.array((element.text or "").split(), float).astype(kind)
        if form == "appended":
            source, raw = self.appended[int(element.attrib["offset"]) :], self.raw
        else:
            source, raw = memoryview("".join((element.text or "").split()).encode()), False
        return np.frombuffer(self._payload(source, raw, most * kind.itemsize), kind)

    def labels(self, piece: ElementTree.Element, section: str, count: int) -> np.ndarray | None:
        for element in piece.iterfind(f"{section}/DataArray"):
            if element.get("Name", "").lower() in LABEL_NAMES:
                return self.read(element, count).reshape(count)
        return None


def read(path: Path) -> Scan:
    arrays = _Arrays(path.read_bytes())
    pieces = arrays.root.findall("PolyData/Piece")
    if len(pieces) != 1:
        raise InputError(f"the file has {len(pieces)} PolyData pieces, and one is needed")
    piece = pieces[0]
    points, verts, lines, polygons, strips = (
        int(piece.get(f"NumberOf{name}", 0)) for name in ("Points", "Verts", "Lines", "Polys", "Strips")
    )
    check_count(points, "vertices")
    check_count(polygons, "faces")
    if strips or not polygons:
        raise InputError("the file has triangle strips or no faces; save it as polygons")
    vertices = arrays.read(piece.find("Points/DataArray"), 3 * points).reshape(points, 3).astype(float)
    ends = arrays.read(piece.find("Polys/DataArray[@Name='offsets']"), polygons).reshape(polygons).astype(np.int64)
    listed = arrays.read(piece.find("Polys/DataArray[@Name='connectivity']"), MAX_CORNERS_PER_FACE * polygons)
    check_count(int(ends.max()), "corners", room=len(listed))
    corners, polygon = fans(np.diff(ends, prepend=0))
    cell_labels = arrays.labels(piece, "CellData", verts + lines + polygons)
    return Scan(
        Mesh(vertices, listed.astype(np.int64)[corners]),
        vertex_labels=arrays.labels(piece, "PointData", points),
        face_labels=None if cell_labels is None else cell_labels[verts + lines + polygon],
    )
