"""A model analysis as a table, and as a page that prints, with each measure drawn on the arch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tf_meshcnn.app import pages
from tf_meshcnn.app.store.writing import Staging
from tf_meshcnn.app.tables import write_table
from tf_meshcnn.mesh.core import unit
from tf_meshcnn.mesh.simplify import simplify
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.analysis import BOLTON, Analysis, Measure, analyse, width_line
from tf_meshcnn.teeth.results.segmented import Segmented
from tf_meshcnn.teeth.tooth import Tooth

COLUMNS = ("measure", "jaw", "value", "unit", "norm", "note")
DRAWN_VERTICES = 500  # on each crown
SHADES = 14
LIGHT = unit(np.array([-0.35, 0.35, 1.0]))
LABEL_MM = 3.6  # between a crown and its number
BORDER_MM = np.array([4.0, 7.5])
NEXT_LINE_MM = np.array([0, 4.2])
# From the middle of a line to its value, in the arch's frame.
BESIDE_WIDTH_MM = np.array([-5, -2.4])
BESIDE_LENGTH_MM = np.array([4.5, -3])
# Occlusal views as on a chart, with the patient's right on the left, in SVG's axes, whose y points down.
TO_PAGE = {"upper": np.array([1, -1]), "lower": np.array([-1, 1])}
# The drawings of each jaw: the measures in each, and what they are called there.
PANELS = {
    "Widths and length": {"intercanine_width": "", "intermolar_width": "", "arch_length": ""},
    "Tooth widths": {"bolton_anterior_ratio": "Front six", "bolton_overall_ratio": "All twelve"},
    "Space and alignment": {
        "space_available": "Available",
        "space_required": "Required",
        "crowding": "Crowding",
        "irregularity_index": "Little's",
    },
}


@dataclass(frozen=True)
class _Stroke:
    """Lines in one style, with a caption at a place, in millimetres on the page."""

    style: str
    path: str
    caption: str = ""
    at: tuple[float, float] = (0.0, 0.0)


def _on_page(points: np.ndarray, jaw: str) -> np.ndarray:
    return (points[..., :2] * TO_PAGE[jaw]).round(2)


def _path(lines: Sequence[np.ndarray] | np.ndarray) -> str:
    return "".join("M" + " ".join(map(str, line.ravel().tolist())) for line in lines)


def _crown(tooth: Tooth, jaw: str) -> dict[str, Any]:
    """A crown from above: the triangles that face up, in a path for each shade; and where its number and width go."""
    crown = simplify(tooth.crown.moved(tooth.arch_frame.apply(tooth.crown.vertices)), DRAWN_VERTICES)
    crown = crown.subset(crown.face_normals[:, 2] > 0)
    facing = np.c_[crown.face_normals[:, :2] * TO_PAGE[jaw] * [1, -1], crown.face_normals[:, 2]]
    shades = np.rint((facing @ LIGHT).clip(0) * SHADES)
    corners = _on_page(crown.vertices, jaw)[crown.faces]
    centre = tooth.arch_frame.apply(tooth.centre)
    outwards = unit(centre * [1, centre[1] > 0, 0])
    reach = ((crown.vertices - centre) @ outwards).max(initial=0)
    return {
        "number": tooth.number,
        "usable": not (tooth.doubtful or tooth.partial or fdi.is_milk(tooth.number)),
        "width_mm": tooth.mesiodistal_mm,
        "width_line": _path([_on_page(width_line(tooth), jaw)]),
        "label_at": _on_page(centre + (reach + LABEL_MM) * outwards, jaw),
        "shades": {150 + round(100 * shade / SHADES): _path(corners[shades == shade]) for shade in np.unique(shades)},
    }


def _strokes(measures: Sequence[Measure], captions: dict[str, str], jaw: str, middle: np.ndarray) -> list[_Stroke]:
    """A single straight line has its value beside it. The others' values are listed in the `middle` of the arch."""
    strokes = []
    listed = 0
    for measure in measures:
        if measure.key not in captions or measure.value is None or measure.jaw not in (jaw, "both"):
            continue
        lines = [_on_page(line, jaw) for line in measure.lines.get(jaw, [])]
        value = measure.sums_mm[jaw] if measure.sums_mm else measure.value
        if [len(line) for line in lines] == [2]:
            beside = BESIDE_LENGTH_MM if measure.key == "arch_length" else BESIDE_WIDTH_MM
            place = lines[0].mean(0) + _on_page(beside, jaw)
            caption = f"{value:.1f}"
        else:
            place = middle + listed * NEXT_LINE_MM
            caption = f"{captions[measure.key]} {value:.1f}"
            listed += 1
        strokes.append(_Stroke(measure.key, _path(lines), caption, tuple(place.round(2).tolist())))
    return strokes


def _drawing(analysis: Analysis, jaw: str) -> dict[str, Any] | None:
    teeth = [tooth for number, tooth in analysis.teeth.items() if fdi.jaw_of(number) == jaw]
    if not teeth:
        return None
    crowns = [_crown(tooth, jaw) for tooth in teeth]
    centres = [_on_page(tooth.arch_frame.apply(tooth.centre), jaw) for tooth in teeth]
    places = np.array([crown["label_at"] for crown in crowns] + centres)
    low = places.min(0) - BORDER_MM
    size = places.max(0) + BORDER_MM - low
    middle = low + size * [0.5, 0.55 if jaw == "upper" else 0.25]
    panels = {title: _strokes(analysis.measures, captions, jaw, middle) for title, captions in PANELS.items()}
    return {"jaw": jaw, "box": " ".join(f"{value:.1f}" for value in (*low, *size)), "crowns": crowns, "panels": panels}


def summary(analysis: Analysis) -> str:
    """One line, such as "Bolton overall 91.0%, upper crowding 2.1 mm, 6 of 18 measures lack a usable tooth"."""
    headlines = [(f"Bolton {part} {{:.1f}}%", analysis.value(f"bolton_{part}_ratio")) for part in BOLTON]
    headlines += [(f"{jaw} crowding {{:.1f}} mm", analysis.value("crowding", jaw)) for jaw in fdi.JAWS]
    parts = [words.format(value) for words, value in headlines if value is not None]
    if withheld := sum(measure.value is None for measure in analysis.measures):
        parts.append(f"{withheld} of {len(analysis.measures)} measures lack a usable tooth")
    return ", ".join(parts)


def write_analysis(analysis: Analysis, folder: Path, name: str) -> None:
    """Write `analysis.csv` and `report.html`.

    Args:
        analysis: From `analysis.analyse`.
        folder: An existing folder.
        name: The patient's or the scans', for the report's title.
    """
    rows = [
        {
            "measure": measure.key,
            "jaw": measure.jaw,
            "value": None if measure.value is None else round(measure.value, 2),
            "unit": measure.unit,
            "norm": measure.norm,
            "note": measure.note,
        }
        for measure in analysis.measures
    ]
    write_table(folder / "analysis.csv", COLUMNS, rows)
    by_name: dict[str, list[Measure]] = {}
    for measure in analysis.measures:
        by_name.setdefault(measure.name, []).append(measure)
    drawings = [drawing for jaw in fdi.JAWS if (drawing := _drawing(analysis, jaw))]
    page = pages.render("analysis.html", title=f"Model analysis: {name}", measures=by_name, drawings=drawings)
    (folder / "report.html").write_bytes(page)


def stage(new: Staging, folder: Path, jaws: Sequence[Segmented]) -> None:
    """Analyse some results, as the next revision of `folder`."""
    upper_first = sorted(jaws, key=lambda jaw: jaw.result.jaw == "lower")
    analysis = analyse([jaw.result for jaw in upper_first])
    write_analysis(analysis, new.folder, " and ".join(jaw.folder.name for jaw in upper_first))
    new.sources = [jaw.origin_for(folder) for jaw in upper_first]
    new.summary = summary(analysis)
    new.doubts = sum(measure.value is None for measure in analysis.measures)
