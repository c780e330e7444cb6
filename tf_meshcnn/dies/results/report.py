"""The page on which a technician checks a finish line."""

import numpy as np

from tf_meshcnn.app import pages
from tf_meshcnn.app.pages import Json, Page
from tf_meshcnn.dies.measuring.insertion import undercut_degrees
from tf_meshcnn.dies.result import SURE, FinishLine

FULL_COLOUR_DEGREES = 10.0
# Blue, and the vermilion of a doubtful stretch, stay apart for colour-blind readers (Okabe and Ito).
COLOURS = {"base": (176, 180, 186), "preparation": (226, 204, 160), "slight": (150, 205, 240), "deep": (0, 90, 170)}
BASE = 0  # a vertex's shade, beside 1 for the preparation and up to 255 for its undercut
SHADES = 254


def summary(result: FinishLine) -> str:
    """One line, such as "Finish line of 24.1 mm, confidence 0.93"."""
    corrected = ", corrected" if result.corrected else ""
    verdict = "" if result.confidence >= SURE else ", check it"
    return f"Finish line of {result.length_mm:.1f} mm{corrected}, confidence {result.confidence:.2f}{verdict}"


def state(result: FinishLine, facts: Json) -> Json:
    """What die.js shows of a line, in millimetres. `facts` is the content of finish_line.json."""
    undercut = undercut_degrees(result.die.mesh.vertex_normals, result.axis)
    shades = 1 + np.ceil(SHADES * np.clip(undercut / FULL_COLOUR_DEGREES, 0, 1))
    above = (result.preparation_mm.vertices - result.line_mm.mean(0)) @ result.axis
    return facts | {
        "summary": summary(result),
        "sure": result.confidence >= SURE,
        "line": result.line_mm.round(3).tolist(),
        "risks": result.risks.astype(float).round(3).tolist(),
        "height_mm": float(above.max(initial=0)),
        "shades": pages.packed(np.where(result.heights_mm > 0, shades, BASE), "u1"),
    }


def page(result: FinishLine, name: str, facts: Json) -> Page:
    """The die called `name`, at full resolution."""
    scene = {
        "points": pages.packed_points(result.die.mesh.vertices),
        "faces": pages.packed_faces(result.die.mesh.faces),
        "colours": COLOURS,
        "degrees": FULL_COLOUR_DEGREES,
    }
    return Page("die.html", name, scene, state(result, facts))
