"""The files of one scan, one photograph or a series."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from skin3d_tf.annotations.files import Annotated, write_coco, write_via
from skin3d_tf.lesions.given import BOX, CLEAN_IMAGE
from skin3d_tf.lesions.lesion import MEASURES, Lesion
from skin3d_tf.results import isic, report
from skin3d_tf.results.crops import write_crops
from skin3d_tf.results.ranking import order_of, track_unlikeness, unlikeness
from skin3d_tf.results.views import view_of
from skin3d_tf.rulers.drawing import with_reading
from skin3d_tf.series.album import Album
from skin3d_tf.series.corrections import NO_HEADING, Heading
from skin3d_tf.skin.atlas import Atlas
from skin3d_tf.skin.images import encode
from skin3d_tf.skin.scans import BodyScan, Capture, Photograph
from skin3d_tf.tracks import Sighting, Track
from skin3d_tf.visit import Visit
from tf_meshcnn.app.reading.tables import write_table
from tf_meshcnn.app.running.cores import threads
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Material, Scan

BOXED_IMAGE = "boxes{}.jpg"
BOX_COLOUR = (0, 255, 255)
REMARKS = ("confirmed", "excised", "note")
LESION_COLUMNS = (
    *("id", *BOX, "score", "x", "y", "z", *MEASURES, "site", "texture", "found_by", "crop"),
    *("isic_site", "unlikeness", *REMARKS, "mask"),
)
CHANGES = ("diameter_change_mm", "colour_change")
TRACK_COLUMNS = (
    *("track", "scan", "id", "status", "confidence", "x", "y", "z", "diameter_mm", "changed", "change", *CHANGES),
    *(f"{name}_per_year" for name in CHANGES),
    *("site", "date", "isic_site", "diameter_ratio", "diameter_ratio_since_first", "rank", "unlikeness"),
    *REMARKS,
    *("not_compared", "picture"),
)


def _boxed(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    drawn = image.copy()
    width = max(1, round(max(image.shape) / 2000))
    for x, y, right, bottom in np.rint(boxes).astype(int).tolist():
        cv2.rectangle(drawn, (x - width, y - width), (right + width, bottom + width), BOX_COLOUR, width)
    return drawn


def _remarks(lesion: Lesion | None) -> dict[str, Any]:
    return {name: getattr(lesion, name) or None for name in REMARKS} if lesion else {}


def _write_lesions(folder: Path, lesions: Sequence[Lesion], crops: isic.Crops) -> None:
    rows = []
    for lesion, unlike in zip(lesions, unlikeness(lesions)):
        row: dict[str, Any] = {
            "id": lesion.id,
            "site": lesion.site,
            "isic_site": lesion.isic_site,
            "unlikeness": round(unlike, 2),
            "texture": lesion.texture,
            "found_by": lesion.found_by,
        } | _remarks(lesion)
        row |= dict(zip(BOX, np.round(lesion.box or [], 2))) | dict(zip("xyz", lesion.point or [])) | lesion.measures
        if files := crops.get(lesion.id):
            row |= {"crop": files.crop, "mask": files.mask}
        rows.append(row | {"score": lesion.score and round(lesion.score, 4)})
    write_table(folder / "lesions.csv", LESION_COLUMNS, rows)


def _ring_in_texture(lesion: Lesion, atlas: Atlas) -> np.ndarray:
    """Its outline, without the corners that a seam takes to some other part of the texture."""
    sheets, pixels = atlas.to_pixels(atlas.surface.closest(np.array(lesion.edge)))
    low, high = np.reshape(np.array(lesion.box), (2, 2))
    near = (np.abs(pixels - (low + high) / 2) <= (high - low).max()).all(1)
    return pixels[near & (sheets == lesion.texture)]


def _ring_in_image(lesion: Lesion, visit: Visit, scan: Capture) -> np.ndarray:
    if lesion.edge and isinstance(scan, BodyScan) and (atlas := scan.atlas(visit.mm_per_unit)):
        return _ring_in_texture(lesion, atlas)
    return np.reshape(lesion.edge, (-1, 3))[:, :2]


def _write_boxes(folder: Path, visit: Visit, scan: Capture) -> None:
    """Each image with its boxes drawn, and the boxes and outlines for annotation tools."""
    images = [with_reading(image, visit.ruler) for image in _images_of(visit, scan)]
    if not images:
        return
    entries = []
    for index, image in enumerate(images):
        own = [lesion for lesion in visit.lesions if lesion.texture == index]
        boxes = np.array([lesion.box for lesion in own], float).reshape(-1, 4)
        rings = [_ring_in_image(lesion, visit, scan) for lesion in own]
        entries.append(Annotated(CLEAN_IMAGE.format(index), boxes, [lesion.id for lesion in own], outlines=rings))
        (folder / BOXED_IMAGE.format(index)).write_bytes(encode(_boxed(image, boxes), "JPEG"))
    write_via(folder / "lesions.via.csv", entries)
    write_coco(folder / "lesions.coco.json", entries, [image.shape for image in images])


def _write_boxed_mesh(folder: Path, atlas: Atlas, scan: BodyScan) -> None:
    uv = np.zeros((len(atlas.mesh.faces), 3, 2))
    owners = np.full(len(atlas.mesh.faces), len(atlas.sheets))
    for index, sheet in enumerate(atlas.sheets):
        uv[sheet.faces] = sheet.corners / sheet.image.shape[1::-1]
        owners[sheet.faces] = index
    boxed = [Material("", folder / BOXED_IMAGE.format(index)) for index in range(len(atlas.sheets))]
    materials = *boxed, Material("", None)
    write_scan(
        folder / "boxes.obj", Scan(atlas.mesh, uv=uv, face_materials=owners, materials=materials, space=scan.scan.space)
    )


def _images_of(visit: Visit, scan: Capture) -> list[np.ndarray]:
    if isinstance(scan, Photograph):
        return [scan.image]
    atlas = scan.atlas(visit.mm_per_unit)
    return [sheet.image for sheet in atlas.sheets] if atlas else []


def write_skin(folder: Path, visit: Visit, scan: Capture) -> dict[str, Any]:
    """Write those of a visit's files that do not depend on its lesions. Returns the visit as a report shows it."""
    folder.mkdir(exist_ok=True)
    with threads(1) as beside:
        view = beside.submit(view_of, visit, scan)
        for index, image in enumerate(_images_of(visit, scan)):
            (folder / CLEAN_IMAGE.format(index)).write_bytes(encode(image, "JPEG", 95))
        if isinstance(scan, BodyScan) and (atlas := scan.atlas(visit.mm_per_unit)):
            _write_boxed_mesh(folder, atlas, scan)
        return view.result()


def write_findings(
    folder: Path, name: str, visit: Visit, scan: Capture, view: dict[str, Any], heading: Heading = NO_HEADING
) -> isic.Crops:
    """Write the rest of a capture's files, after `write_skin`, which gave the `view`."""
    with threads(1) as beside:
        boxes = beside.submit(_write_boxes, folder, visit, scan)
        crops = write_crops(folder, visit, scan)
        _write_lesions(folder, visit.lesions, crops)
        (folder / "report.html").write_bytes(report.visit_page(name, visit, view, heading).html())
        boxes.result()
    return crops


def _sighting_row(seen: Sighting, flat: bool) -> dict[str, Any]:
    row: dict[str, Any] = {
        "id": seen.lesion and seen.lesion.id,
        "status": seen.status,
        "confidence": round(seen.confidence, 4),
        "diameter_mm": seen.diameter_mm,
        "changed": bool(seen.change.kinds) if seen.change.compared or seen.since_first.compared else None,
        "change": " ".join(seen.change.kinds),
        "not_compared": seen.not_compared,
        "diameter_ratio": seen.change.ratio,
        "diameter_ratio_since_first": seen.since_first.ratio,
    } | _remarks(seen.lesion)
    for name, value in zip(CHANGES, (seen.change.diameter_mm, seen.change.colour)):
        row[name] = value
        row[f"{name}_per_year"] = round(value / seen.years, 3) if value is not None and seen.years else None
    return row | dict(zip("xy" if flat else "xyz", seen.point))


def write_tracks(path: Path, tracks: Sequence[Track], album: Album, dates: Sequence[date | None] | None) -> None:
    """tracks.csv: a row for each track at each visit, from its first sighting on."""
    unlike = track_unlikeness(tracks)
    ranks = np.argsort(order_of(tracks, unlike)) + 1
    pictures = album.pictures
    rows = []
    for index, track in sorted(enumerate(tracks), key=lambda entry: entry[1][0].number):
        shared = {"track": track[0].number, "rank": ranks[index], "unlikeness": round(unlike[index], 2)}
        if sited := next((seen.lesion for seen in track if seen.lesion and seen.lesion.site), None):
            shared |= {"site": sited.site, "isic_site": sited.isic_site}
        for scan, seen in enumerate(track):
            if seen.status:
                when = {"scan": scan, "date": day.isoformat() if dates and (day := dates[scan]) else None}
                row = shared | when | _sighting_row(seen, album.sources[seen.capture].is_photograph)
                rows.append(row | {"picture": pictures[seen.capture] if np.isfinite(seen.point).all() else None})
    write_table(path, TRACK_COLUMNS, rows)
