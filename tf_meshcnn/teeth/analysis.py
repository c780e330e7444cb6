"""The standard model analysis of a pair of arches. docs/measurements.md gives the sources of each definition."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import lengths
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.measuring.arch_form import onto_arch_form
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.tooth import Landmarks, Tooth

CANINE = 3
SECOND_PREMOLAR = 5
FIRST_MOLAR = 6
# Bolton's ratios: the last tooth of the sum; the mean and standard deviation of his sample, in per cent.
BOLTON = {"anterior": (CANINE, 77.2, 1.65), "overall": (FIRST_MOLAR, 91.3, 1.91)}
SIGNIFICANT_EXCESS_MM = 2.0  # as Othman and Harradine recommend
# Little's scale is in whole millimetres: the least of each grade.
LITTLE_GRADES = {0: "perfect", 1: "minimal", 4: "moderate", 7: "severe", 10: "very severe"}


@dataclass(frozen=True, eq=False)
class Measure:
    """One line of the analysis.

    Attributes:
        key: Its name in `analysis.csv`, which with `jaw` tells it from the others.
        jaw: "upper", "lower" or "both".
        name: For people.
        unit: "mm" or "%".
        norm: What it is compared with, if there is an accepted one.
        value: None if a tooth that it needs cannot be used.
        note: What the value means, or why there is none.
        lines: By jaw, the lines (p, 3) along which it is measured, in that arch's frame.
        sums_mm: By jaw, the widths that a ratio compares.
    """

    key: str
    jaw: str
    name: str
    unit: str = "mm"
    norm: str = ""
    value: float | None = None
    note: str = ""
    lines: Mapping[str, Sequence[np.ndarray]] = field(default_factory=dict)
    sums_mm: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Analysis:
    """The measures, and by FDI number the teeth that they come from."""

    measures: tuple[Measure, ...]
    teeth: Mapping[int, Tooth]

    def value(self, key: str, jaw: str = "both") -> float | None:
        """Such as `value("crowding", "lower")`. Raises `KeyError` if there is no such measure."""
        return {(measure.key, measure.jaw): measure.value for measure in self.measures}[key, jaw]


def _row(jaw: str, digits: Iterable[int]) -> list[int]:
    """The permanent teeth of those kinds on both sides, along the arch."""
    wanted = set(digits)
    return [number for number in fdi.NUMBERS[jaw].tolist() if number % 10 in wanted]


def _up_to(jaw: str, last_digit: int) -> list[int]:
    return _row(jaw, range(1, last_digit + 1))


def _obstacles(teeth: Mapping[int, Tooth], needed: Sequence[int]) -> str:
    """Why the `needed` teeth cannot all be used, or nothing if they can."""
    scanned = {fdi.jaw_of(number) for number in teeth}
    if lacking := {fdi.jaw_of(number) for number in needed} - scanned:
        return f"no {' or '.join(sorted(lacking))} jaw was given"
    by_place = {fdi.successor(number): tooth for number, tooth in teeth.items()}
    causes: dict[str, list[int]] = {}
    for number in sorted(needed):
        if (tooth := by_place.get(number)) is None:
            causes.setdefault("absent", []).append(number)
        elif fdi.is_milk(tooth.number):
            causes.setdefault("milk tooth", []).append(tooth.number)
        elif tooth.doubtful:
            causes.setdefault("doubtful", []).append(number)
        elif tooth.partial:
            causes.setdefault("partly seen or of unusual shape", []).append(number)
    return "; ".join(f"{cause}: {', '.join(map(str, numbers))}" for cause, numbers in causes.items())


def _points(tooth: Tooth) -> Landmarks:
    return tooth.landmarks.moved(tooth.arch_frame.apply)


def width_line(tooth: Tooth) -> np.ndarray:
    """(2, 3): a tooth's contacts in its arch's frame, in the order in which the arch passes them."""
    line = tooth.arch_frame.apply(np.array([tooth.landmarks.distal, tooth.landmarks.mesial]))
    return line if tooth.number // 10 % 2 else line[::-1]


def _width_lines(row: Sequence[Tooth]) -> list[np.ndarray]:
    return [width_line(tooth) for tooth in row]


def _junctions(row: Sequence[Tooth]) -> np.ndarray:
    """(k - 1, 2, 3): the two contact points that belong together, between each tooth and the next."""
    return np.array([[before[1], after[0]] for before, after in pairwise(_width_lines(row))])


def _total_width(row: Sequence[Tooth]) -> float:
    return sum(tooth.mesiodistal_mm for tooth in row)


def _measured(
    blank: Measure, teeth: Mapping[int, Tooth], needed: Sequence[int], fill: Callable[[Measure, list[Tooth]], Measure]
) -> Measure:
    """Fill a measure from the teeth that it needs, or give the reason why not."""
    if reason := _obstacles(teeth, needed):
        return replace(blank, note=reason)
    return fill(blank, [teeth[number] for number in needed])


def _bolton(teeth: Mapping[int, Tooth], part: str) -> list[Measure]:
    """One ratio and its excess. The jaw whose teeth are too small for the norm is taken as right."""
    last_digit, mean, deviation = BOLTON[part]
    ratio = Measure(f"bolton_{part}_ratio", "both", f"Bolton's {part} ratio", "%", f"{mean} ± {deviation}")
    excess = Measure(
        f"bolton_{part}_excess", "both", f"Bolton's {part} excess", norm=f"under {SIGNIFICANT_EXCESS_MM:g}"
    )
    if reason := _obstacles(teeth, _up_to("upper", last_digit) + _up_to("lower", last_digit)):
        return [replace(ratio, note=reason), replace(excess, note=reason)]

    rows = {jaw: [teeth[number] for number in _up_to(jaw, last_digit)] for jaw in fdi.JAWS}
    upper = _total_width(rows["upper"])
    lower = _total_width(rows["lower"])
    lines = {jaw: _width_lines(row) for jaw, row in rows.items()}
    excesses = {"upper": upper - lower * 100 / mean, "lower": lower - upper * mean / 100}
    larger = max(excesses, key=excesses.__getitem__)
    ratio = replace(ratio, lines=lines, sums_mm={"upper": upper, "lower": lower})
    return [
        replace(ratio, value=100 * lower / upper, note=f"lower {lower:.1f} mm over upper {upper:.1f} mm"),
        replace(excess, value=excesses[larger], note=f"in the {larger} teeth"),
    ]


def _between_tips(blank: Measure, pair: list[Tooth]) -> Measure:
    tips = np.array([_points(tooth).tip for tooth in pair])
    return replace(blank, value=float(lengths(tips[1] - tips[0])), lines={blank.jaw: [tips]})


def _arch_length(blank: Measure, row: list[Tooth]) -> Measure:
    """From between the central incisors' edges, at right angles to the line through the first molars' cusps."""
    first, *incisors, last = map(_points, row)
    front = np.mean([points.incisal_edge["mesial"] for points in incisors], 0)
    across = (last.tip - first.tip)[:2]
    foot = first.tip + (last.tip - first.tip) * ((front - first.tip)[:2] @ across) / (across @ across)
    return replace(blank, value=float(lengths((front - foot)[:2])), lines={blank.jaw: [np.array([front, foot])]})


def _perimeter(row: list[Tooth]) -> np.ndarray:
    """(11, 3): the contacts from first molar to first molar, each moved onto the smooth arch that fits them all."""
    stops = _junctions(row).mean(1)
    stops[[0, -1]] = _points(row[0]).mesial, _points(row[-1]).mesial
    return onto_arch_form(stops, np.vstack(_width_lines(row)))


def _space_available(blank: Measure, row: list[Tooth]) -> Measure:
    line = _perimeter(row)
    return replace(blank, value=float(lengths(np.diff(line, axis=0)).sum()), lines={blank.jaw: [line]})


def _space_required(blank: Measure, row: list[Tooth]) -> Measure:
    return replace(blank, value=_total_width(row), lines={blank.jaw: _width_lines(row)})


def _crowding(blank: Measure, row: list[Tooth]) -> Measure:
    lacking = _total_width(row[1:-1]) - float(lengths(np.diff(_perimeter(row), axis=0)).sum())
    return replace(blank, value=lacking, note="space is lacking" if lacking > 0 else "space is spare")


def _irregularity(blank: Measure, row: list[Tooth]) -> Measure:
    """Little's index: the five displacements between the front teeth's contact points, in the occlusal plane."""
    junctions = _junctions(row)
    total = float(lengths(np.diff(junctions[..., :2], axis=1)).sum())
    grade = LITTLE_GRADES[max(least for least in LITTLE_GRADES if least <= total + 0.5)]
    note = grade if blank.jaw == "lower" else "Little's grades are for the lower arch"
    return replace(blank, value=total, note=note, lines={blank.jaw: list(junctions)})


# What is measured on each arch: its key, its name, the kinds of tooth that it needs, and how.
ARCH_MEASURES = (
    ("intercanine_width", "Intercanine width", [CANINE], _between_tips),
    ("intermolar_width", "Intermolar width", [FIRST_MOLAR], _between_tips),
    ("arch_length", "Arch length", [1, FIRST_MOLAR], _arch_length),
    ("space_available", "Space available (arch perimeter)", range(1, FIRST_MOLAR + 1), _space_available),
    ("space_required", "Space required", range(1, SECOND_PREMOLAR + 1), _space_required),
    ("crowding", "Crowding", range(1, FIRST_MOLAR + 1), _crowding),
    ("irregularity_index", "Little's irregularity index", range(1, CANINE + 1), _irregularity),
)


def analyse_teeth(teeth: Iterable[Tooth]) -> Analysis:
    """As `analyse`, from one patient's teeth."""
    numbered = {tooth.number: tooth for tooth in teeth}
    measures = [measure for part in BOLTON for measure in _bolton(numbered, part)]
    for jaw in fdi.JAWS:
        for key, name, digits, fill in ARCH_MEASURES:
            measures.append(_measured(Measure(key, jaw, name), numbered, _row(jaw, digits), fill))
    return Analysis(tuple(measures), numbered)


def analyse(results: Iterable[Segmentation]) -> Analysis:
    """The model analysis of one patient.

    Args:
        results: Two jaws in either order and in any poses, one scan of both, or one jaw alone.

    Returns:
        Every measure. One that needs a tooth which is absent, a milk tooth, doubtful or partly seen has a reason and
        no value.

    Raises:
        InputError: A jaw is there twice, or a result has no numbered teeth.
    """
    teeth: list[Tooth] = []
    jaws: list[str] = []
    for result in results:
        if not result.jaw:
            raise InputError("this model does not number teeth, which the analysis needs; leave out --model")
        if twice := set(jaws) & set(fdi.jaws_in(result.jaw)):
            raise InputError(
                f"two scans show the {min(twice)} jaw; give one of each, or correct one with `meshcnn segment --jaw`"
            )
        jaws += fdi.jaws_in(result.jaw)
        teeth += result.teeth
    return analyse_teeth(teeth)
