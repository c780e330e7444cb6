"""The figures of docs/teeth.md: python -m experiments.figures.teeth --data=DATA/dental --out=DIR [--split=val]"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from experiments import program
from experiments.recipes.teeth import accepted_numbers, scans_by_split
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.mesh.core import Mesh, join
from tf_meshcnn.predictor import Predictor
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.data import scores, variation
from tf_meshcnn.teeth.data.labelled import read_labelled
from tf_meshcnn.teeth.data.placing import in_arch_frame
from tf_meshcnn.teeth.file_names import patient_of
from tf_meshcnn.teeth.finding.band import boundary_points
from tf_meshcnn.teeth.segment import segment
from tf_meshcnn.teeth.tooth import DOUBTFUL_BELOW

SPLIT = flags.DEFINE_enum("split", "test", ["val", "test"], "Which patients to measure on.")
EVERY = flags.DEFINE_integer("every", 1, "Make the synthetic changes to every so many arches.", lower_bound=1)
CHANGES = {
    "Short scans": variation.cut_short,
    "Quadrants": variation.cut_away,
    "Casts": variation.add_base,
    "Cheek and tongue": variation.add_soft_tissue,
    "Gaps closed": variation.close_gaps,
    "Scan bodies": variation.place_scan_body,
    "Set-ups": variation.make_set_up,
}
ODD = "Real closed gaps and milk teeth"
OTHER_SCANNER = "Another scanner"  # whose numbers are not reliable
BINS = (0, 0.5, DOUBTFUL_BELOW, 0.95, 0.99, 1)
WHOLE_SHARE = 0.5  # a tooth of which a cut leaves less is not scored
BITE_MM = 4.0  # between the planes of the two jaws' crowns, so that their cusps interlock


@dataclass(frozen=True, eq=False)
class Case:
    """A scan in millimetres, its label for each face, and the right numbers of each tooth to be scored."""

    mesh: Mesh
    labels: np.ndarray
    accepted: dict[int, list[int]]


def read_case(path: Path, accepted: dict[int, list[int]]) -> Case:
    mesh, labels = in_arch_frame(read_labelled(path))
    teeth = scores.match_teeth(mesh, labels, labels).true.tolist()
    return Case(mesh, labels, {label: accepted.get(label, [label]) for label in teeth})


def changed(case: Case, change: Any, rng: np.random.Generator) -> Case:
    mesh, slots = change(case.mesh, fdi.slots_of(case.labels), rng)
    labels = np.r_[fdi.NUMBERS[fdi.jaw_of(case.labels.max())], 0][slots]
    before = np.bincount(case.labels, case.mesh.areas)
    after = np.bincount(labels, mesh.areas, len(before))
    return Case(mesh, labels, {k: right for k, right in case.accepted.items() if after[k] > WHOLE_SHARE * before[k]})


def in_bite(lower: Case, upper: Case) -> Case:
    above = upper.mesh.moved(upper.mesh.vertices * [-1, 1, -1] + [0, 0, BITE_MM])
    return Case(join([lower.mesh, above]), np.r_[lower.labels, upper.labels], lower.accepted | upper.accepted)


def cases(dental: Path, split: str, rng: np.random.Generator, every: int = 1) -> Iterator[tuple[str, Case]]:
    accepted = accepted_numbers(dental)
    paths = [path for path, own in scans_by_split(dental).items() if own == split]
    whole = {path: read_case(path, accepted.get(path.stem, {})) for path in paths}
    yield from (("Whole arches", case) for case in whole.values())
    yield from ((ODD, case) for path, case in whole.items() if path.stem in accepted)
    for name, change in CHANGES.items():
        yield from ((name, changed(case, change, rng)) for case in list(whole.values())[::every])
    for patient in dict.fromkeys(map(patient_of, paths)):
        if len(jaws := [case for path, case in whole.items() if patient_of(path) == patient]) == 2:
            yield "Both jaws", in_bite(*jaws)
    yield from ((OTHER_SCANNER, read_case(path, {})) for path in sorted((dental / "other-scanner").glob("*.ply")))


def score(
    case: Case, predictor: Predictor, rng: np.random.Generator
) -> tuple[dict[str, float], list[dict[str, float]]]:
    """Figures for a scan in a random pose, and for each of its teeth. A refused scan has every tooth wrong."""
    case = replace(case, mesh=case.mesh.moved(Rotation.random(random_state=rng).apply(case.mesh.vertices.copy())))
    try:
        result = segment(case.mesh, predictor)
    except InputError:
        return {"Refused": 1}, [{"dice": 0, "right": False, "confidence": 0} for _ in case.accepted]
    assert result.face_labels is not None
    confidence = {tooth.number: tooth.confidence for tooth in result.teeth}
    matches = scores.match_teeth(case.mesh, case.labels, result.face_labels)
    teeth = [
        {
            "dice": dice,
            "right": found in case.accepted[true] and dice > scores.SAME_TOOTH_DICE,
            "confidence": confidence.get(found, 0) if dice else 0,
        }
        for true, found, dice in zip(*matches)
        if true in case.accepted
    ]
    figures = {
        "Refused": 0,
        "Tooth or gum": float(np.mean((case.labels > 0) == (result.face_labels > 0))),
        "Invented": sum(tooth.number not in matches.found and not tooth.doubtful for tooth in result.teeth),
    }
    if len(boundaries := boundary_points(case.mesh, case.labels)):
        curves = np.vstack([tooth.curve for tooth in result.teeth])
        figures["Curve, mm"] = cKDTree(boundaries).query(curves)[0].mean()
    return figures, teeth


def _columns(teeth: list[dict[str, float]]) -> tuple[np.ndarray, ...]:
    return tuple(np.array([tooth[name] for tooth in teeth]) for name in ("dice", "right", "confidence"))


def summary(name: str, scans: list[dict[str, float]], teeth: list[dict[str, float]]) -> dict[str, Any]:
    dice, right, confidence = _columns(teeth)
    sure = confidence >= DOUBTFUL_BELOW
    row = {"Input": name, "Scans": len(scans), "Refused": sum(scan["Refused"] for scan in scans), "Dice": dice.mean()}
    if name != OTHER_SCANNER:
        row |= {"Numbered": right.mean(), "Sure and wrong": np.mean(sure & ~right), "Doubted": np.mean(~sure & right)}
    for column in ("Invented", "Tooth or gum", "Curve, mm"):
        if values := [scan[column] for scan in scans if column in scan]:
            row[column] = sum(values) if column == "Invented" else np.mean(values)
    return row


def reliability(teeth: list[dict[str, float]]) -> list[dict[str, Any]]:
    _, right, confidence = _columns(teeth)
    bins = np.digitize(confidence, BINS[1:-1])
    return [
        {
            "Confidence": f"{BINS[k]} to {BINS[k + 1]}",
            "Teeth": int((bins == k).sum()),
            "Mean confidence": confidence[bins == k].mean(),
            "Right": right[bins == k].mean(),
        }
        for k in np.unique(bins)
    ]


def main() -> None:
    rng = np.random.default_rng(0)
    predictor = Predictor()
    scans: dict[str, list[dict[str, float]]] = {}
    teeth: dict[str, list[dict[str, float]]] = {}
    for name, case in progress(cases(Path(program.DATA.value), SPLIT.value, rng, EVERY.value), "scans"):
        figures, own = score(case, predictor, rng)
        scans.setdefault(name, []).append(figures)
        teeth.setdefault(name, []).extend(own)
    program.publish([summary(name, scans[name], teeth[name]) for name in scans])
    numbered = [tooth for name in teeth if name not in (ODD, OTHER_SCANNER) for tooth in teeth[name]]
    program.publish(reliability(numbered), "reliability.csv")


if __name__ == "__main__":
    program.run(main)
