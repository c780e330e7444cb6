"""What has changed between close-ups that are aligned on their lesion alone.

No skin around it tells how its size has changed, so that rests on each picture's own scale and outline.
"""

from dataclasses import replace

import numpy as np

from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.series.drawn import OF_SIZE
from skin3d_tf.series.record import Series
from skin3d_tf.tracking.appearance.change import NOTHING_TO_COMPARE, Change
from skin3d_tf.tracking.appearance.verdict import MAY_HAVE_GROWN, MAY_HAVE_SHRUNK, RECEDING
from skin3d_tf.tracking.assignment import DUMMY

NO_SCALE = "a close-up has no scale, so its growth is unknown"
NO_OUTLINE = "it is too faint to outline in a close-up; draw its outline in review"
SIZES = ("diameter_mm", "longest_mm")
# Two rulers that lie a little above the skin or aslant, and skin that is stretched, feign this share of growth;
SCALE_NOISE = 0.1
EDGE_NOISE_MM = 0.25  # and to that adds the doubt about where a soft edge ends
# Under this contrast, one outline in ten is off by this share or more, against PAD-UFES-20's training masks.
FAINT_CONTRAST = 18.0
FAINT_NOISE = 0.2
SUSPECT = 0.7  # of that noise: a size that differs by more is not called the same
OF_THE_WHOLE = ("blackened", "darkened")  # the changes that show whatever the scale


def span_close_ups(series: Series, track: int, earlier: int, later: int) -> bool:
    """Whether a track's way from one capture to another leads through a pair of close-ups."""
    seen = {k for k in range(earlier, later + 1) if series.history.visits[k].members[track] != DUMMY}
    return any(set(pair) <= seen for pair in series.close_ups)


def at_one_scale(series: Series) -> None:
    """Give each track its true lengths in the close-ups with a scale, or one without would hide growth across it."""
    history = series.history
    scaled = [k for k in sorted({k for pair in series.close_ups for k in pair}) if series.visits[k].scaled]
    first = np.full(len(history), np.nan)
    for entries in (history.visits[k] for k in scaled):
        placed = entries.sighted & np.isfinite(entries.spread)
        first[placed] = np.where(np.isnan(first), entries.scales, first)[placed]
        entries.axes[placed] *= (first[placed] / entries[placed].scales)[:, None, None]


def _is_faint(lesion: Lesion) -> bool:
    return not lesion.drawn and lesion.measures.get("contrast", np.inf) < FAINT_CONTRAST


def _by_outlines(before: Lesion, after: Lesion, *, rough: bool) -> Change:
    """A lobe lengthens a lesion more than it adds to its area, so either size can show growth.

    `rough` outlines show only a large change, and not how large it is.
    """
    old, new = (np.array([lesion.measures[name] for name in SIZES]) for lesion in (before, after))
    noise = SCALE_NOISE + 2 * EDGE_NOISE_MM / (old + new)
    steps = np.log(new / old) / noise
    least = 1 + rough * FAINT_NOISE / noise
    sizes = Change() if rough else Change(round(float(new[0] - old[0]), 3), ratio=round(float(new[0] / old[0]), 3))
    if (steps > least).any() and steps.min() > 0:
        return sizes.also("grew")
    if (steps < -RECEDING * least).any() and steps.max() < 0:
        return sizes.also("shrank")
    doubt = MAY_HAVE_GROWN if steps.max() > SUSPECT else MAY_HAVE_SHRUNK if steps.min() < -1 else ""
    return replace(sizes, reason=doubt)


def close_up_change(before: Lesion, after: Lesion, on_skin: Change) -> Change:
    """The change of size from the outlines, and all other change from the aligned pictures, which gave `on_skin`."""
    scaled = all("texel_mm" in lesion.measures for lesion in (before, after))
    if not scaled or not all(name in lesion.measures for lesion in (before, after) for name in SIZES):
        kinds = tuple(kind for kind in on_skin.kinds if kind in OF_THE_WHOLE)
        return Change(colour=on_skin.colour, kinds=kinds, reason=NO_OUTLINE if scaled else NO_SCALE)
    sizes = _by_outlines(before, after, rough=not on_skin.ratio and (_is_faint(before) or _is_faint(after)))
    kinds = tuple(kind for kind in on_skin.kinds if kind not in OF_SIZE)
    regions = tuple(region for region in on_skin.regions if region.kind not in OF_SIZE)
    disputed = MAY_HAVE_GROWN if "grew" in on_skin.kinds else MAY_HAVE_SHRUNK if "shrank" in on_skin.kinds else ""
    reason = "" if sizes.kinds or kinds else sizes.reason or on_skin.reason or disputed
    return replace(sizes.also(*kinds), colour=on_skin.colour, regions=regions, reason=reason)


def with_overviews(in_close_ups: Change, in_overviews: Change) -> Change:
    """What either shows has changed. Overviews cannot dispel a doubt that the closer look has raised."""
    lacks_a_size = in_close_ups.reason in (NO_SCALE, NO_OUTLINE, NOTHING_TO_COMPARE.reason)
    if lacks_a_size and in_overviews.compared:
        return replace(in_overviews.also(*in_close_ups.kinds), regions=in_close_ups.regions)
    change = in_close_ups.also(*in_overviews.kinds)
    return replace(change, reason=change.reason or MAY_HAVE_GROWN) if in_overviews.reason == MAY_HAVE_GROWN else change
