"""`meshcnn demo` as a function."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np

from tf_meshcnn.app.batch import Outcome
from tf_meshcnn.app.store.writing import staging
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.rigid import motion
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.data.generate import generate_arch
from tf_meshcnn.teeth.data.later_visit import Happened, later_visit
from tf_meshcnn.teeth.jobs.compare import compare_files
from tf_meshcnn.teeth.jobs.segment import segment_files

STEP_MM = 0.4  # of the visits' meshes
SCANNER_NOISE_MM = 0.008
# By the last visit. In the arch's frame, y is forwards and x to the patient's right.
HAPPENED = {
    41: Happened(shift_mm=(0, 1.2, 0), turn_deg=(-8, 0, 0), recession_mm=1.0),
    32: Happened(shift_mm=(-0.3, 0.6, 0.3), turn_deg=(0, 0, 12)),
    43: Happened(shift_mm=(0.5, 0.3, 0), turn_deg=(0, 5, -6), attachment_mm=0.8),
    33: Happened(wear_mm=0.6),
    34: Happened(recession_mm=1.4),
    36: Happened(wear_mm=0.4),
    46: Happened(wear_mm=0.5),
}
VISITS = {date(2024, 3, 4): 0.0, date(2025, 2, 10): 0.6, date(2026, 3, 2): 1.0}  # the share of that, by each day


def _share_of(whole: Happened, share: float) -> Happened:
    shift_mm, turn_deg = (tuple(share * np.array(own)) for own in (whole.shift_mm, whole.turn_deg))
    return replace(
        whole,
        shift_mm=shift_mm,
        turn_deg=turn_deg,
        wear_mm=share * whole.wear_mm,
        recession_mm=share * whole.recession_mm,
    )


def _write_visits(folder: Path) -> list[str]:
    """Each in a pose and with noise of its own. Returns the files' names."""
    rng = np.random.default_rng(0)
    mesh, numbers = generate_arch(STEP_MM)
    frame = fdi.arch_frame(mesh, fdi.slots_of(numbers))
    mesh = mesh.moved(frame.apply(mesh.vertices))
    for day, share in VISITS.items():
        later = later_visit(mesh, numbers, {number: _share_of(own, share) for number, own in HAPPENED.items() if share})
        pose = motion(rng.normal(size=3), np.zeros(3), rng.normal(0, 20, 3))
        scanned = pose.apply(later.vertices + rng.normal(0, SCANNER_NOISE_MM, later.vertices.shape))
        write_scan(folder / f"{day}.stl", Scan(later.moved(scanned)))
    return [f"{day}.stl" for day in VISITS]


def demo(out: Path) -> list[Outcome]:
    """Generate scans into `out/input/`. Segment one into `out`, and compare three visits into `out/comparison/`.

    Returns:
        What `segment_files` does, and then what became of the comparison.
    """
    with staging(out / "input", "generated scans") as new:
        write_scan(new.folder / "generated_arch.stl", Scan(generate_arch()[0]))
        visits = [out / "input" / name for name in _write_visits(new.folder)]
    compared = compare_files(visits, out / "comparison", dates=list(VISITS))
    segmented = segment_files([out / "input" / "generated_arch.stl"], out)  # last, so that its index lists both
    return segmented + [outcome for outcome in compared if outcome.error or outcome is compared[-1]]
