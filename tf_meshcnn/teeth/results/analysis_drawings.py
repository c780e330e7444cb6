"""The drawings of a model analysis: shaded crowns, with measures over them. Lengths on the page are millimetres."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw

from tf_meshcnn.mesh.core import Mesh, join, unit
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.analysis import Analysis
from tf_meshcnn.teeth.orthodontics.dentition import QUADRANTS, sides_of
from tf_meshcnn.teeth.orthodontics.measure import Measure
from tf_meshcnn.teeth.orthodontics.occlusion import Occlusion
from tf_meshcnn.teeth.tooth import Tooth

PIXELS_PER_MM = 10
OVERSAMPLING = 2
LIGHT = unit(np.array([-0.3, -0.35, 1.0]))
IVORY = {"upper": (250, 248, 240), "lower": (232, 238, 246)}
TINTED = (255, 215, 190)
# The greatest clearance of each colour, in millimetres, and what it is called.
CLEARANCES = (
    (-0.2, (120, 20, 110), "overlap"),
    (0.2, (225, 45, 35), "contact"),
    (0.5, (250, 160, 50), "to 0.5"),
    (1.0, (250, 230, 110), "to 1"),
    (2.0, (150, 205, 235), "to 2 mm"),
)
LABEL_MM = 3.2  # between a crown and its number
BORDER_MM = np.array([3.5, 2.5])
NEXT_LINE_MM = np.array([0, 4.2])
BESIDE_WIDTH_MM = np.array([-5, -2.2])  # from the middle of a line to its value
BESIDE_LENGTH_MM = np.array([4.5, 2.5])
CAPTION_ROW_MM = 4.0  # between the rows of values over and under a view of the bite
# Each view's columns: to the right of the page, down it, and towards the reader. The patient's right is on the left.
ARCH_VIEWS = {"upper": np.diag([1.0, -1, 1]), "lower": np.diag([-1.0, 1, 1])}
BITE_VIEWS = {
    "right": np.array([[0.0, 0, 1], [1, 0, 0], [0, -1, 0]]),
    "front": np.array([[-1.0, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "left": np.array([[0.0, 0, -1], [-1, 0, 0], [0, -1, 0]]),
}
MAP_VIEWS = {"upper": np.diag([-1.0, -1, -1]), "lower": ARCH_VIEWS["lower"]}
# The measures in each drawing, and what they are called there.
ARCH_PANELS = {
    "Widths and length": {"intercanine_width": "", "intermolar_width": "", "arch_length": ""},
    "Tooth widths": {"bolton_anterior_ratio": "Front six", "bolton_overall_ratio": "All"},
    "Space and alignment": {
        "space_available": "Available",
        "space_required": "Required",
        "crowding": "Crowding",
        "irregularity_index": "Little's",
    },
}
SIDE_CAPTIONS = {"molar_offset": "Molar", "canine_offset": "Canine", "overjet": "Overjet", "curve_of_spee": "Spee"}
FRONT_CAPTIONS = {
    "overbite_right": "Overbite",
    "midline_shift": "Midline",
    "overbite_left": "Overbite",
    "crossbite": "Crossbites",
    "open_bite": "Open",
}
UNDER_THE_TEETH = ("curve_of_spee", "crossbite", "open_bite")


@dataclass(frozen=True)
class Stroke:
    """Lines in one style, with a caption at a place, and perhaps a thin `leader` from there to them."""

    style: str
    path: str = ""
    caption: str = ""
    at: Sequence[float] = (0.0, 0.0)
    leader: str = ""


@dataclass(frozen=True)
class Drawing:
    """A `picture` as a data address, which fills the `box` (x, y, width, height), and what is drawn over it."""

    title: str
    box: Sequence[float]
    picture: str
    strokes: list[Stroke] = field(default_factory=list)


def _path(lines: Iterable[np.ndarray]) -> str:
    """A line of one point is drawn as a dot."""
    return "".join("M" + " ".join(map(str, line[:, :2].round(2).ravel().tolist())) + "h0" for line in lines)


def _place(point: np.ndarray) -> list[float]:
    return point[:2].round(2).tolist()


def _box(points: np.ndarray, border_mm: np.ndarray) -> list[float]:
    return [*_place(points.min(0)[:2] - border_mm), *_place(np.ptp(points[:, :2], axis=0) + 2 * border_mm)]


def _picture(crowns: Mesh, colours: np.ndarray, view: np.ndarray, box: Sequence[float]) -> str:
    """The faces that look at the reader, painted from the farthest. `colours` (n, 3) are the vertices'."""
    scale = PIXELS_PER_MM * OVERSAMPLING
    points = crowns.vertices @ view
    faces = crowns.faces[crowns.face_normals @ view[:, 2] > 0]
    faces = faces[np.argsort(points[faces, 2].mean(1))]
    light = 0.55 + 0.45 * (crowns.vertex_normals @ view @ LIGHT).clip(0)
    fills = (colours * light[:, None])[faces].mean(1).astype(int)
    corners = ((points[:, :2] - box[:2]) * scale)[faces].reshape(-1, 6)
    image = Image.new("RGB", (round(box[2] * scale), round(box[3] * scale)), "white")
    pen = ImageDraw.Draw(image)
    for triangle, fill in zip(corners.tolist(), fills.tolist()):
        pen.polygon(triangle, tuple(fill))
    image.reduce(OVERSAMPLING).save(stream := io.BytesIO(), "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(stream.getvalue()).decode()


def _is_plain(tooth: Tooth) -> bool:
    return not (tooth.doubtful or tooth.partial)


def _plain_colours(analysis: Analysis, crowns: Mapping[int, Mesh]) -> np.ndarray:
    colours = [IVORY[fdi.jaw_of(number)] if _is_plain(analysis.teeth[number]) else TINTED for number in crowns]
    return np.repeat(colours, [len(crown.vertices) for crown in crowns.values()], 0)


def _label_places(crowns: Mapping[int, Mesh], view: np.ndarray) -> dict[int, np.ndarray]:
    """Beside each crown, on the outside of an arch that faces along y."""
    middle = np.mean([crown.vertices.mean(0) for crown in crowns.values()], 0)
    found = {}
    for number, crown in crowns.items():
        centre = crown.vertices.mean(0)
        outwards = unit((centre - middle) * [1, centre[1] > middle[1], 0])
        found[number] = (centre + (((crown.vertices - centre) @ outwards).max() + LABEL_MM) * outwards) @ view
    return found


def _arch_strokes(measures: Sequence[Measure], captions: dict[str, str], jaw: str, middle: np.ndarray) -> list[Stroke]:
    """A single straight line has its value beside it. The others' values are listed in the `middle` of the arch."""
    strokes = []
    listed = 0
    for measure in measures:
        if measure.key not in captions or measure.value is None or measure.jaw not in (jaw, "both"):
            continue
        lines = [line @ ARCH_VIEWS[jaw] for line in measure.lines.get(jaw, [])]
        caption = f"{captions[measure.key]} {measure.sums_mm.get(jaw, measure.value):.1f}".strip()
        if captions[measure.key]:
            place = middle + listed * NEXT_LINE_MM
            listed += 1
        else:
            beside = BESIDE_LENGTH_MM if measure.key == "arch_length" else BESIDE_WIDTH_MM
            place = lines[0].mean(0)[:2] + beside * [1, 1 if jaw == "lower" else -1]
        strokes.append(Stroke(measure.key, _path(lines), caption, _place(place)))
    return strokes


def arch_drawings(analysis: Analysis, jaw: str) -> list[Drawing]:
    """One jaw from above its cusps, three times. There are none without its teeth."""
    teeth = {number: tooth for number, tooth in analysis.teeth.items() if fdi.jaw_of(number) == jaw}
    if not teeth:
        return []
    view = ARCH_VIEWS[jaw]
    light = analysis.light_crowns
    crowns = {
        number: light[number].moved(own.arch_frame.apply(light[number].vertices)) for number, own in teeth.items()
    }
    whole = join(list(crowns.values()))
    labels = _label_places(crowns, view)
    box = _box(np.vstack([whole.vertices @ view, *labels.values()]), BORDER_MM)
    picture = _picture(whole, _plain_colours(analysis, crowns), view, box)
    middle = np.add(box[:2], np.multiply(box[2:], [0.5, 0.55 if jaw == "upper" else 0.22]))
    drawings = []
    for title, captions in ARCH_PANELS.items():
        strokes = _arch_strokes(analysis.measures, captions, jaw, middle)
        for number, tooth in teeth.items():
            style = "label" if _is_plain(tooth) else "label unusable"
            if "bolton_overall_ratio" in captions:
                width = "–" if tooth.partial else f"{tooth.mesiodistal_mm:.1f}"
                strokes.append(Stroke(style, _path([sides_of(tooth) @ view]), width, _place(labels[number])))
            else:
                strokes.append(Stroke(style, "", str(number), _place(labels[number])))
        drawings.append(Drawing(title, box, picture, strokes))
    return drawings


def _bite_strokes(measures: Mapping[str, Measure], view: np.ndarray, box: Sequence[float]) -> list[Stroke]:
    """`measures` by their captions. Their values stand side by side, in a row over the teeth and one under them."""
    left, top, width, height = box
    rows: dict[float, list[tuple[str, Measure, list[np.ndarray]]]] = {}
    for caption, measure in measures.items():
        if measure.value is not None and (lines := [line @ view for line in measure.lines["bite"]]):
            is_under = measure.key.startswith(UNDER_THE_TEETH)
            level = top + height - CAPTION_ROW_MM / 2 if is_under else top + CAPTION_ROW_MM / 2
            rows.setdefault(level, []).append((caption, measure, lines))
    strokes = []
    for level, row in rows.items():
        for place, (caption, measure, lines) in enumerate(sorted(row, key=lambda entry: entry[2][-1][0, 0])):
            at = np.array([left + width * (place + 0.5) / len(row), level])
            start = at + np.array([0, np.sign(top + height / 2 - level) * CAPTION_ROW_MM / 2])
            value = f"{measure.value:g}" if measure.unit == "teeth" else f"{measure.value:.1f}"
            style = f"bite {measure.key} {'outside' if measure.outside_norm else ''}"
            leader = _path([np.array([start, lines[-1][0, :2]])])
            strokes.append(Stroke(style, _path(lines), f"{caption.strip()} {value}", _place(at), leader))
    return strokes


def bite_drawings(analysis: Analysis, bite: Occlusion) -> list[Drawing]:
    """From the patient's right, the front and the left."""
    by_key = {measure.key: measure for measure in analysis.measures}
    drawings = []
    for side, view in BITE_VIEWS.items():
        if side == "front":
            crowns = bite.crowns
            captions = {name + " " * ("left" in key): key for key, name in FRONT_CAPTIONS.items()}
        else:
            shown = [QUADRANTS[jaw, side] // 10 for jaw in fdi.JAWS]
            crowns = {number: own for number, own in bite.crowns.items() if fdi.successor(number) // 10 in shown}
            captions = {name: f"{key}_{side}" for key, name in SIDE_CAPTIONS.items()}
        if crowns:
            whole = join(list(crowns.values()))
            box = _box(whole.vertices @ view, np.array([1, 1.5 * CAPTION_ROW_MM]))
            strokes = _bite_strokes({name: by_key[key] for name, key in captions.items()}, view, box)
            picture = _picture(whole, _plain_colours(analysis, crowns), view, box)
            drawings.append(Drawing(side.capitalize(), box, picture, strokes))
    return drawings


def contact_maps(bite: Occlusion) -> list[Drawing]:
    """Each jaw's crowns, coloured by their clearance from the other's."""
    limits = [limit for limit, _, _ in CLEARANCES]
    palette = np.array([*(colour for _, colour, _ in CLEARANCES), IVORY["upper"]])
    drawings = []
    for jaw, view in MAP_VIEWS.items():
        crowns = {number: crown for number, crown in bite.crowns.items() if fdi.jaw_of(number) == jaw}
        whole = join(list(crowns.values()))
        bands = np.searchsorted(limits, np.concatenate([bite.clearance_mm[number] for number in crowns]))
        labels = _label_places(crowns, view)
        box = _box(np.vstack([whole.vertices @ view, *labels.values()]), BORDER_MM)
        strokes = [Stroke("label", "", str(number), _place(at)) for number, at in labels.items()]
        drawings.append(
            Drawing(f"{jaw.capitalize()} contacts", box, _picture(whole, palette[bands], view, box), strokes)
        )
    return drawings
