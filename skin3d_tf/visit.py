"""Examine one scan or photograph: fit the body, settle the scale, and find or take its lesions."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from skin3d_tf.annotations.files import is_annotation_file
from skin3d_tf.body.fit import BodyFit, NotABody
from skin3d_tf.body.places import isic_sites, locate, site_names
from skin3d_tf.detection.boxes import centres, sizes
from skin3d_tf.lesions import given
from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.lesions.memo import Memo
from skin3d_tf.lesions.second_look import BOX_MARGIN_MM, USUAL_DIAMETER_MM
from skin3d_tf.rulers.reading import Ruler
from skin3d_tf.skin.inputs import is_picture
from skin3d_tf.skin.scans import USUAL_PHOTOGRAPH_MM, BodyScan, Capture, Photograph, ScaleFrom, parse_units
from skin3d_tf.skin.skins import PhotographedSkin, ScannedSkin, Skin
from skin3d_tf.tracking.register.warp import Sites
from skin3d_tf.tracking.stages import Method
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.identity import digest
from tf_meshcnn.app.running.cores import threads
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.units import MM_PER_UNIT

SMALLEST_MM = 1.5
LARGEST_USUAL = 1.6  # how many times the usual diameter a photograph's median lesion is taken to be, at most
UNSURE_TICKS = " whose longer ticks are out of view, so check that they are millimetres"
ONE_SIDED = 0.3  # the length of the mean normal: 0 if closed, and under 0.15 if the fit's 85% of a body is there


@dataclass(frozen=True)
class Source:
    """A scan or a photograph, and what a person says about it. `lesions` is a table, VIA CSV or COCO JSON."""

    path: Path
    lesions: Path | None = None
    texture: Path | None = None
    units: str | None = None
    flip_v: bool | None = None
    mm_per_pixel: float | None = None

    @property
    def files(self) -> list[Path]:
        return [Path(path) for path in (self.path, self.lesions, self.texture) if path]

    @property
    def is_photograph(self) -> bool:
        return is_picture(Path(self.path))

    def open(self) -> Capture:
        if self.is_photograph:
            return Photograph(Path(self.path), self.mm_per_pixel)
        need_texture = not self.lesions or is_annotation_file(self.lesions)
        return BodyScan(Path(self.path), self.texture, self.flip_v, need_texture=need_texture)


@dataclass(frozen=True, eq=False)
class Visit:
    """One scan or photograph with its lesions.

    Attributes:
        source: Its files.
        units: As `--units` takes them. A part's are a guess unless given, and so is an unscaled photograph's pixel.
        fit: None unless it is a whole body.
        lesions: In the order in which they were listed.
        normals: (k, 3), the lesions'.
        scale_from: Where a photograph's scale is from.
        ruler: What was read of a ruler, if the scale is from one.
    """

    source: Source
    units: str
    fit: BodyFit | None = None
    lesions: list[Lesion] = field(default_factory=list)
    normals: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    scale_from: ScaleFrom = ScaleFrom.NOWHERE
    ruler: Ruler | None = None

    @property
    def mm_per_unit(self) -> float:
        return parse_units(self.units)

    @property
    def scaled(self) -> bool:
        """Whether its millimetres are real ones."""
        return not self.source.is_photograph or self.scale_from is not ScaleFrom.NOWHERE

    @property
    def scale_remark(self) -> str:
        """What a reader should know of where its millimetres come from. Empty if they were given, or are certain."""
        if self.source.is_photograph:
            found = self.scale_from in (ScaleFrom.FILE, ScaleFrom.RULER, ScaleFrom.OVERLAP)
            doubt = UNSURE_TICKS if self.ruler and self.ruler.glimpsed else ""
            return f"{self.mm_per_unit:.3g} mm a pixel, {self.scale_from.value}{doubt}" if found else ""
        if self.source.units or (self.fit and self.units in MM_PER_UNIT):
            return ""
        if self.fit:
            return "its size fits no unit, so all sizes assume an adult's 1.8 square metres of skin (see --units)"
        units = "inches" if self.units == "in" else self.units
        return f"not a whole body, so its units are assumed to be {units} (see --units)"

    @cached_property
    def points(self) -> np.ndarray:
        """(k, 3): the lesions' centres in the scan's frame, or in a photograph's pixels with z = 0."""
        return points_of(self.lesions)

    @property
    def sites(self) -> Sites:
        """The lesions' centres in millimetres."""
        return Sites(self.points * self.mm_per_unit, self.normals)

    @cached_property
    def diameters_mm(self) -> np.ndarray:
        """Rough ones, also for lesions that could not be measured."""
        unmeasured = np.full(len(self.lesions), USUAL_DIAMETER_MM)
        if self.source.is_photograph:
            unmeasured = _sides_px(self.lesions) * self.mm_per_unit - 2 * BOX_MARGIN_MM
        found = [lesion.measures.get("diameter_mm", size) for lesion, size in zip(self.lesions, unmeasured)]
        return np.maximum(found, SMALLEST_MM)

    def skin(self, scan: Capture) -> Skin:
        if isinstance(scan, Photograph):
            return PhotographedSkin(scan, self.mm_per_unit)
        return ScannedSkin(scan, self.mm_per_unit)

    def with_lesions(self, more: list[Lesion], scan: Capture) -> "Visit":
        """With `more` lesions, which get their sites, or a photograph's scale."""
        points = points_of(more)
        normals = self.skin(scan).normals(points * self.mm_per_unit)
        if self.source.is_photograph and self.scaled:
            scale = {"texel_mm": float(f"{self.mm_per_unit:.4g}")}
            more = [replace(one, measures=one.measures | scale) for one in more]
        if self.fit and more:
            places = locate(self.fit.mesh, points, normals)
            sites = site_names(places)
            more = [
                replace(one, site=site, isic_site=term)
                for one, site, term in zip(more, sites, isic_sites(sites, places))
            ]
        return replace(self, lesions=self.lesions + more, normals=np.vstack([self.normals, normals]))


Meanwhile = Callable[[Visit], object]


def points_of(lesions: list[Lesion]) -> np.ndarray:
    points = [lesion.point or [*centres(np.array([lesion.box]))[0], 0] for lesion in lesions]
    return np.array(points, float).reshape(-1, 3)


def _sides_px(lesions: list[Lesion]) -> np.ndarray:
    return np.sqrt(sizes(np.reshape([lesion.box for lesion in lesions], (-1, 4))).prod(1))


def _fit(scan: BodyScan, method: Method, memo: Memo) -> BodyFit | str:
    """The fitted template, or why there is none."""

    def compute() -> dict[str, Any]:
        if np.linalg.norm(scan.body.area_vectors.sum(0)) > ONE_SIDED * scan.body.areas.sum():
            return {"cause": "not a whole body, but one side of a part"}
        try:
            fit = method.fit(scan.body.lean())
        except NotABody as error:
            return {"cause": error.cause}
        return {"vertices": fit.vertices, "upright": vars(fit.upright)}

    kept = memo.get("fits", (scan.shape_identity, method.identity), compute)
    return kept.get("cause") or BodyFit(kept["vertices"], Frame(**kept["upright"]))


def _units(source: Source, scan: BodyScan, whole: bool) -> str:
    if source.units:
        scan.check_units(source.units, whole)
    return source.units or scan.guess_units(whole)


def _units_of_body_or_part(source: Source, scan: BodyScan) -> str | None:
    """The units, unless only the fit can settle them."""
    with suppress(InputError):
        if (units := _units(source, scan, whole=True)) == _units(source, scan, whole=False):
            return units
    return None


def _lesions_on(source: Source, scan: BodyScan, mm_per_unit: float, method: Method, memo: Memo) -> list[Lesion]:
    def find() -> list[Lesion]:
        if source.lesions:
            return given.on_scan(source.lesions, scan, mm_per_unit)
        atlas = scan.atlas(mm_per_unit)
        assert atlas
        return method.find_on_scan(atlas, mm_per_unit)

    finder = digest(source.lesions) if source.lesions else method.finder_identity
    return memo.lesions("lesions", (scan.identity, mm_per_unit, finder), find)


def _examine_scan(
    source: Source, scan: BodyScan, method: Method, memo: Memo, whole_body: bool, meanwhile: Meanwhile
) -> Visit:
    """The fit needs the interpreter and the detector does not, so they run side by side where they can."""
    with threads(1) as beside:
        fitting = beside.submit(_fit, scan, method, memo)
        if whole_body and isinstance(cause := fitting.result(), str):
            raise NotABody(cause)
        units = _units_of_body_or_part(source, scan) or _units(source, scan, isinstance(fitting.result(), BodyFit))
        further = beside.submit(meanwhile, Visit(source, units))
        lesions = _lesions_on(source, scan, parse_units(units), method, memo)
        fit = fitting.result()
        further.result()
    scan.release()
    return Visit(source, units, fit if isinstance(fit, BodyFit) else None).with_lesions(lesions, scan)


def _likely_mm_per_pixel(photograph: Photograph, lesions: list[Lesion]) -> float:
    """That of a usual photograph, as far as its lesions' sizes allow. Patches are cut by it; nothing is reported in it.

    Too large a scale only makes spots of finer things, whereas too small a one loses the freckles.
    """
    usual = USUAL_PHOTOGRAPH_MM / max(photograph.image.shape)
    if not lesions:
        return usual
    by_lesions = (USUAL_DIAMETER_MM + 2 * BOX_MARGIN_MM) / np.median(_sides_px(lesions))
    return float(np.clip(usual, by_lesions, LARGEST_USUAL * by_lesions))


def _examine_photograph(
    source: Source, photograph: Photograph, method: Method, memo: Memo, meanwhile: Meanwhile
) -> Visit:
    def find() -> list[Lesion]:
        if source.lesions:
            return given.in_photograph(source.lesions, photograph)
        return method.find_in_photograph(photograph.image, photograph.mm_per_pixel)

    finder = digest(source.lesions) if source.lesions else method.finder_identity
    lesions = memo.lesions("lesions", (photograph.identity, photograph.mm_per_pixel, finder), find)
    units = repr(photograph.mm_per_pixel or _likely_mm_per_pixel(photograph, lesions))
    meanwhile(bare := Visit(source, units, scale_from=photograph.scale_from, ruler=photograph.ruler))
    return bare.with_lesions(lesions, photograph)


def examine(
    source: Source,
    scan: Capture,
    method: Method,
    memo: Memo | None = None,
    *,
    whole_body: bool = False,
    meanwhile: Meanwhile = lambda _: None,
) -> Visit:
    """Find and measure the lesions of one scan or photograph.

    Args:
        source: Its files.
        scan: What `source.open()` gave.
        method: The stages, from `methods.method_of`.
        memo: Work that may be taken over.
        whole_body: Whether to refuse anything that the body model does not fit.
        meanwhile: Is given the visit without its fit and lesions, to work on its skin while those are sought.

    Raises:
        InputError: If the scan, its units or its table of lesions cannot be used.
    """
    with about(source.path):
        if not isinstance(scan, Photograph):
            return _examine_scan(source, scan, method, memo or Memo(), whole_body, meanwhile)
        if whole_body:
            raise NotABody("a photograph, where this configuration needs a scan of a whole body")
        return _examine_photograph(source, scan, method, memo or Memo(), meanwhile)
