"""The materials of a Wavefront OBJ."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tf_meshcnn.app.reading.text import decode_text
from tf_meshcnn.mesh.formats.beside import find_beside
from tf_meshcnn.mesh.scan import Material

# The best first. Some scanners write an unlit texture as the ambient or the emissive map alone.
COLOUR_MAPS = ("map_kd", "map_ka", "map_ke")
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
WORD_OPTIONS = "blendu|blendv|cc|clamp|colorspace|imfchan|type"
OPTION = re.compile(rf"-(?:({WORD_OPTIONS})\s+(\S+)|([a-z]+)((?:\s+{NUMBER}(?=\s)){{1,3}}))\s+", re.I)
TILE_TOKEN = re.compile(r"<udim>|%\(udim\)d|<uvtile>", re.I)
FIRST_TILE = re.compile(r"(?<=[._-])1001(?=[._-][^/\\]*$)")
UDIM_COLUMNS = 10


@dataclass(frozen=True)
class ColourMap:
    """An image as an MTL in `folder` names it. It is sampled at offset + scale * uv, where v runs upwards."""

    folder: Path
    written: str
    offset: tuple[float, ...] = (0.0, 0.0)
    scale: tuple[float, ...] = (1.0, 1.0)
    wrap: str = "repeat"

    @property
    def is_plain(self) -> bool:
        """Whether it is one image, laid on as the texture coordinates say."""
        moved = self.offset != (0, 0) or self.scale != (1, 1)
        return not (moved or TILE_TOKEN.search(self.written) or FIRST_TILE.search(self.written))

    def material(self, name: str) -> Material:
        return Material(name, find_beside(self.folder, self.written), wrap=(self.wrap, self.wrap))

    def tile(self, column: int, row: int) -> "ColourMap":
        """The image of one UDIM tile, counted from zero."""
        token = TILE_TOKEN.search(self.written) or FIRST_TILE.search(self.written)
        assert token
        by_place = token[0].lower() == "<uvtile>"
        number = f"u{column + 1}_v{row + 1}" if by_place else str(1001 + column + UDIM_COLUMNS * row)
        return replace(self, written=self.written[: token.start()] + number + self.written[token.end() :])

    def is_tiled(self, tiles: np.ndarray) -> bool:
        """Whether each of the (k, 2) tiles has its own image. Some tools write the first one's name for them all."""
        if TILE_TOKEN.search(self.written):
            return True
        if not FIRST_TILE.search(self.written):
            return False
        others = (self.tile(column, row) for column, row in tiles.tolist() if column or row)
        return any(find_beside(self.folder, other.written).is_file() for other in others)


def _colour_map(folder: Path, statement: str) -> ColourMap:
    options = {}
    while option := OPTION.match(statement):
        options[(option[1] or option[3]).lower()] = (option[2] or option[4]).lower().split()
        statement = statement[option.end() :]
    if not find_beside(folder, statement).is_file():
        statement = re.sub(r"\s+#.*", "", statement)
    offset = [*options.get("o", []), 0, 0]
    scale = [*options.get("s", []), 1, 1]
    wrap = "clamp" if options.get("clamp") == ["on"] else "repeat"
    return ColourMap(folder, statement, tuple(map(float, offset[:2])), tuple(map(float, scale[:2])), wrap)


def material_name(statement: str) -> str:
    return re.sub(r"\s+#.*", "", statement).strip()


def read(path: Path) -> dict[str, ColourMap]:
    """The materials that have an image, by name."""
    statements: dict[str, dict[str, str]] = {}
    name = ""
    for line in decode_text(path.read_bytes()).splitlines():
        key, value = [*line.split(None, 1), "", ""][:2]
        if key.lower() == "newmtl":
            name = material_name(value)
        elif key.lower() in COLOUR_MAPS and value:
            statements.setdefault(name, {})[key.lower()] = value.strip()
    return {name: _colour_map(path.parent, maps[min(maps, key=COLOUR_MAPS.index)]) for name, maps in statements.items()}


def write(path: Path, materials: tuple[Material, ...]) -> None:
    lines = []
    for index, material in enumerate(materials):
        lines += [f"newmtl material{index}", "Kd 1 1 1"]
        if isinstance(material.image, Path):
            lines.append(f"map_Kd {material.image.name}")
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
