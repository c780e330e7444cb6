"""A case in words and figures, as its files and its page give them."""

from typing import Any

import numpy as np

from tf_meshcnn.dies.case import Case, Preparation
from tf_meshcnn.dies.measuring.report import Seating
from tf_meshcnn.dies.result import SURE, FinishLine, stretches

Json = dict[str, Any]


def shown(confidence: float) -> str:
    """Rounded down, so that a line that needs a look never reads 0.80."""
    return f"{np.floor(100 * round(confidence, 3) + 1e-6) / 100:.2f}"


def _verdict(line: FinishLine) -> str:
    corrected = "corrected, " if line.corrected else ""
    return f"{corrected}confidence {shown(line.confidence)}{'' if line.confidence >= SURE else ', check it'}"


def summary(case: Case) -> str:
    """One line, such as "Finish line of 24.1 mm, confidence 0.93"."""
    first, *others = case.preparations
    if others:
        each = "; ".join(f"{one.label}, {_verdict(one.line)}" for one in case.preparations)
        text = f"{len(case.preparations)} finish lines: {each}"
    else:
        tooth = f" on {first.label}" if first.number else ""
        text = f"Finish line of {first.line.length_mm:.1f} mm{tooth}, {_verdict(first.line)}"
    if case.collides:
        text += "; it cuts into the antagonist, check the bite"
    if case.possible:
        text += f"; {len(case.possible)} more may be prepared, check"
    return text if case.cast.units == "mm" else f"{text}; read in {case.cast.units}"


def rounded(value: float | None, decimals: int) -> float | None:
    """None for what could not be measured."""
    return None if value is None or np.isnan(value) else round(float(value), decimals)


def _all_round(values: np.ndarray, decimals: int) -> Json:
    """`measured` is the share of the way round at which there is a value."""
    known = values[~np.isnan(values)]
    figures = np.percentile(known, [50, 0, 100]) if len(known) else np.full(3, np.nan)
    spread = {name: rounded(figure, decimals) for name, figure in zip(("median", "least", "most"), figures)}
    return spread | {"measured": round(len(known) / len(values), 2)}


def _seating(seating: Seating) -> Json:
    return {
        "undercut_mm2": round(seating.undercut_mm2, 2),
        "blocked_mm": rounded(seating.blocked_mm, 2),
        "tilt_deg": round(seating.tilt_deg, 1),
    }


def _stretch(line: FinishLine, rows: np.ndarray) -> Json:
    length_mm = len(rows) * line.length_mm / len(line.line_mm)
    return {"first": int(rows[0]), "last": int(rows[-1]), "length_mm": round(length_mm, 2)}


def of_preparation(one: Preparation) -> Json:
    """The content of finish_line.json. `first` and `last` are rows of finish_line.xyz, from 0."""
    line, report = one.line, one.report
    return {
        "number": one.number,
        "number_chosen": one.number_chosen,
        "confidence": round(line.confidence, 3),
        "length_mm": round(line.length_mm, 3),
        "area_mm2": round(float(line.preparation_mm.areas.sum()), 2),
        "insertion_axis": report.seating.axis.round(6).tolist(),
        "stump_axis": line.axis.round(6).tolist(),
        **_seating(report.seating),
        "height_mm": rounded(report.height_mm, 3),
        "convergence_deg": _all_round(report.walls.convergences_deg, 1),
        "shoulder_mm": _all_round(report.walls.shoulders_mm, 3),
        "wall_height_mm": _all_round(report.walls.heights_mm, 3),
        "clearance_mm": rounded(report.clearance.least_mm, 3),
        "bite": report.clearance.bite.value,
        "doubtful": [
            _stretch(line, rows) | {"risk": round(float(line.risks[rows].max()), 3)} for rows in line.doubtful
        ],
        "corrected": line.corrected,
        "chosen": [_stretch(line, rows) for rows in stretches(line.theirs)],
        "units": one.cast.units,
        "near": None if one.near_mm is None else (one.near_mm / one.cast.mm_per_unit).tolist(),
    }


def of_bridges(case: Case) -> list[Json]:
    return [
        {
            "insertion_axis": bridge.axis.round(6).tolist(),
            "preparations": {one.name: _seating(one.report.along(bridge.axis)) for one in bridge.preparations},
        }
        for bridge in case.bridges
    ]


def of_case(case: Case) -> Json:
    """The content of case.json."""
    return {
        "units": case.cast.units,
        "preparations": {one.name: of_preparation(one) for one in case.preparations},
        "bridges": of_bridges(case),
        "possible": [(point / case.cast.mm_per_unit).tolist() for point in case.possible],
    }
