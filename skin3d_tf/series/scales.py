"""A photograph's scale carries over to those that share skin with it."""

from collections.abc import Sequence

import numpy as np

from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.lesions.measure import measure_in_photograph
from skin3d_tf.lesions.second_look import BOX_MARGIN_MM
from skin3d_tf.series.overlaps import find_overlaps
from skin3d_tf.series.record import Series
from skin3d_tf.skin.scans import Photograph, ScaleFrom
from skin3d_tf.tracking.register.warp import Warp
from skin3d_tf.visit import Visit

MOST_SQUEEZE = 1.1  # of one direction against the other, on skin that faces both cameras alike
FEWEST_ANCHORS = 20
MOST_STEPS = 2  # from the picture with the scale. Each adds an error of a few per cent


def _zoom(warp: Warp) -> float | None:
    """By how much the second picture's lengths exceed the first's. None if their slants hide that."""
    most, least = np.linalg.svd(warp.maps[:, :2, :2], compute_uv=False).T
    alike = most < MOST_SQUEEZE * least
    return float(np.median(np.sqrt(most * least)[alike])) if alike.sum() >= FEWEST_ANCHORS else None


def _with_scale(series: Series, visit: Visit, mm_per_pixel: float) -> Visit:
    photograph = series.open(visit.source)
    assert isinstance(photograph, Photograph)

    def measure() -> list[Lesion]:
        margin_px = BOX_MARGIN_MM / visit.mm_per_unit
        return [measure_in_photograph(lesion, photograph.image, mm_per_pixel, margin_px) for lesion in visit.lesions]

    inputs = photograph.identity, mm_per_pixel, [(lesion.id, lesion.box, lesion.score) for lesion in visit.lesions]
    bare = Visit(visit.source, repr(mm_per_pixel), scale_from=ScaleFrom.OVERLAP)
    return bare.with_lesions(series.memo.lesions("scaled", inputs, measure), photograph)


def with_scales(series: Series, captures: Sequence[Visit]) -> list[Visit]:
    """The captures, with a scale and sizes for each photograph that can take them from another."""
    photographs = [index for index, capture in enumerate(captures) if capture.source.is_photograph]
    known = {index: 1.0 for index in photographs if captures[index].scaled}  # true lengths over its own
    if len(known) in (0, len(photographs)):
        return list(captures)
    warps = {pair: warp for pair, warp in find_overlaps(series, captures).items() if set(pair) <= set(photographs)}
    warps |= {pair[::-1]: warp.reversed() for pair, warp in warps.items()}
    zooms = {pair: zoom for pair in sorted(warps, key=lambda pair: len(warps[pair])) if (zoom := _zoom(warps[pair]))}
    for _ in range(MOST_STEPS):  # the largest overlap comes last, and so counts
        known = {other: known[one] / zoom for (one, other), zoom in zooms.items() if one in known} | known
    return [
        _with_scale(series, one, float(f"{one.mm_per_unit * known[k]:.4g}")) if k in known and not one.scaled else one
        for k, one in enumerate(captures)
    ]
