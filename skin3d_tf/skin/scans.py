"""A scan's or a photograph's file, with what follows from it worked out as it is needed."""

import threading
from enum import Enum
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.body.floor import off_the_floor
from skin3d_tf.body.room import person_in_room
from skin3d_tf.config import DETECTOR_MM_PER_PIXEL
from skin3d_tf.rulers.reading import Ruler, read_ruler
from skin3d_tf.skin.atlas import Atlas, Sheet
from skin3d_tf.skin.images import opened, read_image
from skin3d_tf.skin.light_surface import LightSurface
from skin3d_tf.skin.metadata import stated_mm_per_pixel
from skin3d_tf.skin.textures import load_sheets, texture_sources
from skin3d_tf.skin.unwrap import sheet_from_colours
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.identity import digest, digest_of
from tf_meshcnn.app.running.lazy import lazy
from tf_meshcnn.mesh.clean import clean
from tf_meshcnn.mesh.core import Mesh, components, unit
from tf_meshcnn.mesh.files import read_scan
from tf_meshcnn.mesh.units import MM_PER_UNIT, likely_units

# The square root of the skin's area: least, usual and most.
WHOLE_BODY_MM = (850, 1340, 2000)
PART_MM = (80, 500, 1500)
# The same, between which units that a person gives are believed: from an infant, or from a fingertip.
LEAST_BODY_MM = 450
LEAST_PART_MM = 10
MOST_MM = 3000
PINHOLE_MM = 12.0  # the width up to which a hole hides no lesion
NEAR_HOLE_MM = 8.0  # within this of a wider one, a lesion may lie in it, given how far a fit can be off
OFF_SURFACE_MM = 25.0
# How deep under the surface skin is fused into a contact: at any rate, and where that surface faces the other way.
BURIED_MM = 12.0
BURIED_FACING_MM = 4.0
COARSEST_COLOURS_MM = 4.0
USUAL_PHOTOGRAPH_MM = 750.0  # the long side of a photograph of a trunk


def parse_units(units: str) -> float:
    """Millimetres per unit, from a unit's name or the number itself."""
    try:
        value = MM_PER_UNIT.get(units.lower()) or float(units)
    except ValueError:
        value = 0
    if not 0 < value < np.inf:
        raise InputError(f"give one of {', '.join(MM_PER_UNIT)}, or the millimetres in one unit", "--units")
    return value


class BodyScan:
    """Reading checks the mesh, and that its textures exist. Without `need_texture`, missing ones are ignored."""

    def __init__(
        self, path: Path, texture: Path | None = None, flip_v: bool | None = None, *, need_texture: bool = True
    ) -> None:
        self.path = path
        self.texture = texture
        self.flip_v = flip_v
        self.scan = read_scan(path)
        self._need_texture = need_texture
        self._coloured = self.scan.colours is not None and np.ptp(self.scan.colours, axis=0).any()
        self._atlas: dict[float, Atlas | None] = {}
        self._decoding = threading.Lock()
        with about(path):
            self.sources = self._checked_sources()
        self.files = [path, *self.scan.companions, *(source for source in self.sources if isinstance(source, Path))]

    def _checked_sources(self) -> list[Path | bytes]:
        sources = [source for source, _ in texture_sources(self.scan, self.texture)]
        if missing := [source for source in sources if isinstance(source, Path) and not source.is_file()]:
            if self._need_texture or self.texture:
                raise InputError(f"its texture needs {missing[0]}, which is missing; put it there or give --texture")
            sources = []
        for source in sources:
            with opened(source):
                pass
        if self._need_texture and not sources and not self._coloured:
            raise InputError("it has no texture and no vertex colours; give --texture, or its lesions with --lesions")
        return sources

    @lazy
    def shape_identity(self) -> str:
        """Of the mesh's own file, on which points lie."""
        return digest(self.path)

    @lazy
    def identity(self) -> str:
        """Of the mesh with its textures."""
        return digest_of(self.shape_identity, [digest(path) for path in self.files[1:]], self.flip_v)

    @lazy
    def _person(self) -> tuple[Mesh, np.ndarray | None]:
        """The body and, if it was scanned with its room, the mask of its faces in the file."""
        welded, in_file = clean(self.scan.mesh)
        person = person_in_room(welded)
        if person is None:
            return off_the_floor(welded).lean(), None
        own = np.isin(np.arange(len(self.scan.mesh.faces)), in_file[person])
        return off_the_floor(welded.subset(person)).lean(), own

    @property
    def body(self) -> Mesh:
        return self._person[0]

    @lazy
    def _vertex_normals(self) -> np.ndarray:
        return self.body.lean().vertex_normals

    @lazy
    def _rim(self) -> np.ndarray:
        return self.body.lean().rim

    @lazy
    def surface(self) -> LightSurface:
        return LightSurface(self.body)

    def guess_units(self, whole_body: bool) -> str:
        """An adult's skin area settles the units. A part's does not, so the units that scanners write come first.

        A whole body that fits no unit, as photogrammetry leaves it, is given the usual area.
        """
        size = float(np.sqrt(self.body.areas.sum()))
        possible = likely_units(size, *(WHOLE_BODY_MM if whole_body else PART_MM))
        if not possible and whole_body:
            return f"{WHOLE_BODY_MM[1] / size:.4g}"
        if not possible:
            raise InputError(f"its area of {size**2:.3g} square units fits no usual unit; give --units")
        return next((name for name in possible if name in ("m", "mm")), possible[0])

    def check_units(self, units: str, whole_body: bool) -> None:
        """Refuse given units that no person's skin fits."""
        size_mm = float(np.sqrt(self.body.areas.sum())) * parse_units(units)
        if not (LEAST_BODY_MM if whole_body else LEAST_PART_MM) <= size_mm <= MOST_MM:
            length_mm = np.ptp(self.body.vertices, axis=0).max() * parse_units(units)
            raise InputError(f"--units={units} would make it {length_mm:,.4g} mm long; give others, or leave them out")

    def atlas(self, mm_per_unit: float) -> Atlas | None:
        """None for a scan without colour, or with vertex colours too far apart to show a lesion."""
        with self._decoding:
            if mm_per_unit not in self._atlas:
                self._atlas[mm_per_unit] = self._new_atlas(mm_per_unit)
        return self._atlas[mm_per_unit]

    def _new_atlas(self, mm_per_unit: float) -> Atlas | None:
        mesh = self.scan.mesh
        own = self._person[1]
        sheets = load_sheets(self.scan, self.texture, self.flip_v) if self.sources else []
        if own is not None:  # the room is neither searched nor asked for the size of a texel
            kept = ((sheet, own[sheet.faces]) for sheet in sheets)
            sheets = [Sheet(sheet.image, sheet.faces[on], sheet.corners[on]) for sheet, on in kept if on.any()]
        if not sheets and self._coloured and self.scan.colours is not None:
            faces = np.arange(len(mesh.faces)) if own is None else np.flatnonzero(own)
            spacing_mm = mm_per_unit * np.sqrt(2 * mesh.areas[faces].mean())
            if spacing_mm <= COARSEST_COLOURS_MM:
                skin = Mesh(mesh.vertices, mesh.faces[faces])
                sheet = sheet_from_colours(skin, self.scan.colours, DETECTOR_MM_PER_PIXEL / mm_per_unit)
                sheets = [Sheet(sheet.image, faces, sheet.corners)]
            elif self._need_texture:
                raise InputError(f"its vertex colours are {spacing_mm:.0f} mm apart, too far to show lesions")
        return Atlas(mesh, sheets) if sheets else None

    def release(self) -> None:
        """Free what only a search of the textures needs."""
        for atlas in filter(None, self._atlas.values()):
            for sheet in atlas.sheets:
                sheet.release()

    def normals(self, points: np.ndarray) -> np.ndarray:
        hits = self.surface.closest(points)
        return unit(self.body.interpolate(self._vertex_normals, hits.faces, hits.weights))

    def _hole_edges_mm(self, mm_per_unit: float) -> np.ndarray:
        """Points along the rims that are wider than a pinhole."""
        rim = self._rim
        starts, ends = self.body.vertices[rim.T] * mm_per_unit
        loop = components(rim, len(self.body.vertices))[rim[:, 0]]
        wide = np.bincount(loop, np.linalg.norm(starts - ends, axis=1))[loop] > np.pi * PINHOLE_MM
        return np.linspace(starts[wide], ends[wide], 5).reshape(-1, 3)

    def shows(self, points: np.ndarray, normals: np.ndarray, mm_per_unit: float) -> np.ndarray:
        """Whether the scan has skin at points where it is expected: not a hole or its edge, nor a fused contact."""
        hits = self.surface.closest(points)
        gaps_mm = hits.distances * mm_per_unit
        own = self.body.face_normals[hits.faces]
        beneath = ((points - hits.points) * own).sum(1) < 0
        buried = beneath & (gaps_mm > np.where((own * normals).sum(1) < 0, BURIED_FACING_MM, BURIED_MM))
        from_holes_mm = cKDTree(self._hole_edges_mm(mm_per_unit)).query(hits.points * mm_per_unit)[0]
        return (gaps_mm < OFF_SURFACE_MM) & ~buried & (from_holes_mm > NEAR_HOLE_MM)


class ScaleFrom(Enum):
    """Where a photograph's scale is from. The first that there is counts."""

    PERSON = "given"
    FILE = "stated in the file"
    RULER = "read from a ruler"
    OVERLAP = "carried over from a picture of the same skin"
    NOWHERE = "unknown"


class Photograph:
    """An ordinary photograph, as it is shown. Opening checks its header. `mm_per_pixel` is what a person gives."""

    def __init__(self, path: Path, mm_per_pixel: float | None = None) -> None:
        self.path = path
        self._given = mm_per_pixel
        self.files = [path]
        self._reduced: dict[int, np.ndarray] = {}
        with about(path), opened(path):
            self.identity = self.shape_identity = digest(path)
        self._stated = stated_mm_per_pixel(path)

    @lazy
    def image(self) -> np.ndarray:
        return read_image(self.path, upright=True)

    @lazy
    def ruler(self) -> Ruler | None:
        """None if the scale is given. Beside the one that the file states, only a ruler that contradicts it counts."""
        ruler = None if self._given else read_ruler(self.image)
        return ruler if ruler and (not self._stated or ruler.contradicts(self._stated)) else None

    @property
    def scale_from(self) -> ScaleFrom:
        if self._given:
            return ScaleFrom.PERSON
        if bool(self._stated) == bool(self.ruler):  # of two that disagree, either may be the wrong one
            return ScaleFrom.NOWHERE
        return ScaleFrom.RULER if self.ruler else ScaleFrom.FILE

    @property
    def mm_per_pixel(self) -> float | None:
        if self.scale_from is ScaleFrom.NOWHERE:
            return None
        return self.ruler.mm_per_pixel if self.ruler else self._given or self._stated

    def reduced(self, factor: int) -> np.ndarray:
        """The image in cells of `factor` pixels a side, without the last ones that are not whole."""
        if factor not in self._reduced:
            height, width = np.array(self.image.shape[:2]) // factor
            cells = self.image[: height * factor, : width * factor]
            self._reduced[factor] = cv2.resize(cells, (width, height), interpolation=cv2.INTER_AREA)
        return self._reduced[factor]


Capture = BodyScan | Photograph
