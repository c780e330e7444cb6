"""The page on which a clinician reviews one scan, one photograph or a series of visits."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from skin3d_tf.lesions.lesion import COLOURS, MEASURES
from skin3d_tf.lesions.second_look import BOX_MARGIN_MM, USUAL_DIAMETER_MM
from skin3d_tf.results.counts import FROM_MM
from skin3d_tf.results.pictures import DISPUTED, Picture, in_words, list_pictures
from skin3d_tf.results.ranking import (
    URGENCY,
    latest_lesion,
    needs_look,
    order_of,
    reason_of,
    state_of,
    tally,
    track_unlikeness,
)
from skin3d_tf.results.sheets import sheet_of
from skin3d_tf.series.corrections import NO_HEADING, Heading
from skin3d_tf.series.record import Series
from skin3d_tf.tracks import Sighting, Track
from skin3d_tf.visit import SMALLEST_MM, Visit
from tf_meshcnn.app.pages import Json, Page

OVER_TIME = ("longest_mm", "area_mm2", *COLOURS, "contrast", "irregularity", "asymmetry")  # listed for each visit


def visit_summary(visit: Visit) -> str:
    """The count, with those from 2 and from 5 mm, which clinics record."""
    if not visit.scaled and visit.ruler:
        return f"{len(visit.lesions)} lesions; {DISPUTED}"
    if not visit.scaled:
        return f"{len(visit.lesions)} lesions; sizes unknown without a ruler or --mm_per_pixel"
    diameters = np.array([lesion.measures.get("diameter_mm", 0) for lesion in visit.lesions])
    sizes = "".join(f", {(diameters >= least).sum()} from {least} mm" for least in FROM_MM if diameters.any())
    doubt = f"; {visit.scale_remark}" if visit.scale_remark else ""
    return f"{len(visit.lesions)} lesions{sizes}{doubt}"


def _across_mm(seen: Sighting, visit: Visit) -> float:
    """Roughly, so that a marker stays clear of it. In a photograph without a scale, its box tells."""
    if seen.lesion and seen.lesion.box and not visit.scaled:
        left, top, right, bottom = seen.lesion.box
        side_mm = min(right - left, bottom - top) * visit.mm_per_unit
        return round(max(side_mm - 2 * BOX_MARGIN_MM, SMALLEST_MM), 1)
    return seen.diameter_mm or USUAL_DIAMETER_MM * bool(seen.lesion)


def _finite(measures: dict[str, float], names: Sequence[str]) -> Json:
    return {name: measures[name] for name in names if np.isfinite(measures.get(name, np.nan))}


def _sighting(seen: Sighting, visit: Visit) -> Json:
    """In the millimetres of its own `capture`, which is `visit`."""
    placed = bool(np.isfinite(seen.point).all())
    return {
        "id": seen.lesion and seen.lesion.id,
        "status": seen.status,
        "shown": seen.shown,
        "point": (seen.point * visit.mm_per_unit).round(3).tolist() if placed else None,
        "normal": seen.normal.round(3).tolist() if placed else None,
        "axes": seen.axes.round(4).tolist() if placed and seen.axes is not None else None,
        "capture": seen.capture,
        "measures": _finite(seen.lesion.measures, OVER_TIME) if seen.lesion else {},
        "size": seen.diameter_mm,
        "across": _across_mm(seen, visit),
        "ratio": seen.since_first.ratio,
        "crop": seen.crop and vars(seen.crop),
        "regions": [vars(region) for region in seen.change.regions or seen.since_first.regions],
        "drawn": (np.array(seen.lesion.drawn) * visit.mm_per_unit).round(3).tolist() if seen.lesion else [],
        "excised": seen.excised,
        "note": seen.note,
    }


def _lesion(track: Track, unlike: float, sightings: list[Json], several: bool = False) -> Json:
    growth = next((seen.since_first for seen in reversed(track) if seen.since_first.ratio), None)
    confidence = np.min([seen.confidence for seen in track if seen.status])  # NaN if a match was only assumed
    return {
        "label": label_of(track, several),
        "state": state_of(track),
        "needs_look": needs_look(track),
        "not_compared": reason_of(track),
        "assumed": not track[-1].confirmed and any(seen.assumed for seen in track),
        "site": next((seen.lesion.site for seen in track if seen.lesion and seen.lesion.site), ""),
        "kinds": list(dict.fromkeys(kind for seen in track for kind in seen.change.kinds)),
        "size": next((seen.diameter_mm for seen in reversed(track) if seen.diameter_mm), None),
        "across": max(seen["across"] for seen in sightings),
        "ratio": growth and growth.ratio,
        "colour_change": growth and growth.colour,
        "confidence": None if np.isnan(confidence) else round(float(confidence), 3),
        "unlikeness": None if np.isnan(unlike) else round(float(unlike), 2),
        "measures": _finite(latest_lesion(track).measures, MEASURES),
        "checked": track[-1].confirmed,
        "sightings": sightings,
    }


def label_of(track: Track, several: bool = False) -> str:
    """What the page calls a lesion: its number or, in a single scan, its id, which may be from a person's table."""
    return str(track[0].number) if len(track) > 1 or several else latest_lesion(track).id


def _state(summary: str, lesions: list[Json], heading: Heading) -> Json:
    return {"summary": summary, "lesions": lesions, "patient": heading.patient, "reviewer": heading.reviewer}


def series_summary(series: Series, tracks: Sequence[Track]) -> str:
    """The tally, and the pictures that may hide a change."""
    return tally(tracks) + in_words(list_pictures(series, tracks))


def series_state(series: Series, tracks: Sequence[Track], heading: Heading = NO_HEADING) -> Json:
    """The lesions for skin.js, with the one to look at first in front."""
    unlike = track_unlikeness(tracks)
    lesions = []
    for index in order_of(tracks, unlike):
        sightings = [_sighting(seen, series.visits[seen.capture]) for seen in tracks[index]]
        lesions.append(_lesion(tracks[index], unlike[index], sightings, series.album.has_several))
    return _state(
        visit_summary(series.kept(0)) if len(series.visits) == 1 else series_summary(series, tracks), lesions, heading
    )


def _caption(capture: int, picture: Picture, identity: str) -> Json:
    return {"capture": capture, "name": picture.picture, "remark": picture.remark, "identity": identity}


def _page(title: str, visits: list[Json], state: Json) -> Page:
    return Page("skin.html", title, {"visits": visits, "states": list(URGENCY)}, state, "skin3d_tf")


def series_page(
    series: Series,
    tracks: Sequence[Track],
    state: Json,
    views: Sequence[Json],
    names: Sequence[str],
    dates: Sequence[date | None] | None,
) -> Page:
    """The page of a `series_state`. `views`, from `views.view_of`, and `names` go by capture, and `dates` by visit."""
    pictures = list_pictures(series, tracks)
    titles = series.album.titles(names)
    visits = []
    for visit, (title, day) in enumerate(zip(titles, dates or [None] * len(titles))):
        captures = series.album.captures(visit)
        captions = [_caption(k, pictures[k], series.identities[k]) for k in captures]
        remarks = [pictures[captures[0]].remark] if len(captures) == 1 else []
        about = {"name": title, "date": day and day.isoformat(), "remarks": list(filter(None, remarks))}
        visits.append(sheet_of([views[k] for k in captures], captions) | about)
    return _page(f"Lesions over {len(titles)} visits" if len(titles) > 1 else titles[0], visits, state)


def visit_page(name: str, visit: Visit, view: Json, heading: Heading = NO_HEADING) -> Page:
    """The page of one scan or photograph, with the crops that its lesions were measured on."""
    tracks = [
        [Sighting("baseline", 1.0, point, normal, lesion.crop, lesion, diameter_mm=lesion.measures.get("diameter_mm"))]
        for lesion, point, normal in zip(visit.lesions, visit.points, visit.normals)
    ]
    unlike = track_unlikeness(tracks)
    lesions = [
        _lesion(tracks[index], unlike[index], [_sighting(tracks[index][0], visit)])
        for index in order_of(tracks, unlike)
    ]
    sheet: Json = sheet_of([view], [_caption(0, Picture(0, name), "")]) | {"name": name, "date": None, "remarks": []}
    return _page(name, [sheet], _state(visit_summary(visit), lesions, heading))
