"""A series as rows: each lesion at each visit, with its status and its change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.follow import Series
from skin3d_tf.lesions.lesion import COLOURS, Crop, Lesion
from skin3d_tf.lesions.measure import PATCH_PX, make_crop, patch_width
from skin3d_tf.lesions.outline import to_lab
from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.tracking.change import Change, compare
from skin3d_tf.tracking.history import statuses
from tf_meshcnn.mesh.core import unit

UNCERTAIN_BELOW = 0.9
NOT_SKIN = 22.0  # a CIELAB distance from the lesion's own skin, with lightness counting half: cloth, or no texture
DAYS_PER_YEAR = 365.25


@dataclass(frozen=True, eq=False)
class Sighting:
    """One track at one visit. Without a `lesion`, `point` and `crop` show where it would be.

    `status` is None before the track's first sighting. `years` have passed since its last.
    """

    status: str | None
    confidence: float
    point: np.ndarray
    normal: np.ndarray
    crop: Crop | None
    lesion: Lesion | None = None
    shown: bool = True
    change: Change = Change()  # noqa: RUF009 (frozen)
    years: float | None = None


Track = list[Sighting]


def _at_visit(series: Series, index: int, latest: list[Lesion]) -> list[Sighting]:
    visit, template, history = series.visits[index], series.templates[index], series.history
    scan, places, scale = series.open(visit.source), history.places[index], visit.mm_per_unit
    points, normals = places.of(template.vertices), unit(places.of(template.vertex_normals))
    shown, sightings = scan.shows(points, normals, scale), []
    for track, member in enumerate(history.members[index]):
        confidence, crop = float(history.confidence[index][track]), None
        if member != DUMMY:
            lesion = visit.lesions[member]
            sightings.append(
                Sighting(None, confidence, np.array(lesion.point), visit.normals[member], lesion.crop, lesion)
            )
            continue
        if shown[track] and (atlas := scan.atlas(scale)):
            point, measures = atlas.surface.closest(points[[track]]).points[0], latest[track].measures
            width_mm = 2 * patch_width(measures.get("diameter_mm", 4), 0.5)  # wider, as the place is only expected
            patch = atlas.patch(point, atlas.frame_at(point, 5 / scale), width_mm / PATCH_PX / scale, PATCH_PX)
            crop, middle = (
                make_crop(patch, width_mm),
                patch[PATCH_PX // 3 : -PATCH_PX // 3, PATCH_PX // 3 : -PATCH_PX // 3],
            )
            if COLOURS[3] in measures:
                difference = to_lab(np.median(middle, (0, 1)) / 255) - [measures[name] for name in COLOURS[3:]]
                shown[track] = np.linalg.norm(difference * [0.5, 1, 1]) < NOT_SKIN and np.median(middle) > 0
        sightings.append(Sighting(None, confidence, points[track], normals[track], crop, shown=bool(shown[track])))
    return sightings


def _named(track: Track, dates: Sequence[date] | None) -> Track:
    names = statuses(np.array([seen.lesion is not None for seen in track]), np.array([seen.shown for seen in track]))
    named, last = [], None
    for index, (seen, status) in enumerate(zip(track, names)):
        seen = replace(seen, status=status)
        if seen.lesion and last:
            years = (dates[index] - dates[last[0]]).days / DAYS_PER_YEAR if dates else None
            seen = replace(seen, change=compare(last[1], seen.lesion), years=years)
        last = (index, seen.lesion) if seen.lesion else last
        named.append(seen)
    return named


def _mark_splits(tracks: list[Track], series: Series, index: int) -> None:
    """A new lesion within a matched one's earlier extent split from it; a vanished one within its new extent merged."""
    matched = [track for track in tracks if track[index].lesion and track[index - 1].lesion]
    for kind, status, apart, whole in (("split", "new", index, index - 1), ("merged", "vanished", index - 1, index)):
        if not matched:
            return
        tree, scale = cKDTree([track[apart].point for track in matched]), series.visits[apart].mm_per_unit
        for track in (track for track in tracks if track[index].status == status and track[apart].lesion):
            gap, nearest = tree.query(track[apart].point)
            outer = matched[nearest][whole].lesion
            assert outer
            if gap * scale < 0.9 * outer.measures.get("longest_mm", outer.measures.get("diameter_mm", 0)):
                for member in (track, matched[nearest]):
                    change = member[index].change
                    member[index] = replace(
                        member[index], change=replace(change, kinds=tuple(dict.fromkeys((*change.kinds, kind))))
                    )


def list_tracks(series: Series, dates: Sequence[date] | None = None) -> list[Track]:
    """Track k of tracks.csv is entry k - 1, with one `Sighting` per visit."""
    latest = [series.visits[visit].lesions[lesion] for visit, lesion in series.history.last_sightings()]
    by_visit = [_at_visit(series, index, latest) for index in reversed(range(len(series.visits)))][::-1]
    tracks = [_named(list(track), dates) for track in zip(*by_visit)]
    for index in range(1, len(series.visits)):
        _mark_splits(tracks, series, index)
    return tracks
