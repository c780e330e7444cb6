"""The bite on real pairs: python -m experiments.figures.bites --data=DATA/bites/test --out=DIR

No clinician has measured them, so the measures from the model's teeth are compared with those from the labelled ones.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from experiments import program
from tf_meshcnn.mesh.clean import clean
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.predictor import Predictor
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.analysis import analyse_teeth
from tf_meshcnn.teeth.data.labelled import read_labelled
from tf_meshcnn.teeth.measuring.measure import measure_teeth
from tf_meshcnn.teeth.segment import segment
from tf_meshcnn.teeth.tooth import Tooth, Verdict

KINDS = ("overjet", "overbite", "midline_shift", "molar_offset", "canine_offset", "curve_of_spee", "par_index")


def both_ways(path: Path, pose: Frame, predictor: Predictor) -> tuple[tuple[Tooth, ...], tuple[Tooth, ...]]:
    """A jaw's teeth in a pose: as the model finds them, and as they are labelled."""
    arch = read_labelled(path)
    assert arch.numbers is not None
    arch = replace(arch, mesh=arch.mesh.moved(pose.apply(arch.mesh.vertices)))
    mesh, source = clean(arch.mesh)
    numbers = np.asarray(arch.numbers)[source]
    frame = fdi.arch_frame(mesh, fdi.slots_of(numbers))
    labelled = measure_teeth(mesh.moved(frame.apply(mesh.vertices)), numbers, defaultdict(Verdict), frame)
    return segment(arch.mesh, predictor).teeth, labelled


def main() -> None:
    predictor = Predictor()
    differences: dict[str, list[float]] = {kind: [] for kind in KINDS}
    for seed, upper in enumerate(sorted(Path(program.DATA.value).glob("*_upper.ply"))):
        pose = Frame(Rotation.random(random_state=seed).as_matrix(), np.zeros(3))
        jaws = [both_ways(upper.with_name(upper.name.replace("upper", jaw)), pose, predictor) for jaw in fdi.JAWS]
        found, labelled = (analyse_teeth(above + below) for above, below in zip(*jaws))
        for measure in labelled.measures:
            if measure.value is not None and (kind := next(filter(measure.key.startswith, KINDS), None)):
                value = found.value(measure.key, measure.jaw)
                differences[kind].append(np.nan if value is None else abs(value - measure.value))
    program.publish(
        [
            {
                "Measure": kind,
                "Values": len(own),
                "Given": int(np.isfinite(own).sum()),
                "Mean difference": float(np.nanmean(own)),
                "Greatest": float(np.nanmax(own)),
            }
            for kind, own in differences.items()
        ]
    )


if __name__ == "__main__":
    program.run(main)
