"""The figures of docs/measurements.md: python -m experiments.figures.measurements --data=DATA/dental --out=DIR"""

from collections import defaultdict
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from experiments import program
from experiments.labelled_crowns import deepest_cut, is_watertight, labelled_contacts, turned, upright_arches
from tf_meshcnn.mesh.core import Mesh, lengths
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.simplify import simplify
from tf_meshcnn.predictor import Predictor
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.analysis import analyse_teeth
from tf_meshcnn.teeth.data.generate import generate_set_up
from tf_meshcnn.teeth.file_names import patient_of
from tf_meshcnn.teeth.measuring.measure import measure_teeth, remeasured
from tf_meshcnn.teeth.orthodontics.dentition import Dentition
from tf_meshcnn.teeth.orthodontics.kinship import misfits
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.segment import segment
from tf_meshcnn.teeth.solids import closed_crowns
from tf_meshcnn.teeth.tooth import Tooth, Verdict

SPLITS = flags.DEFINE_list("splits", "test", "The folders of arches.")
IN_LINE_MM = 1.0  # farther beside its crown's centre, the line between two borders is no width
SAME_TOOTH = 0.85  # the least overlap, as intersection over union, of a found tooth with a labelled one
TURN_DEG = 45
TIP_DEG = 20
LIGHTER = 0.7  # the share of its vertices with which each arch is segmented again
STEADY_MEASURES = ("intercanine_width", "intermolar_width", "crowding", "irregularity_index")
STEADY_MM = 0.2
OVERLAPS_MM = {12: 1.0, 22: 1.0, 31: 0.8, 42: 1.0, 44: 0.5}  # of the generated, crowded set-up


def width_errors(result: Segmentation, mesh: Mesh, numbers: np.ndarray) -> list[float]:
    """Each width less the horizontal distance between the labelled borders with both neighbours."""
    assert result.face_labels is not None
    errors = []
    for number, contacts in labelled_contacts(mesh, numbers).items():
        true = numbers == number
        beside = contacts.mean(0) - np.average(mesh.centres[true], 0, mesh.areas[true])
        for tooth in result.teeth:
            found = result.face_labels == tooth.number
            same = mesh.areas[true & found].sum() > SAME_TOOTH * mesh.areas[true | found].sum()
            if same and lengths(beside[:2]) < IN_LINE_MM:
                errors.append(tooth.mesiodistal_mm - float(lengths((contacts[0] - contacts[1])[:2])))
    return errors


def changes_when_turned(teeth: tuple[Tooth, ...], rng: np.random.Generator) -> list[float]:
    """How far each whole crown's width moves when every crown is turned and tipped in its own way."""
    moved = [turned(tooth, rng.choice([-TURN_DEG, TURN_DEG]), TIP_DEG, rng.uniform(0, 2 * np.pi)) for tooth in teeth]
    widths = {tooth.number: tooth.mesiodistal_mm for tooth in remeasured(moved)}
    return [abs(widths[tooth.number] - tooth.mesiodistal_mm) for tooth in teeth if not tooth.partial]


def remarks(arches: dict[Path, tuple[Tooth, ...]]) -> dict[str, int]:
    """How many pairings of an upper with a lower jaw are remarked on."""
    uppers, lowers = ([path for path in arches if path.stem.endswith(jaw)] for jaw in fdi.JAWS)
    remarked: dict[bool, list[bool]] = {True: [], False: []}
    for upper, lower in product(uppers, lowers):
        is_one_person = patient_of(upper) == patient_of(lower)
        remarked[is_one_person].append(bool(misfits(Dentition(arches[upper] + arches[lower]))))
    return {
        "Pairs of one patient": len(remarked[True]),
        "of them taken for two people's": sum(remarked[True]),
        "Pairs of two patients": len(remarked[False]),
        "of them noticed": sum(remarked[False]),
    }


def real_arches(folder: Path, predictor: Predictor) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    found: dict[str, list[float]] = defaultdict(list)
    arches = {}
    for path, mesh, numbers in upright_arches(folder):
        result = segment(mesh, predictor)
        arches[path] = result.teeth
        solids = closed_crowns(result.teeth)
        found["errors"] += width_errors(result, mesh, numbers)
        found["changes"] += changes_when_turned(result.teeth, rng)
        found["partial"] += [tooth.partial for tooth in result.teeth]
        analysis = analyse_teeth(result.teeth)
        crowding = analysis.measure("crowding", str(result.jaw))
        found["given"].append(crowding.value is not None)
        found["checked"].append(bool(crowding.check))
        lighter = analyse_teeth(segment(simplify(mesh, int(LIGHTER * len(mesh.vertices))), predictor).teeth)
        for key in STEADY_MEASURES:
            values = [own.value(key, crowding.jaw) for own in (analysis, lighter)]
            found[key] += [] if None in values else [float(np.ptp(np.array(values)))]
        found["watertight"] += [
            tooth.number in solids and is_watertight(solids[tooth.number]) for tooth in result.teeth
        ]
        found["cuts"] += [deepest_cut(*pair) for pair in pairwise(solids.values())]
    return {
        "Teeth found": len(found["partial"]),
        "of them `partial`": sum(found["partial"]),
        "Widths that the labels give": len(found["errors"]),
        "mean absolute difference, mm": float(np.mean(np.abs(found["errors"]))),
        "mean difference, mm": float(np.mean(found["errors"])),
        "Whole crowns turned and tipped": len(found["changes"]),
        f"whose width moved by {STEADY_MM} mm or more": int(np.sum(np.array(found["changes"]) >= STEADY_MM)),
        "99th percentile of the change, mm": float(np.percentile(found["changes"], 99)),
        "Arches": len(found["given"]),
        "with a value for crowding": sum(found["given"]),
        "of them marked for a check": sum(found["checked"]),
        **{
            f"{key} after simplifying: {name} change, mm": float(summarise(found[key]))
            for key in STEADY_MEASURES
            for name, summarise in (("median", np.median), ("greatest", np.max))
        },
        **remarks(arches),
        "Watertight solids": sum(found["watertight"]),
        "99th percentile of the cut into a neighbour, mm": float(np.percentile(found["cuts"], 99)),
        "deepest cut, mm": float(max(found["cuts"])),
    }


def generated_analysis() -> list[dict[str, Any]]:
    """The analysis of a crowded set-up, from its known points and from those found on its labelled mesh."""
    known: list[Tooth] = []
    measured: list[Tooth] = []
    for jaw in fdi.JAWS:
        set_up = generate_set_up(jaw, overlaps_mm=OVERLAPS_MM)
        teeth = measure_teeth(set_up.mesh, set_up.numbers, defaultdict(Verdict), Frame(np.eye(3), np.zeros(3)))
        measured += teeth
        known += map(set_up.as_made, teeth)
    return [
        {"Measure": truth.name, "Jaw": truth.jaw, "From known points": truth.value, "Measured": found.value}
        for truth, found in zip(analyse_teeth(known).measures, analyse_teeth(measured).measures)
        if truth.value is not None and truth.unit in ("mm", "%")
    ]


def main() -> None:
    predictor = Predictor()
    splits = SPLITS.value
    columns = {split: real_arches(Path(program.DATA.value) / split, predictor) for split in splits}
    program.publish([{"": name} | {split: columns[split][name] for split in splits} for name in columns[splits[0]]])
    print()
    program.publish(generated_analysis(), "generated.csv")


if __name__ == "__main__":
    program.run(main)
