"""The page on which a technician checks an arch."""

import numpy as np

from tf_meshcnn.app import pages
from tf_meshcnn.app.pages import Json, Page
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.winding import is_inside_out
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.comparing.jaw import in_lower_jaw
from tf_meshcnn.teeth.correcting.corrections import tooth_at
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.tooth import Tooth

GUM = (226, 170, 168)
BAND = (150, 20, 20)
# By tooth digit: Okabe and Ito's colours, lightened, which stay apart for colour-blind readers.
TOOTH_COLOURS = np.array(
    [
        GUM,
        (245, 236, 130),
        (140, 200, 240),
        (240, 185, 90),
        (110, 200, 170),
        (190, 170, 225),
        (235, 235, 235),
        (100, 160, 215),
        (225, 140, 90),
    ]
)


def vertex_colours(result: Segmentation) -> np.ndarray:
    """(n, 3) from 0 to 255."""
    if result.vertex_labels is None:
        return np.where(result.margin[:, None], BAND, TOOTH_COLOURS[6])
    return TOOTH_COLOURS.take(result.vertex_labels % 10, axis=0)


def summary(result: Segmentation) -> str:
    """One line, such as "Upper jaw, 14 teeth, check 17"."""
    if not result.jaw:
        return f"Margin band on {result.margin.mean():.0%} of the vertices"
    jaws = "Both jaws" if result.jaw == "both" else f"{result.jaw.capitalize()} jaw"
    parts = [jaws, f"{len(result.teeth)} teeth"]
    if doubtful := [str(tooth.number) for tooth in result.teeth if tooth.doubtful]:
        parts.append(f"check {', '.join(doubtful)}")
    if partial := [str(tooth.number) for tooth in result.teeth if tooth.partial]:
        parts.append(f"not whole {', '.join(partial)}")
    if count := len(_unnumbered(result)):
        parts.append(f"{count} more without a number")
    return ", ".join(parts)


def _unnumbered(result: Segmentation) -> list[np.ndarray]:
    """The crowns without a number that nobody has made a tooth since."""
    return [centre for centre in result.unnumbered if not tooth_at(result, centre.tolist())]


def doubts(result: Segmentation) -> int:
    """How many teeth need a look."""
    return sum(bool(tooth.doubtful) for tooth in result.teeth)


def _tooth(tooth: Tooth, frame: Frame) -> Json:
    sizes = ("mesiodistal_mm", "buccolingual_mm", "crown_height_mm", "area_mm2", "margin_length_mm")
    return {size: round(getattr(tooth, size), 2) for size in sizes} | {
        "number": tooth.number,
        "name": fdi.name(tooth.number),
        "jaw": fdi.jaw_of(tooth.number),
        "confidence": round(float(tooth.confidence), 3),
        "doubtful": bool(tooth.doubtful),
        "corrected": tooth.corrected,
        "doubts": tooth.verdict.doubts,
        "chosen": tooth.verdict.chosen,
        "partial": tooth.partial,
        "centre": frame.apply(tooth.centre).round(3).tolist(),
        "facial_point": frame.apply(tooth.landmarks.facial).round(3).tolist(),
        "facial": (tooth.axes[1] @ frame.rotation).round(3).tolist(),
        "curve": frame.apply(tooth.curve).round(3).tolist(),
    }


def _place_in_chart(tooth: Tooth) -> tuple[int, int]:
    jaw = fdi.jaw_of(tooth.number)
    return fdi.JAWS.index(jaw), fdi.from_right(jaw).tolist().index(fdi.successor(tooth.number))


def state(result: Segmentation) -> Json:
    """What teeth.js shows of the teeth, in `result.frame`. Without tooth numbers, a label is 1 in the band."""
    return {
        "summary": summary(result),
        "labels": pages.packed(result.margin if result.vertex_labels is None else result.vertex_labels, "u1"),
        "teeth": [_tooth(tooth, result.frame) for tooth in sorted(result.teeth, key=_place_in_chart)],
        "unnumbered": [result.frame.apply(centre).round(3).tolist() for centre in _unnumbered(result)],
    }


def _faces_by_jaw(result: Segmentation) -> dict[str, np.ndarray]:
    """Two jaws are separate surfaces. Each piece of the scan goes with the tooth that most of it is nearest to."""
    if result.jaw != "both" or not result.teeth:
        return dict.fromkeys(result.frames, result.mesh.faces)
    lower = in_lower_jaw(result)
    return {"upper": result.mesh.faces[~lower], "lower": result.mesh.faces[lower]}


def _part(result: Segmentation, jaw: str | None, faces: np.ndarray, frame: Frame) -> Json:
    """One jaw, wound outwards, with the directions of its patient's right, its incisors and its cusps."""
    tooth = next((tooth for tooth in result.teeth if fdi.jaw_of(tooth.number) == jaw), None)
    flipped = (
        tooth and result.face_labels is not None and is_inside_out(result.mesh, result.face_labels == tooth.number)
    )
    across, front, cusps = frame.rotation.T @ result.frame.rotation
    return {
        "jaw": jaw,
        "faces": pages.packed_faces(faces[:, ::-1] if flipped else faces),
        "right": (across if jaw == "lower" else -across).tolist(),
        "front": front.tolist(),
        "cusps": cusps.tolist(),
    }


def _chart_row(jaw: str) -> list[tuple[int, int | None]]:
    """From the patient's right, each place's permanent number and its milk number."""
    milk = {fdi.successor(number): number for number in fdi.MILK_NUMBERS[jaw].tolist()}
    return [(number, milk.get(number)) for number in fdi.from_right(jaw).tolist()]


def page(result: Segmentation, name: str) -> Page:
    """The scan called `name`, at full resolution."""
    parts = [_part(result, jaw, faces, result.frames[jaw]) for jaw, faces in _faces_by_jaw(result).items()]
    scene = {
        "jaw": result.jaw,
        "units": result.units,
        "points": pages.packed_points(result.frame.apply(result.mesh.vertices)),
        "parts": parts or [_part(result, None, result.mesh.faces, result.frame)],
        "chart": [_chart_row(jaw) for jaw in result.frames],
        "colours": TOOTH_COLOURS.tolist() if result.jaw else [TOOTH_COLOURS[6].tolist(), BAND],
    }
    return Page("teeth.html", name, scene, state(result))
